"""The value of each kind of expression, and how names are read and assigned."""

import ast
import builtins
import sys
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from .calls import YIELDED, mentioned
from .dropping import note_attribute, note_call
from .instructions import NotLifted
from .iterators import GENERATOR, gathered, generator, if_present, items, iterator_of, stream, transformed
from .kinds import may_be_absent
from .machine import Machine
from .objects import get_attribute, set_attribute
from .operators import binary, contains, get_item, identical, set_item, truth, unary
from .sources import names_in
from .values import UNBOUND, Choice, Closure, Filtered, Lazy, Number, Scope, Text, Truth, TwinObject, Value

BINARY: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"},
    **{ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}
_CONVERSIONS = {"s": str, "r": repr, "a": ascii}
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}


def load(m: Machine, name: str) -> Value:
    frame = m.frame
    if scope := _scope_of(m, name):
        value = scope.names[name]
        if value is UNBOUND or (isinstance(value, Choice) and any(each is UNBOUND for _, each in value.options)):
            return _without_unbound(m, name, value)
        return value
    if name in frame.cells:
        return _outside(m, m.really(lambda: frame.cells[name].cell_contents))
    for names in (frame.globals, vars(builtins)):
        if name in names:
            return _outside(m, names[name])
    return m.throw(NameError(f"name '{name}' is not defined"))


def _outside(m: Machine, value: object) -> Value:
    if isinstance(value, list | dict | set) or not (
        callable(value) or isinstance(value, float | int | str | ModuleType)
    ):
        m.heap.outside[id(value)] = m.heap.find(value)
    return value


def _without_unbound(m: Machine, name: str, value: object) -> Value:
    options = value.options if isinstance(value, Choice) else [(True, value)]
    missing = next(flag for flag, option in options if option is UNBOUND)
    kind = UnboundLocalError if name in m.frame.scope.names else NameError
    m.throw_if(lambda: missing, kind(f"the variable '{name}' has no value"))
    others = [(flag, option) for flag, option in options if option is not UNBOUND]
    return others[0][1] if len(others) == 1 else Choice(others)


def store(m: Machine, name: str, value: object) -> None:
    if scope := _scope_of(m, name):
        m.heap.touch(scope)
        scope.names[name] = value
        if not m.frame.shown_at:
            scope.assigned_at[name] = m.origin()
            m.name(name, value, m.origin())
        return
    module = sys.modules.get(m.frame.globals.get("__name__", ""))
    if name not in names_in(m.frame.function).globals or getattr(module, "__dict__", None) is not m.frame.globals:
        raise NotLifted(f"it assigns to `{name}`, which outlives the call")
    m.set_global(m.frame.globals, name, value)


def assign(m: Machine, target: ast.expr, value: object) -> None:
    with m.at(target):
        if isinstance(target, ast.Name):
            store(m, target.id, value)
        elif isinstance(target, ast.Attribute):
            m.each(lambda owner: set_attribute(m, owner, mangled(m, target.attr), value), m.evaluate(target.value))
        elif isinstance(target, ast.Subscript):
            m.each(
                lambda owner, key: set_item(m, owner, key, value), m.evaluate(target.value), m.evaluate(target.slice)
            )
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            for part, item in zip(target.elts, m.each(lambda value: _unpacked(m, target, value), value), strict=True):
                assign(m, part.value if isinstance(part, ast.Starred) else part, item)


