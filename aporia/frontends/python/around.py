"""Makes a model of a function that was lifted around its compiled calls."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from aporia.frontends.python.guest.failure import Failure
from aporia.frontends.python.guest.lifting.instructions import (
    Assign,
    Compute,
    If,
    Instruction,
    Listing,
    LoadConstant,
    NotLifted,
)
from aporia.frontends.python.guest.lifting.sealing import short_name
from aporia.frontends.python.guest.results import for_outputs
from aporia.frontends.python.lowering import lower
from aporia.frontends.real import Around, Obstacle, RealFunction, SourceFiles
from aporia.ir.model import Input, Variable
from aporia.source.spans import NOWHERE

_FIRST_FREE_REGISTER = 10**9  # more than any lift has used


def around(real: RealFunction, answer: Mapping[str, Any], files: SourceFiles) -> Around:
    """`real` supplies the model's outputs, and `answer` is the guest's. Raises `Obstacle`."""
    listing, outputs, first = Listing.from_json(answer["lifted"]), list(real.outputs or ()), len(real.inputs)
    files.add(listing.sources)
    named = [(f"returned {name}", NOWHERE) for name in outputs] + [("is followed", NOWHERE)]
    for index, ((function, *_), _, place) in enumerate(answer["slots"]):
        named.append((f"number {index + 1} from {short_name(function)}", files.span(place)))
    named += [(f"spare {index}", NOWHERE) for index in range(len(answer["slots"]), answer["supplied"])]
    stand_ins = tuple(Input(name, "", "real", -1.0, 1.0, span) for name, span in named)
    try:
        guarded = _where_followed(listing, outputs, answer["given"], first)
        model = lower(guarded, (*real.inputs, *stand_ins), real.precision, files.file_of)
    except (NotLifted, Failure) as refusal:
        raise Obstacle(str(refusal)) from None
    supplied = tuple(Variable(name, "output", first + at, span) for at, (name, span) in enumerate(named))
    calls = {(short_name(site[0]), files.span(place)): None for site, _, place in answer["slots"]}
    return Around(real, replace(model, inputs=real.inputs, outputs=supplied), tuple(calls))


def _where_followed(listing: Listing, outputs: list[str], given_names: list[str], first: int) -> Listing:
    """Its whole body goes into one arm. The other gives what the real function returned."""
    returned = {each.name: each for each in listing.results if each.name not in given_names}
    given = [each for each in listing.results if each.name in given_names]
    registers = count(_FIRST_FREE_REGISTER)
    one, is_followed = next(registers), next(registers)
    own = for_outputs(returned, outputs)
    results = [each._replace(name=name, register=next(registers)) for each, name in zip(own, outputs, strict=True)]
    followed = [Assign(new.register, old.register, None) for new, old in zip(results, own, strict=True)]
    otherwise: list[Instruction] = [Assign(each.register, first + at, None) for at, each in enumerate(results)]
    body: list[Instruction] = [
        LoadConstant(one, 1.0, None),
        Compute(is_followed, "eq", [first + len(outputs), one], None),
        If(is_followed, [*listing.body, *followed], otherwise, None),
    ]
    return replace(listing, body=body, results=[*results, *given])
