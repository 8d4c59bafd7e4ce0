"""`pytest --aporia` collects each contract and each model as a test. Without the flag, this imports nothing more."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "run each .ap model, and each Python function with a `# aporia:` contract, as a test"
    parser.getgroup("aporia").addoption("--aporia", action="store_true", help=help)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "aporia: a model or a contract that --aporia collected")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not parent.config.getoption("aporia"):
        return None
    from aporia.analysis.targets import is_target

    if is_target(file_path):
        return AporiaFile.from_parent(parent, path=file_path)
    return None


class AporiaFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from aporia.frontends.languages import function_language_of
        from aporia.source.files import shown_path
        from aporia.source.sources import ModelError

        path = shown_path(str(self.path))
        language = function_language_of(path)
        if language is None:
            yield AporiaItem.from_parent(self, name=self.path.stem, target=path, line=1)
            return
        text = language.read(path)
        found = language.contracts(text)
        for definition in {each.definition.name: each.definition for each in found.contracts}.values():
            target, line = f"{path}:{definition.name}", definition.span.line
            yield AporiaItem.from_parent(self, name=definition.name, target=target, line=line)
        if found.strays:
            failure, line = ModelError(found.strays, text, path), found.strays[0].span.line
            yield AporiaItem.from_parent(self, name="misplaced contract", target=failure, line=line)


class AporiaItem(pytest.Item):
    def __init__(self, *, target: str | Exception, line: int, **others: Any) -> None:
        super().__init__(**others)
        self.add_marker("aporia")
        self._target = target
        self._line = line

    def runtest(self) -> None:
        from aporia.analysis.load import ModelError, load
        from aporia.errors import SettingsError
        from aporia.frontends.languages import function_language_of
        from aporia.render.diagnostics import render_diagnostic
        from aporia.testing import assert_trusted

        try:
            if isinstance(self._target, Exception):
                raise self._target
            if not function_language_of(self.path.name) and load(self._target).model.outputs:
                pytest.skip("its outputs come from outside code, which a test must name: see assert_trusted")
            assert_trusted(self._target)
            return
        except ModelError as failure:
            message = "\n\n".join(render_diagnostic(each, failure.sources).plain for each in failure.diagnostics)
        except (AssertionError, SettingsError) as failure:
            message = str(failure)
        pytest.fail(message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, f"[aporia] {self.name}"
