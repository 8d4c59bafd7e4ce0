"""A report in the words of an editor. Runs in the worker, as the wording loads NumPy."""

import re

from aporia.analysis.report import PROVED_MEANS, InputRange, Report, RuleOutcome
from aporia.findings.finding import Finding
from aporia.findings.number_text import apart, number
from aporia.ide.digest import Case, Digest, Remark
from aporia.ir.elements import read_whole
from aporia.render import phrases
from aporia.render.diagnostics import printable
from aporia.render.projection import Projection, Shade, Stretch, View
from aporia.render.remarks import places_in_project
from aporia.render.tables import aligned
from aporia.source.diagnostics import Diagnostic, Label

# Hints have no colour, so the strip goes by weight: the worse, the heavier.
_GLYPHS = {Shade.SUSPICIOUS: "█", Shade.UNKNOWN: "▒", Shade.TRUSTED: "─", Shade.PROVED: "═", Shade.EXCLUDED: "╌"}
# A suspicious stretch is as tall as the share of the other inputs for which it is so.
_BARS = "▂▃▄▅▆▇█"
_STRIP_WIDTH = 12
# What still fits beside a line of code, and in a tooltip.
_HINT_LENGTH = 56
_STRETCHES_IN_HINT = 2
_NAMES_IN_HINT = 2
_TOOLTIP_ROWS = 12
# Enough for any count, and too few to show the rounding in the end of a cell.
_FULL_DIGITS = 15
# One of these may end the words for a region. Cut off, it would leave a hint that claims too much.
_HEDGES = (" (in parts)", " (untested)")


def digest(report: Report) -> Digest:
    projection = Projection(report)
    strips = [_strip(projection, spec) for spec in report.inputs if spec.lo < spec.hi]
    shares = ("run as a black box · " if report.function and not report.function.lifted else "") + _shares(report)
    if report.guessed:  # its atlas is also suspicious where the ranges are merely too wide
        strips, shares = _guessed_ranges(report), "on guessed ranges"
    return Digest(
        cases=tuple(_case(report, finding) for finding in (*report.findings, *report.accepted)),
        remarks=(*strips, *(_rule(report, rule) for rule in report.rules)),
        shares=shares,
        doubt="inconclusive" if _is_inconclusive(report) else "",
        ending=phrases.incomplete(report).removeprefix("incomplete: "),
        all_proved=report.volume.proved + report.volume.excluded >= 1,
        hints=tuple(
            Diagnostic("spared", "hint", each.message, each.span, notes=(phrases.holding(each),))
            for each in report.spared
            if each.span.line
        )
        + tuple(hint for hint in report.hints if not hint.span.file),
        mistakes=report.mistakes,
    )


def _guessed_ranges(report: Report) -> list[Remark]:
    """The same remark at each parameter. An array's elements are given as one."""
    assert report.guessed
    by_parameter: dict[str, list[InputRange]] = {}
    for spec in report.inputs:
        by_parameter.setdefault(read_whole(spec.name), []).append(spec)
    ranges, rows = [], []
    for name, specs in by_parameter.items():
        lo, hi = min(spec.lo for spec in specs), max(spec.hi for spec in specs)
        ranges.append(f"{name} in [{number(lo, 3)}, {number(hi, 3)}]")
        rows.append(f"{ranges[-1]}: {report.guessed.reasons.get(specs[0].name, '')}")
    tooltip = ["The ranges were guessed, and each from this:", _verbatim(rows)]
    if report.preconditions:
        tooltip += ["These are no findings, as the formula itself has no value there:"]
        tooltip += [_verbatim([each.message for each in report.preconditions])]
    label = _shortened("guessed " + "; ".join(ranges))
    return [Remark("inputs", specs[0].span, label, "\n\n".join(tooltip)) for specs in by_parameter.values()]


def _is_inconclusive(report: Report) -> bool:
    """Findings hide this verdict in a report, but a comment may accept them all."""
    is_hidden = report.verdict == "findings" and report.is_in_doubt
    return report.verdict == "inconclusive" or not report.complete or is_hidden


def _shares(report: Report) -> str:
    """Those that are not nothing."""
    return "input domain " + ", ".join(part for part in phrases.share_parts(report) if not part.startswith("0% "))


def _case(report: Report, finding: Finding) -> Case:
    units = {spec.name: spec.unit for spec in report.inputs}
    values = {name: phrases.quantity(value, units[name]) for name, value in finding.witness.items()}
    for value, row in zip(finding.values, phrases.value_rows(finding)[1:], strict=True):
        exact, digits = row[2:] or ("", "")
        difference = f", exact {exact}{f' ({digits})' if digits else ''}" if exact else ""
        values.setdefault(value.name, phrases.quantity(value.value, value.unit, 10) + difference)
    notes = phrases.notes(report, finding)
    origin, related = places_in_project(report, finding)
    return Case(
        code=finding.code,
        message=finding.message,
        span=finding.span,
        origin=origin,
        related=tuple(Label(span, message) for span, message in related),
        notes=tuple(filter(None, [finding.blame, *notes[:1]])),
        brief=_shortened(f"{finding.code} {finding.phrase}" if finding.where else finding.code),
        details=_details(report, finding, notes),
        values=values,
        was_accepted=any(finding is each for each in report.accepted),
    )


