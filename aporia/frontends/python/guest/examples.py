"""Finds ways to call a function: in docstrings, among calls that were recorded, or from its signature alone."""

import ast
import contextlib
import inspect
import itertools
import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from .arguments import expression, packed
from .describing import annotation_of, innermost
from .doctests import ShownCall, has_skipped_example, numbers_by_name, shown_calls
from .hashing import digest_of
from .lifting import signature_of
from .parameters import USUAL_LENGTH, Usage, astropy_text, tree_of, usages_of
from .quantities import is_quantity
from .recording import one_point, recorded_calls
from .subjects import Subject

# A vector or a small matrix is varied element by element. A longer array is data, or many points at once.
ELEMENT_LIMIT = 16
# Of longer data, this many elements stand for the whole.
_SAMPLE_LENGTH = 4
# An argument that is passed along with every request stays small.
_PICKLE_LIMIT = 100_000
_CALL_LIMIT = 64
# With no example to follow, a function that is named for an action is not called.
_ACTION = re.compile(
    r"(save|write|dump|export|store|delete|remove|clear|reset|download|upload|send|plot|draw|show|print|main)(_|$)"
)
# A whole number or a default with such a name chooses a method or tunes it, and is no quantity.
_SETTING = re.compile(
    r"axis|axes|dim|ndim|mode|method|kind|type|flag|option|index|idx|seed|verbose|ddof|when|size|shape|side|case|"
    r"decimals|digits|precision|sign|eps|epsilon|\w*(tol|tolerance|iter|iters|iterations|_type|_mode|_index|_id|bits)"
)


class NoCall(Exception):
    """Why no call can be made up."""


class NotNumeric(NoCall):
    pass


@dataclass(frozen=True)
class _Unknown:
    """Stands for numbers that the scan is to choose."""

    shape: tuple[int, ...] = ()


@dataclass
class _Call:
    origin: str  # "example", "call" or "signature"
    values: dict[str, Any]
    codes: dict[str, str] = field(default_factory=dict)  # how the module would spell a value that is no literal


def survey(subject: Subject, recording: str | None) -> dict[str, Any]:
    """`calls` each have `inputs`, with the `values` of their elements if known, and the other `arguments`.

    If there is none, `reason` says why.
    """
    if not inspect.isfunction(inner := innermost(subject.function)):
        return {"calls": [], "reason": "it is compiled", "is_numeric": True}
    signature = signature_of(subject.function)
    usages, calls = usages_of(subject.function, signature), list[dict[str, Any]]()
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
    module = sys.modules.get(inner.__module__)
    elsewhere = numbers_by_name(module) if module else {}
    bounds = _domain_of_distribution(finder.instance, list(signature.parameters))
    for spec in (spec for call in calls for spec in call["inputs"] if bounds and not spec["shape"]):
        spec["container"] = "numpy"  # as its public methods pass them
    parameters = {
        name: {
            "about": usages.get(name, Usage()).about,
            "elsewhere": elsewhere.get(name, []),
            "bounds": bounds.get(name),
        }
        for name in (spec["name"] for call in calls for spec in call["inputs"])
    }
    definition = ast.unparse(finder.tree) if finder.tree else ""
    return {
        "calls": calls,
        "parameters": parameters,
        "has_degrees": bool(
            re.search(r"radians\(|deg2rad\(|\b180\b|\b(sin|cos)d\(|\bdeg(: bool)? ?= ?True", definition)
        ),
        "definition": digest_of(definition),
    }


