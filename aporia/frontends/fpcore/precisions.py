"""FPCore's precisions, as formats."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from aporia.frontends.fpcore.reader import Benchmark, Inexpressible, Node, brief
from aporia.ir.formats import FORMATS

INTEGER = "integer"
_NAMES: dict[Node, str] = {
    **{"binary64": "f64", "binary32": "f32", "binary16": "f16", "bfloat16": "bf16", "integer": INTEGER},
    # The bits of the exponent, and of the whole number.
    **{("float", "11", "64"): "f64", ("float", "8", "32"): "f32", ("float", "5", "16"): "f16"},
    ("float", "8", "16"): "bf16",
}


def precision_in(properties: Mapping[str, Node], outer: str) -> str:
    """A key of `FORMATS`, or `INTEGER`."""
    if (rounding := properties.get(":round", "nearestEven")) != "nearestEven":
        raise Inexpressible(f"it rounds {brief(rounding)}; a model rounds to nearest")
    if (written := properties.get(":precision")) is None:
        return outer
    if written not in _NAMES:
        raise Inexpressible(f"it has the precision {brief(written)}; a model has binary64, 32, 16 or bfloat16")
    return _NAMES[written]


def widest(benchmark: Benchmark, callees: Mapping[str, Benchmark | None]) -> str:
    """The narrowest format that holds every number of all those that the benchmark and its callees use."""
    used, seen, pending = {precision_in(benchmark.properties, "f64")}, set(), [benchmark]
    while pending:
        each = pending.pop()
        for items in _lists([(":precision", each.properties.get(":precision", "")), each.arguments, *each.body]):
            used.update(_NAMES[value] for key, value in pairwise(items) if key == ":precision" and value in _NAMES)
            if isinstance(name := items[0], str) and name not in seen and (callee := callees.get(name)):
                seen.add(name)
                pending.append(callee)
    formats = [FORMATS[name] for name in used - {INTEGER}] or [FORMATS["f64"]]
    bits, reach = max(format.bits for format in formats), max(format.max_exponent for format in formats)
    fitting = (name for name, format in FORMATS.items() if format.bits >= bits and format.max_exponent >= reach)
    return min(fitting, key=lambda name: FORMATS[name].bits)


def _lists(nodes: Iterable[Node]) -> Iterator[tuple[Node, ...]]:
    for node in nodes:
        if isinstance(node, tuple) and node:
            yield node
            yield from _lists(node)
