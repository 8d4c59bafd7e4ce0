"""The `assume` that keeps a function out of a region."""

import re
from collections.abc import Iterator
from functools import reduce

from aporia.findings.finding import Finding
from aporia.findings.region.formulas import Formula, Formulas
from aporia.frontends.ap.printing import spell
from aporia.ir import model as ir
from aporia.ir.terms import Term, apply, name, number

_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_OPPOSITE_OPERATORS = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq", "and": "or", "or": "and"}
_COMPARISON = re.compile(r" ([<>]=?|[=!]=) ")
# A test with more operations than this is not written out.
_LARGEST = 40

Test = tuple[ir.Register, bool]  # a truth value, and what it has to be


def assumption_against(finding: Finding, model: ir.Model) -> str:
    """The code's own test, or the opposite of the region that was found, whichever is shorter. Empty if neither."""
    own = _own_test(finding, model) if finding.code == "raised" else ""
    return min(filter(None, [own, negated(finding.condition) if finding.condition else ""]), key=len, default="")


def negated(condition: str) -> str:
    """`T >= Tc` becomes `T < Tc`. The condition is comparisons, joined by `and` within clauses and by `or` between."""
    clauses = [[_COMPARISON.split(test) for test in clause.split(" and ")] for clause in condition.split(" or ")]
    tests = [test for clause in clauses for test in clause]
    if not all(len(test) == 3 and all(side.count("(") == side.count(")") for side in test) for test in tests):
        return f"not ({condition})"
    opposites = [" or ".join(f"{left} {_OPPOSITES[sign]} {right}" for left, sign, right in each) for each in clauses]
    return " and ".join(f"({each})" if " or " in each and len(opposites) > 1 else each for each in opposites)


def _own_test(finding: Finding, model: ir.Model) -> str:
    """That the guard holds, or that no run comes to it."""
    formulas = Formulas(model)
    match [escapes for guard, escapes in _guards(model.body, ()) if guard.span == finding.origin]:
        case [escapes] if all(register in formulas.of for register, _ in escapes):
            tests = [(formulas.of[register], wanted) for register, wanted in escapes]
        case _:
            return ""
    tests = [(formula, wanted) for formula, wanted in tests if formula.operator != "constant"]
    if not 0 < sum(formula.size for formula, _ in tests) <= _LARGEST:
        return ""
    terms = [_term(formula, model) if wanted else _opposite(_term(formula, model)) for formula, wanted in tests]
    return spell(reduce(lambda first, second: apply("or", first, second), terms))


def _guards(block: ir.Block, escapes: tuple[Test, ...]) -> Iterator[tuple[ir.Guard, tuple[Test, ...]]]:
    """Those outside loops, each with the tests of which one is enough to keep it from raising."""
    for each in block:
        if isinstance(each, ir.Guard):
            yield each, (*escapes, (each.condition, True))
        elif isinstance(each, ir.Branch):
            yield from _guards(each.then.body, (*escapes, (each.condition, False)))
            yield from _guards(each.otherwise.body, (*escapes, (each.condition, True)))


def _term(formula: Formula, model: ir.Model) -> Term:
    if formula.operator == "input":
        return name(model.inputs[int(formula.value)].name)
    if formula.operator == "constant":
        return name(str(formula.value).lower()) if formula.is_truth else number(formula.value)
    operands = [_term(operand, model) for operand in formula.operands]
    return _opposite(*operands) if formula.operator == "not" else apply(formula.operator, *operands)


def _opposite(test: Term) -> Term:
    if test.op not in _OPPOSITE_OPERATORS:
        return test.args[0] if test.op == "not" else apply("not", test)
    return apply(_OPPOSITE_OPERATORS[test.op], *(map(_opposite, test.args) if test.op in ("and", "or") else test.args))
