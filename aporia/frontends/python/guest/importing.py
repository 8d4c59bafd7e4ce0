"""Imports the user's code as pytest would."""

import builtins
import importlib
import importlib.util
import linecache
import os
import sys
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

from . import watching
from .failure import Failure, ImportFailure, describe, frames, is_users_own
from .steps import NOTEBOOK_SUFFIX

_START = os.getcwd()


def from_start(path: str = "") -> str:
    """An absolute path, for one that the user typed. A module may have changed the current folder since."""
    return os.path.normpath(os.path.join(_START, path))


def run_from_text(texts: Mapping[str, str]) -> None:
    """From now on, compile the user's own modules from their text, or from the one that `texts` has for their file.

    The text is kept, so what is lifted is what runs. Cached bytecode could miss an edit made within its second.
    """
    cached = SourceFileLoader.get_code
    is_users_own(__file__)  # its first call imports a module, which must not ask it again
    texts = {os.path.realpath(file): text for file, text in texts.items()}

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        file = loader.get_filename(name)
        text = texts.get(os.path.realpath(file))
        if text is None and not is_users_own(file):
            return cached(loader, name)
        watching.note_read(file)  # a module that fails leaves no other trace
        if text is None:
            text = importlib.util.decode_source(loader.get_data(file))
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        linecache.cache[file] = len(text), None, [line + "\n" for line in text.removesuffix("\n").split("\n")], file
        return compile(text, file, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def load_module(source: str) -> ModuleType:
    try:
        if source.lower().endswith(".py"):
            return _load_file(from_start(os.path.expanduser(source)))
        search_first(from_start())
        return importlib.import_module(source)
    except Failure:
        raise
    except SyntaxError as error:
        line, column = error.lineno or 1, max(error.offset or 1, 1)
        place = [error.filename, line, column, line, column + 1]
        places = [*(step["place"] for step in frames(error)), place]
        raise ImportFailure(source, f"{type(error).__name__}: {error}", places) from None
    except (Exception, SystemExit) as error:
        raise ImportFailure(source, describe(error), [step["place"] for step in frames(error)]) from None


def root_and_name(path: str) -> tuple[str, str]:
    """The first folder above a file or folder that is no package, and the dotted name from there."""
    root, last = os.path.split(os.path.abspath(path))
    parts = [] if last == "__init__.py" else [last[:-3] if last.lower().endswith(".py") else last]
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root).isidentifier():
        root, package = os.path.split(root)
        parts.insert(0, package)
    return root, ".".join(parts)


def search_first(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)


_scripts: dict[str, ModuleType] = {}


def _load_file(file: str) -> ModuleType:
    is_notebook = file.endswith(NOTEBOOK_SUFFIX) and not os.path.isfile(file)
    if is_notebook:
        os.environ["MPLBACKEND"] = "agg"  # `plt.show()` would wait for its window to be closed
        vars(builtins).setdefault("display", print)
    elif not os.path.isfile(file):
        raise Failure(f"there is no file {file}")
    root, name = root_and_name(file)
    search_first(from_start())
    search_first(root)
    if os.path.dirname(file) != root and not is_notebook:
        module = importlib.import_module(name)
        if not os.path.samefile(module.__file__ or root, file):
            raise Failure(f"{file} cannot be imported as {name}, as that name is taken by {module.__file__}")
        return module
    if file not in _scripts:
        # By its path, as a script may have any name: `code.py`, or `my-model.py`.
        spec = importlib.util.spec_from_file_location(name, file, loader=SourceFileLoader(name, file))
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(name, module)
        spec.loader.exec_module(module)
        _scripts[file] = module
    return _scripts[file]


def users_files() -> list[str]:
    """The source of each module of the user's own that has been imported, and what else the code depends on."""
    modules = [each for each in (*sys.modules.values(), *_scripts.values()) if type(each) is ModuleType]
    files = {vars(module).get("__file__") for module in modules}
    own = [os.path.abspath(file) for file in files if isinstance(file, str) and is_users_own(file)]
    return sorted({*own, *watching.watched_paths()})
