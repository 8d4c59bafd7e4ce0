"""Reads the tensor expressions of one function, whether they are written as functions, methods or operators."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import cached_property

from aporia.frontends.printing import Strength
from aporia.frontends.python.edited_file import PythonFile
from aporia.frontends.python.printing import SYMBOLS, binding_of
from aporia.records import record
from aporia.source.edits import Edit
from aporia.source.spans import Span, start_of

_SYNONYMS = {"power": "pow", "divide": "div", "true_divide": "div", "expit": "sigmoid", "arctan2": "atan2"} | {
    f"arc{name}": f"a{name}" for name in ("sin", "cos", "tanh", "cosh")
}
_REDUCTIONS = ("sum", "softmax")
# What the patterns are made of. None of these has an effect.
_REMOVABLE = (*_REDUCTIONS, "exp", "sigmoid", "add", "sub", "div", "neg")
# What a template calls each module, the longest first, and its full name.
_MODULES = {
    "torch": {"{torch}.nn.functional": "torch.nn.functional", "{torch}": "torch", "{np}": "torch"},
    "jax": {"{jax}.nn": "jax.nn", "{jnp}": "jax.numpy", "{np}": "jax.numpy"},
}
_LARGEST_EPSILON = 1e-4


@record(frozen=False)
class Match:
    operands: dict[str, ast.expr] = field(default_factory=dict)
    # Of the reduction in it, as written:
    axis: str = "None"
    keep: str = ""


def is_small_constant(node: ast.expr) -> bool:
    """By its value, or by its name."""
    if isinstance(node, ast.Constant):
        return isinstance(node.value, float) and 0 < node.value <= _LARGEST_EPSILON
    return isinstance(node, ast.Name | ast.Attribute) and bool(re.search("eps|tiny|small", ast.unparse(node), re.I))


class TensorReader:
    def __init__(self, file: PythonFile, function: ast.AST, framework: str) -> None:
        self._file, self._function, self.framework = file, function, framework
        self._names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        self.expressions = [node for node in ast.walk(function) if isinstance(node, ast.Call | ast.BinOp)]
        top = file.flow.parents[[function, *file.flow.around(function)][-1]]
        self._imports = [each for each in ast.iter_child_nodes(top) if isinstance(each, ast.Import | ast.ImportFrom)]

    @cached_property
    def modules(self) -> dict[str, str]:
        """How the file spells each module of a template. Empty if it is not written for the framework alone."""
        aliases = {full: name for name, full in self._aliases.items() if full.partition(".")[0] == self.framework}
        if not aliases or any(name.id == "xp" for name in self._names):
            return {}
        spellings = {}
        for placeholder, module in _MODULES[self.framework].items():
            known = max((full for full in aliases if f"{module}.".startswith(f"{full}.")), key=len, default="")
            spellings[placeholder] = aliases[known] + module.removeprefix(known) if known else module
        return spellings

    def imports_for(self, texts: Sequence[str]) -> list[Edit]:
        """The import of the framework itself, if the new texts need it."""
        is_named = any(re.search(rf"(?<![\w.]){self.framework}\.", text) for text in texts)
        if not is_named or self.framework in self._aliases or not self.modules:
            return []
        first = next(each for each in self._imports if self.framework in ast.unparse(each))
        return [Edit(start_of(self._file.span(first)), f"import {self.framework}{self._file.line_ending}")]

    def operation(self, node: ast.expr) -> tuple[str, list[ast.expr]]:
        """Its name, and its operands with a method's object first. The name is empty for anything else."""
        if isinstance(node, ast.BinOp):
            return SYMBOLS.get(type(node.op), ""), [node.left, node.right]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return "neg", [node.operand]
        if not isinstance(node, ast.Call) or any(isinstance(each, ast.Starred) for each in node.args):
            return "", []
        operands = [*node.args, *(each.value for each in node.keywords if each.arg == "min")]
        full_name = self._file.imports.full_name(node.func)
        if not full_name and isinstance(node.func, ast.Attribute):
            is_namespace = ast.unparse(node.func.value) == "xp"
            full_name, operands = node.func.attr, operands if is_namespace else [node.func.value, *operands]
        name = full_name.rpartition(".")[2]
        return (_SYNONYMS.get(name, name), operands) if operands else ("", [])

    def resolved(self, node: ast.expr) -> ast.expr:
        """For a name, the expression that it was given, if that could stand in its place."""
        value = self._value_of(node)
        return self.resolved(value) if value and self._reads_alike(value, node) else node

    def behind(self, node: ast.expr) -> set[ast.AST]:
        """All the expressions in it, and in those that its names stand for."""
        own = set(ast.walk(node))
        values = (self.resolved(each) for each in own if isinstance(each, ast.Name))
        return own.union(*(self.behind(value) for value in values if value not in own))

    def matched(self, pattern: str, node: ast.expr) -> Match | None:
        """A pattern has operators, calls, the constant 1 and names, which stand for any expression."""
        match = Match()
        return match if self._matches(ast.parse(pattern, mode="eval").body, node, match) else None

    def choices_after(self, node: ast.expr) -> Iterator[tuple[ast.Call, bool]]:
        """Each `where` that has its value in an arm, and whether that is the first arm."""
        part: ast.AST = node
        for parent in self._file.flow.around(node):
            if (
                isinstance(parent, ast.Call)
                and self.operation(parent) == ("where", parent.args)
                and part in parent.args[1:]
            ):
                yield parent, part is parent.args[1]
            if isinstance(parent, ast.stmt):
                uses = (each for each in self._names if isinstance(each.ctx, ast.Load) and self._value_of(each) is part)
                yield from (choice for use in uses for choice in self.choices_after(use))
                return
            part = parent

    def removing_unread(self, replaced: Sequence[ast.expr], new_text: str) -> Iterator[Edit]:
        """Removes each assignment that only the replaced expressions read. Left in place, it might make a NaN."""
        gone = {part for node in replaced for part in ast.walk(node)}
        kept = set(re.findall(r"\w+", new_text))
        values = {value for node in replaced for part in self.behind(node) if (value := self._value_of(part))}
        for value in sorted(values, key=lambda each: -each.lineno):
            statement = self._file.flow.statement_of(value)
            targets = {each.id for each in self._names if each not in ast.walk(value) and each in ast.walk(statement)}
            uses = [each for each in self._names if each.id in targets and isinstance(each.ctx, ast.Load)]
            span = self._file.span(statement)
            is_alone = not (self._file.before(span) + self._file.after(span)).strip()
            if (
                is_alone
                and gone.issuperset(uses)
                and kept.isdisjoint(targets)
                and self.operation(value)[0] in _REMOVABLE
            ):
                gone.update(ast.walk(value))
                yield Edit(self._file.whole_lines(span), "")

    def text(self, node: ast.expr, needed: int = Strength.LOOSEST) -> str:
        span = self._file.span(node)
        text = self._file.sources.text_at(span) if span.line == span.end_line else ast.unparse(node)
        return f"({text})" if binding_of(node) < needed else text

    def text_with(self, node: ast.expr, part: ast.expr, new: str) -> str:
        outer, inner = self._file.span(node), self._file.span(part)
        before = Span(outer.line, outer.column, inner.line, inner.column, outer.file)
        after = Span(inner.end_line, inner.end_column, outer.end_line, outer.end_column, outer.file)
        return self._file.sources.text_at(before) + new + self._file.sources.text_at(after)

    def text_before(self, node: ast.expr, earlier: ast.expr) -> str:
        """Its text, if it would have the same value at an earlier place. Empty if not."""
        for option in (node, self.resolved(node)):
            if self._reads_alike(option, earlier):
                return self.text(option)
        return ""

    def _matches(self, pattern: ast.expr, node: ast.expr, match: Match) -> bool:
        if isinstance(pattern, ast.Name):
            return ast.dump(match.operands.setdefault(pattern.id, node)) == ast.dump(node)
        node = self.resolved(node)
        if isinstance(pattern, ast.Constant):
            return isinstance(node, ast.Constant) and node.value == pattern.value
        name, operands = self.operation(node)
        wanted, parts = (
            (ast.unparse(pattern.func), pattern.args) if isinstance(pattern, ast.Call) else self.operation(pattern)
        )
        if name != wanted or (isinstance(node, ast.Call) and not self._takes_options(node, operands, match)):
            return False
        known = dict(match.operands)
        for order in (operands, operands[::-1]) if name == "add" else (operands,):
            match.operands = dict(known)
            if all(self._matches(part, operand, match) for part, operand in zip(parts, order, strict=False)):
                return True
        return False

    def _takes_options(self, call: ast.Call, operands: list[ast.expr], match: Match) -> bool:
        """Whether it has none but a reduction's axis and `keepdim`, which the match then notes."""
        name = self.operation(call)[0]
        if name not in _REDUCTIONS:
            return not call.keywords
        options = dict(zip(("dim", "keepdim" if name == "sum" else "dtype"), operands[1:], strict=False))
        options |= {
            {"axis": "dim", "keepdims": "keepdim"}.get(each.arg or "", each.arg or ""): each.value
            for each in call.keywords
        }
        match.axis = self.text(options["dim"]) if "dim" in options else "-1" if name == "softmax" else "None"
        match.keep = self.text(options["keepdim"]) if "keepdim" in options else ""
        return options.keys() <= {"dim", "keepdim"}

    def _value_of(self, node: ast.AST) -> ast.expr | None:
        """Of a name: the right side of the last assignment to it above, if no run can pass that by."""
        if not isinstance(node, ast.Name):
            return None
        flow, statement = self._file.flow, self._file.flow.statement_of(node)
        stores = [each for each in self._stores_of(node.id) if each.lineno < statement.lineno]
        assignment = flow.parents[max(stores, key=lambda each: each.lineno)] if stores else None
        if (
            not isinstance(assignment, ast.Assign | ast.AnnAssign)
            or flow.parents[assignment] is not flow.parents[statement]
        ):
            return None
        return assignment.value

    def _reads_alike(self, node: ast.expr, other: ast.expr) -> bool:
        """Whether none of its names is assigned between its statement and the other's."""
        first, last = sorted(self._file.flow.statement_of(each).lineno for each in (node, other))
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        return not any(first <= store.lineno < last for name in names for store in self._stores_of(name))

    def _stores_of(self, name: str) -> list[ast.Name]:
        return [each for each in self._names if each.id == name and isinstance(each.ctx, ast.Store)]

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """For each name that an import at the top gives, its full name."""
        names = [
            (each.asname or each.name).partition(".")[0] for statement in self._imports for each in statement.names
        ]
        return {name: self._file.imports.full_name(ast.Name(name)) for name in names}
