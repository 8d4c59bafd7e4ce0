"""Walks a file's statements in order: checks each, says what may stand where, and keeps the parts of the A-IR."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from aporia.frontends.ap.caches import ChunkMemo
from aporia.frontends.ap.semantics import declarations
from aporia.frontends.ap.semantics.emitter import TOO_LARGE
from aporia.frontends.ap.semantics.linking import LoopPart, Part
from aporia.frontends.ap.semantics.names import Binding, FoldedBindings, locate, unresolved
from aporia.frontends.ap.semantics.scope import Imports, Library, Scope
from aporia.frontends.ap.semantics.statements import Mode, check_statement, expanded_size
from aporia.frontends.ap.semantics.states import COUNTER, as_state, infer_states
from aporia.frontends.ap.semantics.values import NUMBER, UNKNOWN, Callee, Fragment, Home, LibraryValue, Meaning, Type
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import Document
from aporia.frontends.ap.syntax.tree import Placed
from aporia.ir import model as ir
from aporia.ir.limits import BLOCK_LIMIT, SIZE_LIMIT
from aporia.source.diagnostics import Label, Refusal, error, wrapping
from aporia.source.sources import STANDARD_FILE
from aporia.source.spans import shifted

# Suggestions cost a search through every name in scope, and nobody reads more of them than this.
_SUGGESTIONS = 20


class Builder(Scope):
    def __init__(self, document: Document, file: str = "", sketch: bool = False) -> None:
        """`file` is that of a library that another file uses."""
        super().__init__(document, sketch)
        self.file = file
        self.read: set[str] = set()
        self.judged: set[str] = set()  # read by a `require` or a `check`
        self.inputs: dict[str, ir.Input] = {}  # an array has one for all its elements
        self.relations: list[tuple[Placed, Fragment]] = []
        self.subjects: dict[str, Binding] = {}  # the expressions that checks are about
        self.counters: list[Binding] = []
        self.fragments: list[Fragment] = []
        self.uses_standard = False
        self.block: list[Part | LoopPart] = []
        self.lost_loop = False  # a `loop` had no brace, so its statements seem to stand outside it
        self.loop_depth = self.size = 0
        self.state_types: dict[str, Type] = {}
        self.missing: list[tuple[tree.Name | tree.Call, int, tuple[str, ...]]] = []
        self._watches: dict[Placed, list[Placed]] = {}

    def build(self, standard: Library | None, imports: Imports) -> None:
        self.declare_globals(standard, imports)
        statements = [placed.statement for placed in self.document.statements if placed.owner is None]
        self.state_types = infer_states(statements, self.scope, self.mode)
        self._watches = _implied_watches(self.document.body)
        self._run(self.document.body)
        if self.lost_library:
            self.diagnostics = [each for each in self.diagnostics if each.code != "unknown-unit"]
        else:
            self.diagnostics += (unresolved(*each, self.declared) for each in self.missing)

    def _run(self, body: list[Placed]) -> None:
        for placed in body:
            try:
                _HANDLERS[type(placed.statement)](self, placed, placed.statement)
            except Refusal as refusal:
                self.diagnostics.append(refusal.diagnostic.shifted(placed.line))

    def _check(self, placed: Placed, statement: tree.Statement) -> Fragment:
        self.read.update(statement.reads, statement.calls)
        if self.size > SIZE_LIMIT:
            return Fragment()
        least = expanded_size(statement, self.scope) if statement.calls else statement.size
        is_code = not isinstance(statement, (tree.Function, tree.BlockFunction))
        fits = not is_code or self.size + least <= SIZE_LIMIT
        fragment = check_statement(statement, self.scope, self.mode) if fits else Fragment()
        self.size += max(least, fragment.size) if is_code else 0
        if self.size > SIZE_LIMIT:
            self.error(placed, "limit", TOO_LARGE, statement.span)
            return Fragment()
        if self.loop_depth + fragment.loop_depth > BLOCK_LIMIT:
            self.error(placed, "limit", f"loops may nest at most {BLOCK_LIMIT} deep", statement.span)
        self.fragments.append(fragment)
        self.uses_standard |= STANDARD_FILE in fragment.files
        self.read.update(fragment.reads)
        for problem in fragment.problems:
            if problem.call is None or problem.diagnostic.severity == "error":
                self.diagnostics.append(locate(problem, placed.line, self.declared))
        for node, offset in fragment.unresolved:
            self._note_missing(node, placed.line + offset)
        return fragment

    def _note_missing(self, node: tree.Name | tree.Call, line: int) -> None:
        """It is reported at the end, when it is known whether the name is declared further down."""
        self.missing.append((node, line, tuple(self.scope) if len(self.missing) < _SUGGESTIONS else ()))

    def _emit(self, placed: Placed, fragment: Fragment, bindings: Sequence[Binding | None] = ()) -> None:
        if not self.mode.sketch:
            self.block.append(Part(fragment, placed.line, list(filter(None, bindings))))

    def _top_level(self, placed: Placed, statement: tree.Statement | None = None) -> None:
        if self.loop:
            keyword = placed.tokens[0]
            self.error(placed, "misplaced", f"`{keyword.text}` must stand outside loops", keyword.span)

    def _output(self, placed: Placed, statement: tree.Output) -> None:
        self._top_level(placed)
        self._check(placed, statement)

    def _input(self, placed: Placed, statement: tree.Input) -> None:
        self._top_level(placed)
        fragment = self._check(placed, statement)
        if fragment.constants is not None and fragment.values:
            binding = self.declared.get(statement.name.text)
            if binding and binding.placed is placed and self.scope[statement.name.text] != fragment.type:
                raise Refusal(error("not-constant", "a size must be a constant", statement.span))
            declared = declarations.declare_input(statement, fragment, placed.line, self.mode.precision)
            self.inputs[declared.name] = declared

    def _definition(self, placed: Placed, statement: tree.Definition) -> None:
        fragment, bindings = self._check(placed, statement), []
        scope = {key: self.scope[key] for key in statement.depends if key in self.scope} if self.file else {}
        if statement.kind == "state":
            self._top_level(placed)
        for place, (name, own) in enumerate(zip(statement.names, fragment.types(len(statement.names)), strict=True)):
            if statement.kind == "state":
                own = as_state(own, self.state_types.get(name.text, NUMBER))
            bindings.append(self.declare(name, statement.kind, own, placed))
            if self.file and own != UNKNOWN:
                self.scope[name.text] = LibraryValue(statement, place, scope, Home(self.file, placed.line))
        self._emit(placed, fragment, bindings)

    def _function(self, placed: Placed, statement: tree.Function | tree.BlockFunction) -> None:
        self._top_level(placed)
        meaning = self._check(placed, statement).meaning
        if self.file and isinstance(meaning, Callee):
            meaning = replace(meaning, home=Home(self.file, placed.line))
        if self.declare(statement.name, "fn", UNKNOWN, placed):
            self.scope[tree.function_key(statement.name.text)] = meaning or UNKNOWN

    def _rule(self, placed: Placed, statement: tree.Rule) -> None:
        self._emit(placed, self._check(placed, statement))
        if statement.kind == "assume":
            self._top_level(placed)
        else:
            self.judged.update(statement.reads)

    def _loop(self, placed: Placed, statement: tree.Loop) -> None:
        count, counter, name = Part(self._check(placed, statement), placed.line), None, statement.counter
        outer = self.scope.get(name.text) if name else None
        if name and isinstance(outer, Type):
            self.error(placed, "duplicate-name", f"`{name.text}` is declared twice", name.span)
        if name:
            # Unlike other names, one counter may serve several loops.
            counter = Binding(name.text, "counter", shifted(name.span, placed.line), COUNTER, placed, placed)
            self.counters.append(counter)
            self.scope[name.text] = COUNTER
        body, until = self._body(placed, statement.until)
        if name:
            self.scope.pop(name.text, None)
            self.out_of_scope.add(name.text)
            self.scope |= {name.text: outer} if outer else {}
        self.block.append(LoopPart(count, counter, body, until, shifted(statement.span, placed.line)))

    def _body(self, placed: Placed, until: tree.Until | None) -> tuple[list[Part | LoopPart], Part | None]:
        outer = self.block, self.loop, self.locals, self.loop_depth
        self.block, self.loop, self.locals, self.loop_depth = [], placed, [], self.loop_depth + 1
        self._run(placed.body or [])
        for watch in self._watches.get(placed, ()):
            if self._is_unwatched(watch.statement):
                self._run([watch])
        done = Part(self._check(placed, until), placed.line) if until else None
        for name in self.locals:
            self.scope.pop(name, None)
        self.out_of_scope.update(self.locals)
        body = self.block
        self.block, self.loop, self.locals, self.loop_depth = outer
        return body, done

    def _is_unwatched(self, statement: tree.Statement) -> bool:
        return isinstance(statement, tree.Watch) and statement.name.text not in self.traces

    def _advance(self, placed: Placed, statement: tree.Advance) -> None:
        for name in (target.name for target in statement.targets):
            state, meaning = self.declared.get(name.text), self.scope.get(name.text)
            if state.kind != "state" if state else meaning not in (None, UNKNOWN):
                self.read.update(statement.reads, statement.calls)
                fact = f"declared with `{state.kind}`" if state else "not one"
                message = f"only a `state` can be advanced, and `{name.text}` is {fact}"
                span, labels = shifted(name.span, placed.line), [Label(state.span, "declared here")] if state else []
                self.diagnostics.append(error("misplaced", message, span, labels=labels))
                return
        self._emit(placed, self._check(placed, statement))
        if self.loop is None and not self.lost_loop:
            self.error(placed, "misplaced", "`advance` must stand inside a loop", placed.tokens[0].span)

    def _assignment(self, placed: Placed, statement: tree.Assignment) -> None:
        name = statement.name
        own = self._check(placed, statement).type
        earlier = self.declared.get(name.text)
        if earlier and earlier.kind != "state":
            raise Refusal(error("duplicate-name", f"`{name.text}` cannot change; only a `state` can", name.span))
        keyword = "advance" if earlier else "let"
        if not earlier:
            self.declare(name, "let", own, placed)
        fix = wrapping(f"add `{keyword}`", name.span, f"{keyword} ", "")
        raise Refusal(error("spelling", f"this needs `{keyword}` before it", name.span, fix))

    def _watch(self, placed: Placed, statement: tree.Watch) -> None:
        fragment = self._check(placed, statement)
        self._emit(placed, fragment, [self.declare(statement.name, "trace", fragment.type, placed)])

    def _relation(self, placed: Placed, statement: tree.Check) -> None:
        subject, formula, axes = statement.subject, statement.formula, [target.name for target in statement.inputs]
        self.read.update(statement.reads, (name.text for name in (subject, *axes)), formula.reads if formula else ())
        kind = declarations.relation_kind(statement)
        fragment = self._check(placed, statement)
        if formula and kind != "conserved":
            self._subject(placed, formula)
        elif formula and self.loop and self._is_unwatched(formula):
            self._watch(Placed(placed.line, formula, placed.tokens), formula)
        for name in axes if kind == "conserved" or formula else (subject, *axes):
            binding, meaning = self.declared.get(name.text), self.scope.get(name.text)
            if meaning is None:
                self._note_missing(name, placed.line)
            if meaning in (None, UNKNOWN):
                return
            if name is not subject and (binding is None or binding.kind != "input"):
                raise Refusal(error("relation", f"only an input can follow `wrt`, and `{name.text}` is not", name.span))
            if name is subject and (
                not binding or binding.kind == "input" or binding.loop or binding.type.kind == "truth"
            ):
                raise Refusal(error("relation", _SUBJECTS, name.span))
        if kind != "conserved":
            self.judged.update(formula.reads if formula else [subject.text])
        if fragment.constants is not None:
            self.relations.append((placed, fragment))

    def _subject(self, placed: Placed, formula: tree.Watch) -> None:
        if self.loop:
            raise Refusal(error("relation", "a `check` on an expression must stand outside loops", formula.span))
        fragment, text = self._check(placed, formula), formula.name.text
        if text not in self.subjects:
            self.subjects[text] = Binding(text, "subject", shifted(formula.span, placed.line), fragment.type, placed)
            self._emit(placed, fragment, [self.subjects[text]])

    def _section(self, placed: Placed, section: tree.Section) -> None:
        """Takes over what the section did when it was checked alone, unless there is something to say about it.

        No parts are kept for it, so a folded document has no model.
        """
        alone = _checked_alone(section, tuple(map(self.scope.get, section.depends)), self.mode, self.loop_depth)
        is_new = self.scope.keys().isdisjoint(section.names) and self.out_of_scope.isdisjoint(section.names)
        if not (alone.is_sound and is_new) or self.size + alone.size > SIZE_LIMIT:
            self._run(section.placed_at(placed.line))
            return
        assert isinstance(self.declared, FoldedBindings)
        self.declared.add_section(section.names, alone.declared, alone.unread, placed.line)
        self.scope |= alone.scope
        self.read |= alone.outer_reads
        self.locals += alone.locals
        self.size += alone.size
        self.uses_standard |= alone.uses_standard

    def _header(self, placed: Placed, statement: tree.Header) -> None:
        raise Refusal(error("misplaced", "a file holds one model", statement.span))

    def _return(self, placed: Placed, statement: tree.Return) -> None:
        self.read.update(statement.reads, statement.calls)
        note = "in a model, every `let` that nothing reads is a result"
        raise Refusal(error("misplaced", "`return` must stand in a `fn`", placed.tokens[0].span, note=note))

    def _broken(self, placed: Placed, statement: tree.Broken) -> None:
        self.read.update(statement.reads, statement.calls)
        if statement.keyword in ("let", "state"):
            for token in takewhile(lambda token: token.kind in ("NAME", ","), placed.tokens[1:]):
                self.scope.setdefault(token.text, UNKNOWN)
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
        for placed in tree.unfolded(body):
            self.read.update(placed.statement.reads, placed.statement.calls)
            if isinstance(placed.statement, (tree.Definition, tree.Assignment)):
                self.scope.setdefault(placed.statement.name.text, UNKNOWN)
            self._skip(placed.body or [])


_SUBJECTS = "a relation is about a number: an `output`, a `state`, a `let` outside loops, or an expression"
_HANDLERS: dict[type, Callable[[Builder, Placed, Any], None]] = {
    **dict.fromkeys((tree.Precision, tree.Use, tree.UnitDefinition), Builder._top_level),
    tree.Output: Builder._output,
    tree.Input: Builder._input,
    tree.Definition: Builder._definition,
    tree.Function: Builder._function,
    tree.BlockFunction: Builder._function,
    tree.Rule: Builder._rule,
    tree.Loop: Builder._loop,
    tree.Advance: Builder._advance,
    tree.Assignment: Builder._assignment,
    tree.Watch: Builder._watch,
    tree.Check: Builder._relation,
    tree.Section: Builder._section,
    tree.Header: Builder._header,
    tree.Return: Builder._return,
    tree.Broken: Builder._broken,
}


class _CheckedSection(NamedTuple):
    is_sound: bool
    scope: dict[str, Meaning]
    declared: dict[str, Binding]
    unread: dict[str, Binding]  # those of them that are unused, unless something outside the section reads them
    outer_reads: set[str]
    locals: list[str]
    size: int
    uses_standard: bool


@ChunkMemo
def _checked_alone(
    section: tree.Section, meanings: tuple[Meaning | None, ...], mode: Mode, loop_depth: int
) -> _CheckedSection:
    """As if it began at line 0, with only what it reads in scope."""
    whole, builder = Placed(0, section, ()), Builder(Document())
    builder.declared = FoldedBindings()
    builder.scope = {key: each for key, each in zip(section.depends, meanings, strict=True) if each is not None}
    builder.mode, builder.loop_depth, builder.loop = mode, loop_depth, whole if loop_depth else None
    builder._run(section.placed_at(0))
    return _CheckedSection(
        is_sound=not (builder.diagnostics or builder.missing),
        scope=builder.scope,
        declared=builder.declared,
        unread={
            key: binding for key, binding in builder.declared.items() if key not in builder.read and binding.is_idle
        },
        outer_reads=builder.read - section.names,
        locals=builder.locals,
        size=builder.size,
        uses_standard=builder.uses_standard,
    )


def _implied_watches(body: list[Placed]) -> dict[Placed, list[Placed]]:
    """`check conserved(sum(u))` watches its expression in the nearest loop above it, or else in the first."""
    loops = [placed for placed in body if isinstance(placed.statement, tree.Loop)]
    watches: dict[Placed, list[Placed]] = {}
    for placed in body if loops else ():
        check = placed.statement
        if isinstance(check, tree.Check) and check.formula and check.relation.text == "conserved":
            loop = next((each for each in reversed(loops) if each.line <= placed.line), loops[0])
            watches.setdefault(loop, []).append(Placed(placed.line, check.formula, placed.tokens))
    return watches
