"""Changes an expression or a range in a model's text, and nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple, Self

from aporia.frontends.ap.printing import BINDING, spell
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import parse
from aporia.frontends.editing import LONGEST_LINE, EditedFile, Editor, Replacement, Shape, Shift, Spelling
from aporia.frontends.printing import Strength
from aporia.ir.elements import Array
from aporia.ir.model import Input
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Term
from aporia.source.edits import Edit
from aporia.source.numerals import number
from aporia.source.sources import Sources
from aporia.source.spans import LINE_BREAK, Span, end_of, shifted, start_of

_BINARY = {facts.symbol: name for name, facts in OPERATORS.items() if facts.arity == 2 and facts.symbol} | {"^": "pow"}
_COMPUTING = tree.Definition | tree.Advance | tree.Return


class ModelEditor(Editor):
    """Any call can be written out, but for a function's rules, which a repair is checked to keep."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self._file = cache(partial(_ModelFile, sources))

    def shape(self, span: Span) -> Shape | None:
        file = self._file(span.file)
        if (found := file.expressions.get(span)) is None:
            return None
        node = found.node
        operands = tuple(file.span(tree.ungrouped(child), found.placed) for child in tree.children(node))
        match node:
            case tree.Number() | tree.Unary(operator="-", operand=tree.Number()):
                return Shape("number")
            case tree.Name() | tree.Index() | tree.WithUnit(index=tree.Node(), spaced=False):
                return Shape("name")
            case tree.Unary(operator="-" | "not"):
                return Shape("neg" if node.operator == "-" else "not", operands)
            case tree.Binary():
                return Shape(_BINARY.get(node.operator, ""), operands)
            case tree.If():
                return Shape("if", operands)
            case tree.Call(function=tree.Name(text=name)) if not _computes_nothing(node):
                return Shape(name if name in OPERATORS and name not in file.functions else "call", operands)
        return Shape("")

    def is_shared(self, span: Span) -> bool:
        return bool(span.file)

    def is_sole_source(self, name: str, value: Span, use: Span) -> bool:
        """A `let` has one value, but which arm of an `if` gives it may depend on the caller."""
        own = self._file(value.file).expressions[value].parent
        while own and not isinstance(own.node, tree.If | tree.Index):
            own = own.parent
        return not (own and self.is_shared(value))

    def whole(self, span: Span, within: Span | None = None) -> Span | None:
        if (found := self._file(span.file).expressions.get(span)) is None:
            return None
        while found.parent and _computes_nothing(found.parent.node) and found.parent.span != within:
            found = found.parent
            span = span if isinstance(found.node, tree.Group) else found.span
        return span

    def with_unit(self, number: str, unit: str) -> str:
        return f"{number} [{unit}]"

    def replace(self, replacements: Sequence[Replacement], spelling: Spelling) -> Sources | None:
        if spelling != Spelling():
            return None
        edits = [edit for each in replacements for edit in self._file(each.span.file).replacing(each)]
        sources = self.sources.edited(edits)
        # Left in place, a `let` that nothing reads any more would become a result of the model.
        for name in {each.span.file for each in replacements}:
            sources = self._file(name).without_unread(sources)
        return sources

    def arrays_of(self, span: Span, known: Mapping[str, Array]) -> list[str]:
        file = self._file(span.file)
        statements = [each.statement for each in file.scope_of(span)]
        given = statements[0].parameters if isinstance(statements[0], tree.BlockFunction) else ()
        given += tuple(each.name for each in statements if isinstance(each, tree.Input))
        return [each.text for each in given if each.text in known and len(known[each.text].shape) == 1]

    def shift(self, span: Span, shift: Shift, spelling: Spelling) -> Sources | None:
        if spelling != Spelling() or shift.centre not in ("first", "largest", "smallest"):
            return None
        file = self._file(span.file)
        scope, edits = file.scope_of(span), []
        own = [
            each
            for each in file.expressions.values()
            if each.placed in scope and isinstance(each.placed.statement, _COMPUTING)
        ]
        for name in shift.names:
            centre = {"first": f"{name}[0]", "largest": f"max({name})", "smallest": f"min({name})"}[shift.centre]
            reads = sorted(
                (each for each in own if isinstance(each.node, tree.Name) and each.node.text == name),
                key=lambda each: each.span,
            )
            if not reads:
                return None
            first = next(
                each
                for each in scope
                if each.line + each.statement.span.line >= reads[0].placed.line or _holds(each, reads[0].placed)
            )
            definition = f"let shifted_{name} = {name} - {centre}{file.separator(first)}"
            edits.append(Edit(start_of(file.span(first.statement, first)), definition))
            edits += (Edit(each.span, f"shifted_{name}") for each in reads)
            if shift.is_restored:
                last = max((each for each in own if each.parent and not each.parent.parent), key=lambda each: each.span)
                edits.append(Edit(end_of(last.span), f" + {centre}"))
        return self.sources.edited(edits)

    def compensate(self, spans: Sequence[Span]) -> Sources | None:
        found = filter(None, (self._file(span.file).expressions.get(span) for span in spans))
        sums = [each for each in found if isinstance(each.node, tree.Call) and each.node.function.text == "sum"]
        return self.sources.edited(Edit(start_of(each.span), "f") for each in sums) if sums else None

    def narrow(self, spec: Input, values: Sequence[float]) -> Sources | None:
        file = self._file(spec.span.file)
        placed = file.statement_at(spec.span)
        if not isinstance(statement := placed.statement, tree.Input) or statement.name.text != spec.name:
            return None
        if statement.is_choice:
            choices = f"{{{', '.join(map(number, values))}}}"
            return self.sources.edited([Edit(shifted(statement.domain, placed.line), choices)])
        bounds = zip(statement.values, (spec.lo, spec.hi), values, strict=True)
        return self.sources.edited(
            Edit(file.span(node, placed), number(new)) for node, old, new in bounds if new != old
        )

    def assume(self, condition: str, after: Span) -> Sources | None:
        file = self._file(after.file)
        placed = file.statement_at(after)
        end = file.span(placed.statement, placed)
        rest = file.after(end)
        if rest.strip() and not rest.lstrip().startswith(("#", "//")):
            return self.sources.edited([Edit(end_of(end), f"; assume {condition}")])
        line_end = end_of(end._replace(end_column=end.end_column + len(rest)))
        return self.sources.edited([Edit(line_end, f"{file.separator(placed)}assume {condition}")])


