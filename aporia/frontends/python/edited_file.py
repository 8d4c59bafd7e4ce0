"""One Python file, and the edits that write a new term, a shift or a compensated sum into it."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import Self

from aporia.frontends.editing import (
    ARRAY,
    LONGEST_LINE,
    EditedFile,
    Replacement,
    Shift,
    Spelling,
    free_name,
)
from aporia.frontends.printing import Strength
from aporia.frontends.python.flow import FUNCTION, REDUCING_METHODS, Flow
from aporia.frontends.python.imports import MATH, NUMPY, OPERATIONS, Imports, in_namespace
from aporia.frontends.python.printing import SYMBOLS, PythonPrinter, as_float, binding_of
from aporia.frontends.python.sequences import (
    Axis,
    is_preamble,
    kahan_lines,
    shifting_lines,
)
from aporia.ir.operators import LIBRARY
from aporia.ir.terms import Term, name, parts_of
from aporia.source.edits import Edit
from aporia.source.sources import Sources
from aporia.source.spans import Span, start_of

_SIMPLE = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return
# What stands in one of these may not be computed at all, or reads names of its own.
_OWN_RULES = ast.IfExp | ast.BoolOp | ast.Lambda | ast.ListComp | ast.GeneratorExp | ast.DictComp | ast.SetComp


class Unwritable(Exception):
    """The change cannot be spelled in the way that was asked for."""


class PythonFile(EditedFile):
    def __init__(self, sources: Sources, name: str) -> None:
        super().__init__(sources, name)
        try:
            self._module = ast.parse(self.text)
        except SyntaxError:  # of a newer Python than this one
            self._module = ast.Module([], [])
        self.imports = Imports(self._module, self.lines, self.span, self.line_ending)
        self.flow = Flow(self._module, self.imports)
        self._new_names: set[str] = set()

    @cached_property
    def comments(self) -> dict[int, str]:
        """By line."""
        if not self._module.body:
            return {}
        tokens = tokenize.generate_tokens(io.StringIO("\n".join(self.lines)).readline)
        return {each.start[0]: each.string for each in tokens if each.type == tokenize.COMMENT}

    @cached_property
    def expressions(self) -> dict[Span, ast.AST]:
        return {self.span(node): node for node in self.flow.parents if isinstance(node, ast.expr | ast.AugAssign)}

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
        return [node for node in ast.walk(self._module) if isinstance(node, FUNCTION)]

    def span(self, node: ast.AST) -> Span:
        """`ast` counts bytes, and spans count characters."""
        line, offset, end_line, end_offset = (
            getattr(node, each) for each in ("lineno", "col_offset", "end_lineno", "end_col_offset")
        )
        column, end_column = (
            len(self.lines[at - 1].encode()[:count].decode()) + 1
            for at, count in ((line, offset), (end_line, end_offset))
        )
        return Span(line, column, end_line, end_column, self.name)

    def words_in_scope(self, node: ast.AST) -> str:
        """The names of the outermost function around it, and the globals."""
        outermost = [each for each in (node, *self.flow.around(node)) if isinstance(each, FUNCTION)][-1:]
        others = [each for each in self._module.body if not isinstance(each, FUNCTION | ast.ClassDef)]
        nodes = [*self._module.body, *(each for whole in (*outermost, *others) for each in ast.walk(whole))]
        fields = (getattr(each, field, None) for each in nodes for field in ("id", "arg", "name", "asname"))
        return " ".join(filter(None, fields))

    def shape(self, node: ast.AST) -> tuple[str, Sequence[ast.AST]]:
        if self.imports.is_constant(node) and not self.flow.is_local(ast.unparse(node), node):
            return "number", []
        if not isinstance(node, ast.Call):
            return _shape(node)
        if node.keywords or self.flow.is_local(ast.unparse(node.func), node):
            return "call", node.args  # perhaps a callback, whatever its name
        function = (self.imports.full_name(node.func) or ast.unparse(node.func)).rpartition(".")[2]
        return "if" if function == "where" else OPERATIONS.get(function, "call"), node.args

    def replacing(self, replacement: Replacement, spelling: Spelling) -> Iterator[Edit]:
        """Raises `Unwritable`."""
        node = self.expressions[replacement.span]
        statement, printer = self.flow.statement_of(node), self.printer(node, spelling)
        start = start_of(self.span(statement))
        indent = "".join(takewhile(str.isspace, self.before(start)))
        may_be_skipped = any(isinstance(each, _OWN_RULES) for each in self.flow.around(node))
        has_room_above = isinstance(statement, _SIMPLE) and not may_be_skipped and indent == self.before(start)
        old = Term("source", text=self._one_line(node))
        self._new_names.update(own for own, _ in replacement.lets)
        if printer.is_for_arrays or printer.with_numpy:
            replacement = Axis.of(self.flow.function_of(node) or statement).applied_to(replacement)
        if not has_room_above:
            replacement = replacement._replace(term=replacement.without_lets(), lets=())
        replacement, old, calls = self._with_effects_named(replacement, old, node, spelling)
        is_long = len(indent) + len(printer.spell(replacement.term)) > LONGEST_LINE * 3 // 4
        is_nested = has_room_above and not self._head_of(statement, node) and self.flow.parents[node] is not statement
        is_a_block = (is_long and is_nested) or spelling.is_quiet or (spelling.for_floats_only and has_room_above)
        if (calls or is_a_block) and not has_room_above:
            raise Unwritable
        term, lets = replacement.term, replacement.lets
        above = [*self._comments_in(replacement.span), *(f"{own} = {text}" for own, text in calls)]
        if is_a_block:
            head = self._head_of(statement, node)
            own = "" if head else free_name(replacement.stem, self.words_in_scope(node), self._new_names)
            above += self._block(head or f"{own} = ", replacement, old, node, spelling, indent)
            if head:
                yield Edit(self.span(statement), (self.line_ending + indent).join(above))
                return
            term = name(own)
        else:
            above += [self._assignment(f"{own} = ", value, printer, indent) for own, value in lets]
            term = self._as_scalar(term, node, printer)
        if spelling.for_floats_only and not is_a_block:
            test = " and ".join(self._tests_for_floats(node, printer, replacement))
            term = Term("source", text=f"{printer.spell(term, Strength.OR)} if {test} else {old.text}")
        line_start = start._replace(column=len(indent) + 1, end_column=len(indent) + 1)
        yield Edit(line_start, "".join(each + self.line_ending + indent for each in above))
        parent = self.flow.parents[node]
        span, is_bracketed = self._with_brackets(replacement.span, parent, node)
        if isinstance(node, ast.AugAssign):
            yield Edit(span, self._assignment(f"{ast.unparse(node.target)} = ", term, printer, indent))
        elif parent is statement and not is_bracketed:
            yield Edit(span, self._in_lines(term, printer, indent, span.column - start.column))
        else:
            yield Edit(span, printer.spell(term, _needed_by(parent, node)))

    def _with_effects_named(
        self, replacement: Replacement, old: Term, node: ast.AST, spelling: Spelling
    ) -> tuple[Replacement, Term, list[tuple[str, str]]]:
        """A call that may have effects must still be made once. Unless it plainly is, it gets a name beforehand."""
        calls = []
        texts = [self.sources.text_at(self.span(each)) for each in self.flow.effects_in(node)]
        if len(set(texts)) < len(texts):
            raise Unwritable  # two calls may give two values
        for text in texts:
            wholes = replacement.terms
            written = " ".join(PythonPrinter().spell(each) for each in wholes)
            has_arms = spelling.for_floats_only or any(part.op == "if" for each in wholes for part in each.parts())
            if written.count(text) == 1 and not has_arms:
                continue
            calls.append((own := free_name("value", self.words_in_scope(node), self._new_names), text))
            renamed = partial(_with_text_replaced, old=text, new=own)
            lets = tuple((each, renamed(value)) for each, value in replacement.lets)
            replacement, old = replacement._replace(term=renamed(replacement.term), lets=lets), renamed(old)
        return replacement, old, calls

    def _block(
        self, head: str, replacement: Replacement, old: Term, node: ast.AST, spelling: Spelling, indent: str
    ) -> list[str]:
        """The lines that give the new value under a test of its type, or with warnings off, or both."""
        printer, step = self.printer(node, spelling), _step_of(indent)
        openers = []
        if spelling.for_floats_only:
            tests = self._tests_for_floats(node, printer, replacement)
            test, more = " and ".join(tests), self.line_ending + indent + step
            if len(indent) + len(test) + len("if :") > LONGEST_LINE:
                test = f"({more}{f'{more}and '.join(tests)}{self.line_ending}{indent})"
            openers.append(f"if {test}:")
        if spelling.is_quiet:
            if not printer.is_for_arrays:
                raise Unwritable
            openers.append(f'with {printer.function("errstate")}(all="ignore"):')
        lines, inner = [step * depth + each for depth, each in enumerate(openers)], step * len(openers)
        assignments = [(f"{own} = ", value) for own, value in replacement.lets]
        assignments.append((head, self._as_scalar(replacement.term, node, printer)))
        lines += [inner + self._assignment(start, value, printer, indent + inner) for start, value in assignments]
        if not spelling.for_floats_only:
            return lines
        return [*lines, head + old.text] if head == "return " else [*lines, "else:", step + head + old.text]

    def _head_of(self, statement: ast.stmt, node: ast.AST) -> str:
        """Such as `return `, if the node is all the rest of the statement."""
        if self._comments_in(self.span(statement)) != self._comments_in(self.span(node)):
            return ""
        match statement:
            case ast.Return(value=value) if value is node:
                return "return "
            case ast.Assign(targets=[ast.Name(id=target)], value=value) if value is node:
                return f"{target} = "
            case ast.AugAssign(target=target) if statement is node:
                return f"{ast.unparse(target)} = "
        return ""

    def _tests_for_floats(self, node: ast.AST, printer: PythonPrinter, replacement: Replacement) -> list[str]:
        """That one operand is a float, and the rest are real. They neither compute nor convert, so they cannot fail."""
        texts = list(map(self._one_line, self._operands_of(node)))
        if not printer.is_for_arrays and any(part.unit == ARRAY for part in parts_of(replacement.terms)):
            raise Unwritable  # a list is no float
        if not printer.is_for_arrays:  # `math` hides the types of what the old operands were computed from
            copied = (part.text for part in parts_of(replacement.terms) if part.op == "source")
            trees = [ast.parse(f"({text})", mode="eval").body for text in copied]
            texts += [ast.unparse(operand) for tree in trees for operand in self._operands_of(tree)]
        operands = sorted(dict.fromkeys(texts), key=lambda each: each not in replacement.floats)
        if not operands:
            raise Unwritable
        first, *others = operands
        if printer.is_for_arrays:
            kinds = [f'getattr({each}, "dtype", type({each}))' for each in operands]
            return [f"{kinds[0]} == float", *(f"{each} in (int, float)" for each in kinds[1:])]
        return [f"isinstance({first}, float)", *(f"isinstance({each}, (int, float))" for each in others)]

    def _operands_of(self, node: ast.AST) -> Iterator[ast.AST]:
        op, operands = self.shape(node)
        if op == "name":
            yield node
        elif op != "call":
            yield from (each for operand in operands for each in self._operands_of(operand))

    def _as_scalar(self, term: Term, node: ast.AST, printer: PythonPrinter) -> Term:
        """`where` makes an array of no dimensions from numbers. Arithmetic undoes that, and so does `[()]`."""
        parent = self.flow.parents[node]
        is_an_operand = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Compare) or (
            isinstance(parent, ast.Call) and self.shape(parent)[0] != "call"
        )
        if term.op == "if" and printer.is_for_arrays and not is_an_operand:
            return Term("scalar", (term,))
        return as_float(term)

    def _assignment(self, head: str, value: Term, printer: PythonPrinter, indent: str) -> str:
        return head + self._in_lines(value, printer, indent, len(head))

    def _one_line(self, node: ast.AST) -> str:
        if isinstance(node, ast.AugAssign):
            return ast.unparse(ast.BinOp(node.target, node.op, node.value))
        span = self.span(node)
        return self.sources.text_at(span) if span.line == span.end_line else ast.unparse(node)

    def _comments_in(self, span: Span) -> list[str]:
        return [text for line, text in self.comments.items() if span.line <= line < span.end_line]

    def removing(self, earlier: Self) -> Iterator[Edit]:
        """Each assignment to a name that is no longer read, and each `for` that holds nothing else."""
        unread = earlier.names_read - self.names_read if self._module.body else set()
        for index in sorted({index for index, _ in unread}):
            function = self._functions[index]
            names = {own for number, own in unread if number == index} - _names_seen_outside(function)
            for node in ast.walk(function):
                parent = self.flow.parents[node]
                if not self._is_dead(node, names) or self._is_dead(parent, names):
                    continue
                block = next(each for _, each in ast.iter_fields(parent) if isinstance(each, list) and node in each)
                span = self.span(node)
                before, after = self.before(span), self.after(span)
                if all(self._is_dead(each, names) for each in block) or before.strip() or after.strip().startswith(";"):
                    continue
                comments = [*self._comments_in(span), *([after.strip()] if after.strip() else [])]
                yield Edit(self.whole_lines(span), "".join(before + each + self.line_ending for each in comments))

    def _is_dead(self, node: ast.AST, names: set[str]) -> bool:
        return _only_assigns(node, names) and not self.flow.effects_in(node)

    def function_at(self, span: Span) -> ast.FunctionDef | None:
        around = self.flow.around(self.expressions[span]) if span in self.expressions else ()
        return next((each for each in around if isinstance(each, ast.FunctionDef)), None)

    def shifting(self, span: Span, shift: Shift, spelling: Spelling) -> Iterator[Edit]:
        """Raises `Unwritable`."""
        function = self.function_at(span)
        if not function or spelling.for_floats_only or spelling.is_quiet:
            raise Unwritable
        printer = self.printer(function.body[-1], spelling)
        stem = free_name("scale" if shift.centre == "size" else "origin", self.words_in_scope(function), set())
        lines, origins = shifting_lines(function, shift, printer.with_numpy or printer, stem)
        first = next(each for each in function.body if not is_preamble(each, function, shift.names))
        line = first.lineno
        while line - 1 in self.comments and self.lines[line - 2].lstrip().startswith("#"):
            line -= 1  # a comment stays with the statement below it
        indent = self.before(self.span(first))
        if indent.strip():
            raise Unwritable  # it shares its line
        yield Edit(Span(line, 1, line, 1, self.name), "".join(indent + each + self.line_ending for each in lines))
        returns = [each for each in ast.walk(function) if isinstance(each, ast.Return) and each.lineno >= first.lineno]
        own = [each.value for each in returns if each.value and self.flow.function_of(each) is function]
        for value in own if shift.is_restored else ():
            parts = value.elts if isinstance(value, ast.Tuple | ast.List) else [value]
            for place, part in enumerate(parts):
                if len(origins) == len(parts):
                    origin = origins[place]
                elif len(parts) == 1 or shift.centre == "size":
                    origin = origins[0]
                else:
                    origin = name(f"{printer.spell(origins[0])}[{place}]")
                operands = Term("source", text=self._one_line(part)), origin
                yield Edit(self.span(part), printer.spell(Term("mul" if shift.centre == "size" else "add", operands)))

    def compensating(self, span: Span) -> Iterator[Edit]:
        node = self.expressions[span]
        around = self.flow.around(node)
        match node:
            case ast.Call(func=ast.Name(id="sum") | ast.Attribute(attr="sum") as function, args=[_], keywords=[]):
                yield Edit(self.span(function), self.imports.name("fsum", False))
            case ast.Call(func=ast.Attribute(attr="sum", value=terms), args=[], keywords=[]):
                yield Edit(span, f"{self.imports.name('fsum', False)}({self.sources.text_at(self.span(terms))})")
            case ast.AugAssign(target=ast.Name(id=total), op=ast.Add(), value=term):
                loops = [each for each in around if isinstance(each, ast.For | ast.While)]
                for outer in loops[-1:]:
                    start = start_of(self.span(outer))
                    if self.before(start).strip() or self.before(span).strip():
                        return  # it shares its line
                    indent, inner = (self.line_ending + self.before(each) for each in (start, span))
                    step = PythonPrinter().spell(
                        Term("source", text=self.sources.text_at(self.span(term))), Strength.SUM
                    )
                    yield Edit(start, f"{total}_lost = 0.0{indent}")
                    yield Edit(span, inner.join(kahan_lines(total, step)))

    def _with_brackets(self, span: Span, parent: ast.AST, node: ast.AST) -> tuple[Span, bool]:
        """With those that only group it, if they stand right beside it."""
        before, after = self.before(span), self.after(span)
        if before.endswith("(") and after.startswith(")") and not isinstance(parent, ast.Call | ast.Tuple):
            return span._replace(column=span.column - 1, end_column=span.end_column + 1), False
        return span, not before.strip()

    def printer(self, node: ast.AST, spelling: Spelling) -> PythonPrinter:
        """In the style and the library of the code around the node. Raises `Unwritable`."""
        function = self.flow.function_of(node) or self._module
        literals = [each.value for each in ast.walk(function) if isinstance(each, ast.Constant)]
        whole = [each for each in literals if each in range(1, 10)]
        has_points = 2 * sum(isinstance(each, float) for each in whole) > len(whole)
        libraries = self._libraries_called(node) or self._libraries_called(function)
        if namespaces := sorted(libraries - {MATH, NUMPY}):
            if spelling.in_other_library:
                raise Unwritable
            return PythonPrinter(partial(in_namespace, namespaces[0]), True, has_points, None, spelling)
        is_for_arrays = (NUMPY in libraries) != spelling.in_other_library
        if is_for_arrays and not (self.imports.has_numpy or NUMPY in libraries):
            raise Unwritable  # a repair brings in no new package
        for_arrays = PythonPrinter(partial(self.imports.name, is_for_arrays=True), True, has_points, None, spelling)
        if is_for_arrays:
            return for_arrays
        if spelling.never_raises:
            raise Unwritable
        with_numpy = for_arrays if NUMPY in self._libraries_called(function) else None
        return PythonPrinter(partial(self.imports.name, is_for_arrays=False), False, has_points, with_numpy, spelling)

    def _libraries_called(self, node: ast.AST) -> set[str]:
        """`math`, `numpy` (which stands for SciPy too), or the name of another that has NumPy's functions."""
        libraries = set()
        for call in (each for each in ast.walk(node) if isinstance(each, ast.Call)):
            package = self.imports.full_name(call.func).partition(".")[0]
            owner = call.func.value if isinstance(call.func, ast.Attribute) else None
            is_elementary = self.shape(call)[0] in LIBRARY and bool(call.args)
            if package == NUMPY and isinstance(owner, ast.Name) and not self.imports.is_sure(owner.id):
                libraries.add(owner.id)  # as after `try: import cupy as xp`
            elif package in (MATH, NUMPY, "scipy"):
                libraries.add(MATH if package == MATH else NUMPY)
            elif is_elementary and isinstance(owner, ast.Name) and owner.id != "self":
                libraries.add(owner.id)
            elif isinstance(call.func, ast.Attribute) and call.func.attr in REDUCING_METHODS and self.imports.has_numpy:
                libraries.add(NUMPY)
        return libraries

    def _in_lines(self, term: Term, printer: PythonPrinter, indent: str, used: int) -> str:
        """`used` is the length of what stands before it in its statement."""
        text = printer.spell(term)
        if len(indent) + used + len(text) <= LONGEST_LINE:
            return text
        more, end = self.line_ending + indent + _step_of(indent), self.line_ending + indent
        if term.op == "scalar":
            return self._in_lines(term.args[0], printer, indent, used + 4) + "[()]"
        if term.op == "if" and printer.is_for_arrays:
            arguments = (self._in_lines(each, printer, indent + _step_of(indent), 1) for each in term.args)
            return f"{printer.function('where')}({more}{f',{more}'.join(arguments)},{end})"
        is_guarded = term.text == "largest" and printer.is_for_arrays and printer.spelling.allows_empty
        lines = re.split(r" (?=if |else )", text) if is_guarded else list(_pieces(term, printer))
        return f"({more}{more.join(lines)}{end})" if lines[1:] else text


