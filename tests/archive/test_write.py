import errno
import getpass
import os
import platform
import shutil
from pathlib import Path

import pytest

from aporia.analysis.load import ModelError, find_models
from aporia.archive import layout, write
from aporia.archive.errors import ArchiveDamaged, ArchiveNotWritten
from aporia.archive.read import open_archive
from aporia.archive.replay import replay
from aporia.archive.write import check_destination, write_archive
from tests.archive.helpers import campaign


@pytest.fixture(scope="module")
def run():
    return campaign()


def test_a_new_or_an_empty_folder_will_do(run, tmp_path):
    write_archive(tmp_path, *run)
    write_archive(tmp_path / "deep" / "er", *run)
    assert replay(tmp_path).agrees and replay(tmp_path / "deep" / "er").agrees
    assert os.listdir(tmp_path / "deep") == ["er"]  # noqa: PTH208
    with pytest.raises(ModelError, match=r"no \.ap models"):
        find_models([tmp_path])


def test_nothing_is_written_over(run, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for destination in (tmp_path, tmp_path / "notes", tmp_path / "notes" / "below", tmp_path / ("x" * 300)):
        with pytest.raises(ArchiveNotWritten):
            check_destination(destination)
        with pytest.raises(ArchiveNotWritten):
            write_archive(destination, *run)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes", "mine")]


@pytest.mark.parametrize("moment", ["before", "during"])
def test_an_archive_that_arrives_meanwhile_is_kept(run, tmp_path, archive, monkeypatch, moment):
    destination, fill = tmp_path / "both", write._fill

    def racing(*arguments):
        shutil.copytree(archive, destination, dirs_exist_ok=True)
        fill(*arguments)

    if moment == "before":
        destination.mkdir()
    monkeypatch.setattr(write, "_fill", racing)
    with pytest.raises(ArchiveNotWritten):
        write_archive(destination, *run)
    assert open_archive(destination).packed_executions == open_archive(archive).packed_executions
    assert {path.name for path in tmp_path.iterdir()} == {"archive", "both"}


@pytest.mark.parametrize("name", ["new", "."])
@pytest.mark.parametrize("room", range(len(layout.FILES) + 1))
def test_a_full_disk_leaves_nothing(run, tmp_path, monkeypatch, name, room):
    files = iter(range(room))

    def fsync(_):
        if next(files, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(ArchiveNotWritten, match="no space left"):
        write_archive(tmp_path / name, *run)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["new", "."])
def test_a_kill_at_any_moment_leaves_nothing_that_looks_complete(run, tmp_path, monkeypatch, name):
    """What a kill would leave is the disk as it stands, so that is copied after each file is opened and written."""
    disk, moments, opener = tmp_path / "disk", [], Path.open
    disk.mkdir()

    def snapshot(*_):
        moments.append(shutil.copytree(disk, tmp_path / str(len(moments))))

    def opening(*arguments):
        file = opener(*arguments)
        snapshot()
        return file

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", snapshot)
        patch.setattr(Path, "open", lambda path, *a, **k: opening(path, *a) if a == ("xb",) else opener(path, *a, **k))
        write_archive(disk / name, *run)
    assert len(moments) == 2 * (len(layout.FILES) + 1)
    for moment in moments[:-1]:
        for folder in (moment / name, *moment.iterdir()):
            with pytest.raises(ArchiveDamaged):
                open_archive(folder)
    assert name == "." or not any((moment / name).exists() for moment in moments)


def test_the_record_names_no_computer_user_or_path(run, tmp_path):
    write_archive(tmp_path, *run)
    words = " ".join(open_archive(tmp_path).run.environment.values()).split()
    assert not {platform.node(), getpass.getuser()} & set(words)
    assert not any(os.sep in word for word in words)
