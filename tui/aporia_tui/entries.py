"""What the dashboard knows of one model or archive, and how it finds them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from aporia.analysis.load import LoadedModel, ModelError, find_models
from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.archive.layout import MANIFEST
from aporia.archive.read import is_archive, open_archive
from aporia.ide.jobs import Progress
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
    stamp: object = field(default_factory=object)  # of the file as it was last read

    @property
    def stale(self) -> bool:
        """The report is of a text that has since been edited."""
        return bool(self.report and self.loaded and self.report.source != self.loaded.text)

    @property
    def needs_outside_code(self) -> bool:
        return bool(self.loaded and self.loaded.model.outputs)


def find_entries(path: Path) -> list[Entry]:
    """The models and archives at or under a path. Raises `ModelError` or `ArchiveDamaged` if it has none to show."""
    if is_archive(path):
        return [Entry(path, path.resolve().name, archived=True, report=open_archive(path).report)]
    archives = [Entry(folder, _short_name(folder, path), archived=True) for folder in _archives_under(path)]
    try:
        models = find_models([path])
    except ModelError:
        if not archives:
            raise
        models = []
    return [*(Entry(model, _short_name(model, path)) for model in models), *archives]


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
