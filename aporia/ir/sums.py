"""Sums that a library adds in an order of its own, as BLAS does for a dot product, with or without fusing.

A run adds such a sum as written. In any order, the real sum of n terms is t1 (1 + d1) + ... + tn (1 + dn), with each
|d| <= n u / (1 - n u), where u is the unit round-off; that counts the rounding that a fused product is spared. So for
proofs each term gets an unknown factor near 1, and the sum as written then stands for every order.
"""

from collections import Counter
from dataclasses import replace

from aporia.ir.builder import Builder
from aporia.ir.model import Instruction, Model, Operation, Register, operands_of, walk


def in_every_order(model: Model) -> Model:
    """For proofs. Every register keeps its exact value."""
    adds = {each.target: each for each in walk(model.body) if isinstance(each, Operation) and each.any_order}
    if not adds:
        return model
    uses = Counter(register for each in walk(model.body) for register in operands_of(each))
    uses.update(each.register for each in (*model.variables, *model.results))
    # A sum that anything else reads has really been computed, and is one term of the next.
    partial = {operand for add in adds.values() for operand in add.operands if operand in adds and uses[operand] == 1}
    terms: dict[Register, int] = {}
    for target, add in adds.items():
        terms[target] = sum(terms[operand] if operand in partial else 1 for operand in add.operands)
    for target, add in reversed(adds.items()):
        terms.update(dict.fromkeys(partial.intersection(add.operands), terms[target]))
    build = Builder(model.precision, model.units)

    def perturbed(term: Register, count: int) -> Register:
        # Scaled up and down again, the term overflows wherever a partial sum in some order might.
        scale = 2.0 ** (count.bit_length() + 1)
        # Three times the bound, so that the ends of intervals hold though they too are rounded sums.
        spread = build.constant(3 * (count + 1) * build.format.unit)
        factor = build("inexact", build.constant(1 / scale), spread)
        return build("fusable", build("mul", term, build.constant(scale)), factor)

    def write(each: Instruction) -> None:
        if isinstance(each, Operation) and each.any_order:
            operands = [own if own in partial else perturbed(own, terms[each.target]) for own in each.operands]
            each = replace(each, operands=tuple(operands), any_order=False)
        build.block.append(each)

    build.rewrite(model.body, write)
    return build.finish(model)
