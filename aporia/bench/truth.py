"""What a corpus entry declares about itself: the contents of `truth.json`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from aporia.bench.stored import Stored
from aporia.ir.model import Target

Code = Literal[
    "rule-violated", "non-finite", "relation-broken", "inaccurate", "no-convergence", "step-limit", "raised", "anomaly"
]
# What a region without a `code` means.
DEFAULT_CODES: tuple[Code, ...] = ("rule-violated", "non-finite")


class TrueRegion(Stored):
    reason: str = ""
    axes: dict[str, tuple[float, float]] = Field(default_factory=dict)  # bounds included; an unnamed axis is whole
    where: str = ""
    code: Code | None = None

    @property
    def codes(self) -> tuple[Code, ...]:
        return (self.code,) if self.code else DEFAULT_CODES

    @model_validator(mode="after")
    def _bounds_ascend(self) -> Self:
        for name, (lo, hi) in self.axes.items():
            if lo > hi:
                raise ValueError(f"the bounds of `{name}` are in the wrong order")
        return self


class TrueBoundary(Stored):
    axis: str
    at: float
    tolerance: float = Field(ge=0)  # in the axis's units


class Truth(Stored):
    format: Literal["aporia.truth/1", "aporia.truth/2"] = Field(default="aporia.truth/2", alias="schema")
    fault: str
    derivation: str = ""
    regions: tuple[TrueRegion, ...] = ()
    boundaries: tuple[TrueBoundary, ...] = ()
    control: bool = False  # has no fault
    static: bool = False  # must be refused before it runs
    curved: bool = False  # the regions lie inside the real one
    degenerate: bool = False  # the regions have no volume
    scattered: bool = False  # failing and passing points alternate inside the regions
    target: Target = "strict"  # the arithmetic under which all this is so

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.control + self.static + bool(self.regions) != 1:
            raise ValueError("an entry has exactly one of `regions`, `control: true` and `static: true`")
        return self
