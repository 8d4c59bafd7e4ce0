"""Each format is read back as its consumers read it."""

import os
import re
import shlex
import sys
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import fromstring

import pytest
import yaml
from junitparser import Error, Failure, JUnitXml, Skipped
from sarif_pydantic import Sarif

from aporia.render.codes import CODES
from tests.outside.helpers import CLEAN, FAILING, OUTSIDE, ROOT, UNUSABLE, aporia, program, strict_json, write

AWKWARD = "a b,c:d%0A<é>&.ap"
PATHS = ["clean.ap", AWKWARD, "unusable.ap", "accepted.ap", "absent.ap"]


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    accepted = FAILING.replace("sqrt(x)", "sqrt(x)  # aporia: allow non-finite")
    for name, text in zip(PATHS, [CLEAN, FAILING, UNUSABLE, accepted], strict=False):
        write(tmp_path, name, text)


def printed(command, output, *arguments):
    return aporia(command, "--format", output, *arguments, *["--budget", 200] * (command == "run")).stdout


def origin():
    return strict_json(printed("run", "json", AWKWARD))["findings"][0]["origin"]


def github_commands(text):
    """As the runner reads them."""
    for line in text.splitlines():
        level, listed, message = re.fullmatch(r"::(\w+) (.*?)::(.*)", line).groups()
        properties = dict(pair.split("=", 1) for pair in listed.split(","))
        yield level, {name: unquote(value) for name, value in properties.items()}, unquote(message)


def test_sarif_places_each_result_and_leaves_out_an_accepted_one():
    text = printed("run", "sarif", *PATHS)
    (run,) = Sarif.model_validate_json(text).runs
    results = {unquote(each.locations[0].physical_location.artifact_location.uri): each for each in run.results}

    assert set(results) == set(PATHS[1:]) - {"accepted.ap"}
    assert {rule.id for rule in run.tool.driver.rules} == {each.rule_id for each in run.results}
    described = {rule.id: rule.short_description.text for rule in run.tool.driver.rules}
    assert described["non-finite"] == CODES["non-finite"].summary
    region = results[AWKWARD].locations[0].physical_location.region
    assert (region.start_line, region.start_column, region.end_line, region.end_column) == tuple(origin().values())
    assert results[AWKWARD].rule_id == "non-finite"


def test_a_file_that_is_named_twice_is_one_artifact_of_sarif():
    (run,) = Sarif.model_validate_json(printed("run", "sarif", AWKWARD, f"./{AWKWARD}")).runs
    assert (len(run.artifacts), len(run.results)) == (1, 1)


def test_junit_tells_a_finding_from_a_model_that_could_not_be_judged():
    document = JUnitXml.fromstring(printed("run", "junit", *PATHS).encode())
    kinds = {suite.name: {type(result) for case in suite for result in case.result} for suite in document}

    assert kinds == dict(zip(PATHS, [set(), {Failure}, {Error}, {Skipped}, {Error}], strict=True))
    assert [case.name for case in next(iter(document))] == ["no findings", "line 4: y > 0"]
    stated = document.tests, document.failures, document.errors, document.skipped
    document.update_statistics()
    assert stated == (document.tests, document.failures, document.errors, document.skipped)


def test_github_annotates_the_blamed_operation():
    commands = {
        properties["file"]: properties for _, properties, _ in github_commands(printed("run", "github", *PATHS))
    }

    assert set(commands) == {AWKWARD, "unusable.ap", "absent.ap"}
    assert [int(commands[AWKWARD][name]) for name in ("line", "col", "endLine", "endColumn")] == [*origin().values()]


def test_check_has_every_format(tmp_path):
    paths = [tmp_path / "clean.ap", tmp_path / "unusable.ap"]

    (run,) = Sarif.model_validate_json(printed("check", "sarif", *paths)).runs
    assert {each.locations[0].physical_location.artifact_location.uri for each in run.results} == {"unusable.ap"}
    assert [suite.errors > 0 for suite in JUnitXml.fromstring(printed("check", "junit", *paths).encode())] == [0, 1]
    assert {each["file"] for _, each, _ in github_commands(printed("check", "github", *paths))} == {"unusable.ap"}
    assert aporia("check", *paths, "--format", "sarif").exit_code == 3


