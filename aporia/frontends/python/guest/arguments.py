"""The value of a parameter that is passed but not varied, as data that can go to Aporia and come back."""

import ast
import base64
import math
import pickle
import reprlib
from collections.abc import Mapping
from typing import Any


def packed(value: Any) -> dict[str, Any]:
    """`code` is Python that gives the value, or is empty; `shown` is for the report."""
    code = _code(value)
    shown = _plain(value) if code else reprlib.repr(value)
    try:
        if code and repr(ast.literal_eval(code)) == repr(value):
            return {"code": code, "shown": shown}
    except ValueError:
        pass
    return {"code": code, "shown": shown, "pickle": base64.b64encode(pickle.dumps(value)).decode()}


def expression(code: str) -> dict[str, Any]:
    """Python in the names of the function's module, which is evaluated anew for each call."""
    return {"code": code, "shown": code, "is_expression": True}


def in_hand(value: Any) -> dict[str, Any]:
    """For a function that is called in this process, where any object will do."""
    code = _code(value)
    return {"code": code, "shown": _plain(value) if code else reprlib.repr(value), "object": value}


def unpacked(argument: Mapping[str, Any]) -> Any:
    """A pickle is only ever one that this interpreter made for this run."""
    if "object" in argument:
        return argument["object"]
    if "pickle" in argument:
        return pickle.loads(base64.b64decode(argument["pickle"]))
    return ast.literal_eval(argument["code"])


def _code(value: Any) -> str:
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or kind in (bool, int, float, complex, str):
        return repr(value)
    if kind in (list, tuple) and all(parts := [_code(part) for part in value]):
        return f"[{', '.join(parts)}]" if kind is list else f"({', '.join(parts)}{',' * (len(parts) == 1)})"
    if kind is dict and all(map(_code, (*value, *value.values()))):
        return "{" + ", ".join(f"{_code(key)}: {_code(part)}" for key, part in value.items()) + "}"
    if kind.__module__ == "numpy" and hasattr(value, "tolist") and (inner := _code(value.tolist())):
        return f"np.array({inner}, '{value.dtype}')" if kind.__name__ == "ndarray" else f"np.{value.dtype}({inner})"
    return ""


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [_plain(part) for part in value]
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    return repr(value) if isinstance(value, complex) else value
