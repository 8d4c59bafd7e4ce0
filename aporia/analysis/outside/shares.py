"""A worker's part in running outside code. Tending a program needs no NumPy, so none is loaded for that."""

import threading
from collections.abc import Sequence

from aporia.frontends.real import RealFunction
from aporia.outside.answers import Answer, ProgramFailed, Row, Signature, Simulator
from aporia.outside.code import Program
from aporia.outside.program import ProgramSimulator
from aporia.workers.children import worker_checkpoint

# By campaign. A Dask worker has several threads, and each needs a simulator to itself.
_idle: dict[str, list[Simulator]] = {}
_released: set[str] = set()
_lock = threading.Lock()


def local_simulator(code: Program | RealFunction, names: Signature) -> Simulator:
    return ProgramSimulator(code.arguments, code.folder, names, code.timeout_ms) if isinstance(code, Program) else code


def evaluate_share(key: str, code: Program | RealFunction, names: Signature, rows: Sequence[Row]) -> list[Answer]:
    def checkpoint() -> None:
        worker_checkpoint()
        if key in _released:
            raise ProgramFailed("the campaign has ended")

    checkpoint()
    with _lock:
        simulator = _idle[key].pop() if _idle.get(key) else local_simulator(code, names)
    answers = simulator.evaluate(rows, checkpoint)
    with _lock:
        _idle.setdefault(key, []).append(simulator)
    if key in _released:
        release(key)
    return answers


def release(key: str) -> str:
    """Closes a campaign's simulators in this worker, and says how one failed in that, if any did."""
    with _lock:
        _released.add(key)
        simulators = _idle.pop(key, [])
    failure = ""
    for simulator in simulators:
        try:
            simulator.close()
        except ProgramFailed as error:
            failure = str(error)
    return failure
