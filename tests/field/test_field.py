"""Real bugs, with default settings: each is found and blamed on the right line, and its fix is quiet."""

import json
from pathlib import Path

import pytest

import aporia
from aporia.analysis.evaluate import evaluate

FIELD = Path(__file__).parents[2] / "examples" / "field"
CASES = {path.parent.name: json.loads(path.read_text(encoding="utf-8")) for path in sorted(FIELD.glob("*/expect.json"))}
RUNNABLE = [name for name, case in CASES.items() if not case["static"]]


def test_every_case_is_here_and_credited():
    credits = (FIELD / "README.md").read_text(encoding="utf-8")
    assert len(CASES) == 14
    assert all(case["source"] in credits for case in CASES.values())


@pytest.mark.parametrize("name", RUNNABLE)
def test_the_fault_is_found_and_blamed(name):
    case, loaded = CASES[name], aporia.load(FIELD / name / "faulty.ap")
    findings = [finding for finding in aporia.run(loaded).findings if finding.code in case["codes"]]
    assert findings
    blamed = [finding for finding in findings if finding.origin.line in case["lines"]]
    assert blamed
    assert evaluate(loaded, blamed[0].witness).failures


@pytest.mark.parametrize("name", sorted(CASES.keys() - RUNNABLE))
def test_the_static_fault_is_refused(name):
    with pytest.raises(aporia.ModelError) as refusal:
        aporia.load(FIELD / name / "faulty.ap")
    assert {each.span.line for each in refusal.value.diagnostics} & set(CASES[name]["lines"])


@pytest.mark.parametrize("name", CASES)
def test_the_fix_is_quiet(name):
    assert [finding.message for finding in aporia.run(FIELD / name / "fixed.ap").findings] == []
