"""Where the user's code runs: in a child of their own interpreter, or in this process. Loads no NumPy."""

import json
import os
import shutil
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import psutil

from aporia.errors import SettingsError
from aporia.frontends.python.guest.hashing import digest_of_line
from aporia.frontends.real import ImportTrail, Refused, Transcript
from aporia.outside.answers import Checkpoint, ProgramFailed, json_line
from aporia.outside.child import LOG_LIMIT, Child

# Importing a large library from a cold disk takes many seconds, which is no fault of the function's.
IMPORT_SECONDS = 120
# A lifted function comes with the text of each file that it reaches.
_LINE_LIMIT = 1 << 27
_START = Path(__file__).parent / "guest" / "start.py"
# On Windows, a venv keeps its interpreter under Scripts, and conda in the environment's root.
_PYTHON_IN_ENVIRONMENT = ("Scripts/python.exe", "python.exe") if os.name == "nt" else ("bin/python",)
_PROJECT_ENVIRONMENTS = (".venv", "venv")

Reply = dict[str, Any]


class HasEffects(Exception):
    """A function was stopped before it wrote, deleted, started a program or used the network."""


class Interpreter:
    """A child that starts when it is first asked, and again after a failure. It ends with this object, at the latest.

    `texts` stand for the files that they are keyed by, and `search` are further folders to import from.
    Unless it `is_quiet`, what it prints is passed on to standard error.
    With a `scratch` folder, the code may change nothing outside it: see `guest.effects`.
    `setup` are statements to run once, after the first import.
    """

    def __init__(
        self,
        path: str,
        folder: str | None = None,
        texts: Mapping[str, str] | None = None,
        search: Sequence[str] = (),
        is_quiet: bool = False,
        scratch: str | None = None,
        setup: Sequence[str] = (),
    ) -> None:
        self.path = path
        self.folder = folder or os.getcwd()  # noqa: PTH109
        self._texts = dict(texts or {})
        self._search = tuple(search)
        self._is_quiet = is_quiet
        self._scratch = scratch
        self._has_spare_home = False
        self._needing_spare_home: set[str] = set()  # the sources that cannot be imported without
        self.setup = tuple(setup)
        self._lock = threading.RLock()  # a Dask worker has several threads
        self._child: Child | None = None
        self._launched: Child | None = None  # one that has been asked nothing yet
        self._imported: set[str] = set()
        self._transcripts: dict[int, Transcript] = {}  # by thread
        self._kill: Callable[[], object] = lambda: None

    def __reduce__(self) -> tuple[Any, ...]:
        how = self._search, self._is_quiet, self._scratch, self.setup
        return Interpreter, (self.path, self.folder, self._texts, *how)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def allows_effects(self) -> bool:
        return self._scratch is None

    def with_texts(self, texts: Mapping[str, str]) -> "Interpreter":
        texts = {**self._texts, **texts}
        return Interpreter(self.path, self.folder, texts, self._search, self._is_quiet, self._scratch, self.setup)

    def guarded(self, scratch: str) -> "Interpreter":
        """Another like it, which is quiet and may change nothing outside this folder."""
        return Interpreter(self.path, self.folder, self._texts, self._search, True, scratch, self.setup)

    def launch(self) -> None:
        """Starts the child without waiting for it. If that fails, the first request says why."""
        with self._lock, suppress(ProgramFailed):
            if not (self._child or self._launched):
                self._launched = self._new_child()

    def ask(
        self,
        request: Mapping[str, Any],
        seconds: float = IMPORT_SECONDS,
        checkpoint: Checkpoint = lambda: None,
        on_next_call: Callable[[], object] = lambda: None,
    ) -> Reply:
        """See `guest.session`. Each call has the `seconds` anew. Raises `ProgramFailed`, or `TimeoutError`."""
        with self._lock:
            line = None
            try:
                source = request.get("source") or request.get("target", "").rpartition(":")[0]
                if source:
                    self._choose_home(source in self._needing_spare_home)
                if source and request.get("target") and source not in self._imported:
                    self.load(source, checkpoint)
                child = self._child or self._start(checkpoint)
                child.send(json_line(dict(request)))
                while (answer := json.loads(received := child.receive(seconds, checkpoint))) is None:
                    on_next_call()
                line = received
                if "needs_spare_home" in answer:
                    self._needing_spare_home.add(source)
                    self._choose_home(is_spare=True)
                    return self.ask(request, seconds, checkpoint, on_next_call)
                return _accepted(answer)
            except Refused:
                raise
            except BaseException:
                self._stop()  # an answer may still be on its way, and would be taken for that of the next request
                raise
            finally:
                self._transcribe(request, line)

    def _choose_home(self, is_spare: bool) -> None:
        """A module that can do without the spare home gets the real one, where it may read its settings."""
        if is_spare != self._has_spare_home:
            self._has_spare_home = is_spare
            self._stop()

    @contextmanager
    def transcribed(self) -> Iterator[Transcript]:
        """Gathers this thread's requests about a function. One that got no answer can never be answered alike."""
        transcript = self._transcripts[threading.get_ident()] = []
        try:
            yield transcript
        finally:
            del self._transcripts[threading.get_ident()]

    def _transcribe(self, request: Mapping[str, Any], line: bytes | None) -> None:
        transcript = self._transcripts.get(threading.get_ident())
        # Which modules have been imported depends on the functions that came before.
        if transcript is not None and request.get("target") and request["do"] != "imported":
            transcript.append((request, None if line is None else digest_of_line(line)))

    def load(self, source: str, checkpoint: Checkpoint = lambda: None) -> None:
        """Imports a module or a file. Raises `Refused`."""
        which = f"the interpreter is {self.path}"
        try:
            self.ask({"do": "load", "source": source}, IMPORT_SECONDS, checkpoint)
        except TimeoutError:
            raise Refused(f"{source} was still being imported after {IMPORT_SECONDS} s; {which}") from None
        except Refused:
            raise
        except ProgramFailed as error:
            raise Refused(f"{source} could not be imported: Python {error}; {which}") from None
        self._imported.add(source)

    def usage(self) -> tuple[float, int]:
        """The processor seconds that the child has spent, and the bytes that it holds."""
        with suppress(psutil.Error):
            if child := self._child:
                process = psutil.Process(child.pid)
                return sum(process.cpu_times()[:2]), process.memory_info().rss
        return 0.0, 0

    def close(self) -> None:
        with self._lock:
            if self._child:
                self._child.finish()  # the user's code may have files to close
            self._stop()

    def _stop(self) -> None:
        self._kill()
        self._child, self._launched, self._imported = None, None, set()

    def _new_child(self) -> Child:
        command = [self.path, str(_START), self._scratch or "", "spare home" if self._has_spare_home else ""]
        child = Child(command, self.folder, _LINE_LIMIT, 0 if self._is_quiet else LOG_LIMIT)
        self._kill = weakref.finalize(self, child.kill)
        return child

    def _start(self, checkpoint: Checkpoint) -> Child:
        try:
            child = self._child = self._launched or self._new_child()
            self._launched = None
            _accepted(json.loads(child.receive(IMPORT_SECONDS, checkpoint)))
        except (ProgramFailed, ValueError, TypeError, TimeoutError) as error:
            how = error if isinstance(error, ProgramFailed) else "does not answer as Python does"
            self._stop()
            raise Refused(f"the interpreter {self.path} {how}") from None
        request = {"do": "prepare", "texts": self._texts, "search": self._search, "setup": self.setup}
        self.ask(request, checkpoint=checkpoint)
        return child


