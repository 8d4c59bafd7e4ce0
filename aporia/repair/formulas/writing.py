"""From a better version of a formula to the edits that write it."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from aporia.frontends.editing import Editor, Replacement, free_name
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Term, apply, name
from aporia.repair.algebra.flat import negated
from aporia.repair.formulas.reading import Formula, WrittenTerm
from aporia.repair.search.programs import Program

# A repeated part gets a name if that saves this many operations, names and numbers.
_WORTH_A_NAME = 5
_LONG_IF = 24
# An `if` moves inside an operation if that saves writing so many operations, names and numbers twice.
_WORTH_MOVING_IN = 2
_NAMES = {
    **{"sqrt": "root", "cbrt": "root", "hypot": "length", "max": "largest", "min": "smallest", "abs": "size"},
    **{"sub": "gap", "add": "total", "div": "ratio", "mul": "product", "pow": "power", "exp": "factor"},
    **{"expm1": "excess", "ln": "logarithm", "log1p": "logarithm", "sin": "sine", "cos": "cosine"},
}


def replacements(formula: Formula, program: Program, editor: Editor) -> list[Replacement]:
    """Each as small as it can be. What is kept stays as its author spelled it."""
    parts = [part for placed in formula.placed for part in placed.walk()]
    spelling = {part.term: text for part in parts[::-1] if (text := editor.copy(part.span))}
    spelling |= {part.term: part.term.text for part in parts if part.term.text}
    new_name = partial(free_name, text=editor.words_in_scope(formula.placed[-1].span), taken=set())
    result = []
    for place, _, new in program.changes(formula.program):
        for placed, changed in _differences(formula.placed[place], _with_small_ifs(new) if formula.is_shared else new):
            lets, term = _with_names(changed, new_name, placed is not formula.placed[place])
            spelled = tuple((text, _spelled(value, spelling)) for text, value in lets)
            result.append(
                Replacement(placed.span, _spelled(term, spelling), spelled, _stem_of_value(changed), formula.floats)
            )
    return result


def _with_small_ifs(term: Term) -> Term:
    """Each `if` as far in as its arms differ, and two that fall back on the same form as one. No value changes."""
    return term.mapped(lambda _, part: _moved_in(*part.args) if part.op == "if" else part)


def _moved_in(test: Term, then: Term, otherwise: Term) -> Term:
    if then.op == "if" and then.args[2] is otherwise:
        return _moved_in(apply("and", test, then.args[0]), then.args[1], otherwise)
    is_alike = then.op == otherwise.op != "if" and not then.text and len(then.args) == len(otherwise.args)
    different = [at for at, arg in enumerate(then.args) if is_alike and arg is not otherwise.args[at]]
    if len(different) != 1 or then.size - then.args[different[0]].size < _WORTH_MOVING_IN:
        return apply("if", test, then, otherwise)
    args = list(then.args)
    args[different[0]] = _moved_in(test, then.args[different[0]], otherwise.args[different[0]])
    return then.with_args(*args)


def _differences(old: WrittenTerm, new: Term) -> Iterator[tuple[WrittenTerm, Term]]:
    if old.term is new:
        return
    pairs = list(zip(old.parts, new.written, strict=False))
    is_alike = (old.term.op, old.term.text, len(old.parts)) == (new.op, new.text, len(new.written))
    if is_alike and pairs and (new.text or len(pairs) == 1 or any(part.term is arg for part, arg in pairs)):
        for part, arg in pairs:
            yield from _differences(part, arg)
    else:
        yield old, new


def _spelled(term: Term, spelling: dict[Term, str]) -> Term:
    if term in spelling:
        return Term("source", text=spelling[term])
    if term.op in ("inlined", "sealed"):  # a call that is no longer as it was written is written out
        return _spelled(term.args[0], spelling)
    return term.with_args(*(_spelled(arg, spelling) for arg in term.args))


def _with_names(term: Term, new_name: Callable[[str], str], is_inside: bool) -> tuple[list[tuple[str, Term]], Term]:
    lets: list[tuple[str, Term]] = []
    while True:
        uses = Counter(part for whole in (term, *(value for _, value in lets)) for part in _occurrences(whole))
        sure = _always_computed(term).union(*(_always_computed(value) for _, value in lets))
        savings = {part: (count - 1) * (part.size - 1) for part, count in uses.items() if part in sure}
        savings |= {part: 0 for part in savings if part.size == 3 and any(arg.op == "number" for arg in part.args)}
        savings |= {
            part: _WORTH_A_NAME for part, saving in savings.items() if saving > 2 and apply("expm1", part) in uses
        }
        alone = [value for _, value in lets] + ([] if is_inside else [term])
        # A long `if` in the midst of a formula reads better on its own lines.
        savings |= {
            part: part.size for part in savings if part.op == "if" and part.size > _LONG_IF and part not in alone
        }
        part = max(savings, key=lambda each: (savings[each] >= _WORTH_A_NAME, each.size))
        if savings[part] < _WORTH_A_NAME:
            return lets, term
        is_an_exponent = apply("expm1", part) in uses or (apply("exp", part) in uses and part.size > _WORTH_A_NAME)
        text = new_name("exponent" if is_an_exponent else _stem(part))
        named = {negated(part): negated(name(text)), part: name(text)}
        lets = [(text, part), *((own, value.replaced(named)) for own, value in lets)]
        term = term.replaced(named)


def _stem(term: Term) -> str:
    words = [arg.text for arg in term.args if arg.text.isidentifier()]
    if len(words) == 2 and term.op in ("mul", "div") and len("".join(words)) < 12:
        return ("_" if term.op == "mul" else "_per_").join(words)
    return _NAMES.get(term.op, "part")


def _stem_of_value(term: Term) -> str:
    arms = term.args[1:] if term.op == "if" else (term,)
    return next((_NAMES[arm.op] for arm in arms if arm.op in ("expm1", "log1p", "hypot", "div")), "value")


def _occurrences(term: Term) -> Iterator[Term]:
    yield term
    for arg in () if term.text else term.args:
        yield from _occurrences(arg)


def _always_computed(term: Term) -> set[Term]:
    """Only these numbers may be computed ahead: what stands in one arm might fail where that arm is not taken."""
    inner = [] if term.text else [_always_computed(arg) for arg in term.args]
    own = set() if term.op in OPERATORS and OPERATORS[term.op].gives_truth else {term}
    return own | inner[0] | (inner[1] & inner[2]) if term.op == "if" else own.union(*inner)
