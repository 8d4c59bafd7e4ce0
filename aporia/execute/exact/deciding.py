"""Lets the exact value take its own branches and whole numbers, as `ir/decisions.py` defines.

Each decision has a *position*: the difference of a comparison's sides, or the operand of a `floor`. The floating-point
run's outcome is right for a closed interval of positions. `CheckingDomain` notices an exact position outside that
interval, which is rare. Only then does `DecidingDomain` run the point again.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from flint import arb

from aporia.execute.exact.balls import BallDomain, Pair
from aporia.execute.plan import Plan
from aporia.execute.walk.domain import Action
from aporia.execute.walk.state import WalkState
from aporia.ir.decisions import COMPARISONS, Decisions
from aporia.ir.model import Assume, Loop, Operation, Register, Require, Watch
from aporia.ir.operators import OPERATORS

_ZERO, _INFINITY = arb(0), arb(math.inf)
_BELOW, _AT, _ABOVE, _ANYWHERE = (-_INFINITY, _ZERO), (_ZERO, _ZERO), (_ZERO, _INFINITY), (-_INFINITY, _INFINITY)
# The positions at which each test fails, and those at which it holds.
_TEST_POSITIONS = {
    **dict.fromkeys(("lt", "le", "near", "finite"), (_ABOVE, _BELOW)),
    **dict.fromkeys(("gt", "ge"), (_BELOW, _ABOVE)),
    "eq": (_ANYWHERE, _AT),
    "ne": (_AT, _ANYWHERE),
}
# The inputs and rounded constants are moved in this many groups at most, each by this share of its last place.
_MOST_GROUPS = 6
_NUDGE = 2.0**-10
_GOLDEN = (math.sqrt(5) - 1) / 2

# By deciding instruction: the floats that it was given, each time that a run executed it.
FloatOperands = dict[Register, list[list[Any]]]


class CheckingDomain(BallDomain):
    """Follows the floating-point run, and notes whether the exact operands would have decided anything otherwise."""

    def __init__(self, plan: Plan, backend: str, decisions: Decisions, is_checking: bool = True) -> None:
        self._decisions = decisions
        self._checked = decisions.steering if is_checking and decisions.all else set()
        super().__init__(plan, backend)

    def begin(self) -> None:
        super().begin()
        self.disagrees = False
        self.seen: FloatOperands = defaultdict(list)
        self.doubt = _ZERO  # the largest radius of a position that may lie on either side of its jump

    def operation(self, operation: Operation) -> Callable[..., Pair]:
        compute = super().operation(operation)
        if operation.target not in self._checked:
            return compute

        def checked(*operands: Pair) -> Pair:
            value = compute(*operands)
            self.seen[operation.target].append([operand[0] for operand in operands])
            if not self.disagrees and self._excess(operation.operator, value[0], operands) is not None:
                self.disagrees = True
            return value

        return checked

    def _position(self, name: str, balls: Sequence[arb]) -> arb:
        first, last = balls[0], balls[-1]
        if name in COMPARISONS:
            return _ZERO if first is last else first - last
        if name == "near":
            return abs(first - balls[1]) - last * abs(first).max(abs(balls[1]))
        if name == "finite":
            return abs(first) - self._plan.format.largest
        return first / abs(last) if name == "mod" else last

    def _excess(self, name: str, outcome: Any, operands: Sequence[Pair]) -> arb | None:
        """How far the exact position is from those that give the run's outcome. None unless it is surely outside."""
        position = self._position(name, [operand[1] for operand in operands])
        lo, hi = allowed = _positions_giving(name, outcome, operands)
        if allowed is _ANYWHERE or lo <= position <= hi:
            return None
        not_finite = [ball for number, ball, *_ in operands if not (math.isfinite(number) or ball == float(number))]
        # Where the exact operand has no value, or overflows too, the run's answer is the only one.
        if any(not abs(ball) <= self._plan.format.largest for ball in not_finite):
            return None
        if position < lo or position > hi:
            return lo - position if position < lo else position - hi
        if position.is_finite():
            self.doubt = self.doubt.max(position.rad())
        elif not self.left_domain and all(math.isfinite(operand[0]) for operand in operands):
            self.doubt = _INFINITY
        return None


