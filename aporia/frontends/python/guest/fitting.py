"""Finds out how a function takes its inputs: on which objects, and in which forms.

Annotations, decorators and defaults tell the form. Failing those, trial calls do.
"""

import ast
import contextlib
import inspect
import itertools
import re
import sys
import typing
from collections.abc import Iterator, Mapping, MutableSequence, Sequence
from dataclasses import replace
from typing import Any

from .building import ObjectSteps
from .calling import Caller, Outcome, Row, values_at
from .describing import alternatives_in, annotation_of, code_for, innermost
from .failure import Failure, describe
from .forms import FORMS, LAYOUTS, Form, Slot, Written, forms_for, hint_of, hinted_form
from .frameworks import TENSOR_HINTS, framework_of
from .lifting.sources import signature_of, source_of
from .preparing import Preparer, evaluated
from .rows import check_rows_are_independent
from .steps import NO_STEPS, Preparation, variable_of
from .subjects import Subject

Choice = dict[str, tuple[Form, Written]]  # by slot; one that is left out stays plain
_WRONG_SHAPE = r"(?i)\b(shapes?|sizes?|dim(ension)?s?|\dD|too many indices|values to unpack)\b|ShapeError"
_WRONG_DTYPE = r"RuntimeError.*(dtype|scalar type)"
# What a function raises when an argument is of the wrong sort.
_MISFIT = re.compile(
    r"(TypeError|AttributeError|DimensionalityError|Unit\w*Error|Failure)\b"
    r"|IndexError.*(scalar|0-dim)|ValueError.*\b(units?|Quantity)\b|\w+:.*\b(Series|DataFrame)\b.*\b(got|not)\b|"
    + _WRONG_DTYPE,
    re.DOTALL,
)
_CONTAINERS: dict[type, str] = {list: "list", tuple: "tuple", Sequence: "list", MutableSequence: "list"}
# For the containers that stand for a form.
_HINTS = {"numpy": "numpy.generic", "dated": "dated", "pint": "pint.Quantity", "astropy": "astropy.Quantity"}
_OF_ARRAYS = re.compile(r"(?i)array|tensor")
# A form is tried at this many points.
_TRIAL_POINTS = 3
# A trial call that takes longer has got past its arguments.
_TRIAL_SECONDS = 0.5
# With up to this many inputs, each part of them is tried in a form while the rest stay plain.
_MOST_MIXED = 5


def fit(
    subject: Subject, arguments: Mapping[str, Any], call: Mapping[str, Any], rows: Sequence[Row], may_call: bool
) -> dict[str, Any]:
    """The `preparation`; and as `misfit`, the TypeError that the function raises at all of these points, if it does.

    With them comes the `precision`: f32 in the place of f64 for a function that takes no wider tensors. And so do the
    `containers` that its annotations ask for in the place of arrays, unless it then rejects its arguments.
    """
    if containers := _annotated_containers(subject, call):
        inputs = [spec | {"container": containers.get(spec["name"], spec["container"])} for spec in call["inputs"]]
        found = _fit_in_any_precision(subject, arguments, {**call, "inputs": inputs}, rows, may_call)
        if found.get("is_as_hinted"):
            return found | {"containers": containers}
    return _fit_in_any_precision(subject, arguments, call, rows, may_call) | {"containers": {}}


def _annotated_containers(subject: Subject, call: Mapping[str, Any]) -> dict[str, str]:
    """`+`, `*` and `if` mean one thing for a list or a tuple, and another for an array."""
    try:
        parameters = signature_of(subject.function).parameters
    except (TypeError, ValueError):
        return {}
    found = {}
    for spec in () if call["vectorised"] else call["inputs"]:
        if spec["shape"] and (parameter := parameters.get(spec["name"])):
            annotation = annotation_of(parameter, subject.function)
            containers = [_CONTAINERS.get(kind) if isinstance(kind, type) else None for kind in _kinds_in(annotation)]
            if containers and containers[0] and all(containers) and not _OF_ARRAYS.search(str(annotation)):
                found[spec["name"]] = containers[0]
    return found


def _kinds_in(annotation: Any) -> list[Any]:
    return [typing.get_origin(each) or each for each in alternatives_in(annotation)]


