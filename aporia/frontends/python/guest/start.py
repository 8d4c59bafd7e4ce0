"""The script that the user's interpreter runs. It loads this package alone, as that interpreter has no Aporia.

Each request is one line of JSON, and so is each answer. Before that, a line `null` marks the start of each further call
that a request asks for. Written so that an old Python can still say that it is old.
Given a scratch folder as its argument, it stops the effects of the code that it runs: see `effects`. A second argument
moves the home folder there.
"""

import sys

PACKAGE = "_aporia_guest"


def main() -> None:
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]  # this folder, whose modules must hide nobody's
    import contextlib
    import gc
    import importlib.util
    import json
    import os

    # A stray `print` or `input` must not corrupt the protocol.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    scratch = sys.argv[1] if len(sys.argv) > 1 else None
    has_spare_home = any(sys.argv[2:])
    del sys.argv[1:]

    def say(answer: object) -> None:
        answers.write(json.dumps(answer).encode() + b"\n")
        answers.flush()

    if sys.hexversion < 0x030A0000:
        say({"failed": "is Python " + sys.version.split()[0] + ", and Aporia needs 3.10 or later"})
        return
    first = os.path.join(os.path.dirname(os.path.abspath(__file__)), "__init__.py")
    spec = importlib.util.spec_from_file_location(PACKAGE, first)
    assert spec
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    gc.disable()  # our own modules stay to the end, so no collection needs to walk them
    session = importlib.import_module(PACKAGE + ".session").Session(lambda: say(None))
    gc.freeze()
    gc.enable()
    guard = importlib.import_module(PACKAGE + ".effects").EffectGuard(scratch, say, has_spare_home) if scratch else None
    say({"version": sys.version.split()[0]})
    for request in map(json.loads, requests):
        with guard.serving(request.get("target", "")) if guard else contextlib.nullcontext():
            answer = session.answer(request)
        say({"needs_spare_home": True} if guard and guard.misses_home and "trail" in answer else answer)


if __name__ == "__main__":
    main()
