"""Writes FPCore benchmarks as Aporia models."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace

from aporia.frontends.fpcore.code import (
    TEXT_LIMIT,
    Expression,
    Listing,
    TextTooLong,
    Value,
    elements,
    identifier,
    mapped,
    number,
    shaped,
)
from aporia.frontends.fpcore.expressions import PASS_LIMIT, Callees, Translator, only
from aporia.frontends.fpcore.ranges import UNBOUNDED, Bounds, intersect, inward, split_precondition
from aporia.frontends.fpcore.reader import (
    INTEGER,
    Benchmark,
    Inexpressible,
    arguments_of,
    brief,
    literal,
    precision_in,
    show,
    widest,
)
from aporia.frontends.printing import Strength
from aporia.ir.elements import element_names
from aporia.ir.formats import FORMATS
from aporia.ir.limits import INPUT_LIMIT
from aporia.records import record

# Even sampling of a positive range this wide would give its lowest decade under 1% of the points.
LOG_RATIO = 1000


@record
class GivenRanges:
    """What the user adds to the preconditions."""

    named: Mapping[str, Bounds] = field(default_factory=dict)  # narrows every input of that name
    default: Bounds = UNBOUNDED  # narrows each input that is still unbounded


@record
class Translation:
    name: str  # the benchmark's
    source: str = ""
    skipped: str = ""  # why there is no source

    @property
    def model_name(self) -> str:
        return identifier(self.name.lower())


def translate(benchmarks: Sequence[Benchmark], ranges: GivenRanges) -> Iterator[Translation]:
    earlier: dict[str, Benchmark | None] = {}
    for benchmark in benchmarks:
        is_too_large = False
        try:
            yield Translation(benchmark.name, _source(benchmark, ranges, earlier))
        except Inexpressible as reason:
            is_too_large = isinstance(reason, TextTooLong)
            yield Translation(benchmark.name, skipped=str(reason))
        earlier[benchmark.identifier] = None if is_too_large else benchmark


def argument_names(benchmark: Benchmark) -> list[str]:
    """All that a range may be given for: the arguments, and the sizes of those that are tensors."""
    try:
        arguments = arguments_of(benchmark)
        return [name for each in arguments for name in (each.name, *each.sizes) if literal(name) is None]
    except Inexpressible:
        return []


def _source(benchmark: Benchmark, ranges: GivenRanges, earlier: Callees) -> str:
    if benchmark.tokens > TEXT_LIMIT:
        raise TextTooLong
    arguments, listing = arguments_of(benchmark), Listing()
    precision, wide = precision_in(benchmark.properties, "f64"), widest(benchmark, earlier)
    if len({each.name for each in arguments}) < len(arguments):
        raise Inexpressible("its arguments must have different names")
    if wide != "f64":
        listing.add_root(f"precision {wide}")
    stated, assumptions = split_precondition(benchmark.properties.get(":pre", "TRUE"), argument_names(benchmark))
    names = {each.name: listing.fresh(each.name) for each in arguments}
    sizes = {size: _size(size, stated, ranges) for each in arguments for size in each.sizes}
    scope: dict[str, Value] = {size: number(float(length)) for size, length in sizes.items()}
    precisions, bounds = {each.name: precision_in(each.properties, precision) for each in arguments}, {}
    for each in arguments:
        own, shape = precisions[each.name], [sizes[size] for size in each.sizes]
        bounds[each.name] = _narrowed(each.name, stated[each.name], ranges, own, wide)
        scope[each.name] = _declare(listing, names[each.name], shape, bounds[each.name], own == INTEGER, wide)

    translator = Translator(listing, wide, precision, earlier)
    for name in (name for name, own in precisions.items() if own not in (wide, INTEGER)):
        with translator.context(precisions[name]):
            scope[name] = translator.bind(f"{name}_{precisions[name]}", mapped(scope[name], translator.rounded))
    with translator.context(wide):
        for assumption in assumptions:
            listing.add_root(f"assume {translator.condition(assumption, scope).text}")
    results = elements(translator.value(only(benchmark.body), scope))
    if any(result.is_truth for result in results):
        raise Inexpressible("its result is a condition, not a number")
    for result in results:
        listing.add_root(f"let {listing.fresh('result')} = {result.text}")
    # Last, so that the user is asked for a range only when one would help.
    if unbounded := [show(name) for name in bounds if not all(map(math.isfinite, bounds[name]))]:
        raise Inexpressible(
            f"no finite range for {', '.join(unbounded)}; give --range {unbounded[0]}=LO,HI or --default-range LO,HI"
        )
    return _file(benchmark, listing.lines())


def _size(size: str, stated: Mapping[str, Bounds], ranges: GivenRanges) -> int:
    written = literal(size)
    lo, hi = intersect(stated[size], ranges.named.get(size, UNBOUNDED)) if written is None else (written, written)
    if lo != hi or not 1 <= lo <= INPUT_LIMIT or lo % 1:
        advice = f"; give --range {show(size)}=3,3 for a size of 3" if written is None else ""
        raise Inexpressible(
            f"the size {brief(size)} of a tensor must be one whole number up to {INPUT_LIMIT:,}{advice}"
        )
    return int(lo)


def _narrowed(name: str, stated: Bounds, ranges: GivenRanges, precision: str, wide: str) -> tuple[float, float]:
    format = FORMATS[wide if precision == INTEGER else precision]
    bounds: Bounds = inward(stated, format)
    if stated[0] > stated[1] or bounds[0] > bounds[1]:
        raise Inexpressible(f"its precondition admits no value of {show(name)}")
    bounds = intersect(bounds, ranges.named.get(name, UNBOUNDED))
    if not all(map(math.isfinite, bounds)):
        bounds = intersect(bounds, ranges.default)
    lo, hi = map(float, bounds)
    if math.isfinite(lo) and math.isfinite(hi):
        lo, hi = max(lo, -format.largest), min(hi, format.largest)
        lo, hi = (float(math.ceil(lo)), float(math.floor(hi))) if precision == INTEGER else (lo, hi)
    if lo > hi:
        raise Inexpressible(f"its precondition admits no value of {show(name)} in the range given")
    return lo, hi


def _declare(
    listing: Listing, name: str, shape: list[int], bounds: tuple[float, float], whole: bool, wide: str
) -> Value:
    (lo, hi), (first, last) = bounds, (number(FORMATS[wide].shortest(bound)) for bound in bounds)
    if math.prod(shape) > INPUT_LIMIT:
        raise Inexpressible(f"`{name}` has over {INPUT_LIMIT:,} elements")
    if lo == hi and not shape:
        listing.add(f"let {name} = {first.text}", defines=name)
        return replace(first, text=name, binding=Strength.ATOM)
    unit, scale = " : count" if whole else "", " log" if lo > 0 and hi / lo >= LOG_RATIO else ""
    listing.add_root(f"input {name}{shape or ''}{unit} in [{first.text}, {last.text}]{scale}")
    names = element_names(name, tuple(shape)) if shape else [name]
    return shaped([Expression(each, may_be_nan=False, is_whole=whole) for each in names], shape)


def _file(benchmark: Benchmark, statements: list[str]) -> str:
    notes = ["Imported from FPCore."]
    notes += [show(benchmark.properties[key]) for key in (":description",) if key in benchmark.properties]
    notes += [f"Cites {show(benchmark.properties[key])}." for key in (":cite",) if key in benchmark.properties]
    if any(f"loop {PASS_LIMIT} until" in line for line in statements):
        notes.append(f"A `while` has no cap. Raise the {PASS_LIMIT} below if a loop needs more passes.")
    title = benchmark.name.replace("\\", "\\\\").replace('"', '\\"')
    lines = [f"# {line}" for note in notes for line in textwrap.wrap(note, 100)]
    lines += [
        f'model {Translation(benchmark.name).model_name} "{title}" {{',
        *(f"  {line}" for line in statements),
        "}",
    ]
    return "\n".join(lines) + "\n"
