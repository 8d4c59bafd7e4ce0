"""A worker's part in running outside code. Tending a program needs no NumPy, so none is loaded for that."""

import json
import sys
import threading
from collections.abc import Sequence

from aporia.analysis.outside.code import Function, NamedFunction, OutsideCode, Program
from aporia.execute.external.answers import Answer, Names, ProgramFailed, Row, Simulator
from aporia.execute.external.program import HostedSimulator, ProgramSimulator
from aporia.workers.children import worker_checkpoint

# By campaign. A Dask worker has several threads, and each needs a simulator to itself.
_idle: dict[str, list[Simulator]] = {}
_released: set[str] = set()
_lock = threading.Lock()


def local_simulator(code: OutsideCode, names: Names) -> Simulator:
    match code:
        case Program():
            return ProgramSimulator(code.arguments, code.folder, names, code.timeout_ms)
        case NamedFunction():
            setup = json.dumps([code.target, names.inputs, names.outputs, code.vectorised])
            command = [sys.executable, "-P", "-m", "aporia.analysis.outside.function_host", setup]
            return HostedSimulator(command, code.folder, names, code.timeout_ms, code.vectorised)
        case Function():
            from aporia.execute.external.function import FunctionSimulator

            return FunctionSimulator(code.function, names, code.vectorised)


def evaluate_share(key: str, code: OutsideCode, names: Names, rows: Sequence[Row]) -> list[Answer]:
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
