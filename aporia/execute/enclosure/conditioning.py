"""Ranges of values that cancel: the exact value is enclosed in a form that does not, and the error bound is added.

    float in [exact value, in any form that algebra shows to equal it] +- error

`sqrt(b^2 - 4) - b` is then enclosed as `-4 / (sqrt(b^2 - 4) + b)`. Where no such form is known, a Taylor model lets the
polynomial parts of the terms cancel exactly.
"""

from collections.abc import Callable

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.algebra import Algebra
from aporia.execute.enclosure.identities import enclose_ratio
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.narrowing import intersect
from aporia.execute.enclosure.roundoff import RoundOff
from aporia.execute.enclosure.taylor import TaylorForms
from aporia.execute.enclosure.tightening import is_small_graph
from aporia.execute.executor import Floats
from aporia.execute.rational import FormTooLarge
from aporia.ir.model import Operation
from aporia.ir.operators import OPERATORS

# A sum cancels if it may be this many times smaller than its larger term.
_CANCELS = 4


def best_conditioned(
    root: Interval,
    errors: RoundOff,
    forms: TaylorForms | None,
    encloser: Callable[[str, Operation | None], Callable[..., Interval]],
) -> Interval:
    """Each sum that cancels is enclosed anew, and what follows from it is computed again."""
    if not is_small_graph([root]):
        return root
    better: dict[Interval, Interval] = {}
    for node in graph.ancestry([root], _numbers):
        value = node
        if any(operand in better for operand in _numbers(node)):
            again = encloser(node.name, node.operation)(*(better.get(each, each) for each in node.operands))
            value = intersect(value, again.lo, again.hi, again.nan)
        if _cancels(node):
            for ends in _by_conjugates(node, errors):
                value = _within(value, ends)
        if forms and (node is root or _cancels(node)):
            value = _within(value, forms.difference(node, None))
        if value is not node:
            better[node] = value
    return better.get(root, root)


def _numbers(node: Interval) -> list[Interval]:
    return [each for each in node.operands if each.ends.dtype != np.bool_] if node.name in OPERATORS else []


def _cancels(node: Interval) -> bool:
    if node.name not in ("add", "sub"):
        return False
    larger = np.maximum(*(reals.size(reals.of(operand)) for operand in node.operands))
    return bool((_CANCELS * reals.least_size(reals.of(node)) < larger).any())


def _by_conjugates(node: Interval, errors: RoundOff) -> list[Floats]:
    algebra = Algebra()
    try:
        exact = [enclose_ratio(form, algebra, [node], errors) for form in algebra.conjugated(algebra.form(node))]
    except FormTooLarge:
        return []
    return [reals.add(ends, reals.around(errors.absolute(node))) for ends in exact]


def _within(value: Interval, ends: Floats) -> Interval:
    """The value is a float between these ends, so rounding them to the nearest leaves it between them."""
    lo, hi = ends.astype(value.ends.dtype)
    return intersect(value, lo, hi, True)
