"""Lifts a Python function to instructions: a partial evaluator over its syntax tree.

What does not depend on an input is computed by Python itself, from the module's own objects; what does is written down
(`program`). Calls are followed through their source (`calls`), and both ways of an undecided condition (`paths`).
This runs in the user's interpreter, so it needs only the standard library, and hands back plain data.
"""

import ast
import contextlib
import dataclasses
import inspect
import math
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import calls
from .arrays import as_array
from .expressions import EXPRESSIONS
from .heap import Heap, read
from .instructions import Listing, Named, NotLifted
from .kinds import has_numpy, is_array, is_number
from .machine import Machine
from .paths import Ended
from .sources import signature_of
from .statements import STATEMENTS
from .values import STALE, Array, Choice, Filtered, OnRealAxis, Symbolic, Value, from_ndarray, new_array, np

__all__ = ["Listing", "NotLifted", "lift", "signature_of"]

# Each level of the user's calls and of their `elif`s takes some dozen frames of the lifter's.
_RECURSION_LIMIT = 6000


def lift(
    function: Value, inputs: Sequence[Mapping[str, Any]], arguments: Mapping[str, Any], precision: str = "f64"
) -> Listing:
    """What `frontends/python/lowering.py` makes a model of, or `NotLifted`.

    An input has the `name` of a parameter, a `shape`, whether it is `whole`, and for several numbers their `container`:
    "array", "list" or "tuple". Their elements are the first registers. `arguments` are passed as they are.
    """
    if precision not in ("f64", "f32", "f16"):
        raise NotLifted(f"NumPy has no {precision}")
    listing, heap = _lift_once(function, inputs, arguments, precision, Heap())
    # What one call leaves for the next is known only now.
    return _lift_once(function, inputs, arguments, precision, heap)[0] if heap.carried else listing


def _lift_once(
    function: Value, inputs: Sequence[Mapping[str, Any]], arguments: Mapping[str, Any], precision: str, earlier: Heap
) -> tuple[Listing, Heap]:
    m = Evaluator(precision)
    m.heap.find(function)
    for argument in arguments.values():
        # Each call gets its own copy of a list, a dict or an array, but not of what they hold.
        for part in read(argument).values() if isinstance(argument, list | dict) else [argument]:
            if not is_array(argument):
                m.heap.find(part)
    m.subject = getattr(inspect.unwrap(function.func if hasattr(function, "func") else function), "__code__", None)
    given = {**{spec["name"]: _input(m, spec) for spec in inputs}, **arguments}
    results: list[tuple[str, int]] = []
    with _undisturbed(m):
        m.heap.forget_carried(earlier)
        m.has_unset = bool(earlier.carried)
        try:
            positional, keywords = _arranged(function, given)
            value = m.call(function, *positional, **keywords)
            with m.moved(m.return_origin(None)):
                results = [(name, m.number(number).register) for name, number in m.results(value)]
            if not results:
                raise m.refusals[0] if m.refusals else NotLifted("it returns no number")
        except Ended:
            if m.refusals:
                raise m.refusals[0] from None
        except RecursionError:
            raise NotLifted("its calls or conditions nest too deeply") from None
    if not m.sources or (place := m.subject_place()) is None:
        raise NotLifted("it is compiled")
    for square in m.library_squares:
        square.is_library_square = m.has_product_square
    outputs = [Named(name, register, m.numbered(m.return_origin(_position(name)))) for name, register in results]
    listing = Listing(
        *(getattr(function, "__name__", "function"), place, m.root.code, outputs, m.named, m.truths),
        *(list(m.errors), list(m.origins), {file: source.text for file, source in m.sources.items()}),
        reordered=m.is_reordered,
        providers=sorted(m.providers, key=str),
        contested=sorted(m.contested),
    )
    return listing, m.heap


