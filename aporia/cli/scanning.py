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

from aporia.analysis.report import Report
from aporia.cli.files import write_file
from aporia.cli.formats import OutputFormat
from aporia.cli.output import say_json, show
from aporia.cli.pages import Pages, stamp
from aporia.cli.printer import Printer
from aporia.cli.progress import Bar
from aporia.cli.pull_requests import History
from aporia.cli.run_plan import fresh_name
from aporia.cli.status import ExitStatus, complain, worst
from aporia.execute.executor import Cancelled, Checkpoint
from aporia.frontends.python.hosts import Interpreter
from aporia.frontends.seam import Checked
from aporia.records import record
from aporia.render.diagnostics import printable
from aporia.render.phrases import counted
from aporia.render.scan import counts, render_scan, scan_page, stopped
from aporia.scan.discovery import find_modules, list_functions, newly_broken, record_calls
from aporia.scan.examining import Scanned
from aporia.scan.gathering import ScanOutcome, gather
from aporia.scan.limits import Limits
from aporia.scan.scanner import Scanner
from aporia.scan.writing import GuessedContract, with_contracts
from aporia.source.files import is_installed, read_source, shown_path
from aporia.source.sources import ModelError
from aporia.workers.pool import RemoteWorkers, Workers, WorkersFailed


@record
class Request:
    """What the flags ask of a scan."""

    targets: list[str]
    python: str
    setup: Sequence[str]
    calls: str | None
    allows_effects: bool
    is_wide: bool
    limits: Limits
    flags: Mapping[str, Any]  # settings
    history: History


@record
class Result:
    scan: ScanOutcome
    reports: list[Report]  # each with all its findings, shared or not
    is_whole: bool  # the scan ran to its end


def scanned(request: Request, workers: Workers, checkpoint: Checkpoint) -> Result:
    bar, done, listing, history = Bar("importing"), list[Scanned | None](), None, request.history
    broken: list[str] = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _host(request, folder) as host:
        modules = find_modules(host, request.targets)
        files = [each.file for each in modules]
        if request.calls is not None and (status := record_calls(request.calls, request.python, files, Path(folder))):
            _note(f"the command of --calls exited with status {status}; going on with the calls that it made")
        scanner = Scanner(
            uuid.uuid4().hex,
            host,
            request.flags,
            recording=folder if request.calls else None,
            is_wide=request.is_wide,
            limits=request.limits,
            cache=history.cache,
            changes=history.changes,
        )
        try:
            with bar.shown():
                listing = list_functions(
                    host, modules, checkpoint, lambda count: bar.update("importing", count, len(modules))
                )
                if history.changes:
                    broken = newly_broken(host, modules, listing, history.changes)
                elif history.is_gate:
                    broken = [name for name, reason in listing.unimported.items() if "SyntaxError" in reason]
                is_remote = isinstance(workers, RemoteWorkers)
                if is_remote:
                    host.close()
                job = scanner if is_remote else partial(scanner, checkpoint=checkpoint)
                for each in workers.map(job, listing.targets, checkpoint):
                    done.append(each and _as_kept(each))
                    bar.update("functions", len(done), len(listing.targets))
        except (Cancelled, WorkersFailed) as cause:
            complain(f"{str(cause) or 'interrupted'}; only {counted(len(done), 'function')} could be scanned")
        finally:
            workers.everywhere(scanner.release)
    functions = list(filter(None, done))
    scan = gather(functions, listing.unimported if listing else {}, history.baseline)
    scan = replace(
        scan,
        broken=tuple(broken),
        private=tuple(listing.private if listing else ()),
        unaffected=len(done) - len(functions),
    )
    return Result(scan, [each.report for each in functions], listing is not None and len(done) == len(listing.targets))


def hand_out(
    request: Request, result: Result, output: OutputFormat, lists_all: bool, html: Path | None, write: bool
) -> ExitStatus:
    scan, title = result.scan, " ".join(["aporia scan", *request.targets])
    _print(scan, output, lists_all)
    is_empty = result.is_whole and not scan.functions and not scan.unaffected
    is_any_lifted = any(each.standing == "run" and not each.is_black_box for each in scan.functions)
    mishaps = {
        ExitStatus.USAGE: bool(html and not _write_pages(result, html, title)),
        ExitStatus.UNUSABLE_MODEL: bool(write and not _write_contracts(scan)) or is_empty or bool(scan.broken),
        ExitStatus.PROGRAM_FAILED: not result.is_whole,
        ExitStatus.INTERNAL_ERROR: bool(scan.counts["internal error"]),
        ExitStatus.FINDINGS: any(each.report.findings or each.report.mistakes for each in scan.functions),
        ExitStatus.INCONCLUSIVE: not (scan.unaffected or is_any_lifted),
    }
    if scan.counts["no example"] > len(scan.functions) / 2 and request.calls is None:
        _note('most functions need arguments that cannot be made up; --calls "pytest tests" takes them from real calls')
    for name in scan.broken:
        complain(scan.unimported[name])
    status = worst(status for status, has_happened in mishaps.items() if has_happened)
    return request.history.status_after_recording(result.reports, status)


def _host(request: Request, folder: str) -> Interpreter:
    scratch = None if request.allows_effects else folder
    return Interpreter(request.python, is_quiet=True, scratch=scratch, setup=request.setup)


def _print(scan: ScanOutcome, output: OutputFormat, lists_all: bool) -> None:
    if output is OutputFormat.TEXT:
        show(render_scan(scan, lists_all))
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


def _write_pages(result: Result, page: Path, title: str) -> bool:
    """Beside the summary, one for each function that has a finding, and no others."""
    pages, taken, names, is_written = Pages(page), set[str](), {}, True
    for report in (each.report for each in result.scan.functions if each.report.findings):
        assert report.function
        names[report.function.function] = name = f"{page.stem}-{fresh_name(report.model, taken)}{page.suffix}"
        is_written &= pages.write_report(page.with_name(name), report, summary=page.name)
    summary = scan_page(result.scan, title, stamp(), names, result.is_whole)
    is_written &= pages.write(page, summary, reports=result.reports)
    return pages.remove_earlier() and is_written


def _write_contracts(scan: ScanOutcome) -> bool:
    contracts, written, is_written = defaultdict[tuple[str, str], list[GuessedContract]](list), 0, True
    for each in scan.functions:
        if each.contract and each.contract.statements:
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
    left = sum(not each.contract.statements for each in scan.functions if each.contract)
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


def _as_kept(scanned: Scanned) -> Scanned:
    """With a path from the current folder, and shared texts: hundreds of reports have the same few files."""
    report = replace(scanned.report, path=shown_path(scanned.report.path))
    others = {file: sys.intern(text) for file, text in report.other_sources.items()}
    return replace(scanned, report=replace(report, source=sys.intern(report.source), other_sources=others))


def _note(line: str) -> None:
    typer.echo(printable(line), err=True)
