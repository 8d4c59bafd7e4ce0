"""The numbers in what a function returns, and which of them is which output."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from .failure import Failure

T = TypeVar("T")

# Far more than a model takes, and few enough to refuse an image at once.
_LEAF_LIMIT = 100_000


def leaves(value: Any, depth: float = float("inf")) -> dict[str, Any]:
    """Each thing that is no container, by its path: `result`, `result[0, 1]`, `result['key']`, `result.field`.

    Sequences are opened only `depth` levels deep.
    """
    found = {}
    for name, leaf in _leaves(value, "result", (), depth):
        found[name] = leaf
        if len(found) > _LEAF_LIMIT:
            raise Failure(f"returned more than {_LEAF_LIMIT:,} values")
    return found


def _leaves(value: Any, name: str, index: tuple[int, ...], depth: float) -> Iterator[tuple[str, Any]]:
    path = f"{name}[{', '.join(map(str, index))}]" if index else name
    if hasattr(value, "to_numpy"):  # a table of pandas or xarray
        value = value.to_numpy()
    elif hasattr(value, "tolist") and hasattr(value, "dtype") and not hasattr(value.dtype, "kind"):  # a tensor
        value = value.tolist()
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _leaves(part, f"{path}[{key!r}]", (), depth - 1)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from _leaves(getattr(value, field.name), f"{path}.{field.name}", (), depth - 1)
    elif depth > 0 and (isinstance(value, (tuple, list)) or getattr(value, "ndim", False)):
        for place, part in enumerate(value):
            yield from _leaves(part, name, (*index, place), depth - 1)
    else:
        yield path, value


def for_outputs(found: Mapping[str, T], outputs: Sequence[str]) -> list[T]:
    """A dict gives a model's outputs by name. Anything else gives them in order, as a dict does for `result` itself."""
    if all(name in found for name in outputs):
        return [found[name] for name in outputs]
    if any(name.startswith("result['") for name in found):
        keys = {name: "result[{!r}]{}{}".format(*name.partition("[")) for name in outputs}
        missing = [name for name, key in keys.items() if key not in found]
        if not missing:
            return [found[key] for key in keys.values()]
        if any(name.partition("[")[0] != "result" for name in outputs):
            raise Failure(f"returned a dict without {', '.join(missing)}")
    if len(found) != len(outputs):
        values = f"{len(found)} value{'s' * (len(found) != 1)}"
        raise Failure(f"returned {values}, but the model declares {len(outputs)}: {', '.join(outputs)}")
    return list(found.values())
