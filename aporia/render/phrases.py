"""What the terminal, the page and the dashboard say about a report. Each escapes these texts in its own way."""

import math
import os
import shlex
import subprocess

from aporia.analysis.report import InputRange, Report, RuleOutcome, Spared
from aporia.findings.finding import Finding, Minimised, Point, Value
from aporia.findings.model_text import right_digits
from aporia.findings.number_text import apart, number, percent
from aporia.ir.elements import read_whole
from aporia.render.projection import Shade
from aporia.source.spans import Span

SHADE_NAMES = {
    Shade.SUSPICIOUS: "suspicious",
    Shade.UNKNOWN: "unknown",
    Shade.TRUSTED: "trusted by samples",
    Shade.PROVED: "trusted and proved",
    Shade.EXCLUDED: "excluded",
}
DEPTH_NAMES = ("few", "some", "most")
EVIDENCE_MEANS = "strengths rank findings; they are not probabilities"

_STOPS = {"running": "still running", "cancelled": "cancelled", "time": "stopped at the time limit"}
# Ten digits show any loss that could be a finding, and two such columns fit a narrow terminal.
_SHOWN_DIGITS = 10
_SHOWN_INPUTS = 6
# A smaller share of the atlas says more about the size of its cells than about the model.
_SLIVER = 0.001


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' if count != 1 else ''}"


def unit_text(unit: str) -> str:
    return "" if unit in ("1", "count") else unit


def quantity(value: float, unit: str, digits: int | None = None) -> str:
    return f"{number(value, digits)} {unit_text(unit)}".rstrip()


def with_unit(name: str, unit: str) -> str:
    return name if unit in ("", "1") else f"{name} [{unit}]"


def axis_title(spec: InputRange) -> str:
    return with_unit(spec.name, spec.unit) + (", log scale" if spec.log else "")


def verdict(report: Report) -> str:
    if report.findings or report.mistakes:
        counts = {"unit mistake": len(report.mistakes), "finding": len(report.findings)}
        text = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    elif report.verdict == "inconclusive":
        text = f"inconclusive: {report.verdict_reason}" if report.verdict_reason else "inconclusive"
    else:
        text = "clean: no findings"
    if report.accepted:
        text += f", {len(report.accepted):,} accepted"
    if report.config.target != "strict":
        comma = "," if report.verdict == "inconclusive" else ""
        text += f"{comma} under the target {report.config.target}"
    if report.config.device:
        text += f" on {report.config.device}"
    return text + (f"; judged only for {narrowing(report)}" if report.config.ranges else "")


def subject(report: Report) -> str:
    """What follows the model's name: its title, or how a Python function was called."""
    if not report.function:
        return report.title
    passed = ", ".join(f"{name}={value!r}" for name, value in report.function.arguments.items())
    how = f"{report.function.function} with {passed}" if passed else report.function.function
    if report.function.lifted:
        how += ", lifted"
    return "; ".join(filter(None, [report.title, how]))


def narrowing(report: Report) -> str:
    """What `--set` and `--range` changed. The elements of an array that were changed alike are named once."""
    units, ranges = {spec.name: spec.unit for spec in report.inputs}, report.config.ranges
    by_array: dict[str, set[tuple[float, float] | None]] = {}
    for name in units:
        by_array.setdefault(read_whole(name), set()).add(ranges.get(name))
    parts = []
    for name, (lo, hi) in ranges.items():
        shown = array if len(by_array[array := read_whole(name)]) == 1 else name
        bounds = f"= {number(lo)}" if lo == hi else f"in [{number(lo)}, {number(hi)}]"
        parts.append(f"{shown} {bounds} {unit_text(units[name])}".rstrip())
    return ", ".join(dict.fromkeys(parts))


def hints(report: Report) -> list[str]:
    """What was seen and is no finding. Ill-conditioned losses come at every zero crossing, so they share a line."""
    conditioned = [spared for spared in report.spared if spared.reason == "ill-conditioned"]
    alone = [spared for spared in report.spared if spared not in conditioned or len(conditioned) == 1]
    lines = [f"hint: {spared.message}. {holding(spared)}" for spared in alone]
    if len(conditioned) > 1:
        names = ", ".join(spared.result for spared in conditioned)
        why = "spared, as the last digit of an input moves them about as much"
        lines.append(f"hint: {names} lose digits in places; {why}. {holding(conditioned[0])}")
    lines += [f"hint: {hint.message} (line {hint.span.line}). {hint.notes[0]}" for hint in report.hints]
    return lines


def holding(spared: Spared) -> str:
    return f"`{spared.check}` would report it"


