import io
import os
import zipfile

import numpy as np
import pytest

from aporia.archive import layout
from aporia.archive.errors import ArchiveDamaged
from aporia.archive.read import is_archive, open_archive
from tests.archive.helpers import aporia, edit_arrays, edit_json, reseal

NAMES = [layout.MANIFEST, *layout.FILES]


def assert_damaged(archive, cause, commands=("replay", "report")):
    for command in commands:
        status, output = aporia(command, archive)
        assert status == 5 and cause in output, output


@pytest.mark.parametrize("name", NAMES)
def test_a_flipped_truncated_or_missing_file_is_named(archive, name):
    path = archive / name
    data = bytearray(path.read_bytes())
    path.write_bytes(data[:-1])
    assert_damaged(archive, name, ["replay"])
    data[0] ^= 1
    path.write_bytes(data)
    assert_damaged(archive, name, ["report"])
    path.unlink()
    assert_damaged(archive, f"{name} is missing", ["replay"])
    assert is_archive(archive)


def test_every_byte_of_the_manifest_counts(archive):
    path = archive / layout.MANIFEST
    data = path.read_bytes()
    for place in range(len(data)):
        path.write_bytes(data[:place] + bytes([data[place] ^ (1 << place % 8)]) + data[place + 1 :])
        with pytest.raises(ArchiveDamaged):
            open_archive(archive)


@pytest.mark.parametrize("name", ["../secret", "/secret", "..\\secret", "C:secret", "..", "a/b", "a\0", ""])
def test_the_manifest_cannot_point_out_of_the_folder(archive, name):
    edit_json(archive, layout.MANIFEST, lambda manifest: manifest["sha256"].update({name: "0"}))
    assert_damaged(archive, "not a file of the folder itself", ["replay"])


def test_a_file_cannot_escape_its_digest_by_going_unlisted(archive):
    edit_json(archive, layout.MANIFEST, lambda manifest: manifest["sha256"].pop(layout.REPORT))
    assert_damaged(archive, "does not list")


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_links_and_pipes_are_refused(archive, tmp_path):
    path = archive / layout.REPORT
    path.symlink_to(path.rename(tmp_path / "elsewhere"))
    assert_damaged(archive, "not a plain file")
    path.unlink()
    os.mkfifo(path)
    assert_damaged(archive, "not a plain file")


def test_sizes_are_limited_before_and_after_unpacking(archive, monkeypatch):
    monkeypatch.setattr(layout, "UNPACKED_LIMIT", 1000)
    assert_damaged(archive, "unpacks to more", ["replay"])
    os.truncate(archive / layout.REPORT, layout.SIZE_LIMIT + 1)
    assert_damaged(archive, "larger than")


def test_a_newer_format_says_so(archive):
    (archive / layout.MANIFEST).write_text('{"format": "aporia.archive", "version": 2}')
    assert_damaged(archive, "newer format 2")


def test_converted_line_endings_are_named(archive):
    (archive / layout.IR).write_bytes((archive / layout.IR).read_bytes().replace(b"\n", b"\r\n"))
    assert_damaged(archive, "line endings")


def test_what_is_no_archive_is_told_apart(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    assert not is_archive(tmp_path)
    assert_damaged(tmp_path, "not the manifest of an Aporia archive")
    assert_damaged(tmp_path / "manifest.json", "not a folder")
    assert_damaged(tmp_path / ("x" * 300), "no such folder")


@pytest.mark.parametrize("name", [layout.SOURCE, layout.IR, layout.RUN, layout.REPORT, layout.EXECUTIONS])
@pytest.mark.parametrize("data", [b"", b"\xff\x00", b"[" * 100_000, b"null"], ids=range(4))
def test_right_digests_do_not_vouch_for_nonsense(archive, name, data):
    (archive / name).write_bytes(data)
    reseal(archive)
    assert_damaged(archive, "damaged", ["replay"])


@pytest.mark.parametrize(
    "change",
    [
        lambda report: report["cells"][0]["bounds"].pop("level"),
        lambda report: report["cells"][0]["bounds"].update(valves=[1.5, 2]),
        lambda report: report["cells"][0].update(findings=[99]),
        lambda report: report["findings"][0]["witness"].update(level="NaN"),
        lambda report: report["findings"][0]["origin"].update(end_column=10**12),
        lambda report: report["inputs"][0].update(log=True),
        lambda report: report["volume"].update(trusted="Infinity"),
        lambda report: report.update(verdict="clean"),
    ],
)
def test_a_report_that_contradicts_itself_is_damage(archive, change):
    edit_json(archive, layout.REPORT, change)
    assert_damaged(archive, layout.REPORT, ["report"])


@pytest.mark.parametrize(
    "change",
    [
        lambda arrays: arrays.pop("sample.flags"),
        lambda arrays: arrays.update({"sample.points": arrays["sample.points"][:, :1]}),
        lambda arrays: arrays.update({"sample.results": arrays["sample.results"].astype(str)}),
        lambda arrays: arrays.update({"sample.traces": np.float64(1)}),
        lambda arrays: arrays.update({name: array[:1] for name, array in arrays.items()}),
    ],
)
def test_arrays_must_fit_the_model_and_the_report(archive, change):
    edit_arrays(archive, change)
    assert_damaged(archive, layout.EXECUTIONS, ["replay"])


def test_a_pickle_is_never_loaded(archive, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    edit_arrays(archive, lambda arrays: arrays.update({"sample.points": np.array([Trap()])}))
    assert_damaged(archive, layout.EXECUTIONS, ["replay"])
    assert not (tmp_path / "sprung").exists()


def test_an_array_cannot_claim_all_memory(archive):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**14,)})
    with zipfile.ZipFile(archive / layout.EXECUTIONS, "w") as packed:
        packed.writestr("sample.points.npy", header.getvalue())
    reseal(archive)
    assert_damaged(archive, layout.EXECUTIONS, ["replay"])


def test_stored_text_cannot_drive_the_terminal(archive):
    edit_json(archive, layout.REPORT, lambda report: report["findings"][0].update(message="\x1b[2J[bold]"))
    edit_json(archive, layout.RUN, lambda run: run["environment"].update(numpy="\x1b[2J"))
    for words in (["report", archive], ["replay", archive], ["compare", archive, archive]):
        status, output = aporia(*words)
        assert status == 0 and "\\x1b[2J" in output and "\x1b" not in output
