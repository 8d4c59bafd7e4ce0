"""FPCore, as the rest of Aporia sees it. A benchmark is not run as it stands, but translated into a model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from aporia.errors import SettingsError
from aporia.frontends.seam import Language, LoadedModel
from aporia.source.diagnostics import error
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE

if TYPE_CHECKING:
    from aporia.frontends.fpcore.model import Translation
    from aporia.frontends.fpcore.reader import Benchmark

Bounds = tuple[float, float]


class FPCoreLanguage(Language):
    name = "fpcore"
    suffixes = (".fpcore",)

    def load(self, sources: Sources) -> LoadedModel:
        raise _unusable("FPCore is not run as it stands: `aporia import` writes its models", sources.path)

    def translations(
        self, files: Sequence[Path], named: Mapping[str, Bounds], default: Bounds | None
    ) -> Iterator["Translation"]:
        """One for each benchmark. `named` narrows the inputs of those names, and `default` those still unbounded.

        Raises `ModelError` or `SettingsError` before it gives any.
        """
        from aporia.frontends.fpcore.model import GivenRanges, argument_names, translate

        contents = [_read(file) for file in files]
        arguments = {name for benchmarks in contents for each in benchmarks for name in argument_names(each)}
        for name in named.keys() - arguments:
            raise SettingsError(f"no benchmark has an input {name!r}" if name else "write --range NAME=LO,HI")
        ranges = GivenRanges(named) if default is None else GivenRanges(named, default)
        return (each for benchmarks in contents for each in translate(benchmarks, ranges))


def _read(file: Path) -> "list[Benchmark]":
    from aporia.frontends.fpcore import reader

    try:
        with file.open(encoding="utf-8-sig") as stream:
            benchmarks = reader.read(stream.read(reader.SIZE_LIMIT + 1))
    except OSError as failure:
        raise _unusable(f"cannot read {file}: {failure.strerror}", str(file)) from None
    except UnicodeDecodeError:
        raise _unusable(f"{file} is not UTF-8; save it as UTF-8", str(file)) from None
    except reader.FPCoreError as failure:
        raise _unusable(f"{file}: {failure}", str(file)) from None
    if not benchmarks:
        raise _unusable(f"{file} holds no FPCore benchmark", str(file))
    return benchmarks


def _unusable(message: str, path: str) -> ModelError:
    return ModelError([error("unreadable", message, NOWHERE)], "", path)
