"""The units that comments declare: in a contract, and by `# aporia: is UNIT`."""

import ast
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import field, replace

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.unit_names import COMMON_UNITS, SHORT_FORMS
from aporia.frontends.python.blocks import block_contracts
from aporia.frontends.python.units.project import Place
from aporia.frontends.python.units.values import Declaration
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Fix, Label, Refusal, error
from aporia.source.edits import Edit
from aporia.source.spans import Span

_DECLARED = re.compile(
    r"(?:^|;)\s*(?P<keyword>input|output)\s+(?P<name>[\w.]+)\s*(?:\[[^\]]*\]\s*)?"
    r"(?::\s*(?P<unit>[^;#\"]*?)\s*(?=\bin\s*[\[{]|[;#\"]|//|$))?(?:in\s*\[[^,\]]*,\s*(?P<top>[\d.]+)\s*\])?"
)
_IS = re.compile(r"aporia:\s*is\b\s*([^#]*?)\s*(?:#|$)")
_SPACED_FACTOR = re.compile(r"([^\W\d]+)(?:(?:\^|\*\*)?(-?\d))?")
_LIKE_A_UNIT = re.compile(r"\w{1,4}(?:[/^*]+[\w()-]{1,6})+|[mk]?Nm|Pas")
# A range that ends under this many kelvin is taken for that of a difference.
_COLDEST = 150
_ASSIGNMENTS = ast.Assign | ast.AnnAssign | ast.AugAssign


@record(frozen=False)
class Stated:
    """What a contract says of a function. A name that has no unit there is mapped to None."""

    inputs: dict[str, Declaration | None] = field(default_factory=dict)
    outputs: dict[str, Declaration | None] = field(default_factory=dict)
    arguments: dict[str, str] = field(default_factory=dict)  # the Python of each `set`


def stated_for(function: ast.AST, place: Place) -> Stated:
    stated = Stated()
    if not place.syntax.comments:
        return stated
    line = place.syntax.span(function).line
    for contract in block_contracts(place.block.text).contracts:
        if contract.definition.span.line != line:
            continue
        stated.arguments = {name: code for name, code, _ in contract.arguments}
        for number, text in enumerate(contract.lines, contract.top):
            for match in _DECLARED.finditer(text):
                span = place.in_file(Span(number, match.start("unit") + 1, number, match.end("unit") + 1))
                declaration = declared(match["name"], match["unit"] or "", span)
                if declaration and match["top"] and float(match["top"].strip(".") or 0) < _COLDEST:
                    declaration = replace(declaration, is_difference=True)
                name = unicodedata.normalize("NFKC", match["name"])  # as Python reads it
                (stated.inputs if match["keyword"] == "input" else stated.outputs)[name] = declaration
    return stated


def declared(name: str, text: str, span: Span) -> Declaration | None:
    """None if the text is no unit."""
    try:
        unit = units.parsed(text)
    except Refusal:
        return None
    return Declaration(unit, Label(span, f"`{name}` is declared here" if name else "declared here"))


def annotated(node: ast.expr, place: Place) -> Declaration | None:
    """By a string in `Annotated[...]`, which may as well be a description."""
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return None
    return declared("", _with_products(node.value.strip()), place.span(node))


def annotation_problems(place: Place) -> Iterator[Diagnostic]:
    """A warning for each `Annotated[...]` that has no unit, but a string that was surely meant as one."""
    for node in place.syntax.parents if "Annotated[" in place.block.text else ():
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple):
            metadata = node.slice.elts[1:] if ast.unparse(node.value).endswith("Annotated") else []
            if any(annotated(each, place) for each in metadata):
                continue
            for each in metadata:
                text = each.value if isinstance(each, ast.Constant) and isinstance(each.value, str) else ""
                try:
                    if text in SHORT_FORMS or _LIKE_A_UNIT.fullmatch(text):
                        units.parsed(text)
                except Refusal as refusal:
                    found, note = refusal.diagnostic, "so this value's unit is not checked"
                    yield Diagnostic(found.code, "warning", found.message, place.span(each), notes=(note,))


def _with_products(text: str) -> str:
    """`kg m-2 s-1` as `kg*m^-2*s^-1`."""
    parts = [_SPACED_FACTOR.fullmatch(word) for word in text.split()]
    factors = [part for part in parts if part]
    if len(factors) != len(parts) or not (any(part[2] for part in factors) or set(text.split()) <= set(COMMON_UNITS)):
        return text
    return "*".join(f"{part[1]}^{part[2]}" if part[2] else part[1] for part in factors)


def commented(node: ast.AST, name: str, place: Place) -> Declaration | None:
    """By `# aporia: is UNIT` on the first or the last line of an assignment or a parameter."""
    syntax = place.syntax
    if not syntax.comments:
        return None
    span = syntax.span(node)
    for line in (span.end_line, span.line):
        if found := _is_comment(place, line):
            return declared(name, *found)
    return None


def comment_problems(place: Place) -> Iterator[Diagnostic]:
    """Each `# aporia: is` that names no unit, or stands where it declares nothing."""
    syntax = place.syntax
    found = [each for line in syntax.comments if (each := _is_comment(place, line))]
    if not (found and syntax.statements):
        return
    nodes = (node for statement in syntax.statements for node in ast.walk(statement))
    holders = [place.span(node) for node in nodes if isinstance(node, _ASSIGNMENTS) or stands_alone(node, place)]
    lines = {line for span in holders for line in (span.line, span.end_line)}
    for text, span in found:
        if span.line not in lines:
            message = "`aporia: is` gives a unit to the name that is assigned on its line, and here there is none"
            yield error("contract", message, span, note="a parameter's unit goes in the contract: `input x : m in ...`")
            continue
        try:
            units.parsed(text)
        except Refusal as refusal:
            yield _moved(refusal.diagnostic, span)


def stands_alone(node: ast.AST, place: Place) -> bool:
    """Whether it is a parameter that starts its line."""
    if not isinstance(node, ast.arg):
        return False
    span = place.syntax.span(node)
    return not place.syntax.lines[span.line - 1][: span.column - 1].strip()


def _is_comment(place: Place, line: int) -> tuple[str, Span] | None:
    comment = place.syntax.comments.get(line)
    if comment is None or not (match := _IS.search(comment.text)):
        return None
    return match[1], place.in_file(Span(line, comment.column + match.start(1), line, comment.column + match.end(1)))


def _moved(found: Diagnostic, text: Span) -> Diagnostic:
    """From the text of a unit to where that text stands."""

    def move(span: Span) -> Span:
        return text._replace(column=text.column + span.column - 1, end_column=text.column + span.end_column - 1)

    fixes = (Fix(fix.title, tuple(Edit(move(edit.span), edit.text) for edit in fix.edits)) for fix in found.fixes)
    return replace(found, span=move(found.span), fixes=tuple(fixes))