def closest_runs(report: Report) -> list[str]:
    """For each rule that held by samples alone, or that sets two values side by side, how near it came."""
    rules = [rule for rule in report.rules if rule.status == "held" or (rule.status == "proved" and "~" in rule.text)]
    return [f"`{rule.text}` came {text}" for rule in rules if (text := closest(report, rule))]


def closest(report: Report, rule: RuleOutcome) -> str:
    """How near a rule came to failing, or its worst breach. Empty if that is not known."""
    if not (run := rule.closest):
        return ""
    left, right = apart(run.left, run.right, digits=4)
    place = f", at {point(report, run.point)}" if 0 < len(run.point) <= _SHOWN_INPUTS else ""
    return f"{'worst' if rule.status == 'fails' else 'closest'} with {left} against {right}{place}"


def incomplete(report: Report) -> str:
    """Empty if the campaign ran to its end."""
    if report.complete:
        return ""
    cause = f"the outside code failed: {report.error}" if report.stop == "program-failed" else _STOPS.get(report.stop)
    return f"incomplete: {cause or report.stop}"


def shares(report: Report) -> str:
    return f"of the input domain: {', '.join(share_parts(report))}"


def share_parts(report: Report) -> list[str]:
    names = ["suspicious", "unknown", "trusted", *(["excluded"] if report.volume.excluded else [])]
    parts = []
    for name in names:
        share = _share(getattr(report.volume, name), [cell.label.lower() == name for cell in report.cells])
        parts.append(f"{share} {name}" if share else f"{name} points of no volume")
    return parts


def proofs(report: Report) -> str:
    """What is proved, and for how much. Empty if nothing is."""
    volume, parts = report.volume, []
    if volume.proved:
        share = _share(volume.proved, [cell.proved for cell in report.cells])
        parts.append((share, f"results are finite{' and no `require` breaks' if report.rules else ''}"))
    if volume.proved_accurate:
        parts.append(
            (_share(volume.proved_accurate, [volume.proved_accurate == 1]), "results are within the accuracy limits")
        )
    if len(parts) == 2 and parts[0][0] == parts[1][0]:
        parts = [(parts[0][0], parts[0][1].replace("finite", "finite and within the accuracy limits,").rstrip(","))]
    if not parts:
        return ""
    (share, what), *others = parts
    return "; ".join([f"proved for {share} of it: {what}", *(f"for {share}: {what}" for share, what in others)])


def proved_share(report: Report) -> str:
    """The least that is proved of all the default claims, in a few words."""
    volume = report.volume
    if not volume.proved:
        return f"{_share(volume.trusted, [cell.label == 'TRUSTED' for cell in report.cells])} trusted by samples"
    share = _share(volume.proved, [cell.proved for cell in report.cells])
    accurate = _share(volume.proved_accurate, [volume.proved_accurate == 1])
    claim = "finite and within its rules" if report.rules else "finite"
    if accurate == share:
        return f"proved accurate{',' if report.rules else ' and'} {claim} for {share}"
    return f"proved {claim} for {share}, and accurate for {accurate}"


def unproved(report: Report) -> list[str]:
    lines = []
    for each in report.unproved:
        place = f" at {report.sources.place(each.span)}" if each.span and each.span.line else ""
        is_shown = each.near and len(each.near) <= _SHOWN_INPUTS
        near = ", ".join(f"{name} = {number(value, 3)}" for name, value in (each.near or {}).items())
        lines.append(f"not proved: {each.claim}{f' near {near}' if is_shown else ''}; {each.reason}{place}")
    return lines


def _share(value: float, having: list[bool]) -> str:
    """Only what is true of every cell reads as 100%. What is true of some, with no volume, has no share."""
    if not value and any(having):
        return ""
    if 0 < value < _SLIVER:
        return f"under {percent(_SLIVER)}"
    return f"{'nearly ' if percent(value) == '100%' and not all(having) else ''}{percent(value)}"


def spending(report: Report) -> str:
    cost, config = report.cost, report.config
    enclosures = f" and {counted(cost.enclosures, 'enclosure')}" if cost.enclosures else ""
    early = {"exhausted": "; nothing left to try", "time": "; time limit reached"}.get(report.stop, "")
    return (
        f"{counted(cost.evaluations, 'evaluation')}{enclosures}, budget {config.budget:,}, "
        f"{config.strategy}, seed {config.seed}{early if report.complete else ''}"
    )


def blind_spots(report: Report) -> str:
    """What the campaign could not look at. Empty if there is nothing."""
    parts = [f"silent channels: {', '.join(report.silent_channels)}"] if report.silent_channels else []
    if parts and not report.cost.enclosures:
        parts.append("no proof was attempted")
    parts = list(report.caveats) or parts
    if report.verdict != "inconclusive":
        parts += [f"not tested: `{rule.text}`" for rule in report.rules if rule.status == "untested"]
    return "; ".join(parts)


