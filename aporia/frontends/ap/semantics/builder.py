"""Walks a model's statements in order: keeps the scope, says what may stand where, and assembles the A-IR."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any, cast

from aporia.frontends.ap.semantics import declarations, units
from aporia.frontends.ap.semantics.linking import Part, Unlinked, UnlinkedLoop, locate
from aporia.frontends.ap.semantics.names import Binding, Kind, unresolved
from aporia.frontends.ap.semantics.statements import check_statement, expanded_size
from aporia.frontends.ap.semantics.states import infer_states
from aporia.frontends.ap.semantics.values import NUMBER, UNKNOWN, Fragment, Meaning, Type
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import Document
from aporia.frontends.ap.syntax.tree import Placed
from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.ir.limits import INPUT_LIMIT, SIZE_LIMIT
from aporia.source.diagnostics import Diagnostic, Label, Refusal, error, wrapping
from aporia.source.spans import Span, shifted

# Suggestions cost a search through every name in scope, and nobody reads more of them than this.
_SUGGESTIONS = 20


class Builder:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.diagnostics: list[Diagnostic] = []
        self.precision: ir.Precision = "f64"
        self.scope: dict[str, Meaning] = {}
        self.declared: dict[str, Binding] = {}  # by scope key, whether or not still in scope
        self.traces: dict[str, Binding] = {}  # a trace's `register` is its index
        self.read: set[str] = set()
        self.judged: set[str] = set()  # read by a `require` or a `check`
        self.inputs: dict[str, ir.Input] = {}
        self.rules: list[ir.Rule] = []
        self.relations: list[tuple[Placed, Fragment]] = []
        self.units: list[str] = []
        self.block: list[Part] = []
        self.loop: Placed | None = None
        self.lost_loop = False  # a `loop` had no brace, so its statements seem to stand outside it
        self.locals: list[str] = []
        self.loop_count = self.size = 0
        self.state_types: dict[str, Type] = {}
        self.missing: list[tuple[tree.Name | tree.Call, int, tuple[str, ...]]] = []

    def build(self) -> None:
        self._declare_globals()
        statements = [placed.statement for placed in self.document.statements]
        self.state_types = infer_states(statements, self.scope, self.precision)
        self._run(self.document.body)
        self.diagnostics += (unresolved(*each, self.declared) for each in self.missing)

    def _declare_globals(self) -> None:
        """The precision, inputs and outputs hold everywhere, also above their statements."""
        found: dict[type, list[Placed]] = {tree.Precision: [], tree.Input: [], tree.Output: [], tree.Broken: []}
        for placed in self.document.statements:
            if type(placed.statement) in found:
                found[type(placed.statement)].append(placed)
        for index, placed in enumerate(found[tree.Precision]):
            assert isinstance(placed.statement, tree.Precision)
            name = placed.statement.name
            if index or name.text not in FORMATS:
                known = " or ".join(f"`{format}`" for format in FORMATS)
                self._error(placed, "misplaced", f"a model has one precision, {known}", name.span)
            else:
                self.precision = cast(ir.Precision, name.text)
        for placed in found[tree.Input][INPUT_LIMIT:][:1]:
            self._error(placed, "limit", f"a model may have at most {INPUT_LIMIT:,} inputs", placed.statement.span)
        for placed in (*found[tree.Input], *found[tree.Output]):
            statement = placed.statement
            assert isinstance(statement, (tree.Input, tree.Output))
            own = check_statement(statement, {}, self.precision).type
            kind: Kind = "input" if isinstance(statement, tree.Input) else "output"
            self._declare(statement.name, kind, own, placed, self._register(own))
        for placed in found[tree.Broken]:
            assert isinstance(placed.statement, tree.Broken)
            if placed.statement.name and placed.statement.keyword in ("input", "output"):
                for token in takewhile(lambda token: token.kind in ("NAME", ","), placed.tokens[1:]):
                    self.scope.setdefault(token.text, UNKNOWN)

    def _run(self, body: list[Placed]) -> None:
        for placed in body:
            try:
                _HANDLERS[type(placed.statement)](self, placed, placed.statement)
            except Refusal as refusal:
                self.diagnostics.append(refusal.diagnostic.shifted(placed.line))

    def _error(self, placed: Placed, code: str, message: str, span: Span) -> None:
        self.diagnostics.append(error(code, message, shifted(span, placed.line)))

    def _register(self, own: Type) -> int:
        self.units.append(units.display(own.unit))
        return len(self.units) - 1

    def _declare(self, name: tree.Name, kind: Kind, own: Type, placed: Placed, register: int = 0) -> bool:
        key = tree.function_key(name.text) if kind == "fn" else name.text
        table = self.traces if kind == "trace" else self.declared
        span = shifted(name.span, placed.line)
        if earlier := table.get(key):
            note = "a `state` is changed with `advance`" if earlier.kind == "state" else ""
            labels = [Label(earlier.span, "also declared here")]
            message = f"`{name.text}` is declared twice"
            self.diagnostics.append(error("duplicate-name", message, span, labels=labels, note=note))
            if kind != "trace":
                self.scope[key] = UNKNOWN  # later statements could mean either
            return False
        table[key] = Binding(name.text, kind, span, own, placed, self.loop, register)
        if kind != "trace":
            self.scope[key] = own
        if kind == "let" and self.loop:
            self.locals.append(key)
        return True

    def _check(self, placed: Placed, statement: tree.Statement) -> Fragment:
        self.read.update(statement.reads, statement.calls)
        if self.size > SIZE_LIMIT:
            return Fragment()
        if not isinstance(statement, tree.Function):
            self.size += expanded_size(statement, self.scope) if statement.calls else statement.size
            if self.size > SIZE_LIMIT:
                message = f"with each `fn` call written out, a model may have at most {SIZE_LIMIT:,} terms"
                self._error(placed, "limit", message, statement.span)
                return Fragment()
        fragment = check_statement(statement, self.scope, self.precision)
        for problem in fragment.problems:
            if problem.call is None or problem.diagnostic.severity == "error":
                self.diagnostics.append(locate(problem, placed.line, self.declared))
        for node in fragment.unresolved:
            self._note_missing(node, placed)
        return fragment

    def _note_missing(self, node: tree.Name | tree.Call, placed: Placed) -> None:
        """It is reported at the end, when it is known whether the name is declared further down."""
        self.missing.append((node, placed.line, tuple(self.scope) if len(self.missing) < _SUGGESTIONS else ()))

    def _emit(self, placed: Placed, fragment: Fragment) -> int:
        """Appends the fragment, and gives the register of its value."""
        if fragment.type.kind == "unknown" or fragment.has_errors():
            return 0  # there will be no model
        first = len(self.units)
        self.units += fragment.units
        self.block.append(Unlinked(fragment, first, placed.line))
        if fragment.slot >= 0:
            return first + fragment.slot
        source = self.declared.get(fragment.read_at(fragment.slot))
        return source.register if source else 0  # its declaration did not parse, so there will be no model

    def _top_level(self, placed: Placed) -> None:
        if self.loop:
            keyword = placed.tokens[0]
            self._error(placed, "misplaced", f"`{keyword.text}` must stand outside loops", keyword.span)

    def _precision(self, placed: Placed, statement: tree.Precision) -> None:
        self._top_level(placed)

    def _output(self, placed: Placed, statement: tree.Output) -> None:
        self._top_level(placed)
        self._check(placed, statement)

    def _input(self, placed: Placed, statement: tree.Input) -> None:
        self._top_level(placed)
        fragment = self._check(placed, statement)
        if fragment.constants is not None:
            declared = declarations.declare_input(statement, fragment, placed.line, self.precision)
            self.inputs[declared.name] = declared

    def _definition(self, placed: Placed, statement: tree.Definition) -> None:
        fragment = self._check(placed, statement)
        register = self._emit(placed, fragment)
        own = fragment.type
        needs_copy = statement.kind == "state"
        if needs_copy:
            self._top_level(placed)
            own = self.state_types.get(statement.name.text, NUMBER) if own.bare else own
        elif fragment.slot < 0 and (source := self.declared.get(fragment.read_at(fragment.slot))):
            # A state will move on; and a register is displayed in one unit only.
            needs_copy = source.kind == "state" or units.display(source.type.unit) != units.display(own.unit)
        if needs_copy:
            target = self._register(own)
            self.block.append(ir.Copy(target, register, shifted(statement.value.span, placed.line)))
            register = target
        self._declare(statement.name, statement.kind, own, placed, register)

    def _function(self, placed: Placed, statement: tree.Function) -> None:
        self._top_level(placed)
        fragment = self._check(placed, statement)
        if self._declare(statement.name, "fn", UNKNOWN, placed):
            self.scope[tree.function_key(statement.name.text)] = fragment.callee or UNKNOWN

    def _rule(self, placed: Placed, statement: tree.Rule) -> None:
        condition = self._emit(placed, self._check(placed, statement))
        span = shifted(statement.condition.span, placed.line)
        if statement.kind == "assume":
            self._top_level(placed)
            self.block.append(ir.Assume(condition, span))
        else:
            self.judged.update(statement.reads)
            self.block.append(ir.Require(len(self.rules), condition, span))
            self.rules.append(ir.Rule(statement.text, span, statement.note))

    def _loop(self, placed: Placed, statement: tree.Loop) -> None:
        count = self._emit(placed, self._check(placed, statement))
        index = self.loop_count
        self.loop_count += 1
        body, until = self._body(placed, statement.until)
        self.block.append(UnlinkedLoop(ir.Loop(index, count, (), until, shifted(statement.span, placed.line)), body))

    def _body(self, placed: Placed, until: tree.Until | None) -> tuple[list[Part], int | None]:
        outer = self.block, self.loop, self.locals
        self.block, self.loop, self.locals = [], placed, []
        self._run(placed.body or [])
        done = self._emit(placed, self._check(placed, until)) if until else None
        for name in self.locals:
            del self.scope[name]
        body = self.block
        self.block, self.loop, self.locals = outer
        return body, done

    def _advance(self, placed: Placed, statement: tree.Advance) -> None:
        name = statement.name
        state = self.declared.get(name.text)
        if state and state.kind != "state":
            self.read.update(statement.reads, statement.calls)
            message = f"only a `state` can be advanced, and `{name.text}` is declared with `{state.kind}`"
            span, labels = shifted(name.span, placed.line), [Label(state.span, "declared here")]
            self.diagnostics.append(error("misplaced", message, span, labels=labels))
            return
        source = self._emit(placed, self._check(placed, statement))
        if self.loop is None and not self.lost_loop:
            self._error(placed, "misplaced", "`advance` must stand inside a loop", placed.tokens[0].span)
        elif state:
            self.block.append(ir.Advance(state.register, source, shifted(statement.span, placed.line)))
        elif name.text not in self.scope:
            self._note_missing(name, placed)

    def _assignment(self, placed: Placed, statement: tree.Assignment) -> None:
        name = statement.name
        own = self._check(placed, statement).type
        earlier = self.declared.get(name.text)
        if earlier and earlier.kind != "state":
            raise Refusal(error("duplicate-name", f"`{name.text}` cannot change; only a `state` can", name.span))
        keyword = "advance" if earlier else "let"
        if not earlier:
            self._declare(name, "let", own, placed)
        fix = wrapping(f"add `{keyword}`", name.span, f"{keyword} ", "")
        raise Refusal(error("spelling", f"this needs `{keyword}` before it", name.span, fix))

    def _watch(self, placed: Placed, statement: tree.Watch) -> None:
        fragment = self._check(placed, statement)
        source, index = self._emit(placed, fragment), len(self.traces)
        self._declare(statement.name, "trace", fragment.type, placed, index)
        self.block.append(ir.Watch(index, source, shifted(statement.value.span, placed.line)))

    def _relation(self, placed: Placed, statement: tree.Check) -> None:
        subject = statement.subject
        self.read.update(statement.reads, (name.text for name in (subject, *statement.inputs)))
        kind = declarations.relation_kind(statement)
        fragment = self._check(placed, statement)
        for name in statement.inputs if kind == "conserved" else (subject, *statement.inputs):
            binding = self.declared.get(name.text)
            if name.text not in self.scope:
                self._note_missing(name, placed)
            if name.text not in self.scope or binding is None or self.scope[name.text] == UNKNOWN:
                return
            if name is not subject and binding.kind != "input":
                raise Refusal(error("relation", f"only an input can follow `wrt`, and `{name.text}` is not", name.span))
            if name is subject and (binding.kind == "input" or binding.loop or binding.type.kind == "truth"):
                message = "a relation is about a number: an `output`, a `state`, or a `let` outside loops"
                raise Refusal(error("relation", message, name.span))
        if kind != "conserved":
            self.judged.add(subject.text)
        if fragment.constants is not None:
            self.relations.append((placed, fragment))

    def _header(self, placed: Placed, statement: tree.Header) -> None:
        raise Refusal(error("misplaced", "a file holds one model", statement.span))

    def _broken(self, placed: Placed, statement: tree.Broken) -> None:
        self.read.update(statement.reads, statement.calls)
        if statement.name and statement.keyword in ("", "let", "state", "fn"):
            is_function = statement.keyword == "fn" or [token.kind for token in placed.tokens[2:3]] == ["("]
            for key in (statement.name.text, tree.function_key(statement.name.text)):
                if statement.keyword == "" or is_function == key.endswith("()"):
                    self.scope.setdefault(key, UNKNOWN)
        self.lost_loop |= placed.tokens[0].text in ("loop", "for", "while") and placed.body is None
        if statement.is_foreign_block:
            self._skip(placed.body or [])
        elif placed.body is not None:
            self._body(placed, None)

    def _skip(self, body: list[Placed]) -> None:
        """Both arms of `if c { let y = 1 } else { let y = 2 }` mean to declare `y` for what follows."""
        for placed in body:
            self.read.update(placed.statement.reads, placed.statement.calls)
            if isinstance(placed.statement, (tree.Definition, tree.Assignment)):
                self.scope.setdefault(placed.statement.name.text, UNKNOWN)
            self._skip(placed.body or [])


_HANDLERS: dict[type, Callable[[Builder, Placed, Any], None]] = {
    tree.Precision: Builder._precision,
    tree.Output: Builder._output,
    tree.Input: Builder._input,
    tree.Definition: Builder._definition,
    tree.Function: Builder._function,
    tree.Rule: Builder._rule,
    tree.Loop: Builder._loop,
    tree.Advance: Builder._advance,
    tree.Assignment: Builder._assignment,
    tree.Watch: Builder._watch,
    tree.Check: Builder._relation,
    tree.Header: Builder._header,
    tree.Broken: Builder._broken,
}
