"""What must be unchanged before a scan's result is used again.

A lifted function may be called clean, so every request to it is put again. The search for a call, and a function that
was not lifted, claim nothing and may be slow. For those it is enough that all which Python had read is as it was.
"""

from itertools import accumulate

from aporia.execute.executor import Checkpoint
from aporia.frontends.python.function import PythonFunction
from aporia.frontends.python.guest.hashing import digest_of
from aporia.frontends.real import Transcript

_FEW_CALLS = 8


def all_but_the_survey(transcript: Transcript) -> Transcript:
    """Whose outcome is part of the key."""
    return [(request, digest) for request, digest in transcript if request["do"] != "survey"]


def files_and_a_few_calls(real: PythonFunction, transcript: Transcript, checkpoint: Checkpoint) -> Transcript:
    # The target has its module imported again, if the interpreter was stopped meanwhile.
    paths = real.host.ask({"do": "read_so_far", "target": real.target}, checkpoint=checkpoint)["paths"]
    request = {"do": "surroundings", "paths": paths}
    calls = [each for each in transcript if each[0]["do"] == "call" and each[1] is not None]
    totals = accumulate(len(each[0]["rows"]) for each in calls)
    few = (each for each, total in zip(calls, totals, strict=True) if total <= _FEW_CALLS)
    return [(request, digest_of(real.host.ask(request, checkpoint=checkpoint))), *few]
