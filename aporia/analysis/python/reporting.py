"""What a report says of a Python function, beyond what it says of any model."""

from dataclasses import replace

from aporia.analysis.python.confirming import Confirmer
from aporia.analysis.python.loaded import LoadedFunction
from aporia.analysis.report import Report


def with_function(report: Report, loaded: LoadedFunction, confirmer: Confirmer) -> Report:
    return replace(
        report,
        python=loaded.python,
        caveats=_caveats(loaded, confirmer),
        spared=tuple(map(confirmer.with_real_value, report.spared)),
        other_sources=confirmer.files.sources.others,
        imported=loaded.imported,
    )


def _caveats(loaded: LoadedFunction, confirmer: Confirmer) -> tuple[str, ...]:
    if loaded.real.failure:
        return ()
    if not loaded.python.lifted:
        accuracy = f"accuracy is judged against {loaded.twin.target}" if loaded.twin else "accuracy is not judged"
        return (f"not lifted: {loaded.python.reason}", f"as a black box, its {accuracy} and nothing is proved")
    return tuple(f"nothing is proved, as {doubt.reason}" for doubt in confirmer.doubts if doubt.boxes is None)
