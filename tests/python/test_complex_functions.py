"""Functions that take or return complex numbers, from the contract to the findings."""

import re
import textwrap

import aporia
from tests.python.helpers import module, reports


def report(tmp_path, contract, body, parameters="z", **options):
    comments = "".join(f"# aporia: {line}\n" for line in contract)
    source = f"import cmath\nimport numpy as np\n{comments}def f({parameters}):\n{textwrap.indent(body, '    ')}\n"
    (path := tmp_path / "waves.py").write_text(source)
    return aporia.run(path, budget=500, **options)


def test_a_complex_input_arrives_as_one_and_a_rule_reads_the_result(tmp_path):
    contract = ["input z : complex in [-1, 1]", "require abs(result) < 1.3"]
    found = report(tmp_path, contract, "return z.conjugate()")
    (finding,) = found.findings
    assert found.python.lifted and "f(z=complex(" in finding.reproduce
    assert re.match(r"at z = \S+ [+-] \S+i", finding.notes[0])


def test_a_pole_is_blamed_on_the_complex_operation_that_raises(tmp_path):
    findings = report(tmp_path, ["input z : complex in [-1, 1]"], "w = z + 0j\nreturn 1 / w").findings
    assert {each.span.line for each in findings} == {6}
    # Beside the pole, at a subnormal z, the quotient really overflows. That may be a finding of its own.
    (raised,) = [each for each in findings if "overflows" not in each.message]
    assert "ZeroDivisionError" in raised.message


def test_a_cut_of_numpys_is_found(tmp_path):
    contract = ["input k in [0.5, 2]", "input loss in [-1, 1]", "check continuous(result wrt loss)"]
    (finding,) = report(tmp_path, contract, "return np.sqrt(1 - k * k + 1j * loss)", "k, loss").findings
    assert "the complex sqrt crosses its branch cut" in finding.message


def test_a_root_of_a_negative_float_is_a_fault_unless_the_result_is_declared_complex(tmp_path):
    assert report(tmp_path, ["input z in [-1, 1]"], "return z**0.5").findings
    declared = report(tmp_path, ["input z in [-1, 1]", "output result : complex"], "return z**0.5")
    assert declared.python.lifted and not declared.findings


def test_a_black_box_may_return_complex_numbers(tmp_path):
    contract = ["input z in [0, 3]", "require real(result[1]) > -0.5"]
    (finding,) = report(tmp_path, contract, "return 1j, cmath.exp(1j * z)", lift=False).findings
    assert "real(result[1]) > -0.5" in finding.message


def test_an_imaginary_part_that_is_only_rounding_is_no_fault(tmp_path):
    contract = ["input z in [0.1, 3]", "check continuous(result wrt z)", "check accurate(result, 1e-12)"]
    assert not report(tmp_path, contract, "return z * cmath.exp(0.3j) * cmath.exp(-0.3j)").findings


def test_what_stops_a_proof_is_said_in_plain_words(tmp_path):
    text = """
        import cmath

        # aporia: input b in [-3, 3]
        def roots(b):
            d = cmath.sqrt(b * b - 4)
            return (-b + d) / 2, (-b - d) / 2
    """
    _, (report,) = reports("run", module(tmp_path, text))
    assert "a path that was not lifted could not be ruled out" in str(report)
