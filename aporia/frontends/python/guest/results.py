"""The numbers in what a function returns, and which of them is which output."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from .failure import Failure
from .quantities import is_quantity

T = TypeVar("T")

# Far more than a model takes, and few enough to refuse an image at once.
_LEAF_LIMIT = 100_000
# Their objects are numbers or arrays, whatever attributes they have.
_ARRAY_PACKAGES = ("numpy", "pandas", "xarray", "torch", "jax", "jaxlib", "mpmath")


def leaves(
    value: Any, depth: float = float("inf"), is_column: bool = False, opened: Callable[[Any], Any] | None = None
) -> dict[str, Any]:
    """Each thing that is no container, by its path: `result`, `result[0, 1]`, `result['key']`, `result.field`.

    Sequences are opened only `depth` levels deep. With `is_column`, an array of one row is that row. `opened`
    turns a tensor into nested lists, and leaves anything else as it is.
    """
    found = {}
    try:
        for name, leaf in _leaves(value, "result", (), depth, is_column, opened or _as_lists):
            found[name] = leaf
            if len(found) > _LEAF_LIMIT:
                raise Failure(f"returned more than {_LEAF_LIMIT:,} values")
    except RecursionError:
        raise Failure("returned something that holds itself") from None
    return found


def _leaves(
    value: Any, name: str, index: tuple[int, ...], depth: float, is_column: bool, opened: Callable[[Any], Any]
) -> Iterator[tuple[str, Any]]:
    path = f"{name}[{', '.join(map(str, index))}]" if index else name
    if type(value).__name__ in ("DataFrame", "Dataset"):
        value = {key: value[key] for key in value}
    elif hasattr(type(value), "to_numpy"):  # a column of pandas or xarray
        value = value.data if is_quantity(getattr(value, "data", None)) else value.to_numpy()
    else:
        value = opened(value)
    if is_column and getattr(value, "shape", None) == (1,):
        value = value[0]
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _leaves(part, f"{path}[{key!r}]", (), depth - 1, is_column, opened)
    elif fields := fields_of(value, path):
        for field in fields:
            yield from _leaves(getattr(value, field), f"{path}.{field}", (), depth - 1, is_column, opened)
    elif depth > 0 and (isinstance(value, (tuple, list)) or getattr(value, "ndim", False)):
        for place, part in enumerate(value):
            yield from _leaves(part, name, (*index, place), depth - 1, is_column, opened)
    else:
        yield path, value


def fields_of(value: Any, path: str) -> list[str]:
    """The attributes that are read: those of a dataclass, or of any plain object that is the whole result.

    An object within another stays shut, as it may lead back to that, or on to half the program.
    """
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        # What `__post_init__` derives may be no field.
        derived = [name for name in getattr(value, "__dict__", ()) if path == "result" and not name.startswith("_")]
        return list(dict.fromkeys([*(field.name for field in dataclasses.fields(value)), *derived]))
    kinds = type(value).__mro__[:-1]
    is_plain = all(each.__module__ in ("abc", "typing", "types") or not _is_a_librarys(each) for each in kinds)
    if path != "result" or not is_plain or callable(value) or is_quantity(value) or hasattr(value, "_mpf_"):
        return []
    slots = [name for each in kinds for name, member in vars(each).items() if inspect.ismemberdescriptor(member)]
    slots = [name for name in slots if not name.startswith("__")]
    return [*getattr(value, "__dict__", ()), *(name for name in slots if hasattr(value, name))]


def _is_a_librarys(kind: type) -> bool:
    """The guest's own classes count too: it has one that stands for an element of a tensor."""
    package = str(kind.__module__).partition(".")[0]
    return package in sys.stdlib_module_names or package in (*_ARRAY_PACKAGES, __name__.partition(".")[0])


def _as_lists(value: Any) -> Any:
    is_tensor = hasattr(value, "tolist") and hasattr(value, "dtype") and not hasattr(value.dtype, "kind")
    return value.tolist() if is_tensor or type(value).__name__ == "ArrayImpl" else value


def with_parts(found: Mapping[str, Any], outputs: Collection[str], named: Collection[str]) -> dict[str, Any]:
    """Each number that stands for a complex one becomes two: `result.real` and `result.imag`.

    Those are the `named`, or all if every output is complex. Among them `*` means any whose type is complex.
    """
    are_all_complex = bool(outputs) and 2 * sum(name.endswith(".imag") for name in outputs) == len(outputs)
    is_opened = any(name.endswith(".imag") for name in found)  # as a dataclass with such a field is
    parts: dict[str, Any] = {}
    for name, leaf in found.items():
        is_typed = isinstance(leaf, complex) or getattr(getattr(leaf, "dtype", None), "kind", "") == "c"
        is_declared = (are_all_complex and not is_opened) or f"{name}.imag" in outputs
        is_expected = is_typed and ("*" in named or any(each.endswith(".imag") for each in outputs))
        if (is_declared or is_expected or name in named) and hasattr(leaf, "imag"):
            parts |= {f"{name}.real": leaf.real, f"{name}.imag": leaf.imag}
        else:
            parts[name] = leaf
    return parts


def units_of(names: Sequence[str], declared: Mapping[str, T]) -> dict[str, T | None]:
    """The unit of each number that is returned, given those of the outputs. `result` stands for them all."""
    if all(_whole(output) == "result" for output in declared):
        return dict.fromkeys(names, next(iter(declared.values()), None))
    supplying = for_outputs({name: name for name in names}, list(declared))
    return dict.fromkeys(names) | dict(zip(supplying, declared.values(), strict=True))


def for_outputs(found: Mapping[str, T], outputs: Sequence[str]) -> list[T]:
    """A dict gives a model's outputs by name. Anything else gives them in order, as a dict does for `result` itself."""
    if all(name in found for name in outputs):
        return [found[name] for name in outputs]
    if any(name.startswith("result['") for name in found):
        keys = {name: f"result[{_whole(name)!r}]{name.removeprefix(_whole(name))}" for name in outputs}
        missing = [name for name, key in keys.items() if key not in found]
        if not missing:
            return [found[key] for key in keys.values()]
        if any(_whole(name) != "result" for name in outputs):
            raise Failure(f"returned a dict without {', '.join(missing)}")
    if len(found) != len(outputs):
        values = f"{len(found)} value{'s' * (len(found) != 1)}"
        raise Failure(f"returned {values}, but the model declares {len(outputs)}: {', '.join(outputs)}")
    return list(found.values())


def _whole(output: str) -> str:
    """`v` for `v[0]`, and `z` for `z.real`."""
    return re.split(r"[\[.]", output)[0]
