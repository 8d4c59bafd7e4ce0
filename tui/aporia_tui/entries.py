"""What the dashboard knows of one model, function or archive, and how it finds them."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from aporia.analysis.load import LoadedModel, ModelError
from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.analysis.targets import is_target
from aporia.archive.layout import MANIFEST
from aporia.archive.read import is_archive, open_archive
from aporia.frontends.ap.semantics.libraries import parsed
from aporia.frontends.languages import function_language_of, split_target
from aporia.ide.jobs import Progress
from aporia.ide.provenance import Provenance
from aporia.source.diagnostics import error
from aporia.source.files import find_files, read_source
from aporia.source.sources import Sources
from aporia.source.spans import NOWHERE
from aporia.workers.background import Job


@dataclass(eq=False)
class Entry:
    path: Path
    name: str
    archived: bool = False
    loaded: LoadedModel | None = None
    error: ModelError | None = None
    defaults: Settings = field(default_factory=Settings)  # those of its project
    report: Report | None = None
    failure: str = ""  # why the last campaign, or the archive, gave no report
    wanted: bool = False  # a model runs when it is saved; an archive is read
    outside: str = ""  # what the user last typed to name its outside code
    job: Job[Report] | None = None
    progress: Progress | None = None  # None while the job waits its turn
    stamps: object = field(default_factory=object)  # of its files as they were last read
    function: str = ""  # in a file of functions, which is imported only when it is run
    sources: Sources | None = None  # as they were last read
    provenance: Provenance | None = None  # of the report
    is_extended: bool = False  # its report has a larger budget than the settings give
    objection: str = ""  # why the report is out of date

    @property
    def identity(self) -> tuple[Path, str]:
        return self.path.resolve(), self.function

    @property
    def needs_outside_code(self) -> bool:
        return bool(self.loaded and self.loaded.model.outputs)


def find_entries(path: Path) -> list[Entry]:
    """The models, functions and archives at or under a path. Raises `ModelError` or `ArchiveDamaged` if it has none."""
    if is_archive(path):
        return [Entry(path, path.resolve().name, archived=True, report=open_archive(path).report)]
    source, function = split_target(path)
    path = Path(source)
    archives = [Entry(folder, _short_name(folder, path), archived=True) for folder in _archives_under(path)]
    try:
        files = find_files([source], is_target)
    except ModelError:
        if not archives:
            raise
        files = []
    # If there is nothing else, a library stays, to say why it cannot be run.
    files = [file for file in files if not _is_library(file)] or files
    return [*(entry for file in files for entry in _entries_of(file, _short_name(file, path), function)), *archives]


def _is_library(file: Path) -> bool:
    with suppress(ModelError):
        return not function_language_of(file.name) and parsed(read_source(str(file))).is_library
    return False


def _entries_of(file: Path, name: str, function: str) -> list[Entry]:
    language = function_language_of(file.name)
    if language is None:
        return [Entry(file, name)]
    names = [contract.definition.name for contract in language.contracts(language.read(str(file))).contracts]
    if not (names := [each for each in dict.fromkeys(names) if function in ("", each)]):
        message = f"it has no contract for `{function}`" if function else "it has no contract"
        raise ModelError([error("contract", message, NOWHERE)], "", str(file))
    return [Entry(file, f"{name}:{each}", function=each) for each in names]


def _archives_under(path: Path) -> list[Path]:
    archives = []
    for parent, folders, files in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if MANIFEST in files and is_archive(parent):
            archives.append(Path(parent))
    return sorted(archives)


def _short_name(found: Path, root: Path) -> str:
    if found == root:
        return found.name
    name = found.relative_to(root)
    # In a corpus every file is called model.ap, and its folder names it.
    return (name.parent if name.name == "model.ap" and name.parent.name else name).as_posix()
