"""Follows calls: into the table for a library's function, and into the source for any other that can be found."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, reduce

from aporia.frontends.ap.semantics import units
from aporia.frontends.contracts import RESULT
from aporia.frontends.python.units import library
from aporia.frontends.python.units.arithmetic import element_of, joined, quantity_of
from aporia.frontends.python.units.declarations import Stated, commented, stands_alone, stated_for
from aporia.frontends.python.units.expressions import as_variable, decorator_names, dotted_name
from aporia.frontends.python.units.frames import Frame, Path
from aporia.frontends.python.units.names import QUANTITY_LIBRARIES
from aporia.frontends.python.units.project import Place, Project, bound_names
from aporia.frontends.python.units.statements import Statements
from aporia.frontends.python.units.values import (
    NONE,
    SOME_NUMBER,
    UNKNOWN,
    Constant,
    Declaration,
    Function,
    Items,
    Library,
    Literal,
    Namespace,
    Operand,
    Quantity,
    Record,
    Value,
)
from aporia.source.diagnostics import Label, error

_DEEPEST_CALL = 12
# Decorators that pass the arguments and the result on as they are. Any other may convert them.
_TRANSPARENT = frozenset(
    {"staticmethod", "classmethod", "property", "cached_property", "cache", "lru_cache", "final", "override"}
    | {"jit", "njit", "vectorize", "vmap", "compile", "script", "no_grad", "inference_mode", "errstate"}
    | {"beartype", "typechecked", "jaxtyped", "validate_call", "register_jitable"}
)
_QUANTITY_SIGNS = re.compile(r"\bQuantity\b|\bureg\b|\.magnitude\b|\.m_as\(|\.to_value\(|\.to_base_units\(")
# These change none of their arguments.
_REPORTERS = frozenset({"print", "debug", "info", "warning", "warn", "error", "write", "format"})
# Calls that only a function's own type has: the table's `solve` and `append` are no methods.
_NO_METHODS = frozenset({"solve", "append", "gradient", "interp", "zeros", "full", "range", "add", "insert"})

Arguments = Mapping[str, Operand]


class Inference(Statements):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.finished: list[Frame] = []

    def check(self, place: Place, given: Stated | None = None) -> None:
        """Checks a block for its own sake. `given` adds to a function's contract, or takes the place of it."""
        for statement in place.syntax.statements:
            if isinstance(statement, ast.FunctionDef):
                self._check_function(Function(statement, place), given)
            else:
                for inner in _functions_in(statement):
                    self._check_function(Function(inner, place), None)
                self.frames.append(Frame(place, Path({"__name__": Literal("__main__")})))
                self.execute([statement])
                self.finished.append(self.frames.pop())

    def call(self, node: ast.Call) -> Value:
        receiver = self.operand(node.func.value) if isinstance(node.func, ast.Attribute) else None
        if isinstance(node.func, ast.Attribute) and receiver:
            callee = self.attribute_of(receiver, node.func.attr, node.func)
        else:
            callee = self.evaluate(node.func)
        arguments = [self.operand(each) for each in node.args]
        keywords = {each.arg or "**": self.operand(each.value) for each in node.keywords}
        is_plain = "**" not in keywords and not any(isinstance(each, ast.Starred) for each in node.args)
        if isinstance(callee, Function) and is_plain:
            return self.run(callee, node, arguments, keywords)
        if isinstance(callee, Namespace) and callee.classes:
            return self._construct(callee, keywords)
        module, _, name = callee.name.rpartition(".") if isinstance(callee, Library) else ("", "", "")
        if (
            receiver
            and isinstance(node.func, ast.Attribute)
            and isinstance(receiver.value, Quantity | Constant | Items)
        ):
            if node.func.attr == "append" and isinstance(receiver.value, Items) and len(arguments) == 1:
                return self._append(node.func.value, receiver.value, arguments[0].value)
            if node.func.attr not in _NO_METHODS:
                name, arguments = node.func.attr, [receiver, *arguments]
        elif module not in library.MODULES:
            name = ""
        if "out" in keywords:
            self._may_change(keywords.pop("out"))
        if name in library.RULES and is_plain and not self._is_statement(node):
            return library.call(name, library.Call(self.arithmetic, node, module, arguments, keywords))
        self._call_unknown(node, [*filter(None, [receiver]), *arguments, *keywords.values()])
        return UNKNOWN

    def library_call(self, name: str, node: ast.AST, *arguments: Operand) -> Value:
        return library.call(name, library.Call(self.arithmetic, node, "numpy", arguments, {}))

    def run(
        self, function: Function, node: ast.AST, arguments: Sequence[Operand], keywords: Arguments | None = None
    ) -> Value:
        is_recursive = any(frame.node is function.node for frame in self.frames)
        if is_recursive or len(self.frames) > _DEEPEST_CALL or not self._is_followed(function):
            return UNKNOWN
        if function.receiver:
            arguments = [Operand(function.receiver, node), *arguments]
        signature = function.node.args
        given = dict(zip((each.arg for each in (*signature.posonlyargs, *signature.args)), arguments, strict=False))
        given |= keywords or {}
        frame = _frame_of(function, node)
        stated = stated_for(function.node, function.place)
        annotations = self._annotations(function, stated)
        for name, annotation in annotations.items():
            if name in given:
                self.require(given[name], annotation, f"the parameter `{name}`")
        values = {name: each.value for name, each in given.items()}
        for name, annotation in annotations.items():
            if isinstance(annotation, Declaration) and values.get(name, NONE) != NONE:
                values[name] = quantity_of(annotation)
            elif values.get(name) == UNKNOWN:
                values[name] = self.typed(annotation)
        outputs = self._outputs(function, stated)
        # One that declares units is checked for its own sake, and then only its result is of use here.
        frame.is_silent = any(map(_declares_unit, (*annotations.values(), *outputs.values())))
        result = self._follow(frame, function, values)
        if any(map(_declares_unit, outputs.values())):
            typed = tuple(map(self.typed, outputs.values()))
            return (
                typed[0]
                if len(typed) == 1
                else Record(dict(zip(outputs, typed, strict=True)))
                if isinstance(result, Record)
                else Items(typed)
            )
        return result

    def _check_function(self, function: Function, given: Stated | None) -> None:
        if not self._is_followed(function):
            return
        stated = stated_for(function.node, function.place)
        if given:
            stated = Stated(
                given.inputs | stated.inputs, stated.outputs or given.outputs, stated.arguments | given.arguments
            )
        frame = _frame_of(function, None)
        frame.outputs = self._outputs(function, stated)
        annotations = self._annotations(function, stated, reports=True)
        values = {name: self.typed(annotation) for name, annotation in annotations.items()}
        if self._takes_quantities(function):
            return
        for name, default in _defaults(function.node.args):
            # Under a contract, a parameter with no range keeps its default. Without one, any caller may set it.
            if stated.inputs and name not in stated.inputs and not _declares_unit(annotations[name]):
                values[name] = self.outside(function, default)
        for name, code in stated.arguments.items():
            if not _declares_unit(annotations.get(name, UNKNOWN)):
                values[name] = _literal(code)
        first = [*function.node.args.posonlyargs, *function.node.args.args][:1]
        if function.place.classes and first and first[0].arg == "self":
            values["self"] = Record({}, Namespace(function.place.file, function.place.classes))
        for name, declaration in stated.inputs.items():
            if "." in name:
                _put_attribute(values, name.split("."), quantity_of(declaration) if declaration else SOME_NUMBER)
            elif values.get(name, UNKNOWN) == UNKNOWN:
                values[name] = SOME_NUMBER
        self._follow(frame, function, values)

    def _follow(self, frame: Frame, function: Function, values: Mapping[str, Value]) -> Value:
        node, defaults = function.node, dict(_defaults(function.node.args))
        assert frame.path
        for parameter in _parameters(node.args):
            name = parameter.arg
            value = values.get(name) or (self.outside(function, defaults[name]) if name in defaults else UNKNOWN)
            frame.path.names[name] = frame.seen[parameter] = as_variable(value, name)
        self.frames.append(frame)
        try:
            if isinstance(node, ast.Lambda):
                frame.returned.append(self.operand(node.body))
            else:
                self.execute(node.body)
        finally:
            self.finished.append(self.frames.pop())
        return reduce(joined, (each.value for each in frame.returned)) if frame.returned else UNKNOWN

    def _annotations(self, function: Function, stated: Stated, reports: bool = False) -> dict[str, Value]:
        """What is declared of each parameter. A contract goes before a comment, and that before an annotation."""
        found: dict[str, Value] = {}
        for parameter in _parameters(function.node.args):
            name, place = parameter.arg, function.place
            annotation = self.outside(function, parameter.annotation, is_annotation=True)
            if place.syntax.comments and stands_alone(parameter, place):
                annotation = commented(parameter, name, place) or annotation
            if isinstance(annotation, Declaration):
                annotation = replace(annotation, label=Label(annotation.label.span, f"`{name}` is declared here"))
            found[name] = own = stated.inputs.get(name) or annotation
            if not (reports and isinstance(own, Declaration) and isinstance(annotation, Declaration)):
                continue
            if not units.matches(own.unit, annotation.unit):
                message = f"`{name}` is declared as both {units.phrase(own.unit)} and {units.phrase(annotation.unit)}"
                self.mistakes.report(error("unit-mismatch", message, own.label.span, labels=[annotation.label]))
        return found

    def _outputs(self, function: Function, stated: Stated) -> dict[str, Value]:
        if any(stated.outputs.values()):
            return {name: declaration or UNKNOWN for name, declaration in stated.outputs.items()}
        returns = function.node.returns if isinstance(function.node, ast.FunctionDef) else None
        annotation = self.outside(function, returns, is_annotation=True)
        return {RESULT: annotation if _declares_unit(annotation) else UNKNOWN}

    def _is_followed(self, function: Function) -> bool:
        node = function.node
        if isinstance(node, ast.Lambda):
            return True
        if not isinstance(node, ast.FunctionDef) or _scope_of(node) is None:
            return False
        others = decorator_names(node) - _TRANSPARENT
        return all(_passes_through(self.global_value(function.place.file, name)) for name in others)

    def _takes_quantities(self, function: Function) -> bool:
        """Whether its numbers may be pint's or Astropy's, which convert themselves."""
        file = function.place.file
        used = {node.id for node in ast.walk(function.node) if isinstance(node, ast.Name)}
        is_global = (name for name in used - (_scope_of(function.node) or frozenset()))
        values = (self.global_value(file, name) for name in is_global)
        if any(isinstance(each, Library) and each.name.partition(".")[0] in QUANTITY_LIBRARIES for each in values):
            return True
        return bool(_QUANTITY_SIGNS.search(function.place.block.text))

    def _construct(self, cls: Namespace, keywords: Arguments) -> Value:
        """The fields of a dataclass or a named tuple, as far as they are given by name."""
        if self.places(cls, "__init__") or self.places(cls, "__post_init__") or self.places(cls, "__new__"):
            return Record({}, cls)
        fields = {name: each.value for name, each in keywords.items() if self.places(cls, name)}
        return Record({name: value for name, value in fields.items() if isinstance(value, Quantity)}, cls)

    def _append(self, target: ast.expr, old: Items, value: Value) -> Value:
        value = as_variable(value, "")
        new = Items((joined(element_of(old), value) if old.elements else value,), repeats=True)
        self.changed_in_place(old, new)
        self.assign(target, Operand(new, target))
        return NONE

    def _call_unknown(self, node: ast.Call, operands: Sequence[Operand]) -> None:
        # A call whose value is dropped is made for its effects.
        if self._is_statement(node) and dotted_name(node.func).rpartition(".")[2] not in _REPORTERS:
            for operand in operands:
                self._may_change(operand)
        # A local function that goes to a solver is still part of this one.
        for value in (operand.value for operand in operands):
            if isinstance(value, Function) and value.closure:
                self.run(value, node, [Operand(UNKNOWN, node)] * len(value.node.args.args))

    def _may_change(self, operand: Operand) -> None:
        if not isinstance(operand.value, Namespace | Library | Function):
            self.changed_in_place(operand.value)
            if isinstance(operand.node, ast.Name | ast.Attribute | ast.Subscript):
                self.assign(operand.node, Operand(UNKNOWN, operand.node))

    def _is_statement(self, node: ast.Call) -> bool:
        return self.frame.dropped is node


