"""What the engine's own reports always satisfy, and whatever draws one relies on."""

import math
from collections.abc import Iterable

from aporia.analysis.report import Report
from aporia.findings.finding import Box, Finding
from aporia.ir.model import Model
from aporia.source.spans import Span

# No count in a report comes near this, and larger ones do not fit the arrays that pictures are made of.
_LARGEST_COUNT = 2**62


def check_report(report: Report, model: Model) -> None:
    """Raises `ValueError`. The model has passed the verifier, so inputs that agree with it are sound."""
    domain = {spec.name: (spec.lo, spec.hi) for spec in model.inputs}
    choices = {spec.name: set(spec.values) for spec in model.inputs if spec.values}
    texts = report.sources.texts

    def check_box(box: Box) -> None:
        for name, (lo, hi) in box.items():
            _need(name in domain and domain[name][0] <= lo <= hi <= domain[name][1], "a place lies outside the inputs")
            _need(name not in choices or {lo, hi} <= choices[name], "a place lies between the values of a choice")

    def check_spans(spans: Iterable[Span]) -> None:
        for span in spans:
            _need(span.file in texts, "a span names a file that the archive does not hold")
            is_inside = span.start <= span.end and span.end_line <= len(report.sources.lines(span.file))
            is_sane = all(0 <= number <= len(texts[span.file]) + 1 for number in span[:4])
            _need(is_inside and is_sane, "a span lies outside the source")

    def check_finding(finding: Finding) -> None:
        _need(finding.witness.keys() == domain.keys(), "a witness does not give every input")
        check_box({name: (value, value) for name, value in finding.witness.items()})
        check_box(finding.region)
        # A minimised case is in round numbers, which may lie just outside the bounds that binary32 stores.
        if case := finding.minimised:
            _need({*case.witness, *case.region} <= domain.keys(), "a minimised case names what is not an input")
        check_spans([finding.span, finding.origin, *finding.calls, *(value.span for value in finding.values)])
        _check_shares([finding.risk, finding.volume, *finding.evidence.values()])

    stored = [(spec.name, spec.kind, spec.log, spec.lo, spec.hi, spec.values) for spec in report.inputs]
    declared = [(spec.name, spec.kind, spec.log, spec.lo, spec.hi, spec.values) for spec in model.inputs]
    _need(stored == declared, "its inputs are not those of the A-IR")
    _check_shares(vars(report.volume).values())
    check_spans([*(spec.span for spec in report.inputs), *(rule.span for rule in report.rules)])
    check_spans(spared.span for spared in report.spared)
    check_spans(hint.span for hint in report.hints)
    check_spans(each.span for each in report.unproved if each.span)
    check_box(report.config.ranges)
    for cell in report.cells:
        _need(cell.bounds.keys() == domain.keys(), "a cell does not bound every input")
        _need(0 <= cell.samples < _LARGEST_COUNT, "a cell has an impossible number of samples")
        check_box(cell.bounds)
        if constraint := cell.constraint:
            is_finite = all(map(math.isfinite, (constraint.lo, constraint.hi, *constraint.weights.values())))
            _need(is_finite and constraint.weights.keys() <= domain.keys(), "a constraint is not on the inputs")
            _check_shares([constraint.share])
    for band in report.bands:
        check_box({band.axis: (band.lo, band.hi)})
    for finding in (*report.findings, *report.accepted):
        check_finding(finding)
    named = {index for cell in report.cells for index in cell.findings} | {rule.finding for rule in report.rules}
    _need(named <= {None, *range(len(report.findings))}, "it refers to a finding that it does not hold")
    check_spans(span for each in report.mistakes for span in (each.span, *(label.span for label in each.labels)))
    has_failed = bool(report.findings or report.mistakes)
    _need(has_failed == (report.verdict == "findings"), "its verdict contradicts its findings")


def _check_shares(shares: Iterable[float]) -> None:
    # A sum over many cells may pass 1 by rounding.
    _need(all(0 <= share <= 1 + 1e-9 for share in shares), "a share is not between 0 and 1")


def _need(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)
