"""The state of one call, as it is followed."""

import ast
from collections.abc import Callable
from dataclasses import field

from aporia.frontends.python.units.project import Place
from aporia.frontends.python.units.values import Operand, Value
from aporia.records import record


@record(frozen=False, slots=True)
class Path:
    """What holds where some branches have been taken."""

    names: dict[str, Value]  # also the attributes that were assigned, such as `self.speed`
    conditions: tuple[ast.AST, ...] = ()  # the undecided branches that lead here
    # A branch that leads here may be for callers with other units, as under `if options.in_degrees`.
    is_doubtful: bool = False


@record(frozen=False, slots=True)
class Loop:
    broken: list[Path] = field(default_factory=list)
    continued: list[Path] = field(default_factory=list)


@record(frozen=False, slots=True)
class Frame:
    place: Place
    path: Path | None  # None past a `return` or a `raise`
    node: ast.AST | None = None  # the function; None at the level of a module or a class
    call: ast.AST | None = None  # in the frame below
    local_names: frozenset[str] = frozenset()
    closure: Callable[[str], Value] | None = None
    is_silent: bool = False  # its mistakes are reported where it is checked for its own sake
    outputs: dict[str, Value] = field(default_factory=dict)  # in order: what is declared of each, as for `require`
    returned: list[Operand] = field(default_factory=list)
    last_return_is_sure: bool = False  # its path was not doubtful
    dropped: ast.AST | None = None  # the last expression that was a statement of its own
    annotated: set[ast.AST] = field(default_factory=set)  # the targets that have an annotation, or are updated
    loops: list[Loop] = field(default_factory=list)
    seen: dict[ast.AST, Value] = field(default_factory=dict)  # the last value of each expression and assigned name
