"""Loading a model that is written as one."""

import os
from collections.abc import Iterable
from pathlib import Path

from aporia.frontends.languages import MODELS, function_language_of, language_of
from aporia.frontends.seam import LoadedModel
from aporia.source.files import find_files
from aporia.source.sources import ModelError, Sources

__all__ = ["LoadedModel", "ModelError", "find_models", "load", "load_text"]


def load(path: str | os.PathLike[str]) -> LoadedModel:
    file = os.fspath(path)
    language = MODELS if function_language_of(file) else language_of(file)
    return language.load(Sources(language.read(file), file))


def load_text(text: str, path: str = "<text>") -> LoadedModel:
    return MODELS.load(Sources(text, path))


def find_models(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file as given, and the models under each folder. Raises `ModelError` for a path that has none."""
    return find_files(paths, MODELS.is_target)
