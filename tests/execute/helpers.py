import math
from dataclasses import fields

import numpy as np

from aporia.bench.engines import random_points
from aporia.execute.arrays import float_type, stored
from aporia.execute.backends import build_executor
from aporia.frontends.ap.semantics.compile import compile_source
from aporia.ir.formats import FORMATS
from aporia.ir.model import Model, Operation, Variable
from aporia.ir.operators import OPERATORS
from aporia.source.spans import Span

ENGINES = ("scalar", "batch", "native")
PRECISIONS = tuple(FORMATS)
KINDS = {name: float_type(format) for name, format in FORMATS.items()}


def compiled(source):
    result = compile_source(source)
    assert result.model is not None, (source, result.diagnostics)
    return result.model


def model_of(*lines):
    return compiled("model test {\n" + "\n".join(lines) + "\n}")


def run(model, engine, points, trace_length=0):
    return build_executor(model, engine).execute(np.array(points, float), trace_length)


def one_operation(name, precision="f64"):
    """A model whose inputs are the operands, and whose one result is the value."""
    arity, span = OPERATORS[name].arity, Span(1, 1, 1, 2)
    operands = tuple(Variable(f"x{index}", "output", index, span) for index in range(arity))
    body = (Operation(arity, name, tuple(range(arity)), span),)
    result = Variable("y", "let", arity, span)
    return Model("one", "", precision, (), operands, (), (result,), (), (), (), body, ("",) * (arity + 1), span)


def awkward_numbers(precision, rng, count):
    """Zeros, poles, thresholds of overflow and their neighbours, with ordinary numbers of every size."""
    kind = KINDS[precision]
    limits = np.finfo({"f16": np.float16, "bf16": np.float32}.get(precision, kind))
    marks = [0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 7, math.pi / 2, math.pi, 2 * math.pi, 1.4616321449683623, 26.6, 27.3, 35.04]
    marks += [math.log(limits.max), math.log(limits.max) + math.log(2), 745.13, 171.6243769563027, 2.0**limits.nmant]
    marks += [limits.max, math.sqrt(limits.max), limits.tiny, limits.smallest_subnormal, limits.eps, math.inf]
    with np.errstate(all="ignore"):
        exact = np.array(marks, kind)
        special = np.concatenate([exact, exact, np.nextafter(exact, kind(np.inf)), np.nextafter(exact, kind(0))])
        pools = [
            rng.choice(special, count),
            rng.choice(exact[:9], count),
            rng.uniform(0, 1.2, count),
            rng.uniform(0, 12, count),
            10 ** rng.uniform(-20, 3, count),
            2 ** rng.uniform(limits.minexp - 20, limits.maxexp, count),
        ]
        numbers = np.choose(rng.integers(len(pools), size=count), pools) * rng.choice([-1, 1, 1], count)
        return stored(numbers, FORMATS[precision]).astype(kind)


def awkward_points(model, rng, count):
    """Inside the domain, with many coordinates at an end, at zero, or at a small whole number."""
    points = random_points(model, count, rng)
    for column, spec in zip(points.T, model.inputs, strict=True):
        special = np.clip(rng.choice([spec.lo, spec.hi, 0, 1, -1, 2], count), spec.lo, spec.hi)
        column[:] = np.where(rng.random(count) < 0.4, special, column)
    return stored(points, FORMATS[model.precision])


def same_bits(a, b):
    """Any NaN equals any other; the two zeros differ."""
    return ((a == b) & (np.signbit(a) == np.signbit(b))) | ((a != a) & (b != b))


def assert_same_runs(a, b, about=""):
    assert a.errors == b.errors, about
    for field in (field for field in fields(a) if field.name != "errors"):
        first, second = np.asarray(getattr(a, field.name)), np.asarray(getattr(b, field.name))
        assert first.shape == second.shape and first.dtype == second.dtype, (field.name, about)
        assert same_bits(first, second).all(), f"{field.name} differs: {first} {second}\n{about}"
