"""The abstract value of each kind of expression."""

import ast
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from aporia.frontends.python.units import literals
from aporia.frontends.python.units.arithmetic import Arithmetic, element_of, joined, quantity_of
from aporia.frontends.python.units.declarations import annotated, commented
from aporia.frontends.python.units.frames import Frame, Path
from aporia.frontends.python.units.mistakes import Mistakes
from aporia.frontends.python.units.names import Names
from aporia.frontends.python.units.project import Place, Project, bound_names
from aporia.frontends.python.units.values import (
    COMPARISON,
    NONE,
    PURE_NUMBER,
    SOME_NUMBER,
    UNKNOWN,
    Comparison,
    Conflict,
    Constant,
    Declaration,
    Function,
    Items,
    Library,
    Literal,
    Namespace,
    Operand,
    Quantity,
    Record,
    Value,
)

# Caps the work for one function with all that it calls, in expressions. Past it, every value is unknown.
_FUEL = 30_000
# A longer display is a table, and only what its elements have in common is kept.
_LONGEST_DISPLAY = 32
_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "div", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}
_ARRAY_MODULES = ("numpy", "jax.numpy", "torch")
_NUMERIC = Quantity | Constant


class Expressions(Names):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.frames: list[Frame] = []
        self.mistakes = Mistakes(self.frames, self._angle_function)
        self.arithmetic = Arithmetic(self.mistakes)
        self.fuel = _FUEL

    @abstractmethod
    def call(self, node: ast.Call) -> Value: ...

    @abstractmethod
    def library_call(self, name: str, node: ast.AST, *arguments: Operand) -> Value: ...

    @abstractmethod
    def assign(self, target: ast.expr, operand: Operand) -> None: ...

    @abstractmethod
    def run(self, function: Function, node: ast.AST, arguments: Sequence[Operand]) -> Value: ...

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def path(self) -> Path:
        assert self.frame.path
        return self.frame.path

    def operand(self, node: ast.expr) -> Operand:
        return Operand(self.evaluate(node), node)

    def evaluate(self, node: ast.expr) -> Value:
        self.fuel -= 1
        value = self._evaluate(node) if self.fuel > 0 else UNKNOWN
        self.frame.seen[node] = value
        return value

    def read(self, name: str) -> Value:
        frame = self.frame
        if name in self.path.names:
            value = self.path.names[name]
            if isinstance(value, Conflict):
                # Under a further condition, it may be read only where one of the two branches was taken.
                if self.path.conditions == value.conditions[: len(self.path.conditions)]:
                    self.mistakes.report(value.mistake)
                return UNKNOWN
            return value
        if name in frame.local_names:
            return UNKNOWN
        if frame.closure:
            return frame.closure(name)
        in_class = frame.node is None and frame.place.classes
        found = self.member(Namespace(frame.place.file, frame.place.classes), name) if in_class else None
        return found or self.global_value(frame.place.file, name)

    def binary(self, node: ast.BinOp | ast.AugAssign, left: Operand, right: Operand) -> Value:
        values = left.value, right.value
        if isinstance(node.op, ast.BitAnd | ast.BitOr | ast.BitXor):
            if NONE in values:  # an optional type
                return right.value if left.value == NONE else left.value
            return COMPARISON if values == (COMPARISON, COMPARISON) else UNKNOWN
        if isinstance(node.op, ast.MatMult):
            return self.library_call("matmul", node, left, right)
        lists = [each for each in values if isinstance(each, Items) and not each.is_array]
        if lists and not any(isinstance(each, Items) and each.is_array for each in values):
            return _list_arithmetic(node.op, lists)
        name = _OPERATORS.get(type(node.op))
        return self.arithmetic.apply(name, node, left, right) if name else UNKNOWN

    def truth(self, node: ast.expr) -> Value:
        """A `Literal` if the text decides it, a `Comparison` if the numbers do, and else unknown."""
        if isinstance(node, ast.BoolOp):
            return self._truth_of_logic(node)
        match value := self.evaluate(node):
            case Literal():
                return Literal(bool(value.value))
            case Comparison():
                return COMPARISON
            case Quantity() if _is_measured(value):
                return COMPARISON
        return UNKNOWN

    def entered(self, condition: ast.AST, truth: Value) -> Path:
        """A copy of the path, inside a branch that is not decided."""
        path = self.path
        return Path(dict(path.names), (*path.conditions, condition), path.is_doubtful or truth != COMPARISON)

    def annotation(self, node: ast.expr | None) -> Value:
        """A `Declaration`, `Items` of them for a tuple, or a class."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return self.read(node.value) if node.value.isidentifier() else UNKNOWN
        return self.evaluate(node) if node else UNKNOWN

    def typed(self, annotation: Value) -> Value:
        """What is known of a value that has this annotation."""
        match annotation:
            case Declaration():
                return quantity_of(annotation)
            case Items():
                return replace(annotation, elements=tuple(map(self.typed, annotation.elements)))
            case Namespace() if annotation.classes:
                return Record({}, annotation)
            case Library(name="builtins.float"):
                return SOME_NUMBER
        return UNKNOWN

    def attribute_of(self, owner: Operand, name: str, node: ast.AST) -> Value:
        match value := owner.value:
            case Namespace() | Library():
                return self.attribute(value, name)
            case Record() if name in value.fields:
                return value.fields[name]
            case Record(cls=Namespace() as cls):
                return self._of_instance(owner, cls, name, node)
            case Quantity() | Items() if name in ("real", "imag", "T"):
                return self.library_call("transpose" if name == "T" else "real", node, owner)
            case Quantity() | Items() if name == "size":
                return PURE_NUMBER
        return UNKNOWN

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Name():
                return self.read(node.id)
            case ast.BinOp():
                return self.binary(node, self.operand(node.left), self.operand(node.right))
            case ast.Constant():
                return _constant(node.value)
            case ast.Call():
                return self.call(node)
            case ast.UnaryOp():
                return self._unary(node)
            case ast.Attribute():
                if (dotted := dotted_name(node)) in self.path.names:
                    return self.read(dotted)
                return self.attribute_of(self.operand(node.value), node.attr, node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Compare():
                return self._comparison(node)
            case ast.BoolOp():
                return self._logic(node)
            case ast.IfExp():
                return self._choice(node)
            case ast.Tuple() | ast.List():
                return self._display(node.elts)
            case ast.Dict():
                return self._dictionary(node)
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node)
            case ast.Lambda():
                return self.local_function(node)
            case ast.JoinedStr():
                for part in node.values:
                    if isinstance(part, ast.FormattedValue) and node.lineno == node.end_lineno:
                        self.evaluate(part.value)
            case ast.NamedExpr():
                self.assign(node.target, self.operand(node.value))
                return self.read(node.target.id)
        return UNKNOWN

    def local_function(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        frame, defined_in = self.frame, self.path

        def closure(name: str) -> Value:
            names = (frame.path or defined_in).names
            if name in names or name in frame.local_names:
                return UNKNOWN if isinstance(value := names.get(name, UNKNOWN), Conflict) else value
            return frame.closure(name) if frame.closure else self.global_value(frame.place.file, name)

        return Function(node, frame.place, closure)

    def _unary(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not | ast.Invert):
            truth = self.truth(node.operand)
            return Literal(not truth.value) if isinstance(truth, Literal) else truth
        operand = self.operand(node.operand)
        return self.arithmetic.apply("neg", node, operand) if isinstance(node.op, ast.USub) else operand.value

    def _comparison(self, node: ast.Compare) -> Value:
        operands = [self.operand(each) for each in (node.left, *node.comparators)]
        truths = [self._compared(*step, node) for step in zip(node.ops, operands, operands[1:], strict=False)]
        # `min(x, t) <= 0`, `max(abs(dx), abs(dv)) < tolerance` and `x == t == 0` ask the same of each.
        if any(
            not (isinstance(each.value, Quantity) and literals.is_exact(each.value))
            for each in operands
            if not isinstance(each.node, ast.Call)
        ):
            calls = (each.node for each in operands if isinstance(each.node, ast.Call))
            is_chain = len(operands) > 2 and all(isinstance(each, ast.Eq) for each in node.ops)
            for each in (node,) if is_chain else calls:
                self.mistakes.withdraw(each)
        return reduce(joined, truths)

    def _compared(self, operator: ast.cmpop, left: Operand, right: Operand, node: ast.Compare) -> Value:
        first, second = left.value, right.value
        is_negated = isinstance(operator, ast.IsNot | ast.NotEq | ast.NotIn)
        if isinstance(operator, ast.In | ast.NotIn):
            choices = second.elements if isinstance(second, Items) and not second.repeats else (UNKNOWN,)
            is_decided = all(isinstance(each, Literal) for each in (first, *choices))
            return Literal((first in choices) != is_negated) if is_decided else UNKNOWN
        if isinstance(first, Literal) or isinstance(second, Literal):
            if isinstance(first, Literal) and isinstance(second, Literal):
                return Literal((first == second) != is_negated)
            is_number = isinstance(first, _NUMERIC | Items) or isinstance(second, _NUMERIC | Items)
            return Literal(is_negated) if is_number and NONE in (first, second) else UNKNOWN
        if (name := _OPERATORS.get(type(operator))) is None:
            return UNKNOWN
        self.arithmetic.apply(name, node, left, right)
        if name not in ("eq", "ne"):
            return COMPARISON
        # `mode == 2` chooses a formula, which may be for other units. `x == 0` and `hot / cold == 1` guard one.
        is_guard = literals.literal(0.0) in (first, second) or any(map(_is_measured, (first, second)))
        return COMPARISON if is_guard else UNKNOWN

    def _logic(self, node: ast.BoolOp) -> Value:
        """As a value, which is one of the operands. `truth` knows more of it."""
        truth = self._truth_of_logic(node)
        reached = [self.frame.seen.get(each, COMPARISON) for each in node.values]
        are_truths = all(each in (COMPARISON, Literal(True), Literal(False)) for each in reached)
        return truth if are_truths else UNKNOWN

    def _truth_of_logic(self, node: ast.BoolOp) -> Value:
        deciding, undecided = isinstance(node.op, ast.Or), list[Value]()
        for operand in node.values:
            truth = self.truth(operand)
            if truth == Literal(deciding):
                return truth
            if not isinstance(truth, Literal):
                undecided.append(truth)
        return reduce(joined, undecided) if undecided else Literal(not deciding)

    def _choice(self, node: ast.IfExp) -> Value:
        truth = self.truth(node.test)
        if isinstance(truth, Literal):
            return self.evaluate(node.body if truth.value else node.orelse)
        before, arms = self.path, []
        for arm in (node.body, node.orelse):
            self.frame.path = self.entered(node, truth)
            arms.append(self.operand(arm))
            self.frame.path = before
        return self.arithmetic.chosen(node, *arms) if truth == COMPARISON else joined(arms[0].value, arms[1].value)

    def _display(self, nodes: Sequence[ast.expr]) -> Value:
        if len(nodes) > _LONGEST_DISPLAY and all(isinstance(each, ast.Constant | ast.UnaryOp) for each in nodes):
            return Items((UNKNOWN,), repeats=True)
        elements = tuple(UNKNOWN if _is_matrix(each) else each for each in map(self.evaluate, nodes))
        if len(nodes) > _LONGEST_DISPLAY or any(isinstance(each, ast.Starred) for each in nodes):
            return Items((reduce(joined, elements),), repeats=True)
        return Items(elements)

    def _dictionary(self, node: ast.Dict) -> Value:
        keys = [key.value for key in node.keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
        if len(keys) != len(node.keys) or len(keys) > _LONGEST_DISPLAY:
            return UNKNOWN
        return Record(
            {key: as_variable(self.evaluate(value), key) for key, value in zip(keys, node.values, strict=True)}
        )

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        before = self.path
        self.frame.path = replace(before, names=dict(before.names))
        for clause in node.generators:
            self.assign(clause.target, Operand(element_of(self.evaluate(clause.iter)), clause.iter))
            for condition in clause.ifs:
                self.frame.path = self.entered(condition, self.truth(condition))
        element = self.evaluate(node.elt)
        self.frame.path = before
        return Items((element,), repeats=True)

    def _subscript(self, node: ast.Subscript) -> Value:
        owner = self.evaluate(node.value)
        if isinstance(owner, Library):
            return self._generic_type(owner.name.rpartition(".")[2], node.slice)
        index = self.evaluate(node.slice)
        match owner:
            case Items():
                return item_at(owner, node.slice, index)
            case Record(cls=None) if isinstance(index, Literal) and isinstance(index.value, str):
                return owner.fields.get(index.value, UNKNOWN)
            case Constant():
                return owner if owner.value == 0 else literals.SOME_CONSTANT
        return owner if isinstance(owner, Quantity | Comparison) else UNKNOWN

    def _generic_type(self, name: str, index: ast.expr) -> Value:
        parts = index.elts if isinstance(index, ast.Tuple) else [index]
        if name == "Annotated":
            found = (annotated(each, self.frame.place) for each in parts[1:])
            is_quantity = "Quantity" in ast.unparse(parts[0])  # which converts itself
            return UNKNOWN if is_quantity else next(filter(None, found), None) or self.annotation(parts[0])
        if name in ("Optional", "Final", "ClassVar", "NDArray"):
            return self.annotation(parts[0])
        is_open = len(parts) == 2 and isinstance(parts[1], ast.Constant) and parts[1].value is ...
        if name in ("list", "List", "Sequence", "Iterable") or (name in ("tuple", "Tuple") and is_open):
            return Items((self.annotation(parts[0]),), repeats=True)
        return Items(tuple(map(self.annotation, parts))) if name in ("tuple", "Tuple") else UNKNOWN

    def _of_instance(self, owner: Operand, cls: Namespace, name: str, node: ast.AST) -> Value:
        value = self.member(cls, name)
        if isinstance(value, Function) and isinstance(value.node, ast.FunctionDef):
            decorators = decorator_names(value.node)
            if "staticmethod" in decorators:
                return value
            method = replace(value, receiver=owner.value)
            return self.run(method, node, []) if {"property", "cached_property"} & decorators else method
        # A constructor may convert a field, or declare one.
        for place in (*self.places(cls, "__post_init__"), *self.places(cls, "__init__")):
            for constructor in place.syntax.statements:
                assignments = [each for each in ast.walk(constructor) if f"self.{name}" in _targets(each)]
                if assignments:
                    return self._constructed(constructor, assignments, name, place)
        # Any object may have a value of its own, so only a declared unit counts.
        return value if isinstance(value, Quantity | Record) else UNKNOWN

    def _constructed(self, method: ast.stmt, assignments: Sequence[ast.AST], name: str, place: Place) -> Value:
        """An attribute that a constructor assigns: with a declared unit, or straight from an annotated parameter."""
        assignment = assignments[0]
        if len(assignments) > 1 or not isinstance(method, ast.FunctionDef):
            return UNKNOWN
        if found := commented(assignment, name, place):
            return quantity_of(found)
        annotation = assignment.annotation if isinstance(assignment, ast.AnnAssign) else None
        if isinstance(assignment, ast.Assign):
            given = dotted_name(assignment.value)
            if not any(given in bound_names(each) for each in method.body):
                annotation = next((each.annotation for each in method.args.args if each.arg == given), None)
        return self.typed(self.outside(Function(method, place), annotation, is_annotation=True))

    def outside(self, function: Function, node: ast.expr | None, is_annotation: bool = False) -> Value:
        """A default or an annotation, which is evaluated around the function and not in it."""
        self.frames.append(Frame(function.place, Path({}), closure=function.closure, is_silent=True))
        try:
            return self.annotation(node) if is_annotation or node is None else self.evaluate(node)
        finally:
            self.frames.pop()

    def _angle_function(self, name: str) -> str | None:
        """In the library that the function itself uses, since `math` takes no arrays."""
        nodes = ast.walk(self.frame.node) if self.frame.node else ()
        used = [each.id for each in nodes if isinstance(each, ast.Name) and each.id not in self.frame.local_names]
        file = self.frame.place.file
        modules = {own: self.global_value(file, own) for own in (*used, name, "np", "numpy", "math")}
        for module in (*_ARRAY_MODULES, "math"):
            for own in used:
                if modules[own] == Library(module):
                    return f"{own}.{name if module != 'torch' else 'deg2rad' if name == 'radians' else 'rad2deg'}"
        for own, value in modules.items():
            if value in (Library(f"math.{name}"), Library(f"numpy.{name}")):
                return own
        return next(
            (f"{own}.{name}" for own, value in modules.items() if value in (Library("numpy"), Library("math"))), None
        )


def as_variable(value: Value, name: str) -> Value:
    """A constant that gets a name may carry any unit."""
    if isinstance(value, Constant) and value.value != 0:
        return literals.named(value, name)
    if isinstance(value, Items) and any(isinstance(each, Constant | Items) for each in value.elements):
        return replace(value, elements=tuple(as_variable(each, "") for each in value.elements))
    return value


def item_at(items: Items, node: ast.expr, index: Value) -> Value:
    if isinstance(index, Constant) and not items.repeats and abs(index.value) <= len(items.elements):
        return items.elements[int(index.value) % len(items.elements)] if items.elements else UNKNOWN
    element = element_of(items)
    if isinstance(node, ast.Slice):
        return Items((element,), items.is_array, repeats=True)
    if items.is_array:  # the index may be a tuple, a mask or a list
        while isinstance(element, Items):
            element = element_of(element)
    return element


def dotted_name(node: ast.AST) -> str:
    """Such as `self.pipe.length`; empty for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def decorator_names(function: ast.FunctionDef) -> set[str]:
    """The last part of each one's name. For `partial(jit, ...)`, that of `jit`."""
    names = set()
    for decorator in function.decorator_list:
        if isinstance(decorator, ast.Call):
            is_partial = dotted_name(decorator.func).endswith("partial") and decorator.args
            decorator = decorator.args[0] if is_partial else decorator.func
        names.add(dotted_name(decorator).rpartition(".")[2])
    return names


