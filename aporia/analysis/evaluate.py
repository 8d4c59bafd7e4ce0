"""One point of a model: every value beside its exact value. Field names are those of `aporia eval --json`."""

import difflib
import math
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any, Literal

import numpy as np

from aporia.analysis.load import LoadedModel
from aporia.analysis.ranges import narrowed
from aporia.analysis.recheck import point_judge
from aporia.analysis.report import plain
from aporia.errors import SettingsError
from aporia.evidence.instrument import instrument
from aporia.evidence.observer import Observer
from aporia.execute.backends import BackendUnavailable
from aporia.execute.executor import Checkpoint, Flag, Runs, keep_going
from aporia.findings.blame.by_cause import LONGEST_RECORDING, Diagnoser
from aporia.findings.blame.recorder import Recorder, Recording, thinned_traces, trace_room, watched_in
from aporia.findings.blame.step import spelled
from aporia.findings.finding import Point, TraceValues, Value
from aporia.findings.model_text import excerpt, short
from aporia.findings.spelling import as_written
from aporia.findings.witnesses import Witness
from aporia.ir.formats import FORMATS
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Model, Operation, Target, walk
from aporia.ir.targets import retarget
from aporia.ir.unwritten import has_flags
from aporia.records import record
from aporia.source.sources import Sources
from aporia.source.spans import Span

SCHEMA = "aporia.eval/1"
# An operation's text is cut to this length; its span tells the rest.
_LONGEST_TEXT = 60


@record
class OperationValue:
    """One operation; in a loop, at the pass where it did most harm, or else the last."""

    text: str
    span: Span
    computed: str  # with its operands' values: "-1e9 + 1e9"
    operands: tuple[float, ...]
    value: float
    exact: float | None
    lost_digits: float  # by this operation itself
    spoils: bool  # it is the first to give NaN or infinity
    pass_number: int  # 0 outside loops


@record
class RuleValue:
    text: str
    span: Span
    status: Literal["holds", "fails", "untested"]


@record
class PointFailure:
    code: str
    message: str
    origin: Span
    blame: str
    notes: tuple[str, ...]


@record
class Evaluation:
    model: str
    path: str
    precision: str
    backend: str
    point: Point  # the inputs, then the outputs
    units: dict[str, str]  # of those
    excluded: bool  # by an `assume`; nothing is then judged
    values: tuple[Value, ...]
    operations: tuple[OperationValue, ...] = ()
    rules: tuple[RuleValue, ...] = ()
    failures: tuple[PointFailure, ...] = ()
    traces: tuple[TraceValues, ...] = ()
    notes: tuple[str, ...] = ()
    sources: Sources = field(default=Sources(""), repr=False)  # for rendering; not part of the JSON

    def to_dict(self) -> dict[str, Any]:
        return {"schema": SCHEMA} | {name: plain(value) for name, value in vars(self).items() if name != "sources"}


