"""The names that a model declares, and why one cannot be found."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

from aporia.frontends.ap.semantics.builtins import CONSTANTS, FOREIGN_FUNCTIONS, FUNCTIONS, MISSING_FUNCTIONS
from aporia.frontends.ap.semantics.values import Problem, Type
from aporia.frontends.ap.syntax import tree
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Label, closest, error, misspelt, replacement
from aporia.source.sources import STANDARD_FILE
from aporia.source.spans import Span, joined, shifted

Kind = Literal["input", "output", "let", "state", "fn", "trace", "parameter", "counter", "subject", "unit"]


@record(frozen=False, slots=True, eq=False)
class Binding:
    name: str
    kind: Kind
    span: Span  # of the name, in the file
    type: Type
    placed: tree.Placed
    loop: tree.Placed | None = None

    @property
    def is_idle(self) -> bool:
        """Whether a `let` or a `fn` serves nothing unless it is read. A computed number is what the model is for."""
        if self.kind == "fn":
            return True
        own, statement = self.type, self.placed.statement
        if isinstance(statement, tree.Definition) and len(statement.names) > 1:
            return False
        return self.loop is not None or own.kind == "truth" or own.constant is not None or bool(own.elements)

    @property
    def value_span(self) -> Span:
        """Of a trace."""
        statement = self.placed.statement
        return shifted(statement.value.span, self.placed.line) if isinstance(statement, tree.Watch) else self.span


_SectionBindings = tuple[Mapping[str, Binding], int]  # with the section's first line


class FoldedBindings(dict[str, Binding]):
    """The names of a folded document. One of a `Section` gets its true line only when it is looked up.

    To move them all would cost each keystroke too much. So iteration gives only those that may be unused.
    """

    def __init__(self) -> None:
        self._sections: dict[str, _SectionBindings] = {}  # by name
        self._unindexed: list[tuple[frozenset[str], _SectionBindings]] = []  # most keystrokes look no name up

    def add_section(
        self, names: frozenset[str], bindings: Mapping[str, Binding], unread: dict[str, Binding], line: int
    ) -> None:
        self.update(unread)
        self._unindexed.append((names, (bindings, line)))

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.get(key) is not None

    def __getitem__(self, key: str) -> Binding:
        return self.get(key) or super().__getitem__(key)

    def get(self, key: str) -> Binding | None:  # type: ignore[override]
        for names, section in self._unindexed:
            self._sections |= dict.fromkeys(names, section)
        self._unindexed.clear()
        if key not in self._sections:
            return super().get(key)
        bindings, line = self._sections[key]
        binding = bindings[key]
        placed = replace(binding.placed, line=binding.placed.line + line)
        return replace(binding, span=shifted(binding.span, line), placed=placed)


def unresolved(
    node: tree.Name | tree.Call, line: int, visible: Iterable[str], declared: Mapping[str, Binding]
) -> Diagnostic:
    """`visible` holds the keys in scope where the name was read; `declared`, all those of the model."""
    is_call = isinstance(node, tree.Call)
    name = node.function if isinstance(node, tree.Call) else node
    text, span = name.text, shifted(name.span, line)
    if binding := declared.get(tree.function_key(text) if is_call else text):
        whole = shifted(binding.placed.statement.span, binding.placed.line)
        if whole.covers(span) or (binding.placed.end and joined(whole, binding.placed.end).covers(span)):
            reason = "a `fn` cannot call itself" if is_call else f"`{text}` is read in its own definition"
        elif binding.span > span:
            reason = f"`{text}` is read before it is declared"
        else:
            reason = f"`{text}` is visible only inside its loop; carry it out in a `state`"
        return error("unknown-name", reason, span, labels=[Label(binding.span, "declared here")])
    if is_call and text == "log":
        message = "`log` has no one meaning: write `ln` for the natural logarithm, or `log10`"
        return error("spelling", message, span, replacement(span, "ln"), replacement(span, "log10"))
    if "." in text and (bare := text.rpartition(".")[2]) and (is_call or bare in CONSTANTS):
        kind = "functions" if is_call else "constants"
        return error("spelling", f"{kind} have no prefix, so `{text}` is `{bare}`", span, replacement(span, bare))
    if is_call:
        if text in declared:
            return error("unknown-name", f"`{text}` is a value, not a function; a product needs `*`", span)
        if text in MISSING_FUNCTIONS:
            return error("unknown-name", f"there is no function `{text}`; write `{MISSING_FUNCTIONS[text]}`", span)
        functions = [*FUNCTIONS, *(key.removesuffix("()") for key in visible if key.endswith("()") and key != "@()")]
        meant = FOREIGN_FUNCTIONS.get(text) or closest(text, functions)
        return misspelt("unknown-name", f"there is no function `{text}`", span, meant)
    if text in FUNCTIONS or tree.function_key(text) in declared:
        return error("unknown-name", f"`{text}` is a function; call it as `{text}(...)`", span)
    variables = [*CONSTANTS, "true", "false", *(key for key in visible if key.replace(".", "").isidentifier())]
    return misspelt(
        "unknown-name", f"`{text}` is not declared", span, "pi" if text == "π" else closest(text, variables)
    )


def locate(problem: Problem, line: int, declared: Mapping[str, Binding]) -> Diagnostic:
    """A problem inside a `fn` is the fault of the call, as other calls may be sound."""
    diagnostic, (file, offset), call = problem
    if call is None:
        return diagnostic.shifted(line + offset)
    if file in declared:
        file, offset = "", offset + declared[file].placed.line
    inner = diagnostic.shifted(offset)
    labels = () if file == STANDARD_FILE else inner.labels or (Label(inner.span, "here"),)
    labels = tuple(Label(label.span._replace(file=file), label.message) for label in labels)
    message = f"in this call of `{call.name}`: {inner.message}"
    return Diagnostic(inner.code, inner.severity, message, shifted(call.span, line), labels, inner.notes)
