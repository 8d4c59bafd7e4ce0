"""Seeded models with small failing regions and their truth: the search cannot have been tuned to any one of them.

`python -m aporia.bench.needles FOLDER [SEED]` writes one of each kind as a corpus.
"""

import json
import math
import random
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from aporia.bench.truth import TrueBoundary, TrueRegion, Truth
from aporia.records import record


@record
class Needle:
    name: str
    source: str
    truth: Truth


def generate(kind: str, seed: int) -> Needle:
    """The same kind and seed always give the same model."""
    design = KINDS[kind](random.Random(f"{kind}/{seed}"))
    name = f"{kind}_{seed}"
    source = f"model {name} {{\n" + "".join(f"  {line}\n" for line in design.lines) + "}\n"
    truth = Truth(
        fault="needle",
        derivation="The model is built from its regions.",
        regions=tuple(design.regions),
        boundaries=tuple(design.boundaries),
    )
    return Needle(name, source, truth)


def write_corpus(folder: Path, needles: Iterable[Needle]) -> None:
    names = []
    for needle in needles:
        entry = folder / "needles" / needle.name
        entry.mkdir(parents=True, exist_ok=True)
        (entry / "model.ap").write_text(needle.source, encoding="utf-8")
        truth = needle.truth.model_dump_json(indent=2, by_alias=True, exclude_none=True)
        (entry / "truth.json").write_text(truth + "\n", encoding="utf-8")
        names.append(needle.name)
    registry = {"schema": "aporia.corpus/1", "families": [{"name": "needles", "entries": names}]}
    (folder / "registry.json").write_text(json.dumps(registry, indent=2) + "\n", encoding="utf-8")


@record
class _Design:
    lines: list[str]
    regions: list[TrueRegion]
    boundaries: list[TrueBoundary]


@record
class _Well:
    """An input, and the stretch of it that fails."""

    name: str
    lo: float
    hi: float
    centre: float
    radius: float
    suffix: str = ""

    @property
    def declaration(self) -> str:
        return f"input {self.name} in [{self.lo}, {self.hi}]{self.suffix}"

    @property
    def offset(self) -> str:
        """From -1 to 1 across the well."""
        return f"(({self.name} {'-' if self.centre >= 0 else '+'} {abs(self.centre)}) / {self.radius})"

    @property
    def bounds(self) -> tuple[float, float]:
        return self.centre - self.radius, self.centre + self.radius

    @property
    def edges(self) -> list[TrueBoundary]:
        return [TrueBoundary(axis=self.name, at=edge, tolerance=self.radius / 5) for edge in self.bounds]


def _rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def _off_centre(rng: random.Random) -> float:
    """A position on an axis that is clear of its ends and its middle, which a search tries first."""
    return 0.5 + rng.choice((-1, 1)) * rng.uniform(0.08, 0.38)


def _well(rng: random.Random, name: str, share: float) -> _Well:
    """A range of random place and scale, with a well that takes about this share of it."""
    width = _rounded(10 ** rng.uniform(-1, 3))
    lo = _rounded(width * rng.uniform(-1, 0.5))
    centre = _rounded(lo + width * _off_centre(rng), 9)
    return _Well(name, lo, _rounded(lo + width, 9), centre, _rounded(width * share * rng.uniform(0.4, 0.6)))


def _box(*wells: _Well, where: str = "") -> TrueRegion:
    return TrueRegion(axes={well.name: well.bounds for well in wells}, where=where)


def _largest(terms: list[str]) -> str:
    return terms[0] if len(terms) == 1 else f"max({terms[0]}, {_largest(terms[1:])})"


def _outside_box(wells: list[_Well]) -> list[str]:
    return [f"let distance = {_largest([f'abs{well.offset}' for well in wells])}", "require distance > 1"]


def _square(rng: random.Random, dimensions: int, volume: float) -> _Design:
    wells = [_well(rng, name, volume ** (1 / dimensions)) for name in "xyz"[:dimensions]]
    lines = [well.declaration for well in wells] + _outside_box(wells)
    return _Design(lines, [_box(*wells)], [edge for well in wells for edge in well.edges])


def _round(rng: random.Random, dimensions: int, volume: float) -> _Design:
    wells = [_well(rng, name, volume ** (1 / dimensions)) for name in "xyz"[:dimensions]]
    squares = " + ".join(f"{well.offset}^2" for well in wells)
    lines = [*(well.declaration for well in wells), f"let distance = sqrt({squares})", "require distance > 1"]
    return _Design(lines, [_box(*wells, where=f"{squares} <= 1")], wells[0].edges if dimensions == 1 else [])


def _nan_gap(rng: random.Random) -> _Design:
    well = _well(rng, "x", 1e-5)
    root = rng.choice([f"sqrt({well.offset}^2 - 1)", f"ln(abs{well.offset} - 1)", f"asin(1 / {well.offset})"])
    return _Design([well.declaration, f"let y = {root}"], [_box(well)], well.edges)


def _spike(rng: random.Random, dimensions: int, volume: float) -> _Design:
    """The result is the same to the last bit everywhere but within six radii of the spike."""
    wells = [_well(rng, name, volume ** (1 / dimensions)) for name in "xy"[:dimensions]]
    squares = " + ".join(f"{well.offset}^2" for well in wells)
    lines = [*(well.declaration for well in wells), f"let height = 1 + exp(1 - ({squares}))", "require height < 2"]
    return _Design(lines, [_box(*wells, where=f"{squares} <= 1")], wells[0].edges if dimensions == 1 else [])


