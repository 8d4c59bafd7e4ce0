"""SciPy's distributions are followed through their source. These are the helpers on the way that cannot be."""

from functools import partial
from types import FunctionType

import numpy as np

from ...machine import Machine
from ...registry import Meaning, Table, twin
from ...values import Value


def argsreduce(cond: Value, *arguments: Value) -> list[Value]:
    """The elements where the condition holds. SciPy uses them only there."""
    cond, *arrays = np.broadcast_arrays(cond, *arguments)
    if cond.size == 1:
        return [np.ravel(each) for each in arrays]
    chosen = np.ravel(np.asarray(cond, bool))
    return [np.ravel(each)[chosen] for each in arrays]


def apply_where(
    cond: Value, args: Value, f1: Value, f2: Value = None, /, *, fill_value: Value = None, xp: Value = None
) -> Value:
    """Each function gets only the elements that it is chosen for."""
    if (f2 is None) == (fill_value is None):
        raise TypeError("Exactly one of `fill_value` or `f2` must be given.")
    cond, *arrays = np.broadcast_arrays(cond, *(args if isinstance(args, tuple) else (args,)))
    if np.size(cond) == 1 and np.ndim(fill_value) <= cond.ndim:
        rows = [np.ravel(each) for each in arrays]
        value = f1(*rows) if cond else fill_value if f2 is None else f2(*rows)
        return np.array(np.broadcast_to(np.ravel(value), 1), float).reshape(cond.shape)
    out = np.zeros_like(cond, dtype=float)
    out[cond] = f1(*[each[cond] for each in arrays])
    others = ~cond
    out[others] = np.broadcast_to(fill_value, cond.shape)[others] if f2 is None else f2(*[a[others] for a in arrays])
    return out


def _only_moving(function: Value, m: Machine, /, *arguments: Value, **keywords: Value) -> Value:
    return m.really(function, *arguments, **keywords)


def recognise(function: object) -> Meaning | None:
    """Each distribution writes its own `_parse_args`, which only sorts its arguments, and has no source."""
    is_generated = isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"
    if is_generated and getattr(function, "__name__", "") in ("_parse_args", "_parse_args_stats"):
        return Meaning(partial(_only_moving, function), when="always")
    return None


STATS: dict[str, Table] = {
    "scipy.stats": {
        "_distn_infrastructure.argsreduce": twin(
            argsreduce, "return scipy.stats.fisk.sf(x, y), scipy.stats.norm.cdf(v)"
        ),
        # Reached through its user, since the package that holds it moves between versions of SciPy.
        "_continuous_distns.xpx.apply_where": twin(
            apply_where, "v > 0, (v, y), lambda a, b: np.log(a) * b, lambda a, b: a - b"
        ),
    },
}
