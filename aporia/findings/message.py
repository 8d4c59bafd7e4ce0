"""Puts a finding's message and notes together."""

import numpy as np

from aporia.findings.blame.by_cause import subject_name, subject_of
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.faults import Fault
from aporia.findings.model_text import listed, point_text, range_text
from aporia.findings.region.describe import Region
from aporia.findings.witnesses import Witness
from aporia.ir.elements import arrays_by_element
from aporia.ir.model import Model
from aporia.source.sources import Sources

_EFFECTS = {"non-finite": "NaN or infinite", "inaccurate": "inaccurate", "anomaly": "erratic"}
# A box on more inputs than this says less than it takes to read.
_MOST_SIDES = 3


def message(fault: Fault, diagnosis: Diagnosis, region: Region, sources: Sources) -> str:
    # "Can lose" already says that not every point does.
    hedge = region.hedge if diagnosis.digits is None else ""
    headline = " ".join(filter(None, [_headline(fault, diagnosis, sources), hedge, region.phrase]))
    return f"{headline}: {diagnosis.reason}" if diagnosis.reason else headline


def notes(fault: Fault, witness: Witness, diagnosis: Diagnosis, region: Region) -> tuple[str, ...]:
    model, causes = witness.observer.model, witness.observer.causes.all
    place = f"at {point_text(model, witness.point)}" if model.inputs else ""
    found = [": ".join(filter(None, [place, diagnosis.outcome])), *diagnosis.notes, region.figures]
    if lines := sorted({span.line for span in fault.copies if span.file == diagnosis.origin.file}):
        others = [str(line) for line in lines if line != diagnosis.origin.line]
        place = f"on {'lines' if len(others) > 1 else 'line'} {listed(others)}" if others else "beside it"
        found.append(f"the same happens {place}")
    if region.is_restated and 0 < len(region.box) <= _MOST_SIDES:
        sides = [
            range_text(spec, *region.box[spec.name], model.precision)
            for spec in model.inputs
            if spec.name in region.box
        ]
        found.append(f"every failing run has {listed(sides)}")
    if fault.has_derivative is not None:
        found.append(f"the true derivative there is {'ordinary' if fault.has_derivative else 'undefined or huge'}")
    if region.rim:
        found.append(f"some runs fail further out, with {region.rim}")
    effects: dict[str, list[str]] = {}
    for cause in (causes[column] for column in fault.folded if column not in fault.columns):
        if cause.gradient:
            continue
        if cause.kind in ("rule", "relation"):
            effects.setdefault("it also breaks {}", []).append(f"`{subject_of(model, cause)}`")
        elif cause.kind == "loop":
            effects.setdefault("it also keeps {} from converging", []).append(f"the loop on line {cause.span.line}")
        else:
            effects.setdefault(f"it also makes {{}} {_EFFECTS[cause.kind]}", []).append(model.results[cause.index].name)
    found += [form.format(listed(_by_array(model, names))) for form, names in effects.items()]
    return tuple(filter(None, found))


def _headline(fault: Fault, diagnosis: Diagnosis, sources: Sources) -> str:
    observer = fault.signature.observer
    if fault.is_one_part and diagnosis.part:
        return f"{' '.join(sources.text_at(diagnosis.part).split())} fails"
    causes = [observer.causes.all[column] for column in fault.columns]
    subject = listed(_by_array(observer.model, [subject_name(observer.model, cause) for cause in causes]), "or")
    if fault.cause.kind == "non-finite":
        failing = observer.observations.table.results[: len(fault.failing)][fault.failing]
        values = failing[:, [cause.index for cause in causes]]
        kinds = [word for word, test in (("NaN", np.isnan), ("infinite", np.isinf)) if test(values).any()]
        return f"{subject} is {' or '.join(kinds)}"
    return diagnosis.headline.replace(diagnosis.subject, subject, 1)


def _by_array(model: Model, names: list[str]) -> list[str]:
    """Several elements of an array go by its name."""
    by_element = arrays_by_element(model)
    arrays = [by_element.get(name) for name in names]
    return list(
        dict.fromkeys(
            array if array and arrays.count(array) > 1 else name for name, array in zip(names, arrays, strict=True)
        )
    )
