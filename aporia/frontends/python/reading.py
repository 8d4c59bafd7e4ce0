"""Reads a Python file as Python would."""

import importlib.util
import os
from pathlib import Path

from aporia.source.diagnostics import error
from aporia.source.sources import ModelError
from aporia.source.spans import NOWHERE

# Some modules hold large tables.
PYTHON_FILE_LIMIT = 20_000_000


def read_python(path: str | os.PathLike[str]) -> str:
    """In the encoding that it declares. Raises `ModelError`."""
    code = "unreadable"
    try:
        with Path(path).open("rb") as file:
            data = file.read(PYTHON_FILE_LIMIT + 1)
        if b"\0" in data:
            message = "the file is binary or UTF-16, which Python cannot read; save it as UTF-8"
        elif len(data) > PYTHON_FILE_LIMIT:
            code, message = "limit", f"the file is larger than the limit of {PYTHON_FILE_LIMIT:,} bytes"
        else:
            return importlib.util.decode_source(data)
    except OSError as failure:
        message = f"cannot be read: {(failure.strerror or str(failure)).lower()}"
    except (SyntaxError, UnicodeDecodeError, LookupError):
        message = "the file is not UTF-8, or the encoding that it declares; save it as UTF-8"
    raise ModelError([error(code, message, NOWHERE)], "", os.fspath(path))
