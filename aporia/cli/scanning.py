"""Carries out `aporia scan`, and hands out what comes of it."""

import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import typer

from aporia.analysis.targets import is_installed
from aporia.cli.files import write_file, write_page
from aporia.cli.formats import OutputFormat
from aporia.cli.output import say_json, show
from aporia.cli.printer import Printer
from aporia.cli.progress import Bar
from aporia.cli.run_plan import fresh_name
from aporia.cli.status import ExitStatus, complain, worst
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.frontends.python.hosts import Interpreter
from aporia.frontends.seam import Checked
from aporia.render.diagnostics import printable
from aporia.render.phrases import counted
from aporia.render.scan import counts, render_scan, scan_page, stopped
from aporia.scan.discovery import find_modules, list_functions, record_calls
from aporia.scan.examining import Scanned, Scanner
from aporia.scan.gathering import ScanOutcome, gather
from aporia.scan.writing import GuessedContract, with_contracts
from aporia.source.files import read_source
from aporia.source.sources import ModelError
from aporia.workers.pool import RemoteWorkers, Workers, WorkersFailed


def scanned(
    targets: list[str],
    python: str,
    setup: Sequence[str],
    calls: str | None,
    allows_effects: bool,
    flags: Mapping[str, Any],
    workers: Workers,
    checkpoint: Checkpoint,
) -> tuple[ScanOutcome, bool]:
    """The outcome, and whether the scan ran to its end."""
    bar, done, unimported, functions = Bar("importing"), list[Scanned](), dict[str, str](), None
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        Interpreter(python, is_quiet=True, scratch=None if allows_effects else folder, setup=setup) as host,
    ):
        modules = find_modules(host, targets)
        status = 0 if calls is None else record_calls(calls, python, [each.file for each in modules], Path(folder))
        if status:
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
                job = scanner if is_remote else partial(scanner, checkpoint=checkpoint)
                for each in workers.map(job, functions, checkpoint):
                    done.append(_sharing_texts(each))
                    bar.update("functions", len(done), len(functions))
        except (Cancelled, WorkersFailed) as cause:
            complain(f"{str(cause) or 'interrupted'}; only {counted(len(done), 'function')} could be scanned")
        finally:
            workers.everywhere(scanner.release)
    return gather(done, unimported), functions is not None and len(done) == len(functions)


def hand_out(
    scan: ScanOutcome, is_whole: bool, output: OutputFormat, html: Path | None, title: str, write: bool
) -> ExitStatus:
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


def _print(scan: ScanOutcome, output: OutputFormat) -> None:
    if output is OutputFormat.TEXT:
        show(render_scan(scan))
        return
    printer = Printer(output)
    for report in (each.report for each in scan.functions):
        if output is OutputFormat.JSON:
            say_json(report.to_dict())
        elif report.verdict != "inconclusive":  # on guessed ranges, that is no reason to fail a build
            printer.report(Checked(report.sources, ()), report)
    printer.finish()
    for line in (*scan.unimported.values(), *stopped(scan), counts(scan)):
        _note(line)


def _write_pages(scan: ScanOutcome, page: Path, title: str) -> bool:
    """Beside the summary, one for each function that has a finding."""
    taken, pages, is_written = set[str](), {}, True
    for report in (each.report for each in scan.functions if each.report.findings):
        assert report.function
        pages[report.function.function] = name = f"{page.stem}-{fresh_name(report.model, taken)}{page.suffix}"
        is_written &= write_page(page.with_name(name), report)
    return write_file(page, scan_page(scan, title, pages)) and is_written


def _write_contracts(scan: ScanOutcome) -> bool:
    contracts, written, is_written = defaultdict[tuple[str, str], list[GuessedContract]](list), 0, True
    for each in scan.functions:
        if each.contract:
            contracts[each.report.path, each.report.source].append(each.contract)
    for (path, source), own in contracts.items():
        try:
            text = _text_to_edit(path, source)
        except _Unwritable as problem:
            complain(f"no contracts were written into {path}: {problem}")
            is_written = False
            continue
        edited = with_contracts(text, own)
        if not write_file(Path(path), edited):
            is_written = False
        elif edited != text:
            written += len({contract.line for contract in own})
    left = sum(each.is_guessed and not each.contract for each in scan.functions)
    unsaid = f"; {counted(left, 'function')} had an argument that no contract can give" if left else ""
    _note(f"wrote {counted(written, 'contract')}{unsaid}")
    return is_written


class _Unwritable(Exception):
    pass


def _text_to_edit(path: str, scanned_text: str) -> str:
    if is_installed(path):
        raise _Unwritable("it is part of an installed package")
    try:
        text = read_source(path)
    except ModelError as failure:
        raise _Unwritable(failure.diagnostics[0].message) from None
    if text.removeprefix("\ufeff") != scanned_text:
        raise _Unwritable("it changed during the scan")
    return text


def _sharing_texts(scanned: Scanned) -> Scanned:
    """Hundreds of reports have the same few files."""
    report = scanned.report
    others = {file: sys.intern(text) for file, text in report.other_sources.items()}
    return replace(scanned, report=replace(report, source=sys.intern(report.source), other_sources=others))


def _note(line: str) -> None:
    typer.echo(printable(line), err=True)
