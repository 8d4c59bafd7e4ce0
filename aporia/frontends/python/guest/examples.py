"""Finds ways to call a function: in docstrings, among calls that were recorded, or from its signature alone."""

import ast
import contextlib
import functools
import inspect
import itertools
import keyword
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

from .arguments import expression, packed
from .building import construction_in, is_same
from .describing import innermost
from .doctests import ShownCall, has_skipped_example, number_elsewhere, shown_calls
from .hashing import digest_of
from .inventing import Inventor
from .lifting.sources import signature_of
from .parameters import Usage, astropy_text, is_action, is_setting, tree_of, usages_of
from .parts import Expression
from .preparing import evaluated
from .quantities import is_quantity
from .recording import one_point, recorded_calls
from .stand_ins import Fixed, StandIn, receivers
from .steps import FUNCTION, OBJECT_IN_HAND
from .subjects import Subject
from .trials import Call, NoCall, NotNumeric

# A vector or a small matrix is varied element by element. A longer array is data, or many points at once.
ELEMENT_LIMIT = 16
# Of longer data, this many elements stand for the whole.
_SAMPLE_LENGTH = 4
# An argument that is passed along with every request stays small.
_PICKLE_LIMIT = 100_000
_CALL_LIMIT = 64
_FEW_ATTRIBUTES = 6
# Of the numbers within the expressions that make objects, so many are varied.
_MOST_GIVEN = 18
_WORKS_IN_DEGREES = re.compile(r"radians\(|deg2rad\(|\b180\b|\b(sin|cos)d\(|\bdeg(: bool)? ?= ?True")
_ONLY_COMPUTES = re.compile(r"(c?math|np|numpy)\.(?!save|load|memmap)\w+|abs|min|max|pow|round|float|sum|len|\w+Error")


def survey(subject: Subject, recording: str | None) -> dict[str, Any]:
    """`calls` each have `inputs`, with the `values` of their elements, and the other `arguments`.

    If there is none, `reason` says why.
    """
    if not inspect.isfunction(inner := innermost(subject.function)):
        return {"calls": [], "reason": "it is compiled", "is_numeric": True}
    signature = signature_of(subject.function)
    usages, calls = usages_of(subject.function), list[dict[str, Any]]()
    finder = _CallFinder(subject, signature, usages)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(0)  # its examples are mostly of random numbers
    for call in itertools.chain(finder.documented(), finder.recorded(recording)):
        for form in _with_small_tensors(call) or _with_short_arrays(call, usages):
            calls += [each for each in finder.described(form) if each not in calls]
        if len(calls) >= _CALL_LIMIT:
            break
    try:
        calls = calls or finder.made_up()
    except NoCall as problem:
        return {"calls": [], "reason": str(problem), "is_numeric": not isinstance(problem, NotNumeric)}
    bounds = finder.bounds
    for spec in (spec for call in calls for spec in call["inputs"] if spec["name"] in bounds and not spec["shape"]):
        spec["container"] = "numpy"  # as its public methods pass them
    parameters = {
        name: {
            "about": usages.get(name, Usage()).about,
            "elsewhere": number_elsewhere(inner, name.rpartition(".")[2]),
            "bounds": bounds.get(name),
        }
        for name in (spec["name"] for call in calls for spec in call["inputs"])
    }
    return {
        "calls": calls,
        "parameters": parameters,
        "has_degrees": finder.has_degrees,
        "object": subject.object_parameter,
        "definition": digest_of(finder.definition),
    }