def _unpacked(m: Machine, target: ast.Tuple | ast.List, value: object) -> tuple[Value, ...]:
    values, count = items(m, value), len(target.elts)
    star = next((at for at, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
    if star is not None and len(values) >= count - 1:
        end = len(values) - (count - 1 - star)
        values[star:end] = [values[star:end]]
    if len(values) != count:
        m.throw(ValueError(f"{'too many' if len(values) > count else 'not enough'} values to unpack"))
    return tuple(values)


def mangled(m: Machine, name: str) -> str:
    owner = m.frame.source.classes[m.frame.function].lstrip("_")
    return f"_{owner}{name}" if owner and name.startswith("__") and not name.endswith("__") else name


def _scope_of(m: Machine, name: str) -> Scope | None:
    scope: Scope | None = m.frame.scope
    while scope and name not in scope.names:
        scope = scope.parent
    return None if scope and scope is not m.frame.scope and name in names_in(m.frame.function).globals else scope


def condition(m: Machine, node: ast.expr) -> Value:
    """Where only the truth of the value matters."""
    with m.at(node):
        if isinstance(node, ast.BoolOp):
            return _short_circuit(m, node.values, isinstance(node.op, ast.And), lambda part: condition(m, part))
        return truth(m, m.evaluate(node))


def _short_circuit(m: Machine, parts: Sequence[Value], is_and: bool, evaluate: Callable[[Value], Value]) -> Value:
    value = evaluate(parts[0])
    if len(parts) == 1:
        return value
    holds = truth(m, value)
    # Where a truth value ends the chain, it is known.
    kept = next(iter(value.types))(not is_and) if isinstance(value, Number) and value.is_truth else value
    arms = (lambda: _short_circuit(m, parts[1:], is_and, evaluate)), (lambda: kept)
    return m.fork(holds, *(arms if is_and else arms[::-1]))


def _compare(m: Machine, node: ast.Compare) -> Value:
    values = [m.evaluate(node.left)]

    def link(at: int) -> Value:
        values.append(m.evaluate(node.comparators[at]))
        operator, (a, b) = node.ops[at], values[at : at + 2]
        if type(operator) in BINARY:
            return binary(m, BINARY[type(operator)], a, b)
        if isinstance(operator, ast.Is | ast.IsNot):
            holds = m.each(lambda a, b: identical(m, a, b), a, b)
        else:
            holds = m.each(lambda a, b: contains(m, b, a), a, b)
        return m.negated(holds) if isinstance(operator, ast.IsNot | ast.NotIn) else holds

    return _short_circuit(m, range(len(node.ops)), True, link)


def _unary(m: Machine, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return m.negated(condition(m, node.operand))
    return unary(m, _UNARY[type(node.op)], m.evaluate(node.operand))


def _spread(m: Machine, nodes: Sequence[ast.expr]) -> list[Value]:
    values = []
    for node in nodes:
        values += items(m, m.evaluate(node.value)) if isinstance(node, ast.Starred) else [m.evaluate(node)]
    return values


def _mapping(m: Machine, node: ast.expr) -> dict[Value, Value]:
    value = m.each(lambda value: value, m.evaluate(node))
    if not isinstance(value, dict):
        raise NotLifted("it unpacks something other than a dict with **")
    return value


def _dict(m: Machine, node: ast.Dict) -> dict[Value, Value]:
    made: dict[Value, Value] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        made |= _mapping(m, value) if key is None else m.really(dict, [(m.evaluate(key), m.evaluate(value))])
    return made


def arguments_of(m: Machine, node: ast.Call) -> tuple[tuple[Value, ...], dict[str, Any]]:
    arguments, keywords = tuple(_spread(m, node.args)), dict[str, Any]()
    for keyword in node.keywords:
        more = _mapping(m, keyword.value) if keyword.arg is None else {keyword.arg: m.evaluate(keyword.value)}
        if more.keys() & keywords.keys() or not all(isinstance(name, str) for name in more):
            m.throw(TypeError("a keyword argument is given twice, or its name is no string"))
        keywords |= more
    return arguments, keywords


def _call(m: Machine, node: ast.Call) -> Value:
    function, (arguments, keywords) = m.evaluate(node.func), arguments_of(m, node)
    if function is super:
        first = [*m.frame.function.args.posonlyargs, *m.frame.function.args.args][:1]
        return m.really(
            super, *_mirrored(*(arguments or [load(m, "__class__"), *[load(m, each.arg) for each in first]]))
        )
    if function is locals:
        return {name: value for name, value in m.frame.scope.names.items() if value is not UNBOUND}
    value = m.frame.globals if function is globals else m.call(function, *arguments, **keywords)
    note_call(m, node, value)
    return value


def _mirrored(kind: Value, *instance: Value) -> tuple[Value, ...]:
    """The arguments of `super`, where a twin is of a class that mirrors the user's."""
    classes = type(instance[0]).__mro__ if instance and isinstance(instance[0], TwinObject) else ()
    return next((each for each in classes if vars(each).get("mirrored__") is kind), kind), *instance


def closure(m: Machine, node: ast.FunctionDef | ast.Lambda) -> Closure:
    _capture(m.frame.scope)
    keywords = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    m.frame.source.classes[node] = m.frame.source.classes[m.frame.function]
    defaults = tuple(map(m.evaluate, node.args.defaults))
    return Closure(
        node, m.frame, m.frame.scope, defaults, {each.arg: m.evaluate(value) for each, value in keywords if value}
    )


def _capture(scope: Scope | None) -> None:
    while scope:
        scope.is_captured, scope = True, scope.parent


class _Comprehension:
    """Its first iterable is evaluated where it stands. The rest may run later, from anywhere."""

    def __init__(self, m: Machine, node: Value, element: Callable[[], Value]) -> None:
        self._m, self._frame, self._node, self._element = m, m.frame, node, element
        self.first = m.evaluate(node.generators[0].iter)
        targets = [each for clause in node.generators for each in ast.walk(clause.target)]
        names = [each.id for each in targets if isinstance(each, ast.Name)]
        self.scope = Scope(dict.fromkeys(names, UNBOUND), m.frame.scope)

    def inside(self, run: Callable[..., Value], *arguments: Value) -> Value:
        m, frame = self._m, self._frame
        is_elsewhere = m.frame is not frame
        if is_elsewhere:
            m.frames.append(frame)
        outer, frame.scope = frame.scope, self.scope
        m.scopes.append(self.scope)
        try:
            with m.at(self._node):
                return run(*arguments)
        finally:
            if not m.scopes.pop().is_captured:
                m.heap.forget(self.scope)
            frame.scope = outer
            if is_elsewhere:
                m.frames.pop()

    def clause(self, at: int, iterable: Value) -> list[Value]:
        m, clauses, found = self._m, self._node.generators, []
        for item in stream(m, iterable):
            if at == len(clauses) - 1:
                found.append(if_present(m, item, self.element_of))
                continue
            outcome = None if may_be_absent(item) else m.decided(self._admits(clauses[at], item))
            if outcome is None:
                raise NotLifted("it builds a list whose length depends on the inputs")
            if outcome:
                found += self.clause(at + 1, m.evaluate(clauses[at + 1].iter))
        return found

    def element_of(self, item: Value) -> Value:
        """For an item of the last clause. It is `UNBOUND` where the `if` leaves it out."""
        return self._m.fork(self._admits(self._node.generators[-1], item), self._element, lambda: UNBOUND)

    def _admits(self, clause: ast.comprehension, item: object) -> Truth:
        m = self._m
        assign(m, clause.target, item)
        return _short_circuit(m, clause.ifs, True, lambda test: condition(m, test)) if clause.ifs else True


def _comprehension(m: Machine, node: object, element: Callable[[], Value]) -> list[Value] | Filtered:
    loop = _Comprehension(m, node, element)
    return gathered(loop.inside(loop.clause, 0, loop.first))


def _listed(m: Machine, node: ast.ListComp | ast.SetComp) -> Value:
    found = _comprehension(m, node, lambda: m.evaluate(node.elt))
    return m.really(set, items(m, found)) if isinstance(node, ast.SetComp) else found


def _generator(m: Machine, node: ast.GeneratorExp) -> Lazy:
    loop, outer = _Comprehension(m, node, lambda: m.evaluate(node.elt)), m.frame.scope
    _capture(outer)
    source = iterator_of(m, loop.first)
    if len(node.generators) == 1:
        return transformed(m, GENERATOR, source, partial(loop.inside, loop.element_of), outer)
    return generator(m, partial(loop.inside, loop.clause, 0, source), lambda: [source, *mentioned(node, outer)])


def _text(m: Machine, node: ast.JoinedStr) -> Value:
    parts, is_fixed = [], True
    for part in node.values:
        if not isinstance(part, ast.FormattedValue):
            parts.append(m.evaluate(part))
            continue
        value, spec = m.evaluate(part.value), m.evaluate(part.format_spec) if part.format_spec else ""
        shown = value if part.conversion < 0 else m.call(_CONVERSIONS[chr(part.conversion)], value)
        text = m.call(format, shown, spec)
        if not isinstance(text, str):
            is_fixed = False
            text = value.pattern if isinstance(value, Text) else f"{{{ast.unparse(part.value)}}}"
        parts.append(text)
    return "".join(parts) if is_fixed else Text("".join(parts))


def _named(m: Machine, node: ast.NamedExpr) -> Value:
    value = m.evaluate(node.value)
    assign(m, node.target, value)
    return value


def _yield(m: Machine, node: ast.Yield | ast.YieldFrom) -> None:
    value = m.evaluate(node.value) if node.value else None
    if m.frame.on_yield:
        m.frame.on_yield(value)
        return
    more = tuple(items(m, value)) if isinstance(node, ast.YieldFrom) else (value,)
    if m.is_ahead:
        m.heap.freeze(more, "it changes what a generator has yielded, which is not followed item by item")
    store(m, YIELDED, m.each(lambda so_far: so_far + more, load(m, YIELDED)))


def _attribute(m: Machine, node: ast.Attribute) -> Value:
    owner = m.evaluate(node.value)
    if id(owner) in m.heap.stale and node.attr in ("append", "extend"):
        owner = []  # a record that calls only add to changes no answer
    note_attribute(m, owner, node.attr)
    return m.each(lambda owner: get_attribute(m, owner, mangled(m, node.attr)), owner)


def _slice(m: Machine, node: ast.Slice) -> slice:
    return slice(*[part and m.evaluate(part) for part in (node.lower, node.upper, node.step)])


EXPRESSIONS: dict[type, Callable[[Machine, Value], Value]] = {
    ast.Constant: lambda m, node: node.value,
    ast.Name: lambda m, node: load(m, node.id),
    ast.BinOp: lambda m, node: binary(m, BINARY[type(node.op)], m.evaluate(node.left), m.evaluate(node.right)),
    ast.UnaryOp: _unary,
    ast.BoolOp: lambda m, node: _short_circuit(m, node.values, isinstance(node.op, ast.And), m.evaluate),
    ast.Compare: _compare,
    ast.IfExp: lambda m, node: m.fork(
        condition(m, node.test), lambda: m.evaluate(node.body), lambda: m.evaluate(node.orelse)
    ),
    ast.Call: _call,
    ast.Attribute: _attribute,
    ast.Subscript: lambda m, node: m.each(
        lambda owner, key: get_item(m, owner, key), m.evaluate(node.value), m.evaluate(node.slice)
    ),
    ast.Slice: _slice,
    ast.Tuple: lambda m, node: tuple(_spread(m, node.elts)),
    ast.List: lambda m, node: _spread(m, node.elts),
    ast.Set: lambda m, node: m.really(set, _spread(m, node.elts)),
    ast.Dict: _dict,
    **dict.fromkeys((ast.ListComp, ast.SetComp), _listed),
    ast.GeneratorExp: _generator,
    ast.DictComp: lambda m, node: dict(
        items(m, _comprehension(m, node, lambda: (m.evaluate(node.key), m.evaluate(node.value))))
    ),
    ast.Lambda: closure,
    ast.JoinedStr: _text,
    ast.NamedExpr: _named,
    **dict.fromkeys((ast.Yield, ast.YieldFrom), _yield),
}
