"""A language that the engine has never heard of gets contracts, proofs, findings and confirmation from the seam alone.

Its one function is a line such as `f(x) = sqrt(x)`, and Python's `math` stands in for its compiler.
"""

import math
import re
from dataclasses import replace
from pathlib import Path

import pytest

from aporia.analysis.load import load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.analysis.targets import check_targets, load_targets
from aporia.frontends import languages
from aporia.frontends.functions import FunctionLanguage, FunctionOptions
from aporia.frontends.outline import Comment, Definition, WrittenParameter
from aporia.frontends.real import Description, Lifted, Outcome, Parameter, RealFunction, Versions
from aporia.ir.joining import with_spans
from aporia.records import record
from aporia.source.spans import Span


class ToyText:
    opener, header = "//", "formula"

    def __init__(self, text):
        self.lines = text.splitlines()

    def comments(self):
        return (Comment(line, 1, text) for line, text in enumerate(self.lines, 1) if text.startswith("//"))

    def definition_below(self, line):
        last = len(self.lines)
        return Definition("f", Span(last, 1, last, 2), last, (WrittenParameter("x", Span(last, 3, last, 4)),))

    def lines_of(self, first_line):
        return range(first_line, first_line + 1)


@record(kw_only=True)
class ToyFunction(RealFunction):
    text: str

    def describe(self, checkpoint):
        file = Path(self.target.rpartition(":")[0])
        return Description(file.stem, "f", str(file), self.text.count("\n"), self.text, (Parameter("x"),))

    def lift(self, files, checkpoint):
        formula, line = re.search(r"f\(x\) = ([^;\n]*)", self.text)[1], self.text.count("\n")
        model = load_text(f"model f {{ input x in [0, 1]; let result = {formula} }}").model
        model = replace(with_spans(model, lambda _: Span(line, 8, line, 8 + len(formula))), inputs=self.inputs)
        return Lifted(model, model, Versions("1", {}))

    def outcomes(self, rows, checkpoint, seconds=None):
        """What follows a `;` is what really runs."""
        formula = re.split("[=;] ", self.text)[-1]
        names = {"sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan}
        return [Outcome(("result",), (eval(formula, names | {"x": x}),)) for (x,) in rows]

    def reproduction(self, description, row):
        return f"f({row[0]})"

    probe = with_texts = None


class ToyLanguage(FunctionLanguage):
    name, suffixes = "python", (".toy",)  # the report has no field for a toy
    outline, argument, spell = ToyText, None, languages.MODELS.spell

    def host(self, source, options):
        return self

    def close(self):
        pass

    def function(self, host, target, options):
        return ToyFunction(host=host, target=target, text=self.read(target.rpartition(":")[0]))


@pytest.fixture
def report_of(tmp_path, monkeypatch):
    monkeypatch.setattr(languages, "LANGUAGES", (*languages.LANGUAGES, ToyLanguage()))

    def run(formula):
        (tmp_path / "a.toy").write_text(f"// aporia: input x in [-1, 1]\nf(x) = {formula}\n")
        assert [each.diagnostics for each in check_targets([tmp_path])] == [()]
        (loaded,) = load_targets([tmp_path], FunctionOptions())
        return analyse(loaded, Settings(budget=200)).report

    return run


def test_it_is_proved(report_of):
    report = report_of("x * x + 1")
    assert (report.verdict, report.volume.proved, report.function.function) == ("clean", 1, "a:f")


def test_its_finding_is_confirmed_and_can_be_run_again(report_of):
    (finding,) = report_of("sqrt(x)").findings
    assert (finding.code, finding.origin.line, finding.reproduce) == ("non-finite", 2, f"f({finding.witness['x']})")


def test_a_wrong_lifter_proves_nothing(report_of):
    report = report_of("x + 1; x + 2")
    assert (report.verdict, report.volume.proved) == ("inconclusive", 0) and "disagrees" in report.function.reason