class _CallFinder:
    def __init__(self, subject: Subject, signature: inspect.Signature, usages: dict[str, Usage]) -> None:
        self._subject, self._signature, self._usages = subject, signature, usages
        self._function, self._inner = subject.function, innermost(subject.function)
        self._home, self._receiver = subject.module_names, subject.object_parameter
        self._owner = subject.owner if isinstance(subject.owner, type | None) else type(subject.owner)
        self._tree = tree_of(subject.function)
        self.definition = ast.unparse(self._tree) if self._tree else ""
        self.has_degrees = bool(_WORKS_IN_DEGREES.search(self.definition))
        self.bounds: dict[str, list[float]] = {}  # of the parameters, where a call is made up

    def documented(self) -> Iterator[Call]:
        name = (self._function if isinstance(self._function, type) else self._inner).__name__
        docstrings = [
            inspect.getdoc(self._function),
            self._owner.__doc__ if self._owner else None,
            self._home.get("__doc__"),
        ]
        for docstring in filter(None, docstrings):
            for shown in shown_calls(inspect.cleandoc(docstring), name, self._home):
                with contextlib.suppress(Exception):  # an example need not work
                    yield self._bound(shown)

    def recorded(self, recording: str | None) -> Iterator[Call]:
        parameters = self._signature.parameters
        for call in recorded_calls(recording, self._inner.__code__) if recording else ():
            given = {name: value for name, value in call.items() if not _is_default(value, parameters.get(name))}
            yield Call("call", given)

    def made_up(self) -> list[dict[str, Any]]:
        """Calls from the signature. Raises `NoCall`."""
        self._check_that_it_computes()
        subject, given = self._subject, dict[str, list[StandIn]]()
        names = {name: value for name, value in subject.names().items() if name not in (FUNCTION, OBJECT_IN_HAND)}
        if self._receiver and self._owner:
            is_class = subject.owner is self._owner
            given[self._receiver] = (
                receivers(self._owner, subject.owner_code, self._inner.__name__, names)
                if is_class
                else [Fixed(subject.owner_code)]
            )
            at_hand = (each for each in (subject.owner, *names.values()) if type(each) is self._owner)
            self.bounds = _domain_of_distribution(next(at_hand, None), list(self._signature.parameters))
        inventor = Inventor(self._function, names, self._owner, given, self.bounds, self.has_degrees)
        described = [each for call in inventor.calls() for each in self.described(call)]
        if not (described := described or [each for call in inventor.fuller_calls() for each in self.described(call)]):
            if any("VAR" in each.kind.name for each in self._signature.parameters.values()):
                raise NoCall("it takes no number, unless through `*` or `**`")
            raise NotNumeric("it takes no number")
        return described

    def described(self, call: Call) -> Iterator[dict[str, Any]]:
        """With the numbers of its objects varied too, and without. Nothing if an argument cannot be passed on."""
        inputs, attributes, arguments, whole_objects = [], [], {}, []
        codes = call.codes | {name: repr(value) for name, value in call.values.items() if type(value) is complex}
        for name, value in call.values.items():
            spec = _input(name, value, self._usages.get(name, Usage()), name in call.made_up)
            spec = None if name in call.held else spec
            if spec and name != self._receiver:
                inputs.append(spec | {"container": "dated"} if name in call.dated else spec)
            elif type(value) is dict:
                attributes += self._fields(call, name, _floats_by_name(value), {})
            elif type(value) is complex:
                attributes += self._given(call, name, codes[name])
            elif name in call.codes and (found := self._attributes(call, name, value, call.codes[name])):
                attributes += found[0]
                whole_objects += [name] if found[1] and name == self._receiver and type(value) is self._owner else []
            # A number that was made up is only ever passed as a constant if it is a count, or cannot be varied.
            if name not in call.made_up or ((type(value) is int or not spec) and "." not in name):
                try:
                    arguments[name] = _argument(value, call.codes.get(name, ""))
                except Exception:  # pickling may run any code
                    return
        assigned = [] if inputs or attributes else self._assigned(call)
        if not (inputs or attributes):
            attributes = [spec for name, code in codes.items() for spec in self._given(call, name, code)]
        for name in {spec["name"].partition(".")[0] for spec in attributes if spec.get("is_given")}:
            arguments[name] = expression(codes[name])
        for spec in (*inputs, *attributes, *assigned):
            spec["is_certain"] &= call.has_certain_types
        if any(len(each.get("pickle", each["code"])) >= _PICKLE_LIMIT for each in arguments.values()):
            return
        if attributes:
            others = {name: each for name, each in arguments.items() if name not in whole_objects}
            yield {"origin": call.origin, "inputs": attributes + inputs, "arguments": others}
        if inputs or assigned:
            yield {"origin": call.origin, "inputs": inputs or assigned, "arguments": arguments}

    def _assigned(self, call: Call) -> list[dict[str, Any]]:
        """The public floats of a method's object. It may then no longer be whole, so this is the last resort."""
        held = getattr(call.values[self._receiver], "__dict__", {}) if self._receiver in call.codes else {}
        floats = {name: each for name, each in held.items() if isinstance(each, float) and name[0] != "_"}
        specs = self._fields(call, self._receiver, floats, {}) if len(floats) <= _FEW_ATTRIBUTES else []
        return [spec | {"is_assigned": True} for spec in specs]

    def _attributes(self, call: Call, path: str, made: Any, code: str) -> tuple[list[dict[str, Any]], bool] | None:
        """The numbers that an object was constructed from and does not change, and whether it was given no more."""
        names = self._subject.names()
        if not code or type(made).__module__ in sys.stdlib_module_names:
            return None
        construction = construction_in(code, names)
        if construction and type(made) is construction[0]:
            given = {name: evaluated(each, names) for name, each in construction[2].items()}
            kept = {name: value for name, value in given.items() if is_same(getattr(made, name, value), value)}
            specs = self._fields(call, path, kept, usages_of(type(made)))
            is_whole = len(specs) == len(given)
            # As a segment is made of two points.
            for name, part in given.items():
                is_part = all(spec["name"] != f"{path}.{name}" for spec in specs) and hasattr(made, name)
                inner = is_part and self._attributes(call, f"{path}.{name}", part, construction[2][name])
                if inner and inner[1] and all(_holds(made, spec, path) for spec in inner[0]):
                    specs += inner[0]
            if specs:
                return specs, is_whole
        # A vector or an angle may be made in many ways. If one attribute holds all its numbers, that can be varied.
        held = {name: value for name, value in getattr(made, "__dict__", {}).items() if not is_setting(name)}
        held = {name: value for name, value in held.items() if not isinstance(value, str | bool | None)}
        return (self._fields(call, path, held, {}), False) if len(held) == 1 else None

    def _given(self, call: Call, parameter: str, code: str) -> list[dict[str, Any]]:
        """The numbers that the code of an argument is written with, whatever becomes of them."""
        specs: list[dict[str, Any]] = []
        is_made_up = call.origin == "signature"
        with contextlib.suppress(Exception):  # the code of an example may be empty, or need more names
            parts = Expression(code, self._subject.names())
            for path, value, callee in parts.leaves(lambda value: bool(_input("", value, Usage(), False))):
                own, name = path.rpartition(".")[2], f"{parameter}.{path}"
                usage = self._usages[name] = usages_of(callee).get(own, Usage()) if callee else Usage()
                spec = _input(own, value, usage, is_made_up)
                if spec and not (spec["is_whole"] or (is_made_up and spec["was_whole"])):
                    specs.append(spec | {"name": name, "is_given": True})
        totals = itertools.accumulate(len(spec["values"]) for spec in specs)
        return [spec for spec, total in zip(specs, totals, strict=True) if total <= _MOST_GIVEN]

    def _fields(
        self, call: Call, parameter: str, values: dict[str, Any], usages: dict[str, Usage]
    ) -> list[dict[str, Any]]:
        specs = []
        for name, value in values.items():
            whole_name = f"{parameter}.{name}"
            usage = self._usages[whole_name] = usages.get(name, Usage())
            spec = _input(name, value, usage, whole_name in call.made_up)
            if spec and not spec["is_whole"]:
                specs.append(spec | {"name": whole_name})
        return specs

    def _bound(self, shown: ShownCall) -> Call:
        nodes, keywords = list(shown.call.args), shown.call.keywords
        if self._receiver:
            assert isinstance(shown.call.func, ast.Attribute)
            nodes.insert(0, shown.call.func.value)
        dictionary = ast.Dict([each.arg and ast.Constant(each.arg) for each in keywords], [k.value for k in keywords])  # type: ignore[misc]
        in_order, by_name = shown.values([ast.List(nodes, ast.Load()), dictionary])
        if self._receiver and not isinstance(in_order[0], self._owner):  # type: ignore[arg-type]
            raise TypeError("it is another class's method")
        values: dict[str, Any] = {}
        for name, value in self._signature.bind(*in_order, **by_name).arguments.items():
            kind = self._signature.parameters[name].kind
            value = list(value) if kind is inspect.Parameter.VAR_POSITIONAL else value
            values.update(value if kind is inspect.Parameter.VAR_KEYWORD else {name: value})
        unstarred = itertools.takewhile(lambda node: not isinstance(node, ast.Starred), nodes)
        written = dict(zip(self._signature.parameters, unstarred, strict=False))
        for at, parameter in enumerate(self._signature.parameters.values()):
            if parameter.kind is parameter.VAR_POSITIONAL and parameter.name in written:
                written = dict(list(written.items())[:at]) | {parameter.name: ast.List(nodes[at:], ast.Load())}
        written |= {each.arg: each.value for each in keywords if each.arg}
        return Call("example", values, {name: shown.spelled(node) for name, node in written.items()})

    def _check_that_it_computes(self) -> None:
        if inspect.iscoroutinefunction(self._inner) or inspect.isgeneratorfunction(self._inner):
            raise NotNumeric("it gives a coroutine or a generator")
        if isinstance(self._function, type):
            return
        if self._tree and not any(isinstance(each, ast.Return) and each.value for each in ast.walk(self._tree)):
            raise NotNumeric("it returns nothing")
        if re.fullmatch(r"<class '(str|bool|bytes)'>|str|bool|bytes|None", str(self._signature.return_annotation)):
            raise NotNumeric("it returns no number")
        calls = [ast.unparse(each.func) for each in ast.walk(self._tree or ast.Pass()) if isinstance(each, ast.Call)]
        if is_action(self._inner.__name__) and not (self._tree and all(map(_ONLY_COMPUTES.fullmatch, calls))):
            raise NotNumeric("it is named for an action, and has no example")
        if has_skipped_example(self._function):
            raise NoCall("its examples are marked to be skipped")


