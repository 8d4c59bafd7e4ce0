"""Turns a kernel's LLVM IR into a function that can be called."""

import ctypes
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import llvmlite.binding as llvm

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 5)
# A kernel holds about a megabyte, and an editor makes a new one with each change of the model.
_KERNELS_KEPT = 64


@dataclass(frozen=True)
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
    return Kernel(_SIGNATURE(engine.get_function_address("kernel")), engine)
