"""Spares a second scan of unchanged code the search for calls and the lifting, which take a fifth of the first.

The cache's own check puts every request to the user's code again. Here it is enough that each file and variable that
the interpreter had read is as it was, and that the real calls still give their answers.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import Any, Protocol, TypeVar

from aporia.analysis.cache import ResultCache
from aporia.execute.executor import Checkpoint
from aporia.frontends.python.function import PythonFunction
from aporia.frontends.python.guest.hashing import digest_of
from aporia.frontends.real import Transcript

# A function with no verdict is never called clean, and may be slow. So only this many of its calls are made again.
_CALLS_WITHOUT_VERDICT = 8


class Result(Protocol):
    @property
    def is_repeatable(self) -> bool: ...
    @property
    def has_verdict(self) -> bool: ...


T = TypeVar("T", bound=Result)


def remembered(
    cache: ResultCache,
    question: object,
    real: PythonFunction,
    recording: str | None,
    work: Callable[[], T],
    watch: Callable[[], Checkpoint],
) -> T:
    """What `work` gives. `question` is all that it depends on, apart from the user's code.

    `watch` gives a checkpoint whose limits start anew.
    """
    if (kept := cache.kept(question)) and real.answers_alike(kept[1], watch()):
        earlier: T = kept[0]
        return earlier
    with real.transcribed() as transcript:
        result = work()
    if result.is_repeatable and transcript is not None:
        calls = list(_calls(transcript))
        if not result.has_verdict:
            totals = accumulate(len(request["rows"]) for request, _ in calls)
            calls = [each for each, total in zip(calls, totals, strict=True) if total <= _CALLS_WITHOUT_VERDICT]
        read = real.host.ask({"do": "read_so_far", "recording": recording}, checkpoint=watch())
        request = {"do": "surroundings", **read}
        surroundings = request, digest_of(real.host.ask(request, checkpoint=watch()))
        cache.keep(question, (result, [surroundings, *calls]))
    return result


def _calls(transcript: Transcript) -> Iterator[tuple[Mapping[str, Any], str | None]]:
    for request, digest in transcript:
        if request["do"] == "call":
            yield request, digest
        elif request["do"] == "replay" and digest == digest_of({"is_alike": True}):
            yield from _calls(request["exchanges"])