class InProcess:
    """For a function in hand. Its calls have no time-out."""

    setup: tuple[str, ...] = ()

    def __init__(self, function: Callable[..., Any]) -> None:
        import numpy as np

        self.folder = os.getcwd()  # noqa: PTH109
        self._function = function
        # The engine has NumPy ignore all errors, which must not change what the function does.
        self._callers_errstate = partial(np.errstate, **np.geterr())

    def ask(
        self,
        request: Mapping[str, Any],
        seconds: float = 0,
        checkpoint: Checkpoint = lambda: None,
        on_next_call: Callable[[], object] = lambda: None,
    ) -> Reply:
        from aporia.frontends.python.guest.session import Session

        def between_calls() -> None:
            checkpoint()
            on_next_call()

        checkpoint()
        # The filters in force here are those of whoever runs Aporia, such as pytest, and no part of the function.
        with self._callers_errstate(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _accepted(Session(between_calls, self._function).answer(request))

    def close(self) -> None:
        pass


def find_interpreter(chosen: str | os.PathLike[str] | None = None, near: str | os.PathLike[str] = ".") -> str:
    """The chosen one; else the active environment's, the nearest `.venv` or `venv` at or above `near`, or this one.

    A link is not followed, as that would leave the environment. Raises `SettingsError`.
    """
    if chosen is not None:
        path = os.path.expanduser(chosen)  # noqa: PTH111
        if not (found := _python_in(Path(path)) or shutil.which(path)):
            raise SettingsError(f"the interpreter {path!r} is neither a program nor a virtual environment")
        return os.path.abspath(found)  # noqa: PTH100
    # Conda's base environment is active in every shell, whatever the project.
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    # pre-commit activates the hook's own, which has Aporia alone.
    virtual = None if os.environ.get("PRE_COMMIT") else os.environ.get("VIRTUAL_ENV")
    active = [Path(folder) for folder in (virtual, conda) if folder]
    return next(filter(None, map(_python_in, [*active, *_environments_near(near)])), sys.executable)


def absent_environments(near: str) -> list[str]:
    """The folders that `find_interpreter` would prefer to the project's present environment, if they were made."""
    nearer = takewhile(lambda folder: not _python_in(folder), _environments_near(near))
    return [str(folder) for folder in nearer if not folder.exists()]


def _environments_near(near: str | os.PathLike[str]) -> list[Path]:
    start = Path(os.path.abspath(near))  # noqa: PTH100
    return [folder / name for folder in (start, *start.parents) for name in _PROJECT_ENVIRONMENTS]


def _python_in(environment: Path) -> str | None:
    for place in _PYTHON_IN_ENVIRONMENT:
        found = shutil.which(str(environment / place))
        if found:
            return found
    return None


def _accepted(answer: Reply) -> Reply:
    if "effect" in answer:
        raise HasEffects(answer["effect"])
    if "failed" in answer:
        trail = ImportTrail(**answer["trail"]) if "trail" in answer else None
        raise Refused(answer["failed"], answer.get("place"), trail)
    return answer