def _fit_in_any_precision(
    subject: Subject, arguments: Mapping[str, Any], call: Mapping[str, Any], rows: Sequence[Row], may_call: bool
) -> dict[str, Any]:
    found = _fit_in_any_layout(subject, arguments, call, rows, may_call)
    framework, misfit = found["preparation"]["framework"], found["misfit"]
    if found["preparation"]["is_column"] and may_call and not (misfit or framework):
        check_rows_are_independent(subject, arguments, call, found["preparation"], rows)
    is_too_wide = (
        misfit if framework == "torch" else framework == "jax" and not sys.modules["jax"].config.jax_enable_x64
    )
    if is_too_wide and call["precision"] == "f64":
        narrower = _fit_in_any_layout(subject, arguments, {**call, "precision": "f32"}, rows, may_call)
        if not narrower["misfit"]:
            return narrower | {"precision": "f32"}
    return found | {"precision": call["precision"]}


def _fit_in_any_layout(
    subject: Subject, arguments: Mapping[str, Any], call: Mapping[str, Any], rows: Sequence[Row], may_call: bool
) -> dict[str, Any]:
    """Tensors get further axes of length 1, if the function objects to their shape."""
    tried = []
    for layout in range(len(LAYOUTS[0])):
        tried.append(_fit(subject, arguments, {**call, "layout": layout}, rows, may_call))
        if not tried[-1].pop("has_wrong_shape", False):
            return tried[-1]
    return tried[0]


def _fit(
    subject: Subject, arguments: Mapping[str, Any], call: Mapping[str, Any], rows: Sequence[Row], may_call: bool
) -> dict[str, Any]:
    fitter = _Fitter(subject, arguments, call, rows)
    hinted = {name: form for name, slot in fitter.slots.items() if (form := hinted_form(slot))}
    plain = {name: next(forms_for(slot)) for name, slot in fitter.slots.items() if slot.fields is not None}
    first = fitter.preparation(plain | hinted)
    failures = fitter.misfits(first, rows) if may_call and not call["vectorised"] else []
    if not failures:
        return {"preparation": first, "misfit": None, "is_as_hinted": True}
    if first["framework"] and all(re.search(_WRONG_SHAPE, each["raised"]) for each in failures):
        return {"preparation": first, "misfit": failures[0], "has_wrong_shape": True}
    has_wrong_dtype = all(re.match(_WRONG_DTYPE, each["raised"]) for each in failures)
    # It did take the forms that it asks for. Plain numbers in their place would only hide the unit of its result.
    has_wrong_unit = all(each["raised"].startswith("Failure: returned a quantity") for each in failures)
    for choice in () if has_wrong_dtype else fitter.choices(plain, hinted):
        if has_wrong_unit and any(choice.get(name) != form for name, form in hinted.items()):
            continue
        with contextlib.suppress(Failure):
            preparation = fitter.preparation(choice)
            if not fitter.misfits(preparation, rows[:_TRIAL_POINTS]):
                return {"preparation": preparation, "misfit": None}
    is_type_error = all(re.match(f"TypeError|{_WRONG_DTYPE}", each["raised"]) for each in failures)
    return {"preparation": first, "misfit": failures[0] if is_type_error else None}


