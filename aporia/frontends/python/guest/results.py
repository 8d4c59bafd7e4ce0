"""The numbers in what a function returns, and which of them is which output."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple, TypeVar

from .failure import Failure
from .lifting.fields import fields_of
from .quantities import is_quantity

T = TypeVar("T")

# Far more than a model takes, and few enough to refuse an image at once.
_LEAF_LIMIT = 100_000


def leaves(
    value: Any, depth: float = float("inf"), is_column: bool = False, opened: Callable[[Any], Any] | None = None
) -> dict[str, Any]:
    """Each thing that is no container, by its path: `result`, `result[0, 1]`, `result['key']`, `result.field`.

    Sequences are opened only `depth` levels deep. With `is_column`, an array of one row is that row. `opened`
    turns a tensor into nested lists, and leaves anything else as it is.
    """
    shallow = _Reading(is_column, opened or _as_lists, is_deep=False)
    found = shallow.leaves(value, depth)
    if any(isinstance(leaf, Number) or hasattr(leaf, "dtype") or is_quantity(leaf) for leaf in found.values()):
        return found
    return shallow._replace(is_deep=True).leaves(value, depth)


class _Reading(NamedTuple):
    is_column: bool
    opened: Callable[[Any], Any]
    is_deep: bool  # as `fields_of` has it

    def leaves(self, value: Any, depth: float) -> dict[str, Any]:
        found = {}
        try:
            for name, leaf in self._within(value, "result", (), depth):
                found[name] = leaf
                if len(found) > _LEAF_LIMIT:
                    raise Failure(f"returned more than {_LEAF_LIMIT:,} values")
        except RecursionError:
            raise Failure("returned something that holds itself") from None
        return found

    def _within(self, value: Any, name: str, index: tuple[int, ...], depth: float) -> Iterator[tuple[str, Any]]:
        path = f"{name}[{', '.join(map(str, index))}]" if index else name
        if type(value) is float:
            yield path, value
            return
        if type(value).__name__ in ("DataFrame", "Dataset"):
            value = {key: value[key] for key in value}
        elif hasattr(type(value), "to_numpy"):  # a column of pandas or xarray
            value = value.data if is_quantity(getattr(value, "data", None)) else value.to_numpy()
        else:
            value = self.opened(value)
        if self.is_column and getattr(value, "shape", None) == (1,):
            value = value[0]
        if isinstance(value, Mapping):
            for key, part in value.items():
                yield from self._within(part, f"{path}[{key!r}]", (), depth - 1)
        elif fields := fields_of(value, path, self.is_deep):
            for field in fields:
                yield from self._within(getattr(value, field), f"{path}.{field}", (), depth - 1)
        elif depth > 0 and (parts := self._parts(value)) is not None:
            for place, part in enumerate(parts):
                yield from self._within(part, name, (*index, place), depth - 1)
        else:
            yield path, value

    def _parts(self, value: Any) -> Iterable[Any] | None:
        """None unless it is a sequence."""
        if isinstance(value, (tuple, list)) or getattr(value, "ndim", False):
            return value  # type: ignore[no-any-return]
        if not self.is_deep or isinstance(value, (str, bytes, bytearray)) or hasattr(value, "ndim"):
            return None
        # A compiled vector has no fields to read. It is read by position, as to iterate over a map gives its keys.
        try:
            return [value[place] for place in range(min(len(value), _LEAF_LIMIT + 1))] or None
        except Exception:
            return None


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
