"""What every part of the lifter works with: the paths, the place in the source, exceptions, and real code."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from .instructions import NotLifted, Origin, Place, UnitMistake
from .lending import Loan
from .paths import Ended, Path, Paths
from .program import Block
from .sources import Source
from .values import Lazy, Scalar, Scope, Symbolic, Truth, Value


@dataclass(eq=False)
class Frame:
    """One call of a function whose source is followed."""

    called: str  # for a function of NumPy or of Python itself: the one that the user called
    function: ast.FunctionDef | ast.Lambda
    source: Source
    globals: dict[str, Any]
    cells: dict[str, Any]  # of a real closure
    scope: Scope
    calls: tuple[tuple[str, Place], ...]
    shown_at: Origin | None  # for such a function too: the user's call, which gets the blame
    depth: int  # of the block in which it was called
    node: ast.AST
    fixed: list[int] = field(default_factory=list)  # the integers that it was given
    on_yield: Callable[[Value], None] | None = None
    handling: list[Value] = field(default_factory=list)  # what the `except` clauses in hand have caught


@dataclass(eq=False)
class Raised(Symbolic):
    """An exception on its way, with all that a guard needs if it escapes after all."""

    exception: BaseException
    origin: Origin | None
    deliberate: bool = False
    value: Value = None


class Dialect(NamedTuple):
    """Of Python that is compiled, where a function of `math` gives NaN or infinity and an index is not checked."""

    division_raises: bool


class Machine(Paths):
    def __init__(self, precision: str) -> None:
        super().__init__(precision)
        self.frames: list[Frame] = []
        self.intercept: Callable[..., Value] | None = None  # takes the user's calls of libraries: see `sealing`
        self.sources: dict[str, Source] = {}
        self.catching: list[tuple[type, ...]] = []  # by each `try` that is open
        self.written: dict[int, tuple[Value, Frame, ast.AST]] = {}  # the latest expression that gave each fixed number
        self.unread: dict[int, Value] = {}  # the iterators that real code has made, and that nobody has used yet
        self.iterators: dict[int, Lazy] = {}  # what stands for each real iterator that the lifter has begun to read
        self.iterating: list[int] = []  # for each iterator that is working out an item, the `try`s open around it
        self.filtering: list[Block] = []  # where each open `warnings.catch_warnings` was entered
        self.lookups = 0  # of an index that depends on the inputs, and of lists that a loop has lost track of
        self.moved_to: Origin | None = None
        self.subject: Value = None  # the code of the function that is lifted, inside its decorators, until it is called
        self.subject_package = ""  # its code gets the blame, even if that is a library
        self.dialect: Dialect | None = None
        self.has_fast_math = False
        self.dropped_units: dict[UnitMistake, str] = {}  # each with the unit; see `dropping`
        self.named_units: set[str] = set()
        self.subject_frame: Frame | None = None
        self._returned: ast.expr | None = None  # the expression that stands for the result

    def evaluate(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def execute(self, statements: Sequence[ast.stmt]) -> None:
        raise NotImplementedError

    def call(self, function: object, /, *arguments: object, **keywords: object) -> Value:
        raise NotImplementedError

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def library_call(self) -> str:
        return self.frame.called if self.frames else ""

    def origin(self) -> Origin | None:
        return self.moved_to or (_origin(self.frame, self.frame.node) if self.frames else None)

    def origin_of_constant(self, value: object) -> Origin | None:
        """The expression that gave it, if that is part of the one in hand. Else it has no text to stand for."""
        here = self.origin()
        if not (here and self.frames and id(value) in self.written):
            return None
        _, frame, node = self.written[id(value)]
        own = _origin(frame, node)
        starts_inside, ends_inside = here.place[1:3] <= own.place[1:3], own.place[3:] <= here.place[3:]
        return own if frame is self.frame and starts_inside and ends_inside else None

    @contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        frame = self.frame
        outer, frame.node = frame.node, node
        try:
            yield
        except NotLifted as refusal:
            refusal.place = refusal.place or _origin(frame, node).place
            raise
        finally:
            frame.node = outer

    @contextmanager
    def moved(self, origin: Origin | None) -> Iterator[None]:
        outer, self.moved_to = self.moved_to, origin
        try:
            yield
        finally:
            self.moved_to = outer

    def enter(self, frame: Frame, code: object) -> None:
        """The subject's frame is its first. Until that comes, the outermost stands for it."""
        if code is not None and code is self.subject:
            self.subject, self.subject_frame, self._returned = None, frame, None
        elif len(self.frames) == 1:
            self.subject_frame = frame

    def returned(self, node: ast.Return, value: object) -> None:
        """The result is shown at the last `return` that may depend on the inputs, or else at the first."""
        may_vary = isinstance(value, Symbolic | tuple | list | dict)
        if self.frame is self.subject_frame and (may_vary or self._returned is None):
            self._returned = node.value or self._returned

    def return_origin(self, position: int | None) -> Origin | None:
        """Of the result, or of the item at this position in it."""
        frame = self.subject_frame
        if frame is None:
            return None
        node = self._returned or (frame.function.body if isinstance(frame.function, ast.Lambda) else frame.function)
        if isinstance(node, ast.Tuple | ast.List) and position is not None and position < len(node.elts):
            node = node if any(isinstance(each, ast.Starred) for each in node.elts) else node.elts[position]
        return _origin(frame, node)

    def subject_place(self) -> Place | None:
        frame = self.subject_frame
        return frame.source.name_place(frame.function) if frame else None

    def set_global(self, names: dict[str, Any], name: str, value: object) -> None:
        if not self.heap.is_fixed(value):
            raise NotLifted(f"it keeps what depends on the inputs in the global `{name}`")
        self.change(names)
        self.heap.modules.add(id(names))
        self.heap.old.add(id(names))
        names[name] = value

    def is_caught(self, exception: BaseException) -> bool:
        return any(isinstance(exception, kinds) for kinds in self.catching)

    def catch(
        self,
        run: Callable[[], Value],
        handlers: Sequence[tuple[Value, Callable[[Value], Value]]],
        otherwise: Callable[[Value], Value] = lambda value: value,
    ) -> Value:
        """Each handler is the classes that it catches, and what it then does with the `Raised`."""
        since = len(self.waiting)
        finished = self.attempt_catching(run, tuple(kinds for kinds, _ in handlers))
        raising = self.take("raise", since)
        ends = self.continued(finished, otherwise)
        for kinds, handle in handlers:
            caught = [path for path in raising if isinstance(path.value.exception, kinds)]
            raising = [path for path in raising if path not in caught]
            ends += self.continued(caught, handle)
        self.waiting += [("raise", path) for path in raising]
        return self.join(ends)

    def attempt_catching(self, run: Callable[[], Value], kinds: tuple[type, ...]) -> list[Path]:
        self.catching.append(kinds)
        try:
            return self.attempt(run)
        finally:
            self.catching.pop()

    def throw(self, exception: BaseException) -> NoReturn:
        self.rethrow(Raised(exception, self.origin()))

    def rethrow(self, raised: Raised) -> NoReturn:
        if isinstance(raised.exception, StopIteration) and self.iterating:
            inside = self.catching[self.iterating[-1] :]
            if not isinstance(raised.exception, tuple(inside)):
                raise NotLifted("StopIteration escapes from the code of an iterator")
        if self.is_caught(raised.exception):
            self.leave("raise", raised)
        name, message = type(raised.exception).__name__, _message(raised.exception)
        with self.moved(raised.origin):
            self.guard(False, name, message, raised.value, raised.deliberate)
        raise Ended

    def throw_if(
        self,
        condition: Callable[[], Truth],
        exception: BaseException,
        value: Scalar | None = None,
        is_sure: bool = True,
    ) -> None:
        """A test that Python makes of an operation, whose result is `value`.

        It is not sure if an operand is NumPy's on some paths, where there is no such test.
        """
        if self.dialect and not _is_division(exception):
            if not _is_from_math(exception):
                self.refuse_if(
                    condition, f"compiled code goes on where Python raises {type(exception).__name__}", value
                )
            return
        if self.dialect and not self.dialect.division_raises:
            return
        if not is_sure and self.is_caught(exception):
            self.refuse_if(condition, "whether it raises depends on a number's type, and so on the inputs", value)
            return
        with self.implicit():
            holds = self.negated(condition())
        outcome = self.decided(holds)
        if outcome is True:
            return
        if outcome is False or self.is_caught(exception):
            raised = Raised(exception, self.origin(), value=value)
            self.fork(holds, lambda: None, lambda: self.rethrow(raised))
        else:
            self.guard(holds, type(exception).__name__, _message(exception), value)

    def refuse_if(self, condition: Callable[[], Truth], reason: str, value: Scalar | None = None) -> None:
        self.stop_if(condition, "NotLifted", reason, value)

    def stop_if(self, condition: Callable[[], Truth], what: str, reason: str, value: Scalar | None = None) -> None:
        """Where Python goes on with something that A-IR cannot hold."""
        if self.dialect and what == "ComplexResult":
            return
        with self.implicit():
            holds = self.negated(condition())
        if self.decided(holds) is not True:
            self.guard(holds, what, reason, value)

    def really(self, function: Callable[..., Value], /, *arguments: object, **keywords: object) -> Value:
        """Calls real code that cannot be misled by its arguments. What it raises, the lifted code raises."""
        try:
            return function(*arguments, **keywords)
        except (NotLifted, RecursionError):
            raise
        except Exception as exception:
            self.throw(exception)

    def compute(self, function: Callable[..., Value], /, *arguments: Value, **keywords: Value) -> Value:
        """Calls real code on fixed values, with real arrays in place of the lifter's."""
        loan = Loan(self, function, self.unread, self.iterators)
        value = loan.owned(self.really(loan.call, function, arguments, keywords))
        loan.close()
        return value


def _origin(frame: Frame, node: ast.AST) -> Origin:
    return frame.shown_at or Origin(frame.source.place(node), frame.calls)


def _is_division(exception: BaseException) -> bool:
    return isinstance(exception, ZeroDivisionError) and "power" not in str(exception)


def _is_from_math(exception: BaseException) -> bool:
    """Whether it is that of an argument outside a function's domain, or of an overflow."""
    return bool(re.search(r"math domain|range error|out of range$|too large$|^expected a", str(exception))) and (
        isinstance(exception, ValueError | OverflowError)
    )


def _message(exception: BaseException) -> str:
    return " ".join(BaseException.__str__(exception).split())