class _CallFinder:
    def __init__(self, subject: Subject, signature: inspect.Signature, usages: dict[str, Usage]) -> None:
        self._subject, self._signature, self._usages = subject, signature, usages
        self._function, self._inner = subject.function, innermost(subject.function)
        self._home, self._receiver = subject.module_names, subject.object_parameter
        self._owner = subject.owner if isinstance(subject.owner, type | None) else type(subject.owner)
        self.tree = tree_of(subject.function)
        self.instance: object = None  # the object that a call from the signature was given

    def documented(self) -> Iterator[_Call]:
        docstrings = [
            inspect.getdoc(self._function),
            self._owner.__doc__ if self._owner else None,
            self._home.get("__doc__"),
        ]
        for docstring in filter(None, docstrings):
            for shown in shown_calls(inspect.cleandoc(docstring), self._inner.__name__, self._home):
                with contextlib.suppress(Exception):  # an example need not work
                    yield self._bound(shown)

    def recorded(self, recording: str | None) -> Iterator[_Call]:
        parameters = self._signature.parameters
        for call in recorded_calls(recording, self._inner.__code__) if recording else ():
            given = {name: value for name, value in call.items() if not _is_default(value, parameters.get(name))}
            yield _Call("call", given)

    def made_up(self) -> list[dict[str, Any]]:
        """Calls from the signature. Raises `NoCall`."""
        self._check_that_it_computes()
        call = _Call("signature", {})
        named = [each for each in self._signature.parameters.values() if not each.kind.name.startswith("VAR")]
        named = [each for each in named if each.name != self._receiver]
        for parameter in named:
            if parameter.default is not parameter.empty:
                continue
            kind = annotation_of(parameter, self._function)
            if isinstance(kind, type) and _is_sibling(kind, self._home):
                call.values[parameter.name], call.codes[parameter.name] = _instance_of(kind, self._home)
            else:
                call.values[parameter.name] = _stand_in(parameter.name, self._usages[parameter.name])
        if not any(isinstance(value, _Unknown) for value in call.values.values()):
            for each in (each for each in named if not _SETTING.fullmatch(each.name)):
                if type(each.default) in (int, float):
                    call.values[each.name] = each.default
                elif each.default is None and self._usages[each.name].form == "real":
                    call.values[each.name] = _Unknown()
        if self._receiver and self._owner:
            own = self._subject.owner, self._subject.owner_code
            self.instance, call.codes[self._receiver] = (
                _instance_of(self._owner, self._home) if own[0] is self._owner else own
            )
            call.values = {self._receiver: self.instance, **call.values}
        # It may need one of its optional parameters, or all of them.
        optional = {
            each.name: _Unknown() if usage.choice is None else usage.choice
            for each in named
            if each.default is None and each.name not in call.values and not _SETTING.fullmatch(each.name)
            if (usage := self._usages[each.name]).form in ("", "real") or usage.choice is not None
        }
        changes: list[dict[str, Any]] = [{}, dict(list(optional.items())[:1]), optional]
        # Whatever takes no single number may take vectors or matrices, through a helper that the body does not show.
        single = [name for name, value in call.values.items() if self._may_be_array(name, value)]
        untyped = [name for name in single if not self._usages[name].form]
        for names, shape in ((untyped, (USUAL_LENGTH,)), (single, (USUAL_LENGTH,)), (single, (USUAL_LENGTH,) * 2)):
            changes.append(dict.fromkeys(names, _Unknown(shape)))
        distinct = [each for place, each in enumerate(changes) if each not in changes[:place]]
        forms = [replace(call, values=call.values | each) for each in distinct]
        if not (described := [each for form in forms for each in self.described(form)]):
            raise NotNumeric("it takes no number")
        return described

    def described(self, call: _Call) -> Iterator[dict[str, Any]]:
        """Nothing if it has no number to vary, or an argument that cannot be passed on."""
        inputs, arguments = [], {}
        for name, value in call.values.items():
            if name != self._receiver and (spec := _input(name, value, self._usages.get(name, Usage()))):
                inputs.append(spec)
            if not isinstance(value, _Unknown):
                try:
                    arguments[name] = _argument(value, call.codes.get(name, ""))
                except Exception:  # pickling may run any code
                    return
        if any(len(each.get("pickle", each["code"])) >= _PICKLE_LIMIT for each in arguments.values()):
            return
        if attributes := self._attributes(call):
            others = {name: each for name, each in arguments.items() if name != self._receiver}
            yield {"origin": call.origin, "inputs": attributes + inputs, "arguments": others}
        if inputs:
            yield {"origin": call.origin, "inputs": inputs, "arguments": arguments}

    def _attributes(self, call: _Call) -> list[dict[str, Any]]:
        """The numbers that the object was constructed from, if it was given no more, and keeps them as they are."""
        owner, specs = self._owner, []
        try:
            node = ast.parse(call.codes[self._receiver], mode="eval").body
            assert owner and isinstance(node, ast.Call) and ast.unparse(node.func) == owner.__qualname__
            signature = signature_of(owner)
            by_name = {each.arg or "": ast.literal_eval(each.value) for each in node.keywords}
            given = signature.bind(*map(ast.literal_eval, node.args), **by_name).arguments
        except (KeyError, SyntaxError, AssertionError, ValueError, TypeError):
            return []
        usages = usages_of(owner, signature)
        for name, value in given.items():
            whole_name = f"{self._receiver}.{name}"
            self._usages[whole_name] = usages[name]
            spec = _input(name, value, usages[name])
            kept = getattr(call.values[self._receiver], name, value)
            if not spec or spec["shape"] or spec["is_whole"] or type(kept) not in (int, float) or kept != value:
                return []
            is_made_up = call.origin == "signature" and ">>>" not in (owner.__doc__ or "")
            is_required = signature.parameters[name].default is inspect.Parameter.empty
            specs.append(
                spec
                | {"name": whole_name}
                | ({"values": None, "is_certain": False} if is_made_up and is_required else {})
            )
        return specs

    def _may_be_array(self, name: str, value: Any) -> bool:
        return isinstance(value, _Unknown) and self._usages[name].form in ("", "real")

    def _bound(self, shown: ShownCall) -> _Call:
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
            if kind is inspect.Parameter.VAR_POSITIONAL:
                raise TypeError("such arguments have no names")
            values.update(value if kind is inspect.Parameter.VAR_KEYWORD else {name: value})
        unstarred = itertools.takewhile(lambda node: not isinstance(node, ast.Starred), nodes)
        written = dict(zip(self._signature.parameters, unstarred, strict=False))
        written |= {each.arg: each.value for each in keywords if each.arg}
        return _Call("example", values, {name: shown.spelled(node) for name, node in written.items()})

    def _check_that_it_computes(self) -> None:
        if inspect.iscoroutinefunction(self._inner) or inspect.isgeneratorfunction(self._inner):
            raise NotNumeric("it gives a coroutine or a generator")
        if self.tree and not any(isinstance(each, ast.Return) and each.value for each in ast.walk(self.tree)):
            raise NotNumeric("it returns nothing")
        if re.fullmatch(r"<class '(str|bool|bytes)'>|str|bool|bytes|None", str(self._signature.return_annotation)):
            raise NotNumeric("it returns no number")
        if _ACTION.match(self._inner.__name__):
            raise NotNumeric("it is named for an action, and has no example")
        if has_skipped_example(self._function):
            raise NoCall("its examples are marked to be skipped")