def rule_outcome(report: Report, rule: RuleOutcome) -> str:
    if rule.status == "held":
        return f"held in {counted(rule.runs, 'run')}"
    if rule.status != "fails":
        return rule.status
    if rule.finding is None:
        return "fails (accepted)"
    where = report.findings[rule.finding].where
    return f"fails where {where}" if where else "fails"


def point(report: Report, values: Point) -> str:
    units = {spec.name: spec.unit for spec in report.inputs}
    return ", ".join(f"{name} = {quantity(value, units.get(name, ''))}" for name, value in values.items())


def blamed(finding: Finding) -> Span:
    return finding.origin if finding.origin.line else finding.span


def related(report: Report, finding: Finding) -> list[tuple[Span, str]]:
    """The places besides its origin that a finding is about."""
    places = [(call, "called here") for call in dict.fromkeys(finding.calls)]
    if finding.span.line and not finding.span.covers(blamed(finding)):
        is_rule = any(rule.span.covers(finding.span) or finding.span.covers(rule.span) for rule in report.rules)
        if is_rule or (finding.span.file, finding.span.line) != (blamed(finding).file, blamed(finding).line):
            affected = "its gradient" if finding.message.startswith("the gradient ") else "this result"
            places.append((finding.span, "this rule fails" if is_rule else f"{affected} is affected"))
    return places


def notes(report: Report, finding: Finding) -> list[str]:
    """The witness, the engine's own notes, the minimised case and the size of the region."""
    lines = list(finding.notes)
    if finding.witness and not any(note.startswith("at ") for note in lines):
        lines.insert(0, f"at {point(report, finding.witness)}")
    if (case := finding.minimised) and case.verified and case.text and not _is_only_the_witness(finding, case):
        flagged = " (still flagged by the evidence, with no rule broken)" if case.oracle == "risk" else ""
        lines.append(f"minimised: {case.text}{flagged}")
    if finding.witness:
        lines.append(f"extent: {_extent(finding.volume)}, {counted(finding.witnesses, 'failing run')}")
    return lines


def _is_only_the_witness(finding: Finding, case: Minimised) -> bool:
    return case.oracle == "rule" and case.region == {name: (value, value) for name, value in finding.witness.items()}


def _extent(volume: float) -> str:
    if not volume or math.isinf(1 / volume):
        return "too thin to measure"
    if volume < _SLIVER:
        return f"about one input in {number(1 / volume, 1)}"
    return f"about {'all' if volume > 0.995 else f'{number(100 * volume, 2)}%'} of the input domain"


def notes_and_rerun(report: Report, finding: Finding) -> list[str]:
    command = rerun(report, finding)
    return notes(report, finding) + ([f"rerun: {command}"] if command else [])


def value_rows(finding: Finding) -> list[tuple[str, ...]]:
    """The headings first. An exact value is given only where it reads differently."""
    rows = []
    for value in finding.values:
        got, exact = (number(each, _SHOWN_DIGITS) if each is not None else "" for each in (value.value, value.exact))
        exact = "" if exact == got else exact
        name = with_unit(value.name, value.unit) + (f", pass {value.pass_number:,}" if value.pass_number else "")
        rows.append((name, got, exact, _right_digits(value) if exact else ""))
    if any(exact for _, _, exact, _ in rows):
        return [("name", "got", "exact, if it differs", ""), *rows]
    return [("name", "got"), *(row[:2] for row in rows)]


def _right_digits(value: Value) -> str:
    if value.exact is None or not math.isfinite(value.exact):
        return ""
    return f"{counted(right_digits(value.value, value.exact, 'f64'), 'digit')} right"


def rerun(report: Report, finding: Finding) -> str:
    """A command, or a line of Python, that is safe to paste, in round numbers where those fail too."""
    if report.function:
        return finding.reproduce
    if finding.code == "raised" and not finding.subject:
        return ""  # `aporia eval` starts no outside code, so it cannot raise the exception again
    case = finding.minimised
    values = finding.witness | (case.witness if case and case.verified and case.oracle == "rule" else {})
    values = finding.witness | finding.outputs if finding.outputs else values
    path = f".{os.sep}{report.path}" if report.path.startswith("-") else report.path
    words = ["aporia", "eval", path, *(f"{name}={number(value)}" for name, value in values.items())]
    if report.config.target != "strict":
        words += ["--target", report.config.target]
    if report.config.device:
        words += ["--backend", "opencl", "--device", report.config.device]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
