"""The list of digests that makes a folder an archive."""

import hashlib
import json
import re
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aporia.archive.errors import ArchiveDamaged, ArchiveTooNew
from aporia.archive.layout import FILES, FORMAT, MANIFEST, MANIFEST_LIMIT, SIZE_LIMIT, VERSION

# With no separator and no leading dot, a name cannot leave the folder.
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")


def manifest_of(files: Mapping[str, bytes]) -> bytes:
    """It has no white space, so that a change to any byte of it changes what it says."""
    digests = {name: _digest(data) for name, data in files.items()}
    return json.dumps({"format": FORMAT, "version": VERSION, "sha256": digests}, separators=(",", ":")).encode()


def read_verified(folder: Path) -> dict[str, bytes]:
    """Every file that the manifest lists. Each is read once, so what is used is what was checked."""
    files = {}
    room = SIZE_LIMIT
    for name, digest in _read_digests(folder).items():
        files[name] = data = _read(folder, name, room)
        room -= len(data)
        if _digest(data) != digest:
            is_converted = _digest(data.replace(b"\r\n", b"\n")) == digest
            cause = ": its line endings were changed, as Git does to files not marked -text" if is_converted else ""
            raise damaged(folder, f"{name} does not match its digest{cause}")
    return files


def damaged(folder: Path, cause: str) -> ArchiveDamaged:
    return ArchiveDamaged(f"the archive {folder} is damaged: {cause}")


def _read_digests(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(_read(folder, MANIFEST, MANIFEST_LIMIT))
    except (ValueError, RecursionError):
        raise damaged(folder, f"{MANIFEST} is not JSON") from None
    match manifest:
        case {"format": name, "version": int(version)} if name == FORMAT and version > VERSION:
            raise ArchiveTooNew(
                f"the archive {folder} is in the newer format {version}, and this release reads up to {VERSION}; "
                "upgrade Aporia to open it"
            )
        case {"format": name, "version": 1, "sha256": dict(digests)} if name == FORMAT:
            for name in digests:
                if not _PLAIN_NAME.fullmatch(name):
                    raise damaged(folder, f"{MANIFEST} lists {name[:100]!r}, which is not a file of the folder itself")
            for name in FILES:
                if name not in digests:
                    raise damaged(folder, f"{MANIFEST} does not list {name}")
            return digests
    raise damaged(folder, f"{MANIFEST} is not the manifest of an Aporia archive")


def _read(folder: Path, name: str, limit: int) -> bytes:
    path = folder / name
    try:
        status = path.lstat()
        # A link could lead out of the folder, and a pipe could keep us waiting for ever.
        if not stat.S_ISREG(status.st_mode):
            raise damaged(folder, f"{name} is a link or otherwise not a plain file")
        if status.st_size > limit:
            raise damaged(folder, f"{name} is larger than an archive allows, at {status.st_size:,} bytes")
        return path.read_bytes()
    except FileNotFoundError:
        raise damaged(folder, f"{name} is missing") from None
    except OSError as error:
        raise ArchiveDamaged(f"cannot read {path}: {error.strerror}") from None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
