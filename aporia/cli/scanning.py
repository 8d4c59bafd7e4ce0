"""Carries out `aporia scan`, and hands out what comes of it."""

import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import typer

from aporia.analysis.outside.hosts import Interpreter
from aporia.analysis.targets import Checked, is_installed
from aporia.cli.files import write_file, write_page
from aporia.cli.formats import Format
from aporia.cli.output import say_json, show
from aporia.cli.printer import Printer
from aporia.cli.progress import Bar
from aporia.cli.run_plan import fresh_name
from aporia.cli.status import ExitStatus, complain, worst
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.render.diagnostics import printable
from aporia.render.phrases import counted
from aporia.render.scan import counts, render_scan, scan_page, stopped
from aporia.scan.discovery import find_modules, list_functions, record_calls
from aporia.scan.examining import Scanned, Scanner
from aporia.scan.gathering import Scan, gather
from aporia.scan.writing import Draft, with_contracts
from aporia.source.files import read_source
from aporia.source.sources import ModelError
from aporia.workers.pool import RemoteWorkers, Workers, WorkersFailed


def scanned(
    targets: list[str],
    python: str,
    calls: str | None,
    allows_effects: bool,
    flags: Mapping[str, Any],
    workers: Workers,
    checkpoint: Checkpoint,
) -> tuple[Scan, bool]:
    """And whether it ran to its end."""
    bar, done, unimported, functions = Bar("importing"), list[Scanned](), dict[str, str](), None
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        Interpreter(python, is_quiet=True, scratch=None if allows_effects else folder) as host,
    ):
        modules = find_modules(host, targets)
        if calls is not None and (status := record_calls(calls, python, [each.file for each in modules], Path(folder))):
            _note(f"the command of --calls exited with status {status}; going on with the calls that it made")
        scanner = Scanner(uuid.uuid4().hex, host, flags, folder if calls else None)
        try:
            with bar.shown():
                functions, unimported = list_functions(
                    host, modules, checkpoint, lambda count: bar.update("importing", count, len(modules))
                )
                is_remote = isinstance(workers, RemoteWorkers)
                if is_remote:
                    host.close()
                for each in workers.map(
                    scanner if is_remote else partial(scanner, checkpoint=checkpoint), functions, checkpoint
                ):
                    done.append(_sharing_texts(each))
                    bar.update("functions", len(done), len(functions))
        except (Cancelled, WorkersFailed) as cause:
            complain(f"{str(cause) or 'interrupted'}; only {counted(len(done), 'function')} could be scanned")
        finally:
            workers.everywhere(scanner.release)
    return gather(done, unimported), functions is not None and len(done) == len(functions)


def hand_out(scan: Scan, is_whole: bool, output: Format, html: Path | None, title: str, write: bool) -> ExitStatus:
    _print(scan, output)
    mishaps = {
        ExitStatus.USAGE: bool(html and not _write_pages(scan, html, title)),
        ExitStatus.UNUSABLE_MODEL: bool(write and not _write_contracts(scan)) or (is_whole and not scan.functions),
        ExitStatus.PROGRAM_FAILED: not is_whole,
        ExitStatus.INTERNAL_ERROR: bool(scan.counts["internal error"]),
        ExitStatus.FINDINGS: bool(scan.findings),
        ExitStatus.INCONCLUSIVE: not any(each.standing == "run" for each in scan.functions),
    }
    if scan.counts["no example"] == len(scan.functions) > 0:
        _note('no docstring has an example with a float; --calls "pytest tests" takes arguments from real calls')
    return worst(status for status, has_happened in mishaps.items() if has_happened)


def _print(scan: Scan, output: Format) -> None:
    if output is Format.TEXT:
        show(render_scan(scan))
        return
    printer = Printer(output)
    for report in (each.report for each in scan.functions):
        if output is Format.JSON:
            say_json(report.to_dict())
        elif report.verdict != "inconclusive":  # on guessed ranges, that is no reason to fail a build
            printer.report(Checked(report.sources, ()), report)
    printer.finish()
    for line in (*scan.unimported.values(), *stopped(scan), counts(scan)):
        _note(line)


def _write_pages(scan: Scan, page: Path, title: str) -> bool:
    """Beside the summary, one for each function that has a finding."""
    taken, pages, is_written = set[str](), {}, True
    for report in (each.report for each in scan.functions if each.report.findings):
        assert report.python
        pages[report.python.function] = name = f"{page.stem}-{fresh_name(report.model, taken)}{page.suffix}"
        is_written &= write_page(page.with_name(name), report)
    return write_file(page, scan_page(scan, title, pages)) and is_written


def _write_contracts(scan: Scan) -> bool:
    drafts, written, is_written = defaultdict[tuple[str, str], list[Draft]](list), 0, True
    for each in scan.functions:
        if each.draft:
            drafts[each.report.path, each.report.source].append(each.draft)
    for (path, source), own in drafts.items():
        try:
            text = read_source(path)
            problem = "it changed during the scan" * (text.removeprefix("\ufeff") != source)
        except ModelError as failure:
            problem = failure.diagnostics[0].message
        if problem := "it is part of an installed package" if is_installed(path) else problem:
            complain(f"no contracts were written into {path}: {problem}")
        if not problem and write_file(Path(path), new := with_contracts(text, own)):
            written += len({draft.line for draft in own}) * (new != text)
        else:
            is_written = False
    left = sum(each.is_guessed and not each.draft for each in scan.functions)
    unsaid = f"; {counted(left, 'function')} had an argument that no contract can give" * bool(left)
    _note(f"wrote {counted(written, 'contract')}{unsaid}")
    return is_written


def _sharing_texts(scanned: Scanned) -> Scanned:
    """Hundreds of reports have the same few files."""
    report = scanned.report
    others = {file: sys.intern(text) for file, text in report.other_sources.items()}
    return replace(scanned, report=replace(report, source=sys.intern(report.source), other_sources=others))


def _note(line: str) -> None:
    typer.echo(printable(line), err=True)
