"""Runs a compiled model across SIMD lanes and threads."""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from aporia.execute.executor import Checkpoint, Floats, Runs, core_count, keep_going
from aporia.execute.native.emitter import WIDTH, calls_python
from aporia.execute.native.kernel import kernel_source
from aporia.execute.plan import Plan
from aporia.execute.tally import Tally, checked_points, tally_rows
from aporia.ir.model import Model, walk
from aporia.records import record

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 5)
# A kernel holds about a megabyte, and an editor makes a new one with each change of the model.
_KERNELS_KEPT = 64
# Waking a thread takes as long as many thousands of steps, so this many are first tried without one.
_STEPS_WITHOUT_THREADS = 100_000
_POINTS_WITHOUT_THREADS = 4096
# Points differ in cost, so each thread takes several shares in turn.
_SHARES_PER_THREAD = 4
_SECONDS_PER_CHECKPOINT = 0.02
# Compiling cannot be cancelled, and LLVM aborts the process if memory runs out. A loop of 47,000 over a thousand cells
# takes 15 s and 200 MB.
_MOST_REGISTERS = 60_000
_LARGE_SOURCE = 1_000_000  # characters


@record
class Kernel:
    call: Any  # releases the GIL
    engine: Any  # owns the machine code


@lru_cache(_KERNELS_KEPT)
def compile_kernel(source: str) -> Kernel:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The IR is already in SSA form on vectors, so only the code generator runs.
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=1, jit=True
    )
    module = llvm.parse_assembly(source)
    module.verify()
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    call = _SIGNATURE(engine.get_function_address("kernel"))
    engine.remove_module(module)  # the machine code stays, and the IR, which is larger, is freed
    module.close()
    if len(source) > _LARGE_SOURCE and sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)  # glibc would keep all that LLVM has freed
    return Kernel(call, engine)


class NativeExecutor:
    name = "native"

    def __init__(self, model: Model, checkpoint: Checkpoint = keep_going, threads: int | None = None) -> None:
        if model.register_count > _MOST_REGISTERS:
            raise RuntimeError(f"with its measurements it has over {_MOST_REGISTERS:,} instructions")
        self._plan = Plan(model)
        self._checkpoint = checkpoint
        self._threads = threads or core_count()
        self._rows = tally_rows(self._plan)
        self._kernel = compile_kernel(kernel_source(self._plan))
        # An interrupt that reached Python inside the kernel would be lost, and other threads get none.
        self._needs_threads = any(calls_python(getattr(each, "operator", "")) for each in walk(model.body))
        self._steps_per_point = 0.0  # in the last call

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._threads, "aporia-native")

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        points = checked_points(self._plan, points)
        self._checkpoint()
        count, stride = len(points), -(-len(points) // WIDTH) * WIDTH
        tally = Tally(self._plan, count, trace_length)
        inputs = np.zeros((self._plan.columns, stride))
        inputs[:, :count] = points.T
        values = np.empty((tally.values.shape[1], stride))
        tallies = np.empty((len(self._rows), stride), np.int32)
        allowance = ctypes.c_int64(_STEPS_WITHOUT_THREADS)

        def run(first: int, last: int) -> int:
            arrays = (array.ctypes.data for array in (inputs, values, tallies, tally.traces))
            return int(self._kernel.call(*arrays, ctypes.byref(allowance), stride, count, trace_length, first, last))

        is_short = count <= _POINTS_WITHOUT_THREADS and self._steps_per_point * stride / WIDTH < allowance.value
        reached = run(0, stride) if is_short and not self._needs_threads else 0
        if reached < stride:
            self._run_in_threads(run, reached, stride, allowance)

        tally.fill(slice(None), values[:, :count], self._rows, tallies[:, :count])
        self._steps_per_point = int(tally.steps.sum()) / max(count, 1)
        return tally.runs()

    def _run_in_threads(self, run: Callable[[int, int], int], first: int, last: int, allowance: ctypes.c_int64) -> None:
        """This thread stays free to call the checkpoint, and to take an interrupt."""
        allowance.value = np.iinfo(np.int64).max
        groups = (last - first) // WIDTH
        shares = min(groups, self._threads * _SHARES_PER_THREAD)
        cuts = [first + WIDTH * (groups * share // shares) for share in range(shares + 1)]
        futures = []
        try:
            for start, stop in pairwise(cuts):
                futures.append(self._pool.submit(run, start, stop))
            while wait(futures, _SECONDS_PER_CHECKPOINT).not_done:
                self._checkpoint()
        finally:
            allowance.value = -1
        for future in futures:
            future.result()
