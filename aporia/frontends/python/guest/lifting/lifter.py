"""Lifts one function: makes its inputs, evaluates the call, and gathers the listing."""

import contextlib
import math
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from .dropping import unit_mistakes
from .evaluator import Evaluator
from .heap import Heap, read
from .instructions import Listing, Named, NotLifted
from .kinds import has_numpy, is_array
from .paths import Ended
from .staging import Staging, staged_results
from .values import Complex, Keywords, Value, new_array, np

# Each level of the user's calls and of their `elif`s takes some dozen frames of the lifter's.
_RECURSION_LIMIT = 6000


def lift(
    function: Value,
    inputs: Sequence[Mapping[str, Any]],
    arguments: Mapping[str, Any],
    precision: str = "f64",
    staging: Staging | None = None,
    affordable: float = math.inf,
) -> Listing:
    """What `frontends/python/lowering.py` makes a model of, or `NotLifted`.

    An input has the `name` of a parameter, a `shape`, whether it is `whole`, and for several numbers their `container`:
    "array", "list" or "tuple". Their elements are the first registers, two for each
    if it is `complex`. `arguments` are passed as they are,
    unless the `staging` makes others of them. It gives up past `affordable` instructions.
    """
    if precision not in ("f64", "f32", "f16"):
        raise NotLifted(f"NumPy has no {precision}")
    staging = staging or Staging(lambda values, *_: {**values, **arguments})
    once = partial(_lift_once, function, inputs, arguments, precision, staging, affordable)
    listing, heap = once(Heap())
    # What one call leaves for the next is known only now.
    return once(heap)[0] if heap.carried else listing


def _lift_once(
    function: Value,
    inputs: Sequence[Mapping[str, Any]],
    arguments: Mapping[str, Any],
    precision: str,
    staging: Staging,
    affordable: float,
    earlier: Heap,
) -> tuple[Listing, Heap]:
    m = Evaluator(precision)
    m.affordable = affordable
    _find_older(m.heap, function, arguments)
    values = {spec["name"]: _input(m, spec) for spec in inputs}
    with _undisturbed(m):
        m.heap.forget_carried(earlier)
        m.has_unset = bool(earlier.carried)
        registers = _results(m, function, values, staging)
    place = m.subject_place()
    if not m.sources or place is None:
        raise NotLifted("it is compiled")
    for square in m.library_squares:
        square.is_library_square = m.has_product_square
    listing = Listing(
        name=getattr(function, "__name__", "function"),
        place=place,
        body=m.root.code,
        results=[Named(name, register, m.numbered(m.return_origin(_position(name)))) for name, register in registers],
        named=m.named,
        truths=m.truths,
        errors=list(m.errors),
        origins=list(m.origins),
        sources={file: source.text for file, source in m.sources.items()},
        reordered=m.is_reordered,
        providers=sorted(m.providers, key=str),
        unit_mistakes=unit_mistakes(m),
        has_fast_math=m.has_fast_math,
        contested=sorted(m.contested),
    )
    return listing, m.heap


def _find_older(heap: Heap, function: object, arguments: Mapping[str, Any]) -> None:
    """Each call gets its own copy of an argument that is a list, a dict or an array, but not of what that holds."""
    heap.find(function)
    for argument in arguments.values():
        if isinstance(argument, list | dict):
            heap.find(tuple(read(argument).values()))
        elif not is_array(argument):
            heap.find(argument)


def _results(m: Evaluator, function: object, values: Keywords, staging: Staging) -> list[tuple[str, int]]:
    """The name and register of each number that it returns. There are none if it always raises."""
    try:
        results = staged_results(m, function, values, staging)
    except Ended:
        if m.refusals:
            raise m.refusals[0] from None
        return []
    except RecursionError:
        raise NotLifted("its calls or conditions nest too deeply") from None
    if not results:
        raise m.refusals[0] if m.refusals else _without_number(m)
    return results


def _without_number(m: Evaluator) -> NotLifted:
    """An exception may have ended the path that would have given one, or have been caught on it."""
    if m.latest_raised is None:
        return NotLifted("it returns no number")
    exception, origin = m.latest_raised.exception, m.latest_raised.origin
    raised = f"{type(exception).__name__}: {BaseException.__str__(exception)}".removesuffix(": ")
    return NotLifted(f"no number is returned after {raised}", origin.place if origin else None)


def _position(name: str) -> int | None:
    index = name.removeprefix("result[").replace("]", ",").partition(",")[0]
    return int(index) if index.isdigit() else None


def _input(m: Evaluator, spec: Mapping[str, Any]) -> Value:
    shape, is_array = tuple(spec.get("shape", ())), spec.get("container") not in ("list", "tuple")
    kind: type = int if spec.get("whole") else float
    if kind is float and m.precision != "f64":
        kind = np.dtype(f"float{m.precision[1:]}").type
    elif shape and is_array:
        kind = np.dtype(kind).type
    values: list[Value] = [m.variable(frozenset([kind])) for _ in range(math.prod(shape))]
    if spec.get("complex"):
        if m.precision != "f64":
            raise NotLifted(f"it computes with complex numbers in {m.precision}")
        kind, m.has_complex = np.complex128 if shape and is_array else complex, True
        parts = [each.typed(float) for each in (*values, *[m.variable(frozenset([float])) for _ in values])]
        values = [Complex(real, imag, kind) for real, imag in zip(parts[::2], parts[1::2], strict=True)]
    if shape and is_array:
        return new_array(values, shape, kind)
    container = tuple if spec.get("container") == "tuple" else list
    for length in reversed(shape):
        values = [container(values[at : at + length]) for at in range(0, len(values), length)]
    return values[0]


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