def read_assignments(texts: Sequence[str]) -> Point:
    """From words such as `x=1.5`. Raises `SettingsError`."""
    values: Point = {}
    for text in texts:
        name, _, written = (part.strip() for part in text.partition("="))
        if not name or not written:
            raise SettingsError(f"write each value as NAME=VALUE, with no space around the =, not {text!r}")
        if name in values:
            raise SettingsError(f"{name} is given twice")
        try:
            values[name] = float(written.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            if "," in written:
                advice = "write a decimal point, not a comma, and part the values with spaces"
            else:
                advice = "write a plain number, in the unit that the model declares"
            raise SettingsError(f"cannot read {text!r}: {advice}") from None
    return values


def evaluate(
    loaded: LoadedModel,
    given: Mapping[str, float],
    *,
    backend: str = "auto",
    device: str = "",
    target: Target = "strict",
    checkpoint: Checkpoint = keep_going,
) -> Evaluation:
    """With `auto`, the floats are those of a default campaign. Raises `SettingsError`."""
    model = retarget(loaded.model, loaded.arithmetic(target))
    point = _checked_point(model, given)
    try:
        observer = point_judge(model, backend, checkpoint, device)
    except BackendUnavailable as error:
        raise SettingsError(str(error)) from None
    executor = observer.ledger.instruments.executor
    runs = executor.execute(np.array([point], float), trace_room(model))
    names = _names(model)
    units = [spec.unit for spec in model.inputs] + [model.units[output.register] for output in model.outputs]
    is_excluded, is_cut_short = bool(runs.flags[0] & Flag.EXCLUDED), bool(runs.flags[0] & Flag.STEP_LIMIT)
    evaluation = Evaluation(
        model.name,
        loaded.path,
        model.precision,
        executor.name,
        {name: short(value, model.precision) for name, value in zip(names, point, strict=True)},
        dict(zip(names, units, strict=True)),
        is_excluded,
        values=(),
        sources=loaded.sources,
    )
    diagnoser = Diagnoser(observer, True, checkpoint)
    with np.errstate(all="ignore"):
        if is_cut_short or runs.steps[0] > LONGEST_RECORDING or executor.name == "opencl":
            evaluation = _from_runs(evaluation, model, runs)
        else:
            recording = diagnoser.recordings[point] = Recorder(model, executor.name, checkpoint).record(point)
            evaluation = _from_recording(evaluation, recording, loaded.model.register_count)
        if is_excluded:
            return replace(evaluation, notes=(*evaluation.notes, "an `assume` rules this point out: it is not judged"))
        tested = [not is_cut_short] * len(model.rules)
        if not is_cut_short and has_flags(model):  # a rule on an unwritten result is never reached
            tested = (instrument(model).rule_gauges(runs.gauges)[3, 0] == 1).tolist()
        rules = [
            RuleValue(rule.text, rule.span, "fails" if broken else "holds" if is_tested else "untested")
            for rule, broken, is_tested in zip(model.rules, runs.broken_at[0].tolist(), tested, strict=True)
        ]
        if model.outputs:
            rules += [RuleValue(relation.text, relation.span, "untested") for relation in model.relations]
            return replace(evaluation, rules=tuple(rules))
        witness = Witness(observer, observer.observe([point], jumps=True)[0])
        failures = _failures(diagnoser, witness, loaded.sources)
        return replace(evaluation, rules=(*rules, *_checks(observer, witness)), failures=failures)


def _names(model: Model) -> list[str]:
    return [spec.name for spec in model.inputs] + [output.name for output in model.outputs]


def _checked_point(model: Model, given: Mapping[str, float]) -> tuple[float, ...]:
    names = _names(model)
    for name in given:
        if name not in names:
            close = difflib.get_close_matches(name, names, 1)
            advice = f"did you mean {close[0]}?" if close else f"it takes {', '.join(names) or 'none'}"
            raise SettingsError(f"{model.name} has no input {name!r}; {advice}")
    if missing := [name for name in names if name not in given]:
        raise SettingsError(f"{model.name} needs a value for {', '.join(missing)}: write {missing[0]}=VALUE")
    for spec in model.inputs:
        if math.isnan(given[spec.name]):
            raise SettingsError(f"{spec.name} must be a number, not NaN")
    pinned = narrowed(model, {spec.name: (given[spec.name],) * 2 for spec in model.inputs})
    return (*(spec.lo for spec in pinned.inputs), *(given[output.name] for output in model.outputs))


def _from_recording(evaluation: Evaluation, recording: Recording, written: int) -> Evaluation:
    """Registers from `written` on are those that a target added."""
    model, operations = recording.model, []
    for operation in (each for each in walk(model.body) if isinstance(each, Operation)):
        if operation.target < written and (step := recording.step_of(operation)) and not step.is_truth:
            lost = min(max(math.log10(step.gain), 0.0), FORMATS[model.precision].digits)
            operations.append(
                OperationValue(
                    excerpt(evaluation.sources.lines(operation.span.file), operation.span, _LONGEST_TEXT),
                    operation.span,
                    spelled(step),
                    tuple(step.arguments),
                    step.value,
                    recording.exact_of(operation.target, step),
                    round(lost, 1),
                    step.non_finite_origin is step,
                    step.pass_number,
                )
            )
    traces = thinned_traces(model, watched_in(recording))
    return replace(evaluation, values=recording.values(), operations=tuple(operations), traces=traces)


def _from_runs(evaluation: Evaluation, model: Model, runs: Runs) -> Evaluation:
    if runs.flags[0] & Flag.STEP_LIMIT:
        return replace(evaluation, notes=(f"the run was cut short at the limit of {STEP_LIMIT:,} steps",))
    values = tuple(
        Value(result.name, model.units[result.register], result.span, value, None)
        for result, value in zip(model.results, runs.results[0].tolist(), strict=True)
    )
    note = f"the run takes {runs.steps[0]:,} steps; past {LONGEST_RECORDING:,}, only its results are shown"
    if evaluation.backend == "opencl":
        note = "a device shows only its results"
    return replace(evaluation, values=values, traces=thinned_traces(model, watched_in(runs)), notes=(note,))


def _checks(observer: Observer, witness: Witness) -> list[RuleValue]:
    checks = []
    for relation, column in zip(observer.model.relations, observer.causes.of_relations, strict=True):
        seen = observer.observations
        failed, held = seen.table.failed[witness.id, column], seen.held([column])[witness.id, 0]
        checks.append(RuleValue(relation.text, relation.span, "fails" if failed else "holds" if held else "untested"))
    return checks


def _failures(diagnoser: Diagnoser, witness: Witness, sources: Sources) -> tuple[PointFailure, ...]:
    """One for each origin."""
    observer, failures = witness.observer, dict[Span, PointFailure]()
    for column in np.flatnonzero(observer.observations.table.failed[witness.id]).tolist():
        cause = observer.causes.all[column]
        found = as_written(diagnoser.diagnose(cause, witness), observer.flow, sources)
        message = ": ".join(filter(None, [found.headline.replace(" can lose ", " loses "), found.reason]))
        notes = tuple(filter(None, [found.outcome, *found.notes]))
        failures.setdefault(found.origin, PointFailure(cause.code, message, found.origin, found.blame, notes))
    return tuple(failures.values())
