"""Workflow commands, which GitHub Actions shows beside the lines of a pull request."""

from collections.abc import Iterable

from aporia.render.diagnostics import printable
from aporia.render.remarks import FileRemarks, Remark

_COMMANDS = {"error": "error", "warning": "warning", "hint": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render_github(files: Iterable[FileRemarks]) -> str:
    """Nothing but commands: the runner would read a plain line of a user's text for commands too."""
    return "".join(_command(file, remark) for file in files for remark in file.remarks if not remark.is_accepted)


def _command(file: FileRemarks, remark: Remark) -> str:
    properties: dict[str, object] = {"file": printable(file.path_at(remark.span))}
    if span := remark.span:
        properties |= {"line": span.line, "endLine": span.end_line}
        if span.line == span.end_line:  # GitHub takes columns only within one line
            properties |= {"col": span.column, "endColumn": span.end_column}
    properties["title"] = f"Aporia: {remark.code}"
    listed = ",".join(f"{name}={str(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    # The job's log shows only the message, so that names the place as well.
    message = "\n".join(map(printable, (f"{file.place(remark.span)}: {remark.message}", *remark.notes)))
    return f"::{_COMMANDS[remark.severity]} {listed}::{message.translate(_IN_MESSAGE)}\n"
