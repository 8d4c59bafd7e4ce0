"""Changes an expression in a Python file, or a range in its contract, and nothing else."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial

from aporia.frontends.ap.editing import ModelEditor
from aporia.frontends.editing import Replacement, Shape, Shift
from aporia.frontends.printing import Strength
from aporia.frontends.python.comments import PythonText
from aporia.frontends.python.imports import MATH, NUMPY, ONLY_IN_SCIPY, OPERATIONS, Imports
from aporia.frontends.python.printing import SYMBOLS, PythonPrinter, binding_of
from aporia.frontends.python.sequences import is_preamble, kahan_lines, sequences_of, shifting_lines
from aporia.ir.elements import Array
from aporia.ir.model import Input
from aporia.ir.terms import Term
from aporia.source.edits import Edit
from aporia.source.numerals import number
from aporia.source.sources import Sources
from aporia.source.spans import LINE_BREAK, Span, end_of, start_of

_LONGEST_LINE = 100
_DOMAIN = re.compile(r"\bin\s*(?:\[\s*([^,\]]*?)\s*,\s*([^\]]*?)\s*\]|(\{[^}]*\}))")
_SIMPLE = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef
# What stands in one of these may not be computed at all, or reads names of its own.
_OWN_RULES = ast.IfExp | ast.BoolOp | ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.DictComp | ast.SetComp


class PythonEditor:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._files: dict[str, _File] = {}

    @property
    def lacking(self) -> frozenset[str]:
        """`math.fma` is only in the newest Pythons, and a repair should bring in no new package."""
        has_scipy = any("scipy" in text for text in self.sources.texts.values())
        return frozenset({"fma"}) | (frozenset() if has_scipy else ONLY_IN_SCIPY)

    def shape(self, span: Span) -> Shape | None:
        file = self._file(span.file)
        op, operands = _shape(node) if (node := file.expressions.get(span)) else (None, [])
        return None if op is None else Shape(op, tuple(map(file.span, operands)))

    def whole(self, span: Span, within: Span | None = None) -> Span | None:
        return span if span in self._file(span.file).expressions else None

    def copy(self, span: Span) -> str:
        is_statement = isinstance(self._file(span.file).expressions.get(span), ast.AugAssign)
        return "" if is_statement or span.line != span.end_line else self.sources.text_at(span)

    def with_unit(self, number: str, unit: str) -> str:
        return number

    def replace(self, replacements: Sequence[Replacement]) -> Sources:
        files = {each.span.file: _File(self.sources, each.span.file) for each in replacements}
        edits = [edit for each in replacements for edit in files[each.span.file].replacing(each)]
        sources = self.sources.edited([*edits, *(edit for file in files.values() for edit in file.imports.edits)])
        # Left in place, an assignment that nothing reads any more might still overflow, and raise.
        for name, file in files.items():
            while edits := list(_File(sources, name).removing(file.names_read)):
                sources = sources.edited(edits)
        return sources

    def arrays_of(self, span: Span, known: Mapping[str, Array]) -> list[str]:
        function = self._file(span.file).function_at(span)
        return sequences_of(function, known) if function else []

    def shift(self, span: Span, shift: Shift) -> Sources | None:
        file = _File(self.sources, span.file)
        edits = list(file.shifting(span, shift))
        return self.sources.edited([*edits, *file.imports.edits]) if edits else None

    def compensate(self, spans: Sequence[Span]) -> Sources | None:
        files = {span.file: _File(self.sources, span.file) for span in spans if self.shape(span)}
        edits = [edit for span in spans if self.shape(span) for edit in files[span.file].compensating(span)]
        return (
            self.sources.edited([*edits, *(each for file in files.values() for each in file.imports.edits)])
            if edits
            else None
        )

    def narrow(self, spec: Input, values: Sequence[float]) -> Sources | None:
        if not self._is_python(spec.span.file):
            return ModelEditor(self.sources).narrow(spec, values)
        line = self._contract_line(spec.span)
        if not (domain := _DOMAIN.search(line, spec.span.end_column - 1)) or "[" in spec.name:
            return None
        bounds = zip((1, 2), (spec.lo, spec.hi), values, strict=False)
        texts = (
            {3: f"{{{', '.join(map(number, values))}}}"}
            if domain[3]
            else {at: number(new) for at, old, new in bounds if new != old}
        )
        places = {at: spec.span._replace(column=domain.start(at) + 1, end_column=domain.end(at) + 1) for at in texts}
        return self.sources.edited(Edit(places[at], text) for at, text in texts.items())

    def assume(self, condition: str, after: Span) -> Sources | None:
        if not self._is_python(after.file):
            return ModelEditor(self.sources).assume(condition, after)
        if not (line := self._contract_line(after)):
            return None
        text = f"{self._file(after.file).line_ending}{line[: line.index('#')]}# aporia: assume {condition}"
        return self.sources.edited([Edit(end_of(after._replace(end_column=len(line) + 1)), text)])

    def _contract_line(self, span: Span) -> str:
        line = self.sources.lines(span.file)[span.line - 1]
        return line if re.match(r"\s*#\s*aporia:", line) else ""

    def _is_python(self, file: str) -> bool:
        return not self.sources.path_of(file).lower().endswith((".ap", "<text>"))

    def _file(self, name: str) -> "_File":
        if name not in self._files:
            is_installed = name and "site-packages" in name.split("/")
            is_own = self._is_python(name) and not name.startswith("<") and not is_installed
            self._files[name] = _File(self.sources if is_own else Sources(""), name)
        return self._files[name]


class _File:
    def __init__(self, sources: Sources, name: str) -> None:
        self._name, self._text, self._lines = name, sources.texts.get(name, ""), sources.lines(name)
        self._sources = sources
        self.line_ending = (LINE_BREAK.findall(self._text) or ["\n"])[0]
        try:
            self._module = ast.parse(self._text)
        except SyntaxError:  # of a newer Python than this one
            self._module = ast.Module([], [])
        self._parents = {child: node for node in ast.walk(self._module) for child in ast.iter_child_nodes(node)}

    @cached_property
    def imports(self) -> Imports:
        return Imports(self._module, self.span, self.line_ending)

    @cached_property
    def expressions(self) -> dict[Span, ast.AST]:
        return {self.span(node): node for node in self._parents if isinstance(node, ast.expr | ast.AugAssign)}

    @cached_property
    def names_read(self) -> set[tuple[int, str]]:
        """Each after the number of its function."""
        return {
            (index, node.id)
            for index, function in enumerate(self._functions)
            for node in ast.walk(function)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        }

    @cached_property
    def _functions(self) -> list[ast.AST]:
        return [node for node in ast.walk(self._module) if isinstance(node, _FUNCTION)]

    def span(self, node: ast.AST) -> Span:
        """`ast` counts bytes, and spans count characters."""
        line, offset, end_line, end_offset = (
            getattr(node, each) for each in ("lineno", "col_offset", "end_lineno", "end_col_offset")
        )
        column, end_column = (
            len(self._lines[at - 1].encode()[:count].decode()) + 1
            for at, count in ((line, offset), (end_line, end_offset))
        )
        return Span(line, column, end_line, end_column, self._name)

    def replacing(self, replacement: Replacement) -> Iterator[Edit]:
        node = self.expressions[replacement.span]
        around = list(self._around(node))
        statement = next(each for each in (node, *around) if isinstance(each, ast.stmt))
        start, printer = start_of(self.span(statement)), self._printer(around)
        indent = self._lines[start.line - 1][: start.column - 1]
        can_have_lets = isinstance(statement, _SIMPLE) and not any(isinstance(each, _OWN_RULES) for each in around)
        lets = replacement.lets if can_have_lets and not indent.strip() else ()
        term = replacement.term if lets else replacement.without_lets()
        comments = [
            each.text
            for each in PythonText(self._text).comments()
            if replacement.span.line <= each.line < replacement.span.end_line
        ]
        above = [*comments, *(f"{name} = {self._in_lines(value, printer, indent, len(name))}" for name, value in lets)]
        yield Edit(start, "".join(each + self.line_ending + indent for each in above))
        span, is_bracketed = self._with_brackets(replacement.span, around[0], node)
        if isinstance(node, ast.AugAssign):
            target = ast.unparse(node.target)
            yield Edit(span, f"{target} = {self._in_lines(term, printer, indent, len(target))}")
        elif around[0] is statement and not is_bracketed:
            yield Edit(span, self._in_lines(term, printer, indent, span.column - start.column))
        else:
            yield Edit(span, printer.spell(term, _needed_by(around[0], node)))

    def removing(self, once_read: set[tuple[int, str]]) -> Iterator[Edit]:
        """Each assignment to one of these names that is not read, and each `for` that holds nothing else."""
        unread = once_read - self.names_read
        for index in sorted({index for index, _ in unread}):
            names = {name for own, name in unread if own == index}
            for node in ast.walk(self._functions[index]):
                parent = self._parents[node]
                if not _only_assigns(node, names) or _only_assigns(parent, names):
                    continue
                span, block = (
                    self.span(node),
                    next(each for _, each in ast.iter_fields(parent) if isinstance(each, list) and node in each),
                )
                before, after = (
                    self._lines[span.line - 1][: span.column - 1],
                    self._lines[span.end_line - 1][span.end_column - 1 :],
                )
                if not (
                    all(_only_assigns(each, names) for each in block) or before.strip() or after.strip().startswith(";")
                ):
                    gap = len(after) - len(after.lstrip())
                    whole = Span(span.line, 1, span.end_line + 1, 1, self._name)
                    yield Edit(span._replace(end_column=span.end_column + gap) if after.strip() else whole, "")

    def function_at(self, span: Span) -> ast.FunctionDef | None:
        around = self._around(self.expressions[span]) if span in self.expressions else ()
        return next((each for each in around if isinstance(each, ast.FunctionDef)), None)

    def shifting(self, span: Span, shift: Shift) -> Iterator[Edit]:
        if not (function := self.function_at(span)):
            return
        printer = self._printer([function])
        numpy = printer if printer.is_for_arrays else printer.with_numpy
        lines, origins = shifting_lines(function, shift, numpy.function if numpy else None)
        first = next(each for each in function.body if not is_preamble(each, function, shift.names))
        start = start_of(self.span(first))
        yield Edit(
            start, "".join(line + self.line_ending + self._lines[start.line - 1][: start.column - 1] for line in lines)
        )
        returned = (each.value for each in ast.walk(function) if isinstance(each, ast.Return) and each.value)
        for value in returned if shift.is_restored else ():
            parts = value.elts if isinstance(value, ast.Tuple | ast.List) else [value]
            for place, part in enumerate(parts):
                origin = origins[place] if len(origins) == len(parts) else origins[0] + f"[{place}]" * (len(parts) > 1)
                own = Term("source", text=self._sources.text_at(self.span(part)))
                yield Edit(self.span(part), printer.spell(Term("add", (own, Term("name", text=origin)))))

    def compensating(self, span: Span) -> Iterator[Edit]:
        node = self.expressions[span]
        around = list(self._around(node))
        match node:
            case ast.Call(func=ast.Name(id="sum") | ast.Attribute(attr="sum") as function, args=[_], keywords=[]):
                yield Edit(self.span(function), self.imports.name("fsum", False))
            case ast.Call(func=ast.Attribute(attr="sum", value=terms), args=[], keywords=[]):
                yield Edit(span, f"{self.imports.name('fsum', False)}({self._sources.text_at(self.span(terms))})")
            case ast.AugAssign(target=ast.Name(id=total), op=ast.Add(), value=term):
                loops = [each for each in around if isinstance(each, ast.For | ast.While)]
                for outer in loops[-1:]:
                    start = start_of(self.span(outer))
                    indent, inner = (
                        self.line_ending + self._lines[each.line - 1][: each.column - 1] for each in (start, span)
                    )
                    step = self._printer(around).spell(
                        Term("source", text=self._sources.text_at(self.span(term))), Strength.SUM
                    )
                    yield Edit(start, f"{total}_lost = 0.0{indent}")
                    yield Edit(span, inner.join(kahan_lines(total, step)))

    def _around(self, node: ast.AST) -> Iterator[ast.AST]:
        while (node := self._parents.get(node, self._module)) is not self._module:
            yield node

    def _with_brackets(self, span: Span, parent: ast.AST, node: ast.AST) -> tuple[Span, bool]:
        """With those that only group it, if they stand right beside it."""
        before, after = (
            self._lines[span.line - 1][: span.column - 1],
            self._lines[span.end_line - 1][span.end_column - 1 :],
        )
        if before.endswith("(") and after.startswith(")") and not isinstance(parent, ast.Call | ast.Tuple):
            return span._replace(column=span.column - 1, end_column=span.end_column + 1), False
        return span, not before.strip()

    def _printer(self, around: list[ast.AST]) -> PythonPrinter:
        """In the function's own style. One that uses NumPy and no `math` may be given arrays."""
        function = next((each for each in around if isinstance(each, _FUNCTION)), self._module)
        modules = self.imports.modules_in(function) & {MATH, NUMPY, "scipy"} or self.imports.modules_in(self._module)
        is_for_arrays = MATH not in modules and bool(modules & {NUMPY, "scipy"})
        whole = [
            each.value for each in ast.walk(function) if isinstance(each, ast.Constant) and each.value in range(1, 10)
        ]
        has_points = 2 * sum(isinstance(each, float) for each in whole) > len(whole)
        for_arrays = PythonPrinter(partial(self.imports.name, is_for_arrays=True), True, has_points)
        for_numbers = partial(self.imports.name, is_for_arrays=False)
        return (
            for_arrays
            if is_for_arrays
            else PythonPrinter(for_numbers, False, has_points, for_arrays if NUMPY in modules else None)
        )

    def _in_lines(self, term: Term, printer: PythonPrinter, indent: str, used: int) -> str:
        if len(text := printer.spell(term)) + len(indent) + used + 3 <= _LONGEST_LINE:
            return text
        lines = list(_pieces(term, printer))
        more = self.line_ending + indent + ("\t" if "\t" in indent else "    ")
        return f"({more}{more.join(lines)}{self.line_ending}{indent})" if lines[1:] else text


