"""Fits guessed ranges to the function itself: to where it works, and to its own tests of its inputs."""

import math
from dataclasses import replace

import numpy as np

from aporia.execute.executor import Bools, Floats
from aporia.frontends.python.guest.meanings import Kind
from aporia.ir import model as ir
from aporia.scan.merit import LIMIT, Merit
from aporia.scan.places import along_lines, base_of, scattered
from aporia.scan.ranges import Guess
from aporia.scan.runner import Runner

# So many random points are tried in search of one at which the function works.
_TRIED_AT_RANDOM = 1024
# A comparison with a constant within this factor of the ordinary range draws the range over it.
_NEARBY = 100
_GUARD = "its own tests"


def working(runner: Runner, guesses: list[Guess]) -> list[Guess] | None:
    """The guesses, with the most ordinary base at which the results are finite. None if none was found."""
    if runner.works(runner.run(base_of(guesses)[None]))[0]:
        return guesses
    random, lines = np.random.default_rng(0), list(runner.lines(guesses))
    pools = [line[guess.oddness(line) <= LIMIT] for guess, line in zip(guesses, lines, strict=True)]
    points = np.column_stack([random.choice(pool, _TRIED_AT_RANDOM) for pool in pools])
    points = np.vstack([*along_lines(guesses, lines), scattered(guesses), points])
    # Zero is a special case, and gives no size to vary about.
    points = points[runner.works(runner.run(points)) & (points != 0).all(axis=1)]
    if not len(points):
        return None
    best = points[Merit(guesses, []).oddness(points, False).argmin()].tolist()
    return [guess.moved_to(value) for guess, value in zip(guesses, best, strict=True)]


def guarded(runner: Runner, guesses: list[Guess]) -> list[Guess]:
    """With ranges that stop where the function refuses an input, and that reach the branches nearby."""
    quotients = (each for each in ir.walk(runner.model.body) if getattr(each, "operator", "") == "div")
    divisors = {_unscaled(runner, ir.operands_of(each)[1]) for each in quotients}
    guesses = [replace(guess, is_divisor=index in divisors) for index, guess in enumerate(guesses)]
    lines, fitted = list(runner.lines(guesses)), []
    if not any(runner.thresholds):
        return guesses
    refused = runner.is_refusal[runner.run(np.vstack(list(along_lines(guesses, lines)))).raised]
    by_line = np.split(refused, np.cumsum([len(line) for line in lines]))
    for index, (guess, line, is_refused) in enumerate(zip(guesses, lines, by_line, strict=False)):
        for threshold in runner.thresholds[index]:
            guess = _past_threshold(guess, threshold, line, is_refused)
        fitted.append(_as_switch(runner, index, guess) or guess)
    return fitted


def _unscaled(runner: Runner, register: ir.Register) -> ir.Register:
    """`a`, for `2 * a`."""
    product = runner.flow.operation(register)
    if product is None or product.operator != "mul":
        return register
    varying = [each for each in product.operands if runner.flow.constant(each) is None]
    return _unscaled(runner, varying[0]) if len(varying) == 1 else register


def _as_switch(runner: Runner, index: int, guess: Guess) -> Guess | None:
    """An input that is only ever tested for a few whole values chooses a method, and takes no others."""
    values = [*runner.thresholds[index], guess.base]
    readers = [each for each in ir.walk(runner.model.body) if index in ir.operands_of(each)]
    if any(getattr(each, "operator", "") not in ("eq", "ne") for each in readers) or len(values) < 2:
        return None
    if guess.unit or any(value % 1 for value in values) or any(each.register == index for each in runner.model.results):
        return None
    lo, hi = min(values), max(values)
    kind = Kind("a switch", (lo, hi))
    return replace(guess, kind=kind, lo=lo, hi=hi, is_whole=True, reason=kind.name, choices=tuple(values))


def _past_threshold(guess: Guess, threshold: float, line: Floats, is_refused: Bools) -> Guess:
    """`is_refused` at each value of the line."""
    is_refused_there = is_refused[line == threshold].any()
    if threshold == 0 and not is_refused_there:
        guess = replace(guess, kind=replace(guess.kind, may_vanish=True))
    least, most = guess.sizes
    is_nearby = threshold * guess.base > 0 and least / _NEARBY <= abs(threshold) <= most * _NEARBY
    past = threshold * (1.1 if abs(threshold) > abs(guess.base) else 0.9)
    if is_nearby and not guess.kind.usual and guess.oddness(np.array([past]))[0] < LIMIT:
        guess = guess.reaching(past, _GUARD)
    for side in (1, -1):
        beyond = is_refused[side * line > side * threshold]
        if side * guess.base <= side * threshold and len(beyond) and beyond.all():
            guess = guess.within((-math.inf, threshold) if side > 0 else (threshold, math.inf), _GUARD)
    if is_refused_there and threshold in (guess.lo, guess.hi):
        step = 1 if guess.is_whole else 10.0 ** math.floor(math.log10(abs(guess.base - threshold) or 1) - 2)
        if threshold == guess.lo:
            return replace(guess, lo=float(f"{threshold + step:.12g}"))
        return replace(guess, hi=float(f"{threshold - step:.12g}"))
    return guess