def _stand_in(name: str, usage: Usage) -> Any:
    if usage.choice is not None:
        return usage.choice
    if usage.form == "other":
        raise NoCall(f"`{name}` is no number, and no example gives it")
    return _Unknown({"vector": (usage.length,), "matrix": (usage.length, usage.length)}.get(usage.form, ()))


def _is_sibling(kind: type, home: dict[str, Any]) -> bool:
    """Whether it is a class of the same package, which the module knows by its name."""
    return kind.__module__.partition(".")[0] == home["__name__"].partition(".")[0] and home.get(kind.__name__) is kind


def _instance_of(owner: type, home: dict[str, Any]) -> tuple[Any, str]:
    """An object, and its expression: the module's own, one from the class's docstring, or one that is made up."""
    for name, value in list(home.items()):
        if type(value) is owner:
            return value, name
    if issubclass(owner, Enum):
        return (first := next(iter(owner))), f"{owner.__qualname__}.{first.name}"
    docstrings = inspect.cleandoc(owner.__doc__ or ""), inspect.getdoc(owner.__init__) or ""
    for shown in (each for docstring in docstrings for each in shown_calls(docstring, owner.__name__, home)):
        with contextlib.suppress(Exception):
            return shown.values([shown.call])[0], shown.spelled(shown.call)
    problem = ""
    # Rising, falling, and all under 1: a constructor may check an order or a range.
    for start, step in ((2.0, 1.5), (9.0, -1.0), (0.2, 0.125)):
        try:
            code = _construction(owner, itertools.count(start, step))
            return eval(code, dict(home)), code
        except Exception as error:
            problem = problem or (str(error) if isinstance(error, NoCall) else f"{type(error).__name__}: {error}")
    raise NoCall(f"no {owner.__name__} could be made: {problem}")


