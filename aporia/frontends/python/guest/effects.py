"""Stops scanned code before it writes, deletes, starts a program or uses the network, by Python's audit hooks.

There are two ways to stop it:

- While a function is being called or lifted, the guard answers the request and ends the interpreter. No `except`,
  `finally` or retry of the function's can then run, and the next function starts from a fresh import.
- At other times, such as during an import, the operation raises a `PermissionError`. Libraries take that for a
  read-only disk, and do without their caches. If an import fails for want of a file in the home folder, such as its
  preferences, the interpreter is started again with an empty home that it may write to.

This prevents accidents, and is no sandbox: compiled code that calls the operating system itself raises no audit event.
"""

import atexit
import contextlib
import importlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from .failure import is_users_own

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC

# For each event that changes files: what it would do, and where its arguments have each path and that path's `dir_fd`.
_FILE_EVENTS: dict[str, tuple[str, list[tuple[int, int | None]]]] = {
    "open": ("write", [(0, None)]),
    "os.truncate": ("write", [(0, None)]),
    "shutil.copyfile": ("write", [(1, None)]),
    "_dbm.open": ("open the database", [(0, None)]),
    "_gdbm.open": ("open the database", [(0, None)]),
    "os.remove": ("delete", [(0, 1)]),
    "os.rmdir": ("delete", [(0, 1)]),
    "shutil.rmtree": ("delete", [(0, None)]),
    "os.rename": ("rename", [(0, 2), (1, 3)]),
    "os.link": ("link", [(0, 2), (1, 3)]),
    "os.symlink": ("create", [(1, 2)]),
    "os.mkdir": ("create", [(0, 2)]),
    "os.mkfifo": ("create", [(0, None)]),
    "os.mknod": ("create", [(0, None)]),
    "os.chmod": ("change", [(0, 2)]),
    "os.chown": ("change", [(0, 3)]),
    "os.utime": ("change", [(0, 3)]),
    "os.chflags": ("change", [(0, None)]),
    "os.setxattr": ("change", [(0, None)]),
    "os.removexattr": ("change", [(0, None)]),
}
_OTHER_EVENTS = {
    event: action
    for action, events in {
        "start a program": "subprocess.Popen os.system os.exec os.spawn os.posix_spawn os.startfile",
        "start a process": "os.fork os.forkpty _posixsubprocess.fork_exec _winapi.CreateProcess",
        "signal a process": "os.kill os.killpg",
        "open a socket": "socket.bind socket.connect socket.sendto socket.sendmsg",
        "look up a host": "socket.getaddrinfo socket.gethostbyname socket.gethostbyaddr socket.getnameinfo",
        "open a database": "sqlite3.connect",  # even one in memory can attach a file, unseen
        "change the registry": "winreg.CreateKey winreg.DeleteKey winreg.DeleteValue winreg.SetValue",
    }.items()
    for event in events.split()
}
# Functions of the standard library that raise no audit event of their own. `multiprocessing` calls the first.
_UNAUDITED = ("_posixsubprocess.fork_exec", "os.mkfifo", "os.mknod", "_dbm.open", "_gdbm.open")
# The variables that say where a user's files are, each with its usual place in the home folder.
_HOME_FOLDERS = {
    "HOME": "",
    "USERPROFILE": "",
    "XDG_CONFIG_HOME": ".config",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "APPDATA": "AppData/Roaming",
    "LOCALAPPDATA": "AppData/Local",
}


class EffectStopped(PermissionError):
    pass


