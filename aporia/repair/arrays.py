"""Changes to whole arrays: known stable forms, a shift of origin, and compensated sums.

A-IR has only elements, and an array may be summed in a loop or by a library. So a form is recognised by its exact
value, however it was written.
"""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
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

# Each has its title, the names that it brings in, and its value, for arrays `a` and `b`.
STABLE_FORMS: tuple[tuple[str, dict[str, str], str], ...] = (
    ("take the mean first", {"centre": "mean(a)"}, "sum((a - centre)**2)"),
    ("take the means first", {"centre": "mean(a)", "other": "mean(b)"}, "sum((a - centre) * (b - other))"),
    ("subtract before squaring", {}, "sum((a - b)**2)"),
    ("subtract before squaring", {"size": "norm(a)", "other": "norm(b)"}, "sum((a / size - b / other)**2)"),
    ("take the angle from the chord", {}, "atan2(norm(a - b), norm(a + b))"),
    (
        "take the angle from the chord",
        {"size": "norm(a)", "other": "norm(b)"},
        "atan2(norm(a / size - b / other), norm(a / size + b / other))",
    ),
    ("take the largest exponent out", {"top": "largest(a)"}, "top + ln(sum(exp(a - top)))"),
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

Change = tuple[str, Sources | None]  # after its title


class _Site(NamedTuple):
    span: Span
    register: Register
    scope: Calls


def array_changes(
    finding: Finding, layout: Layout, editor: Editor, points: Floats, checkpoint: Checkpoint
) -> Iterator[Change]:
    """The most local first. Most are wrong, and a few points will show that."""
    blamed = [each for each in layout.at(finding.origin) if isinstance(each, Operation)]
    if not blamed:
        return
    sites = list(_downstream(blamed[-1], layout, editor))
    if any(_arrays_at(site, layout, editor) for site in sites[-1:] + sites[:1]):
        yield from _recognised(sites, layout, editor, _exact_values(layout, points[:_POINTS], checkpoint))
    exponents = {
        scope: found for scope in {site.scope for site in sites} if (found := _exponents(scope, layout, editor))
    }
    for found in exponents.values():
        yield "take the largest exponent out", editor.replace([_lowered(span, editor) for span in found], Spelling())
    for site in {site.scope: site for site in sites[::-1]}.values():
        has_exponentials = bool(layout.operations_behind(site.register, "exp"))
        names = editor.arrays_of(site.span, arrays_among(_named(site.scope, layout)))
        for centre in ("largest", "smallest") if has_exponentials else ("first",):
            for chosen in dict.fromkeys([tuple(names), *((each,) for each in names)] if names else ()):
                for is_restored in (False, True)[: 1 + (len(chosen) == 1)]:
                    title = f"shift the origin of {' and '.join(chosen)}"
                    yield title, editor.shift(site.span, Shift(chosen, centre, is_restored))
    sums = (each for operator in ("add", "sub") for each in layout.operations_behind(blamed[-1].target, operator))
    spans = [span for each in sums for span in (each.span, *(call.span for call in each.calls))]
    yield "use a compensated sum", editor.compensate(list(dict.fromkeys(spans)))


def _downstream(blamed: Operation, layout: Layout, editor: Editor) -> Iterator[_Site]:
    """The written expressions that the blamed operation feeds, itself first; of each, the last value that it gives."""
    reached, sites = {blamed.target}, dict[tuple[Span, Calls], _Site]()
    for register, definition in layout.definitions.items():
        if register in reached or reached.intersection(layout.read_by(register)):
            reached.add(register)
            for scope in (definition.calls[:depth] for depth in range(len(definition.calls), -1, -1)):
                if (span := place_in(scope, definition)) and editor.shape(span):
                    sites[span, scope] = _Site(span, register, scope)
    yield from list(sites.values())[:_MOST_SITES]


def _named(scope: Calls, layout: Layout) -> list[Variable]:
    """The inputs count as variables of the outermost scope."""
    specs = enumerate(() if scope else layout.model.inputs)
    inputs = [Variable(spec.name, "let", index, spec.span, element=spec.element) for index, spec in specs]
    return [*inputs, *(each for each in layout.model.variables if each.calls == scope)]


def _arrays_at(site: _Site, layout: Layout, editor: Editor) -> dict[str, list[Register]]:
    """The vectors that the site depends on, by their text, the latest first."""
    named = {
        each.name: each
        for each in _named(site.scope, layout)
        if layout.positions.get(each.register, 0) <= layout.positions[site.register]
    }
    registers, behind = [each.register for each in named.values()], layout.flow.upstream([site.register])
    arrays = {
        text: [registers[place] for place in places]
        for text, (shape, places) in arrays_among(named.values()).items()
        if len(shape) == 1
    }
    arrays |= {
        editor.copy(span): own
        for span, own in _exponents(site.scope, layout, editor).items()
        if editor.copy(span) not in arrays
    }
    return dict([each for each in arrays.items() if each[0] and behind.issuperset(each[1])][::-1][:_MOST_ARRAYS])


def _exponents(scope: Calls, layout: Layout, editor: Editor) -> dict[Span, list[Register]]:
    """The arguments of each `exp` that is computed for several elements."""
    found: dict[Span, list[Register]] = {}
    for each in layout.definitions.values():
        is_exp = isinstance(each, Operation) and each.operator == "exp" and each.calls == scope
        if is_exp and isinstance(each, Operation) and (shape := editor.shape(each.span)) and shape.op == "exp":
            found.setdefault(shape.operands[0], []).append(each.operands[0])
    return {span: registers for span, registers in found.items() if len(registers) > 1}


def _lowered(span: Span, editor: Editor) -> Replacement:
    exponents = Term("source", text=editor.sources.text_at(span), unit=ARRAY)
    return Replacement(span, apply("sub", exponents, Term("call", (exponents,), "largest")))


def _exact_values(layout: Layout, points: Floats, checkpoint: Checkpoint) -> list[list[Any]]:
    """For each point and register, the float and the ball that it held last."""
    reference, values = ExactReference(without_guards(layout.model), checkpoint=checkpoint), []
    for point in points:
        reference.evaluate(point[None])
        values.append(list(reference.walker.registers))
    return values


def _recognised(sites: list[_Site], layout: Layout, editor: Editor, values: list[list[Any]]) -> Iterator[Change]:
    """The outermost first, as that leaves the least of the old form."""
    for site in sites[::-1]:
        arrays = _arrays_at(site, layout, editor)
        for title, lets, text in STABLE_FORMS:
            form = _whole(lets, text)
            for chosen in combinations(arrays, 1 + any(part is name("b") for part in form.parts())):
                registers = {name(letter): arrays[each] for letter, each in zip("ab", chosen[::-1], strict=False)}
                if len(set(map(len, registers.values()))) == 1 and (
                    scale := _scale(site.register, form, registers, values)
                ):
                    sources = {
                        own: Term("source", text=each, unit=ARRAY)
                        for own, each in zip(registers, chosen[::-1], strict=True)
                    }
                    yield (
                        title,
                        editor.replace(
                            [
                                _replacement(
                                    site.span, lets, scale.times(Product.of(parse(text))).term(), sources, editor
                                )
                            ],
                            Spelling(),
                        ),
                    )


def _whole(lets: Mapping[str, str], text: str) -> Term:
    return parse(text).replaced({name(own): parse(value) for own, value in lets.items()})


def _scale(
    register: Register, form: Term, arrays: Mapping[Term, list[Register]], values: list[list[Any]]
) -> Product | None:
    """What the form must be multiplied by to have the register's exact value at every point."""
    ratios = []
    with ctx.workprec(_BITS):
        for held in values:
            pairs = {own: [held[each] for each in registers] for own, registers in arrays.items()}
            if held[register] and held[register][1] is not None and all(map(all, pairs.values())):
                balls = {own: [ball for _, ball in each] for own, each in pairs.items()}
                ratios.append(float(held[register][1] / value_of(form, balls)))
        for divisor in _DIVISORS if ratios else ():
            size = float(value_of(parse(divisor), balls)) if divisor else 1
            for factor in _FACTORS:
                if np.allclose(np.multiply(ratios, size), float(factor), rtol=_SAME_WITHIN, atol=0):
                    below = factors(parse(divisor), {}) if divisor else Product()
                    return Product(factor).times(below, -1)
    return None


def value_of(term: Term, arrays: Mapping[Term, list[arb]]) -> Any:
    """A ball, or a list of them."""
    if not term.args:
        return arrays[term] if term.text else arb(term.value)
    operands = [value_of(arg, arrays) for arg in term.args]
    if term.op in _REDUCTIONS:
        return _REDUCTIONS[term.op](*operands)
    if not (lengths := [len(each) for each in operands if isinstance(each, list)]):
        return BALL_TABLE[term.op](*operands)
    spread = [each if isinstance(each, list) else [each] * lengths[0] for each in operands]
    return list(map(BALL_TABLE[term.op], *spread))


def _replacement(
    span: Span, lets: Mapping[str, str], term: Term, arrays: Mapping[Term, Term], editor: Editor
) -> Replacement:
    taken: set[str] = set()
    text = editor.sources.texts[span.file]
    names = {name(own): name(free_name(_stem(value, arrays, own), text, taken)) for own, value in lets.items()}

    if term.op == "div" and term.args[0].op == "sum" and term.args[1] is parse("len(a)"):
        term = apply("mean", *term.args[0].args)

    def written(whole: Term) -> Term:
        calls = whole.mapped(lambda _, part: Term("call", part.args, part.op) if part.op in _REDUCTIONS else part)
        return calls.replaced({**arrays, **names})

    return Replacement(
        span, written(term), tuple((names[name(own)].text, written(parse(value))) for own, value in lets.items())
    )


def _stem(value: str, arrays: Mapping[Term, Term], otherwise: str) -> str:
    call = parse(value)
    return f"{call.op}_{text}" if (text := arrays[call.args[0]].text).isidentifier() else otherwise
