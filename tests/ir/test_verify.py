from dataclasses import replace

import pytest

from aporia.ir import model as ir
from aporia.ir.limits import BLOCK_LIMIT, INPUT_LIMIT
from aporia.ir.verify import InvalidModel, verify
from aporia.source.spans import NOWHERE

X = ir.Input("x", "", "real", 0.0, 1.0, NOWHERE)
BASE = ir.Model("m", "", "f64", (X,), (), (), (), (), (), (), (), ("",) * 8, NOWHERE)
TRUE = ir.Constant(1, True, NOWHERE)
COPY = ir.Copy(2, 0, NOWHERE)
RULES = (ir.Rule("", NOWHERE),)
ERRORS = (ir.Error("ValueError", "", NOWHERE),)
TRACES = (ir.Trace("q", "", NOWHERE),)


def operation(target, operator, *operands):
    return ir.Operation(target, operator, operands, NOWHERE)


def loop(*body, index=0, count=0, until=None):
    return ir.Loop(index, count, body, until, NOWHERE)


def branch(*body, condition=1, value=0):
    return ir.Branch(7, condition, ir.Arm(body, value), ir.Arm((), 0), NOWHERE)


def variable(register, kind="let", name="y"):
    return (ir.Variable(name, kind, register, NOWHERE),)


def relation(kind="monotone_up", subject=0, inputs=(0,), parameters=()):
    return {"results": variable(0), "relations": (ir.Relation(kind, subject, inputs, parameters, "", NOWHERE),)}


def nested_loops(index=0):
    return loop(*([nested_loops(index + 1)] if index < BLOCK_LIMIT else []), index=index)


def test_accepts_what_the_engine_adds():
    body = (TRUE, COPY, operation(3, "select", 1, 0, 2), branch(ir.Advance(2, 3, NOWHERE)))
    assert verify(replace(BASE, body=body, gauges=(2, 3), inputs=(replace(X, hi=0.0),))) is None


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"precision": "f8"}, "precision"),
        ({"inputs": (X,) * (INPUT_LIMIT + 1)}, "too many inputs"),
        ({"inputs": (replace(X, kind="odd"),)}, "unknown kind"),
        ({"inputs": (replace(X, lo=2.0),)}, "no finite range"),
        ({"inputs": (replace(X, hi=0.1),), "precision": "f32"}, "not f32"),
        ({"inputs": (replace(X, log=True),)}, "reaches 0"),
        ({"inputs": (replace(X, kind="count", hi=1.5),)}, "fractional"),
        ({"inputs": (replace(X, kind="choice", values=(1.0, 0.0)),)}, "ascend"),
        ({"variables": variable(0, name="x")}, "declared twice"),
        ({"outputs": variable(5, "output")}, "not in its register"),
        ({"rules": RULES}, "no `require`"),
        ({"traces": TRACES}, "no `watch`"),
        ({"variables": variable(3)}, "is undefined"),
        ({"variables": variable(2), "body": (loop(COPY),)}, "out of scope"),
        ({"variables": variable(0, "state")}, "started by a copy"),
        ({"results": variable(1), "body": (TRUE,)}, "a number is needed"),
        ({"gauges": (3,)}, "undefined"),
        (relation(inputs=()), "wrong form"),
        (relation(subject=1), "no subject"),
        (relation(inputs=(1,)), "not an input"),
        (relation("lipschitz", parameters=(float("nan"),)), "not finite"),
        ({"body": (operation(99, "neg", 0),)}, "no register"),
        ({"body": (operation(1, "neg", -1),)}, "no register"),
        ({"body": (TRUE, TRUE)}, "defined twice"),
        ({"body": (operation(1, "neg", 1),)}, "undefined"),
        ({"body": (operation(1, "log", 0),)}, "no operator"),
        ({"body": (operation(1, "add", 0),)}, "takes 2"),
        ({"body": (TRUE, operation(2, "neg", 1))}, "a number is needed"),
        ({"body": (ir.Constant(1, 0.1, NOWHERE),), "precision": "f32"}, "not f32"),
        ({"body": (loop(ir.Advance(0, 0, NOWHERE)),)}, "no copy"),
        ({"body": (COPY, ir.Advance(2, 0, NOWHERE))}, "outside any loop"),
        ({"body": (TRUE, COPY, loop(ir.Advance(2, 1, NOWHERE)))}, "a number is needed"),
        ({"body": (branch(condition=0),)}, "a truth value is needed"),
        ({"body": (TRUE, branch(value=1))}, "a truth value is needed"),
        ({"body": (TRUE, branch(COPY), operation(3, "neg", 2))}, "out of scope"),
        ({"body": (loop(index=1),)}, "source order"),
        ({"body": (TRUE, loop(count=1))}, "a number is needed"),
        ({"body": (loop(until=0),)}, "a truth value is needed"),
        ({"body": (TRUE, replace(loop(), while_=1))}, "is no copy"),
        ({"body": (COPY, replace(loop(), while_=2))}, "a truth value is needed"),
        ({"body": (TRUE, replace(loop(until=1), while_=1))}, "two tests"),
        ({"errors": ERRORS}, "no guard"),
        ({"body": (TRUE, ir.Guard(0, 1, NOWHERE))}, "does not exist"),
        ({"body": (ir.Guard(0, 0, NOWHERE),), "errors": ERRORS}, "a truth value is needed"),
        ({"body": (TRUE, ir.Guard(0, 1, NOWHERE, value=3)), "errors": ERRORS}, "undefined"),
        ({"body": (nested_loops(),)}, "too deeply"),
        ({"body": (TRUE, ir.Require(0, 1, NOWHERE))}, "does not exist"),
        ({"body": (ir.Require(0, 0, NOWHERE),), "rules": RULES}, "a truth value is needed"),
        ({"body": (TRUE, loop(ir.Assume(1, NOWHERE)))}, "assumption stands"),
        ({"body": (ir.Watch(0, 0, NOWHERE),) * 2, "traces": TRACES}, "used twice"),
    ],
)
def test_each_rule_can_be_broken(changes, words):
    with pytest.raises(InvalidModel, match=words):
        verify(replace(BASE, **changes))
