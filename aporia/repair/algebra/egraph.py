"""An e-graph at one point: classes of terms that are equal there, each with its shortest and its most accurate form.

The point does three jobs. It shows which classes lose digits, so that only those are rewritten. It keeps the graph
sound, as a term joins a class only if it has the class's exact value. And it measures each form's error, so that the
best form of a class can be put together from the best forms of its operands.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from flint import arb

from aporia.ir.terms import Term, apply
from aporia.repair.algebra.flat import simplified
from aporia.repair.algebra.identities import ALWAYS, REARRANGING, Identity
from aporia.repair.algebra.probe import HARMLESS_BITS, NO_VALUE, Probe, is_in_range, nearest, wrong_bits

# How many operations a bit of accuracy is worth.
_SIZE_PER_BIT = 3.0
# What the author wrote counts for less than what is new, so that it is not changed for a trifle.
_WRITTEN_SIZE = 0.6
# Two terms are equal if they agree to within this many units of rounding: a series is cut off, and `e` is stored.
_AGREEMENT = 64
# Few people read `fma` with ease, and some processors lack it.
_SIZES = {"fma": 8}
_COMMUTING = ("add", "mul")

Binding = dict[Term, "EClass"]


class Form(NamedTuple):
    term: Term
    got: Any  # its float
    bits: float  # how many of them are wrong
    size: float
    reason: str  # the title of the outermost rewrite that it took

    @property
    def cost(self) -> float:
        return self.size + _SIZE_PER_BIT * max(self.bits - HARMLESS_BITS, 0.0)


class EClass:
    __slots__ = ("best", "is_constant", "is_in_range", "members", "near", "shortest", "terms", "users", "value")
    shortest: Form
    best: Form

    def __init__(self, value: arb, in_range: bool, is_constant: bool) -> None:
        self.value = value
        self.near = nearest(value)
        self.is_in_range = in_range
        self.is_constant = is_constant
        self.members: list[Term] = []  # each stands for its operation on any forms of its operands
        self.terms: list[Term] = []  # the members, and the terms that differ from one only in forms of operands
        self.users: list[Term] = []

    @property
    def forms(self) -> tuple[Form, ...]:
        return (self.best,) if self.best is self.shortest else (self.shortest, self.best)

    @property
    def is_accurate(self) -> bool:
        return self.best.bits <= HARMLESS_BITS


class EGraph:
    def __init__(self, probe: Probe, written: Iterable[Term]) -> None:
        self.probe = probe
        self.classes: dict[Term, EClass] = {}
        self._format = probe.arithmetic.format
        self._table = probe.arithmetic.on_numbers
        self._written = set(written)
        self._members: dict[tuple[Any, ...], Term] = {}
        self._reasons: dict[Term, str] = {}
        self._fresh: list[Term] = []
        self._stale: dict[Term, None] = {}

    def add(self, term: Term) -> EClass | None:
        """None if the term has no value at the point."""
        if known := self.classes.get(term):
            return known
        probe = self.probe
        if not (value := probe.exact(term)).is_finite():
            return None
        inner = probe.passed_on(term) if term.op != "name" or term in probe.definitions else None
        parts = [self.add(part) for part in ((inner,) if inner else term.args)]
        operands = [part for part in parts if part]
        if len(operands) < len(parts):
            return None
        key = (term,) if inner or not operands else (term.op, *operands)
        if twin := self._members.get(key):
            self.classes[term] = self.classes[twin]
            self.classes[twin].terms.append(term)
            if term in self._written:
                self._offer(self.classes[twin], self._as_it_stands(term))
            return self.classes[twin]
        self._members[key] = term
        is_constant = term.op != "name" and not inner and all(operand.is_constant for operand in operands)
        self.classes[term] = own = EClass(value, is_in_range(value, self._format), is_constant)
        own.members.append(term)
        own.terms.append(term)
        own.shortest = own.best = self._as_it_stands(term)
        if inner and term.op in ("name", "inlined"):
            self._merge(own, self.classes[inner])
        elif self.operands(term):
            for operand in operands:
                operand.users.append(term)
            self._stale[term] = None
            self._fresh.append(term)
        return self.classes[term]

    def equate(self, known: Term, new: Term, reason: str) -> None:
        """Does nothing unless the two agree at the point."""
        value, other = self.classes[known].value, self.probe.exact(new)
        if not (value.overlaps(other) or abs(value - other) < abs(value) * (_AGREEMENT * self._format.unit)):
            return
        if new not in self.classes:
            self._reasons[new] = reason or self._reasons.get(known, "")
        if added := self.add(new):
            self._merge(self.classes[known], added)

    def settle(self) -> None:
        """Gives each new term its other spellings, and brings the forms of all classes up to date."""
        while self._fresh:
            term = self._fresh.pop()
            for _, new in list(self.rewrites(term, ALWAYS)):
                self.equate(term, new, "")
            if not term.text and (shorter := simplified(term)).size < term.size:
                self.equate(term, shorter, "")
        while self._stale:
            member = next(iter(self._stale))
            del self._stale[member]
            for form in self.forms_of(member):
                self._offer(self.classes[member], form)

    def revisit(self, term: Term) -> None:
        """Has a term that was put together from forms simplified, as its parts may never have met before."""
        if self.add(term):
            self._fresh += [
                each for each in term.parts() if each in self.classes and each not in self._written and each.written
            ]

    def operands(self, member: Term) -> list[EClass]:
        if member.op == "if":
            return [self.classes[member.args[1 if self.probe.rounded(member.args[0]) else 2]]]
        return [] if member.text else [self.classes[arg] for arg in member.args]

    def forms_of(self, member: Term) -> Iterator[Form]:
        """The member's operation on each choice of forms for its operands."""
        own = self.classes[member]
        if not (operands := self.operands(member)):
            yield self._as_it_stands(member)
            return
        for chosen in product(*[operand.forms for operand in operands]):
            size = _SIZES.get(member.op, 1) + sum([form.size for form in chosen])
            if member.op == "if":
                place = 1 if self.probe.rounded(member.args[0]) else 2
                term = member.with_args(*member.args[:place], chosen[0].term, *member.args[place + 1 :])
                got, size = chosen[0].got, size + member.size - member.args[place].size
            else:
                term = Term(member.op, tuple([form.term for form in chosen]))
                got = self._table[member.op](*[form.got for form in chosen])
                got = self.probe.rounded(term) if self.probe.arithmetic.fuses else got
            reason = max([self._reasons.get(member, ""), *[form.reason for form in chosen]], key=_weight)
            yield Form(term, got, self._bits(own, got), self._size(term, size), reason)

    def own_bits(self, member: Term) -> float:
        """The error of the member's operation alone, given the best operands that floats could hold."""
        if member.op == "if" or not (operands := self.operands(member)):
            return 0.0
        kind = self.probe.arithmetic.kind
        return self._bits(self.classes[member], self._table[member.op](*[kind(each.near) for each in operands]))

    def rewrites(self, member: Term, identities: Iterable[Identity]) -> Iterator[tuple[Identity, Term]]:
        for identity in identities:
            if identity.left.op == member.op and not member.text:
                yield from ((identity, term) for term in self._applied(identity, member))
                if member.op == "sub":
                    turned = member.with_args(*reversed(member.args))
                    yield from ((identity, apply("neg", term)) for term in self._applied(identity, turned))

    def _applied(self, identity: Identity, member: Term) -> Iterator[Term]:
        for binding in self._matches_member(identity.left, member, {}):
            terms = {variable: own.shortest.term for variable, own in binding.items()}
            if identity.condition is None or self._holds(identity.condition.replaced(terms)):
                yield identity.right.replaced(terms)

    def _holds(self, condition: Term) -> bool:
        left, right = map(self.probe.exact, condition.args)
        return bool(left > right if condition.op == "gt" else left < right)

    def _matches(self, pattern: Term, own: EClass, binding: Binding) -> Iterator[Binding]:
        if pattern.op == "name":
            if binding.get(pattern, own) is own:
                yield {**binding, pattern: own}
        elif pattern.op == "number":
            if own.is_constant and own.near == pattern.value:
                yield binding
        elif binding and all(part in binding for part in pattern.parts() if part.op == "name"):
            # By its value, so that `-a` matches `-2 * x` however the sign was written.
            term = pattern.replaced({variable: each.shortest.term for variable, each in binding.items()})
            if (value := self.probe.exact(term)).is_finite() and value.overlaps(own.value):
                yield binding
        else:
            for member in [each for each in own.members if each.op == pattern.op and not each.text]:
                yield from self._matches_member(pattern, member, binding)

    def _matches_member(self, pattern: Term, member: Term, binding: Binding) -> Iterator[Binding]:
        # A part of the pattern that can fail goes before a bare variable, and binds the variables for what follows.
        order = sorted(range(len(pattern.args)), key=lambda place: pattern.args[place].op != "number")
        for args in self._arrangements(pattern, member):
            bindings = [binding]
            for place in order:
                own = self.add(args[place]) if bindings else None
                bindings = [new for old in bindings if own for new in self._matches(pattern.args[place], own, old)]
            yield from bindings

    def _arrangements(self, pattern: Term, member: Term) -> Iterator[tuple[Term, ...]]:
        yield member.args
        if member.op in _COMMUTING:
            yield member.args[::-1]
            for inner, outer in (member.args, member.args[::-1]) if pattern.args[0].op == member.op else ():
                if inner.op == member.op:
                    yield inner.with_args(inner.args[0], outer), inner.args[1]
                    yield inner.with_args(inner.args[1], outer), inner.args[0]

    def _as_it_stands(self, term: Term) -> Form:
        got = self.probe.rounded(term)
        return Form(
            term,
            got,
            self._bits(self.classes[term], got),
            self._size(term, term.size + _SIZES.get(term.op, 1) - 1),
            self._reasons.get(term, ""),
        )

    def _size(self, term: Term, otherwise: float) -> float:
        return _WRITTEN_SIZE * term.size if term in self._written else otherwise

    def _bits(self, own: EClass, got: Any) -> float:
        return wrong_bits(float(got), own.near, self._format) if own.is_in_range else NO_VALUE

    def _offer(self, own: EClass, form: Form) -> None:
        before = own.shortest, own.best
        if (form.size, form.bits) < (own.shortest.size, own.shortest.bits):
            own.shortest = form
        if form.cost < own.best.cost:
            own.best = form
        if own.shortest is not before[0] or own.best is not before[1]:
            self._stale.update(dict.fromkeys(own.users))

    def _merge(self, kept: EClass, other: EClass) -> None:
        if kept is other:
            return
        self.classes.update(dict.fromkeys(other.terms, kept))
        kept.terms += other.terms
        kept.members += other.members
        kept.users += other.users
        kept.is_constant |= other.is_constant
        self._stale.update(dict.fromkeys(other.users))
        for form in other.forms:
            self._offer(kept, form)


def _weight(reason: str) -> int:
    """Any rewrite makes a better title than none, and a mere rearrangement is the weakest."""
    if not reason:
        return 0
    return 1 if reason in REARRANGING else 2
