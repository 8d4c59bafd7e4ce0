from aporia.analysis.evaluate import evaluate
from aporia.analysis.load import load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.evidence.equip import equip
from aporia.execute.executor import keep_going
from aporia.findings.blame.by_cause import Diagnoser
from aporia.findings.faults import find_faults
from aporia.source.spans import split_lines


def model(body):
    return load_text(f"model m {{\n{body}\n}}\n")


def analysed(body, budget=640, **settings):
    return analyse(model(body), Settings(budget=budget, backend="batch", **settings))


def findings(body, **settings):
    return analysed(body, **settings).report.findings


def text_at(loaded, span):
    line = split_lines(loaded.text)[span.line - 1]
    return line[span.column - 1 : span.end_column - 1 if span.line == span.end_line else None]


def failure_at(body, **point):
    """The first failure at a chosen point, and the text that it blames."""
    loaded = model(body)
    failure = evaluate(loaded, point, backend="batch").failures[0]
    return failure, text_at(loaded, failure.origin)


def fault_at(body, *point):
    """The first fault that a chosen point shows."""
    observer = equip(model(body).model, 100)
    observer.observe([point])
    return find_faults(observer, Diagnoser(observer, True, keep_going))[0]
