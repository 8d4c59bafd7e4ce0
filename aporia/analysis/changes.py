"""What has changed since a git revision, and whether that can affect a model or a function."""

import os
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from aporia.analysis.config import CONFIG_NAMES
from aporia.analysis.real.loaded import LoadedFunction
from aporia.errors import SettingsError
from aporia.frontends.languages import LANGUAGES, MODELS
from aporia.frontends.real import NOT_LIFTED
from aporia.frontends.seam import Language, LoadedModel
from aporia.ir.fingerprint import fingerprint
from aporia.outside.answers import ProgramFailed
from aporia.records import record
from aporia.source.sources import ModelError, Sources

_PROSE = (".md", ".rst")


@record
class Changes:
    """Paths are absolute, with links resolved."""

    revision: str
    known: frozenset[str]  # all the files that git does not ignore
    earlier: Mapping[str, str]  # each changed source file's text at the revision; empty if it did not exist
    others: tuple[str, ...]  # the other changed files, but for prose. Code may read any of them, or be built by them

    def covers(self, file: str) -> bool:
        """Git can say nothing of a file in another repository, an installed package, or one that it ignores."""
        return os.path.realpath(file) in self.known

    def in_language(self, language: Language) -> dict[str, str]:
        return {file: text for file, text in self.earlier.items() if file.lower().endswith(language.suffixes)}

    def affect(self, loaded: LoadedModel) -> bool:
        """A function is lifted again from the earlier texts, so that a helper or a constant counts wherever it is."""
        files = {file: os.path.realpath(loaded.sources.path_of(file)) for file in loaded.sources.texts}
        if not self.covers(loaded.path):
            return True
        if not isinstance(loaded, LoadedFunction):
            has_new_settings = any(Path(each).name in CONFIG_NAMES for each in self.others)
            is_edited = any(each in self.earlier or each in self.others for each in files.values())
            return has_new_settings or is_edited or bool(loaded.model.outputs)
        if self.others or not (earlier := self.in_language(loaded.language)):
            return bool(self.others)
        texts = earlier | {file: earlier.get(path, loaded.sources.texts[file]) for file, path in files.items()}
        if not (texts[""] and is_wholly_lifted(loaded)):
            return True
        try:
            before = loaded.reloaded(Sources(texts.pop(""), loaded.path, texts))
        except (ModelError, SettingsError, ProgramFailed):
            return True
        assert isinstance(before, LoadedFunction)
        before.real.close()
        return not is_wholly_lifted(before) or meaning_of(before) != meaning_of(loaded)


def is_wholly_lifted(loaded: LoadedFunction) -> bool:
    return loaded.summary.lifted and all(error.exception != NOT_LIFTED for error in loaded.model.errors)


def meaning_of(loaded: LoadedFunction) -> object:
    """Equal for two functions that must get the same verdict."""
    mistakes = [(each.code, each.message) for each in loaded.mistakes]
    lines = (line for text in loaded.sources.texts.values() for line in text.splitlines())
    allowing = sorted(line.strip() for line in lines if "aporia:" in line and "allow" in line)
    return fingerprint(loaded.model), [each.reason for each in loaded.doubts], mistakes, allowing


def changes_since(revision: str, near: str, ignored: Collection[Path] = ()) -> Changes:
    """In the repository that holds `near`, with what is not yet committed. Raises `SettingsError`."""
    start = Path(near).absolute()
    folder = next(each for each in (start, *start.parents) if os.path.isdir(each))  # noqa: PTH112 (never raises)
    root = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).rstrip("\r\n"))
    try:
        commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    except SettingsError:
        raise SettingsError(f"--since: git knows no revision {revision!r}; a shallow clone may lack it") from None
    suffixes = tuple(suffix for language in LANGUAGES for suffix in language.suffixes)
    tracked = _names(_git(root, "diff", "--name-only", "--no-renames", "-z", commit, "--"))
    untracked = _names(_git(root, "ls-files", "--others", "--exclude-standard", "-z"))
    existed = set(_names(_git(root, "ls-tree", "-r", "--name-only", "-z", commit)))
    earlier, others, skipped = {}, [], {os.path.realpath(each) for each in ignored}
    # An untracked file that is no source and no setting is taken for output, such as this command's own.
    for name in (*tracked, *(each for each in untracked if each.lower().endswith((*suffixes, *CONFIG_NAMES)))):
        path = os.path.realpath(root / name)
        if name.lower().endswith(suffixes) and os.path.isfile(path) and not (root / name).is_symlink():  # noqa: PTH113
            content = _git(root, "cat-file", "blob", f"{commit}:{name}") if name in existed else b""
            earlier[path] = content.decode("utf-8-sig", errors="replace")
        elif path not in skipped and not name.lower().endswith((*_PROSE, *MODELS.suffixes)):
            others.append(path)
    known = _names(_git(root, "ls-files", "-z")) + untracked
    return Changes(revision, frozenset(str(root.resolve() / name) for name in known), earlier, tuple(others))


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def _git(folder: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except OSError as error:
        raise SettingsError(f"--since needs git, which could not be started: {error.strerror}") from None
    if done.returncode:
        raise SettingsError(f"--since: git says: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
