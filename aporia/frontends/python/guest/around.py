"""Lifts a function around its compiled calls, which takes turns with real runs that show what those return."""

import contextlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from .lifting.instructions import Listing, NotLifted
from .lifting.lifter import lift
from .lifting.sealing import Sealer, Site, Unsealed
from .lifting.staging import Staging
from .preparing import Preparer
from .sealed_calls import Recorder, places_of

_MOST_SEALED = 6
# The input that holds the numbers which real runs supply. No parameter can have this name.
_SUPPLIED = "(supplied)"


def lift_around(
    function: Callable[..., Any], preparer: Preparer, call: Mapping[str, Any], runs: Sequence[Callable[[], Any]]
) -> dict[str, Any]:
    """Each of the `runs` calls the real function at a point. Raises `NotLifted`.

    The listing's inputs are followed by one for each output, then one more, and then one for each of the `slots`. Its
    results are followed by the `given` numbers.
    """
    places_of.cache_clear()  # a notebook may have given a function a new name since
    sealed: list[str] = []
    recorders: list[Recorder] = []
    count = 0
    while len(sealed) <= _MOST_SEALED:
        sealer = Sealer(sealed, partial(_sample, recorders))
        try:
            listing = _lifted(function, preparer, call, sealer, count)
        except Unsealed as found:
            sealed.append(found.function)
            recorders = [_recorded(sealed, run) for run in runs]
            continue
        if not sealer.slots:
            break
        if len(sealer.slots) <= count:
            slots = [[list(slot.site), slot.position, slot.place] for slot in sealer.slots]
            about = {"functions": sealed, "slots": slots, "supplied": count, "given": list(sealer.given)}
            return {"lifted": listing.to_json(), **about}
        count = len(sealer.slots)
    raise NotLifted("it is not a few compiled calls that stop the lifting")


def _lifted(
    function: Callable[..., Any], preparer: Preparer, call: Mapping[str, Any], sealer: Sealer, count: int
) -> Listing:
    plain, reserved = preparer.staging(call["units"]), len(call["outputs"]) + 1

    def arguments(values: Mapping[str, Any], *rest: Any) -> dict[str, Any]:
        sealer.begin(values[_SUPPLIED][reserved:])
        return plain.arguments({name: value for name, value in values.items() if name != _SUPPLIED}, *rest)

    def converted(results: Mapping[str, Any], call: Callable[..., Any]) -> Mapping[str, Any]:
        return {**plain.converted(results, call), **sealer.given}

    staging: Staging = plain._replace(arguments=arguments, converted=converted, intercept=sealer.intercept)
    inputs = [*call["inputs"], {"name": _SUPPLIED, "shape": [reserved + count], "container": "list"}]
    return lift(function, inputs, preparer.constants, call["precision"], staging, call["affordable"])


def _recorded(sealed: Sequence[str], run: Callable[[], Any]) -> Recorder:
    recorder = Recorder(tuple(sealed))
    with contextlib.suppress(Exception), warnings.catch_warnings(), recorder.recording():
        warnings.simplefilter("ignore")
        run()
    return recorder


def _sample(recorders: Sequence[Recorder], site: Site) -> Any:
    return next((value for each in recorders if (value := each.value_at(site)) is not None), None)
