"""The contracts that `aporia scan --write` puts into the source."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.report import Report
from aporia.frontends.contracts import is_literal
from aporia.frontends.languages import MODULES
from aporia.frontends.python.function import PythonFunction
from aporia.source.edits import Edit, apply_edits
from aporia.source.numerals import number
from aporia.source.spans import LINE_BREAK, Span, split_lines


@dataclass(frozen=True)
class GuessedContract:
    line: int  # of the `def`, or of its first decorator
    statements: tuple[str, ...]


def guessed_contract(loaded: LoadedFunction, report: Report) -> GuessedContract | None:
    """None if a contract cannot say how the function was called."""
    real, statements = loaded.real, []
    assert isinstance(real, PythonFunction)
    by_parameter = groupby(loaded.model.inputs, lambda spec: spec.whole_name)
    for spec, (name, elements) in zip(real.call["inputs"], by_parameter, strict=True):
        if spec["container"] != "array" or spec["lo"] == spec["hi"]:
            return None
        shape, scale = spec["shape"] or "", " log" if all(each.log for each in elements) else ""
        statements.append(f"input {name}{shape} in [{number(spec['lo'])}, {number(spec['hi'])}]{scale}")
    if not all(is_literal(argument["code"]) for argument in real.arguments.values()):
        return None
    statements += [f"set {name} = {argument['code']}" for name, argument in real.arguments.items()]
    header = f"def f({', '.join([*(spec['name'] for spec in real.call['inputs']), *real.arguments])}): ..."
    if not _compiles(statements, header):
        return None
    # One that names a value inside the function cannot be said in its contract.
    assumptions = dict.fromkeys(f"assume {each.assume}" for each in report.preconditions if each.assume)
    statements += [each for each in assumptions if _compiles([*statements, each], header)]
    return GuessedContract(loaded.description.line, tuple(statements))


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
