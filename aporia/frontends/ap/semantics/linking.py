"""Gives fragments their registers and their lines."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.semantics.names import Binding
from aporia.frontends.ap.semantics.values import Fragment, Problem
from aporia.ir import model as ir
from aporia.ir.builder import relocated
from aporia.source.diagnostics import Diagnostic, Label
from aporia.source.spans import Span, shifted


class Unlinked(NamedTuple):
    fragment: Fragment
    first_register: int
    line: int


class UnlinkedLoop(NamedTuple):
    loop: ir.Loop  # with an empty body
    body: "list[Part]"


Part = ir.Instruction | Unlinked | UnlinkedLoop


def link(parts: list[Part], declared: Mapping[str, Binding]) -> ir.Block:
    block: list[ir.Instruction] = []
    for part in parts:
        if isinstance(part, Unlinked):
            fragment, first, line = part
            reads = tuple([declared[name].register for name in fragment.reads])
            lines = (line, *[declared[key].placed.line for key in fragment.functions])
            block += _link_fragment(fragment, first, reads, lines)
        elif isinstance(part, UnlinkedLoop):
            block.append(replace(part.loop, body=link(part.body, declared)))
        else:
            block.append(part)
    return tuple(block)


def locate(problem: Problem, line: int, declared: Mapping[str, Binding]) -> Diagnostic:
    """A problem inside a `fn` is the fault of the call, as other calls may be sound."""
    if problem.call is None:
        return problem.diagnostic.shifted(line)
    function = declared[problem.function]
    inner = problem.diagnostic.shifted(function.placed.line)
    message = f"in this call of `{function.name}`: {inner.message}"
    labels = inner.labels or (Label(inner.span, "here"),)
    return Diagnostic(inner.code, inner.severity, message, shifted(problem.call, line), labels, inner.notes)


@Memo
def _link_fragment(fragment: Fragment, first: int, reads: tuple[int, ...], lines: tuple[int, ...]) -> ir.Block:
    # Indexed by slot, so the registers that it reads stand at the end, backwards.
    registers = [*range(first, first + len(fragment.units)), *reversed(reads)]
    starts = dict(zip(("", *fragment.functions), lines, strict=True))

    def place(span: Span) -> Span:
        line, column, end_line, end_column, function = span
        return tuple.__new__(Span, (line + starts[function], column, end_line + starts[function], end_column, ""))

    return relocated(fragment.block, registers.__getitem__, place)
