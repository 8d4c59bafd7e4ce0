"""What flags or arguments say about a Python function."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from aporia.analysis.outside.hosts import Interpreter, find_interpreter
from aporia.analysis.outside.real import Argument
from aporia.analysis.python.loaded import LoadedFunction
from aporia.errors import SettingsError
from aporia.frontends.python.guest.arguments import packed
from aporia.frontends.seam import LoadedModel
from aporia.ir.elements import split_element
from aporia.outside.code import DEFAULT_TIMEOUT_MS, check_target, check_timeout


@dataclass(frozen=True)
class GivenRange:
    """The range of a parameter, or a narrower one for an input that has its own."""

    lo: float
    hi: float
    scale: Literal["", "log", "count"] = ""


@dataclass(frozen=True)
class PythonOptions:
    interpreter: str | None = None
    lift: bool = True
    reference: str | None = None  # an exact twin for a black box
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    # By name. Each applies to the functions that have such a parameter; a range that a contract declares wins.
    ranges: Mapping[str, GivenRange] = field(default_factory=dict)
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    is_one_point: bool = False  # each range is one value, and is a count if its parameter's default is an `int`
    folder: str | None = None  # where code is imported from and runs, if not here
    texts: Mapping[str, str] = field(default_factory=dict)  # what to import in place of these files
    search: Sequence[str] = ()  # further folders to import from

    def __post_init__(self) -> None:
        check_timeout(self.timeout_ms)
        if self.reference is not None:
            check_target(self.reference)
        if self.interpreter is not None:
            find_interpreter(self.interpreter)

    def interpreter_near(self, path: str) -> Interpreter:
        """Raises `SettingsError`."""
        return Interpreter(find_interpreter(self.interpreter, path), self.folder, self.texts, self.search)


def literal(code: str) -> Argument:
    """An argument from the text of a flag or a comment. A word that is no Python literal is a string."""
    try:
        return packed(ast.literal_eval(code))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return packed(float(code) if code.lower().lstrip("+-") in ("inf", "nan") else code)


def model_ranges(models: Sequence[LoadedModel], options: PythonOptions) -> list[dict[str, tuple[float, float]]]:
    """For each, the ranges that its settings should hold. Among several, a range is for those that have its input.

    A name that none has is left to all, for each to say so. Raises `SettingsError`.
    """
    owned = [
        {name for spec in each.model.inputs for name in (spec.name, split_element(spec.name)[0])} for each in models
    ]
    passed = [each.real.arguments for each in models if isinstance(each, LoadedFunction)]
    known = {name for names in (*owned, *passed) for name in names}
    for name in options.arguments.keys() - options.ranges.keys() if models else ():
        if not any(name in arguments for arguments in passed):
            value = options.arguments[name]["shown"]
            if passed and name not in known:
                raise SettingsError(f"no function here has a parameter {name!r} to set")
            form = "write --set NAME=VALUE, in the input's own unit and with a decimal point"
            raise SettingsError(f"{form}, not {f'{name}={value}'!r}")
    for spec in (spec for each in models for spec in each.model.inputs):
        scale = options.ranges[spec.name].scale if spec.name in options.ranges else ""
        if (scale == "log" and not spec.log) or (scale == "count" and spec.kind != "count"):
            raise SettingsError(f"{spec.name} is not declared `{scale}`, and a flag can only narrow a declared range")
    return [
        {name: (each.lo, each.hi) for name, each in options.ranges.items() if name in own or name not in known}
        for own in owned
    ]
