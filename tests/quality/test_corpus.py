"""The bundled corpus: its truth holds, its controls are clean, and its faults are found."""

import json
from pathlib import Path

import pytest

from aporia.analysis.load import ModelError, load_text
from aporia.bench.corpus import read_corpus
from aporia.bench.verify import verify
from aporia.search import campaign
from aporia.search.contradiction.continuation import Continuation
from aporia.search.contradiction.scatter import ScatterTests
from aporia.search.sensitivity.perturbation import Perturbation
from tests.quality.helpers import scored

# The checkout's own folder: the installed copy may be older.
FOLDER = Path(__file__).parents[2] / "corpus"
ENTRIES = read_corpus(FOLDER)


def each(condition):
    return pytest.mark.parametrize("entry", list(filter(condition, ENTRIES)), ids=lambda entry: entry.name)


def test_the_registry_states_the_faults_that_are_covered():
    registry = json.loads((FOLDER / "registry.json").read_text(encoding="utf-8"))
    assert set(registry["fault_classes_covered"]) == {entry.truth.fault for entry in ENTRIES} - {"none"}


@each(lambda entry: True)
def test_the_truth_holds(entry):
    assert entry.truth.derivation
    assert verify(entry) == []


@each(lambda entry: entry.truth.static)
def test_a_static_entry_is_refused_for_its_units(entry):
    with pytest.raises(ModelError) as refusal:
        load_text(entry.source)
    assert all(diagnostic.code.startswith("unit") for diagnostic in refusal.value.diagnostics)


@each(lambda entry: entry.truth.control)
def test_a_control_is_clean(entry):
    assert scored(entry, budget=80, seed=2).clean
    assert scored(entry, budget=640).clean


@each(lambda entry: entry.truth.regions)
def test_a_fault_is_detected_and_not_trusted(entry):
    score = scored(entry, budget=640)
    assert (score.detected, score.false_proof) == (True, False)
    assert entry.truth.degenerate or score.false_trust <= 0.05


@each(lambda entry: entry.name.startswith("anomaly/"))
def test_an_anomaly_needs_both_of_its_channels(entry):
    assert not scored(entry, budget=640, ablate=("numerical", "differential")).detected
    assert not scored(entry, budget=640, ablate=("sensitivity", "behavioral")).detected


@pytest.mark.parametrize(
    ("name", "part"), [("warm_bath", Continuation), ("tare_round_trip", ScatterTests), ("whole_steps", Perturbation)]
)
def test_an_elusive_fault_is_trusted_without_its_part_of_the_search(name, part, monkeypatch):
    (entry,) = [entry for entry in ENTRIES if entry.name == f"elusive/{name}"]

    def false_trust():
        return sum(scored(entry, budget=1500, prove=False, seed=seed).false_trust for seed in range(1, 6)) / 5

    with_it = false_trust()
    monkeypatch.setattr(part, "next_task", lambda *_: None)
    if part is Continuation:
        monkeypatch.setattr(campaign, "threats", lambda *_: [])
    assert with_it < 0.01 and false_trust() > 0.1