def _domain_of_distribution(instance: Any, names: list[str]) -> dict[str, list[float]]:
    """SciPy's distributions check the arguments before their own methods get them, and declare what they let by."""
    stats = sys.modules.get("scipy.stats")
    if not (stats and isinstance(instance, stats.rv_continuous | stats.rv_discrete)):
        return {}
    shapes: list[Any] = getattr(instance, "_shape_info", list)()
    domain = {each.name: [float(bound) for bound in each.endpoints] for each in shapes}
    for name in names[1:2]:
        if name not in domain:
            domain[name] = [0.0, 1.0] if name in ("p", "q") else [float(instance.a), float(instance.b)]
    return domain


def _is_default(value: Any, parameter: inspect.Parameter | None) -> bool:
    """A recording has every parameter, whether or not the caller gave it."""
    if parameter is None or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return parameter is None or not value
    return type(value) is type(parameter.default) and repr(value) == repr(parameter.default)


def _with_short_arrays(call: Call, usages: dict[str, Usage]) -> Iterator[Call]:
    """A call on long columns is many points, or else data of which a little will do."""
    long = {name: value for name, value in call.values.items() if _is_column(value) and len(value) > ELEMENT_LIMIT}
    if long and not any(usages.get(name, Usage()).form == "vector" for name in long):
        yield Call(call.origin, one_point(call.values), call.codes)
    if long:
        yield Call(call.origin, call.values | {name: each[:_SAMPLE_LENGTH] for name, each in long.items()}, call.codes)
    yield call


