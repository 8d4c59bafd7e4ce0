"""Fuzzes the reader of an outside program's answers: `python fuzz/answers.py -max_total_time=60`.

Any line must be refused with a cause of one short line, or give an answer that survives being written and read again.
"""

import sys

import atheris

with atheris.instrument_imports(include=["aporia.execute.external"]):
    from aporia.outside.answers import STEPS_LIMIT, ProgramFailed, read_answer, write_answer

OUTPUTS = ("a", "b")
# Random bytes are rarely JSON, so half of the inputs are decoded as an object of these.
KEYS = ("y", "y", "steps", "error", "raised", "note")
LEAVES = ("0", "-0", "1.5", "1e999", "9" * 400, "NaN", '"NaN"', '"-Infinity"', '"\\ud800\\n"', '""', "null", "true")


def value(data: atheris.FuzzedDataProvider, depth: int) -> str:
    kind = data.ConsumeIntInRange(0, 3) if depth else 0
    if kind < 2:
        return data.PickValueInList(list(LEAVES))
    if kind == 2:
        return f"[{','.join(value(data, depth - 1) for _ in range(data.ConsumeIntInRange(0, 3)))}]"
    return fields(data, depth - 1)


def fields(data: atheris.FuzzedDataProvider, depth: int) -> str:
    pairs = (f'"{data.PickValueInList(list(KEYS))}":{value(data, depth)}' for _ in range(data.ConsumeIntInRange(0, 3)))
    return f"{{{','.join(pairs)}}}"


def test_one_input(raw: bytes) -> None:
    data = atheris.FuzzedDataProvider(raw)
    line = fields(data, 3).encode() if data.ConsumeBool() else data.ConsumeBytes(len(raw))
    try:
        answer = read_answer(line, OUTPUTS)
    except ProgramFailed as error:
        assert len(str(error).splitlines()) == 1 and len(str(error).encode()) < 3000
        return
    assert 0 <= answer.steps <= STEPS_LIMIT
    assert answer.raised.encode() or [type(each) for each in answer.values] == [float] * len(OUTPUTS)
    assert repr(read_answer(write_answer(answer), OUTPUTS).values) == repr(answer.values)


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