class EffectGuard:
    """Temporary files go into a new folder under `scratch`, where anything may be written. `say` sends an answer."""

    def __init__(self, scratch: str, say: Callable[[object], None], has_spare_home: bool = False) -> None:
        self._say = say
        self.misses_home = False  # the latest request was refused a file in the user's real home folder
        self._lock = threading.RLock()  # a request has one answer, whichever thread gives it
        self._is_serving_function = False
        self._target = ""
        self._earlier_threads: set[threading.Thread] = set()  # which the target did not start
        # On another machine, the scan's own folder is missing.
        self._scratch = os.path.realpath(tempfile.mkdtemp(dir=scratch if os.path.isdir(scratch) else None))
        tempfile.tempdir = os.environ["TMPDIR"] = self._scratch
        atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
        homes = [os.path.expanduser("~"), *filter(None, map(os.environ.get, _HOME_FOLDERS))]
        self._real_homes = () if has_spare_home else tuple(os.path.join(each, "") for each in homes)
        if has_spare_home:
            _move_home(os.path.join(self._scratch, "home"))
        for name in _UNAUDITED:
            _add_audit_event(name)
        is_users_own(__file__)  # its first call imports a module, which must not happen within the hook
        sys.addaudithook(self._hook())

    @contextlib.contextmanager
    def serving(self, target: str) -> Iterator[None]:
        """While a request is answered. `target` is the function that it is about, if there is one."""
        if target != self._target:
            self._target, self._earlier_threads = target, set(threading.enumerate()) - {threading.current_thread()}
        self._is_serving_function, self.misses_home = bool(target), False
        try:
            yield
        finally:
            with self._lock:
                self._is_serving_function = False

    def _hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        events = frozenset([*_FILE_EVENTS, *_OTHER_EVENTS])

        def hook(event: str, arguments: tuple[Any, ...]) -> None:  # even `id()` calls this, so it does little
            if event in events and (effect := _OTHER_EVENTS.get(event) or self._file_effect(event, arguments)):
                self._stop(effect)

        return hook

    def _stop(self, effect: str) -> None:
        with self._lock:
            is_own_thread = threading.current_thread() not in self._earlier_threads
            if self._is_serving_function and is_own_thread and not _is_importing_library():
                try:
                    self._say({"effect": f"it would {effect}"})
                finally:
                    os._exit(0)
        raise EffectStopped(f"it would {effect}, which a scan does only with --allow-effects")

    def _file_effect(self, event: str, arguments: tuple[Any, ...]) -> str:
        """What the event would do, in words. Empty if it is harmless."""
        if event == "open" and (isinstance(arguments[0], int) or not arguments[2] & _WRITING):
            return ""  # a descriptor was judged when it was opened
        action, places = _FILE_EVENTS[event]
        for path_at, folder_at in places:
            if isinstance(arguments[path_at], int):
                if event == "os.truncate":  # it needs a descriptor that is open for writing
                    continue
                return f"{action} an open file"
            path = os.fsdecode(arguments[path_at])
            folder = -1 if folder_at is None else arguments[folder_at]
            if folder not in (-1, None) and not os.path.isabs(path):
                is_harmless = self._is_disposable(os.path.join(self._scratch_folder(folder) or os.sep, path))
            else:
                is_harmless = _changes_nothing(event, path) or self._is_disposable(path)
            if not is_harmless:
                self.misses_home |= os.path.isabs(path) and path.startswith(self._real_homes)
                return f"{action} {path}"
        return ""

    def _is_disposable(self, path: str) -> bool:
        """Whether it is a temporary file or cached code. A link must be so itself, and point to one."""
        folder, name = os.path.split(os.path.abspath(path))
        roots = [os.path.join(os.path.realpath(root), "") for root in (self._scratch, sys.pycache_prefix) if root]
        return all(
            os.path.join(each, "").startswith(tuple(roots)) or "__pycache__" in each.split(os.sep)
            for each in (os.path.realpath(path), os.path.join(os.path.realpath(folder), name))
        )

    def _scratch_folder(self, descriptor: int) -> str | None:
        """The temporary folder that is open as this descriptor, if one is."""
        opened = os.fstat(descriptor)
        folders = (folder for folder, _, _ in os.walk(self._scratch))
        return next((folder for folder in folders if os.path.samestat(os.stat(folder), opened)), None)


def _move_home(home: str) -> None:
    for variable, place in _HOME_FOLDERS.items():
        folder = os.environ[variable] = os.path.normpath(os.path.join(home, place))
        os.makedirs(folder, exist_ok=True)


def _changes_nothing(event: str, path: str) -> bool:
    if event == "open":
        return path in (os.devnull, "/dev/stdout", "/dev/stderr")
    if event == "os.mkdir":  # as in `makedirs(folder, exist_ok=True)`
        return os.path.isdir(path)
    return False


def _is_importing_library() -> bool:
    """Whether the innermost import under way is that of an installed module, as in a function that imports lazily."""
    frame: FrameType | None = sys._getframe()
    while frame:
        code, caller = frame.f_code, frame.f_back
        if code.co_name == "<module>" and caller and caller.f_code.co_filename.startswith("<frozen importlib"):
            return not is_users_own(code.co_filename)
        frame = caller
    return False


def _add_audit_event(name: str) -> None:
    module_name, _, function_name = name.partition(".")
    try:
        module = importlib.import_module(module_name)
        function = getattr(module, function_name)
    except (ImportError, AttributeError):  # this platform has none
        return

    def audited(*arguments: Any, **keywords: Any) -> Any:
        sys.audit(name, *(arguments or [keywords.get("path")]))
        return function(*arguments, **keywords)

    setattr(module, function_name, audited)
