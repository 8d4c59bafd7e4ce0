import json
import subprocess
import sys

import pytest

from aporia.execute import backends
from aporia.execute.backends import BackendUnavailable, choose_executor
from aporia.execute.native.executor import NativeExecutor, compile_kernel
from aporia.execute.selector.prediction import ARTIFACT_FORMAT, ARTIFACT_VARIABLE, PROFILES
from tests.execute.helpers import model_of


def looping(header):
    return model_of("input a in [1, 2]", "state x = a", f"loop {header} {{ advance x = 0.5 * (x + a / x) }}")


def chosen(model, backend="auto"):
    return choose_executor(model, backend, lanes=100, rounds=60).name


def artifact(prices):
    return json.dumps({"format": ARTIFACT_FORMAT, "profiles": dict.fromkeys(PROFILES, prices)})


@pytest.mark.parametrize(
    ("header", "engine"),
    [
        ("5", "batch"),
        ("10000", "native"),
        ("10000 * a", "native"),
        ("100000 until abs(x * x - a) < 1e-9", "batch"),
        ("100000 until x < 0", "native"),
    ],
)
def test_auto_follows_the_passes_that_a_loop_really_makes(header, engine):
    assert chosen(looping(header)) == engine


def test_a_formula_never_imports_llvmlite():
    script = """
import sys
from aporia.execute.backends import choose_executor
from aporia.frontends.ap.semantics.compile import compile_source
model = compile_source("model m { input x in [0, 1]; let y = sqrt(x) }").model
print(choose_executor(model, "auto", lanes=10**9, rounds=10**9).name, "llvmlite" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "batch False\n"


def test_one_model_is_compiled_once_wherever_its_lines_stand():
    compile_kernel.cache_clear()
    NativeExecutor(looping("7"))
    NativeExecutor(looping("  7"))
    assert compile_kernel.cache_info().misses == 1


@pytest.mark.parametrize("fault", ["extra `native`", "could not compile"])
def test_without_native_auto_goes_on_and_says_so_once(fault, monkeypatch, caplog):
    if fault == "could not compile":
        monkeypatch.setattr("aporia.execute.native.executor.kernel_source", lambda plan: "not LLVM")
    else:
        monkeypatch.setitem(sys.modules, "aporia.execute.native.executor", None)
    backends._say_once.cache_clear()
    assert [chosen(looping("10000")), chosen(looping("20000"))] == ["batch", "batch"]
    assert len(caplog.records) == 1 and fault in caplog.text
    with pytest.raises(BackendUnavailable, match=fault):
        chosen(looping("5"), "native")


def test_a_user_s_artifact_decides(monkeypatch, tmp_path):
    (path := tmp_path / "mine.json").write_text(artifact({"batch": {"start": 2}, "scalar": {"start": 1}}), "utf-8-sig")
    monkeypatch.setenv(ARTIFACT_VARIABLE, str(path))
    assert chosen(looping("10000")) == "scalar"


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "[]",
        '{"format": "aporia-selector/1"}',
        artifact({"native": {"start": 1}}),
        artifact({"batch": {"unheard_of": 1}}),
        artifact({"batch": {"start": "1"}}),
        artifact({"batch": {"start": float("nan")}}),
    ],
)
def test_a_damaged_artifact_is_named(text, monkeypatch, tmp_path):
    if text is not None:
        (tmp_path / "mine.json").write_text(text)
    monkeypatch.setenv(ARTIFACT_VARIABLE, str(tmp_path / "mine.json"))
    with pytest.raises(BackendUnavailable, match=rf"{ARTIFACT_VARIABLE}: .*mine\.json"):
        chosen(looping("5"))
