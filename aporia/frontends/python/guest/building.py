"""Writes the steps that make an object for each call, and give its attributes their inputs."""

import ast
import contextlib
import copy
import dataclasses
import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .failure import Failure, describe
from .lifting.instructions import NotLifted
from .lifting.sources import signature_of, source_of
from .parts import GIVEN, Expression
from .preparing import evaluated
from .steps import FUNCTION, OBJECT_IN_HAND, variable_of
from .subjects import Subject

# For each attribute that is an input, such as `rate` or `pump.rate`: the code of its value.
Fields = Mapping[str, str]
_MISSING = object()


class ObjectSteps:
    """For one parameter. `variables` are those of a trial call, so each step is checked as it is written."""

    def __init__(
        self,
        subject: Subject,
        parameter: str,
        fields: Fields,
        variables: Mapping[str, Any],
        extremes: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        """`extremes` are the variables at the ends of the ranges."""
        self.imports: list[str] = []
        self.steps: list[str] = []
        self.late: list[str] = []  # the inputs that are assigned after a constructor may have derived something
        self._subject = subject
        self._parameter = parameter
        self._variable = variable_of(parameter)
        self._fields = dict(fields)
        self._names = subject.names() | dict(variables)
        self._extremes = extremes
        self._code = ""  # of the object, if the contract has any

    def from_argument(self, code: str, is_fresh: bool) -> None:
        """The contract gives the object, by this `code` if any. It `is_fresh` if that makes a new one for each call."""
        self._code = code
        given = {path: each for path, each in self._fields.items() if self._is_given(path)}
        if given:
            code = Expression(code, self._names).with_inputs(given)
            self._fields = {path: each for path, each in self._fields.items() if path not in given}
        if not (is_fresh or given):
            self._copy(self._variable)
        elif self._fields and (construction := construction_in(code, self._names)):
            self._construct(*construction)
        elif given:
            self._run(f"{self._variable} = {code}")
        self._set_fields()

    def from_default(self) -> None:
        self._import("from inspect import signature")
        self._copy(f"signature({FUNCTION}).parameters[{self._parameter!r}].default")
        self._set_fields()

    def from_instance(self, code: str) -> None:
        if code == OBJECT_IN_HAND and not self._fields:
            self._run(f"{self._variable} = {code}")
        else:
            self._copy(code)
        self._set_fields()

    def from_class(self, kind: type, code: str) -> None:
        """The class called with no arguments but the inputs that it takes; else the module's one instance of it."""
        try:
            self._construct(kind, code, {})
        except Exception as error:
            if self._fields and not isinstance(error, TypeError):
                raise  # it may take the inputs of another point
            instances = _instances(kind, self._names)
            if len(instances) != 1:
                has = f"several, {' and '.join(instances[:2])} among them" if instances else "none"
                raise Failure(
                    f"`{self._parameter}` needs a {kind.__name__}: `{code}()` raised {describe(error)}, and the module "
                    f"has {has}; write `# aporia: set {self._parameter} = {code}(...)`"
                ) from None
            self._copy(instances[0])
        self._set_fields()

    def present_value(self, path: str) -> Any:
        """Of an attribute, once the object is made."""
        if self._is_given(path):
            return Expression(self._code, self._names).value_at(path)
        return _at(self._names[self._variable], path.split("."))

    def _is_given(self, path: str) -> bool:
        """Whether it names a part of the object's code, and no attribute."""
        if not (self._code and path.startswith(f"{GIVEN}.")) or hasattr(self._names[self._variable], GIVEN):
            return False
        return Expression(self._code, self._names).has(path)

    def _construct(self, kind: type, code: str, others: Mapping[str, str]) -> None:
        """Whatever the constructor derives from an input then fits it. `others` has the code of further arguments."""
        try:
            parameters = {name: p for name, p in signature_of(kind).parameters.items() if "VAR" not in p.kind.name}
        except (TypeError, ValueError):
            parameters = {}
        # By attribute, the parameter that takes it.
        taken = {name: name for name in self._fields if name in parameters or self._is_inner_argument(name, others)}
        for name in self._fields.keys() - taken.keys():
            stored = _stored_parameter(kind, name)
            if stored in parameters and stored not in taken.values():
                taken[name] = stored
        required = [name for name, each in parameters.items() if each.default is each.empty and name not in others]
        # One that it converts or clamps is not that attribute, and is assigned afterwards. Without it, another may be.
        done, earlier = list(taken), None
        while done != earlier:
            passed = {name: parameter for name, parameter in taken.items() if name in done or parameter in required}
            call, earlier = self._call(code, passed, others), done
            done = self._kept(call, done, self._names)
            for variables in self._extremes:
                with contextlib.suppress(Exception):  # it may refuse them
                    done = self._kept(call, done, self._names | dict(variables))
        self._run(f"{self._variable} = {call}")
        for name in done:
            del self._fields[name]

    def _call(self, code: str, taken: Mapping[str, str], others: Mapping[str, str]) -> str:
        return self._with_arguments(code, others, {taken[name]: self._fields[name] for name in sorted(taken)})

    def _with_arguments(self, callee: str, given: Mapping[str, str], changed: Mapping[str, str]) -> str:
        """The code of a call. `start.x` is an argument of the constructor that makes `start`."""
        arguments = {**given, **{name: code for name, code in changed.items() if "." not in name}}
        for owner in dict.fromkeys(path.partition(".")[0] for path in changed if "." in path):
            construction = construction_in(given[owner], self._names)
            assert construction
            inner = {path.partition(".")[2]: code for path, code in changed.items() if path.startswith(f"{owner}.")}
            arguments[owner] = self._with_arguments(*construction[1:], inner)
        return f"{callee}({', '.join(f'{name}={each}' for name, each in arguments.items())})"

    def _is_inner_argument(self, path: str, given: Mapping[str, str]) -> bool:
        owner, _, rest = path.partition(".")
        construction = construction_in(given[owner], self._names) if rest and owner in given else None
        return bool(construction and (rest in construction[2] or self._is_inner_argument(rest, construction[2])))

    def _kept(self, call: str, fields: list[str], names: dict[str, Any]) -> list[str]:
        """Those that the object has as they were given, or does not have at all."""
        made, given = evaluated(call, names), {name: evaluated(self._fields[name], names) for name in fields}
        held = {name: _attribute_at(made, name) for name in fields}
        return [name for name, value in given.items() if held[name] is _MISSING or is_same(held[name], value)]

    def _copy(self, code: str) -> None:
        try:
            copy.deepcopy(evaluated(code, self._names))
        except Exception as error:  # it holds a lock or an open file
            if self._fields:
                raise Failure(f"`{self._parameter}` cannot be copied for each call: {describe(error)}") from None
            self._run(f"{self._variable} = {code}")
        else:
            self._import("from copy import deepcopy")
            self._run(f"{self._variable} = deepcopy({code})")

    def _set_fields(self) -> None:
        by_owner: dict[tuple[str, ...], dict[str, str]] = {}
        for path, code in self._fields.items():
            *owner, name = path.split(".")
            by_owner.setdefault(tuple(owner), {})[name] = code
            if self.present_value(path) is _MISSING:
                kind = type(self._names[self._variable]).__name__
                raise Failure(f"`{self._parameter}` is a {kind}, which has no attribute `{path}`")
        owners = {id(_at(self._names[self._variable], list(path))): path for path in by_owner}
        if shared := by_owner.keys() - owners.values():
            name = ".".join([self._parameter, *min(shared)])
            raise Failure(f"`{name}` is the same object as another that has inputs, so they cannot vary apart")
        for owner_path in sorted(by_owner, key=len, reverse=True):
            self._put(owner_path, by_owner[owner_path])

    def _put(self, path: tuple[str, ...], fields: Mapping[str, str]) -> None:
        place, owner, is_late = self._variable, self._names[self._variable], False
        for name in path:
            is_late |= _may_derive_from(owner, name)
            place, owner = _member(place, owner, name), _at(owner, [name])
        keywords = ", ".join(f"{name}={code}" for name, code in fields.items())
        if isinstance(owner, tuple) and hasattr(owner, "_replace"):
            rebuilt = f"{place}._replace({keywords})"
        elif _can_be_replaced(owner, list(fields)):
            self._import("from dataclasses import replace")
            rebuilt = f"replace({place}, {keywords})"
        else:
            for name, code in fields.items():
                whole = ".".join([self._parameter, *path, name])
                if is_late or _may_derive_from(owner, name):
                    self.late.append(whole)
                try:
                    self._run(f"{_member(place, owner, name)} = {code}")
                except (AttributeError, TypeError) as error:
                    raise Failure(f"`{whole}` cannot be an input, as it cannot be set: {describe(error)}") from None
            return
        if path:
            self._put(path[:-1], {path[-1]: rebuilt})
        else:
            self._run(f"{place} = {rebuilt}")

    def _import(self, statement: str) -> None:
        exec(statement, self._names)
        self.imports.append(statement)

    def _run(self, step: str) -> None:
        exec(compile(step, "<frozen contract>", "exec"), self._names)
        self.steps.append(step)


def construction_in(code: str, names: dict[str, Any]) -> tuple[type, str, dict[str, str]] | None:
    """If the code calls a class: that, its code, and the code of each argument by name. None if one has no name."""
    match ast.parse(code, mode="eval").body:
        case ast.Call(callee, in_order, keywords) if all(each.arg for each in keywords):
            with contextlib.suppress(Exception):  # the class may be compiled
                kind = evaluated(ast.unparse(callee), names)
                bound = signature_of(kind).bind(*in_order, **{str(each.arg): each.value for each in keywords})
                kinds = {bound.signature.parameters[name].kind.name for name in bound.arguments}
                is_starred = any(isinstance(each, ast.Starred) for each in in_order)
                if isinstance(kind, type) and kinds <= {"POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY"} and not is_starred:
                    return kind, ast.unparse(callee), {name: ast.unparse(n) for name, n in bound.arguments.items()}
    return None


def _constructor_nodes(kind: type) -> Iterator[list[ast.AST]]:
    """Of each function in Python that sets up its instances."""
    for function in (vars(each).get(name) for each in kind.__mro__ for name in ("__init__", "__post_init__")):
        function = inspect.unwrap(function) if inspect.isfunction(function) else None
        if inspect.isfunction(function) and (source := source_of(function)):
            with contextlib.suppress(NotLifted):
                yield list(ast.walk(source.definition(function)))


def _assigned_values(nodes: list[ast.AST], name: str) -> Iterator[ast.expr]:
    """What these assign to `self.name`."""
    for node in nodes:
        if not isinstance(node, (ast.Assign, ast.AnnAssign)) or node.value is None:
            continue
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            targets = getattr(target, "elts", [target])
            values = getattr(node.value, "elts", ()) if targets != [target] else ()
            for at, each in enumerate(targets):
                if ast.unparse(each) == f"self.{name}":
                    yield values[at] if len(values) == len(targets) else node.value


def _stored_parameter(kind: type, name: str) -> str:
    """`k`, if its constructor has `self.name = k`."""
    values = (value for nodes in _constructor_nodes(kind) for value in _assigned_values(nodes, name))
    return next((value.id for value in values if isinstance(value, ast.Name)), "")


def _may_derive_from(owner: Any, name: str) -> bool:
    """Whether a constructor reads the attribute, uses its sources a second time, or calls a method that may."""
    kind = type(owner)
    if inspect.isdatadescriptor(getattr(kind, name, None)) and not inspect.ismemberdescriptor(getattr(kind, name)):
        return False  # its setter keeps the object whole
    if any(isinstance(getattr(kind, each, None), functools.cached_property) for each in getattr(owner, "__dict__", ())):
        return True
    for nodes in _constructor_nodes(kind):
        own = [each for value in _assigned_values(nodes, name) for each in ast.walk(value)]
        parameters = {each.arg for each in nodes if isinstance(each, ast.arg)} - {"self"}
        variables = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
        sources = {each.id for each in own if isinstance(each, ast.Name)} & (parameters | variables)
        # What is only tested, as by `if rate < 0: raise`, yields nothing.
        checks: list[ast.AST] = [each for each in nodes if isinstance(each, (ast.Raise, ast.Assert))]
        checks += [each for each in nodes if isinstance(each, ast.If) and isinstance(each.body[0], ast.Raise)]
        idle = {id(node) for each in checks for node in ast.walk(each.test if isinstance(each, ast.If) else each)}
        for node in (each for each in nodes if id(each) not in idle and each not in own):
            is_read = isinstance(getattr(node, "ctx", None), ast.Load)
            if is_read and ast.unparse(node) in (f"self.{name}", *sources):
                return True
            if isinstance(node, ast.Call) and "self" in map(
                ast.unparse, [getattr(node.func, "value", node), *node.args]
            ):
                return True
    return False


def _instances(kind: type, names: Mapping[str, Any]) -> list[str]:
    """One name for each."""
    found = {id(value): name for name, value in names.items() if type(value) is kind and not name.startswith("__")}
    inheriting = {id(value): name for name, value in names.items() if issubclass(type(value), kind)}
    return list((found or inheriting).values())


def _can_be_replaced(owner: Any, names: list[str]) -> bool:
    """Whether it is a dataclass that can be made again with other values, and is otherwise left as it was."""
    if not dataclasses.is_dataclass(owner) or isinstance(owner, type):
        return False
    if not {field.name for field in dataclasses.fields(owner) if field.init}.issuperset(names):
        return False
    try:
        again = dataclasses.replace(owner)
    except Exception:
        return False
    return repr(getattr(again, "__dict__", again)) == repr(getattr(owner, "__dict__", owner))


def _member(place: str, owner: Any, name: str) -> str:
    return f"{place}[{name!r}]" if isinstance(owner, dict) else f"{place}.{name}"


def _at(thing: Any, path: list[str]) -> Any:
    for name in path:
        thing = thing.get(name) if isinstance(thing, dict) else getattr(thing, name, _MISSING)
    return thing


def _attribute_at(thing: Any, path: str) -> Any:
    for name in path.split("."):
        thing = thing[name] if isinstance(thing, dict) and name in thing else getattr(thing, name, _MISSING)
    return thing


def is_same(a: Any, b: Any) -> bool:
    try:
        equal = a == b
        return bool(equal.all() if hasattr(equal, "all") else equal)
    except Exception:
        return False