def _with_small_tensors(call: Call) -> list[Call]:
    """A batch of matrices gives its first, an image one pixel, and a batch of rows one row. None if it has no such."""
    tensors = {name: value for name, value in call.values.items() if _tensor_precision(value)}
    if all(value.ndim <= 2 and math.prod(value.shape) <= ELEMENT_LIMIT for value in tensors.values()):
        return []

    def small(tensor: Any, is_image: bool) -> Any:
        if is_image and tensor.ndim >= 3:
            tensor = tensor[..., 0, 0]
        while tensor.ndim > (1 if is_image else 2) or (tensor.ndim > 1 and math.prod(tensor.shape) > ELEMENT_LIMIT):
            tensor = tensor[0]
        return tensor[:ELEMENT_LIMIT] if tensor.ndim else tensor

    has_images = any(value.ndim > 3 for value in tensors.values())
    codes = {name: code for name, code in call.codes.items() if name not in tensors}
    shrunk = ({name: small(value, each) for name, value in tensors.items()} for each in (has_images, not has_images))
    return [Call(call.origin, call.values | values, codes) for values in shrunk]


def _tensor_precision(value: Any) -> str:
    """Empty unless it is a tensor of floats."""
    is_tensor = type(value).__module__.partition(".")[0] in ("torch", "jax", "jaxlib")
    name = str(getattr(value, "dtype", "")).removeprefix("torch.") if is_tensor else ""
    return name.replace("float", "f") if name in ("float64", "float32", "float16", "bfloat16") else ""


