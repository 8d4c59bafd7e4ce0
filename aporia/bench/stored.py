"""Reads the harness's files, with errors that name the file and the field."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from aporia.analysis.quoting import with_its_line

# A results file for the whole bundled corpus has about 2 MB.
SIZE_LIMIT = 50_000_000


class BenchError(Exception):
    """A corpus or a results file cannot be used. The message is for the user."""


class Stored(BaseModel):
    """Part of a JSON file. Unknown keys are ignored; a string never passes for a number or a flag."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, populate_by_name=True)


Shape = TypeVar("Shape", bound=Stored)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise BenchError(f"{path} is over {SIZE_LIMIT // 1_000_000} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BenchError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BenchError(f"{path} is not UTF-8; save it as UTF-8") from None


def read_json(path: Path, shape: type[Shape]) -> Shape:
    text = read_text(path)
    try:
        return shape.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "too_long":
        message = "give two bounds, written with a decimal point rather than a comma"
    if first["type"] == "json_invalid":
        message = with_its_line(message, text)
    raise BenchError(f"{path}: {place}: {message}" if place else f"{path}: {message}")
