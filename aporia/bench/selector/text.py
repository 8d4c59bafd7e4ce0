"""The selector's reports as plain text."""

from collections.abc import Mapping, Sequence

from aporia.bench.selector.failures import KINDS
from aporia.bench.selector.inspection import FeatureReport
from aporia.bench.selector.policies import Regret
from aporia.bench.tables import table
from aporia.execute.selector.workload import FEATURES
from aporia.render.diagnostics import printable


def regrets_text(heading: str, regrets: Mapping[str, Regret]) -> str:
    rows = [
        (name, f"{regret.mean_ratio:.3f}", f"{regret.p99_ratio:.2f}", f"{regret.worst_ratio:.2f}", str(regret.misses))
        for name, regret in regrets.items()
    ]
    return table([(heading, "mean", "99th percentile", "worst", "misses"), *rows])


def features_text(profile: str, reports: Sequence[FeatureReport]) -> str:
    rows = [
        (
            report.name,
            *(f"{share:.0%}" for share in report.importance.values()),
            f"{report.mean_ratio_without:.3f}",
            "yes" if report.stable else "no",
            "yes" if report.informative else "no",
            FEATURES[report.name],
        )
        for report in reports
    ]
    return table([(profile, *reports[0].importance, "without it", "stable", "informative", "counts"), *rows])


def failures_text(failures: Mapping[str, Sequence[str]]) -> str:
    lines = []
    for kind, entries in failures.items():
        lines.append(f"  {KINDS[kind]}: {len(entries)}")
        lines += [f"    {printable(entry)}" for entry in entries]
    return "\n".join(lines)
