"""The points that a scan probes, as far as the ranges alone decide them."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby, product

import numpy as np

from aporia.execute.executor import Floats
from aporia.frontends.python.guest.meanings import LONGITUDE
from aporia.ir.elements import read_whole
from aporia.scan.merit import LIMIT
from aporia.scan.ranges import Guess

_DECADES_IN_PAIRS = (-16, -8, -5, -3, -2, 2, 3, 5, 8)
_MOST_IN_PAIRS, _SCATTERED, _CONSTANT_VECTORS = 1200, 192, 24


def base_of(guesses: Sequence[Guess]) -> Floats:
    return np.array([guess.base for guess in guesses])


def along_lines(guesses: Sequence[Guess], lines: Sequence[Floats]) -> Iterator[Floats]:
    for index, line in enumerate(lines):
        points = np.tile(base_of(guesses), (len(line), 1))
        points[:, index] = line
        yield points


def spread(guess: Guess, shares: Floats) -> list[float]:
    """Round values across the ordinary range."""
    if guess.range.scale == "log":
        values = guess.lo * (guess.hi / guess.lo) ** shares
    else:
        values = guess.lo + (guess.hi - guess.lo) * shares
    typed = np.round(values) if guess.is_whole else [float(f"{each:.2g}") for each in values]
    return list(np.clip(typed, guess.lo, guess.hi).tolist())


def scattered(guesses: Sequence[Guess]) -> Floats:
    """Over the ordinary ranges. Inputs that are named alike, as `lat1` and `lat2`, are often equal or opposite."""
    random = np.random.default_rng(0)
    points = np.column_stack([spread(guess, random.random(_SCATTERED)) for guess in guesses])
    first_of_stem: dict[tuple[str, str], int] = {}
    for index, guess in enumerate(guesses):
        name, _, element = guess.name.partition("[")
        stem = "" if element else name.rstrip("0123456789").removesuffix("_a").removesuffix("_b")
        first = first_of_stem.setdefault((stem, element), index)
        points[::3, index] = points[::3, first]
        if first != index:
            others = points[1::3, first]
            points[1::3, index] = others - np.copysign(180, others) if guess.kind.name == LONGITUDE.name else -others
    return points


def in_pairs(guesses: Sequence[Guess]) -> Floats:
    choices = []
    for guess in guesses:
        values = [guess.lo, guess.hi, *spread(guess, np.array([0.25, 0.75]))]
        if not guess.is_whole:
            values += [float(f"{(guess.base or 1) * 10.0**decade:.0e}") for decade in _DECADES_IN_PAIRS]
        choices.append(np.array(values)[guess.oddness(np.array(values), True) <= LIMIT].tolist())
    pairs = combinations(range(len(guesses)), 2)
    moves = [(pair, values) for pair in pairs for values in product(choices[pair[0]], choices[pair[1]])]
    kept = np.random.default_rng(0).permutation(len(moves))[:_MOST_IN_PAIRS].tolist()
    points = np.tile(base_of(guesses), (len(kept), 1))
    for row, (pair, values) in enumerate(moves[each] for each in kept):
        points[row, pair] = values
    return points


def special_arrays(guesses: Sequence[Guess]) -> Floats:
    """The base, with one array constant, along an axis or an identity; or with two equal, parallel or opposite."""
    base, groups = base_of(guesses), groupby(range(len(guesses)), lambda index: read_whole(guesses[index].name))
    arrays = [places for _, group in groups if len(places := list(group)) > 1]
    changes = []
    for places in arrays:
        size = len(places)
        if "," in guesses[places[0]].name:
            side = math.isqrt(size)
            specials = [np.eye(side).ravel()] if side * side == size else []
        else:
            constants = spread(guesses[places[0]], np.linspace(0.1, 0.9, _CONSTANT_VECTORS))
            specials = [*np.eye(size), *-np.eye(size), *np.outer(constants, np.ones(size))]
        changes += [(places, each) for each in (np.zeros(size), *specials)]
    for first, second in combinations(arrays, 2):
        if len(first) == len(second):
            changes += [(second, factor * base[first]) for factor in (1, -1, 2, -2, 10)]
    points = np.tile(base, (len(changes), 1))
    for row, (places, values) in enumerate(changes):
        points[row, places] = values
    return points
