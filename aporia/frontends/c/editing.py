"""Changes the expressions of C functions, and nothing else. What a macro writes is left alone."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

from aporia.frontends.c.arithmetic import COMPARISONS, OPERATIONS
from aporia.frontends.c.comments import CText
from aporia.frontends.c.printing import FUNCTIONS, CPrinter
from aporia.frontends.c.project import Project
from aporia.frontends.c.tree import FLOAT, Node, Symbol
from aporia.frontends.contract_edits import assumed, narrowed
from aporia.frontends.editing import EditedFile, Editor, Replacement, Shape, Shift, Spelling
from aporia.frontends.printing import Strength
from aporia.frontends.real import Refused
from aporia.ir.elements import Array
from aporia.ir.model import Input
from aporia.ir.operators import LIBRARY
from aporia.ir.terms import parts_of
from aporia.source.edits import Edit
from aporia.source.sources import Sources
from aporia.source.spans import Span, start_of

_SIGNS = OPERATIONS | COMPARISONS | {"&&": "and", "||": "or"}
_OPERATIONS = {function + suffix: op for op, function in FUNCTIONS.items() for suffix in ("", "f")}
_JUMPS = ("label", "case", "default", "goto")


class CEditor(Editor):
    lacking = frozenset({"mod", "sign", *(name for name in LIBRARY if name not in FUNCTIONS)})

    def __init__(self, sources: Sources, project: Project | None = None, function: str = "") -> None:
        """It can change what that function of the project reaches; with none, only the contract."""
        super().__init__(sources)
        self._project, self._function = project, function
        self._file = cache(self._read)

    def shape(self, span: Span) -> Shape | None:
        file = self._file(span.file)
        return file.shape(file.expressions[span]) if span in file.expressions else None

    def is_shared(self, span: Span) -> bool:
        return True

    def is_sole_source(self, name: str, value: Span, use: Span) -> bool:
        """It is so for a variable that is never changed, and whose initialiser reads only such."""
        file = self._file(value.file)
        if value not in file.expressions or use not in file.expressions:
            return False
        expression = file.expressions[value]
        declaration = file.outside(expression)
        is_whole = declaration.kind == "declare" and declaration.type == expression.type
        if not (is_whole and declaration.symbol and declaration.symbol.name == name and _only_computes(expression)):
            return False
        read = [each.symbol for each in expression.walk() if each.symbol and each.type.kind != "function"]
        return all(file.is_constant(each) for each in (declaration.symbol, *read))

    def can_write_out(self, span: Span) -> bool:
        shape = self.shape(span)
        return bool(shape and shape.op) and _only_computes(self._file(span.file).expressions[span])

    def whole(self, span: Span, within: Span | None = None) -> Span | None:
        return span if span in self._file(span.file).expressions else None

    def copy(self, span: Span) -> str:
        node = self._file(span.file).expressions.get(span)
        if node is None or node.kind == "assign":
            return ""
        text, outer = super().copy(span), self._file(span.file).parents[node]
        while outer.kind == "brackets" or (outer.kind == "cast" and outer.type == node.type):
            outer = self._file(span.file).parents[outer]
        # Beside other operands, an integer or a float might no longer be converted as it is here.
        is_converted = outer.kind == "cast" and outer.type.kind == "float" and node.kind != "number"
        return f"({outer.type.name.removeprefix('const ')}) ({text})" if text and is_converted else text

    def replace(self, replacements: Sequence[Replacement], spelling: Spelling) -> Sources | None:
        if spelling != Spelling():
            return None
        edits, files = [], {each.span.file: self._file(each.span.file) for each in replacements}
        for each in replacements:
            if not (own := files[each.span.file].replacing(each)):
                return None
            edits += own
        for name, file in files.items():
            terms = (term for each in replacements if each.span.file == name for term in each.terms)
            if any(part.op in FUNCTIONS for part in parts_of(terms)):
                edits += file.including_math()
        sources = self.sources.edited(edits)
        try:
            for file in files.values():
                sources = file.without_unread(sources)
        except Refused:
            return None
        return sources

    def arrays_of(self, span: Span, known: Mapping[str, Array]) -> list[str]:
        return []

    def shift(self, span: Span, shift: Shift, spelling: Spelling) -> Sources | None:
        return None

    def compensate(self, spans: Sequence[Span]) -> Sources | None:
        return None

    def narrow(self, spec: Input, values: Sequence[float]) -> Sources | None:
        return narrowed(self.sources, spec, values)

    def assume(self, condition: str, after: Span) -> Sources | None:
        return assumed(self.sources, condition, after)

    def _read(self, name: str) -> "_CFile":
        assert self._project
        return _CFile(self.sources, name, self._project, self._function)


class _CFile(EditedFile):
    def __init__(self, sources: Sources, name: str, project: Project, function: str) -> None:
        super().__init__(sources, name)
        texts = {os.path.realpath(sources.path_of(file)): text for file, text in sources.texts.items()}
        is_same = all(project.text(path) == text for path, text in texts.items())
        self._project, self._function = project if is_same else project.with_texts(texts), function
        self._path = os.path.realpath(sources.path_of(name))

    def without_unread(self, edited: Sources) -> Sources:
        while edits := list(_CFile(edited, self.name, self._project, self._function).removing(self)):
            edited = edited.edited(edits)
        return edited

    @cached_property
    def parents(self) -> dict[Node, Node]:
        reached = self._project.reached(self._project.function(self._function))
        own = (each.definition for each in reached if each.place[0] == self._path and not each.is_system)
        nodes = (node for function in own if function and function.kind == "function" for node in function.walk())
        return {child: node for node in nodes for child in node.children}

    @cached_property
    def expressions(self) -> dict[Span, Node]:
        """Where a macro puts several in one place, the outermost."""
        found: dict[Span, Node] = {}
        for node in self.parents:
            is_bare = node.bare is node or node.bare.place == node.place
            if node.type.is_number and node.kind != "declare" and node.place[0] == self._path and is_bare:
                found.setdefault(self.span(node), node.bare)
        return found

    def span(self, node: Node) -> Span:
        return Span(*node.place[1:], self.name)

    def outside(self, node: Node) -> Node:
        """What holds it, past any brackets and implicit conversions."""
        while self.parents[node].bare is node.bare:
            node = self.parents[node]
        return self.parents[node]

    def shape(self, node: Node) -> Shape:
        operands = node.children[1:] if node.kind == "call" else node.children
        spans = tuple(self.span(each.bare) for each in operands)
        text = self.sources.text_at(self.span(node))
        if node.kind == "number" or (node.kind == "unary" and node.text == "-" and operands[0].kind == "number"):
            return Shape("name" if text.isidentifier() else "number")
        if node.kind in ("name", "member", "index") or text.isidentifier():
            return Shape("name") if _only_computes(node) else Shape("")
        is_written = all(self.span(node).covers(each) and each != self.span(node) for each in spans)
        if not is_written or self._is_in_macro(node):
            return Shape("")
        match node.kind:
            case "binary" | "assign" if node.children[1].type.kind == "float" or node.text in ("&&", "||"):
                return Shape(_SIGNS.get(node.text if node.kind == "binary" else node.text[:-1], ""), spans)
            case "unary" if node.type.kind == "float" or node.text == "!":
                return Shape({"-": "neg", "!": "not"}.get(node.text, ""), spans)
            case "choice":
                return Shape("if", spans)
            case "call" if (callee := node.children[0].bare.symbol) is not None:
                return Shape(_OPERATIONS.get(callee.name, "call") if callee.is_system else "call", spans)
        return Shape("")

    def is_constant(self, symbol: Symbol) -> bool:
        """Whether it is a plain variable that keeps its first value, and shares its name with no other."""
        if not symbol.type.is_number or (symbol.is_static and not symbol.type.is_const):
            return False
        uses = [node for node in self.parents if node.kind == "name" and node.symbol is symbol]
        declared = [node for node in self.parents if node.kind == "declare" and node.symbol]
        around = {self._function_of(node) for node in uses}
        namesakes = [
            n for n in declared if n.symbol and n.symbol.name == symbol.name and self._function_of(n) in around
        ]
        # Only a conversion reads a variable; anything else may change it.
        return len(namesakes) <= 1 and all(self._above_brackets(node).kind == "cast" for node in uses)

    def replacing(self, replacement: Replacement) -> list[Edit]:
        """None at all if it cannot be written there."""
        node = self.expressions.get(replacement.span)
        if node is None or node.type.kind != "float" or self._is_in_macro(node):
            return []
        if not all(map(_has_no_effect, node.children if node.kind == "assign" else [node])):
            return []
        printer, type = CPrinter("f" if node.type == FLOAT else ""), "float" if node.type == FLOAT else "double"
        statement, edits, term = self._statement_before(node), [], replacement.term
        if statement is None:
            term = replacement.without_lets()
        elif replacement.lets:
            start = start_of(self.span(statement))
            lines = (f"const {type} {name} = {printer.spell(value)};" for name, value in replacement.lets)
            edits.append(Edit(start, "".join(line + self.line_ending + self.before(start) for line in lines)))
        if node.kind == "assign":
            text = f"{self.sources.text_at(self.span(node.children[0]))} = {printer.spell(term)}"
        else:
            text = printer.spell(term, self._needed(node))
        return [*edits, Edit(replacement.span, text)]

    def including_math(self) -> list[Edit]:
        if self._project.parsed(self._project.file).symbol("expm1") or re.search(r"<(tg)?math\.h>", self.text):
            return []
        code = CText(self.text).code.split("\n")
        line = next((number for number, text in enumerate(code, 1) if re.match(r"\s*#\s*include", text)), 1)
        return [Edit(Span(line, 1, line, 1, self.name), f"#include <math.h>{self.line_ending}")]

    def removing(self, earlier: "_CFile") -> Iterable[Edit]:
        """A variable that nothing reads any more would draw a warning from the compiler."""
        used = {node.symbol for node in self.parents if node.kind == "name"}
        once_used = {earlier._key(node) for node in earlier.parents if node.kind == "name"}
        for node, group in self.parents.items():
            is_unread = node.kind == "declare" and node.symbol not in used and self._key(node) in once_used
            if is_unread and group.kind == "group" and len(group.children) == 1 and _has_no_effect(node):
                span = self.span(group)
                if not (self.before(span) + self.after(span)).strip():
                    yield Edit(self.whole_lines(span), "")

    def _key(self, node: Node) -> tuple[str, str]:
        function = self._function_of(node).symbol
        return function.name if function else "", node.symbol.name if node.symbol else ""

    def _around(self, node: Node) -> Iterator[Node]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def _function_of(self, node: Node) -> Node:
        return [*self._around(node)][-1]

    def _above_brackets(self, node: Node) -> Node:
        return next(each for each in self._around(node) if each.kind != "brackets")

    def _is_in_macro(self, node: Node) -> bool:
        """Whether a macro's body writes it. Then the text between its operands is not its own sign."""
        text = self.sources.text_at(self.span(node))
        if node.kind in ("binary", "assign"):
            left, right = map(self.span, node.children)
            between = CText(self.sources.text_at(Span(*left.end, *right.start, self.name))).code
            return left.end > right.start or between.strip() != node.text
        if node.kind == "call":
            callee = node.children[0].bare.symbol
            return callee is None or not re.match(rf"{callee.name}\s*\(", text)
        if node.kind == "choice":
            return "?" not in text
        return node.kind == "unary" and not text.startswith(node.text)

    def _needed(self, node: Node) -> int:
        outer = next(each for each in self._around(node) if each.kind != "cast" or each.text)
        is_free = outer.kind in ("brackets", "call", "return", "declare", "list", "assign")
        if is_free and not self._is_in_macro(outer):
            return Strength.LOOSEST
        if outer.kind == "binary" and outer.text in _SIGNS and not self._is_in_macro(outer):
            strength = CPrinter.infix[_SIGNS[outer.text]][1]
            return strength if outer.children[0].bare is node else strength + 1
        return Strength.ATOM

    def _statement_before(self, node: Node) -> Node | None:
        """The statement that holds it, if what it reads has the same value before that, where a variable can stand."""
        inner = node
        for outer in self._around(node):
            if outer.kind == "block":
                place = outer.children.index(inner)
                is_labelled = place > 0 and outer.children[place - 1].kind in _JUMPS
                return None if is_labelled or self.before(self.span(inner)).strip() else inner
            is_plain = outer.kind in ("cast", "brackets", "unary", "call", "return", "declare", "assign", "group")
            is_plain = is_plain or (outer.kind == "binary" and outer.text in OPERATIONS)
            if not is_plain or (outer.kind == "group" and len(outer.children) > 1):
                return None
            inner = outer
        return None


def _has_no_effect(node: Node) -> bool:
    """It may call the user's functions, if those change nothing but their own variables."""
    return not any(_changes(each) or (each.kind == "call" and not _is_pure_call(each)) for each in node.walk())


def _only_computes(node: Node) -> bool:
    """It changes nothing, and calls only <math.h>, so its operations are all that it does for any caller."""
    callees = (each.children[0].bare.symbol for each in node.walk() if each.kind == "call")
    return _has_no_effect(node) and all(each and each.is_system for each in callees)


def _changes(node: Node) -> bool:
    return node.kind == "assign" or (node.kind == "unary" and node.text.endswith(("++", "--")))


def _is_pure_call(call: Node, depth: int = 0) -> bool:
    callee = call.children[0].bare.symbol
    if callee is None or callee.is_system:
        return callee is not None and callee.name in _OPERATIONS
    if callee.definition is None or depth > 4:
        return False
    for node in callee.definition.walk():
        changed = node.children[0].symbol if _changes(node) else None
        if _changes(node) and (changed is None or changed.is_static):
            return False
        if node.kind == "call" and not _is_pure_call(node, depth + 1):
            return False
    return True
