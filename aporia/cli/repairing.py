"""The files that `aporia fix` changes, and the user's own test command."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from aporia.cli.files import overwrite_if_permitted
from aporia.cli.status import ExitStatus, fail
from aporia.execute.executor import Checkpoint
from aporia.frontends.seam import LoadedModel
from aporia.source.edits import apply_edits, edits_between
from aporia.source.sources import Sources
from aporia.source.spans import LINE_BREAK, split_lines

_BACKUP_SUFFIX = ".aporia-original"
_LONGEST_QUOTE = 200
_POLL_SECONDS = 0.1


class EditedFiles:
    """A file keeps its encoding, byte-order mark and line endings. None is written if any has changed meanwhile."""

    def __init__(self, loaded: LoadedModel) -> None:
        self._old = loaded.sources
        self._editor = loaded.language.editor(loaded.sources)

    def must_have_no_backups(self) -> None:
        for path in map(self._old.path_of, self._old.texts):
            if os.path.exists(path + _BACKUP_SUFFIX):  # noqa: PTH110 (never raises)
                fail(
                    f"{path} may hold a repair that was being tested when an earlier run was killed; "
                    f"move {path}{_BACKUP_SUFFIX} back in its place, or delete that"
                )

    def write(self, new: Sources) -> None:
        for path, (_, data) in self._contents(new).items():
            overwrite_if_permitted(path, data)

    @contextmanager
    def in_place(self, new: Sources) -> Iterator[None]:
        """For a while. A copy of each file stands beside it meanwhile, in case this process is killed."""
        with ExitStack() as undo:
            for path, (before, after) in self._contents(new).items():
                backup, status = path.with_name(path.name + _BACKUP_SUFFIX), path.stat()
                overwrite_if_permitted(backup, before)
                undo.callback(_restore, path, before, after, backup, status)
                overwrite_if_permitted(path, after)
            yield

    def _contents(self, new: Sources) -> dict[Path, tuple[bytes, bytes]]:
        """Of each file that differs, its bytes now and as they are to be."""
        contents = {}
        for file, text in self._old.texts.items():
            if new.texts.get(file, text) == text:
                continue
            path, encoding = Path(self._old.path_of(file)), self._editor.encoding(file)
            try:
                data = path.read_bytes()
                saved = data.decode(encoding)
            except (OSError, UnicodeDecodeError):
                data, saved = b"", ""
            if split_lines(saved.removeprefix("\ufeff").rstrip("\r\n")) != split_lines(text.rstrip("\r\n")):
                message = f"{path} changed while its repairs were being verified; nothing was written"
                fail(message, ExitStatus.UNUSABLE_MODEL)
            ending = next(iter(LINE_BREAK.findall(saved)), "\n")
            edits = [
                replace(each, text=LINE_BREAK.sub(ending, each.text)) for each in edits_between(text, new.texts[file])
            ]
            contents[path] = data, apply_edits(saved, edits).encode(encoding)
        return contents


def _restore(path: Path, before: bytes, written: bytes, backup: Path, status: os.stat_result) -> None:
    if path.exists() and path.read_bytes() not in (before, written):
        fail(
            f"{path} was edited while the tests ran on a repair; the original is in {backup}", ExitStatus.UNUSABLE_MODEL
        )
    overwrite_if_permitted(path, before)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    backup.unlink()


class UsersCommand:
    """The shell command of `--test`, if there is one. It sees a repair as it would be on the disk."""

    def __init__(self, command: str | None, files: EditedFiles, checkpoint: Checkpoint) -> None:
        self._command, self._files, self._checkpoint = command, files, checkpoint

    def must_pass_now(self) -> None:
        if self._command is not None and not self._command.strip():
            fail("--test takes a command, such as 'pytest -q'")
        if self._command and (failure := self._failure(self._command)):
            fail(f"{failure} before any repair, so it cannot judge one")

    def objection_to(self, changed: Sources) -> str:
        if not self._command:
            return ""
        with self._files.in_place(changed):
            return self._failure(self._command)

    def _failure(self, command: str) -> str:
        # Bytecode of a repair that was only being tried could later be taken for that of the file.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        with tempfile.TemporaryFile() as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            with subprocess.Popen(command, shell=True, env=environment, start_new_session=True, **streams) as process:
                status = self._status_of(process)
            output.seek(0)
            last = output.read().decode(errors="replace").strip().rpartition("\n")[2][:_LONGEST_QUOTE]
        if not status:
            return ""
        return f"`{command}` fails with status {status}" + (f" ({last})" if last else "")

    def _status_of(self, process: "subprocess.Popen[bytes]") -> int:
        """An interruption ends the command, so that the files are put back at once."""
        try:
            while True:
                self._checkpoint()
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(_POLL_SECONDS)
        except BaseException:
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
            raise
