"""Tries a change to the user's files by really calling the old and the new code, as their callers might.

A few calls of the target show which arguments it and each edited function get. `variants` makes many more from those,
and `judging` compares the two versions at each. The calls come in groups, one to a request, so that a flag that makes
the function hang or write a file costs only its own group.
"""

import inspect
import random
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import CodeType, FrameType, FunctionType
from typing import Any

from ..describing import innermost
from ..failure import Failure, is_users_own
from .judging import Judge
from .outcomes import ModuleState, Outcome, copied, outcome_of, shown_value
from .variants import Call, Variants
from .versions import Version, Versions

_MIXED_CALLS = 200
# A call is endless if it takes this many times as long as those that were seen, and at least so many seconds.
_PATIENCE, _LEAST_SECONDS = 50, 0.1
# A group ends after this many seconds of processor time.
_SECONDS_OF_A_GROUP = 10.0


_latest: dict[str, "_ChangeTrial"] = {}  # by what it was made from; the groups of one trial share it


def try_change(
    target: Callable[..., Any], run: Callable[[Sequence[Sequence[float]]], Any], request: Mapping[str, Any]
) -> dict[str, Any]:
    """`run` calls the target at some points. The request has `texts`, `rows`, `group` and `options`."""
    key = repr([request[each] for each in ("target", "texts", "rows")])
    if key not in _latest:
        _latest.clear()
        _latest[key] = _ChangeTrial(target, request["texts"], [partial(run, [row]) for row in request["rows"]])
    trial = _latest[key]
    about = {"reaches_the_change": trial.reaches_the_change, "inputs": trial.inputs, "options": trial.options}
    return about | trial.try_group(request["group"], request["options"])


class _ChangeTrial:
    """`texts` are those of the edited files. Each of `runs` calls the target once."""

    def __init__(self, target: Callable[..., Any], texts: Mapping[str, str], runs: Sequence[Callable[[], Any]]) -> None:
        self._versions = Versions(texts)
        functions = [each for each in (innermost(target), *self._versions.edited) if type(each) is FunctionType]
        self._state = ModuleState([*self._versions.modules, *(each.__globals__ for each in functions[:1])])
        start = time.process_time()
        self._seen, codes = _observed(runs, functions, self._state)
        self._versions.keep_noise_to(set(codes))
        self._seconds = max(_PATIENCE * (time.process_time() - start) / len(runs), _LEAST_SECONDS)
        self._variants = [Variants(calls, self._versions.trees, codes) for calls in self._seen.values()]

    @property
    def reaches_the_change(self) -> bool:
        return any(function in self._seen for function in self._versions.edited)

    @property
    def inputs(self) -> list[str]:
        """The names of the floats and the arrays of floats."""
        return list(dict.fromkeys(str(slot) for variants in self._variants for slot in variants.inputs))

    @property
    def options(self) -> list[str]:
        """The names of the flags, counts, callbacks and the like. Each is a group of its own."""
        return list(dict.fromkeys(str(slot) for variants in self._variants for slot in variants.options))

    def try_group(self, group: str, options: Sequence[str]) -> dict[str, Any]:
        """`group` is `seen`, `inputs`, `kinds`, `option` (for the one in `options`) or `mixed` (for all of them)."""
        calls: list[Call] = []
        for seen, variants in zip(self._seen.values(), self._variants, strict=True):
            slots = [slot for slot in variants.options if str(slot) in options]
            if group == "seen":
                calls += seen
            elif group == "inputs":
                calls += variants.of_inputs()
            elif group == "kinds":
                calls += variants.of_kinds()
            elif group == "option":
                calls += (call for slot in slots for call in variants.of_option(slot))
            else:
                calls += variants.mixed(slots, _MIXED_CALLS)
        return self._try_calls(calls)

    def _try_calls(self, calls: list[Call]) -> dict[str, Any]:
        deadline = time.process_time() + _SECONDS_OF_A_GROUP
        count, kinds, breakages = 0, dict[str, None](), dict[str, str]()
        if self._seconds > _LEAST_SECONDS:  # a slow function gets only the first calls, which should be of all sorts
            random.Random(0).shuffle(calls)
        for call in calls:
            if time.process_time() > deadline:
                break
            old = self._outcome("old", call)
            if old.is_endless:
                continue
            new = self._outcome("new", call)
            count += 1
            if call.kind and not old.error:
                kinds[call.kind] = None
            judge = Judge(call, old, self._outcome)
            if objection := judge.objection(new):
                breakages["kind" if call.kind else "value"] = f"{_shown_call(call)} {objection}"
                break
            if warning := judge.new_warning(new):
                breakages.setdefault("warning", f"{_shown_call(call)} {warning}")
        return {"calls": count, "kinds": list(kinds), "breakages": breakages}

    def _outcome(self, version: Version, call: Call) -> Outcome:
        slowdown = {"old": 1, "new": 10, "noisy": 100}[version]
        with self._versions.using(version):
            return outcome_of(call, self._state, self._seconds * slowdown)


def _observed(
    runs: Sequence[Callable[[], Any]], functions: Sequence[FunctionType], state: ModuleState
) -> tuple[dict[FunctionType, list[Call]], list[CodeType]]:
    """The first call of each function in each run, and the code of theirs and of the user's that the runs reached."""
    by_code: dict[CodeType, list[FunctionType]] = {}
    for function in dict.fromkeys(functions):
        by_code.setdefault(function.__code__, []).append(function)
    own_files = {code.co_filename for code in by_code}
    seen: dict[FunctionType, list[Call]] = {}
    reached: dict[CodeType, None] = {}
    waiting: set[CodeType] = set()

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event != "call":
            return
        reached[frame.f_code] = None
        if frame.f_code in waiting:
            waiting.remove(frame.f_code)
            names = inspect.getargs(frame.f_code)
            parameters = [name for name in (*names.args, names.varargs, names.varkw) if name]
            for function in by_code[frame.f_code]:  # several, if they are closures
                arguments = {name: _snapshot(frame.f_locals[name]) for name in parameters}
                seen.setdefault(function, []).append(Call(function, arguments))

    for run in runs:
        waiting.update(by_code)
        state.reset()
        sys.setprofile(watch)
        try:
            run()
        finally:
            sys.setprofile(None)
    if not seen:
        raise Failure("no call of it could be observed")
    return seen, [code for code in reached if code.co_filename in own_files or is_users_own(code.co_filename)]


def _snapshot(value: Any) -> Any:
    """As it is on entry. A number in an array of no dimensions is taken out, so that it is varied like any other."""
    if type(value).__name__ == "ndarray" and value.ndim == 0:
        return value[()]
    return copied(value)


def _shown_call(call: Call) -> str:
    function, parts = call.function, []
    names = inspect.getargs(function.__code__).args[: function.__code__.co_argcount]
    defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
    defaults |= function.__kwdefaults__ or {}
    for name, value in call.arguments.items():
        if name not in defaults or repr(defaults[name]) != repr(value):
            parts.append(f"{name}={shown_value(value)}")
    settings = "".join(f" with {name} = {shown_value(value)}" for name, value in call.globals.items())
    return f"{function.__name__}({', '.join(parts)}){settings}"
