"""Runs PyTorch code on stand-in tensors, and writes down each ATen operation that depends on the inputs.

The tensors are real, so PyTorch itself works out shapes, views, promotion, `autocast` and the backward pass. Beside
each storage that depends on the inputs lie its cells, which hold the elements. The storage itself holds nothing of use.
"""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from ..lifting.instructions import NotLifted
from ..lifting.values import Number, Scalar
from .aten import LINEAR, MEANINGS, MOVING, SHAPED_ALIKE, Call, kind_of
from .decompositions import DECOMPOSITIONS
from .places import Stack
from .runs import Element, Run, Traced, frames_inside_run, returned_numbers, summed_elements
from .writer import HALVES, Elements, Writer, as_elements, check_size, is_fixed

FLUSHES_SUBNORMALS = False
# These hand a tensor's memory to other code, with no ATen operation to show for it.
_LEAKS = frozenset({"tolist", "numpy", "__array__", "__dlpack__", "data_ptr", "apply_", "map_", "__reduce_ex__"})
_NO_DERIVATIVE = re.compile("is not differentiable with respect to|derivative for .* is not implemented")
_DTYPES = {"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def is_tensor(value: object) -> bool:
    return isinstance(value, torch.Tensor)


def dtypes() -> list[str]:
    return ["float64", "float32", "float16", "bfloat16"]


def converted(value: Any, dtype: str) -> Any:
    return value.to(getattr(torch, dtype)) if is_tensor(value) and value.is_floating_point() else value


def forget_traces() -> None:
    """PyTorch keeps none."""


def real_gradients(run: Run, values: Mapping[str, Any]) -> dict[str, list[float]]:
    return {name: each.flatten().tolist() for name, each in _real_gradients(run, values, list(run.inputs)).items()}


def _real_gradients(run: Run, values: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """By those of the named inputs that PyTorch has a derivative for. Some losses have none for their target."""
    inputs = _Inputs(names)
    try:
        return inputs.gradients(run, run.result(values, inputs.take))
    except RuntimeError as error:
        if not _NO_DERIVATIVE.search(str(error)):
            raise
    return {name: each for one in names if names[1:] for name, each in _real_gradients(run, values, [one]).items()}


def _differentiated(run: Run, stand_ins: Mapping[str, Any]) -> list[str]:
    """The inputs that PyTorch does not refuse a derivative by."""

    def is_refused(name: str) -> bool:
        inputs = _Inputs([name])
        try:
            inputs.gradients(run, run.result(stand_ins, inputs.take))
        except Exception as error:
            return bool(_NO_DERIVATIVE.search(str(error)))
        return False

    return [name for name in run.inputs if not is_refused(name)] if run.gradient_of else []


def trace(
    m: Writer, run: Run, stand_ins: Mapping[str, Any], elements: Mapping[str, Elements], _: Sequence[bool]
) -> Traced:
    """What the function returns along the path in hand."""
    recorder, inputs = _Recorder(m), _Inputs(_differentiated(run, stand_ins))

    def take(name: str, value: Any) -> Any:
        if not is_tensor(value):
            if run.is_whole(name):
                m.refuse(f"it takes `{name}` as a Python integer, and other inputs as tensors")
            m.is_reordered = True  # Python computes with it in its own way
            return recorder.holding(elements[name], torch.tensor(value, dtype=_DTYPES[run.precision]))
        source = "int" if run.is_whole(name) else run.precision
        recorder.write(value, m.casts(elements[name].reshape(value.shape), kind_of(value), source), is_input=True)
        return inputs.take(name, value)

    with recorder.recording():
        arguments = run.arguments(stand_ins, take)
        recorder.may_draw = False
        returned = run.result_for(arguments)
        gradients = inputs.gradients(run, returned) if run.gradient_of else {}
    if run.gradient_of:
        return run.numbered({name: list(recorder.read(each).flat) for name, each in gradients.items()})
    read = functools.cache(recorder.read)
    found = returned_numbers(returned, is_tensor).items()
    return {name: read(each.tensor)[each.position] if isinstance(each, Element) else each for name, each in found}


class _Inputs:
    """The tensors that the gradient is taken by."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._leaves: dict[str, Any] = {}

    def take(self, name: str, value: Any) -> Any:
        if not (name in self._names and is_tensor(value) and value.is_floating_point()):
            return value
        self._leaves[name] = value.requires_grad_()
        # As in a network, the function gets what an earlier operation gave, which it may change in place.
        return value if isinstance(value, torch.nn.Parameter) else value.clone()

    def gradients(self, run: Run, returned: Any) -> dict[str, Any]:
        chosen = summed_elements(run, returned, is_tensor)
        outputs = [each.tensor[each.position] for each in chosen if each.tensor.requires_grad]
        leaves = list(self._leaves.values())
        found = torch.autograd.grad(outputs, leaves, allow_unused=True) if outputs and leaves else [None] * len(leaves)
        pairs = zip(self._leaves.items(), found, strict=True)
        return {name: torch.zeros_like(leaf) if each is None else each for (name, leaf), each in pairs}


@dataclass
class _Memory:
    storage: Any  # kept, so that no other takes its address
    dtype: Any
    cells: Elements | None = None  # None while nothing in it depends on the inputs


class _Recorder(TorchDispatchMode):
    def __init__(self, m: Writer) -> None:
        super().__init__()
        self.m = m
        self.may_draw = True  # random numbers, as a module does for its weights when it is made
        self._memories: dict[int, _Memory] = {}  # of the storages that the run has made
        self._stacks: dict[int, Stack] = {}  # by the number of a node of the backward pass, its forward operation's
        self._decomposing: list[Any] = []
        self._refusal: NotLifted | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # else PyTorch imports its compiler, which takes as long as all the rest of it

    @contextmanager
    def recording(self) -> Iterator[None]:
        try:
            with _LeakGuard(self), self:
                yield
        finally:
            if self._refusal:  # the user's code may have caught it
                raise self._refusal

    def refuse(self, reason: str) -> None:
        stack = self.m.places.stack(frames_inside_run()) or self.m.stack
        self._refusal = self._refusal or NotLifted(reason, stack[-1].place if stack else None)
        raise self._refusal

    def varies(self, value: object) -> bool:
        memory = self._memories.get(_address(value)) if is_tensor(value) else None
        return memory is not None and memory.cells is not None

    def read(self, value: Any) -> Elements:
        if not is_tensor(value):
            return as_elements([value], ())
        check_size(value.shape)
        if not self.varies(value):
            with torch.utils._python_dispatch._disable_current_modes():
                return as_elements(value.detach().flatten().tolist(), value.shape)
        memory = self._memories[_address(value)]
        if memory.dtype != value.dtype or value.is_neg() or value.is_conj():
            self.refuse("it views a tensor as another type")
        assert memory.cells is not None
        return as_elements(memory.cells[_positions(value)], value.shape)

    def write(self, tensor: Any, elements: Elements, is_input: bool = False) -> None:
        if is_input:
            self._note_made(tensor)
        memory = self._memories[_address(tensor)]
        with torch.utils._python_dispatch._disable_current_modes():
            if memory.cells is None:
                check_size([memory.storage.nbytes() // tensor.element_size()])
                whole = torch.empty(0, dtype=tensor.dtype).set_(memory.storage)
                if is_fixed(elements):
                    fixed = torch.tensor(list(np.broadcast_to(elements, tensor.shape).flat), dtype=torch.float64)
                    whole[torch.from_numpy(_positions(tensor))] = fixed.to(tensor.dtype)
                    return
                memory.cells, memory.dtype = as_elements(whole.tolist(), (-1,)), tensor.dtype
                # Should any code read it unseen, the result will not agree with the real function's.
                whole.fill_(math.nan if tensor.is_floating_point() else 0)
        memory.cells[_positions(tensor)] = np.broadcast_to(elements, tensor.shape).ravel()

    def holding(self, elements: Elements, tensor: Any) -> Any:
        self.write(tensor, elements, is_input=True)
        return tensor

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        m, options = self.m, options or {}
        m.is_in_kernel = any(not isinstance(each, str) for each in self._decomposing)
        if not self._decomposing:
            node = torch._C._current_autograd_node()
            stack = m.places.stack(frames_inside_run())
            m.is_backward = node is not None
            m.stack = self._stacks.get(node._sequence_nr(), stack) if node else stack
            self._stacks.setdefault(torch._C._autograd._get_sequence_nr() - 1, m.stack)
        try:
            result = self._run(operation, tuple(arguments), options)
        except NotLifted as refusal:
            refusal.place = refusal.place or (m.stack[-1].place if m.stack else None)
            self._refusal = self._refusal or refusal
            raise
        if not self._decomposing and m.stack and m.stack[-1].assigned_name and self.varies(result):
            m.note_value(self.read(result))
        return result

    def _run(self, operation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        name, tensors = operation.overloadpacket.__name__, list(filter(is_tensor, tree_leaves([arguments, options])))
        if any(each.device.type != "cpu" or each.layout != torch.strided for each in tensors):
            self.refuse("it has a tensor that is sparse, or that is not on the CPU")
        if torch.Tag.nondeterministic_seeded in operation.tags and not self.may_draw and _draws(operation, arguments):
            self.refuse(f"it draws random numbers in aten.{name}")
        if any(map(self.varies, tensors)):
            self.m.has_weights |= any(each.requires_grad and not self.varies(each) for each in tensors)
        is_view = operation.is_view or torch.Tag.inplace_view in operation.tags or name == "_unsafe_view"
        written = [] if is_view else _written(operation, arguments, options)
        if any(_address(each) not in self._memories for each in written):
            self.refuse("it changes a tensor that outlives the call")
        if name in ("set_", "resize_", "resize_as_") and any(map(self.varies, tensors)):
            self.refuse(f"it calls aten.{name}")
        if is_view or name in SHAPED_ALIKE or not any(map(self.varies, tensors)):
            result = operation(*arguments, **options)
            is_copied = is_view and any(_address(each) != _address(tensors[0]) for each in tree_leaves(result))
            if is_copied and self.varies(tensors[0]):  # as `to` and `reshape` may do
                return self._decomposed(operation, operation.decompose, arguments, options)
            # `torch.tensor` hands over its new tensor with `lift_fresh`.
            is_new = not is_view or is_copied or name == "lift_fresh"
            return tree_map_only(torch.Tensor, self._note_made, result) if is_new else result
        if name in ("_local_scalar_dense", "item"):
            return self._one_number(arguments[0])
        if written and (name.endswith("_") or "out" in options):
            return self._in_place(name, written[0], arguments, options)
        return self._computed(operation, name, arguments, options)

    def _computed(self, operation: Any, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if operation.namespace == "prims":
            return self._decomposed(operation, operation.impl_aten, arguments, options)
        if operation.namespace != "aten":
            self.refuse(f"it calls {operation}, which is compiled")
        if name == "nonzero":
            with self._within(operation):
                mask = arguments[0] != 0
            return self._note_made(operation(self._settled(mask, 2)))
        if name in MOVING:
            return self._moved(operation, name, arguments, options)
        others_vary = any(map(self.varies, tree_leaves(arguments[1:])))
        if name in LINEAR and (name.endswith("_backward") or not others_vary):
            return self._linear(operation, arguments, options)
        if name in MEANINGS and not options.keys() & {"decimals", "reduce"}:
            result = operation(*arguments, **options)
            elements = MEANINGS[name](Call(self.m, name, result, self.read), *arguments, **options)
            for tensor, own in zip(tree_leaves(result), tree_leaves(elements), strict=True):
                self.holding(own, tensor)
            return result
        decomposition = DECOMPOSITIONS.get(name) or torch._decomp.decomposition_table.get(operation)
        return self._decomposed(operation, decomposition or operation.decompose, arguments, options)

    def _decomposed(self, operation: Any, steps: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        roundings, result = self.m.roundings, NotImplemented
        if self._decomposing.count(operation) < 2:
            with self._within(operation):
                result = steps(*arguments, **options)
        if result is NotImplemented:
            self.refuse(f"it calls {operation.overloadpacket}, which is not modelled")
        self.m.is_reordered |= self.m.roundings > roundings  # the kernel itself may take other steps
        given = {_address(each) for each in tree_leaves(arguments) if is_tensor(each)}
        with self._within(operation):
            # A decomposition may hand back its operand, where the kernel makes a copy.
            return tree_map_only(torch.Tensor, lambda each: each.clone() if _address(each) in given else each, result)

    @contextmanager
    def _within(self, operation: Any) -> Iterator[None]:
        self._decomposing.append(operation)
        try:
            with self:
                yield
        finally:
            self._decomposing.pop()

    def _in_place(self, name: str, target: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if name in ("copy_", "fill_", "zero_"):
            value = arguments[1] if arguments[1:] else 0
        else:
            name = "index_put" if name == "_index_put_impl_" else name.removesuffix("_")
            with self._within(name):
                plain = {key: each for key, each in options.items() if key != "out"}
                value = getattr(torch.ops.aten, name)(*arguments[: 4 if name == "index_put" else None], **plain)
            if value.shape != target.shape or not torch.can_cast(value.dtype, target.dtype):
                self.refuse(f"aten.{name} is to write to a tensor of another shape or type")
        self.write(target, self.m.casts(self.read(value), kind_of(target), kind_of(value)))
        return target

    def _moved(self, operation: Any, name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if name == "index_put" and len(arguments[1]) == 1 and not any(arguments[3:]):
            x, (mask,), value = arguments[:3]
            if mask.dtype == torch.bool and value.numel() == 1:
                with self._within(operation):
                    return torch.where(mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim)), value.reshape(()), x)
        schema = operation._schema.arguments
        is_index = [each.name in ("index", "indices", "mask") for each in schema[: len(arguments)]]
        longest = max(size for each in tree_leaves(arguments[0]) for size in (1, *each.shape))
        arguments = tuple(
            tree_map_only(torch.Tensor, lambda each: self._settled(each, longest), own) if chooses else own
            for own, chooses in zip(arguments, is_index, strict=True)
        )
        result = operation(*arguments, **options)
        if name == "index_put" and any(arguments[3:]):
            return self.holding(self._accumulated(*arguments[:3]), result)
        pool: list[Scalar] = [0.0]

        def numbered(tensor: Any) -> Any:
            first = len(pool)
            pool.extend(self.m.casts(self.read(tensor), kind_of(result), kind_of(tensor)).flat)
            return torch.arange(first, len(pool), dtype=torch.float64).reshape(tensor.shape)

        pairs = zip(arguments, is_index, strict=True)
        serials = operation(
            *[own if chooses else tree_map_only(torch.Tensor, numbered, own) for own, chooses in pairs], **options
        )
        check_size(result.shape)
        return self.holding(as_elements([pool[int(each)] for each in serials.flatten().tolist()], result.shape), result)

    def _linear(self, operation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The operation itself gives the weight of each element, when it is run on that one alone."""
        m, (x, *others), result = self.m, arguments, operation(*arguments, **options)
        tensor, *rest = tree_leaves(result)
        if any(map(is_tensor, rest)) or (operation.__name__.startswith("convolution_b") and self.varies(others[1])):
            self.refuse("the weights of a convolution depend on the inputs")
        check_size([x.numel(), tensor.numel()])
        others = tree_map_only(torch.Tensor, lambda each: each.double() if each.is_floating_point() else each, others)
        units = torch.cat([torch.zeros(1, x.numel()), torch.eye(x.numel())]).double()
        offsets, *columns = (
            tree_leaves(operation(each.reshape(x.shape), *others, **options))[0].flatten() for each in units
        )
        kind, elements, values = kind_of(tensor), list(self.read(x).flat), []
        weights = (torch.stack(columns, -1) - offsets[:, None]).tolist()
        with m.computing_in("f32" if kind in HALVES else kind):
            for offset, row in zip(offsets.tolist(), weights, strict=True):
                terms = [m.op("mul", element, weight) for element, weight in zip(elements, row, strict=True) if weight]
                values.append(m.cast(m.total([*terms, offset], kind), kind))
        m.is_reordered = True
        self.holding(as_elements(values, tensor.shape), tensor)
        return result

    def _accumulated(self, x: Any, indices: Any, values: Any) -> Elements:
        places = torch.ops.aten.index(torch.arange(x.numel()).reshape(x.shape), indices)
        terms = [[each] for each in self.read(x).flat]
        for place, term in zip(
            places.flatten().tolist(), np.broadcast_to(self.read(values), places.shape).flat, strict=True
        ):
            terms[place].append(term)
        return as_elements([self.m.total(each, kind_of(x)) for each in terms], x.shape)

    def _settled(self, tensor: Any, limit: int) -> Any:
        """A mask or an index with the values that it has on the path in hand. An index is under the limit."""
        if not self.varies(tensor):
            return tensor
        m, values = self.m, []
        for element in self.read(tensor).flat:
            if tensor.dtype == torch.bool or not isinstance(element, Number):
                values.append(m.decide(element) if tensor.dtype == torch.bool else element)
                continue
            values.append(next((each for each in range(limit) if m.decide(m.test("eq", element, each))), None))
            if values[-1] is None:
                self.refuse("an index that depends on the inputs is negative or too large")
        return torch.tensor(values, dtype=tensor.dtype).reshape(tensor.shape)

    def _one_number(self, tensor: Any) -> Any:
        (element,) = self.read(tensor).flat
        if tensor.dtype == torch.bool:
            return self.m.decide(element)
        if isinstance(element, Number):
            self.refuse("it takes a Python number out of a tensor, as `item`, `float` and the functions of `math` do")
        return element if tensor.is_floating_point() else int(element)

    def _note_made(self, tensor: Any) -> Any:
        self._memories.setdefault(_address(tensor), _Memory(tensor.untyped_storage(), tensor.dtype))
        return tensor


class _LeakGuard(TorchFunctionMode):
    """Sees the calls that read a tensor's elements without an ATen operation."""

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        name, options, varies = getattr(function, "__name__", ""), options or {}, self._recorder.varies
        if name in _LEAKS and varies(arguments[0]):
            self._recorder.refuse(f"it takes the numbers out of a tensor with `{name}`")
        if name == "__format__" and varies(arguments[0]):
            return "..."
        if name == "__bool__" and varies(arguments[0]) and arguments[0].dtype != torch.bool:
            return bool(arguments[0] != 0)
        data = (
            arguments[name == "new_tensor"]
            if name in ("tensor", "as_tensor", "asarray", "new_tensor") and arguments
            else None
        )
        if isinstance(data, list | tuple) and any(map(varies, tree_leaves(data))):
            like = function(
                *tree_map(lambda each: each.new_zeros(each.shape) if varies(each) else each, arguments), **options
            )
            parts = [torch.as_tensor(each, dtype=like.dtype).detach().reshape(()) for each in tree_leaves(data)]
            return torch.stack(parts).reshape(like.shape).requires_grad_(like.requires_grad)
        return function(*arguments, **options)


def _address(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def _positions(tensor: Any) -> Any:
    """Of its elements in its storage."""
    positions = np.array(tensor.storage_offset())
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        positions = np.add.outer(positions, np.arange(size) * stride)
    return positions.ravel()


def _written(operation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> list[Any]:
    """The tensors that it changes."""
    given = dict(zip((each.name for each in operation._schema.arguments), arguments, strict=False)) | options
    names = [each.name for each in operation._schema.arguments if each.alias_info and each.alias_info.is_write]
    if operation.overloadpacket.__name__ == "native_batch_norm" and given["training"]:
        names = ["running_mean", "running_var"]  # its schema does not say so
    return [each for each in tree_leaves([given.get(name) for name in names]) if is_tensor(each)]


def _draws(operation: Any, arguments: tuple[Any, ...]) -> bool:
    """Dropout and its like draw nothing outside training."""
    defaults = {each.name: each.default_value for each in operation._schema.arguments}
    given = defaults | dict(zip(defaults, arguments, strict=False))
    return all(given.get(name, True) not in (False, 0) for name in ("train", "training", "dropout_p"))
