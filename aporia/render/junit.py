"""JUnit XML: a suite for each model, and a case for each of its rules and errors."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from aporia.render import phrases
from aporia.render.diagnostics import printable
from aporia.render.remarks import FileRemarks, Remark
from aporia.source.spans import Span

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(files: Iterable[FileRemarks]) -> str:
    root = Element("testsuites", name="aporia")
    root.extend([_suite(file) for file in files])
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _COUNTED.items()}
    indent(root)
    # In ASCII it means the same whatever encoding standard output has.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _suite(file: FileRemarks) -> Element:
    """All text passes through `printable`, as XML has no way to write most control characters."""
    path = printable(file.path)
    function = printable(file.report.model) if file.report and file.report.function else ""
    # A file of functions may have many contracts.
    suite = Element("testsuite", name=f"{path}:{function}" if function else path)

    def case(name: str, span: Span | None = None) -> Element:
        own = printable(file.path_at(span))
        return SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name), file=own)

    errors = [remark for remark in file.remarks if remark.severity == "error"]
    for remark in errors:
        kind = "skipped" if remark.is_accepted else "failure" if remark.is_finding else "error"
        name = f"{remark.code} at {remark.span.line}:{remark.span.column}" if remark.span else remark.code
        outcome = SubElement(case(name, remark.span), kind, message=printable(remark.message), type=remark.code)
        outcome.text = "\n".join(_lines(file, remark))
    if all(remark.is_accepted for remark in errors):
        ranges = f" for {phrases.narrowing(file.report)}" if file.report and file.report.config.ranges else ""
        case(f"no findings{ranges}" if file.report else "check")
    for rule in file.report.rules if file.report else ():
        if rule.status != "fails":
            element = case(f"line {rule.span.line}: {rule.text}")
            if rule.status == "untested":
                SubElement(element, "skipped", message="no run tested it")

    log = [line for remark in file.remarks if remark.severity != "error" for line in _lines(file, remark)]
    if file.report:
        log += [
            phrases.shares(file.report),
            *filter(None, [phrases.proofs(file.report)]),
            phrases.spending(file.report),
        ]
    if log:
        SubElement(suite, "system-out").text = "\n".join(log)
    return suite


def _lines(file: FileRemarks, remark: Remark) -> list[str]:
    lines = (f"{file.place(remark.span)}: {remark.severity}[{remark.code}]: {remark.message}", *remark.notes)
    return list(map(printable, lines))
