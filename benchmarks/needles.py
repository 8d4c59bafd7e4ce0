"""The adaptive search on generated needles: a new model of each kind for each of ten seeds, at budget 640.

python benchmarks/needles.py
"""

from statistics import fmean

from aporia.analysis.load import load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.bench.metrics import score
from aporia.bench.needles import KINDS, generate

SEEDS = range(1, 11)
BUDGET = 640


def scored(kind, seed):
    needle = generate(kind, seed)
    report = analyse(load_text(needle.source), Settings(budget=BUDGET, seed=seed, minimise=False)).report
    return score(report.to_dict(), needle.truth)


def row(name, scores):
    overlaps, trust = [each.overlap for each in scores], [each.false_trust for each in scores]
    print(
        f"{name:22} detected {sum(each.detected for each in scores)},"
        f" localised {sum(each.localised for each in scores)}"
        f" of {len(scores)}; overlap {fmean(overlaps):.3f}, least {min(overlaps):.2f};"
        f" false trust {fmean(trust):.4f}, most {max(trust):.3f};"
        f" unknown {fmean(each.volume['unknown'] for each in scores):.4f};"
        f" false proofs {sum(each.false_proof for each in scores)}",
        flush=True,
    )


def main():
    everything = []
    for kind in KINDS:
        row(kind, scores := [scored(kind, seed) for seed in SEEDS])
        everything += scores
    row("all", everything)


if __name__ == "__main__":
    main()
