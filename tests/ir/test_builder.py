from dataclasses import replace

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.ir import model as ir
from aporia.ir.builder import Builder, relocated
from aporia.source.spans import Span, shifted

HERE = Span(3, 1, 3, 5)


def nested_loops():
    build = Builder("f32")
    x = build.register("m")
    with build.at(HERE, (ir.Call("f", HERE),)):
        going = build.copy(build.literal(True))
        with build.nested(is_loop=True) as outer:
            with build.nested(is_loop=True) as inner:
                build.guard(0, going, value=build("sqrt", x))
            build.loop(x, inner, until=going)
            build.advance(going, build.branch(going, build.arm(lambda: build("not", going)), build.arm(lambda: going)))
        build.loop(build.literal(0.1), outer, while_=going)
    return build.body()


def test_loops_are_numbered_from_the_outside_in_and_constants_are_rounded():
    instructions = list(ir.walk(nested_loops()))
    assert [(each.index, each.while_) for each in instructions if isinstance(each, ir.Loop)] == [(0, 2), (1, None)]
    assert [each.value for each in instructions if isinstance(each, ir.Constant)] == [True, 0.10000000149011612]
    assert {(each.span, each.calls) for each in instructions} == {(HERE, (("f", HERE),))}


def test_relocating_moves_every_register_and_span():
    block = nested_loops()
    moved = relocated(block, lambda register: register + 100, lambda span: shifted(span, 10))
    guard = next(each for each in ir.walk(moved) if isinstance(each, ir.Guard))
    assert guard == ir.Guard(0, 102, shifted(HERE, 10), (ir.Call("f", shifted(HERE, 10)),), 103)
    assert (moved[-1].count, moved[-1].while_, moved[-1].body[0].until) == (106, 102, 102)
    assert relocated(moved, lambda register: register - 100, lambda span: shifted(span, -10)) == block


def test_a_rewrite_reaches_into_arms_and_loops():
    text = "model m {\n input x in [0, 1]\n state s = x\n loop 3 {\n advance s = if x > s then x + s else s\n }\n}"
    model = compile_source(text).model
    build = Builder(model.precision, model.units)

    def write(each):
        is_sum = isinstance(each, ir.Operation) and each.operator == "add"
        build.block.append(replace(each, operator="sub") if is_sum else each)

    build.rewrite(model.body, write)
    assert build.finish(model) == compile_source(text.replace("+", "-")).model