class _Fitter:
    def __init__(
        self, subject: Subject, arguments: Mapping[str, Any], call: Mapping[str, Any], rows: Sequence[Row]
    ) -> None:
        self._subject, self._arguments, self._call, self._rows = subject, arguments, call, rows
        self._parameters: Mapping[str, inspect.Parameter] = {}
        with contextlib.suppress(TypeError, ValueError):
            self._parameters = signature_of(subject.function).parameters
        self._framework = framework_of(subject, any(spec["shape"] for spec in call["inputs"]))
        self._fields: dict[str, dict[str, str]] = {}  # by parameter
        for spec in call["inputs"]:
            parameter, _, path = spec["name"].partition(".")
            if path:
                self._fields.setdefault(parameter, {})[path] = variable_of(spec["name"])
        own = subject.object_parameter
        self._has_object = bool(own) and all(spec["name"] != own for spec in call["inputs"])
        if self._has_object:
            self._fields.setdefault(own, {})
        self.slots = {spec["name"]: self._slot(spec) for spec in call["inputs"]}
        for name, fields in self._fields.items():
            if not self._has_source(name):
                vectors = tuple(path for path in fields if self.slots[f"{name}.{path}"].shape)
                self.slots[name] = Slot(
                    variable_of(name), name, subject, hint=self._hint(name), fields=fields, vector_fields=vectors
                )
        self._hint_attributes()

    def preparation(self, choice: Choice) -> Preparation:
        return self._built(choice)[0]

    def misfits(self, preparation: Preparation, rows: Sequence[Row]) -> list[Outcome]:
        """What it raises at each point. Empty if it takes its arguments at any."""
        call = {**self._call, "preparation": preparation, "seconds": _TRIAL_SECONDS, "outputs": None}
        if preparation["framework"]:
            call["seconds"] = None  # its first call sets it up, and may yet meet a wrong shape or dtype
        call["watched"] = getattr(getattr(innermost(self._subject.function), "__code__", None), "co_filename", "")
        caller, failures = Caller(self._subject, self._subject, self._arguments, call), []
        for row in rows:
            try:
                (outcome,) = caller.outcomes([row])
            except Failure as failure:  # such as a result in the wrong unit
                outcome = {"raised": f"Failure: {failure}", "exception": "Failure"}
            raised = outcome.get("raised", "")
            if not (_MISFIT.match(raised) or (preparation["framework"] and re.search(_WRONG_SHAPE, raised))):
                return []
            failures.append(outcome)
        return failures

    def choices(self, plain: Choice, hinted: Choice) -> Iterator[Choice]:
        """Each form for all that it suits, and then for fewer and fewer of them."""
        suited: list[Choice] = [{} for _ in FORMS]
        for name, slot in self.slots.items():
            for form, written in forms_for(slot) if name not in hinted else ():
                suited[FORMS.index(form)][name] = form, written
        yield from (plain | hinted | each for each in suited if each)
        for each in suited:
            sizes = range(len(each) - 1, 0, -1) if len(each) <= _MOST_MIXED else (len(each) - 1, 1)
            for names in (names for size in sizes for names in itertools.combinations(each, size)):
                yield plain | hinted | {name: each[name] for name in names}
        if hinted:
            yield plain

    def _built(self, choice: Choice) -> tuple[Preparation, dict[str, ObjectSteps]]:
        """A constructor may refuse some points, so it is tried at each until it takes one."""
        failures: list[Exception] = []
        for row in self._rows:
            try:
                return self._built_at(choice, row)
            except Exception as failure:
                failures.append(failure)
        if isinstance(failures[0], Failure):
            raise failures[0]
        raise Failure(f"its arguments cannot be made: {describe(failures[0])}")

    def _built_at(self, choice: Choice, row: Row) -> tuple[Preparation, dict[str, ObjectSteps]]:
        ordered = [(name, choice[name][1]) for name in self.slots if name in choice]  # fields before their record
        preparation = NO_STEPS.copy()
        preparation["imports"] = [written.imports for _, written in ordered if written.imports]
        preparation["steps"] = [f"{variable_of(name)} = {written.code}" for name, written in ordered]
        preparation["made"] = [name for name in self._fields if name not in self._arguments]
        preparation["is_column"] = any(form.is_column for form, _ in choice.values())
        preparation["framework"] = next((form.package for form, _ in choice.values() if form.is_tensor), "")
        makes_objects = self._fields or any(each.get("is_expression") for each in self._arguments.values())
        if preparation["framework"] == "torch" and makes_objects:
            preparation["seeding"] = "torch.default_generator.manual_seed(0)"
        if self._has_object:
            preparation["member"], preparation["object_parameter"] = (
                self._subject.member,
                self._subject.object_parameter,
            )
        objects = {}
        for name in self._fields.keys() - self.slots.keys():
            objects[name] = self._object(name, Preparer(self._subject, self._arguments, preparation), row)
        for name in sorted(objects):
            preparation["imports"] += objects[name].imports
            preparation["steps"] += objects[name].steps
            preparation["late"] = [*preparation["late"], *objects[name].late]
        preparation["imports"] = list(dict.fromkeys(preparation["imports"]))
        return preparation, objects

    def _object(self, name: str, preparer: Preparer, row: Row) -> ObjectSteps:
        subject, variables = self._subject, preparer.after_steps(values_at(row, self._call))
        ends = [[end(column) for column in zip(*self._rows, strict=True)] for end in (min, max)]
        extremes = [preparer.after_steps(values_at(each, self._call)) for each in ends] if self._fields[name] else []
        steps = ObjectSteps(subject, name, self._fields[name], variables, extremes)
        if name in self._arguments:
            argument = self._arguments[name]
            is_made = argument.get("is_expression")
            is_fresh = is_made and evaluated(argument["code"], subject.names()) is not variables[variable_of(name)]
            steps.from_argument(argument["code"] if is_made else "", bool(is_fresh))
        elif name == subject.object_parameter and isinstance(subject.owner, type):
            steps.from_class(subject.owner, subject.owner_code)
        elif name == subject.object_parameter:
            steps.from_instance(subject.owner_code)
        elif self._default(name) is not None:
            steps.from_default()
        else:
            kind = self._class(name)
            assert kind
            steps.from_class(kind, code_for(kind, subject.names()))
        return steps

    def _has_source(self, name: str) -> bool:
        """Whether something says what object the parameter takes."""
        is_given = name in self._arguments or name == self._subject.object_parameter
        return is_given or self._default(name) is not None or self._class(name) is not None

    def _default(self, name: str) -> Any:
        parameter = self._parameters.get(name)
        return None if parameter is None or parameter.default is parameter.empty else parameter.default

    def _annotations(self, name: str) -> list[Any]:
        parameter = self._parameters.get(name)
        return _kinds_in(annotation_of(parameter, self._subject.function)) if parameter else []

    def _class(self, name: str) -> type | None:
        """That of its annotation, unless a form stands for it."""
        kinds = [each for each in self._annotations(name) if isinstance(each, type) and each not in (object, Any)]
        if len(kinds) != 1 or getattr(kinds[0], "_is_protocol", False):
            return None
        return None if any(re.search(form.hint, hint_of(kinds[0])) for form in FORMS) else kinds[0]

    def _hint(self, name: str) -> str:
        annotations = self._annotations(name)
        # JAX code takes an array wherever it takes a float or one of NumPy's.
        is_open = not annotations and self._default(name) is None
        if self._framework and (is_open or (self._framework == "jax" and _holds_floats(annotations))):
            return TENSOR_HINTS[self._framework]
        if float in annotations:
            return ""
        things = [*annotations, self._default(name), *_from_decorators(self._subject, name, list(self._parameters))]
        return " ".join(map(hint_of, things))

    def _slot(self, spec: Mapping[str, Any]) -> Slot:
        name, precision = spec["name"], self._call["precision"]
        shape, unit = tuple(spec["shape"]), spec.get("unit")
        hint = _HINTS.get(spec["container"]) or self._hint(name)
        return Slot(
            variable_of(name),
            name,
            self._subject,
            shape,
            spec["whole"],
            precision,
            unit,
            hint,
            layout=self._call["layout"],
        )

    def _hint_attributes(self) -> None:
        """An attribute takes the form of the value that it has if it is left alone."""
        for name in self._fields.keys() - self.slots.keys():
            fields, self._fields[name] = self._fields[name], {}
            with contextlib.suppress(Exception):  # there is no such object without the inputs
                steps = self._object(name, Preparer(self._subject, self._arguments, NO_STEPS), self._rows[0])
                for path in fields:
                    slot = self.slots[f"{name}.{path}"]
                    self.slots[slot.name] = replace(slot, hint=hint_of(steps.present_value(path)))
            self._fields[name] = fields


