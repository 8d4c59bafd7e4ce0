"""What must be unchanged before a scan's result is used again.

A lifted function may be called clean, so every request to it is put again. The search for a call, and a function that
was not lifted, claim nothing and may be slow. For those it is enough that all which Python had read is as it was.
"""

from functools import partial
from itertools import accumulate

from aporia.analysis.cache import ResultCache
from aporia.analysis.settings import Settings
from aporia.frontends.python.guest.hashing import digest_of
from aporia.frontends.real import Transcript
from aporia.scan.examining import Examination, Scanned
from aporia.scan.limits import OverLimit

_FEW_CALLS = 8


def remembered(cache: ResultCache, examination: Examination, settings: Settings) -> Scanned:
    real, about, host = examination.real, examination.about, examination.host
    code = real.target, digest_of([about.file, about.text, about.line])
    question = code, host.path, host.setup, host.allows_effects, settings, examination.is_wide, examination.limits

    def surveyed() -> str:
        survey = examination.survey
        return digest_of(str(survey) if isinstance(survey, OverLimit) else survey)

    def evidence(scanned: Scanned, asked: Transcript) -> Transcript | None:
        if scanned.standing == "run" and not scanned.is_black_box:
            return [(request, digest) for request, digest in asked if request["do"] != "survey"]
        return _files_and_a_few_calls(examination, asked) if scanned.is_repeatable else None

    if examination.recording:  # which is new in each scan
        calls = surveyed()
    else:
        calls = cache.answer(
            question, real, surveyed, lambda *_: _files_and_a_few_calls(examination, []), examination.watch()
        )
    return cache.answer((question, calls), real, partial(examination.scanned, settings), evidence, examination.watch())


def _files_and_a_few_calls(examination: Examination, transcript: Transcript) -> Transcript:
    real, checkpoint = examination.real, examination.checkpoint
    # The target has its module imported again, if the interpreter was stopped meanwhile.
    paths = real.host.ask({"do": "read_so_far", "target": real.target}, checkpoint=checkpoint)["paths"]
    request = {"do": "surroundings", "paths": paths}
    calls = [each for each in transcript if each[0]["do"] == "call" and each[1] is not None]
    totals = accumulate(len(each[0]["rows"]) for each in calls)
    few = [each for each, total in zip(calls, totals, strict=True) if total <= _FEW_CALLS]
    if not real.answers_alike(few, checkpoint):  # it draws random numbers
        few = []
    return [(request, digest_of(real.host.ask(request, checkpoint=checkpoint))), *few]