def _details(report: Report, finding: Finding, notes: list[str]) -> str:
    parts = [f"**{finding.code}** at its witness", _verbatim(notes)]
    if finding.values:
        parts.append(_verbatim(aligned(phrases.value_rows(finding)[:_TOOLTIP_ROWS])))
    if evidence := ", ".join(f"{channel} {number(strength, 2)}" for channel, strength in finding.evidence.items()):
        parts.append(f"Evidence: {evidence} ({phrases.EVIDENCE_MEANS}).")
    if command := phrases.rerun(report, finding):
        parts.append(_verbatim([command], "python" if report.python else "sh"))
    return "\n\n".join(parts)


def _rule(report: Report, rule: RuleOutcome) -> Remark:
    outcome = phrases.rule_outcome(report, rule).removesuffix(" (accepted)")
    mark = {"proved": "✓", "held": "✓", "fails": "✗", "untested": "?"}[rule.status]
    tooltip = {
        "proved": "It holds for every input that the model admits.",
        "held": "It held in every run that tested it. That is evidence, not a proof.",
        "fails": _verbatim([outcome if rule.finding is None else report.findings[rule.finding].message]),
        "untested": "No run reached it.",
    }[rule.status]
    return Remark("rules", rule.span, f"{mark} {_shortened(outcome)}", tooltip)


def _strip(projection: Projection, spec: InputRange) -> Remark:
    stretches = projection.stretches(spec.name)
    view = View(spec.name)
    pixels = projection.picture(view, _STRIP_WIDTH)[0]
    depths = projection.depth(view, _STRIP_WIDTH)[0] if projection.flattened(view) else [1] * _STRIP_WIDTH
    strip = "".join(
        _BARS[round(depth * (len(_BARS) - 1))] if shade == Shade.SUSPICIOUS else _GLYPHS[Shade(shade)]
        for shade, depth in zip(pixels, depths, strict=True)
    )
    rows = [
        f"- `{_GLYPHS[stretch.shade]}` {phrases.SHADE_NAMES[stretch.shade]}: {_extent(stretch, spec)}"
        for stretch in stretches[:_TOOLTIP_ROWS]
    ]
    over_others = ", by the worst case over the other inputs" if projection.flattened(view) else ""
    tooltip = [f"`{phrases.axis_title(spec)}`{over_others}:", "\n".join(rows)]
    if len(stretches) > _TOOLTIP_ROWS:
        tooltip.append(f"The atlas shows the rest, up to {number(spec.hi)}.")
    if any(bar in strip for bar in _BARS[:-1]):
        tooltip.append("A lower bar is suspicious for less of the other inputs.")
    if any(stretch.shade == Shade.PROVED for stretch in stretches):
        tooltip.append(PROVED_MEANS)
    # The elements of an array share a line, which has room for the first.
    element = f"{spec.name} " if read_whole(spec.name) != spec.name else ""
    label = f"{strip} {element}{_worst(stretches, spec)}"
    if len(stretches) == 1 and strip[0] in _BARS and set(strip) != {_BARS[-1]}:
        # The strip is a worst case, so this is what an input gets that the fault does not depend on.
        others = [name for name in projection.deciding() if name != spec.name]
        label += f", for some {' and '.join(others) if 0 < len(others) <= _NAMES_IN_HINT else 'other inputs'}"
    return Remark("inputs", spec.span, label, "\n\n".join(tooltip))


def _worst(stretches: list[Stretch], spec: InputRange) -> str:
    shade = max(stretch.shade for stretch in stretches)
    worst = [stretch for stretch in stretches if stretch.shade == shade]
    if shade < Shade.UNKNOWN:
        return shade.label.lower()
    if len(stretches) == 1:
        return f"{shade.label.lower()} throughout"
    if len(worst) > _STRETCHES_IN_HINT:
        whole = Stretch(shade, worst[0].lo, worst[-1].hi)
        return f"{shade.label.lower()} in {len(worst)} stretches, {_extent(whole, spec)}"
    return f"{shade.label.lower()} {' and '.join(_extent(each, spec) for each in worst)}"


def _extent(stretch: Stretch, spec: InputRange) -> str:
    """A count is told in full, and no end is rounded to outside the input's range."""
    ends = stretch.lo, stretch.hi
    lo, hi = (
        text if spec.lo <= float(text) <= spec.hi and spec.unit != "count" else number(end, _FULL_DIGITS)
        for end, text in zip(ends, apart(*ends), strict=True)
    )
    return f"at {lo}" if lo == hi else f"{lo} to {hi}"


def _shortened(text: str) -> str:
    """Cut after a clause if there is one, and never inside a number."""
    if len(text) <= _HINT_LENGTH:
        return text
    cut = max(text.rfind(joint, 0, _HINT_LENGTH) for joint in (", and ", " and ", " or ", "; "))
    kept = text[: cut if cut > 0 else text.rfind(" ", 0, _HINT_LENGTH)].rstrip(",")
    return f"{kept} …" + next(filter(text.endswith, _HEDGES), "")


def _verbatim(lines: list[str], language: str = "text") -> str:
    """A model's own words stay words in Markdown. Escapes would do that too, but Neovim shows their backslashes."""
    text = "\n".join(map(printable, lines))
    fence = "```" + "`" * max(map(len, re.findall("```+", text)), default=0)
    return f"{fence}{language}\n{text}\n{fence}" if text else ""
