"""A report as one self-contained page. It loads nothing, and its policy lets only its own script and style run."""

import base64
import hashlib
import json
from functools import cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from aporia.analysis.report import Constraint, LabelledCell, Report
from aporia.render import html_sections, html_source, phrases
from aporia.render.diagnostics import printable
from aporia.render.html_tags import Html, tag
from aporia.render.projection import DEPTHS, Projection, Shade, View, shade_of
from aporia.source.spans import Span

_SCRIPTS = ("axis.js", "map.js", "pointing.js", "controls.js", "page.js")
# Enough for the summary, the map and a short model without scrolling.
_NOTEBOOK_HEIGHT = 760
# In the order of `SHADES` in map.js, the worst last.
_LEGEND = {
    **{shade.name.lower(): phrases.SHADE_NAMES[shade] for shade in Shade if shade < Shade.SUSPICIOUS},
    "precondition": "only a precondition fails",
    "suspicious": phrases.SHADE_NAMES[Shade.SUSPICIOUS],
}


def render_html(report: Report, notice: str = "", stamp: str = "", summary: str = "") -> str:
    """`notice` stands above all else, and says why the report is out of date. `stamp` says who wrote the page and when.

    `summary` is the file name of the scan's summary that leads here.
    """
    style = _asset("page.css")
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    return Template(_asset("page.html")).substitute(
        policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "base-uri 'none'; form-action 'none'",
        title=escape(printable(f"{report.model}: {phrases.verdict(report)}")),
        notice=escape(printable(notice)),
        style=style,
        script=script,
        summary=html_sections.summary(report, stamp, summary),
        source=html_source.source(report),
        findings=html_sections.findings(report),
        # With no `<` in it, nothing in the data can end its element.
        data=json.dumps(_map_data(report), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )


def render_failure(path: str, cause: str) -> str:
    """The page for a model that gave no report, so that an earlier one cannot be taken for its verdict."""
    parts = tag("h1", path), tag("p.verdict.incomplete", "no report: it could not be run"), tag("p.code", cause)
    return plain_page(f"{path}: no report", tag("body", *parts))


def plain_page(title: str, body: Html) -> str:
    """In the style of a report's page, but with no script."""
    style = _asset("page.css")
    policy = f"default-src 'none'; style-src {_digest(style)}; base-uri 'none'; form-action 'none'"
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
    )
    return f'<!DOCTYPE html>\n<html lang="en">{head}{tag("title", title)}<style>{style}</style>{body}</html>\n'


def notebook_html(report: Report) -> str:
    """The page in a frame of its own, so that neither it nor the notebook can reach the other."""
    return (
        f'<iframe sandbox="allow-scripts" title="Aporia report" width="100%" height="{_NOTEBOOK_HEIGHT}" '
        f'style="border: none" srcdoc="{escape(render_html(report))}"></iframe>'
    )


@cache
def _asset(name: str) -> str:
    return (files("aporia.render") / "page" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _map_data(report: Report) -> dict[str, Any]:
    """What the script needs, by column. Cells share few reasons, so each is given once."""
    projection = Projection(report)
    view = projection.first_view()
    shades = ["precondition" if cell.preconditions else shade_of(cell).name.lower() for cell in report.cells]
    present = {*shades, *(cell.constraint.outside.lower() for cell in report.cells if cell.constraint)}
    reasons: dict[tuple[object, ...], int] = {}
    keys = [(_label(cell), cell.reason, cell.findings, _remarks(report, cell)) for cell in report.cells]
    return {
        "inputs": [
            {name: getattr(spec, name) for name in ("name", "kind", "log", "lo", "hi", "values")}
            | {
                "unit": phrases.unit_text(spec.unit),
                "title": phrases.axis_title(spec),
                "place": _place(spec.span),
                "cellLo": [cell.bounds[spec.name][0] for cell in report.cells],
                "cellHi": [cell.bounds[spec.name][1] for cell in report.cells],
            }
            for spec in report.inputs
        ],
        "shades": [list(_LEGEND).index(shade) for shade in shades],
        "strips": {index: _strip_data(cell.constraint) for index, cell in enumerate(report.cells) if cell.constraint},
        "samples": [cell.samples for cell in report.cells],
        "cellReasons": [reasons.setdefault(key, len(reasons)) for key in keys],
        "reasons": list(reasons),
        "legend": [item for item in reversed(_LEGEND.items()) if item[0] in present],
        "depths": DEPTHS,
        "depthNames": phrases.DEPTH_NAMES,
        "view": view and _view_data(view),
        "findings": [
            {
                "message": printable(finding.message),
                "place": _place(phrases.blamed(finding)),
                "witness": [finding.witness[spec.name] for spec in report.inputs],
                "view": view and _view_data(projection.focus(view, finding)),
            }
            for finding in report.findings
        ],
    }


def _label(cell: LabelledCell) -> str:
    return "Only a precondition fails" if cell.preconditions else cell.label + (", proved" if cell.proved else "")


def _remarks(report: Report, cell: LabelledCell) -> tuple[str, ...]:
    """What fails in a cell that has no finding."""
    if cell.preconditions:
        return tuple(printable(report.preconditions[index].message) for index in cell.preconditions)
    if cell.label != "SUSPICIOUS" or cell.findings:
        return ()
    if report.guessed:
        return ("what fails here is accepted, far-fetched, or part of a finding that is reported elsewhere",)
    return ("what fails here is accepted",) if report.accepted else ()


def _strip_data(constraint: Constraint) -> dict[str, Any]:
    # JSON has no infinity, and the sum cannot pass this.
    reach = 1 + sum(map(abs, constraint.weights.values()))
    return vars(constraint) | {"lo": max(constraint.lo, -reach), "hi": min(constraint.hi, reach)}


def _place(span: Span) -> tuple[int, int, str]:
    return span.line, span.column, span.file


def _view_data(view: View) -> dict[str, Any]:
    return {"x": view.x, "y": view.y, "windows": [(name, *window) for name, window in view.windows.items()]}
