"""Writes FPCore benchmarks as Aporia models."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from aporia.frontends.fpcore.code import TEXT_LIMIT, Code, Listing, TooLarge, identifier, number
from aporia.frontends.fpcore.expressions import PASS_LIMIT, Callees, Translator, only
from aporia.frontends.fpcore.ranges import UNBOUNDED, Interval, intersect, split_precondition
from aporia.frontends.fpcore.reader import Benchmark, Inexpressible, Node, show, split_properties

# Even sampling of a positive range this wide would give its lowest decade under 1% of the points.
LOG_RATIO = 1000
_LARGEST_F32 = 3.4028234663852886e38


@dataclass(frozen=True)
class Ranges:
    """What the user adds to the preconditions."""

    named: Mapping[str, Interval] = field(default_factory=dict)  # narrows every input of that name
    default: Interval = UNBOUNDED  # narrows each input that is still unbounded


@dataclass(frozen=True)
class Translation:
    name: str  # the benchmark's
    source: str = ""
    skipped: str = ""  # why there is no source

    @property
    def model_name(self) -> str:
        return identifier(self.name.lower())


def translate(benchmarks: Sequence[Benchmark], ranges: Ranges) -> Iterator[Translation]:
    earlier: dict[str, Benchmark | None] = {}
    for benchmark in benchmarks:
        is_too_large = False
        try:
            yield Translation(benchmark.name, _source(benchmark, ranges, earlier))
        except Inexpressible as reason:
            is_too_large = isinstance(reason, TooLarge)
            yield Translation(benchmark.name, skipped=str(reason))
        earlier[benchmark.identifier] = None if is_too_large else benchmark


def argument_names(benchmark: Benchmark) -> list[str]:
    """The names of those arguments that are numbers."""
    nodes = benchmark.arguments if isinstance(benchmark.arguments, tuple) else ()
    return [name for node in nodes if (name := _argument(node)[0])]


def _argument(node: Node) -> tuple[str, dict[str, Node]]:
    """The name, empty for a tensor, and the properties."""
    properties, rest = split_properties(node[1:]) if isinstance(node, tuple) and node[:1] == ("!",) else ({}, (node,))
    return rest[0] if len(rest) == 1 and isinstance(rest[0], str) else "", properties


def _source(benchmark: Benchmark, ranges: Ranges, earlier: Callees) -> str:
    if benchmark.tokens > TEXT_LIMIT:
        raise TooLarge
    precision = benchmark.properties.get(":precision", "binary64")
    if precision not in ("binary64", "binary32"):
        raise Inexpressible(f"its precision is {show(precision)[:40]}; a model has binary64 or binary32")
    if not isinstance(benchmark.arguments, tuple):
        raise Inexpressible("it has no list of arguments")
    names = argument_names(benchmark)
    if len(set(names)) != len(benchmark.arguments):
        raise Inexpressible("its arguments must be numbers with different names, not tensors")

    listing = Listing()
    if precision == "binary32":
        listing.add_root("precision f32")
    scope = {name: Code(listing.fresh(name), may_be_nan=False) for name in names}
    bounds, assumptions = split_precondition(benchmark.properties.get(":pre", "TRUE"), names)
    bounds = {name: _narrowed(name, bounds[name], ranges, single=precision == "binary32") for name in names}
    contexts = [_argument(node)[1] for node in benchmark.arguments]
    for name, context in zip(names, contexts, strict=True):
        _declare(listing, scope[name].text, bounds[name], whole=context.get(":precision") == "integer")

    translator = Translator(listing, show(precision), earlier)
    for context in (benchmark.properties, *contexts):
        translator.check_context({key: value for key, value in context.items() if value != "integer"})
    for assumption in assumptions:
        listing.add_root(f"assume {translator.condition(assumption, scope).text}")
    results = translator.values(only(benchmark.body), scope)
    if any(result.is_truth for result in results):
        raise Inexpressible("its result is a condition, not a number")
    for result in results:
        listing.add_root(f"let {listing.fresh('result')} = {result.text}")
    # Last, so that the user is asked for a range only when one would help.
    if unbounded := [show(name) for name in names if not all(map(math.isfinite, bounds[name]))]:
        raise Inexpressible(
            f"no finite range for {', '.join(unbounded)}; give --range {unbounded[0]}=LO,HI or --default-range LO,HI"
        )
    return _file(benchmark, listing.lines())


def _narrowed(name: str, bounds: Interval, ranges: Ranges, single: bool) -> Interval:
    if bounds[0] > bounds[1]:
        raise Inexpressible(f"its precondition admits no value of {show(name)}")
    bounds = intersect(bounds, ranges.named.get(name, UNBOUNDED))
    if not all(map(math.isfinite, bounds)):
        bounds = intersect(bounds, ranges.default)
    if single and all(map(math.isfinite, bounds)):
        bounds = intersect(bounds, (-_LARGEST_F32, _LARGEST_F32))
    if bounds[0] > bounds[1]:
        raise Inexpressible(f"its precondition admits no value of {show(name)} in the range given")
    return bounds


def _declare(listing: Listing, name: str, bounds: Interval, whole: bool) -> None:
    lo, hi = bounds
    if whole and math.isfinite(lo) and math.isfinite(hi):
        lo, hi = float(math.ceil(lo)), float(math.floor(hi))
    if lo == hi:
        listing.add(f"let {name} = {number(lo).text}", defines=name)
    else:
        unit, scale = " : count" if whole else "", " log" if lo > 0 and hi / lo >= LOG_RATIO else ""
        listing.add_root(f"input {name}{unit} in [{number(lo).text}, {number(hi).text}]{scale}")


def _file(benchmark: Benchmark, statements: list[str]) -> str:
    notes = ["Imported from FPCore."]
    notes += [show(benchmark.properties[key]) for key in (":description",) if key in benchmark.properties]
    notes += [f"Cites {show(benchmark.properties[key])}." for key in (":cite",) if key in benchmark.properties]
    if "}" in statements:
        notes.append(f"A `while` has no cap. Raise the {PASS_LIMIT} below if a loop needs more passes.")
    title = benchmark.name.replace("\\", "\\\\").replace('"', '\\"')
    lines = [f"# {line}" for note in notes for line in textwrap.wrap(note, 100)]
    lines += [
        f'model {Translation(benchmark.name).model_name} "{title}" {{',
        *(f"  {line}" for line in statements),
        "}",
    ]
    return "\n".join(lines) + "\n"