def test_an_inconclusive_run_is_an_error_in_every_format():
    arguments = ["clean.ap", "--no-prove", "--require-proved"]

    (run,) = strict_json(printed("run", "sarif", *arguments))["runs"]
    assert run["results"][0]["ruleId"] == "inconclusive"
    assert all(
        run["tool"]["driver"]["rules"][0][key]["text"] for key in ("shortDescription", "fullDescription", "help")
    )
    assert JUnitXml.fromstring(printed("run", "junit", *arguments).encode()).errors == 1
    assert printed("run", "github", *arguments).startswith("::error ")


def test_the_words_of_outside_code_stay_text(tmp_path):
    words = "\x00\x1b[31m\n::warning::{0} [link](1) ]]> </error> 100%0A \ud800"
    failing = program(tmp_path, f"say(json.dumps({{'error': {words!a}}}))")
    arguments = [write(tmp_path, "m.ap", OUTSIDE), "--program", failing]

    ((level, _, message),) = github_commands(printed("run", "github", *arguments))
    assert level == "error" and "100%0A" in message and "\x1b" not in message
    ((case, *_),) = JUnitXml.fromstring(printed("run", "junit", *arguments).encode())
    assert "]]> </error>" in case.result[0].message
    (run,) = Sarif.model_validate_json(printed("run", "sarif", *arguments)).runs
    assert "{{0}} [link] (1)" in run.results[0].message.text
    assert not run.invocations[0].execution_successful


def test_each_pre_commit_hook_passes_a_good_model_and_stops_a_bad_one():
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())

    assert [hook["id"] for hook in hooks] == ["aporia-check", "aporia-fmt", "aporia-run"]
    for hook in hooks:
        _, *arguments = shlex.split(hook["entry"])
        assert re.search(hook["files"], "models/clean.ap") and not re.search(hook["files"], "clean.app")
        assert aporia(*arguments, "clean.ap").exit_code == 0
        assert aporia(*arguments, "unusable.ap").exit_code == 3


def test_a_finding_inside_an_installed_package_is_placed_at_the_users_call(tmp_path, monkeypatch):
    packages = tmp_path / "env" / "site-packages"
    packages.mkdir(parents=True)
    write(packages, "roots.py", "import math\n\n\ndef root(x):\n    return math.sqrt(x)\n")
    write(tmp_path, "steps.py", "import roots\n\n\ndef step(x):\n    y = x + 0\n    return 2 * roots.root(y)\n")
    write(tmp_path, "mine.py", "from steps import step\n# aporia: input x in [-1, 1]\ndef f(x):\n    return step(x)\n")
    monkeypatch.setenv("PYTHONPATH", str(packages))
    target = "mine.py", "--interpreter", sys.executable

    ((_, place, message),) = github_commands(printed("run", "github", *target))
    assert (place["file"], place["line"], place["col"]) == ("steps.py", "6", "16")
    assert "env/site-packages/roots.py:5:12" in message
    (result,) = strict_json(printed("run", "sarif", *target))["runs"][0]["results"]
    location = result["locations"][0]["physicalLocation"]
    assert (location["artifactLocation"]["uri"], location["region"]["startLine"]) == ("steps.py", 6)
    case = fromstring(printed("run", "junit", *target)).find(".//testcase[failure]")
    assert (case.get("file"), case.get("name")) == ("steps.py", "raised at 6:16")


def test_the_manuals_test_that_adds_no_package_fails_on_a_finding(tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "ci.md").read_text("utf-8")
    names = {}
    exec(re.search(r"## In pytest.*?```python\n(.*?)```", manual, re.DOTALL)[1], names)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "src").mkdir()
    write(tmp_path, "aporia.toml", "budget = 100")
    write(tmp_path / "src", "sums.py", "# aporia: input x in [-1, 1]\ndef f(x):\n    return 1 / x\n")
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        names["test_contracts"]()
