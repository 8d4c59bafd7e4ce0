"""Answers Aporia's requests about the user's functions."""

import contextlib
import linecache
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from . import examples, importing, lifting, packages
from .arguments import unpacked
from .calling import Caller
from .describing import describe_function
from .failure import Failure
from .hashing import digest_of
from .probing import library_probe, versions_of

Request = Mapping[str, Any]


class Session:
    """Each request has `do`, which names a method, and most have `target`. One that fails is answered `failed`."""

    def __init__(self, function: Callable[..., Any] | None = None) -> None:
        """With a `function`, it is the target of every request."""
        self._function = function

    def answer(self, request: Request) -> dict[str, Any]:
        try:
            return getattr(self, request["do"])(request)  # type: ignore[no-any-return]
        except Failure as failure:
            return {"failed": str(failure), "place": failure.place}

    def prepare(self, request: Request) -> dict[str, Any]:
        """Before any import: `texts` stand for files, and `search` are further folders to import from."""
        sys.path[:0] = [folder for folder in request["search"] if folder not in sys.path]
        importing.run_from_text(request["texts"])
        return {}

    def load(self, request: Request) -> dict[str, Any]:
        importing.load_module(request["source"])
        return {}

    def describe(self, request: Request) -> dict[str, Any]:
        return describe_function(self._target(request))

    def lift(self, request: Request) -> dict[str, Any]:
        function, call = self._target(request), request["call"]
        try:
            listing = lifting.lift(function, call["inputs"], self._arguments(request), call["precision"])
            return {"lifted": listing.to_json()}
        except lifting.NotLifted as refusal:
            return {"reason": refusal.reason, "place": refusal.place}
        except Exception as fault:  # a black box is still better than nothing
            return {"reason": f"an internal error stopped the lifter: {type(fault).__name__}: {fault}", "place": None}

    def call(self, request: Request) -> dict[str, Any]:
        caller = Caller(self._target(request), self._arguments(request), request["call"])
        return {"outcomes": caller.outcomes(request["rows"])}

    def versions(self, request: Request) -> dict[str, Any]:
        return versions_of(request["packages"])

    def try_change(self, request: Request) -> dict[str, Any]:
        from .trying import try_change

        function = self._target(request)
        return try_change(function, Caller(function, self._arguments(request), request["call"]).outcomes, request)

    def replay(self, request: Request) -> dict[str, Any]:
        """Whether each earlier request is answered as it was then. `exchanges` has each with its answer's digest."""
        exchanges = request["exchanges"]
        return {"is_alike": all(digest_of(self.answer(asked)) == digest for asked, digest in exchanges)}

    def imported(self, request: Request) -> dict[str, Any]:
        return {"files": importing.users_files()}

    def texts(self, request: Request) -> dict[str, Any]:
        return {"texts": {file: "".join(linecache.getlines(file)) for file in request["files"]}}

    def annotated(self, request: Request) -> dict[str, Any]:
        """The public functions of a module whose annotations are a contract."""
        module = importing.load_module(request["source"])
        names = packages.public_functions(module)
        return {"functions": [name for name in names if describe_function(vars(module)[name])["has_ranges"]]}

    def modules(self, request: Request) -> dict[str, Any]:
        return {"modules": packages.modules_of(request["source"])}

    def functions(self, request: Request) -> dict[str, Any]:
        """The public functions of a module."""
        return {"functions": packages.public_functions(importing.load_module(request["source"]))}

    def examples(self, request: Request) -> dict[str, Any]:
        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            return {"examples": examples.examples_of(self._target(request), request["calls"])}

    def _target(self, request: Request) -> Callable[..., Any]:
        if library_function := request.get("call", {}).get("library"):
            return library_probe(library_function)
        return self._function or importing.find_function(request["target"])

    def _arguments(self, request: Request) -> dict[str, Any]:
        return {name: unpacked(argument) for name, argument in request["arguments"].items()}
