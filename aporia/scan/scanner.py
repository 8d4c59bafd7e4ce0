"""Scans each function in whichever process it falls to, unless the changes cannot affect it or the cache has it."""

import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any

import numpy as np

from aporia.analysis.cache import ResultCache
from aporia.analysis.changes import Changes
from aporia.analysis.config import settings_for
from aporia.analysis.real.loading import FunctionLoader
from aporia.errors import SettingsError
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import MODULES
from aporia.frontends.python.hosts import HasEffects, Interpreter, Reply
from aporia.frontends.real import NOT_LIFTED, Description, Obstacle, TimedOut
from aporia.garbage import collecting_afterwards
from aporia.ir.fingerprint import fingerprint
from aporia.outside.answers import ProgramFailed
from aporia.records import record
from aporia.scan.examining import Examination, Scanned, unjudged
from aporia.scan.guessing import (
    NotCallable,
    ScannedFunction,
    first_lifting,
)
from aporia.scan.limits import Limits, OverLimit
from aporia.scan.remembering import remembered
from aporia.source.files import is_installed
from aporia.source.sources import ModelError
from aporia.workers.children import worker_checkpoint


@record
class Scanner:
    key: str  # tells this scan from others that a worker serves
    host: Interpreter
    flags: Mapping[str, Any]  # settings
    recording: str | None = None  # the folder of `--calls`
    is_wide: bool = False
    limits: Limits = field(default_factory=Limits)
    cache: ResultCache | None = None
    changes: Changes | None = None
    texts: Mapping[str, str] = field(default_factory=dict)  # that the host reads in place of files

    @collecting_afterwards()
    def __call__(self, target: str, checkpoint: Checkpoint = worker_checkpoint) -> Scanned | None:
        """None if the `changes` cannot affect it."""
        host, options = self._kept(self.key, lambda: self.host), FunctionOptions(texts=self.texts)
        real = ScannedFunction(host=host, target=target, most_registers=self.limits.registers)
        module, _, name = target.rpartition(":")
        about = Description(module, name)
        try:
            # It may import, and so is not charged to the function.
            about = FunctionLoader(MODULES, real, options).description(checkpoint)
            real.reset(checkpoint)
            examination = Examination(real, about, options, self.recording, self.is_wide, self.limits, checkpoint)
            if self.changes and not self._is_affected(self.changes, examination):
                return None
            settings = settings_for("." if is_installed(about.file) else about.file or ".", **self.flags)
            if self.cache is None or settings.time:
                return examination.scanned(settings)
            return remembered(self.cache, examination, settings)
        except OverLimit as limit:
            return unjudged(about, "over the limit", str(limit))
        except HasEffects as effect:
            return unjudged(about, "with effects", str(effect))
        except (ModelError, SettingsError, ProgramFailed, TimeoutError) as failure:
            reason = failure.what if isinstance(failure, TimedOut) else str(failure)
            return unjudged(about, "unusable", reason or "its example did not finish")
        except Cancelled:
            raise
        except Exception as fault:  # the other functions are still scanned
            return unjudged(about, "internal error", f"internal error: {type(fault).__name__}: {fault}")
        finally:
            real.remembered.clear()  # which refers back to it, and would keep its models for the collector

    def release(self) -> None:
        """Ends the interpreters that this process has for the scan."""
        for key in (self.key, f"{self.key} earlier"):
            if host := _hosts.pop(key, None):
                host.close()

    def _kept(self, key: str, make: Callable[[], Interpreter]) -> Interpreter:
        with _lock:
            return _hosts.get(key) or _hosts.setdefault(key, make())

    def _is_affected(self, changes: Changes, examination: Examination) -> bool:
        survey, real, file, watch = examination.survey, examination.real, examination.about.file, examination.watch()
        if isinstance(survey, OverLimit):
            return True
        if survey and not survey["calls"]:
            return os.path.realpath(file) in changes.earlier
        if not changes.covers(file):
            return True
        if survey is None:
            return changes.affect(examination.loader.function(watch))
        texts = changes.in_language(MODULES)
        if changes.others or not texts:
            return bool(changes.others)
        earlier_host = self._kept(f"{self.key} earlier", lambda: self.host.with_texts(texts))
        earlier = ScannedFunction(host=earlier_host, target=real.target)
        try:
            if examination.survey_in(earlier_host, watch) != survey:
                return True
            now, then = (_meaning(each, survey, watch) for each in (real, earlier))
        except (ProgramFailed, TimeoutError, HasEffects):
            return True
        return now is None or now != then


_hosts: dict[str, Interpreter] = {}
_lock = threading.Lock()


def _meaning(real: ScannedFunction, survey: Reply, checkpoint: Checkpoint) -> object:
    """Equal for two functions that must get the same verdict. None if that cannot be told."""
    try:
        with np.errstate(all="ignore"):
            lifting = first_lifting(real, survey, FunctionOptions(), checkpoint)
    except NotCallable:
        return "no verdict"
    except Obstacle:
        return None
    if any(error.exception == NOT_LIFTED for error in lifting.model.errors):
        return None
    return fingerprint(lifting.model), lifting.comments
