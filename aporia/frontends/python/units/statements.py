"""Follows statements: assignments, changes in place, branches and loops."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from aporia.frontends.python.units import literals
from aporia.frontends.python.units.arithmetic import element_of, joined, operands_of, quantity_of, standing_doubt
from aporia.frontends.python.units.declarations import commented
from aporia.frontends.python.units.expressions import Expressions, as_variable, dotted_name
from aporia.frontends.python.units.frames import Frame, Loop, Path
from aporia.frontends.python.units.project import Place, bound_names
from aporia.frontends.python.units.values import (
    COMPARISON,
    UNKNOWN,
    Conflict,
    Constant,
    Declaration,
    Items,
    Literal,
    Operand,
    Quantity,
    Record,
    Value,
)

# A variable that still changes after this many passes over a loop is unknown.
_PASSES = 4


class Statements(Expressions):
    def execute(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            if self.frame.path is None:
                return
            self._execute(statement)

    def assigned(self, statement: ast.stmt, place: Place, name: str) -> Value:
        self.frames.append(Frame(place, Path({}), is_silent=True))
        try:
            self._execute(statement)
            return self.path.names.get(name, UNKNOWN)
        finally:
            self.frames.pop()

    def assign(self, target: ast.expr, operand: Operand) -> None:
        match target:
            case ast.Name() | ast.Attribute() if name := dotted_name(target):
                names = self.path.names
                for attribute in [each for each in names if each.startswith(f"{name}.")]:
                    del names[attribute]
                names[name] = self.frame.seen[target] = as_variable(operand.value, name)
            case ast.Tuple() | ast.List():
                self._unpack(target.elts, operand)
            case ast.Starred():
                self.assign(target.value, Operand(UNKNOWN, operand.node))
            case ast.Subscript():
                self._store(target, operand.value)

    def require(self, operand: Operand, annotation: Value, subject: str) -> None:
        """Checks a value against a `Declaration`, or against `Items` of them."""
        value = operand.value
        if isinstance(annotation, Declaration):
            self.arithmetic.require(operand, annotation, subject)
        elif isinstance(annotation, Items) and annotation.repeats:
            self.require(operand, annotation.elements[0], subject)
        elif isinstance(annotation, Items) and isinstance(value, Items) and not value.repeats:
            for element, own in zip(operands_of(operand), annotation.elements, strict=False):
                self.require(element, own, subject)

    def changed_in_place(self, old: Value, new: Value = UNKNOWN) -> None:
        """Any other name that holds the very same value may hold the same array."""
        if isinstance(old, Quantity | Items | Record) and old != new:
            is_same_unit = isinstance(old, Quantity) and isinstance(new, Quantity) and joined(old, new) == old
            for frame in self.frames if not is_same_unit else ():
                names = frame.path.names if frame.path else {}
                names |= {name: UNKNOWN for name, value in names.items() if _holds(value, old)}

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.assign(ast.Name(name), Operand(UNKNOWN, ast.Name(name)))

    def _execute(self, statement: ast.stmt) -> None:
        frame = self.frame
        match statement:
            case ast.Assign():
                operand = self._declared(statement, statement.targets[0], self.operand(statement.value), UNKNOWN)
                for target in statement.targets:
                    self.assign(target, operand)
            case ast.AnnAssign():
                given = self.operand(statement.value) if statement.value else Operand(UNKNOWN, statement)
                annotation = self.annotation(statement.annotation)
                frame.annotated.add(statement.target)
                self.assign(statement.target, self._declared(statement, statement.target, given, annotation))
            case ast.AugAssign():
                self._update(statement)
            case ast.Return():
                if statement.value:
                    self._return(self.operand(statement.value))
                frame.path = None
            case ast.Raise():
                frame.path = None
            case ast.Break() | ast.Continue() if frame.loops:
                loop = frame.loops[-1]
                (loop.broken if isinstance(statement, ast.Break) else loop.continued).append(self.path)
                frame.path = None
            case ast.If():
                self._branch(statement)
            case ast.For() | ast.While():
                self._loop(statement)
            case ast.Try():
                self._try(statement)
            case ast.With():
                self.forget(name for item in statement.items for name in bound_names(item))
                self.execute(statement.body)
            case ast.FunctionDef():
                self.path.names[statement.name] = self.local_function(statement)
            case ast.Import() | ast.ImportFrom():
                for alias in statement.names:
                    self.path.names[next(bound_names(alias))] = self.imported(statement, alias, frame.place.file)
            case ast.Expr():
                frame.dropped = statement.value
                self.evaluate(statement.value)
            case ast.Assert():
                self.truth(statement.test)
            case _:
                self._pass_over(statement)

    def _pass_over(self, statement: ast.stmt) -> None:
        """For a statement that is not followed, such as `match`."""
        self.forget(_changed_names([statement]))
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            self.frame.returned.append(Operand(UNKNOWN, statement))
            self.path.is_doubtful = True

    def _declared(self, statement: ast.stmt, target: ast.expr, operand: Operand, annotation: Value) -> Operand:
        """The value as `# aporia: is` or an annotation declares it."""
        name = dotted_name(target)
        annotation = commented(statement, name, self.frame.place) or annotation
        if isinstance(annotation, Declaration):
            self.require(operand, annotation, f"`{name}`" if name else "the declared unit")
            number = operand.value.value if isinstance(operand.value, Constant) else None
            # `RISE = 5  # aporia: is K` is no absolute temperature.
            own = replace(annotation, is_difference=number is not None and number < 150)
            return Operand(quantity_of(own, number), operand.node)
        self.require(operand, annotation, f"`{name}`")
        return Operand(self.typed(annotation), operand.node) if operand.value == UNKNOWN else operand

    def _update(self, statement: ast.AugAssign) -> None:
        target = statement.target
        self.frame.annotated.add(target)
        old = Operand(self.evaluate(target), target)
        new = Operand(self.binary(statement, old, self.operand(statement.value)), statement)
        self.frame.seen[statement] = new.value
        new = self._declared(statement, target, new, UNKNOWN)
        if not isinstance(target, ast.Subscript):
            self.changed_in_place(old.value, new.value)
        self.assign(target, new)

    def _unpack(self, targets: Sequence[ast.expr], operand: Operand) -> None:
        value = operand.value
        is_starred = any(isinstance(each, ast.Starred) for each in targets)
        if isinstance(value, Items) and not (value.repeats or is_starred) and len(value.elements) == len(targets):
            parts = operands_of(operand)
        else:
            parts = [Operand(element_of(value), operand.node)] * len(targets)
        for target, part in zip(targets, parts, strict=True):
            self.assign(target, part)

    def _store(self, target: ast.Subscript, value: Value) -> None:
        old, index = self.evaluate(target.value), self.evaluate(target.slice)
        new: Value = UNKNOWN
        if isinstance(old, Items) and not old.repeats and isinstance(index, Constant):
            if -len(old.elements) <= index.value < len(old.elements):
                elements = list(old.elements)
                elements[int(index.value)] = as_variable(value, "")
                new = replace(old, elements=tuple(elements))
        elif isinstance(old, Items) and not isinstance(target.slice, ast.Tuple | ast.Slice):
            new = Items((joined(element_of(old), as_variable(value, "")),), old.is_array, repeats=True)
        elif isinstance(old, Quantity | Constant) and not _names_a_column(target):
            new = joined(old, as_variable(value, ""))
        self.changed_in_place(old, new)
        self.assign(target.value, Operand(new, target))

    def _return(self, operand: Operand) -> None:
        frame = self.frame
        if len(self.frames) == 1:
            self._check_result(operand)
        frame.returned.append(operand)

    def _check_result(self, operand: Operand) -> None:
        """For the function that is checked for its own sake."""
        value, frame = operand.value, self.frame
        is_whole = len(frame.outputs) == 1
        parts = {"result": operand}
        if isinstance(value, Record):
            parts = {name: Operand(each, operand.node) for name, each in value.fields.items()}
        elif isinstance(value, Items) and len(value.elements) == len(frame.outputs) and not is_whole:
            parts = dict(zip(frame.outputs, operands_of(operand), strict=True))
        for name, part in parts.items():
            if (mistake := standing_doubt(part.value)) and not self.path.is_doubtful:
                self.mistakes.report(mistake)
                continue
            name = next(iter(frame.outputs)) if is_whole and not isinstance(value, Record) else name
            self.require(part, frame.outputs.get(name, UNKNOWN), "the result" if name == "result" else f"`{name}`")
        if all(each == UNKNOWN for each in frame.outputs.values()) and frame.returned:
            earlier = frame.returned[-1]
            if frame.last_return_is_sure:
                self.mistakes.report(
                    self.arithmetic.disagreement("return both {} and {}", operand.node, earlier, operand)
                )
        frame.last_return_is_sure = not self.path.is_doubtful

    def _branch(self, statement: ast.If) -> None:
        truth = self.truth(statement.test)
        if isinstance(truth, Literal):
            self.execute(statement.body if truth.value else statement.orelse)
            return
        frame, before, ends = self.frame, self.path, []
        count = len(frame.returned)
        for arm in (statement.body, statement.orelse):
            frame.path = before
            frame.path = self.entered(statement, truth)
            self.execute(arm)
            ends.append(frame.path)
        paths = [each for each in ends if each]
        if len(paths) == 2:
            conflict = self._conflict(statement, before, *paths) if truth == COMPARISON else {}
            frame.path = replace(before, names=_merged(paths).names | conflict)
        else:
            frame.path = replace(before, names=paths[0].names) if paths else None
        # What follows an early `return` is the other branch. After one of a constant, it is the only formula.
        if frame.path and not all(isinstance(each.value, Constant | Literal) for each in frame.returned[count:]):
            frame.path.conditions = (*before.conditions, statement)
            frame.path.is_doubtful = any(each.is_doubtful for each in paths)

    def _conflict(self, statement: ast.If, before: Path, first: Path, second: Path) -> dict[str, Value]:
        """The one variable to which the branches give different units. Two that differ may make up for each other."""
        differing = [
            (name, one, other)
            for name, one in first.names.items()
            if (other := second.names.get(name, one)) is not one and not _is_sure(joined(one, other))
        ]
        if len(differing) != 1 or first.is_doubtful or second.is_doubtful:
            return {}
        name, one, other = differing[0]
        if isinstance(one, Conflict) or isinstance(other, Conflict):
            found = one if isinstance(one, Conflict) else other
            return {name: found}
        # The last assignment in each branch. Without one in both, it is a conversion that is made only if needed.
        targets = [_last_assignment(arm, name) for arm in (statement.body, statement.orelse)]
        if targets[0] is None or targets[1] is None:
            return {}
        operands = Operand(one, targets[0]), Operand(other, targets[1])
        mistake = self.arithmetic.disagreement(f"use `{name}` as both {{}} and {{}}", targets[1], *operands)
        return {name: Conflict(mistake, before.conditions)} if mistake else {}

    def _loop(self, statement: ast.For | ast.While) -> None:
        frame, exits = self.frame, []
        elements = element_of(self.evaluate(statement.iter)) if isinstance(statement, ast.For) else UNKNOWN
        start = self.path
        for number in range(_PASSES + 1):
            if number == _PASSES:
                start.names |= dict.fromkeys(_changed_names(statement.body), UNKNOWN)
            frame.path = replace(start, names=dict(start.names))
            if isinstance(statement, ast.For):
                self.assign(statement.target, Operand(elements, statement.iter))
            elif self.truth(statement.test) == Literal(False):
                break
            frame.loops.append(Loop())
            self.execute(statement.body)
            loop = frame.loops.pop()
            exits += loop.broken
            following = _merged([start, *filter(None, [frame.path]), *loop.continued])
            if all(
                value is start.names.get(name) or value == start.names.get(name)
                for name, value in following.names.items()
            ):
                break
            start = following
        frame.path = start
        self.execute(statement.orelse)
        paths = [*filter(None, [frame.path]), *exits]
        frame.path = replace(start, names=_merged(paths).names) if paths else None

    def _try(self, statement: ast.Try) -> None:
        frame, before = self.frame, self.path
        failed = before.names | dict.fromkeys(_changed_names(statement.body), UNKNOWN)
        self.execute([*statement.body, *statement.orelse])
        ends = [frame.path]
        for handler in statement.handlers:
            # A handler may be for arguments of another kind.
            frame.path = Path(dict(failed), (*before.conditions, handler), is_doubtful=True)
            self.execute(handler.body)
            ends.append(frame.path)
        paths = [each for each in ends if each]
        frame.path = _merged(paths) if paths else None
        self.execute(statement.finalbody)


def _merged(paths: Sequence[Path]) -> Path:
    """Under the conditions of the first. A name that only some have is read only after those."""
    names = {name: None for path in paths for name in path.names}
    merged: dict[str, Value] = {}
    for name in names:
        values = [path.names[name] for path in paths if name in path.names]
        is_partial = "." in name and len(values) < len(paths)  # an attribute had a value before
        merged[name] = UNKNOWN if is_partial else reduce(joined, values)
    return replace(paths[0], names=merged)


def _changed_names(statements: Iterable[ast.stmt]) -> set[str]:
    """Those that are assigned, or that have an element or an attribute assigned."""
    names: set[str] = set()
    for statement in statements:
        names.update(bound_names(statement))
        for node in ast.walk(statement):
            if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
                names.add(dotted_name(node.value if isinstance(node, ast.Subscript) else node))
    return names - {""}


def _last_assignment(statements: Sequence[ast.stmt], name: str) -> ast.expr | None:
    """The value that is assigned."""
    nodes = (node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Assign))
    values = [node.value for node in nodes if dotted_name(node.targets[0]) == name]
    return values[-1] if values else None


def _names_a_column(target: ast.Subscript) -> bool:
    """As in `states[:, 0]`, `states[i][0]` or `table["speed"]`, whose neighbours may have another unit."""
    index = target.slice
    if isinstance(index, ast.Tuple) or isinstance(target.value, ast.Subscript):
        parts = index.elts if isinstance(index, ast.Tuple) else [index]
        return any(isinstance(each, ast.Constant | ast.UnaryOp) for each in parts)
    return isinstance(index, ast.Slice) and bool(index.lower or index.upper or index.step)


def _holds(value: Value, array: Value) -> bool:
    return value is array or (isinstance(value, Items) and any(_holds(each, array) for each in value.elements))


def _is_sure(value: Value) -> bool:
    return isinstance(value, Quantity) and literals.is_exact(value)
