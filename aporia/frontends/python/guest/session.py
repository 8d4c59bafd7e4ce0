"""Answers Aporia's requests about the user's functions."""

import contextlib
import gc
import linecache
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import ModuleType
from typing import Any

from . import importing, packages, watching
from .arguments import packed
from .calling import MOST_RESULTS, Caller, Outcome, values_at
from .describing import describe_function
from .failure import Failure, ImportFailure, describe
from .lifting.instructions import NotLifted
from .lifting.lifter import lift
from .preparing import Preparer, evaluated
from .probing import library_probe, versions_of
from .subjects import Subject, find_subject, run_setup, subject_in_hand

Request = Mapping[str, Any]

# Nearly all that a lift makes lives until it ends. At Python's 700, the collector would walk it again and again.
_ALLOCATIONS_IN_A_LIFT = 500_000


@contextlib.contextmanager
def _collecting_afterwards() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], _ALLOCATIONS_IN_A_LIFT))
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class Session:
    """Each request has `do`, which names a method, and most have `target`. One that fails is answered `failed`."""

    def __init__(self, on_next_call: Callable[[], None], function: Callable[..., Any] | None = None) -> None:
        """`on_next_call` runs between the calls of one request. A `function` is the target of every request."""
        self._on_next_call = on_next_call
        self._function = function
        self._first_setup: list[str] = []  # to run after the first import
        self._set_up: set[tuple[int, str]] = set()  # each statement that has run, with the globals that it ran in
        self._saved: Any = None  # as `reset` leaves it

    def answer(self, request: Request) -> dict[str, Any]:
        try:
            return getattr(self, request["do"])(request)  # type: ignore[no-any-return]
        except ImportFailure as failure:
            trail = {"cause": failure.cause, "places": failure.places, "files": importing.users_files()}
            return {"failed": str(failure), "place": failure.place, "trail": trail}
        except Failure as failure:
            return {"failed": str(failure), "place": failure.place}

    def prepare(self, request: Request) -> dict[str, Any]:
        """Before any import: `texts` stand for files, and `search` are further folders to import from."""
        sys.path[:0] = [folder for folder in request["search"] if folder not in sys.path]
        importing.run_from_text(request["texts"])
        watching.start()
        self._first_setup = request["setup"]
        return {}

    def load(self, request: Request) -> dict[str, Any]:
        self._load(request["source"])
        return {}

    def describe(self, request: Request) -> dict[str, Any]:
        subject = self._subject(request)
        return describe_function(subject.function, is_method=bool(subject.member))

    def evaluate(self, request: Request) -> dict[str, Any]:
        """The value of a `set` expression, if it is a plain number or text. Any other is made for each call."""
        code, names = request["code"], self._subject(request).names()
        try:
            value = evaluated(code, names)
        except Exception as error:
            raise Failure(f"`{code}` raised {describe(error)}") from None
        is_plain = value is None or type(value) in (bool, int, float, str)
        return {"argument": packed(value) if is_plain else None}

    def fit(self, request: Request) -> dict[str, Any]:
        from .fitting import fit

        return fit(self._subject(request), request["arguments"], request["call"], request["rows"], request["tries"])

    @_collecting_afterwards()
    def lift(self, request: Request) -> dict[str, Any]:
        subject, call = self._subject(request), request["call"]
        preparer = Preparer(subject, request["arguments"], call["preparation"])
        try:
            if framework := call["preparation"]["framework"]:
                from . import tensors

                run = self._run(request)
                middle = [
                    spec["lo"] / 2 + spec["hi"] / 2 for spec in call["inputs"] for _ in range(math.prod(spec["shape"]))
                ]
                return {"lifted": tensors.lift(framework, run, values_at(middle, call)).to_json()}
            staging = preparer.staging(call["units"])
            listing = lift(
                subject.function, call["inputs"], preparer.constants, call["precision"], staging, call["affordable"]
            )
            if call.get("is_guessed") and len(listing.results) > MOST_RESULTS:
                raise NotLifted(f"it returns over {MOST_RESULTS:,} numbers")
            return {"lifted": listing.to_json()}
        except NotLifted as refusal:
            return {"reason": refusal.reason, "place": refusal.place}
        except Exception as fault:  # a black box is still better than nothing
            return {"reason": f"an internal error stopped the lifter: {type(fault).__name__}: {fault}", "place": None}

    @_collecting_afterwards()
    def lift_around(self, request: Request) -> dict[str, Any]:
        from .around import lift_around

        subject, call, caller = self._subject(request), request["call"], self._caller(request)
        preparer = Preparer(subject, request["arguments"], call["preparation"])
        try:
            runs = [partial(caller.plainly_at, row) for row in request["rows"]]
            return lift_around(subject.function, preparer, call, runs)
        except Exception as refusal:  # the black box stays as it is, whatever the cause
            return {"reason": f"{type(refusal).__name__}: {refusal}"}

    def call(self, request: Request) -> dict[str, Any]:
        """Unless they are vectorised, the calls share nothing: each has its own arguments and warning filters."""
        rows, call, outcomes = request["rows"], request["call"], list[Outcome]()
        called, home = self._subject(request), self._subject(request, call["home"])
        for batch in [rows] if call["vectorised"] else [[row] for row in rows]:
            if outcomes:
                self._on_next_call()
            outcomes += Caller(called, home, request["arguments"], call).outcomes(batch)
        return {"outcomes": outcomes}

    def summed(self, request: Request) -> dict[str, Any]:
        """The `code` of the sum whose gradient is taken, at a `row`."""
        from . import tensors

        run, call = self._run(request), request["call"]
        return {"code": tensors.summed_code(call["preparation"]["framework"], run, values_at(request["row"], call))}

    def versions(self, request: Request) -> dict[str, Any]:
        return versions_of(request["packages"])

    def try_change(self, request: Request) -> dict[str, Any]:
        from .trying import try_change

        if framework := request["call"]["preparation"]["framework"]:
            from . import tensors

            points = [values_at(row, request["call"]) for row in request["rows"]]
            return tensors.try_change(framework, self._run(request), points, request["texts"], "if_reached" in request)
        return try_change(self._subject(request).function, self._caller(request).outcomes, request)

    def replay(self, request: Request) -> dict[str, Any]:
        """Whether each earlier request is answered as it was then. `exchanges` has each with its answer's digest."""
        from .hashing import digest_of

        on_next_call, self._on_next_call = self._on_next_call, lambda: None  # no single call is timed
        try:
            return {"is_alike": all(digest_of(self.answer(asked)) == digest for asked, digest in request["exchanges"])}
        finally:
            self._on_next_call = on_next_call

    def imported(self, request: Request) -> dict[str, Any]:
        return {"files": importing.users_files()}

    def read_so_far(self, request: Request) -> dict[str, Any]:
        from .surroundings import read_so_far

        return {"paths": read_so_far()}

    def surroundings(self, request: Request) -> dict[str, Any]:
        from .surroundings import digest_of_surroundings

        return {"digest": digest_of_surroundings(request["paths"])}

    def texts(self, request: Request) -> dict[str, Any]:
        return {"texts": {file: "".join(linecache.getlines(file)) for file in request["files"]}}

    def annotated(self, request: Request) -> dict[str, Any]:
        """The public functions of a module whose annotations are a contract."""
        module = self._load(request["source"])
        names = packages.public_functions(module)
        return {"functions": [name for name in names if describe_function(vars(module)[name])["has_ranges"]]}

    def modules(self, request: Request) -> dict[str, Any]:
        return {"modules": packages.modules_of(request["source"])}

    def functions(self, request: Request) -> dict[str, Any]:
        module = self._load(request["source"])
        offered, private = packages.scanned_functions(module)
        return {"module": module.__name__, "functions": offered, "private": private}

    def survey(self, request: Request) -> dict[str, Any]:
        from .examples import survey

        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            found = survey(self._subject(request), request["recording"])
        self.reset(request)
        return found

    def reset(self, request: Request) -> dict[str, Any]:
        """Undoes what calls have done to the data of modules since the last `reset`."""
        from .state import SavedState

        if self._saved:
            self._saved.restore()
            self._set_up.clear()
        module = importing.load_module(request["target"].rpartition(":")[0])
        if not (self._saved and self._saved.module is module):
            self._saved = SavedState(module)
            gc.collect()
            gc.freeze()  # so that later collections do not walk the user's libraries again
        return {}

    def _load(self, source: str) -> ModuleType:
        module = importing.load_module(source)
        for statement in self._first_setup:
            run_setup(statement, vars(module), module)
        self._first_setup = []
        return module

    def _subject(self, request: Request, target: str = "") -> Subject:
        call = request.get("call", {})
        if call.get("library"):
            return Subject(library_probe(call["library"]))
        subject = subject_in_hand(self._function) if self._function else find_subject(target or request["target"])
        for statement in call.get("setup", ()) if (target or request["target"]) == call.get("home") else ():
            if (key := (id(subject.module_names), statement)) not in self._set_up:
                run_setup(statement, subject.module_names, subject.module)
                self._set_up.add(key)
        return subject

    def _run(self, request: Request) -> Any:
        from .tensors import Run

        subject, call = self._subject(request), request["call"]
        return Run(subject.function, Preparer(subject, request["arguments"], call["preparation"]), call)

    def _caller(self, request: Request) -> Caller:
        home = self._subject(request, request["call"]["home"])
        return Caller(self._subject(request), home, request["arguments"], request["call"])
