"""Reading and assigning names."""

import ast
import builtins
import sys
from types import ModuleType
from typing import Any

from .containers import set_item
from .iterators import items
from .machine import Machine
from .objects import set_attribute
from .sources import names_in
from .values import UNBOUND, Choice, NotLifted, Scope


def load(m: Machine, name: str) -> Any:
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


def _outside(m: Machine, value: Any) -> Any:
    if isinstance(value, list | dict | set) or not (
        callable(value) or isinstance(value, float | int | str | ModuleType)
    ):
        m.heap.outside[id(value)] = value
    return value


def _without_unbound(m: Machine, name: str, value: Any) -> Any:
    options = value.options if isinstance(value, Choice) else [(True, value)]
    missing = next(flag for flag, option in options if option is UNBOUND)
    kind = UnboundLocalError if name in m.frame.scope.names else NameError
    m.throw_if(lambda: missing, kind(f"the variable '{name}' has no value"))
    others = [(flag, option) for flag, option in options if option is not UNBOUND]
    return others[0][1] if len(others) == 1 else Choice(others)


def store(m: Machine, name: str, value: Any) -> None:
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


def assign(m: Machine, target: ast.expr, value: Any) -> None:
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


def _unpacked(m: Machine, target: ast.Tuple | ast.List, value: Any) -> tuple[Any, ...]:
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
