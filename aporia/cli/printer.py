"""Prints what `check` and `run` make of each model, in the format that was asked for."""

from typing import Literal

from rich.text import Text

from aporia.analysis.load import LoadedModel, ModelError
from aporia.analysis.report import Report
from aporia.cli.formats import OutputFormat
from aporia.cli.output import say, say_json, show, terminal_width
from aporia.frontends.seam import Checked
from aporia.render.diagnostics import STYLES, printable, render_diagnostic
from aporia.source.sources import check_result

# Past this many diagnostics for one file, the text only counts them.
SHOWN = 50


class Printer:
    """Call `finish` after the last model: the formats for CI are printed whole."""

    def __init__(self, output: OutputFormat) -> None:
        self._output = output
        self._judged: list[tuple[LoadedModel | Checked | ModelError, Report | None]] = []
        self._last: Literal["nothing", "line", "paragraph"] = "nothing"

    def diagnostics(self, outcome: LoadedModel | Checked | ModelError, to_stderr: bool = False) -> None:
        if self._output is OutputFormat.TEXT:
            is_unreadable = (
                isinstance(outcome, ModelError) and not outcome.text and outcome.diagnostics[0].code != "syntax"
            )
            show(_diagnostics_text(outcome), to_stderr or is_unreadable)
        elif self._output is OutputFormat.JSON:
            say_json(check_result(outcome.diagnostics, outcome.path))
        else:
            self._judged.append((outcome, None))

    def report(self, loaded: LoadedModel | Checked, report: Report, is_one_of_many: bool = False) -> None:
        if self._output is OutputFormat.TEXT:
            from aporia.render.text import render_line, render_report

            if loaded.diagnostics:
                self.diagnostics(loaded, to_stderr=True)
            if is_one_of_many and report.verdict == "clean" and report.complete:
                show(Text("\n" if self._last == "paragraph" else "") + render_line(report))
                self._last = "line"
            else:
                self.paragraph(render_report(report, terminal_width()))
        elif self._output is OutputFormat.JSON:
            say_json(report.to_dict())
        else:
            self._judged.append((loaded, report))

    def paragraph(self, text: Text) -> None:
        """Only the text format has room for one."""
        if self._output is OutputFormat.TEXT:
            show(Text("" if self._last == "nothing" else "\n") + text)
            self._last = "paragraph"

    def finish(self) -> None:
        if self._output in (OutputFormat.TEXT, OutputFormat.JSON):
            return
        # These load NumPy, which a plain `aporia check` should not wait for.
        from aporia.render import github, junit, remarks, sarif

        files = [remarks.remarks_on(model.path, model.diagnostics, report) for model, report in self._judged]
        renderers = {"github": github.render_github, "sarif": sarif.render_sarif, "junit": junit.render_junit}
        say(renderers[self._output](files), end="")


def _diagnostics_text(outcome: LoadedModel | Checked | ModelError) -> Text:
    shown = sorted(outcome.diagnostics, key=lambda each: each.severity != "error")[:SHOWN]
    blocks = [render_diagnostic(diagnostic, outcome.sources) for diagnostic in shown]
    if blocks and not outcome.text:
        return Text("\n").join(blocks)
    severities: list[str] = [diagnostic.severity for diagnostic in outcome.diagnostics]
    counts = [f"{count} {name}{'s' if count > 1 else ''}" for name in STYLES if (count := severities.count(name))]
    verdict = ([] if "error" in severities else ["ok"]) + counts
    cut = f" (the first {SHOWN} are shown)" if len(severities) > SHOWN else ""
    return Text("\n\n").join([*blocks, Text(f"{printable(outcome.path)}: {', '.join(verdict)}{cut}")])