def _pieces(term: Term, printer: PythonPrinter) -> Iterator[str]:
    if term.op == "if" and not printer.is_for_arrays:
        condition, then, otherwise = term.args
        first, *rest = _pieces(otherwise, printer) if otherwise.op == "if" else [printer.spell(otherwise)]
        yield from (
            printer.spell(then, Strength.OR),
            f"if {printer.spell(condition, Strength.OR)}",
            f"else {first}",
            *rest,
        )
    elif term.op in ("add", "sub"):
        left, right = term.args
        yield from _pieces(left, printer) if left.op in ("add", "sub") else [printer.spell(left, Strength.SUM)]
        yield f"{'+' if term.op == 'add' else '-'} {printer.spell(right, Strength.SUM + 1)}"
    else:
        yield printer.spell(term)


def _only_assigns(node: ast.AST, names: set[str]) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
            return name in names
        case ast.For(body=body, orelse=[]):
            return all(_only_assigns(each, names) for each in body)
    return False


def _shape(node: ast.AST) -> tuple[str, Sequence[ast.AST]]:
    match node:
        case ast.Constant() | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
            return "number", []
        case ast.Name() | ast.Attribute() | ast.Subscript():
            return "name", []
        case ast.UnaryOp(op=ast.USub() | ast.Not() as symbol, operand=operand):
            return "neg" if isinstance(symbol, ast.USub) else "not", [operand]
        case (
            ast.BinOp(left=left, op=symbol, right=right)
            | ast.AugAssign(target=left, op=symbol, value=right)
            | ast.Compare(left=left, ops=[symbol], comparators=[right])
            | ast.BoolOp(op=symbol, values=[left, right])
        ):
            return SYMBOLS.get(type(symbol), ""), [left, right]
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            return "if", [test, then, otherwise]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments):
            return "if" if name == "where" else OPERATIONS.get(name, "call"), arguments
    return "", []


def _needed_by(parent: ast.AST, child: ast.AST) -> int:
    """How tightly an operand must bind."""
    match parent:
        case ast.BinOp(op=ast.Pow(), left=left):
            return Strength.ATOM if child is left else Strength.POWER
        case ast.BinOp(left=left):
            return binding_of(parent) + (child is not left)
        case ast.UnaryOp():
            return Strength.POWER
        case ast.Compare() | ast.BoolOp() | ast.IfExp() | ast.comprehension():
            return Strength.SUM if not isinstance(parent, ast.IfExp) else Strength.OR
        case ast.Attribute() | ast.Subscript() | ast.Starred() if child is parent.value:
            return Strength.ATOM
    return Strength.LOOSEST
