import math
import re

import pytest

from aporia.outside.answers import Answer, ProgramFailed, read_answer
from tests.outside.helpers import OUTSIDE, aporia, assert_all_end, noted, program, strict_json, write


def run(folder, body, *flags, model=OUTSIDE):
    command = program(folder, body)
    result = aporia("run", write(folder, "m.ap", model), "--program", command, "--json", "--budget", 120, *flags)
    return result, strict_json(result.stdout)


def test_one_child_answers_the_whole_campaign_and_nothing_is_proved(tmp_path):
    result, report = run(tmp_path, "for _, (x,) in requests(): say(json.dumps({'y': [x], 'steps': 1000}))")

    assert result.exit_code == 1
    assert report["complete"] and report["config"]["backend"] == "external"
    assert [finding["code"] for finding in report["findings"]] == ["rule-violated"]
    assert report["volume"]["suspicious"] == pytest.approx(0.25, abs=0.01)
    assert report["volume"]["proved"] == 0
    assert report["silent_channels"] == ["numerical", "differential"]
    assert report["cost"]["instruction_steps"] >= 1000 * report["cost"]["evaluations"]
    assert len(noted(tmp_path)) == 1
    assert_all_end(noted(tmp_path))


MISBEHAVIOURS = {
    "exits": ("sys.exit('out of licences')", "exited with status 1, saying: out of licences"),
    "exits quietly": ("sys.exit(0)", "exited with status 0"),
    "is killed": ("os.kill(os.getpid(), 9)", "was ended by a signal"),
    "hangs": ("time.sleep(60)", "gave no answer in 1500 ms"),
    "closes its output": ("os.close(1); time.sleep(60)", "closed its standard output"),
    "prints a banner": ("say('Solver v2'); answer(x)", "printed 'Solver v2', which is not a JSON object"),
    "prints bytes": ("os.write(1, b'\\xff\\x1b[2J\\n')", "not a JSON object"),
    "floods one line": ("\n        while True: os.write(1, b'0' * 65536)", "flooded its output"),
    "floods answers": ("\n        while True: answer(x)", "unasked"),
    "answers twice": ("answer(x); answer(x)", "unasked"),
    "miscounts": ("answer(x, x)", "answered 2 values, but the model declares 1: y"),
    "reports an error": ("say(json.dumps({'error': 'no mesh'}))", "reported an error: no mesh"),
}


@pytest.mark.parametrize(("act", "cause"), MISBEHAVIOURS.values(), ids=MISBEHAVIOURS)
def test_misbehaviour_gives_status_4_the_cause_and_what_was_learnt(tmp_path, act, cause):
    body = f"""
note(subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"], stdout=subprocess.DEVNULL).pid)
for number, (x,) in requests():
    if number != 50: answer(x)
    else: {act}
"""
    result, report = run(tmp_path, body, "--timeout", 1500)

    assert result.exit_code == 4
    assert (report["complete"], report["stop"]) == (False, "program-failed")
    assert cause in report["error"] and cause in result.stderr
    assert report["cost"]["evaluations"] > 0 and report["findings"]
    assert len(noted(tmp_path)) == 2
    assert_all_end(noted(tmp_path))


def test_an_exit_is_noticed_while_a_descendant_holds_the_pipe(tmp_path):
    body = "note(subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)']).pid); sys.exit(7)"
    _, report = run(tmp_path, body, "--timeout", 60_000)

    assert "exited with status 7" in report["error"]
    assert_all_end(noted(tmp_path))


def test_a_program_that_outstays_its_input_is_stopped_with_a_descendant_that_left_its_group(tmp_path):
    body = """
    note(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True).pid)
    for _ in requests(): answer(0)
    say("goodbye")
    time.sleep(60)
    """
    result, _ = run(tmp_path, body)

    assert result.exit_code == 0
    assert_all_end(noted(tmp_path))


def test_an_answer_left_over_at_the_end_spoils_a_clean_run(tmp_path):
    result, report = run(tmp_path, "for _ in requests(): answer(0)\nanswer(0)")

    assert (result.exit_code, report["verdict"]) == (4, "inconclusive")


def test_a_missing_program_is_named(tmp_path):
    result = aporia("run", write(tmp_path, "m.ap", OUTSIDE), "--program", tmp_path / "absent")

    assert result.exit_code == 4
    assert "could not be started" in result.stderr and "absent" in result.stderr


def test_a_log_reaches_standard_error_up_to_a_limit(tmp_path):
    result, _ = run(tmp_path, "for _ in requests(): print('meshing', '.' * 50_000, file=sys.stderr); answer(0)")

    assert result.exit_code == 0
    assert result.stderr.startswith("meshing") and len(result.stderr) < 2_000_000


def test_a_request_that_the_time_limit_cuts_short_is_not_paired_with_a_later_point(tmp_path):
    body = """
    is_first = len(open(__file__ + ".pids").read().split()) == 1
    for number, (x,) in requests():
        if is_first and number == 30: time.sleep(60)
        answer(x)
    """
    result, report = run(tmp_path, body, "--time", 2, "--timeout", 60_000)

    assert (result.exit_code, report["stop"]) == (1, "time")
    assert report["findings"][0]["witness"]["x"] >= 0.75
    assert_all_end(noted(tmp_path))


def test_a_program_may_mark_one_point_as_failed(tmp_path):
    body = "for _, (x,) in requests(): say(json.dumps({'raised': 'diverged'} if x > 0.5 else {'y': [x]}))"
    result, report = run(tmp_path, body)

    assert result.exit_code == 1
    assert [finding["code"] for finding in report["findings"]] == ["raised"]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (b'{"y": [1, 2.5e-3]}\n', (1.0, 0.0025)),
        (b'\xef\xbb\xbf {"y":["Infinity","-Infinity"], "error": null, "note": 1}\r\n', (math.inf, -math.inf)),
        (b'{"y": [Infinity, 1' + b"0" * 5000 + b"]}", (math.inf, math.inf)),
    ],
)
def test_answers_as_programs_write_them(line, values):
    assert read_answer(line, ("a", "b")) == Answer(values)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"\n", "not a JSON object"),
        (b"[1]", "not a JSON object"),
        (b"[" * 100_000, "not a JSON object"),
        (b'{"y": [nan]}', '"NaN"'),
        (b'{"y": [null]}', "null for a"),
        (b'{"y": [true]}', "true for a"),
        (b'{"y": ["1"]}', "not a number"),
        (b'{"y": 1}', 'no list "y"'),
        (b'{"y": [1], "steps": -1}', "steps"),
        (b'{"y": [1], "steps": 1e300}', "steps"),
    ],
)
def test_a_malformed_answer_names_its_fault(line, cause):
    with pytest.raises(ProgramFailed, match=re.escape(cause)):
        read_answer(line, ("a",))
