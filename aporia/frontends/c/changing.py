"""Whether any code of a project may change a static, by its name or through a pointer that leads to it.

The order of statements is ignored: a variable that is ever given such a pointer is taken always to hold one.
"""

import re
from collections.abc import Collection, Iterable
from itertools import chain

from aporia.frontends.c.preprocessing import names_for
from aporia.frontends.c.project import Project
from aporia.frontends.c.signature import is_constant
from aporia.frontends.c.tree import CType, Node, Symbol
from aporia.frontends.real import Refused


def one_changed(project: Project, statics: Collection[Symbol]) -> Symbol | None:
    """One of them that may be changed, if any may."""
    flow = _Flow(project, statics)
    while flow.has_grown:
        flow.has_grown = False
        for file, static in list(flow.files.items()):
            try:
                changed = _first(map(flow.changed_in, project.parsed(file).code_and_pointers()))
            except Refused:  # a file that cannot be read may do anything
                changed = static
            if changed:
                return changed
    return None


class _Flow:
    """Each method gives the static in question, or None."""

    def __init__(self, project: Project, statics: Collection[Symbol]) -> None:
        self._project = project
        self._statics = {_key(each): each for each in statics}
        self._holders: dict[object, Symbol] = {}  # variables that may hold a pointer to one, and functions that give it
        self.files: dict[str, Symbol] = {}  # that may name a static or a holder
        self.has_grown = True
        for each in statics:
            self._add_files(each, each)

    def changed_in(self, definition: Node) -> Symbol | None:
        return _first(self._changed_by(node, definition) for node in definition.walk() if node.children)

    def _changed_by(self, node: Node, definition: Node) -> Symbol | None:
        first, *rest = node.children
        if node.kind in ("declare", "return"):
            self._hold(node.symbol or definition.symbol, self._led_to(first))
        elif node.kind == "assign":
            target, given = _variable_of(first), self._led_to(rest[0])
            self._hold(target, given)
            return self._containing(first) or (None if target else given)
        elif node.kind == "unary" and node.text.endswith(("++", "--")):
            return self._containing(first)
        elif node.kind == "call":
            return _first(self._passed(first, index, each) for index, each in enumerate(rest))
        elif node.kind == "cast" and node.type.kind == "int":  # an address as a number, as for DMA
            return self._led_to(first)
        elif node.kind == "refused":
            return _first(self._containing(each) or self._led_to(each) for each in node.children)
        return None

    def _passed(self, callee: Node, index: int, argument: Node) -> Symbol | None:
        """Code with no source is trusted only with a pointer to `const`."""
        static = self._led_to(argument)
        called = self._project.defined(callee.bare.symbol) if static and callee.bare.symbol else None
        if called and called.definition and called.type.kind == "function" and called.definition.children[index + 1 :]:
            self._hold(called.definition.children[index].symbol, static)
            return None
        return None if argument.type.element and is_constant(argument.type.element) else static

    def _containing(self, place: Node) -> Symbol | None:
        """That of which this object may be a part."""
        place = place.bare
        if place.kind == "name" and place.symbol:
            return self._statics.get(_key(place.symbol))
        if _is_field(place):
            return self._containing(place.children[0])
        is_followed = place.kind in ("member", "index") or (place.kind == "unary" and place.text == "*")
        return _first(map(self._led_to, place.children)) if is_followed else None

    def _led_to(self, value: Node) -> Symbol | None:
        """That which a pointer in this value may lead to, in any number of steps."""
        if value.type.kind != "array" and not _has_pointers(value.type):
            return None
        if value.kind == "name" and value.symbol and _key(value.symbol) in self._holders:
            return self._holders[_key(value.symbol)]
        if value.kind == "unary" and value.text == "&":
            return self._containing(value.children[0]) or self._led_to(value.children[0])
        if value.type.kind == "array" and (value.kind == "name" or _is_field(value)) and self._containing(value):
            return self._containing(value)
        return _first(map(self._led_to, value.children))

    def _hold(self, holder: Symbol | None, static: Symbol | None) -> None:
        if holder and static and _key(holder) not in self._holders:
            self._holders[_key(holder)], self.has_grown = static, True
            self._add_files(holder, static)

    def _add_files(self, symbol: Symbol, static: Symbol) -> None:
        project = self._project
        self.files.setdefault(symbol.file, static)
        if symbol.is_external:
            codes = map(project.code, project.parsed(symbol.file).users_files())
            named = re.compile(rf"\b(?:{'|'.join(names_for(symbol.name, codes))})\b")
            for file in chain([project.file], *project.neighbours(symbol.file)):
                if named.search(project.text(file)):
                    self.files.setdefault(file, static)


def _key(symbol: Symbol) -> object:
    """The same in each file that declares it."""
    return symbol.name if symbol.is_external else symbol


def _first(found: Iterable[Symbol | None]) -> Symbol | None:
    return next(filter(None, found), None)


def _is_field(node: Node) -> bool:
    """Whether it is written `a.b`, and not `a->b`."""
    return node.kind == "member" and node.children[0].type.kind not in ("pointer", "array")


def _variable_of(place: Node) -> Symbol | None:
    """That which it is, or is a field of."""
    return _variable_of(place.bare.children[0]) if _is_field(place.bare) else place.bare.symbol


def _has_pointers(type: CType) -> bool:
    """A type that is not modelled may have some, and so may a part of an initialiser, whose type is `void`."""
    if type.kind == "array" and type.element:
        return _has_pointers(type.element)
    return any(_has_pointers(each) for _, each in type.fields) if type.kind == "struct" else not type.is_number
