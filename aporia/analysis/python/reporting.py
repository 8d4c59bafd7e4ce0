"""What a report says of a Python function, beyond what it says of any model."""

from dataclasses import replace

from aporia.analysis.python.loaded import LoadedFunction
from aporia.analysis.report import Report
from aporia.source.sources import Sources


def with_function(report: Report, loaded: LoadedFunction, sources: Sources) -> Report:
    return replace(
        report, python=loaded.python, caveats=_caveats(loaded), other_sources=sources.others, imported=loaded.imported
    )


def _caveats(loaded: LoadedFunction) -> tuple[str, ...]:
    if loaded.real.failure:
        return ()
    if not loaded.python.lifted:
        accuracy = f"accuracy is judged against {loaded.twin.target}" if loaded.twin else "accuracy is not judged"
        return (f"not lifted: {loaded.python.reason}", f"as a black box, its {accuracy} and nothing is proved")
    return ("nothing is proved, as the real code may round a sum or a function in another way",) * loaded.is_reordered
