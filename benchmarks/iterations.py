"""The share of the domain that a default campaign proves, on twelve correct iterations from textbooks.

The rules for loops were tuned on one half. The other half was written at the same time, and held out.
"""

import statistics
import time
from pathlib import Path

import aporia


def main() -> None:
    for half in ("tuned", "held-out"):
        shares = []
        for path in sorted((Path(__file__).parent / "iterations" / half).glob("*.ap")):
            start = time.process_time()
            report = aporia.run(path)
            shares.append(report.volume.proved)
            print(
                f"{path.stem:14} {report.verdict:12} {shares[-1]:6.1%} {time.process_time() - start:5.1f} s", flush=True
            )
        print(f"{half}: {statistics.mean(shares):.1%} on average\n")


if __name__ == "__main__":
    main()
