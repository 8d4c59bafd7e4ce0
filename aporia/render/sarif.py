"""SARIF 2.1.0, which code-scanning services read."""

import json
import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aporia.render.codes import CODES
from aporia.render.diagnostics import printable
from aporia.render.remarks import FileRemarks, Remark
from aporia.source.spans import Span

_LEVELS = {"error": "error", "warning": "warning", "hint": "note"}
# How a run ended has no entry in the catalogue.
_INCONCLUSIVE = "There is no finding, but too little was settled to call it clean.", "The message says why."
_INCOMPLETE = "The campaign did not finish.", "The message says what stopped it."


def render_sarif(files: Sequence[FileRemarks]) -> str:
    # GitHub ignores SARIF's suppressions, and would keep an accepted finding as an open alert.
    remarks = [(file, remark) for file in files for remark in file.remarks if not remark.is_accepted]
    codes = sorted({remark.code for _, remark in remarks})
    driver = {"name": "Aporia", "version": version("aporia-dsl"), "rules": list(map(_rule, codes))}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": all(file.report.complete for file in files if file.report)}],
        "artifacts": [{"location": {"uri": _uri(path)}} for path in dict.fromkeys(file.path for file in files)],
        "results": [_result(file, remark, codes) for file, remark in remarks],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(code: str) -> dict[str, Any]:
    """GitHub requires all three texts."""
    texts = CODES[code][:2] if code in CODES else _INCONCLUSIVE if code == "inconclusive" else _INCOMPLETE
    summary, advice = map(_message, texts)
    return {"id": code, "shortDescription": summary, "fullDescription": summary, "help": advice}


def _result(file: FileRemarks, remark: Remark, codes: list[str]) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": remark.code,
        "ruleIndex": codes.index(remark.code),
        "level": _LEVELS[remark.severity],
        "message": _message(remark.message, *remark.notes),
        "locations": [_location(file, remark.span)],
    }
    if remark.fingerprint:
        result["partialFingerprints"] = {"aporia/v1": remark.fingerprint}
    if remark.related:
        result["relatedLocations"] = [
            _location(file, span) | {"id": number, "message": _message(text)}
            for number, (span, text) in enumerate(remark.related)
        ]
    return result


def _location(file: FileRemarks, span: Span | None) -> dict[str, Any]:
    names = ("startLine", "startColumn", "endLine", "endColumn")
    region = dict(zip(names, span[:4], strict=True)) if span else {"startLine": 1}
    return {"physicalLocation": {"artifactLocation": {"uri": _uri(file.path_at(span))}, "region": region}}


def _uri(path: str) -> str:
    return Path(path).as_uri() if Path(path).is_absolute() else quote(os.fsencode(path))


def _message(*lines: str) -> dict[str, str]:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link."""
    text = "\n".join(map(printable, lines))
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
