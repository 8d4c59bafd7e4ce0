"""Lifts a Python function to instructions: a partial evaluator over its syntax tree.

What does not depend on an input is computed by Python itself, from the module's own objects; what does is written down
(`program`). Calls are followed through their source (`calls`), and both ways of an undecided condition (`paths`).
This runs in the user's interpreter, so it needs only the standard library, and hands back plain data.
"""

import contextlib
import inspect
import math
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .evaluator import Evaluator
from .paths import Ended
from .sources import signature_of
from .values import NotLifted, has_numpy, new_array, np

__all__ = ["NotLifted", "lift", "signature_of"]

# Each level of the user's calls and of their `elif`s takes some dozen frames of the lifter's.
_RECURSION_LIMIT = 6000


def lift(
    function: Any, inputs: Sequence[Mapping[str, Any]], arguments: Mapping[str, Any], precision: str = "f64"
) -> dict[str, Any]:
    """What `frontends/python/lowering` makes a model of, or `NotLifted`.

    An input has the `name` of a parameter, a `shape`, whether it is `whole`, and for several numbers their `container`:
    "array", "list" or "tuple". Their elements are the first registers. `arguments` are passed as they are.
    """
    if precision not in ("f64", "f32", "f16"):
        raise NotLifted(f"NumPy has no {precision}")
    m = Evaluator(precision)
    m.subject = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    given = {**{spec["name"]: _input(m, spec) for spec in inputs}, **arguments}
    results: list[tuple[str, int]] = []
    with _undisturbed(m):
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
    if not m.sources:
        raise NotLifted("it is compiled")
    return {
        "name": getattr(function, "__name__", "function"),
        "place": m.subject_place(),
        "body": m.root.code,
        "results": [(name, register, m.numbered(m.return_origin(_position(name)))) for name, register in results],
        "named": m.named,
        "truths": m.truths,
        "errors": list(m.errors),
        "origins": list(m.origins),
        "sources": {file: source.text for file, source in m.sources.items()},
        "library_squares": m.library_squares if m.has_product_square else [],
        "reordered": m.is_reordered,
        "providers": sorted(m.providers, key=str),
    }


def _position(name: str) -> int | None:
    index = name.removeprefix("result[").replace("]", ",").partition(",")[0]
    return int(index) if index.isdigit() else None


def _input(m: Evaluator, spec: Mapping[str, Any]) -> Any:
    shape, is_array = tuple(spec.get("shape", ())), spec.get("container", "array") == "array"
    kind: type = (
        int if spec.get("whole") else float if m.precision == "f64" else np.dtype(f"float{m.precision[1:]}").type
    )
    kind = np.dtype(kind).type if shape and is_array else kind
    values: list[Any] = [m.variable(frozenset([kind])) for _ in range(math.prod(shape))]
    if shape and is_array:
        return new_array(values, shape, kind)
    container = tuple if spec.get("container") == "tuple" else list
    for length in reversed(shape):
        values = [container(values[at : at + length]) for at in range(0, len(values), length)]
    return values[0]


def _arranged(function: Any, given: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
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
