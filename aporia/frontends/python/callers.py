"""Tries a change to Python code by really calling the old and the new version. See `guest.trying`."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from aporia.errors import SettingsError
from aporia.frontends.callers import Breakage, CallReport
from aporia.frontends.contracts import contracts_in
from aporia.frontends.python.comments import PythonText
from aporia.frontends.python.function import PythonFunction
from aporia.frontends.python.hosts import HasEffects, Interpreter
from aporia.frontends.python.reading import read_python
from aporia.frontends.real import Sample
from aporia.outside.answers import Checkpoint, ProgramFailed, Row
from aporia.source.sources import ModelError, Sources

_SECONDS_OF_A_GROUP = 90
_MOST_OTHER_CONTRACTS = 20


class _Untried(Exception):
    """A group of calls could not be made. The message says why."""


class PythonCallers:
    """The calls are made in an interpreter of their own, which may not write files or start programs."""

    def __init__(self, real: PythonFunction, host: Interpreter, sources: Sources, sample: Sample) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="aporia-")
        self._host = host.guarded(self._scratch.name)
        self._real, self._sources, self._sample = replace(real, host=self._host), sources, sample
        self._other_contracts: dict[tuple[str, ...], list[tuple[PythonFunction, list[Row]]]] = {}

    def try_change(self, changed: Sources, points: Sequence[Row], checkpoint: Checkpoint) -> CallReport:
        old = self._sources.texts
        texts = {self._path_of(file): text for file, text in changed.texts.items() if text != old.get(file, text)}
        if self._real.call["preparation"]["framework"]:
            return self._try_on_tensors(texts, points, checkpoint)
        answers, varied, skipped = [], [], []

        def ask(group: str, options: Sequence[str] = ()) -> Mapping[str, Any]:
            answers.append(_asked(self._real, checkpoint, texts=texts, rows=points, group=group, options=options))
            return answers[-1]

        def is_broken() -> bool:
            return any("value" in answer["breakages"] for answer in answers)

        try:
            first = ask("inputs")
            if not first["reaches_the_change"]:
                raise _Untried("no call was seen to reach the changed code")
            for option in first["options"]:
                try:
                    if not is_broken():
                        ask("option", [option])
                        varied.append(option)
                except _Untried as reason:
                    skipped.append(f"{option}, as {reason}")
            for group in ("mixed", "kinds"):
                if not is_broken():
                    ask(group, varied)
        except _Untried as reason:
            return CallReport((Breakage("untried", f"it could not be tried outside the ranges: {reason}"),))
        contracts = 0
        for real, rows in () if is_broken() else self._others(tuple(texts), checkpoint):
            with suppress(_Untried):
                answers.append(_asked(real, checkpoint, texts=texts, rows=rows, group="seen", options=()))
                contracts += answers[-1]["reaches_the_change"]
        breakages = {kind: text for answer in answers[::-1] for kind, text in answer["breakages"].items()}
        return CallReport(
            tuple(Breakage(*each) for each in breakages.items()),
            sum(answer["calls"] for answer in answers),
            tuple(dict.fromkeys([*first["inputs"], *varied])),
            tuple(dict.fromkeys(kind for answer in answers for kind in answer["kinds"])),
            tuple(skipped),
            contracts,
        )

    def _try_on_tensors(self, texts: Mapping[str, str], points: Sequence[Row], checkpoint: Checkpoint) -> CallReport:
        try:
            answer = _asked(self._real, checkpoint, texts=texts, rows=points)
            others = [
                _asked(real, checkpoint, texts=texts, rows=rows, if_reached=True)
                for real, rows in self._others(tuple(texts), checkpoint)
                if real.call["preparation"]["framework"]
            ]
        except _Untried as reason:
            return CallReport((Breakage("untried", f"it could not be tried outside the ranges: {reason}"),))
        others = [each for each in others if each["calls"]]
        breakages = tuple(Breakage("value", each["objection"]) for each in (answer, *others) if each["objection"])
        varied, kinds = tuple(answer["varied"]), tuple(answer["kinds"])
        return CallReport(breakages[:1], answer["calls"], varied, kinds, contracts=len(others))

    def close(self) -> None:
        self._host.close()
        self._scratch.cleanup()

    def _others(self, edited: tuple[str, ...], checkpoint: Checkpoint) -> list[tuple[PythonFunction, list[Row]]]:
        """The other functions with a contract that may reach the edited files, each with some of its points."""
        if edited not in self._other_contracts:
            found: list[tuple[Any, list[Row]]] = []
            for target in list(self._targets_near(edited))[:_MOST_OTHER_CONTRACTS]:
                with suppress(ModelError, SettingsError, ProgramFailed, HasEffects, TimeoutError):
                    found.append(
                        self._sample(PythonFunction(host=self._host, target=target), self._texts(), checkpoint)
                    )
            self._other_contracts[edited] = found
        return self._other_contracts[edited]

    def _targets_near(self, edited: Sequence[str]) -> Iterator[str]:
        """Those in the files that the function reaches, and in the files beside them that import an edited one."""
        texts = self._texts()
        modules = "|".join(re.escape(Path(each).stem) for each in edited)
        importing = re.compile(rf"import.*\b({modules})\b|\b({modules}) import")
        for folder in dict.fromkeys(Path(each).parent for each in (self._path_of(""), *edited)):
            for file in sorted(folder.glob("*.py")):
                with suppress(ModelError):
                    text = read_python(file)
                    if "aporia:" in text and importing.search(text):
                        texts.setdefault(str(file), text)
        own = self._path_of(""), self._real.target.rpartition(":")[2]
        for path, text in texts.items():
            definitions = (
                [each.definition for each in contracts_in(PythonText(text)).contracts] if "aporia:" in text else []
            )
            yield from (
                f"{path}:{each.name}" for each in definitions if not each.is_nested and (path, each.name) != own
            )

    def _texts(self) -> dict[str, str]:
        texts = {self._path_of(file): text for file, text in self._sources.texts.items()}
        return {path: text for path, text in texts.items() if path.lower().endswith(".py")}

    def _path_of(self, file: str) -> str:
        return str(Path(self._sources.path_of(file)).absolute())


def _asked(real: PythonFunction, checkpoint: Checkpoint, **request: Any) -> Mapping[str, Any]:
    try:
        return real.ask("try_change", checkpoint, _SECONDS_OF_A_GROUP, **request)
    except TimeoutError:
        raise _Untried("a call did not end") from None
    except (HasEffects, ProgramFailed) as failure:
        raise _Untried(str(failure)) from None
