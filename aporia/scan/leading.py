"""Takes a function that has no contract straight from the scan to another command, or to an editor."""

import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.real.loading import import_error
from aporia.execute.executor import Checkpoint, keep_going
from aporia.frontends.functions import FunctionOptions, GivenRange
from aporia.frontends.languages import MODULES, split_target
from aporia.frontends.python.function import PythonFunction
from aporia.frontends.python.hosts import Interpreter
from aporia.ir.elements import read_whole
from aporia.outside.answers import ProgramFailed
from aporia.records import record
from aporia.scan.examining import Scanned
from aporia.scan.guessing import Plan
from aporia.scan.scanner import Scanner
from aporia.source.numerals import number


@record
class FromScan:
    scanned: Scanned  # its report is what `aporia scan` says of the function, or why it cannot
    loaded: LoadedFunction | None  # on the scan's ranges and preconditions, if it has them
    terms: str = ""  # those, in a line for the user


def from_scan(target: str, options: FunctionOptions, checkpoint: Checkpoint = keep_going) -> FromScan:
    """`target` is `file.py:name` or `module:name`. Whatever `options` say of a parameter wins over the scan's guess.

    The function is first scanned with its effects stopped, so one that has any is never called freely.
    Raises `ModelError`, or `SettingsError`.
    """
    scanned = scan_one(target, options, {}, checkpoint)
    if scanned.plan is None:
        return FromScan(scanned, None)
    plan, real = _overruled(scanned.plan, options), MODULES.function(_host(target, options), target, options)
    assert isinstance(real, PythonFunction)
    return FromScan(scanned, plan.loaded(real, options, checkpoint), _terms(plan))


def scan_one(target: str, options: FunctionOptions, flags: Mapping[str, Any], checkpoint: Checkpoint) -> Scanned:
    """With its effects stopped. `flags` are settings. Raises `NotImported`, or `SettingsError`."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        _host(target, options).guarded(scratch) as host,
    ):
        try:
            host.load(split_target(target)[0], checkpoint)
        except ProgramFailed as failure:
            raise import_error(failure, target) from None
        scanner = Scanner(uuid.uuid4().hex, host, flags, texts=options.texts)
        try:
            scanned = scanner(target, checkpoint)
        finally:
            scanner.release()
    assert scanned
    return scanned


def _host(target: str, options: FunctionOptions) -> Interpreter:
    host = MODULES.host(split_target(target)[0], options)
    assert isinstance(host, Interpreter)
    return host


def _terms(plan: Plan) -> str:
    parts = [
        f"{name} = {number(each.lo)}" if each.lo == each.hi else f"{name} in [{number(each.lo)}, {number(each.hi)}]"
        for name, each in plan.ranges.items()
    ]
    return ", ".join([*parts, *(f"assume {each}" for each in plan.assumptions)])


def _overruled(plan: Plan, options: FunctionOptions) -> Plan:
    given = {*map(read_whole, options.ranges), *options.arguments}
    ranges = {}
    for name, guessed in plan.ranges.items():
        if options.is_one_point:
            guessed = replace(guessed, lo=plan.base[name], hi=plan.base[name])
        if own := options.ranges.get(name) or options.ranges.get(read_whole(name)):
            scale = own.scale or ("count" if guessed.scale == "count" else "")
            ranges[name] = GivenRange(own.lo, own.hi, scale, guessed.unit)
        elif read_whole(name) not in options.arguments:
            ranges[name] = guessed
    arguments = {name: each for name, each in plan.arguments.items() if name not in given}
    if not (given or options.is_one_point):
        return plan
    # The preconditions were found on other ranges, and may name what is no longer an input.
    unguessed = {name: each for name, each in options.ranges.items() if name not in map(read_whole, plan.ranges)}
    return Plan(unguessed | ranges, arguments | dict(options.arguments), plan.containers, plan.base)