class _Located(NamedTuple):
    node: tree.Node
    span: Span
    placed: tree.Placed
    parent: "_Located | None"


class _ModelFile(EditedFile):
    def __init__(self, sources: Sources, name: str) -> None:
        super().__init__(sources, name)
        self._document = parse("" if name.startswith("<") else self.text)  # the standard library is not the user's
        statements = (placed.statement for placed in self._document.statements)
        self.functions = {each.name.text for each in statements if isinstance(each, tree.Function | tree.BlockFunction)}

    @cached_property
    def expressions(self) -> dict[Span, _Located]:
        found = {}
        pending = [
            _Located(each.statement, self.span(each.statement, each), each, None) for each in self._document.statements
        ]
        for own in pending:
            for child in tree.children(own.node):
                if not isinstance(child, tree.UnitText):
                    pending.append(_Located(child, self.span(child, own.placed), own.placed, own))
                    found[pending[-1].span] = pending[-1]
        return found

    @cached_property
    def names_read(self) -> set[str]:
        read = set()
        for statement in (placed.statement for placed in self._document.statements):
            if isinstance(statement, tree.Check):
                read |= {node.text for node in tree.walk(statement.subject) if isinstance(node, tree.Name)}
            for root in tree.roots(statement):
                indices = [node.index for node in tree.walk(root) if isinstance(node, tree.WithUnit) and node.index]
                read |= {
                    *root.reads,
                    *(node.text for each in indices for node in tree.walk(each) if isinstance(node, tree.Name)),
                }
        return read

    def span(self, node: tree.Node, placed: tree.Placed) -> Span:
        return shifted(node.span, placed.line)._replace(file=self.name)

    def statement_at(self, span: Span) -> tree.Placed:
        return next(
            each for each in self._document.statements[::-1] if self.span(each.statement, each).start <= span.start
        )

    def scope_of(self, span: Span) -> list[tree.Placed]:
        """The `fn` around the span and its statements; or else the statements of the model that are in no `fn`."""
        owner = self.statement_at(span).owner
        return [each for each in self._document.statements if each.owner is owner or each is owner]

    def separator(self, placed: tree.Placed) -> str:
        """What starts a new line under the statement."""
        line = self.lines[placed.line - 1]
        return f"{self.line_ending}{line[: len(line) - len(line.lstrip())]}"

    def replacing(self, replacement: Replacement) -> Iterator[Edit]:
        own = self.expressions[replacement.span]
        while own.parent and isinstance(own.parent.node, tree.Group):
            own = own.parent
        assert own.parent
        start = start_of(self.span(own.placed.statement, own.placed))
        is_first_on_line = not self.before(start).strip()
        separator = self.separator(own.placed) if is_first_on_line else "; "
        lets = replacement.lets if _can_have_lets(own) else ()
        term = (replacement.term if lets else replacement.without_lets()).mapped(_in_own_words)
        more = separator + "  " if is_first_on_line else " "
        text = spell(term, _needed_by(own.parent.node, own.node))
        if own.parent.parent is None:
            text = _in_lines(term, own.span.column, more)
        heads = [(f"let {name} = ", value.mapped(_in_own_words)) for name, value in lets]
        new_lets = (head + _in_lines(value, start.column + len(head), more) + separator for head, value in heads)
        comments = self._comments_within(own.span, own.placed)
        yield Edit(start, comments + "".join(new_lets))
        yield Edit(own.span, text)

    def removing(self, earlier: Self) -> Iterator[Edit]:
        unread = earlier.names_read - self.names_read
        for placed in self._document.statements:
            statement = placed.statement
            if (
                isinstance(statement, tree.Definition)
                and statement.kind == "let"
                and {name.text for name in statement.names} <= unread
            ):
                span = self.span(statement, placed)
                before, after = self.before(span), self.after(span)
                gap = len(after) - len(after.lstrip(" \t;"))
                if (comments := self._comments_within(span, placed)) or before.strip() or after[gap:]:
                    yield Edit(span._replace(end_column=span.end_column + gap), comments)
                else:
                    yield Edit(self.whole_lines(span), "")

    def _comments_within(self, span: Span, placed: tree.Placed) -> str:
        """To go in front of the statement, each on a line of its own."""
        inside = (each for each in self._document.comments if span._replace(file="").covers(each.span))
        return "".join(comment.text + self.separator(placed) for comment in inside)


