"""What a command can be pointed at: models, files of functions with contracts, folders of both, and one function."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from aporia.analysis.load import load
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import function_language_of, language_of, split_target
from aporia.frontends.seam import Checked, IsLibrary, LoadedModel
from aporia.source.files import find_files, is_installed
from aporia.source.sources import ModelError

Target = str | os.PathLike[str]

_NOTHING_TO_RUN = "no model and no contract; `aporia scan` checks Python that has none"


def load_targets(targets: Iterable[Target], options: FunctionOptions) -> Iterator[LoadedModel | ModelError]:
    """One for each model and function, and one for each target that gives none. This imports the user's code."""
    host, previous, libraries, found = None, "", [], list(_sources(targets, is_target))
    for source, name in found:
        if isinstance(source, ModelError):
            yield source
        elif language := function_language_of(source, name):
            if host is None or source != previous:
                if host:
                    host.close()  # a folder may have hundreds. It starts again if it is needed
                host, previous = language.host(source, options), source
                language.start(host)
            from aporia.analysis.real.loading import load_functions

            yield from load_functions(language, host, source, name, options)
        else:
            try:
                loaded = load(source)
                yield loaded.language.with_rules(loaded, options.rules) if options.rules else loaded
            except IsLibrary as library:
                libraries.append(library)
            except ModelError as failure:
                yield failure
    # Beside models, a library is passed over.
    yield from libraries if len(libraries) == len(found) else ()


def load_target(target: Target, options: FunctionOptions | None = None) -> LoadedModel:
    """Raises `ModelError` unless it is one model or function."""
    source, name = split_target(target)
    if language := function_language_of(source, name):
        from aporia.analysis.real.loading import only_function

        return only_function(language, source, name, options or FunctionOptions())
    return load(target)


def check_targets(targets: Iterable[Target]) -> Iterator[LoadedModel | Checked | ModelError]:
    """This imports and builds nothing."""
    for source, name in _sources(targets, _has_checks):
        if isinstance(source, ModelError):
            yield source
            continue
        try:
            yield (function_language_of(source, name) or language_of(source)).check(source, name)
        except ModelError as failure:
            yield failure


def project_of(loaded: LoadedModel) -> str:
    """Where to look for its settings. An installed package is checked for the project that one is in."""
    return "." if is_installed(loaded.path) else loaded.path


def is_target(file: Path) -> bool:
    """Whether a folder that holds it would have it run."""
    return language_of(file.name).is_target(file)


def _has_checks(file: Path) -> bool:
    return language_of(file.name).has_checks(file)


def _sources(targets: Iterable[Target], is_wanted: Callable[[Path], bool]) -> Iterator[tuple[str | ModelError, str]]:
    seen: set[tuple[str, str]] = set()
    for source, name in map(split_target, targets):
        try:
            files = [source] if name else list(map(str, find_files([source], is_wanted, _NOTHING_TO_RUN)))
        except ModelError as failure:
            yield failure, ""
            continue
        yield from ((file, name) for file in files if (file, name) not in seen)
        seen.update((file, name) for file in files)
