"""One call of a function that takes tensors, as both frameworks need it."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import CodeType, FrameType
from typing import Any, TypeVar

import numpy as np

from ..lifting.kinds import is_number
from ..lifting.sources import arranged
from ..lifting.values import Number, Scalar
from ..preparing import Preparer, Take
from ..results import leaves
from ..steps import variable_of

T = TypeVar("T")
# The numbers that a function returns along one path, by name; or the truth value that it asks for next.
Traced = dict[str, Scalar] | Number


class Element:
    """One number of a tensor that was returned."""

    def __init__(self, tensor: Any, position: tuple[int, ...]) -> None:
        self.tensor, self.position = tensor, position


class Run:
    """`call` is as `calling.Caller` takes it. If that has `gradient_of`, the names of some numbers that the function
    returns, then what is wanted is the gradient of their sum.
    """

    def __init__(self, function: Callable[..., Any], preparer: Preparer, call: Mapping[str, Any]) -> None:
        self.function, self._preparer = function, preparer
        self.precision: str = call["precision"]
        self.inputs = {spec["name"]: spec for spec in call["inputs"]}
        self.gradient_of: Sequence[str] = call.get("gradient_of") or ()
        steps = {step.partition(" = ")[0] for step in call["preparation"]["steps"]}
        self.tensor_inputs = {name for name in self.inputs if variable_of(name) in steps}
        # For trials of a repair: other values of parameters, and what to do with each input first.
        self.options: dict[str, Any] = {}
        self.convert: Callable[[Any], Any] = lambda value: value

    def is_whole(self, name: str) -> bool:
        return bool(self.inputs[name]["whole"])

    def result(self, values: Mapping[str, Any], take: Take) -> Any:
        """`take` is given each input in the form that the function takes, and gives what is to stand for it."""
        return self.result_for(self.arguments(values, take))

    def arguments(self, values: Mapping[str, Any], take: Take) -> dict[str, Any]:
        return self._preparer.arguments(values, lambda name, value: take(name, self.convert(value))) | self.options

    def result_for(self, arguments: dict[str, Any]) -> Any:
        positional, keywords = arranged(self.function, arguments)
        return self.function(*positional, **keywords)

    def numbered(self, gradients: Mapping[str, Sequence[T]]) -> dict[str, T]:
        """Each element of the gradient by some inputs, named by the place of its input among them all."""
        found, first = {}, 0
        for name, spec in self.inputs.items():
            found.update({f"gradient[{first + at}]": each for at, each in enumerate(gradients.get(name, ()))})
            first += math.prod(spec["shape"])
        return found


def returned_numbers(returned: Any, is_tensor: Callable[[object], bool]) -> dict[str, Element | Scalar]:
    """By the names that `results.leaves` gives them."""

    def opened(value: Any, position: tuple[int, ...] = ()) -> Any:
        if not is_tensor(value):
            return value
        if len(position) == value.ndim:
            return Element(value, position)
        return [opened(value, (*position, at)) for at in range(value.shape[len(position)])]

    found = leaves(returned, opened=opened)
    return {name: each for name, each in found.items() if isinstance(each, Element) or is_number(each)}


def summed_elements(run: Run, returned: Any, is_tensor: Callable[[object], bool]) -> list[Element]:
    """Those whose sum is differentiated."""
    found = returned_numbers(returned, is_tensor)
    return [each for name in run.gradient_of if isinstance(each := found.get(name), Element)]


def sum_code(run: Run, returned: Any, is_tensor: Callable[[object], bool]) -> str:
    """Python for that sum, where `result` is what was returned."""
    chosen, terms = summed_elements(run, returned, is_tensor), []
    for path, tensor in _tensors_in(returned, "result", is_tensor):
        positions = [each.position for each in chosen if each.tensor is tensor]
        if positions and len(positions) >= np.prod(tensor.shape):
            terms.append(f"{path}.sum()")
        else:
            terms += [f"{path}{list(position)}" for position in positions]
    return " + ".join(terms)


def _tensors_in(value: Any, path: str, is_tensor: Callable[[object], bool]) -> Iterator[tuple[str, Any]]:
    if is_tensor(value):
        yield path, value
    elif isinstance(value, Mapping | tuple | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors_in(part, f"{path}[{key!r}]", is_tensor)
    else:
        for name in getattr(value, "__dataclass_fields__", ()):
            yield from _tensors_in(getattr(value, name), f"{path}.{name}", is_tensor)


def frames_inside_run() -> Iterator[tuple[CodeType, int]]:
    """The last instruction of each frame, from the innermost out to the run."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != __file__:
        yield frame.f_code, frame.f_lasti
        frame = frame.f_back
