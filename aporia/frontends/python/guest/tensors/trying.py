"""Tries a change to code that takes tensors, by really calling the old and the new version.

The calls go outside the ranges, into other dtypes, along batch axes and to other values of the other parameters.
Wherever the old result was right, the new one must have the same dtype, shape, values and gradient.
"""

import contextlib
import copy
import inspect
import itertools
import sys
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..failure import describe
from ..trying.versions import Versions
from .runs import Element, Run, returned_numbers

# Two values agree within this share of 1 plus their size.
_TOLERANCES = {"float64": 1e-7, "float32": 1e-3, "float16": 0.03, "bfloat16": 0.2}
_SCALES = (1.0, -1.0, 10.0, -10.0, 1e-3, 0.0)
_MOST_ROWS = 6


class Variant(NamedTuple):
    row: int
    scale: float
    dtype: str = ""  # empty for the inputs' own
    batch: tuple[int, ...] = ()
    options: tuple[tuple[str, Any], ...] = ()


class Result(NamedTuple):
    kinds: list[tuple[str, str]]  # the name of each number, which tells the shape, and its dtype
    values: Any
    gradient: Any  # None if asking for it raises


def try_change(
    module: ModuleType, run: Run, points: Sequence[Mapping[str, Any]], texts: Mapping[str, str], is_optional: bool
) -> dict[str, Any]:
    """`module` is that of the framework. `points` are plain values of the inputs.

    If it `is_optional`, no call is made of a function that does not reach the changed code.
    """
    versions, caller = Versions(texts), _Caller(module, run, points[:_MOST_ROWS])
    is_reached = caller.reaches({function.__code__ for function in versions.edited})
    variants = list(caller.variants()) if is_reached else []
    results: dict[str, dict[Variant, Result | str]] = {}
    with warnings.catch_warnings(record=True), np.errstate(all="ignore"):
        for version in ("old", "new") if variants else ():
            module.forget_traces()
            with versions.using(version):
                results[version] = {variant: caller.result(variant) for variant in variants}
        made = [variant for variant in variants if isinstance(results["old"][variant], Result)]
        objections = (f"{caller.shown(each)} {text}" for each in made if (text := _objection(each, **results)))
        objection = next(objections, "") if made or is_optional else "no call was seen to reach the changed code"
    kinds = [*(each.dtype for each in made), *("batches" for each in made if each.batch)]
    return {
        "calls": len(made),
        "varied": [*run.inputs, *dict.fromkeys(name for each in made for name, _ in each.options)],
        "kinds": list(filter(None, dict.fromkeys(kinds))),
        "objection": objection,
    }


def _objection(variant: Variant, old: Mapping[Variant, Any], new: Mapping[Variant, Any]) -> str:
    before, after = old[variant], new[variant]
    if isinstance(after, str):
        return f"would raise {after}"
    if before.kinds != after.kinds:
        return "would give another shape or dtype"
    if before.gradient is not None and after.gradient is None:
        return "would have no gradient"
    tolerance = max((_TOLERANCES.get(dtype, 0.0) for _, dtype in before.kinds), default=0.0)
    tolerance = max(tolerance, _TOLERANCES.get(variant.dtype, 0.0))
    wider = [
        each for dtype in ("float64", "float32") if isinstance(each := old.get(variant._replace(dtype=dtype)), Result)
    ]
    for part in (
        ("values", "gradient") if np.isfinite(before.values).all() and before.gradient is not None else ("values",)
    ):
        was, now = getattr(before, part), getattr(after, part)
        truth = getattr(wider[0], part) if wider else None
        was_right = np.isfinite(was) & (truth is None or np.isclose(was, truth, tolerance / 4, tolerance / 4))
        is_broken = was_right & ~np.isclose(now, was, tolerance, tolerance)
        if is_broken.any():
            return f"would have {now[is_broken][0]:.6g} for {was[is_broken][0]:.6g} in its {part}"
    return ""


class _Caller:
    def __init__(self, module: ModuleType, run: Run, points: Sequence[Mapping[str, Any]]) -> None:
        self._module, self._run, self._points = module, run, points

    def variants(self) -> Iterator[Variant]:
        lengths = {size for spec in self._run.inputs.values() for size in spec["shape"][-1:]}
        # A batch as long as a row hides a missing `keepdim` from broadcasting.
        batches = [(2,), *((size,) for size in lengths - {2})]
        for row, scale in itertools.product(range(len(self._points)), _SCALES):
            yield Variant(row, scale)
            yield from (Variant(row, scale, dtype) for dtype in self._module.dtypes())
            if scale == 1:
                yield from (Variant(row, scale, batch=batch) for batch in batches)
                yield from (Variant(row, scale, options=(option,)) for option in self._options())

    def reaches(self, codes: Collection[CodeType]) -> bool:
        seen: set[CodeType] = set()
        self._module.forget_traces()
        sys.setprofile(lambda frame, *_: seen.add(frame.f_code))
        try:
            for point in self._points:
                with contextlib.suppress(Exception):
                    self._run.result(point, lambda _, value: value)
        finally:
            sys.setprofile(None)
        return not seen.isdisjoint(codes)

    def result(self, variant: Variant) -> Result | str:
        """Or what it raises."""
        run, values = copy.copy(self._run), self._values(variant)
        run.options = dict(variant.options)
        if variant.dtype:
            run.convert = lambda value: self._module.converted(value, variant.dtype)
        try:
            found = returned_numbers(run.result(values, lambda _, value: value), self._module.is_tensor)
            numbers = {name: each for name, each in found.items() if isinstance(each, Element)}
            lists = {id(each.tensor): np.array(each.tensor.tolist(), float) for each in numbers.values()}
        except Exception as error:
            return describe(error)
        kinds = [(name, str(each.tensor.dtype).removeprefix("torch.")) for name, each in numbers.items()]
        result = np.array([lists[id(each.tensor)][each.position] for each in numbers.values()])
        run.gradient_of = list(numbers)
        try:
            return Result(kinds, result, np.concatenate(list(self._module.real_gradients(run, values).values())))
        except Exception:
            return Result(kinds, result, None)

    def shown(self, variant: Variant) -> str:
        given = {name: np.asarray(value).tolist() for name, value in self._values(variant).items()} | dict(
            variant.options
        )
        arguments = ", ".join(f"{name}={value}" for name, value in given.items())
        return f"{self._run.function.__name__}({arguments}){variant.dtype and f' in {variant.dtype}'}"

    def _values(self, variant: Variant) -> dict[str, Any]:
        values = {}
        for name, value in self._points[variant.row].items():
            if variant.batch and name in self._run.tensor_inputs and "." not in name:
                value = np.array(
                    [self._points[(variant.row + at) % len(self._points)][name] for at in range(*variant.batch)]
                )
            values[name] = (
                value if self._run.is_whole(name) or variant.scale == 1 else np.multiply(value, variant.scale)
            )
        return values

    def _options(self) -> Iterator[tuple[str, Any]]:
        for name, parameter in inspect.signature(self._run.function).parameters.items():
            default = parameter.default
            if name not in self._run.inputs and type(default) in (bool, int, float):
                others = {bool: [not default], int: [0, default + 1], float: [default * 2, 0.5]}[type(default)]
                yield from ((name, other) for other in others if other != default)
