"""The harness's results as plain text."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from aporia.analysis.report import PROVED_MEANS
from aporia.bench.corpus import Entry
from aporia.bench.results import VOLUMES, Results, Summary, group_by, summarise
from aporia.render.diagnostics import printable
from aporia.render.tables import aligned

_LADDER: dict[str, Callable[[Summary], str]] = {
    "sweeps detected": lambda s: _of(s.detected, s.sweeps),
    "sweeps localised": lambda s: _of(s.localised, s.sweeps),
    "control campaigns clean": lambda s: _of(s.controls_clean, s.controls),
    "false proofs": lambda s: str(s.false_proofs),
    "evaluations": lambda s: f"{s.evaluations:,}",
    "work, in instruction steps": lambda s: f"{s.instruction_steps:,}",
    "wall time (not comparable)": lambda s: f"{s.wall_seconds:.1f} s",
}
_TOP: dict[str, Callable[[Summary], str]] = {
    "overlap": lambda s: _share(s.overlap),
    "false trust": lambda s: _share(s.false_trust),
    "false trust, worst campaign": lambda s: _share(s.worst_false_trust),
    "false-positive fraction": lambda s: _share(s.false_positive),
    "boundary hits": lambda s: _share(s.boundary_hits),
    "boundary error": lambda s: "-" if s.boundary_error is None else f"{s.boundary_error:.2g}",
    "controls' volume trusted": lambda s: _share(s.controls_trusted),
    "findings": lambda s: str(s.findings),
    "findings with a smaller case": lambda s: _of(s.minimised, s.findings),
    "cases that verify": lambda s: _of(s.verified, s.minimised),
    "executions per minimised case": lambda s: f"{s.minimising_executions:.0f}" if s.minimised else "-",
    "archives that replay": lambda s: _of(s.replayed, s.archives),
}


def table(rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(aligned(rows))


def corpus_text(entries: Sequence[Entry]) -> str:
    rows = [("entry", "fault", "declares")] + [(entry.name, entry.truth.fault, _declares(entry)) for entry in entries]
    faults = Counter(printable(entry.truth.fault) for entry in entries if not entry.truth.control)
    controls = sum(entry.truth.control for entry in entries)
    coverage = ", ".join(f"{fault} {count}" for fault, count in sorted(faults.items()))
    return f"{table(rows)}\n\nentries: {len(entries)}, of which controls: {controls}\nfaults: {coverage or 'none'}"


def results_text(results: Results) -> str:
    summaries, plan = results.summaries, results.plan
    by_entry = [("entry", *summaries)] + [
        (entry, *(_outcome(summarise(own)) for own in group_by("strategy", rows).values()))
        for entry, rows in group_by("entry", results.campaigns).items()
    ]
    side_by_side = [
        ("over all budgets", *summaries),
        *((f"  {label}", *map(show, summaries.values())) for label, show in _LADDER.items()),
        [""] * (1 + len(summaries)),
        (f"at budget {max(plan.budgets)}", *summaries),
        *((f"  {label}", *map(show, summaries.values())) for label, show in _TOP.items()),
        *((f"  volume {name}", *(_share(each.volume[name]) for each in summaries.values())) for name in VOLUMES),
    ]
    notes = ["Each entry shows its sweeps detected/localised/run, and its overlap.", PROVED_MEANS]
    if results.static:
        notes.append(f"refused before running, and not counted: {', '.join(results.static)}")
    if plan.ablate:
        notes.append(f"paid for but silenced: {', '.join(plan.ablate)}")
    return "\n\n".join([table(by_entry), table(side_by_side), "\n".join(notes)])


def _outcome(summary: Summary) -> str:
    if summary.controls:
        return f"{_of(summary.controls_clean, summary.controls)} clean"
    alarm = " FALSE PROOF" if summary.false_proofs else ""
    return f"{summary.detected}/{summary.localised}/{summary.sweeps}  {_share(summary.overlap)}{alarm}"


def _declares(entry: Entry) -> str:
    truth = entry.truth
    flags = [flag for flag in ("control", "static", "curved", "degenerate") if getattr(truth, flag)]
    codes = dict.fromkeys(region.code for region in truth.regions if region.code)
    regions = [f"{len(truth.regions)} region{'s' if len(truth.regions) > 1 else ''}"] if truth.regions else []
    return ", ".join([*regions, *codes, *flags])


def _of(part: int, whole: int) -> str:
    return f"{part} of {whole}" if whole else "-"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
