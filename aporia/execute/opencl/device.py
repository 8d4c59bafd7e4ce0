"""Chooses an OpenCL device, and builds kernels for it."""

import warnings
from functools import cache, lru_cache
from typing import Any

import pyopencl as cl

from aporia.execute.executor import BackendUnavailable
from aporia.ir.model import Target

# `fast` leaves out -cl-finite-math-only, under which a kernel could not tell that a value is NaN.
_OPTIONS = {"strict": [], "fma": [], "fast": ["-cl-unsafe-math-optimizations", "-cl-denorms-are-zero"]}
_PROGRAMS_KEPT = 16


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
    exact = ["-cl-fp32-correctly-rounded-divide-sqrt"] * (target != "fast" and rounds_singles_correctly(device))
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            return cl.Program(context_of(device), source).build(["-w", *_OPTIONS[target], *exact])
    except cl.Error as error:
        lines = str(error).strip().splitlines()
        reason = next((line for line in lines if "error:" in line), lines[0]).strip()
        raise BackendUnavailable(f"{device.name.strip()} could not build this model ({reason})") from None
