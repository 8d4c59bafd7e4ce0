"""Writing over a file that the user owns."""

import shutil
from pathlib import Path

from aporia.cli.status import Status, fail


def overwrite(file: Path, text: str) -> None:
    """Through a second file, so that a full disk cannot cost the model."""
    target = file.resolve()
    draft = target.with_name(f".{target.name}.fmt")
    try:
        draft.write_bytes(text.encode("utf-8"))
        shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as failure:
        if draft.exists():
            draft.unlink()
        fail(f"cannot write {file}: {failure.strerror}", Status.UNUSABLE_MODEL)
