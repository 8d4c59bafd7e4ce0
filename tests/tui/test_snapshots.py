"""Pictures of fixed reports. After a deliberate change, look at them and pass `--snapshot-update`."""

from pathlib import Path

import pytest

from aporia.bench.metrics import Score
from aporia.bench.results import Plan, Row, collect
from tests.render import reports
from tests.tui.helpers import LARGE, SMALL, ScriptedWorker, app_for, save, see


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    save(tmp_path, root=reports.ROOT, spring=reports.SPRING, typo="model typo {\n  let y = 2 [m] + 3 [s]\n}\n")


def picture(snap_compare, path, size, *steps):
    """Each step is a list of keys, and a text to wait for after them."""

    async def drive(pilot):
        for keys, text in steps:
            await pilot.press(*keys)
            await see(pilot, text)

    app = app_for(Path(path), ScriptedWorker(reports.root(), reports.spring()))
    return snap_compare(app, terminal_size=size, run_before=drive)


def test_every_pane_in_a_large_terminal(snap_compare):
    assert picture(snap_compare, ".", LARGE, ([], "error"), (["R", "down"], "worst case"))


@pytest.mark.parametrize(
    ("path", "keys", "text"),
    [
        pytest.param("root.ap", [], "log scale", id="strip"),
        pytest.param("spring.ap", ["2", "w"], "zoomed", id="needle"),
        pytest.param("spring.ap", ["tab"], "120 passes", id="details"),
        pytest.param("spring.ap", ["shift+tab"], "evaluations", id="budget"),
        pytest.param("spring.ap", ["?"], "Command palette", id="keys"),
    ],
)
def test_a_page_in_a_small_terminal(snap_compare, path, keys, text):
    assert picture(snap_compare, path, SMALL, ([], "suspicious"), (keys, text))


def test_the_bench_ladder(snap_compare):
    plan = Plan(corpus="c", strategies=("adaptive", "random"), budgets=(40, 80, 160, 320), seeds=(1, 2))

    def score(entry, strategy, budget, seed):
        cost = {"volume": {"trusted": 1.0}, "findings": 0, "evaluations": budget, "enclosures": 0}
        cost |= {"instruction_steps": budget, "minimised_executions": (), "verified": 0}
        if entry.startswith("control"):
            return Score(**cost, clean=strategy == "adaptive" or budget < 320)
        effort = budget * seed * (4 if strategy == "adaptive" else 1) // (4 if "needle" in entry else 1)
        return Score(**cost, detected=effort >= 80, localised=effort >= 320, overlap=min(effort / 1000, 1.0))

    rows = [
        Row(
            entry=entry,
            strategy=name,
            seed=seed,
            budget=budget,
            score=score(entry, name, budget, seed),
            wall_seconds=1.0,
        )
        for entry in ("analytic/[bold]root", "narrow/needle", "control/sound")
        for name in plan.strategies
        for budget in plan.budgets
        for seed in plan.seeds
    ]
    Path("bench-results").mkdir()
    Path("bench-results/run.json").write_text(collect(plan, [], rows).model_dump_json(by_alias=True))
    steps = ([], "suspicious"), (["b"], "run.json"), (["enter"], "analytic/[bold]root  ")
    assert picture(snap_compare, "root.ap", SMALL, *steps)