def _functions_in(statement: ast.AST) -> Iterator[ast.FunctionDef]:
    """Those under an `if` or a `try`."""
    for each in ast.iter_child_nodes(statement):
        if isinstance(each, ast.FunctionDef):
            yield each
        elif isinstance(each, ast.If | ast.Try | ast.ExceptHandler):
            yield from _functions_in(each)


def _frame_of(function: Function, call: ast.AST | None) -> Frame:
    local_names = _scope_of(function.node) or frozenset()
    return Frame(function.place, Path({}), function.node, call, local_names, function.closure)


@lru_cache(1024)
def _scope_of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> frozenset[str] | None:
    """Its local names. None for a generator, or if functions inside it change its variables: those are not followed."""
    if any(isinstance(node, ast.Yield | ast.YieldFrom | ast.Nonlocal) for node in ast.walk(function)):
        return None
    body = function.body if isinstance(function.body, list) else []
    rest = (each.arg for each in (function.args.vararg, function.args.kwarg) if each)
    assigned = (name for statement in body for name in bound_names(statement))
    return frozenset({*(each.arg for each in _parameters(function.args)), *rest, *assigned})


def _parameters(signature: ast.arguments) -> list[ast.arg]:
    return [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]


def _defaults(signature: ast.arguments) -> Iterator[tuple[str, ast.expr]]:
    positional = [*signature.posonlyargs, *signature.args]
    yield from ((each.arg, default) for each, default in zip(positional[::-1], signature.defaults[::-1], strict=False))
    pairs = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    yield from ((each.arg, default) for each, default in pairs if default)


