"""Fuzzes the FPCore importer: `python fuzz/fpcore.py -max_total_time=60`.

Any text must be refused with a cause or translated, and the compiler must be able to read every translation.
"""

import sys

import atheris

with atheris.instrument_imports(include=["aporia.frontends.fpcore"]):
    from aporia.frontends.fpcore.model import GivenRanges, translate
    from aporia.frontends.fpcore.reader import FPCoreError, read

from aporia.analysis.load import ModelError, load_text

# Random bytes rarely spell a keyword, so half of the inputs are decoded as a tree of these.
HEADS = "+ - * / pow < <= > == != and or not if ! array digits fabs fmax fmod sqrt isnan cast f"
LEAVES = "x y x y 0 1 -2.5 1e999 3/4 0x1p-3 PI NAN TRUE :precision binary32 integer"
# The compiler may refuse a range that is empty in binary32, or a model past a limit, but never its grammar or names.
FAIR_REFUSALS = ("limit", "domain")


def tree(data: atheris.FuzzedDataProvider, depth: int) -> str:
    def parts(count: int) -> str:
        return " ".join(tree(data, depth - 1) for _ in range(count))

    kind = data.ConsumeIntInRange(0, 7) if depth else 0
    star = "*" * data.ConsumeBool()
    if kind < 3:
        return data.PickValueInList(LEAVES.split())
    if kind == 3:
        return f"(let{star} ([x {parts(1)}] [y {parts(1)}]) {parts(1)})"
    if kind == 4:
        return f"(while{star} (< {parts(2)}) ([x {parts(2)}] [y {parts(2)}]) {parts(1)})"
    return f"({data.PickValueInList(HEADS.split())} {parts(data.ConsumeIntInRange(0, 3))})"


def test_one_input(raw: bytes) -> None:
    data = atheris.FuzzedDataProvider(raw)
    if data.ConsumeBool():
        text = f"(FPCore f (x) {tree(data, 2)}) (FPCore (x y) :pre (and {tree(data, 3)}) {tree(data, 5)})"
    else:
        text = f"(FPCore {data.ConsumeUnicodeNoSurrogates(len(raw))})"
    try:
        benchmarks = read(text)
    except FPCoreError:
        return
    for translation in translate(benchmarks, GivenRanges(default=(-10.0, 10.0))):
        try:
            if not translation.skipped:
                load_text(translation.source)
        except ModelError as error:
            if any(each.severity == "error" and each.code not in FAIR_REFUSALS for each in error.diagnostics):
                raise AssertionError(f"{text}\n{translation.source}") from error


if __name__ == "__main__":
    atheris.Setup(sys.argv, test_one_input)
    atheris.Fuzz()