def _targets(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Assign):
        return [dotted_name(each) for target in node.targets for each in ast.walk(target)]
    return [dotted_name(node.target)] if isinstance(node, ast.AnnAssign | ast.AugAssign) else []


def _is_matrix(value: Value) -> bool:
    return isinstance(value, Items) and any(isinstance(each, Items) for each in value.elements)


def _is_measured(value: Value) -> bool:
    """Whether it is a quantity that cannot be a flag, or the number of a method."""
    return isinstance(value, Quantity) and (not value.unit.is_plain or len(value.origins) > 1)


def _constant(value: object) -> Value:
    if isinstance(value, str | bool) or value is None:
        return Literal(value)
    if isinstance(value, complex):
        return Constant(math.nan, literals.literal(abs(value)).factors)
    if isinstance(value, int | float) and abs(value) < 1e300:
        return literals.literal(float(value))
    return UNKNOWN


def _list_arithmetic(operator: ast.operator, lists: Sequence[Items]) -> Value:
    """A list beside a quantity is unknown, as that may be a count or an array."""
    if isinstance(operator, ast.Add) and len(lists) == 2:
        elements = (*lists[0].elements, *lists[1].elements)
        if any(each.repeats for each in lists) or len(elements) > _LONGEST_DISPLAY:
            return Items((reduce(joined, elements),), repeats=True)
        return Items(elements)
    return UNKNOWN