def _computes_nothing(node: tree.Node) -> bool:
    is_value = isinstance(node, tree.Call) and node.function.text == "value"
    is_unit = isinstance(node, tree.WithUnit) and (node.spaced or not node.index)
    return is_value or is_unit or isinstance(node, tree.Group)


def _holds(outer: tree.Placed, inner: tree.Placed) -> bool:
    return isinstance(outer.statement, tree.Loop) and any(
        each is inner or _holds(each, inner) for each in outer.body or ()
    )


def _can_have_lets(own: _Located) -> bool:
    """Whether a `let` above the statement would see all the names that this expression sees."""
    while own.parent and not isinstance(own.node, tree.Comprehension):
        own = own.parent
    return isinstance(own.node, tree.Definition | tree.Advance | tree.Return)


def _needed_by(parent: tree.Node, child: tree.Node) -> int:
    """How tightly an operand must bind."""
    match parent:
        case tree.Binary(operator="^"):
            return Strength.ATOM if child is parent.left else Strength.POWER
        case tree.Binary():
            return BINDING[parent.operator] + 1 if child is parent.right else BINDING[parent.operator]
        case tree.Unary():
            return Strength.POWER
        case tree.If():
            return Strength.LOOSEST if child is parent.otherwise else Strength.OR
        case tree.Convert() | tree.Between():
            return Strength.SUM
        case tree.WithUnit() | tree.Index() if child is parent.operand:
            return Strength.ATOM + 1
        case tree.Range() | tree.Clause():
            return Strength.SUM
    return Strength.LOOSEST


def _in_own_words(_: Term, term: Term) -> Term:
    if term.op == "call" and term.text == "largest":
        return Term("call", term.args, "max")
    is_clamp = term.op == "min" and term.args[0].op == "max"
    return Term("call", (*term.args[0].args, term.args[1]), "clamp") if is_clamp else term


def _in_lines(term: Term, column: int, separator: str, needed: int = Strength.LOOSEST) -> str:
    """`column` is where it starts, and `separator` what starts each further line."""
    if column + len(text := spell(term, needed)) <= LONGEST_LINE or separator == " ":
        return text
    if term.op == "if" and not needed:
        condition, then, otherwise = term.args
        start = f"if {spell(condition, 1)}"
        is_short = column + len(spell(term.with_args(condition, then, condition))) < LONGEST_LINE
        first = (" " if is_short else separator) + "then " + _in_lines(then, len(separator) + 5, separator + "  ", 1)
        rest = _in_lines(otherwise, len(separator) + 5, separator if otherwise.op == "if" else separator + "  ")
        return f"{start}{first}{separator}else {rest}"
    if term.op in ("add", "sub") and needed <= Strength.SUM:
        left, right = _in_lines(term.args[0], column, separator, Strength.SUM), spell(term.args[1], Strength.SUM + 1)
        fits = len(LINE_BREAK.split(" " * column + left)[-1]) + len(right) + 3 <= LONGEST_LINE
        return f"{left}{' ' if fits else separator}{OPERATORS[term.op].symbol} {right}"
    return text