def _holds_floats(annotations: Sequence[Any]) -> bool:
    return any(each is float or "numpy.ndarray" in hint_of(each) for each in annotations)


def _from_decorators(subject: Subject, name: str, parameters: list[str]) -> Iterator[Any]:
    """The quantities that a decorator asks for: astropy's `quantity_input`, pint's `wraps` and `check`, and MetPy's."""
    function = innermost(subject.function)
    if function is subject.function or name not in parameters or not inspect.isfunction(function):
        return
    source = source_of(function)
    node = source.definition(function) if source and function.__name__ != "<lambda>" else None
    for decorator in getattr(node, "decorator_list", ()):
        if isinstance(decorator, ast.Call):
            with contextlib.suppress(Exception):  # it names something that is gone
                yield from _asked_for(decorator, name, parameters.index(name), function.__globals__)


def _asked_for(decorator: ast.Call, name: str, position: int, names: dict[str, Any]) -> Iterator[Any]:
    maker = ast.unparse(decorator.func).rpartition(".")[2]
    by_name = {each.arg: each.value for each in decorator.keywords}
    in_order = decorator.args
    if maker == "wraps":
        in_order = getattr(in_order[1], "elts", in_order[1:2])
    elif maker == "process_units":
        by_name = dict(zip(map(ast.literal_eval, in_order[0].keys), in_order[0].values, strict=True))  # type: ignore[attr-defined]
        in_order = []
    elif maker not in ("quantity_input", "check", "check_units"):
        return
    asked = by_name.get(name) or (in_order[position] if position < len(in_order) else None)
    if asked is None or ast.unparse(asked) == "None":
        return
    module = evaluated(ast.unparse(decorator.func), names).__module__
    if module.startswith(("astropy", "pint", "metpy")):
        package = "astropy.units" if module.startswith("astropy") else "pint"
        yield __import__(package, fromlist="_").Quantity
