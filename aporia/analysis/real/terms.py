"""Settles what each parameter of a function is given, and compiles the contract that says so."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from aporia.errors import SettingsError
from aporia.frontends.contracts import RESULT, Contract, parameter_of
from aporia.frontends.functions import FunctionOptions, GivenRange
from aporia.frontends.real import Argument, Description, Parameter, Refused
from aporia.ir.elements import complex_among, element_names, read_element, read_whole
from aporia.ir.formats import FORMATS, Precision
from aporia.ir.joining import with_spans
from aporia.ir.model import Assume, Input, Model
from aporia.source.diagnostics import Diagnostic, error
from aporia.source.numerals import number
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import Span

_DEEPEST_ATTRIBUTE = 16
_PART_OF_RESULT = re.compile(rf"\b{RESULT}\s*[\[.]")
_ONLY_AN_INPUT = re.compile(r"\s*(?:input\s[^;]*)?")


class FunctionTerms:
    """A flag narrows a range that a comment or an annotation declares, and gives one to any other parameter.

    `argument_of` gives the value of a `set`, or raises `Refused`.
    Raises `ModelError`, or `SettingsError` for a range that makes no sense.
    """

    def __init__(
        self,
        argument_of: Callable[[str], Argument],
        contract: Contract,
        description: Description,
        options: FunctionOptions,
        sources: Sources,
    ) -> None:
        self._contract = contract
        self._description = description
        self._options = options
        self._sources = sources
        self.remarks: list[Diagnostic] = []  # the warnings and hints of the last compilation
        self.library_texts: dict[str, str] = {}  # of the standard library, if the contract calls it
        self._declared = contract.declared("input")
        self.declares_outputs = bool(contract.declared("output").keys() - {RESULT})
        parameters = description.parameters
        if parameters is None or any(each.kind == "var_keyword" for each in parameters):
            named = {each.name: each for each in parameters or () if each.kind != "var_keyword"}
            flagged = map(parameter_of, [*contract.given(), *map(read_whole, options.ranges), *options.arguments])
            self._parameters = named | {name: Parameter(name) for name in flagged if name not in named}
        else:
            self._parameters = {each.name: each for each in parameters}
        self._refuse(contract.misnamed(list(self._parameters)) + contract.bad_code())
        self.arguments: dict[str, Argument] = {}
        for name, code, span in contract.arguments:
            try:
                self._set(name, argument_of(code))
            except Refused as refusal:
                self._refuse([error("contract", f"`{name}` cannot be set: {refusal}", span)])
        attributes = [name for name in (*self._declared, *map(read_whole, self._options.ranges)) if "." in name]
        self._refuse([error("contract", why, self._span_of(name)) for name, why in _bad_paths(attributes)][:1])
        for name in attributes:
            if (owner := parameter_of(name)) in self._parameters:
                self._parameters[owner] = replace(self._parameters[owner], required=False)
                self._parameters[name] = Parameter(name)
        self.narrowing: dict[str, tuple[float, float]] = {}  # what flags leave of the declared ranges
        self._ranges: dict[str, GivenRange] = {}  # by input, of those that the contract does not declare
        self._refuse([problem for name, about in self._parameters.items() for problem in self._settle(name, about)])
        self._of_one_number = self._compiled_for_one_number()
        if whole := self._of_one_number:
            self.draft = _inputs_alone(whole)
        else:
            self.draft = self._compiled(contract.without_outputs(), [])

    def output_units(self) -> dict[str, str]:
        """Of the outputs that it declares. They are known before the shape of the result is."""
        model = self._contract.outputs_alone().compiled_with([]).model if self._contract.declared("output") else None
        return {each.name: model.units[each.register] for each in model.outputs} if model else {}

    def whole(self, returned: Sequence[str]) -> Model:
        """`returned` names the numbers that the function returns."""
        if self._of_one_number and list(returned) == [RESULT]:
            return self._of_one_number
        self._of_one_number = None  # as `remarks` will no longer be its own
        contract, numbers = self._contract, complex_among(returned)
        is_complex = bool(returned) and 2 * len(numbers) == len(returned)
        shape = _shape_of(numbers if is_complex else returned)
        if not contract.declared("output"):
            if self._means_returned_number(returned):
                return self._compiled(contract, [f"output {RESULT}", f"output also_written[{len(returned) - 1}]"])
            kind = " : complex" if is_complex else ""
            return self._compiled(contract, [f"output {RESULT}{shape}{kind}"] if returned else [])
        lines = (re.sub(rf"^(\s*output\s+{RESULT})\b(?!\s*\[)", rf"\1{shape}", line) for line in contract.lines)
        return self._compiled(replace(contract, lines=tuple(lines)), [])

    def _compiled_for_one_number(self) -> Model | None:
        """Most functions return one. If only inputs can be known before the result, this compilation serves twice."""
        contract = self._contract
        if contract.declared("output") or not all(map(_ONLY_AN_INPUT.fullmatch, contract.without_outputs().lines)):
            return None
        if any(map(_PART_OF_RESULT.search, contract.lines)):
            return None
        try:
            whole = self._compiled(contract, [f"output {RESULT}"])
        except ModelError:
            return None
        return None if any(isinstance(each, Assume) for each in whole.body) else whole

    def _means_returned_number(self, returned: Sequence[str]) -> bool:
        """Whether `result` is only the number that it returns, in a typed language that writes through pointers too."""
        is_indexed = any(re.search(rf"\b{RESULT}\s*\[", line) for line in self._contract.lines)
        return bool(self._description.precision and returned[1:] and returned[0] == RESULT and not is_indexed)

    def _set(self, name: str, argument: Argument) -> None:
        """A field or an attribute that is set is an input with one value, as it is under `--set`."""
        value: Any = argument["shown"]
        if "." not in name:
            self.arguments[name] = argument
        elif type(value) in (int, float):
            self._options = replace(self._options, ranges={name: GivenRange(value, value), **self._options.ranges})
        else:
            raise Refused("a field can only be set to a number")

    def _settle(self, name: str, about: Parameter) -> Iterator[Diagnostic]:
        options = self._options
        flagged = {each: bounds for each, bounds in options.ranges.items() if read_whole(each) == name}
        lo, hi = about.lo, about.hi
        is_annotated = math.isfinite(lo) and math.isfinite(hi)
        if is_annotated and name in flagged and not (flagged[name].scale or options.is_one_point):
            flagged, self.narrowing[name] = {}, (flagged[name].lo, flagged[name].hi)
        if name in self._declared:
            self.narrowing |= {each: (bounds.lo, bounds.hi) for each, bounds in flagged.items()}
            if name in options.arguments and name not in flagged:
                raise SettingsError(f"{name} has a range, so it can only be set to a number")
        elif name in options.arguments and name not in self.narrowing and not (options.is_one_point and flagged):
            self.arguments[name] = options.arguments[name]
        elif flagged:
            self.arguments.pop(name, None)
            last = read_element([*flagged][-1])
            if list(flagged) != element_names(name, tuple(index + 1 for index in last.index) if last else ()):
                raise SettingsError(f"give each element of {name} a range, in order, or declare it in a comment")
            is_count = about.whole or (options.is_one_point and about.has_whole_default)
            for each, bounds in flagged.items():
                is_whole = is_count and (about.whole or bounds.lo % 1 == 0)
                self._ranges[each] = replace(bounds, scale="count") if is_whole else bounds
        elif name in self.arguments and name not in self.narrowing:
            pass
        elif is_annotated:
            self.arguments.pop(name, None)
            self._ranges[name] = GivenRange(lo, hi, "count" if about.whole else "")
        elif about.required:
            has = "a bound on one side only" if math.isfinite(lo) or math.isfinite(hi) else "no range and no default"
            comment = f"`{self._contract.opener} aporia: input {name} in [LO, HI]`"
            ways = f"write {comment} above the {self._contract.header}, or pass --range {name}=LO,HI or --set"
            message = f"the parameter `{name}` of `{self._description.name}` has {has}"
            yield error("contract", message, self._span_of(name), note=ways)

    def _compiled(self, contract: Contract, prelude: list[str]) -> Model:
        """An input from elsewhere is declared with a range that stands in for its own, which no text need carry."""
        elsewhere = {read_whole(each): each for each in self._ranges}  # with the last element of each
        for index, (name, last) in enumerate(elsewhere.items()):
            unit = " : count" if self._ranges[last].scale == "count" else ""
            alias = name if contract.mentions(name) else f"parameter_{index}"  # its own may be a keyword here
            prelude = [*prelude, f"input {alias}{_shape_of([last], is_last=True)}{unit} in [0, 1]"]
        prelude += [f"let {name} = {number(value)}" for name, value in self._constants() if contract.mentions(name)]
        compilation = contract.compiled_with(prelude)
        self.remarks[:] = contract.written_problems(compilation.diagnostics)
        self._refuse(self.remarks)
        if compilation.model is None:
            self._refuse([contract.placed(each) for each in compilation.diagnostics])
        assert compilation.model
        self.library_texts |= compilation.library_texts
        model = with_spans(compilation.model, contract.place)
        own = [self._input(name, bounds, model.precision) for name, bounds in self._ranges.items()]
        name = self._description.name.rpartition("<locals>.")[2]
        inputs = (*own, *model.inputs[len(own) :])
        return replace(model, name=name, inputs=tuple(map(self._typed, inputs, self._holders(inputs))))

    def _holders(self, inputs: Sequence[Input]) -> Iterator[Parameter | None]:
        """The parameter that each is passed as, or the field of that."""
        counts = Counter[str]()
        for spec in inputs:
            name = parameter_of(spec.whole_name)
            about = self._parameters.get(name)
            if not (about and about.fields):
                yield about
            elif "." in spec.name:
                yield next((each for each in about.fields if name + each.name == spec.name), None)
            else:
                yield about.fields[counts[name] % len(about.fields)]
            counts[name] += 1

    def _typed(self, spec: Input, about: Parameter | None) -> Input:
        """With only the values that its parameter's type holds, in a language that has such types."""
        if not (about and self._description.precision and spec.kind == "real"):
            return spec
        if about.whole and math.ceil(spec.lo) <= math.floor(spec.hi):
            return replace(spec, kind="count", lo=float(math.ceil(spec.lo)), hi=float(math.floor(spec.hi)))
        if not about.precision:
            return spec
        format = FORMATS[about.precision]
        lo, hi = (format.round(min(max(each, -format.largest), format.largest)) + 0.0 for each in (spec.lo, spec.hi))
        return replace(spec, lo=max(lo, format.smallest) if spec.log else lo, hi=hi, precision=about.precision)

    def _constants(self) -> Iterator[tuple[str, float]]:
        """The numbers that are passed but not varied, which a rule may name."""
        taken = {*self._contract.declared("input", "let", "output"), *map(read_whole, self._ranges), RESULT}
        for name, about in self._parameters.items():
            value: Any = self.arguments[name]["shown"] if name in self.arguments else about.default
            if about.precision and type(value) in (int, float):
                value = FORMATS[about.precision].round(float(value))
            if name not in taken and type(value) in (int, float) and abs(value) < math.inf:
                yield name, float(value)

    def _input(self, name: str, bounds: GivenRange, precision: Precision) -> Input:
        is_count, format = bounds.scale == "count", FORMATS[precision]
        lo, hi = (format.round(bound) + 0.0 for bound in (bounds.lo, bounds.hi))
        asked = f"{name} in [{number(bounds.lo)}, {number(bounds.hi)}]"
        if not -math.inf < lo <= hi < math.inf:
            raise SettingsError(f"{asked}: the bounds must be finite numbers, the lower one first")
        if is_count:
            lo, hi = float(math.ceil(lo)), float(math.floor(hi))
        if lo > hi:
            raise SettingsError(f"{asked} holds no whole number, and {name} is a count")
        if bounds.scale == "log" and lo <= 0:
            raise SettingsError(f"{asked}: a `log` range must start above 0")
        span = self._span_of(read_whole(name))
        unit = "count" if is_count else bounds.unit
        return Input(
            name, unit, "count" if is_count else "real", lo, hi, span, bounds.scale == "log", element=read_element(name)
        )

    def _span_of(self, name: str) -> Span:
        definition = self._contract.definition
        spans = (each.span for each in definition.parameters if each.name == parameter_of(name))
        return next(spans, definition.span)

    def _refuse(self, problems: Sequence[Diagnostic]) -> None:
        if any(each.severity == "error" for each in problems):
            raise ModelError(problems, self._sources.text, self._sources.path)


