"""The contracts that `aporia scan --write` puts into the source."""

from collections.abc import Iterable
from itertools import groupby

from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.report import Report
from aporia.frontends.languages import MODULES
from aporia.frontends.python.function import PythonFunction
from aporia.records import record
from aporia.source.edits import Edit, apply_edits
from aporia.source.numerals import number
from aporia.source.spans import LINE_BREAK, Span, split_lines


@record
class GuessedContract:
    line: int  # of the `def`, or of its first decorator
    statements: tuple[str, ...]  # none if a contract cannot say how the function was called
    assumptions: tuple[str, ...]  # the preconditions that a contract can say
    inputs: tuple[str, ...] = ()  # the statements that give the ranges, which are a start in any case


def guessed_contract(loaded: LoadedFunction, report: Report) -> GuessedContract:
    real = loaded.real
    statements = [] if real.precision == "f64" else [f"precision {real.precision}"]
    assert isinstance(real, PythonFunction)
    for name, group in groupby(loaded.model.inputs, lambda spec: spec.whole_name):
        elements = list(group)
        first, last = elements[0], elements[-1]
        shape = str([place + 1 for place in last.element.index]) if last.element and last.element.index else ""
        unit, scale = f" : {first.unit}" if first.unit else "", " log" if all(each.log for each in elements) else ""
        lo, hi = min(each.lo for each in elements), max(each.hi for each in elements)
        statements.append(f"input {name}{shape}{unit} in [{number(lo)}, {number(hi)}]{scale}")
    inputs = tuple(statements)
    parameters = dict.fromkeys(spec.whole_name.partition(".")[0] for spec in loaded.model.inputs) | dict(real.arguments)
    header = f"def f({', '.join(parameters)}): ..."
    # One that names a value inside the function cannot be said in its contract.
    wanted = dict.fromkeys(each.assume for each in report.preconditions if each.assume)
    assumptions = tuple(each for each in wanted if _compiles([*statements, f"assume {each}"], header))
    statements += [f"set {name} = {argument['code']}" for name, argument in real.arguments.items()]
    statements += [f"assume {each}" for each in assumptions]
    can_pass = all(each["code"] and ("pickle" not in each) for each in real.arguments.values())
    takes_arrays = all(each == "array" or name in real.annotated_containers for name, each in real.containers.items())
    is_said = can_pass and takes_arrays and _compiles(statements, header)
    return GuessedContract(loaded.description.line, tuple(statements) if is_said else (), assumptions, inputs)


def with_contracts(text: str, contracts: Iterable[GuessedContract]) -> str:
    lines, edits = split_lines(text.removeprefix("\ufeff")), dict[int, Edit]()
    ending = match[0] if (match := LINE_BREAK.search(text)) else "\n"
    for contract in contracts:
        first = lines[contract.line - 1]
        if first.lstrip().startswith(("def ", "@")):  # a lambda has no place for one
            indent = first[: len(first) - len(first.lstrip())]
            comments = "".join(f"{indent}# aporia: {statement}{ending}" for statement in contract.statements)
            edits.setdefault(contract.line, Edit(Span(contract.line, 1, contract.line, 1), comments))
    return apply_edits(text, edits.values())


def _compiles(statements: list[str], header: str) -> bool:
    text = "\n".join([*(f"# aporia: {statement}" for statement in statements), header])
    return not any(each.severity == "error" for each in MODULES.contracts(text).diagnostics())