class DecidingDomain(CheckingDomain):
    """A value is a float, its ball, and one more ball for each group of inputs and constants, with that group moved.

    The float is the ball rounded. Only a decision that the floating-point run made too is given that run's floats.
    """

    def __init__(self, plan: Plan, backend: str, decisions: Decisions) -> None:
        super().__init__(plan, backend, decisions)
        real = [index for index, spec in enumerate(plan.model.inputs) if spec.kind == "real"]
        rounded = sorted({number for number in plan.numbers.values() if decisions.last_place_of_constant(number)})
        self._groups = min(len(real) + len(rounded), _MOST_GROUPS)
        self._input_ranks = {index: rank for rank, index in enumerate(real)}
        self._constant_ranks = {number: rank for rank, number in enumerate(rounded, len(real))}

    def begin(self) -> None:
        super().begin()
        # By register, in the order of the run: the execution of that instruction at which it first went its own way.
        self.turns: dict[Register, int] = {}
        self._executions: Counter[Register] = Counter()
        self._widest: dict[Register, arb] = {}  # the largest position of each test that stops a loop

    def inputs(self, pairs: Sequence[Pair], seen: FloatOperands) -> list[Pair]:
        """Starts from a floating-point run's inputs, and what its decisions saw."""
        self.seen = seen
        values = []
        for index, (spec, pair) in enumerate(zip(self._plan.model.inputs, pairs, strict=False)):
            step = self._decisions.last_place_of_input(spec, float(pair[0]))
            inward = -step if pair[0] >= spec.hi else step
            values.append(self._with_moves(pair, self._input_ranks.get(index), inward))
        return values + [self._with_moves(pair, None, 0.0) for pair in pairs[len(values) :]]

    def constants(self, lanes: int) -> Sequence[Pair]:
        spacing = self._decisions.format.spacing
        return [
            self._with_moves(pair, self._constant_ranks.get(float(pair[0])), spacing(float(pair[0])))
            for pair in super().constants(lanes)
        ]

    def _with_moves(self, pair: Pair, rank: int | None, last_place: float) -> Any:
        moved = [pair[1]] * self._groups
        if rank is not None:
            # Unlike weights keep the effects of one group's members from cancelling.
            weight = 1 + rank // _MOST_GROUPS * _GOLDEN % 1
            moved[rank % _MOST_GROUPS] += arb(last_place) * (weight * _NUDGE)
        return *pair, *moved

    def operation(self, operation: Operation) -> Callable[..., Pair]:
        name, site, follow = operation.operator, operation.target, self._follower(operation)

        def follow_exactly(*operands: Any) -> Any:
            value = follow(*operands)
            ball = value[1]
            return (self._stored(ball), *value[1:]) if ball is not None and ball.is_finite() else value

        def decide(*operands: Any) -> Any:
            if self._executions[site] < len(self.seen[site]):
                floats = self.seen[site][self._executions[site]]
                as_run = tuple((number, *operand[1:]) for number, operand in zip(floats, operands, strict=True))
                operands = operands if self._are_of_another_path(operation, as_run) else as_run
            value = follow(*operands)
            self._executions[site] += 1
            if site in self._decisions.stopping:
                position = self._position(name, [operand[1] for operand in operands])
                if position.is_finite():
                    self._widest[site] = self._widest.get(site, _ZERO).max(abs(position))
            if (excess := self._excess(name, value[0], operands)) is None:
                return value
            positions = [self._position(name, balls) for balls in list(zip(*operands, strict=True))[1:]]
            if self._is_excused(site, excess, positions):
                return value
            self.turns.setdefault(site, self._executions[site])
            return self._own_value(name, value, operands, positions[0])

        return decide if site in self._decisions.all else follow_exactly

    def _follower(self, operation: Operation) -> Callable[..., Any]:
        """The operation on the floats and on every ball, with whatever decision the floats make."""
        compute, exact = BallDomain.operation(self, operation), self.on_balls(operation)
        if OPERATORS[operation.operator].gives_truth:
            no_balls = (None,) * self._groups
            return lambda *operands: compute(*operands) + no_balls

        def follow(*operands: Any) -> Any:
            first = compute(*[operand[:2] for operand in operands])
            if exact and math.isfinite(first[0]):  # so no ball can be noted as outside the domain
                return *first, *map(exact, *[operand[2:] for operand in operands])
            floats, _, *moved = zip(*operands, strict=True)
            return *first, *[compute(*zip(floats, balls, strict=True))[1] for balls in moved]

        if exact and operation.operator in ("add", "sub", "mul"):  # the commonest, which have no domain
            return lambda a, b: (*compute(a, b), *map(exact, a[2:], b[2:]))
        return follow

    def _are_of_another_path(self, operation: Operation, operands: Sequence[Any]) -> bool:
        """Whether the run's floats differ from the exact operands through an earlier turn, and not through rounding."""
        decisions = self._decisions
        if decisions.upstream_of(operation.target).isdisjoint(self.turns):
            return False
        share = 0.0 if decisions.whole_numbers.issuperset(operation.operands) else decisions.converged
        return any(abs(ball - float(number)) > abs(ball) * share for number, ball, *_ in operands)

    def _stored(self, ball: arb) -> Any:
        return self._plan.float_type(self._plan.format.round(float(ball)))

    def _is_excused(self, site: Register, excess: arb, positions: Sequence[arb]) -> bool:
        if not excess.is_finite():
            return False
        if excess <= self._widest.get(site, _ZERO) * self._decisions.converged:
            return True
        effects = [abs(moved - positions[0]) for moved in positions[1:] if moved.is_finite()]
        reach = sum(effects, _ZERO) * (self._decisions.reach / _NUDGE)
        if not (excess > reach or excess <= reach):
            self.doubt = self.doubt.max(reach.rad() + excess.rad())
        return not excess > reach

    def _own_value(self, name: str, value: Any, operands: Sequence[Any], position: arb) -> Any:
        if OPERATORS[name].gives_truth:
            return not value[0], *value[1:]
        whole = _rounded({"mod": "floor", "copysign": "sign"}.get(name, name), position.mid())
        if not position.rad() < 0.5:
            self.doubt = self.doubt.max(position.rad())
        firsts, lasts = operands[0][1:], operands[-1][1:]
        if name == "mod":
            balls = [a - whole * abs(b) for a, b in zip(firsts, lasts, strict=True)]
        else:
            balls = [abs(a) * whole if name == "copysign" else whole for a in firsts]
        return self._stored(balls[0]), *balls

    def statement(self, statement: Require | Assume | Watch, loop: Loop | None, walker: WalkState) -> Action | None:
        """The floating-point run alone says which points are admitted."""
        return None if isinstance(statement, Assume) else super().statement(statement, loop, walker)


