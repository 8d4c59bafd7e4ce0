"""Has JAX trace a function to a jaxpr, and writes down each of its equations.

JAX itself resolves `jit`, `vmap`, `grad` and `custom_jvp`, and gives each equation of a backward pass the traceback of
the forward operation that it belongs to. XLA then fuses and regroups as it likes, so nothing is proved of a jaxpr.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.extend.core
import numpy as np

from ..lifting.instructions import NotLifted
from ..lifting.values import Number, Scalar
from .jaxprs import MEANINGS, Step
from .places import Stack
from .runs import Element, Run, Traced, frames_inside_run, returned_numbers, summed_elements
from .writer import Elements, Writer, as_elements, check_size, is_fixed, kind_named

FLUSHES_SUBNORMALS = True
# A `while_loop` that the inputs do not decide is unrolled for up to this many passes.
_MOST_PASSES = 1000
# JAX compiles each operation that it computes itself, which takes longer than this many elements take here.
_FEW_ELEMENTS = 64
_INNER_JAXPRS = ("jaxpr", "call_jaxpr", "fun_jaxpr")
_CALLS = (
    "jit",
    "pjit",
    "closed_call",
    "core_call",
    "remat",
    "remat2",
    "checkpoint",
    "custom_jvp_call",
    "custom_vjp_call",
)


def is_tensor(value: object) -> bool:
    return isinstance(value, jax.Array)


def dtypes() -> list[str]:
    """Few, as JAX compiles each operation anew for each."""
    return ["float64", "float32"] if jax.config.jax_enable_x64 else ["float32", "float16"]


def converted(value: Any, dtype: str) -> Any:
    return value.astype(dtype) if is_tensor(value) and _is_float(value) else value


def forget_traces() -> None:
    """JAX keeps a jaxpr under its function, though that may have been given other code."""
    jax.clear_caches()


def real_gradients(run: Run, values: Mapping[str, Any]) -> dict[str, list[float]]:
    inputs = _inputs(run, values)
    gradients = _gradients(run, values, inputs, [name for name in inputs if is_tensor(inputs[name])])
    return {name: np.asarray(each, float).ravel().tolist() for name, each in gradients.items()}


def trace(
    m: Writer, run: Run, stand_ins: Mapping[str, Any], elements: Mapping[str, Elements], answers: Sequence[bool]
) -> Traced:
    """What the function returns along the path on which its `if`s get these answers."""
    m.is_reordered = True
    inputs = _inputs(run, stand_ins)
    for name in [name for name, value in inputs.items() if run.is_whole(name) and not is_tensor(value)]:
        m.refuse(f"it takes `{name}` as a Python integer, and other inputs as arrays")
    numbers: dict[str, Element | Scalar] = {}
    arrays: dict[int, Any] = {}  # that hold those, by identity
    asked: list[Stack] = []

    def traced(*given: Any) -> list[Any]:
        own = dict(zip(inputs, given, strict=True))
        try:
            with _answering(answers, m):
                numbers.update(_numbers(run, stand_ins, own, [name for name in own if is_tensor(inputs[name])]))
        except _Asked as question:
            asked.append(question.stack)
            return [question.condition]
        arrays.update({id(each.tensor): each.tensor for each in numbers.values() if isinstance(each, Element)})
        return list(arrays.values())

    try:
        program = jax.make_jaxpr(traced)(*inputs.values())
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise NotLifted(f"JAX cannot trace it: {str(error).splitlines()[0]}") from error
    m.stack, m.is_backward, operands = (), False, []
    for name, variable in zip(inputs, program.jaxpr.invars, strict=True):
        source = "int" if run.is_whole(name) else run.precision
        operands.append(
            m.casts(elements[name].reshape(variable.aval.shape), kind_named(variable.aval.dtype.name), source)
        )
    try:
        results = [_elements(each) for each in _evaluate(m, program, operands, ())]
    except (TypeError, ValueError, LookupError) as fault:  # none of these is the function's own
        m.refuse(f"a primitive has a form that is not modelled ({type(fault).__name__}: {fault})")
    if asked:
        m.stack = asked[0]
        return m.truth(results[0].flat[0])
    held = dict(zip(arrays, results, strict=True))
    return {
        name: held[id(each.tensor)][each.position] if isinstance(each, Element) else each
        for name, each in numbers.items()
    }


def _numbers(run: Run, values: Mapping[str, Any], inputs: dict[str, Any], varied: Sequence[str]) -> Mapping[str, Any]:
    if not run.gradient_of:
        return returned_numbers(run.result(values, lambda name, _: inputs[name]), is_tensor)
    gradients = _gradients(run, values, inputs, varied).items()
    return run.numbered({name: [Element(each, at) for at in np.ndindex(each.shape)] for name, each in gradients})


def _inputs(run: Run, values: Mapping[str, Any]) -> dict[str, Any]:
    """Each in the form that the function takes."""
    inputs: dict[str, Any] = {}
    run.arguments(values, inputs.setdefault)
    return inputs


def _gradients(run: Run, values: Mapping[str, Any], inputs: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """By each of the named inputs that is a float."""
    chosen: list[Element] = []

    def outputs(varied: dict[str, Any]) -> list[Any]:
        returned = run.result(values, lambda name, _: (inputs | varied)[name])
        chosen.extend(each for each in summed_elements(run, returned, is_tensor) if _is_float(each.tensor))
        return list({id(each.tensor): each.tensor for each in chosen}.values())

    _, pull_back = jax.vjp(outputs, {name: inputs[name] for name in names if _is_float(inputs[name])})
    weights = {id(each.tensor): np.zeros(each.tensor.shape, each.tensor.dtype) for each in chosen}
    for each in chosen:
        weights[id(each.tensor)][each.position] += 1
    return dict(pull_back(list(weights.values()))[0])


def _is_float(array: Any) -> bool:
    return bool(jax.numpy.issubdtype(array.dtype, jax.numpy.floating))


class _Asked(BaseException):
    def __init__(self, condition: Any, stack: Stack) -> None:
        self.condition, self.stack = condition, stack


@contextmanager
def _answering(answers: Sequence[bool], m: Writer) -> Iterator[None]:
    """Outside `jit`, Python may branch on an array. JAX cannot trace that, so each test gets the next answer."""
    remaining, original = iter(answers), jax.core.Tracer.__bool__
    outermost = jax.numpy.zeros(())._trace

    def answer(tracer: Any) -> bool:
        try:
            return bool(original(tracer))
        except jax.errors.TracerBoolConversionError:
            condition = tracer != 0
            if condition._trace is not outermost:
                raise
        given = next(remaining, None)
        if given is None:
            raise _Asked(condition, m.places.stack(frames_inside_run()))
        return given

    jax.core.Tracer.__bool__ = answer
    try:
        yield
    finally:
        jax.core.Tracer.__bool__ = original


def _stack(m: Writer, traceback: Any, outer: Stack) -> Stack:
    """JAX keeps the jaxpr of a `jit` for later calls, so the frames outside that may be those of an earlier one."""
    frames = zip(*traceback.raw_frames(), strict=True) if traceback else ()
    inner = m.places.stack(itertools.takewhile(lambda frame: not frame[0].co_name.startswith("trace_to_jaxpr"), frames))
    return (*outer, *inner)


def _is_in_kernel(traceback: Any) -> bool:
    codes = itertools.takewhile(
        lambda code: not code.co_name.startswith("trace_to_jaxpr"), traceback.raw_frames()[0] if traceback else ()
    )
    inside = (code for code in codes if code.co_filename.startswith(jax.__path__[0]))
    return any(code.co_name == "logsumexp" or Path(code.co_filename).parent.name == "nn" for code in inside)


def _elements(value: Any) -> Elements:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value
    check_size(np.shape(value))
    array = np.asarray(value)
    return as_elements(array.astype(bool if array.dtype == bool else float).ravel().tolist(), array.shape)


def _varies(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object and not is_fixed(value)


def _evaluate(m: Writer, program: Any, operands: Sequence[Any], outer: Stack, is_backward: bool = False) -> list[Any]:
    """A value is the elements of an array, or else a real array."""
    jaxpr = getattr(program, "jaxpr", program)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*getattr(program, "consts", ()), *operands], strict=True))

    def value_of(variable: Any) -> Any:
        is_literal = isinstance(variable, jax.extend.core.Literal)
        return np.asarray(variable.val, variable.aval.dtype) if is_literal else values[variable]

    for equation in jaxpr.eqns:
        stack = _stack(m, equation.source_info.traceback, outer)
        m.stack, m.is_backward = stack, is_backward or "transpose(" in str(equation.source_info.name_stack)
        m.is_in_kernel = _is_in_kernel(equation.source_info.traceback)
        results = _equation(m, equation, list(map(value_of, equation.invars)))
        values.update(zip(equation.outvars, results, strict=True))
        if results and _varies(results[0]):
            m.stack = stack
            m.note_value(results[0])
    return list(map(value_of, jaxpr.outvars))


def _equation(m: Writer, equation: Any, operands: list[Any]) -> Sequence[Any]:
    name, stack, is_backward = equation.primitive.name, m.stack, m.is_backward

    def inside(program: Any, given: Sequence[Any]) -> list[Any]:
        return _evaluate(m, program, given, stack, is_backward)

    if name in _CALLS:
        return inside(next(equation.params[key] for key in _INNER_JAXPRS if key in equation.params), operands)
    if name in ("debug_callback", "debug_print"):
        return []
    if not any(map(_varies, operands)) and not _is_quicker_here(equation):
        pairs = zip(operands, equation.invars, strict=True)
        real = [np.asarray(each, own.aval.dtype) if isinstance(each, np.ndarray) else each for each, own in pairs]
        results = equation.primitive.bind(*real, **equation.params)
        return results if equation.primitive.multiple_results else [results]
    if name in _CONTROL:
        return _CONTROL[name](Step(m, equation), inside, [_elements(each) for each in operands])
    if name not in MEANINGS:
        m.refuse(f"it calls lax.{name}, which is not modelled")
    results = MEANINGS[name](Step(m, equation), *map(_elements, operands))
    return results if isinstance(results, list) else [results]


def _is_quicker_here(equation: Any) -> bool:
    arrays = [each.aval for each in (*equation.invars, *equation.outvars)]
    is_plain = all(
        each.size <= _FEW_ELEMENTS and each.dtype.name.startswith(("float", "int", "bool")) for each in arrays
    )
    return is_plain and equation.primitive.name in _QUICK


Inside = Callable[[Any, Sequence[Any]], list[Any]]


def _cond(step: Step, inside: Inside, operands: list[Elements]) -> list[Elements]:
    """A jaxpr has no effects, so every branch can be computed, and one chosen."""
    which, *given = operands
    branches = [[_elements(each) for each in inside(branch, given)] for branch in step["branches"]]
    return [
        step.m.mapped(lambda m, at, *own: m.looked_up(at, own), "", which, *each)
        for each in zip(*branches, strict=True)
    ]


def _scan(step: Step, inside: Inside, operands: list[Elements]) -> list[Any]:
    constant_count, carry_count = step["num_consts"], step["num_carry"]
    constants, carried = operands[:constant_count], operands[constant_count : constant_count + carry_count]
    order, rows = -1 if step["reverse"] else 1, []
    for at in range(step["length"])[::order]:
        step.m.spend(1)
        results = inside(
            step["jaxpr"], [*constants, *carried, *(each[at, ...] for each in operands[constant_count + carry_count :])]
        )
        carried = results[:carry_count]
        rows.append([_elements(each) for each in results[carry_count:]])
    return [*carried, *(np.stack(column) for column in zip(*rows[::order], strict=True))]


def _while(step: Step, inside: Inside, operands: list[Elements]) -> list[Any]:
    first, second = step["cond_nconsts"], step["cond_nconsts"] + step["body_nconsts"]
    carried = operands[second:]
    for _ in range(_MOST_PASSES):
        (goes_on,) = _elements(inside(step["cond_jaxpr"], [*operands[:first], *carried])[0]).flat
        if isinstance(goes_on, Number):
            step.m.refuse("the passes of a lax.while_loop depend on the inputs")
        if not goes_on:
            return carried
        carried = inside(step["body_jaxpr"], [*operands[first:second], *carried])
    raise NotLifted(f"a lax.while_loop makes over {_MOST_PASSES:,} passes")


_CONTROL = {"cond": _cond, "scan": _scan, "while": _while}
_QUICK = frozenset(
    {"add", "add_any", "sub", "mul", "neg", "max", "min", "lt", "le", "gt", "ge", "eq", "ne", "select_n", "reduce_sum"}
    | {"convert_element_type", "broadcast_in_dim", "reshape", "squeeze", "transpose", "slice", "concatenate", "pad"}
    | {"stack", "unstack", "split", "dynamic_slice", "dynamic_update_slice"}
)
