"""Shares the ranges and arguments that flags give among the models of one command."""

from collections.abc import Sequence

from aporia.analysis.real.loaded import LoadedFunction
from aporia.errors import SettingsError
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.seam import LoadedModel


def model_ranges(models: Sequence[LoadedModel], options: FunctionOptions) -> list[dict[str, tuple[float, float]]]:
    """For each, the ranges that its settings should hold. Among several, a range is for those that have its input.

    A name that none has is left to all, for each to say so. Raises `SettingsError`.
    """
    owned = [{name for spec in each.model.inputs for name in (spec.name, spec.whole_name)} for each in models]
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
