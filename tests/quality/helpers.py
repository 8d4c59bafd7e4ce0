from aporia.analysis.load import load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.bench.metrics import score


def scored(entry, **settings):
    """One campaign on a corpus entry or a needle, against its truth."""
    report = analyse(load_text(entry.source), Settings(minimise=False, target=entry.truth.target, **settings)).report
    return score(report.to_dict(), entry.truth)
