"""Puts a module's data back as it was after its import, so that no function of a scan sees what another has changed.

It reaches dicts, lists, sets, small arrays, and the attributes of the package's modules, classes and objects. It does
not reach closures, caches or compiled code.
"""

import operator
import sys
from collections import deque
from types import FunctionType, ModuleType
from typing import Any

# Each is looked at before each function, so only those nearest to the module are kept, and no large table.
_MOST_KEPT, _LONGEST = 3000, 2000


class SavedState:
    def __init__(self, module: ModuleType) -> None:
        self.module = module
        self._package = module.__name__.partition(".")[0]
        self._saved: list[tuple[Any, Any]] = []  # each thing that can change, and a shallow copy of what it holds
        pending, seen = deque[Any]([module]), {id(module)}
        while pending and len(self._saved) < _MOST_KEPT:
            for part in self._save(pending.popleft()):
                if type(part) not in (float, int, str) and id(part) not in seen:
                    seen.add(id(part))
                    pending.append(part)

    def restore(self) -> None:
        for thing, saved in self._saved:
            if isinstance(saved, bytes):
                if thing.tobytes() != saved and thing.nbytes == len(saved):
                    thing.flat = sys.modules["numpy"].frombuffer(saved, thing.dtype)
            elif isinstance(thing, type | ModuleType):
                # A name that is new may be a submodule's, which no second import would bind again.
                for name in [name for name, value in saved.items() if vars(thing).get(name, saved) is not value]:
                    setattr(thing, name, saved[name])
            elif _has_changed(thing, saved):
                thing.clear()
                (thing.extend if isinstance(thing, list) else thing.update)(saved)

    def _save(self, thing: Any) -> list[Any]:
        """Gives its parts."""
        kind = type(thing)
        if kind is ModuleType or issubclass(kind, type):
            if not self._is_own(thing.__name__ if kind is ModuleType else vars(thing).get("__module__")):
                return []
            names = {name: value for name, value in vars(thing).items() if not name.startswith("__")}
            self._saved.append((thing, names))
            return list(names.values())
        if kind is FunctionType:
            return [sys.modules.get(thing.__module__), *(thing.__defaults__ or ())]
        if issubclass(kind, dict | list | set | tuple) and kind.__module__ in ("builtins", "collections"):
            if len(thing) > _LONGEST:
                return []
            if kind is not tuple:
                self._saved.append((thing, thing.copy()))
            return list(thing.values() if isinstance(thing, dict) else thing)
        if kind.__name__ == "ndarray" and thing.size <= _LONGEST and thing.dtype.kind in "fiub":
            self._saved.append((thing, thing.tobytes()))
        elif self._is_own(kind.__module__) and kind.__dictoffset__:
            return [object.__getattribute__(thing, "__dict__")]
        return []

    def _is_own(self, module_name: object) -> bool:
        return str(module_name).partition(".")[0] == self._package


def _has_changed(thing: Any, saved: Any) -> bool:
    now, then = (thing.values(), saved.values()) if isinstance(thing, dict) else (thing, saved)
    if isinstance(thing, set):
        return bool(thing != saved)
    return len(now) != len(then) or not all(map(operator.is_, now, then))
