"""Localisation through `--program` against `--no-prove`, on the same rules: `python benchmarks/outside.py [SEEDS]`.

Each needle is searched twice at the default budget for outside code: as it is, without proofs; and with its `let`s
turned into `output`s that a child process computes, which hides every inner margin from the search.
"""

import json
import pickle
import re
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from aporia.execute.floats.scalar import ScalarExecutor


def serve(file: str) -> None:
    """The outside program: it answers with the results of a compiled model."""
    executor = ScalarExecutor(pickle.loads(Path(file).read_bytes()))
    for line in sys.stdin:
        results = executor.execute(np.array([json.loads(line)["x"]], float)).results[0]
        print(json.dumps({"y": results.tolist()}), flush=True)


def main(seeds: int) -> None:
    # Imported here, as the program would pay for them at each start.
    import aporia
    from aporia.analysis.load import load_text
    from aporia.analysis.settings import DEFAULT_OUTSIDE_BUDGET
    from aporia.bench.metrics import score
    from aporia.bench.needles import KINDS, generate

    totals: Counter[str] = Counter()
    print(f"{'localised, of ' + str(seeds):16} {'no-prove':>9} {'program':>9}")
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "model.pickle")
        program = shlex.join([sys.executable, __file__, "--serve", str(compiled)])
        for kind in KINDS:
            localised: Counter[str] = Counter()
            for seed in range(1, seeds + 1):
                needle = generate(kind, seed)
                source = re.sub(r"require (abs.*) > 1", r"let distance = \1\n  require distance > 1", needle.source)
                whole, hollow = load_text(source), load_text(re.sub(r"let (\w+) = .*", r"output \1", source))
                compiled.write_bytes(pickle.dumps(whole.model))
                options = {"budget": DEFAULT_OUTSIDE_BUDGET, "seed": seed, "prove": False, "minimise": False}
                reports = {
                    "no-prove": aporia.run(whole, **options),
                    "program": aporia.run(hollow, program=program, **options),
                }
                for way, report in reports.items():
                    assert report.complete, report.error
                    localised[way] += bool(score(report.to_dict(), needle.truth).localised)
            print(f"{kind:16} {localised['no-prove']:9} {localised['program']:9}", flush=True)
            totals += localised
    print(f"{'all ' + str(len(KINDS) * seeds):16} {totals['no-prove']:9} {totals['program']:9}")
    print(f"program over no-prove: {totals['program'] / totals['no-prove']:.2f} (target 1)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(sys.argv[2])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 3)
