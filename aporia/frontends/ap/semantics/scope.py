"""The names of one file: those that hold everywhere in it, and those declared so far."""

from collections.abc import Mapping
from dataclasses import field
from itertools import takewhile
from typing import cast

from aporia.frontends.ap.semantics.names import Binding, Kind
from aporia.frontends.ap.semantics.statements import Mode, check_statement
from aporia.frontends.ap.semantics.values import UNKNOWN, Meaning, Type
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import Document
from aporia.frontends.ap.syntax.tree import Placed
from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.ir.limits import INPUT_LIMIT
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Label, closest, error, misspelt
from aporia.source.spans import Span, shifted


@record(eq=False)
class Library:
    file: str
    text: str
    exports: dict[str, Meaning] = field(default_factory=dict)  # by scope key
    declared: dict[str, Binding] = field(default_factory=dict)
    error: Diagnostic | None = None  # the first one


# A library that could not be used is None.
Imports = Mapping[tree.Use, Library | None]


class Scope:
    def __init__(self, document: Document, sketch: bool) -> None:
        self.document = document
        self.mode = Mode(sketch=sketch)
        self.diagnostics: list[Diagnostic] = []
        self.scope: dict[str, Meaning] = {}
        self.declared: dict[str, Binding] = {}  # by scope key, whether or not still in scope
        self.traces: dict[str, Binding] = {}
        self.imported: dict[str, Library] = {}
        self.listed: dict[str, Span] = {}  # of those, the ones that a `use` names
        self.lost_library = False  # any name that is missing may be one of its own
        self.loop: Placed | None = None
        self.locals: list[str] = []
        self.out_of_scope: set[str] = set()  # the names of loops that have ended

    def error(self, placed: Placed, code: str, message: str, span: Span) -> None:
        self.diagnostics.append(error(code, message, shifted(span, placed.line)))

    def _sharing_a_part(self, name: str) -> Binding | None:
        """`z.real` for `z`, or the other way round: the parts of a complex input or output go by such names."""
        whole, _, part = name.rpartition(".")
        others = [f"{name}.real", f"{name}.imag", *([whole] if part in ("real", "imag") else [])]
        found = (self.declared.get(other) for other in others)
        return next((each for each in found if each and each.kind in ("input", "output")), None)

    def declare(self, name: tree.Name, kind: Kind, own: Type, placed: Placed) -> Binding | None:
        key = (
            tree.function_key(name.text) if kind == "fn" else tree.unit_key(name.text) if kind == "unit" else name.text
        )
        table = self.traces if kind == "trace" else self.declared
        is_new = kind != "trace" and key not in self.scope and key not in self.out_of_scope
        span, earlier = shifted(name.span, placed.line), None if is_new else table.get(key)
        if kind in ("input", "output") and not earlier:
            earlier = self._sharing_a_part(key)
        if other := (earlier.span if earlier else self.listed.get(key) if kind != "trace" else None):
            note = "a `state` is changed with `advance`" if earlier and earlier.kind == "state" else ""
            message, labels = f"`{name.text}` is declared twice", [Label(other, "also declared here")]
            self.diagnostics.append(error("duplicate-name", message, span, labels=labels, note=note))
            if kind != "trace":
                self.scope[key] = UNKNOWN  # later statements could mean either
            return None
        table[key] = binding = Binding(name.text, kind, span, own, placed, self.loop)
        if kind != "trace":
            self.scope[key] = own
        if kind == "let" and self.loop:
            self.locals.append(key)
        return binding

    def declare_globals(self, standard: Library | None, imports: Imports) -> None:
        """Libraries, units, the precision, inputs and outputs hold everywhere, also above their statements."""
        kinds = tree.Use, tree.UnitDefinition, tree.Precision, tree.Input, tree.Output, tree.Broken
        found: dict[type, list[Placed]] = {kind: [] for kind in kinds}
        for placed in self.document.statements:
            if type(placed.statement) in found and placed.owner is None:
                found[type(placed.statement)].append(placed)
        for placed in found[tree.Use]:
            self._use(placed, imports.get(cast(tree.Use, placed.statement)))
        if standard:
            self.imported = dict.fromkeys(standard.exports, standard) | self.imported
            self.scope = standard.exports | self.scope
        for index, placed in enumerate(found[tree.Precision]):
            name = cast(tree.Precision, placed.statement).name
            if index or name.text not in FORMATS:
                known = " or ".join(f"`{format}`" for format in FORMATS)
                self.error(placed, "misplaced", f"a model has one precision, {known}", name.span)
            else:
                self.mode = self.mode._replace(precision=cast(ir.Precision, name.text))
        for placed in found[tree.UnitDefinition]:
            self._unit(placed, cast(tree.UnitDefinition, placed.statement))
        self._inputs_and_outputs([*found[tree.Input], *found[tree.Output]])
        for placed in found[tree.Broken]:
            broken = cast(tree.Broken, placed.statement)
            self.lost_library |= broken.keyword == "use"
            if broken.name and broken.keyword in ("input", "output"):
                for token in takewhile(lambda token: token.kind in ("NAME", ","), placed.tokens[1:]):
                    self.scope.setdefault(token.text, UNKNOWN)

    def _use(self, placed: Placed, library: Library | None) -> None:
        statement = cast(tree.Use, placed.statement)
        if library is None:
            self.lost_library = True
            return
        wanted = {} if statement.names else {key: statement.place for key in library.exports if key[0] != "_"}
        for name in statement.names:
            keys = {name.text, tree.function_key(name.text), tree.unit_key(name.text)} & library.exports.keys()
            wanted |= dict.fromkeys(keys, name.span)
            self.listed |= dict.fromkeys(keys, shifted(name.span, placed.line))
            if not keys:
                self.lost_library = True
                meant = closest(name.text, (key.rstrip("()[]") for key in library.exports))
                message = f"{statement.path} has no `{name.text}`"
                self.diagnostics.append(misspelt("unknown-name", message, name.span, meant).shifted(placed.line))
        for key, span in wanted.items():
            if self.scope.setdefault(key, library.exports[key]) != library.exports[key]:
                message = f"`{key.rstrip('()[]')}` comes from {self.imported[key].file} too; list the names to use"
                self.error(placed, "duplicate-name", message, span)
            self.imported.setdefault(key, library)

    def _unit(self, placed: Placed, statement: tree.UnitDefinition) -> None:
        fragment = check_statement(statement, self.scope, self.mode)
        self.diagnostics += (problem.diagnostic.shifted(placed.line) for problem in fragment.problems[:1])
        for node, _ in fragment.unresolved[:1]:
            self.error(placed, "not-constant", "a unit is made of numbers and units, as in `158.987 [L]`", node.span)
        if self.declare(statement.name, "unit", UNKNOWN, placed) and fragment.meaning:
            self.scope[tree.unit_key(statement.name.text)] = fragment.meaning

    def _inputs_and_outputs(self, statements: list[Placed]) -> None:
        scope, counts = self.scope.copy(), {"input": 0, "output": 0}
        lets = tree.unfolded(self.document.body)
        for placed in statements:
            statement = cast(tree.Input | tree.Output, placed.statement)
            if any(isinstance(node, tree.Name) for size in statement.shape for node in tree.walk(size)):
                for each in lets:
                    self._note_constants(each.statement, scope)
            own = check_statement(statement, scope, self.mode).type
            kind: Kind = "input" if isinstance(statement, tree.Input) else "output"
            self.declare(statement.name, kind, own, placed)
            scope[statement.name.text] = own
            if counts[kind] <= INPUT_LIMIT < counts[kind] + own.size:
                message = f"a model may have at most {INPUT_LIMIT:,} {kind}s"
                if own.shape:
                    message += ", each element counted"
                self.error(placed, "limit", message, statement.span)
            counts[kind] += own.size

    def _note_constants(self, statement: tree.Statement, scope: dict[str, Meaning]) -> None:
        """A size may read a constant `let`, which is otherwise not known until its turn."""
        if isinstance(statement, tree.Definition) and statement.kind == "let":
            types = check_statement(statement, scope, self.mode).types(len(statement.names))
            scope |= {name.text: own for name, own in zip(statement.names, types, strict=True)}
        elif isinstance(statement, (tree.Function, tree.BlockFunction)):
            scope[tree.function_key(statement.name.text)] = (
                check_statement(statement, scope, self.mode).meaning or UNKNOWN
            )
