"""Prints what `check` and `run` make of each model, in the format that was asked for."""

import io
import json
import os
import sys

from rich.console import Console
from rich.text import Text

from aporia.analysis.report import Report
from aporia.analysis.sources import LoadedModel, ModelError, check_result
from aporia.cli.commands.check import show_diagnostics
from aporia.cli.formats import Format
from aporia.cli.status import fail
from aporia.render.github import render_github
from aporia.render.junit import render_junit
from aporia.render.remarks import FileRemarks, remarks_on
from aporia.render.sarif import render_sarif


class Printer:
    """Call `finish` after the last model: SARIF and JUnit are one document."""

    def __init__(self, output: Format) -> None:
        self._output = output
        self._files: list[FileRemarks] = []
        self._has_printed = False
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a legacy code page lacks the atlas's characters

    def diagnostics(self, outcome: LoadedModel | ModelError, to_stderr: bool = False) -> None:
        if self._output is Format.TEXT:
            show_diagnostics(outcome, to_stderr)
        elif self._output is Format.JSON:
            _write(json.dumps(check_result(outcome.diagnostics, outcome.path)) + "\n")
        else:
            self._add(remarks_on(outcome.path, outcome.diagnostics))

    def report(self, loaded: LoadedModel, report: Report) -> None:
        if self._output is Format.TEXT:
            from aporia.render.text import render_report

            if loaded.diagnostics:
                show_diagnostics(loaded, to_stderr=True)
            self.paragraph(render_report(report, Console().width))
        elif self._output is Format.JSON:
            _write(json.dumps(report.to_dict(), allow_nan=False) + "\n")
        else:
            self._add(remarks_on(loaded.path, loaded.diagnostics, report))

    def paragraph(self, text: Text) -> None:
        """Only the text format has room for one."""
        if self._output is Format.TEXT:
            console = Console(soft_wrap=True, highlight=False)
            with console.capture() as captured:
                console.print(text)
            _write("\n" * self._has_printed + captured.get())
            self._has_printed = True

    def finish(self) -> None:
        if self._output is Format.SARIF:
            _write(render_sarif(self._files))
        elif self._output is Format.JUNIT:
            _write(render_junit(self._files))

    def _add(self, file: FileRemarks) -> None:
        if self._output is Format.GITHUB:
            _write(render_github([file]))
        else:
            self._files.append(file)


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        # A reader that has seen enough, such as `head`, changes neither the exit status nor the files written.
        if not isinstance(error, BrokenPipeError):
            fail(f"cannot write to standard output: {error.strerror}")
