"""Every language that Aporia reads. To add one, add it to `LANGUAGES`."""

import os
from pathlib import Path

from aporia.frontends.ap.front_end import ModelLanguage
from aporia.frontends.c.front_end import CLanguage, OtherCompiledLanguage
from aporia.frontends.fpcore.front_end import FPCoreLanguage
from aporia.frontends.functions import FunctionLanguage, FunctionOptions
from aporia.frontends.python.front_end import PythonLanguage
from aporia.frontends.seam import Language
from aporia.outside.code import is_target

# Three of them have a role besides: the language of contracts, conditions and files with any other suffix;
MODELS = ModelLanguage()
# that of `module:function`, of a function in hand, and of the values that `--set` takes;
MODULES = PythonLanguage()
# and that which `aporia import` reads.
BENCHMARKS = FPCoreLanguage()

LANGUAGES: tuple[Language, ...] = (MODELS, MODULES, BENCHMARKS, CLanguage(), OtherCompiledLanguage())


def language_of(path: str) -> Language:
    """By the file's suffix."""
    return next((each for each in LANGUAGES if path.lower().endswith(each.suffixes)), MODELS)


def function_language_of(source: str, name: str = "") -> FunctionLanguage | None:
    """Of a file of functions, or of a module in which a function is named. None for any other source."""
    language = language_of(source)
    if isinstance(language, FunctionLanguage):
        return language
    return MODULES if name and not isinstance(language, OtherCompiledLanguage) else None


def check_options(options: FunctionOptions) -> None:
    """Raises `SettingsError`, so that a bad flag is refused whatever the targets are."""
    for language in LANGUAGES:
        if isinstance(language, FunctionLanguage):
            language.check_options(options)


def split_target(target: str | os.PathLike[str]) -> tuple[str, str]:
    """The file, folder or module; and the function's name, if it has one."""
    text = os.fspath(target)
    source, _, name = text.rpartition(":")
    has_functions = language_of(source) is not MODELS or all(map(str.isidentifier, source.split(".")))
    if is_target(text) and has_functions and not os.path.exists(text):  # noqa: PTH110 (never raises)
        return source, name
    return str(Path(text)), ""