def _step_of(indent: str) -> str:
    return "\t" if "\t" in indent else "    "


def _pieces(term: Term, printer: PythonPrinter) -> Iterator[str]:
    if term.op == "if" and not printer.is_for_arrays:
        condition, then, otherwise = term.args[0], *map(as_float, term.args[1:])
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


def _with_text_replaced(term: Term, old: str, new: str) -> Term:
    pattern = re.compile(rf"(?<![\w.]){re.escape(old)}")
    return term.mapped(
        lambda _, part: (
            Term("source", text=pattern.sub(new, part.text), unit=part.unit) if part.op == "source" else part
        )
    )


def _names_seen_outside(function: ast.AST) -> set[str]:
    """Those whose assignment may matter although the function does not read them."""
    nodes = list(ast.walk(function))
    names = {each.id for each in nodes if isinstance(each, ast.Name)}
    if not names.isdisjoint(("locals", "vars", "eval")):
        return names
    declared = {own for each in nodes if isinstance(each, ast.Global | ast.Nonlocal) for own in each.names}
    changed = {ast.unparse(each.target) for each in nodes if isinstance(each, ast.AugAssign)}
    return declared | changed.intersection(each.arg for each in nodes if isinstance(each, ast.arg))


def _only_assigns(node: ast.AST, names: set[str]) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name(id=own)]) | ast.AugAssign(target=ast.Name(id=own)):
            return own in names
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
    return "", []


def _needed_by(parent: ast.AST, child: ast.AST) -> int:
    """How tightly an operand must bind."""
    match parent:
        case ast.BinOp(op=ast.Pow(), left=left):
            return Strength.ATOM if child is left else Strength.POWER
        case ast.BinOp(left=left):
            return binding_of(parent) if child is left else binding_of(parent) + 1
        case ast.UnaryOp():
            return Strength.POWER
        case ast.Compare() | ast.BoolOp() | ast.IfExp() | ast.comprehension():
            return Strength.SUM if not isinstance(parent, ast.IfExp) else Strength.OR
        case ast.Attribute() | ast.Subscript() | ast.Starred() if child is parent.value:
            return Strength.ATOM
    return Strength.LOOSEST
