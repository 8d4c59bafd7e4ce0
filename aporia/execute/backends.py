"""Chooses what runs a model."""

from functools import cache
from typing import Literal

from aporia.execute.executor import BackendUnavailable as BackendUnavailable
from aporia.execute.executor import Checkpoint, Executor, core_count, keep_going
from aporia.execute.floats.batch import BatchExecutor
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.execute.selector.prediction import DamagedArtifact, installed_selector
from aporia.execute.selector.workload import ModelProfile
from aporia.ir.model import Model

Backend = Literal["auto", "scalar", "batch", "native", "opencl"]


def choose_executor(
    model: Model, backend: Backend, *, lanes: int, rounds: int, checkpoint: Checkpoint = keep_going, device: str = ""
) -> Executor:
    """`lanes` is the mean number of points in a round. The same arguments on one machine give the same choice."""
    if backend != "auto":
        return build_executor(model, backend, checkpoint, device=device)
    try:
        selector = installed_selector()
    except DamagedArtifact as error:
        raise BackendUnavailable(str(error)) from None
    profile = "parallel" if core_count() > 1 else "serial"
    best = selector.rank(profile, ModelProfile(model).features(lanes, rounds))[0]
    try:
        return build_executor(model, best, checkpoint)
    except BackendUnavailable as error:
        _say_once(f"{error}; going on with batch, which is slower on long loops")
        return BatchExecutor(model, checkpoint)


def build_executor(
    model: Model, engine: str, checkpoint: Checkpoint = keep_going, threads: int | None = None, device: str = ""
) -> Executor:
    if engine == "scalar":
        return ScalarExecutor(model, checkpoint)
    if engine == "batch":
        return BatchExecutor(model, checkpoint)
    if engine == "opencl":
        try:
            from aporia.execute.opencl.executor import OpenCLExecutor
        except (ImportError, OSError) as error:
            raise BackendUnavailable(
                f"the OpenCL back end needs pyopencl ({error}); install Aporia with the extra `gpu`"
            ) from None
        return OpenCLExecutor(model, checkpoint, device)
    if engine != "native":
        raise BackendUnavailable(f"there is no back end {engine!r}; choose auto, scalar, batch, native or opencl")
    try:
        from aporia.execute.native.executor import NativeExecutor
    except (ImportError, OSError) as error:
        raise BackendUnavailable(
            f"the native back end needs llvmlite ({error}); install Aporia with the extra `native`"
        ) from None
    try:
        return NativeExecutor(model, checkpoint, threads)
    except (RuntimeError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise BackendUnavailable(f"the native back end could not compile this model ({reason})") from error


@cache
def _say_once(message: str) -> None:
    import logging

    logging.getLogger("aporia").warning(message)