class Evaluator(Machine):
    """The machine, complete: it sends each node to its meaning, and turns a returned value into results."""

    def evaluate(self, node: ast.expr) -> Value:
        value = self._run(EXPRESSIONS, node)
        if value is STALE:
            with self.at(node):
                self.heap.check(value)
        if isinstance(value, float | int):
            self.written[id(value)] = value, self.frame, node
        return self.heap.own(value)

    def execute(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._run(STATEMENTS, statement)

    def call(self, function: Value, /, *arguments: object, **keywords: object) -> Value:
        if isinstance(function, Choice):
            return self.each(lambda option: self.call(option, *arguments, **keywords), function)
        return calls.call(self, function, arguments, keywords)

    def results(self, value: object, name: str = "result") -> Iterator[tuple[str, Any]]:
        """Each number in a returned value, named by its path."""
        self.heap.check(value := self.heap.own(value))
        if isinstance(value, Choice):
            value = self._one_shape(value)
        if isinstance(value, Filtered) or (isinstance(value, Array) and value.mask is not None):
            raise NotLifted("the length of its result depends on the inputs")
        if is_number(value):
            yield name, value
        elif isinstance(value, complex | OnRealAxis):
            raise NotLifted("its result is complex")
        elif is_array(value):
            array = as_array(self, value) if isinstance(value, Array) else from_ndarray(value)
            for position, element in zip(array.positions(), array.elements(), strict=True):
                yield _indexed(name, position) if position else name, element
        elif isinstance(value, tuple | list):
            for at, item in enumerate(value):
                yield from self.results(item, _indexed(name, str(at)))
        elif isinstance(value, dict):
            for key, item in value.items():
                yield from self.results(item, f"{name}[{key!r}]")
        elif dataclasses.is_dataclass(value) and not isinstance(value, type | Symbolic):
            for field in dataclasses.fields(value):
                yield from self.results(getattr(value, field.name), f"{name}.{field.name}")

    def _one_shape(self, choice: Choice) -> Value:
        """The option that is judged. A run that returns another ends there."""
        numeric = [option for _, option in choice.options if _holds_numbers(option)]
        for flag, option in choice.options if numeric else ():
            if option is not numeric[0]:
                is_other = _holds_numbers(option)
                reason = "the shape of its result depends on the inputs" if is_other else "it returns no number"
                self.stop_if(lambda: flag, "NotLifted" if is_other else "NoResult", reason)  # noqa: B023
        return numeric[0] if numeric else None

    def _run(self, meanings: dict[type, Value], node: ast.AST) -> Value:
        frame = self.frames[-1]
        outer, frame.node = frame.node, node
        try:
            self.spend(1)
            if type(node) not in meanings:
                raise NotLifted(f"it has a kind of statement or expression that is not lifted ({type(node).__name__})")
            return meanings[type(node)](self, node)
        except NotLifted as refusal:
            if not refusal.place and frame.called and frame.called not in refusal.reason:
                refusal.reason = f"it calls {frame.called}, where {refusal.reason}"
                refusal.args = (refusal.reason,)
            refusal.place = refusal.place or (origin.place if (origin := self.origin()) else None)
            raise
        finally:
            frame.node = outer


def _holds_numbers(value: object) -> bool:
    return (
        is_number(value) or is_array(value) or isinstance(value, tuple | list | dict) or dataclasses.is_dataclass(value)
    )


def _indexed(name: str, position: str) -> str:
    is_numbered = name.endswith("]") and name[-2].isdigit()
    return f"{name[:-1]}, {position}]" if is_numbered else f"{name}[{position}]"


def _position(name: str) -> int | None:
    index = name.removeprefix("result[").replace("]", ",").partition(",")[0]
    return int(index) if index.isdigit() else None


def _input(m: Evaluator, spec: Mapping[str, Any]) -> Value:
    shape, is_array = tuple(spec.get("shape", ())), spec.get("container", "array") == "array"
    kind: type = (
        int if spec.get("whole") else float if m.precision == "f64" else np.dtype(f"float{m.precision[1:]}").type
    )
    kind = np.dtype(kind).type if shape and is_array else kind
    values: list[Value] = [m.variable(frozenset([kind])) for _ in range(math.prod(shape))]
    if shape and is_array:
        return new_array(values, shape, kind)
    container = tuple if spec.get("container") == "tuple" else list
    for length in reversed(shape):
        values = [container(values[at : at + length]) for at in range(0, len(values), length)]
    return values[0]


def _arranged(function: Value, given: dict[str, Any]) -> tuple[list[Value], dict[str, Any]]:
    """All are given by name, even those that must be passed by position."""
    try:
        parameters = list(signature_of(function).parameters.values())
    except (TypeError, ValueError):
        return list(given.values()), {}
    keywords = dict(given)
    positional = [keywords.pop(each.name, each.default) for each in parameters if each.kind is each.POSITIONAL_ONLY]
    return positional, keywords


@contextlib.contextmanager
def _undisturbed(m: Evaluator) -> Iterator[None]:
    """Leaves the interpreter as it was, and keeps quiet about values that no real call need compute."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        with warnings.catch_warnings(record=True), np.errstate() if has_numpy() else contextlib.nullcontext():
            yield
    finally:
        m.heap.load({})
        sys.setrecursionlimit(limit)
