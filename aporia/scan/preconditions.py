"""The `assume` that excludes a failure which the formula itself has."""

import math
from collections.abc import Iterator

from aporia.execute.terms import TermGraph
from aporia.findings.finding import Finding
from aporia.frontends.languages import MODELS
from aporia.ir import model as ir
from aporia.ir.terms import Term, chained, opposite

# A test with more operations than this is not written out.
_LARGEST_TEST = 40

Test = tuple[ir.Register, bool]  # a truth value, and what it has to be


def assumption_against(finding: Finding, model: ir.Model) -> str:
    """The code's own test, or the opposite of the region that was found, whichever is shorter. Empty if neither."""
    own = _own_test(finding, model) if finding.code == "raised" else ""
    return min(filter(None, [own, finding.exclusion]), key=len, default="")


def _own_test(finding: Finding, model: ir.Model) -> str:
    """That the guard holds, or that no run comes to it."""
    known = TermGraph(model).of
    match [escapes for guard, escapes in _guards(model.body, ()) if guard.span == finding.origin]:
        case [escapes] if all(register in known for register, _ in escapes):
            tests = [(known[register], wanted) for register, wanted in escapes if known[register].op != "number"]
        case _:
            return ""
    if not 0 < sum(test.size for test, _ in tests) <= _LARGEST_TEST:
        return ""
    plain = [(test.mapped(_without_not), wanted) for test, wanted in tests]
    ways = [way for test, wanted in plain for way in _alternatives(test if wanted else opposite(test))]
    ordinary = [way for way in ways if not _needs_infinity(way)]
    return MODELS.spell(chained("or", ordinary or ways))


def _alternatives(test: Term) -> list[Term]:
    return [each for part in test.args for each in _alternatives(part)] if test.op == "or" else [test]


def _needs_infinity(test: Term) -> bool:
    """As `x <= -inf` does, which lets Python raise it to a fractional power. Nobody means that by a precondition."""
    bound = test.args[-1].value if test.args and test.args[-1].op == "number" else 0.0
    return (test.op, bound) in (("le", -math.inf), ("ge", math.inf))


def _without_not(_: Term, test: Term) -> Term:
    return opposite(*test.args) if test.op == "not" else test


def _guards(block: ir.Block, escapes: tuple[Test, ...]) -> Iterator[tuple[ir.Guard, tuple[Test, ...]]]:
    """Those outside loops, each with the tests of which one is enough to keep it from raising."""
    for each in block:
        if isinstance(each, ir.Guard):
            yield each, (*escapes, (each.condition, True))
        elif isinstance(each, ir.Branch):
            yield from _guards(each.then.body, (*escapes, (each.condition, False)))
            yield from _guards(each.otherwise.body, (*escapes, (each.condition, True)))