def _inputs_alone(model: Model) -> Model:
    units = model.units[: len(model.inputs)]
    return Model(model.name, model.title, model.precision, model.inputs, (), (), (), (), (), (), (), units, model.span)


def _bad_paths(attributes: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each input such as `pump.rate` that no object can have, and why."""
    owners = {name.rsplit(".", count)[0] for name in attributes for count in range(1, _DEEPEST_ATTRIBUTE)}
    for name in attributes:
        if name.count(".") > _DEEPEST_ATTRIBUTE:
            yield name, f"an input may lie at most {_DEEPEST_ATTRIBUTE} attributes deep"
        elif name in owners:
            yield name, f"`{name}` has a range, so it is a number, and no attribute of it can have one too"


def _shape_of(names: Sequence[str], is_last: bool = False) -> str:
    """As a declaration writes it. Numbers that fill no array, such as those of a dict, make one in their order."""
    if not names or (len(names) == 1 and not re.fullmatch(r"[\w.]+\[[\d, ]+\]", names[0])):
        return ""
    match = re.fullmatch(r"[\w.]+\[(\d+)(?:, (\d+))?\]", names[-1])
    sizes = [int(index) + 1 for index in match.groups() if index] if match else []
    if not is_last and (math.prod(sizes) != len(names) or any(each.count(",") != len(sizes) - 1 for each in names)):
        sizes = [len(names)]
    return str(sizes)