def _construction(owner: type, numbers: Iterator[float]) -> str:
    signature, module = inspect.signature(owner), sys.modules.get(owner.__module__)
    usages, elsewhere = usages_of(owner, signature), numbers_by_name(module) if module else {}
    written = []
    for name, parameter in signature.parameters.items():
        if parameter.default is parameter.empty and not parameter.kind.name.startswith("VAR"):
            value = _stand_in(name, usages[name])
            if isinstance(value, _Unknown) and value.shape:
                value = [next(numbers) for _ in range(value.shape[0])]
            elif isinstance(value, _Unknown):
                value = USUAL_LENGTH if usages[name].form == "whole" else elsewhere.get(name, [next(numbers)])[0]
            written.append(f"{name}={value!r}")
        elif type(parameter.default) is float and not _SETTING.fullmatch(name):
            written.append(f"{name}={parameter.default!r}")
    return f"{owner.__qualname__}({', '.join(written)})"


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


def _with_short_arrays(call: _Call, usages: dict[str, Usage]) -> Iterator[_Call]:
    """A call on long columns is many points, or else data of which a little will do."""
    long = {name: value for name, value in call.values.items() if _is_column(value) and len(value) > ELEMENT_LIMIT}
    if long and not any(usages.get(name, Usage()).form == "vector" for name in long):
        yield _Call(call.origin, one_point(call.values), call.codes)
    if long:
        yield _Call(call.origin, call.values | {name: each[:_SAMPLE_LENGTH] for name, each in long.items()}, call.codes)
    yield call


def _with_small_tensors(call: _Call) -> list[_Call]:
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
    return [_Call(call.origin, call.values | values, codes) for values in shrunk]


def _tensor_precision(value: Any) -> str:
    """Empty unless it is a tensor of floats."""
    is_tensor = type(value).__module__.partition(".")[0] in ("torch", "jax", "jaxlib")
    name = str(getattr(value, "dtype", "")).removeprefix("torch.") if is_tensor else ""
    return name.replace("float", "f") if name in ("float64", "float32", "float16", "bfloat16") else ""


def _is_column(value: Any) -> bool:
    return type(value).__name__ == "ndarray" and value.ndim == 1


def _argument(value: Any, code: str) -> dict[str, Any]:
    """`code` gives the value in the module's names, or is empty."""
    if code and not isinstance(value, int | float | str | list | tuple | dict | None):
        return expression(code)
    argument = packed(value)
    if not argument["code"]:  # a default `repr` has an address, which differs in each run
        argument["shown"] = f"<{type(value).__name__}>"
    return argument


def _input(name: str, value: Any, usage: Usage) -> dict[str, Any] | None:
    """None unless it is a number, or a few in a list, tuple or array.

    `was_whole` says that it was given as an integer, and `is_certain` that the function does take this form.
    """
    spec = {"name": name, "container": "array", "is_whole": usage.form == "whole", "was_whole": False}
    if isinstance(value, _Unknown):
        container = "list" if value.shape and "numpy" not in sys.modules else "array"
        is_certain = usage.is_declared and not value.shape
        return spec | {
            "unit": usage.unit,
            "shape": list(value.shape),
            "container": container,
            "values": None,
            "is_certain": is_certain,
        }
    spec["precision"] = _tensor_precision(value)
    if type(value) in (list, tuple):
        spec["container"] = type(value).__name__
    if is_quantity(value):
        is_pints = hasattr(value, "magnitude")
        spec["unit"] = _unit_text(f"{value.units:~C}" if is_pints else astropy_text(value.unit))
        value = (value.magnitude if is_pints else value.value) * 1.0
    if hasattr(value, "tolist") and math.prod(getattr(value, "shape", [math.inf])) <= ELEMENT_LIMIT:
        value = value.tolist()  # an array or a tensor
    shape, values = _flattened(value)
    if not (0 < len(values) <= ELEMENT_LIMIT and len(shape) <= 2 and all(map(_is_finite_number, values))):
        return None
    was_whole = all(type(each) is int for each in values)
    if was_whole and (_SETTING.fullmatch(name) or usage.form == "other"):
        return None
    return spec | {
        "shape": shape,
        "values": list(map(float, values)),
        "is_whole": was_whole and usage.form == "whole",
        "was_whole": was_whole,
        "is_certain": not was_whole or usage.is_declared,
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
