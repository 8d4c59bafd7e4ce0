"""Runs a model on an OpenCL device."""

import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyopencl as cl

from aporia.execute.executor import BackendUnavailable, Checkpoint, Floats, Runs, keep_going
from aporia.execute.opencl.kernel import C_TABLE, kernel_source
from aporia.execute.plan import Plan
from aporia.execute.tally import Tally, checked_points, tally_rows
from aporia.ir.model import Model, Operation, Target, walk
from aporia.ir.operators import LIBRARY
from aporia.source.spans import NOWHERE

# `fast` leaves out -cl-finite-math-only, under which a kernel could not tell that a value is NaN.
_OPTIONS = {"strict": [], "fma": [], "fast": ["-cl-unsafe-math-optimizations", "-cl-denorms-are-zero"]}
_PROGRAMS_KEPT = 16
_SECONDS_PER_CHECKPOINT = 0.02
# A device may not see the request to stop until its launch ends, so a launch is kept to this many points.
_MOST_POINTS = 65_536
# PoCL compiles a kernel anew for each size of work-group, so there is only one. It fills a GPU's warp.
_GROUP = 32


def find_device(name: str = "") -> Any:
    """The first whose name holds this text, whatever its case; a GPU before any other."""
    devices = []
    try:
        for platform in cl.get_platforms():
            devices += platform.get_devices()
    except cl.Error:  # how the loader says that there is no platform, and a platform that it has no device
        pass
    if not devices:
        raise BackendUnavailable(
            "there is no OpenCL device; install its maker's driver, or PoCL (Debian's pocl-opencl-icd) for the CPU"
        )
    matching = [device for device in devices if name.casefold() in device.name.casefold()]
    if not matching:
        known = "; ".join(device.name.strip() for device in devices)
        raise BackendUnavailable(f"no OpenCL device has {name!r} in its name; the devices are: {known}")
    return min(matching, key=lambda device: not device.type & cl.device_type.GPU)


def rounds_singles_correctly(device: Any) -> bool:
    """The specification asks this only of f64."""
    needed = cl.device_fp_config.DENORM | cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
    return bool(device.single_fp_config & needed == needed)


@cache
def context_of(device: Any) -> Any:
    return cl.Context([device])


@lru_cache(_PROGRAMS_KEPT)
def build_program(device: Any, source: str, target: Target) -> Any:
    is_exact = target != "fast" and rounds_singles_correctly(device)
    exact = ["-cl-fp32-correctly-rounded-divide-sqrt"] if is_exact else []
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return cl.Program(context_of(device), source).build(["-w", *_OPTIONS[target], *exact])
    except cl.Error as error:
        lines = str(error).strip().splitlines()
        reason = next((line for line in lines if "error:" in line), lines[0]).strip()
        raise BackendUnavailable(f"{device.name.strip()} could not build this model ({reason})") from None


class OpenCLExecutor:
    name = "opencl"

    def __init__(self, model: Model, checkpoint: Checkpoint = keep_going, device: str = "") -> None:
        self._plan = plan = Plan(model)
        self._checkpoint = checkpoint
        found = find_device(device)
        self.device: str = found.name.strip()
        operations = [each for each in walk(model.body) if isinstance(each, Operation) and not plan.is_square(each)]
        if missing := sorted({each.operator for each in operations} - C_TABLE.keys()):
            raise BackendUnavailable(f"OpenCL has no {' or '.join(missing)}; choose another back end for this model")
        is_double = plan.format.carrier == "float64"
        if is_double and not found.double_fp_config:
            raise BackendUnavailable(
                f"{self.device} has no f64, which a model in {model.precision} needs; only `precision f32` runs there"
            )
        # A device's library is held to wider bounds than the host's, and to none for some functions.
        self.is_provable = (is_double or rounds_singles_correctly(found)) and not any(
            each.operator in LIBRARY and each.span != NOWHERE for each in operations
        )
        self._kernel = cl.Kernel(build_program(found, kernel_source(plan), model.target), "run")
        self._group = min(_GROUP, self._kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, found))
        self._context = context_of(found)
        self._queue = cl.CommandQueue(self._context)
        self._rows = tally_rows(plan)
        self._waiter = ThreadPoolExecutor(1, "aporia-opencl")

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        points = checked_points(self._plan, points)
        tally = Tally(self._plan, len(points), trace_length)
        try:
            for start in range(0, len(points), _MOST_POINTS):
                self._checkpoint()
                self._launch(points, tally, slice(start, start + _MOST_POINTS))
        except cl.Error as error:
            raise BackendUnavailable(f"{self.device} failed to run this model ({error})") from None
        return tally.runs()

    def _launch(self, points: Floats, tally: Tally, rows: slice) -> None:
        count, real = len(points[rows]), self._plan.float_type
        stride = -(-count // self._group) * self._group
        with np.errstate(over="ignore"):
            inputs = np.pad(points[rows], ((0, stride - count), (0, 0)), "edge").T.astype(real, order="C")
        values = np.zeros((tally.values.shape[1], stride), real)
        tallies = np.zeros((len(self._rows), stride), np.int32)
        traces = np.full((stride, *tally.traces.shape[1:]), np.nan, real)
        arrays = inputs, values, tallies, traces
        buffers = [self._buffer(array, cl.mem_flags.COPY_HOST_PTR) for array in arrays]
        stop = np.zeros(1, np.int32)
        signal = self._buffer(stop, cl.mem_flags.USE_HOST_PTR)
        launch = self._kernel(self._queue, (stride,), (self._group,), *buffers, signal, np.int32(traces.shape[2]))
        self._queue.flush()
        ended = self._waiter.submit(launch.wait)
        try:
            while wait([ended], _SECONDS_PER_CHECKPOINT).not_done:
                self._checkpoint()
        finally:
            stop[0] = 1
            ended.result()
        for array, buffer in zip(arrays[1:], buffers[1:], strict=True):
            if array.size:
                cl.enqueue_copy(self._queue, array, buffer)
        tally.traces[rows] = traces[:count]
        tally.fill(rows, values[:, :count], self._rows, tallies[:, :count])

    def _buffer(self, array: np.ndarray, how: int) -> Any:
        """A buffer may not be empty."""
        return cl.Buffer(self._context, how, hostbuf=array if array.size else np.zeros(1))
