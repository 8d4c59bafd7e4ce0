"""Finding model files, and handing each to the front end of its language."""

import os
from collections.abc import Iterable
from pathlib import Path

from aporia.frontends.ap.front_end import ModelLanguage
from aporia.frontends.seam import LoadedModel
from aporia.source.files import find_files, read_source
from aporia.source.sources import ModelError, Sources

__all__ = ["LoadedModel", "ModelError", "find_models", "load", "load_text"]


def load(path: str | os.PathLike[str]) -> LoadedModel:
    return load_text(read_source(path), os.fspath(path))


def load_text(text: str, path: str = "<text>") -> LoadedModel:
    return ModelLanguage().load(Sources(text, path))


def find_models(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file as given, and the models under each folder. Raises `ModelError` for a path that has none."""
    return find_files(paths, lambda path: path.suffix.lower() == ".ap")
