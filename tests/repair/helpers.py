from aporia.analysis.load import load_text
from aporia.execute.executor import keep_going
from aporia.findings.finding import Finding
from aporia.repair.proposals import propose
from aporia.repair.source import Source
from aporia.source.edits import apply_edits


def proposed(text):
    """The text after each proposal for the result `y`, before any trial."""
    source = Source(load_text(text))
    span = next(each.span for each in source.loaded.model.variables if each.name == "y")
    finding = Finding("inaccurate", "", span, span, {}, {}, 1.0, ())
    return [(each, apply_edits(text, source.fix([each]).edits)) for each in propose(source, finding, keep_going)]