def _declares_unit(annotation: Value) -> bool:
    return isinstance(annotation, Declaration) or (
        isinstance(annotation, Items) and any(map(_declares_unit, annotation.elements))
    )


def _literal(code: str) -> Value:
    """Of a `set`. Only a flag matters, as it decides branches."""
    try:
        value = ast.literal_eval(code.partition("#")[0].strip())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return UNKNOWN
    if isinstance(value, str | bool) or value is None:
        return Literal(value)
    return SOME_NUMBER if isinstance(value, int | float) else UNKNOWN


def _put_attribute(fields: dict[str, Value], names: Sequence[str], value: Value) -> None:
    name, *rest = names
    if rest:
        owner = fields.get(name)
        inner = dict(owner.fields) if isinstance(owner, Record) else {}
        _put_attribute(inner, rest, value)
        value = Record(inner, owner.cls if isinstance(owner, Record) else None)
    fields[name] = value


def _passes_through(decorator: Value) -> bool:
    """Whether it is a function whose wrapper calls the decorated one as `f(*args, **kwargs)`, and computes nothing."""
    if not (isinstance(decorator, Function) and decorator.node.args.args):
        return False
    wrapped, nodes = decorator.node.args.args[0].arg, list(ast.walk(decorator.node))
    calls = [node for node in nodes if isinstance(node, ast.Call) and dotted_name(node.func) == wrapped]
    passed = [node for call in calls for node in (*call.args, *call.keywords)]
    if not all(isinstance(node, ast.Starred | ast.keyword) and isinstance(node.value, ast.Name) for node in passed):
        return False
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    results = {dotted_name(node.targets[0]) for node in nodes if isinstance(node, ast.Assign) and node.value in calls}
    returned = [node.value for node in nodes if isinstance(node, ast.Return)]
    is_changed = any(dotted_name(getattr(node, "value", node)) in stored for node in passed)
    is_rescaled = any(isinstance(node, ast.AugAssign) and dotted_name(node.target) in results for node in nodes)
    is_returned = all(each in calls or isinstance(each, ast.Name) for each in returned)
    return bool(calls) and is_returned and not (is_changed or is_rescaled)