def _two_sizes(rng: random.Random, dimensions: int, small_share: float) -> _Design:
    """One rule fails in a wide well and in a narrow one, which is mirrored through the middle of the domain."""
    wide = [_well(rng, name, 0.12) for name in "xy"[:dimensions]]
    narrow = [
        _Well(
            well.name,
            well.lo,
            well.hi,
            _rounded(well.lo + well.hi - well.centre + rng.uniform(-0.1, 0.1) * well.radius, 9),
            _rounded((well.hi - well.lo) * small_share / 2),
        )
        for well in wide
    ]
    first, second = (_largest([f"abs{well.offset}" for well in wells]) for wells in (wide, narrow))
    lines = [*(well.declaration for well in wide), f"let distance = min({first}, {second})", "require distance > 1"]
    return _Design(lines, [_box(*wide), _box(*narrow)], wide[0].edges + narrow[0].edges)


def _few_matter(rng: random.Random, inputs: int) -> _Design:
    """Every input feeds a result, and two decide the rule."""
    wells = [_well(rng, f"x{index}", 0.03) for index in range(inputs)]
    deciding = rng.sample(wells, 2)
    load = " + ".join(f"{well.name}^2" for well in wells)
    lines = [*(well.declaration for well in wells), f"let load = 1 + {load}", *_outside_box(deciding)]
    return _Design(lines, [_box(*deciding)], [edge for well in deciding for edge in well.edges])


def _log_axis(rng: random.Random) -> _Design:
    first, decades = rng.randint(-12, -2), rng.randint(8, 16)
    centre = _rounded(10 ** (first + decades * _off_centre(rng)), 6)
    well = _Well("x", float(f"1e{first}"), float(f"1e{first + decades}"), centre, _rounded(centre / 100), " log")
    return _Design([well.declaration, *_outside_box([well])], [_box(well)], well.edges)


def _count_axis(rng: random.Random) -> _Design:
    """Three neighbouring counts out of thousands fail, on part of a real axis."""
    top = rng.randint(2000, 9000)
    count, real = _Well("n", 1, top, round(top * _off_centre(rng)), 1.5), _well(rng, "x", 0.1)
    lines = [f"input n : count in [1, {top}]", real.declaration, *_outside_box([count, real])]
    region = TrueRegion(axes={"n": (count.centre - 1, count.centre + 1), "x": real.bounds})
    return _Design(lines, [region], real.edges)


def _choice_axis(rng: random.Random) -> _Design:
    """Only one of six modes has a well."""
    modes = sorted(rng.sample(range(1, 40), 6))
    faulty, well = rng.choice(modes[1:-1]), _well(rng, "x", 2e-3)
    lines = [
        f"input mode in {{{', '.join(map(str, modes))}}}",
        well.declaration,
        f"let distance = if mode == {faulty} then abs{well.offset} else 1 + mode",
        "require distance > 1",
    ]
    return _Design(lines, [TrueRegion(axes={"mode": (faulty, faulty), "x": well.bounds})], well.edges)


def _slab(rng: random.Random, dimensions: int, thickness: float) -> _Design:
    """A thin layer that lies along no axis."""
    wells = [_well(rng, name, thickness) for name in "xyz"[:dimensions]]
    weights = [rng.choice((-1, 1)) * rng.uniform(0.5, 1) for _ in wells]
    length = math.hypot(*weights)
    across = " + ".join(f"{well.offset} * {weight / length:.3f}" for well, weight in zip(wells, weights, strict=True))
    lines = [*(well.declaration for well in wells), f"require abs({across}) > 1"]
    return _Design(lines, [TrueRegion(where=f"abs({across}) <= 1")], [])


KINDS: dict[str, Callable[[random.Random], _Design]] = {
    "square_1d": partial(_square, dimensions=1, volume=1e-4),
    "square_2d": partial(_square, dimensions=2, volume=1e-3),
    "square_3d": partial(_square, dimensions=3, volume=1e-3),
    "round_1d": partial(_round, dimensions=1, volume=1e-6),
    "round_2d": partial(_round, dimensions=2, volume=1e-3),
    "round_3d": partial(_round, dimensions=3, volume=1e-3),
    "nan_gap": _nan_gap,
    "spike_1d": partial(_spike, dimensions=1, volume=1e-4),
    "spike_2d": partial(_spike, dimensions=2, volume=1e-4),
    "two_sizes_1d": partial(_two_sizes, dimensions=1, small_share=2e-4),
    "two_sizes_2d": partial(_two_sizes, dimensions=2, small_share=5e-3),
    "few_of_8": partial(_few_matter, inputs=8),
    "few_of_20": partial(_few_matter, inputs=20),
    "log_axis": _log_axis,
    "count_axis": _count_axis,
    "choice_axis": _choice_axis,
    "slab_2d": partial(_slab, dimensions=2, thickness=0.02),
    "slab_3d": partial(_slab, dimensions=3, thickness=0.05),
}

if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]), [generate(kind, int(sys.argv[2]) if sys.argv[2:] else 1) for kind in KINDS])
