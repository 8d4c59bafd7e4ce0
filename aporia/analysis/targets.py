"""What a command can be pointed at: models, Python files with contracts, folders of both, and single functions."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aporia.analysis.load import LoadedModel, ModelError, find_models, load
from aporia.frontends.ap.front_end import IsLibrary
from aporia.outside.code import is_target
from aporia.source.diagnostics import Diagnostic, error
from aporia.source.files import find_files
from aporia.source.sources import Sources
from aporia.source.spans import NOWHERE

if TYPE_CHECKING:
    from aporia.analysis.python.options import PythonOptions

Target = str | os.PathLike[str]


@dataclass(frozen=True)
class Checked:
    """A sound library; or a Python file whose contracts have no error, as far as its text alone can tell."""

    sources: Sources
    diagnostics: tuple[Diagnostic, ...]

    @property
    def text(self) -> str:
        return self.sources.text

    @property
    def path(self) -> str:
        return self.sources.path


def load_targets(targets: Iterable[Target], options: "PythonOptions") -> Iterator[LoadedModel | ModelError]:
    """One for each model and function, and one for each target that gives none. This imports the Python code."""
    host, previous, libraries, found = None, "", [], list(_sources(targets))
    for source, name in found:
        if isinstance(source, ModelError):
            yield source
        elif name or _is_python(source):
            from aporia.analysis.python.modules import host_for, load_functions

            if host is None or source != previous:
                if host:
                    host.close()  # a folder may have hundreds. It starts again if it is needed
                host, previous = host_for(source, options), source
            yield from load_functions(host, source, name, options)
        elif isinstance(outcome := _model(source), IsLibrary):
            libraries.append(outcome)
        else:
            yield outcome
    # Beside models, a library is passed over.
    yield from libraries if len(libraries) == len(found) else ()


def load_target(target: Target, options: "PythonOptions | None" = None) -> LoadedModel:
    """Raises `ModelError` unless it is one model or function."""
    if not names_python(target):
        return load(target)
    from aporia.analysis.python.modules import only_function
    from aporia.analysis.python.options import PythonOptions

    return only_function(*split_target(target), options or PythonOptions())


def check_targets(targets: Iterable[Target]) -> Iterator[LoadedModel | Checked | ModelError]:
    """This imports nothing."""
    for source, name in _sources(targets, _has_contracts_or_units):
        if isinstance(source, ModelError):
            yield source
        elif name or _is_python(source):
            yield _checked(source if _is_python(source) else source.replace(".", os.sep) + ".py", name)
        elif isinstance(outcome := _model(source), IsLibrary):
            yield Checked(outcome.sources, outcome.diagnostics[1:])
        else:
            yield outcome


def split_target(target: Target) -> tuple[str, str]:
    """The file, folder or module; and the function's name, if it has one."""
    text = os.fspath(target)
    source, _, name = text.rpartition(":")
    is_function = is_target(text) and (_is_python(source) or all(map(str.isidentifier, source.split("."))))
    return (source, name) if is_function and not os.path.exists(text) else (str(Path(text)), "")  # noqa: PTH110


def names_python(target: Target) -> bool:
    source, name = split_target(target)
    return bool(name) or _is_python(source)


def project_of(loaded: LoadedModel) -> str:
    """Where to look for its settings. An installed package is checked for the project that one is in."""
    return "." if is_installed(loaded.path) else loaded.path


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def is_model(file: Path) -> bool:
    """Whether a folder that holds it would have it run."""
    return file.suffix.lower() == ".ap"


def has_contracts(file: Path) -> bool:
    """Whether it is a Python file with a `# aporia:` statement, well placed or not."""
    try:
        if not _is_python(file.name) or b"aporia:" not in file.read_bytes():
            return False
        from aporia.frontends.python.contracts import read_contracts
        from aporia.frontends.python.reading import read_python

        found = read_contracts(read_python(file))
    except (OSError, ModelError):
        return False
    return bool(found.contracts or found.strays)


def _has_contracts_or_units(file: Path) -> bool:
    if not _is_python(file.name):
        return False
    from aporia.frontends.python.checking import declares_units

    return has_contracts(file) or declares_units(file)


def _sources(
    targets: Iterable[Target], is_wanted: Callable[[Path], bool] = has_contracts
) -> Iterator[tuple[str | ModelError, str]]:
    seen: set[tuple[str, str]] = set()
    for source, name in map(split_target, targets):
        try:
            files = [source] if name else list(map(str, find_target_files(source, is_wanted)))
        except ModelError as failure:
            yield failure, ""
            continue
        yield from ((file, name) for file in files if (file, name) not in seen)
        seen.update((file, name) for file in files)


def find_target_files(path: str, is_wanted: Callable[[Path], bool] = has_contracts) -> list[Path]:
    """The file itself, or the models and the Python files with contracts under a folder. Raises `ModelError`."""
    try:
        python = find_files([path], is_wanted) if os.path.isdir(path) else []  # noqa: PTH112 (never raises)
    except ModelError:
        python = []
    try:
        return sorted([*find_models([path]), *python])
    except ModelError:
        if python:
            return python
        raise


def _is_python(source: str) -> bool:
    return source.lower().endswith(".py")


def _model(file: str) -> LoadedModel | ModelError:
    try:
        return load(file)
    except ModelError as failure:
        return failure


def _checked(file: str, name: str) -> Checked | ModelError:
    from aporia.frontends.python.checking import check_python
    from aporia.frontends.python.reading import read_python

    if name and not os.path.isfile(file):  # noqa: PTH113 (never raises)
        return ModelError([error("unreadable", "no such file, and `check` imports nothing", NOWHERE)], "", file)
    try:
        return Checked(*check_python(read_python(file), file, name))
    except ModelError as failure:
        return failure
