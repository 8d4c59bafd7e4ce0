"""What names mean at one statement, so that a formula can be recognised through `let`s and `fn`s."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import count

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import Document
from aporia.ir.model import Model, Operation, walk
from aporia.repair.terms import ONE, ZERO, Product, Term, literal, make, negated
from aporia.source.spans import Span, shifted

# How many `let`s deep a sum or product is taken apart. Further down, the result would read like no one's formula.
DEPTHS = (0, 1, 2)
# In nodes. Larger statements are left alone, which also keeps recursion shallow.
_LARGEST_STATEMENT = 200
_LARGEST_OPENED = 60
_LARGEST_POWER = 8


class Scope:
    def __init__(self, document: Document, lines: list[str], model: Model) -> None:
        self._document, self._lines = document, lines
        operations = (each for each in walk(model.body) if isinstance(each, Operation))
        self._units = {each.span: model.units[each.target] for each in operations if each.operator in ("add", "sub")}
        self._fresh = count()
        self._keys: dict[str, int] = {}  # a state gets a new key whenever it may have changed
        self._lets: dict[tuple[str, int], Term] = {}
        self._functions: dict[str, tuple[list[str], Term] | None] = {}
        self.declared = {each.name for group in (model.inputs, model.variables) for each in group}

    def statements(self) -> Iterator[tuple[tree.Placed, Term]]:
        """Each statement that computes a value, in order. While one is in hand, the scope is that at its place."""
        for placed in self._document.statements:
            statement = placed.statement
            if isinstance(statement, tree.Loop):
                # From the second pass on, the top of the body comes after its every `advance`.
                self._renew(*_advanced_in(placed))
            if not isinstance(statement, tree.Definition | tree.Advance | tree.Function):
                continue
            name, outer = statement.name.text, self._keys
            parameters = [each.text for each in statement.parameters] if isinstance(statement, tree.Function) else []
            if parameters:
                self._keys = dict(outer)
                self._renew(*parameters)
            term = self.term(statement.value, placed.line) if statement.size <= _LARGEST_STATEMENT else None
            if term:
                yield placed, term
            self._keys = outer
            term = term if statement.size <= _LARGEST_OPENED else None
            if isinstance(statement, tree.Function):
                self._functions[name] = (parameters, term) if term else None
            elif term and isinstance(statement, tree.Definition) and statement.kind == "let":
                self._keys[name] = term.key
                # An annotation may be all that gives a number its unit.
                if not (statement.units and all(each.op != "name" for each in term.walk())):
                    self._lets[name, term.key] = term
            else:
                self._renew(name)

    def term(self, node: tree.Node, line: int) -> Term:
        inner = tree.ungrouped(node)
        args = [self.term(child, line) for child in tree.children(inner) if not isinstance(child, tree.UnitText)]
        match inner:
            case tree.Number():
                term = literal(inner.text)
            case tree.Name():
                term = Term("name", (), self._key(inner.text), inner.text)
            case tree.Truth():
                term = make("name", label=str(inner.value).lower())
            case tree.Unary(operator="+"):
                return replace(args[0], span=shifted(node.span, line))
            case tree.Unary():
                term = make("neg" if inner.operator == "-" else "not", *args)
            case tree.Binary():
                term = make(inner.operator, *args)
            case tree.WithUnit() | tree.Convert():
                term = make("to" if isinstance(inner, tree.Convert) else "unit", *args, label=inner.unit.text)
            case tree.Call(function=tree.Name(text=name)) if name in self._functions:
                term = make("call", *args, label=name)
            case tree.Call(function=tree.Name(text=name)):
                term = make("^", *args, label=name) if name == "pow" else make(name, *args)
            case _:
                term = make("if", *args)
        span = shifted(inner.span, line)
        return replace(term, text=self._text(span), span=shifted(node.span, line), unit=self._units.get(span, ""))

    def open(self, term: Term) -> Term:
        """What a `let` or a call of a `fn` stands for, as far as that would mean the same if it were written here."""
        for _ in range(_LARGEST_OPENED):
            parameters: list[str] = []
            meaning = self._lets.get((term.label, term.key)) if term.op == "name" else None
            if term.op == "call" and (function := self._functions[term.label]):
                parameters, meaning = function
            names = [each for each in meaning.walk() if each.op == "name"] if meaning else []
            if meaning is None or any(n.label not in parameters and n.key != self._key(n.label) for n in names):
                break
            term = _substituted(meaning, dict(zip(parameters, term.args, strict=True))) if parameters else meaning
        return term

    def constant(self, term: Term) -> Fraction | None:
        """The value of a plain number that every precision stores exactly."""
        product = self.product(term, DEPTHS[-1])
        return Fraction(0) if self.open(term).key == ZERO.key else None if product.factors else product.coefficient

    def argument(self, term: Term, function: str) -> Term | None:
        """The `x` for which the term is `function(x)`, however that is spelled."""
        term = self.open(term)
        if term.op == function:
            return term.args[0]
        if term.op == "^":
            base, exponent = term.args
            if function == "exp" and base.label == "e" and "e" not in self.declared:
                return exponent
            if self.constant(exponent) == {"sqrt": Fraction(1, 2)}.get(function, Fraction(0)) != 0:
                return base
        return None

    def summands(self, term: Term, depth: int = 0) -> list[Term]:
        inner = self.open(term) if depth else term
        depth -= inner is not term
        match inner.op:
            case "+":
                return [each for arg in inner.args for each in self.summands(arg, depth)]
            case "-":
                return [*self.summands(inner.args[0], depth), *map(negated, self.summands(inner.args[1], depth))]
            case "neg":
                return list(map(negated, self.summands(inner.args[0], depth)))
        return [term]

    def product(self, term: Term, depth: int = 0) -> Product:
        inner = self.open(term) if depth else term
        depth -= inner is not term
        match inner.op, inner.args:
            case "*" | "/", (left, right):
                return self.product(left, depth).times(self.product(right, depth), 1 if inner.op == "*" else -1)
            case "neg", (operand,):
                return Product(Fraction(-1)).times(self.product(operand, depth))
            case "^", (base, exponent):
                power = self.product(exponent)
                whole = int(power.coefficient)
                if not power.factors and whole == power.coefficient and abs(whole) <= _LARGEST_POWER:
                    return Product().times(self.product(base, depth), whole)
            case "number", _ if _is_plain(number := float(inner.label)):
                return Product(Fraction(number))
        return Product.of(term)

    def times(self, *above: Term, over: Term = ONE) -> Term:
        if any(term.key == ZERO.key for term in above):
            return ZERO
        result = Product().times(self.product(over), -1)
        for term in above:
            result = result.times(self.product(term))
        return result.term()

    def _key(self, name: str) -> int:
        return self._keys.get(name, hash(("name", name)))

    def _renew(self, *names: str) -> None:
        self._keys.update({name: hash((name, next(self._fresh))) for name in names})

    def _text(self, span: Span) -> str:
        """Empty for what holds a line break or a comment, as that cannot be copied to just anywhere."""
        text = self._lines[span.line - 1][span.column - 1 : span.end_column - 1]
        return text if span.line == span.end_line and "/*" not in text else ""


def _is_plain(number: float) -> bool:
    return 0 < number <= 1024 and (number * 16).is_integer()


def _advanced_in(loop: tree.Placed) -> Iterator[str]:
    for placed in loop.body or ():
        if isinstance(placed.statement, tree.Advance):
            yield placed.statement.name.text
        yield from _advanced_in(placed)


def _substituted(term: Term, arguments: Mapping[str, Term]) -> Term:
    if term.op == "name":
        return arguments.get(term.label, term)
    args = tuple(_substituted(arg, arguments) for arg in term.args)
    return term if args == term.args else make(term.op, *args, label=term.label)
