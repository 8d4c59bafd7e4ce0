"""Changes to whole arrays, by symmetries and by identities over sums, maxima and norms.

A-IR has only elements, and an array may be summed in a loop or by a library. So no change here looks at how the code is
written. A symmetry is simply tried: if the exact values stay the same when an array is moved or scaled, it is a repair.
An identity applies where a written expression has its exact value.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from aporia.execute.exact.balls import BALL_TABLE
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Floats
from aporia.findings.finding import Finding
from aporia.frontends.editing import ARRAY, Editor, Replacement, Shift, Spelling, free_name
from aporia.ir.builder import without_guards
from aporia.ir.elements import arrays_among
from aporia.ir.model import Calls, Operation, Register, Variable
from aporia.ir.terms import Term, apply, name
from aporia.repair.algebra.flat import Product, factors
from aporia.repair.algebra.identities import parse
from aporia.repair.formulas.layout import Layout, place_in
from aporia.source.sources import Sources
from aporia.source.spans import Span


class StableForm(NamedTuple):
    """The side of an identity that does not cancel or overflow, for arrays `a` and `b`."""

    title: str
    text: str
    lets: Mapping[str, str] = {}

    @property
    def whole(self) -> Term:
        return parse(self.text).replaced({name(own): parse(value) for own, value in self.lets.items()})


_MEANS, _NORMS = {"centre": "mean(a)", "other": "mean(b)"}, {"size": "norm(a)", "other": "norm(b)"}
STABLE_FORMS = (
    # sum(a b) - sum(a) sum(b) / n, and the same with b = a
    StableForm("take the mean first", "sum((a - centre)**2)", {"centre": "mean(a)"}),
    StableForm("take the means first", "sum((a - centre) * (b - other))", _MEANS),
    # |a|^2 - 2 a.b + |b|^2, and the same of unit vectors: 2 - 2 cos(a, b)
    StableForm("subtract before squaring", "sum((a - b)**2)"),
    StableForm("subtract before squaring", "sum((a / size - b / other)**2)", _NORMS),
    # acos(cos(a, b)) / 2
    StableForm("take the angle from the chord", "atan2(norm(a - b), norm(a + b))"),
    StableForm(
        "take the angle from the chord", "atan2(norm(a / size - b / other), norm(a / size + b / other))", _NORMS
    ),
    # ln(sum(exp(a)))
    StableForm("take the largest exponent out", "top + ln(sum(exp(a - top)))", {"top": "largest(a)"}),
)
_REDUCTIONS: dict[str, Callable[[list[arb]], arb]] = {
    "sum": lambda values: sum(values, arb(0)),
    "mean": lambda values: sum(values, arb(0)) / len(values),
    "norm": lambda values: sum((each * each for each in values), arb(0)).nonnegative_part().sqrt(),
    "largest": lambda values: max(values, key=lambda each: each.mid()),
    "len": lambda values: arb(len(values)),
}
# A value may be a form times one of these, over the number of elements or one less.
_FACTORS = tuple(Fraction(sign * above, below) for above, below in ((1, 1), (2, 1), (1, 2)) for sign in (1, -1))
_DIVISORS = (None, "len(a)", "len(a) - 1", "len(a) * (len(a) - 1)", "len(a)**2", "1 / len(a)")
_MOST_ARRAYS, _MOST_SITES, _POINTS = 5, 24, 3
_BITS, _SAME_WITHIN = 256, 1e-12


class Change(NamedTuple):
    title: str
    write: Callable[[Spelling], Sources | None]


class _Site(NamedTuple):
    span: Span
    register: Register
    scope: Calls


class ArrayChanges:
    """Unless a change `is_tried_by_calls`, nothing would show that it folds a parameter of a shared function."""

    def __init__(
        self, layout: Layout, editor: Editor, points: Floats, is_tried_by_calls: bool, checkpoint: Checkpoint
    ) -> None:
        self._layout, self._editor, self._points, self._checkpoint = layout, editor, points[:_POINTS], checkpoint
        self._is_tried_by_calls = is_tried_by_calls

    def for_finding(self, finding: Finding) -> Iterator[Change]:
        """The most local first. Most are wrong, and a few points will show that."""
        blamed = [each for each in self._layout.at(finding.origin) if isinstance(each, Operation)]
        if not blamed:
            return
        sites = [site for site in self._downstream(blamed[-1]) if self._may_change(site)]
        yield from self._by_identities(sites)
        for scope in dict.fromkeys(site.scope for site in sites):
            if exponents := self._exponents(scope):
                yield Change("take the largest exponent out", partial(self._editor.replace, self._lowered(exponents)))
        for site in {site.scope: site for site in sites[::-1]}.values():
            yield from self._by_symmetries(site, is_a_sum=blamed[-1].operator in ("add", "sub"))
        sums = [each for op in ("add", "sub") for each in self._layout.operations_behind(blamed[-1].target, op)]
        spans = list(dict.fromkeys(span for each in sums for span in (each.span, *(call.span for call in each.calls))))
        yield Change("use a compensated sum", lambda how: self._editor.compensate(spans) if how == Spelling() else None)

    def _by_symmetries(self, site: _Site, is_a_sum: bool) -> Iterator[Change]:
        names = self._editor.arrays_of(site.span, arrays_among(self._variables_in(site.scope)))
        if self._layout.operations_behind(site.register, "exp"):
            centres = ["largest", "smallest"]
        else:  # a sum cancels, and other operations overflow
            centres = ["first", "mean", "size"] if is_a_sum else ["size", "first", "mean"]
        choices = dict.fromkeys([tuple(names), *((each,) for each in names)]) if names else {}
        for centre in centres:
            for chosen in choices:
                verb = "scale" if centre == "size" else "shift the origin of"
                for is_restored in (False, True) if len(chosen) == 1 else (False,):
                    write = partial(self._editor.shift, site.span, Shift(chosen, centre, is_restored))
                    yield Change(f"{verb} {' and '.join(chosen)}", write)

    def _by_identities(self, sites: Sequence[_Site]) -> Iterator[Change]:
        """The outermost first, as that leaves the least of the old form."""
        for site in sites[::-1]:
            arrays = self._arrays_at(site)
            for form in STABLE_FORMS if arrays else ():
                letters = [each for each in (name("a"), name("b")) if each in form.whole.parts()]
                for chosen in combinations(arrays, len(letters)):
                    texts = dict(zip(letters, chosen[::-1], strict=True))
                    registers = {letter: arrays[text] for letter, text in texts.items()}
                    if len(set(map(len, registers.values()))) > 1:
                        continue
                    if factor := self._factor(site.register, form.whole, registers):
                        term = factor.times(Product.of(parse(form.text))).term()
                        replacement = self._replacement(site.span, form, term, texts)
                        yield Change(form.title, partial(self._editor.replace, [replacement]))

    def _downstream(self, blamed: Operation) -> list[_Site]:
        """The written expressions that the blamed operation feeds, itself first; of each, the last value it gives."""
        reached, sites = {blamed.target}, dict[tuple[Span, Calls], _Site]()
        for register, definition in self._layout.definitions.items():
            if register in reached or reached.intersection(self._layout.read_by(register)):
                reached.add(register)
                for scope in (definition.calls[:depth] for depth in range(len(definition.calls), -1, -1)):
                    span = place_in(scope, definition)
                    if span and (shape := self._editor.shape(span)) and shape.op != "if":
                        sites[span, scope] = _Site(span, register, scope)
        return list(sites.values())[:_MOST_SITES]

    def _may_change(self, site: _Site) -> bool:
        if self._is_tried_by_calls or not self._editor.is_shared(site.span):
            return True
        call = self._editor.shape(site.scope[-1].span) if site.scope else None
        arrays = self._editor.arrays_of(site.span, arrays_among(self._variables_in(site.scope)))
        return call is not None and len(call.operands) == len(arrays)

    def _variables_in(self, scope: Calls) -> list[Variable]:
        """The inputs count as variables of the outermost scope."""
        model = self._layout.model
        specs = enumerate(() if scope else model.inputs)
        inputs = [Variable(spec.name, "let", index, spec.span, element=spec.element) for index, spec in specs]
        return [*inputs, *(each for each in model.variables if each.calls == scope)]

    def _arrays_at(self, site: _Site) -> dict[str, list[Register]]:
        """The vectors that the site depends on, by their text, the latest first."""
        positions, arrays = self._layout.positions, {}
        earlier = [
            each
            for each in self._variables_in(site.scope)
            if positions.get(each.register, 0) <= positions[site.register]
        ]
        named = {each.name: each for each in earlier}.values()
        registers = [each.register for each in named]
        for text, (shape, places) in arrays_among(named).items():
            if len(shape) == 1:
                arrays[text] = [registers[place] for place in places]
        for span, own in self._exponents(site.scope).items():
            arrays.setdefault(self._editor.copy(span), own)
        behind = self._layout.flow.upstream([site.register])
        needed = [(text, own) for text, own in arrays.items() if text and behind.issuperset(own)]
        return dict(needed[::-1][:_MOST_ARRAYS])

    def _exponents(self, scope: Calls) -> dict[Span, list[Register]]:
        """The arguments of each `exp` that is computed for several elements."""
        found: dict[Span, list[Register]] = {}
        for each in self._layout.definitions.values():
            if isinstance(each, Operation) and each.operator == "exp" and each.calls == scope:
                shape = self._editor.shape(each.span)
                if shape and shape.op == "exp":
                    found.setdefault(shape.operands[0], []).append(each.operands[0])
        return {span: registers for span, registers in found.items() if len(registers) > 1}

    def _lowered(self, spans: Iterable[Span]) -> list[Replacement]:
        """Each exponent less the largest of the first."""
        sources, replacements = self._editor.sources, list[Replacement]()
        for span in sorted(spans):
            exponents = Term("source", text=sources.text_at(span), unit=ARRAY)
            top = free_name("top", self._editor.words_in_scope(span), set())
            lets = () if replacements else ((top, Term("call", (exponents,), "largest")),)
            replacements.append(Replacement(span, apply("sub", exponents, name(top)), lets))
        return replacements

    @cached_property
    def _exact_values(self) -> list[list[Any]]:
        """For each point and register, the float and the ball that it held last."""
        reference, values = ExactReference(without_guards(self._layout.model), checkpoint=self._checkpoint), []
        for point in self._points:
            reference.evaluate(point[None])
            values.append(list(reference.walker.registers))
        return values

    def _factor(self, register: Register, form: Term, arrays: Mapping[Term, list[Register]]) -> Product | None:
        """What the form must be multiplied by to have the register's exact value at every point."""
        ratios = []
        with ctx.workprec(_BITS):
            for held in self._exact_values:
                pairs = {own: [held[each] for each in registers] for own, registers in arrays.items()}
                if held[register] and held[register][1] is not None and all(map(all, pairs.values())):
                    balls = {own: [ball for _, ball in each] for own, each in pairs.items()}
                    ratios.append(float(held[register][1] / _value_of(form, balls)))
            for divisor in _DIVISORS if ratios else ():
                size = float(_value_of(parse(divisor), balls)) if divisor else 1
                for factor in _FACTORS:
                    if np.allclose(np.multiply(ratios, size), float(factor), rtol=_SAME_WITHIN, atol=0):
                        return Product(factor).times(factors(parse(divisor), {}) if divisor else Product(), -1)
        return None

    def _replacement(self, span: Span, form: StableForm, term: Term, texts: Mapping[Term, str]) -> Replacement:
        file, taken = self._editor.words_in_scope(span), set[str]()
        names = {letter: Term("source", text=text, unit=ARRAY) for letter, text in texts.items()}
        for own, value in form.lets.items():
            call = parse(value)
            array = texts[call.args[0]]
            names[name(own)] = name(free_name(f"{call.op}_{array}" if array.isidentifier() else own, file, taken))
        if term.op == "div" and term.args[0].op == "sum" and term.args[1] is parse("len(a)"):
            term = apply("mean", *term.args[0].args)

        def written(whole: Term) -> Term:
            calls = whole.mapped(lambda _, part: Term("call", part.args, part.op) if part.op in _REDUCTIONS else part)
            return calls.replaced(names)

        lets = tuple((names[name(own)].text, written(parse(value))) for own, value in form.lets.items())
        return Replacement(span, written(term), lets)


def _value_of(term: Term, arrays: Mapping[Term, list[arb]]) -> Any:
    """A ball, or a list of them."""
    if not term.args:
        return arrays[term] if term.text else arb(term.value)
    operands = [_value_of(arg, arrays) for arg in term.args]
    if term.op in _REDUCTIONS:
        return _REDUCTIONS[term.op](*operands)
    lengths = [len(each) for each in operands if isinstance(each, list)]
    if not lengths:
        return BALL_TABLE[term.op](*operands)
    spread = [each if isinstance(each, list) else [each] * lengths[0] for each in operands]
    return list(map(BALL_TABLE[term.op], *spread))
