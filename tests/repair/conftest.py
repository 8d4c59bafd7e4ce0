import pytest


@pytest.fixture(autouse=True)
def small_campaigns(monkeypatch):
    monkeypatch.setattr("aporia.repair.trial.DEFAULT_BUDGET", 400)
