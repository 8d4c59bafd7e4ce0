"""The names that a model declares, and why one cannot be found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from aporia.frontends.ap.semantics.builtins import CONSTANTS, FOREIGN_FUNCTIONS, FUNCTIONS, MISSING_FUNCTIONS
from aporia.frontends.ap.semantics.values import Type
from aporia.frontends.ap.syntax import tree
from aporia.source.diagnostics import Diagnostic, Label, closest, error, misspelt, replacement
from aporia.source.spans import Span, shifted

Kind = Literal["input", "output", "let", "state", "fn", "trace", "parameter"]


@dataclass(slots=True, eq=False)
class Binding:
    name: str
    kind: Kind
    span: Span  # of the name, in the file
    type: Type
    placed: tree.Placed
    loop: tree.Placed | None = None
    register: int = 0


def unresolved(
    node: tree.Name | tree.Call, line: int, visible: Iterable[str], declared: Mapping[str, Binding]
) -> Diagnostic:
    """`visible` holds the keys in scope where the name was read; `declared`, all those of the model."""
    is_call = isinstance(node, tree.Call)
    name = node.function if isinstance(node, tree.Call) else node
    text, span = name.text, shifted(name.span, line)
    if binding := declared.get(tree.function_key(text) if is_call else text):
        if binding.placed.line == line and binding.placed.statement.span.covers(name.span):
            reason = "a `fn` cannot call itself" if is_call else f"`{text}` is read in its own definition"
        elif binding.span > span:
            reason = f"`{text}` is read before it is declared"
        else:
            reason = f"`{text}` is visible only inside its loop; carry it out in a `state`"
        return error("unknown-name", reason, span, labels=[Label(binding.span, "declared here")])
    if is_call and text == "log":
        message = "`log` has no one meaning: write `ln` for the natural logarithm, or `log10`"
        return error("spelling", message, span, replacement(span, "ln"), replacement(span, "log10"))
    if is_call:
        if text in declared:
            return error("unknown-name", f"`{text}` is a value, not a function; a product needs `*`", span)
        if text in MISSING_FUNCTIONS:
            return error("unknown-name", f"there is no function `{text}`; write `{MISSING_FUNCTIONS[text]}`", span)
        functions = [*FUNCTIONS, *(key.removesuffix("()") for key in visible if key.endswith("()"))]
        meant = FOREIGN_FUNCTIONS.get(text) or closest(text, functions)
        return misspelt("unknown-name", f"there is no function `{text}`", span, meant)
    if text in FUNCTIONS or tree.function_key(text) in declared:
        return error("unknown-name", f"`{text}` is a function; call it as `{text}(...)`", span)
    variables = [*CONSTANTS, "true", "false", *(key for key in visible if not key.endswith("()"))]
    return misspelt(
        "unknown-name", f"`{text}` is not declared", span, "pi" if text == "π" else closest(text, variables)
    )