def _holds(made: Any, spec: dict[str, Any], path: str) -> bool:
    """Whether the object at this path has an input as it was given, if it has it at all."""
    held = functools.reduce(
        lambda each, name: getattr(each, name, None), spec["name"][len(path) + 1 :].split("."), made
    )
    found = _input("", held, Usage(), False)
    return found is None or found["values"] == spec["values"]


def _floats_by_name(table: dict[Any, Any]) -> dict[str, float]:
    """The first few, of those whose keys can be part of an input's name."""
    named = {key: each for key, each in table.items() if isinstance(key, str) and isinstance(each, float)}
    keys = [key for key in named if key.isidentifier() and not (keyword.iskeyword(key) or key in ("real", "imag"))]
    return {key: named[key] for key in keys[:ELEMENT_LIMIT] if not is_setting(key)}


def _is_column(value: Any) -> bool:
    return type(value).__name__ == "ndarray" and value.ndim == 1


def _argument(value: Any, code: str) -> dict[str, Any]:
    """`code` gives the value in the module's names, or is empty."""
    if code and not isinstance(value, int | float | str | list | tuple | dict | None):
        return expression(code)
    argument = packed(value)
    if code and not argument["code"]:  # as a list of objects
        return expression(code)
    if not argument["code"]:  # a default `repr` has an address, which differs in each run
        argument["shown"] = f"<{type(value).__name__}>"
    return argument


def _input(name: str, value: Any, usage: Usage, is_made_up: bool) -> dict[str, Any] | None:
    """None unless it is a number, or a few in a list, tuple or array.

    `was_whole` says that it was given as an integer, and `is_certain` that the function does take this form.
    """
    spec = {"name": name, "container": "array", "is_made_up": is_made_up, "unit": usage.unit if is_made_up else ""}
    spec["precision"] = _tensor_precision(value)
    if type(value) in (list, tuple):
        spec["container"] = type(value).__name__
    if is_quantity(value):
        is_pints = hasattr(value, "magnitude")
        if not (is_pints or hasattr(value.unit, "bases")):  # no contract has a logarithmic unit
            return None
        spec["container"] = "pint" if is_pints else "astropy"
        spec["unit"] = _unit_text(f"{value.units:~C}" if is_pints else astropy_text(value.unit))
        value = (value.magnitude if is_pints else value.value) * 1.0
    if hasattr(value, "tolist") and math.prod(getattr(value, "shape", [math.inf])) <= ELEMENT_LIMIT:
        value = value.tolist()  # an array or a tensor
    shape, values = _flattened(value)
    if not (0 < len(values) <= ELEMENT_LIMIT and len(shape) <= 2 and all(map(_is_finite_number, values))):
        return None
    was_whole = all(type(each) is int for each in values)
    if was_whole and (is_setting(name) or usage.form == "other"):
        return None
    return spec | {
        "shape": shape,
        "values": list(map(float, values)),
        "is_whole": was_whole and (usage.form == "whole" or usage.has_whole_elements),
        "was_whole": was_whole,
        "is_certain": usage.is_declared and not shape if is_made_up else not was_whole or usage.is_declared,
    }


def _unit_text(written: str) -> str:
    """As a contract spells it."""
    return written.replace("**", "^").replace("°", "deg").replace("Δ", "delta_").replace("µ", "u") or "1"


def _flattened(value: Any) -> tuple[list[int], list[Any]]:
    """The shape and the elements. A ragged list has none."""
    if type(value) not in (list, tuple):
        return [], [value]
    parts = [_flattened(part) for part in value[: ELEMENT_LIMIT + 1]]
    if not parts or any(shape != parts[0][0] for shape, _ in parts):
        return [], []
    return [len(value), *parts[0][0]], [element for _, elements in parts for element in elements]


def _is_finite_number(value: Any) -> bool:
    return (isinstance(value, float) and math.isfinite(value)) or (type(value) is int and abs(value) < 2**53)