def _positions_giving(name: str, outcome: Any, operands: Sequence[Pair]) -> tuple[arb, arb]:
    if name in _TEST_POSITIONS:
        where_false, where_true = _TEST_POSITIONS[name]
        return where_true if outcome else where_false
    if name == "copysign":
        return _BELOW if operands[1][0] == operands[1][0] and math.copysign(1, operands[1][0]) < 0 else _ABOVE
    if not all(math.isfinite(number) for number in (outcome, *(operand[0] for operand in operands))):
        return _ANYWHERE  # the failure is not finite, and is reported as that
    if name == "mod":
        quotient = arb(Fraction(float(operands[0][0])) // Fraction(abs(float(operands[1][0]))))
        return quotient, quotient + 1
    whole = arb(float(outcome))
    if name == "sign":
        return _ABOVE if outcome > 0 else _BELOW if outcome < 0 else _AT
    if name == "round":
        return whole - 0.5, whole + 0.5
    goes_down = name == "floor" or (name == "trunc" and outcome >= 0)
    goes_up = name == "ceil" or (name == "trunc" and outcome <= 0)
    return whole - 1 if goes_up else whole, whole + 1 if goes_down else whole


def _rounded(name: str, x: arb) -> arb:
    """Of a ball with no radius."""
    sign = 1 if x > 0 else -1 if x < 0 else 0
    if name == "sign":
        return arb(sign)
    if name in ("round", "trunc"):
        return (abs(x) + 0.5 if name == "round" else abs(x)).mid().floor() * sign
    return x.floor() if name == "floor" else x.ceil()
