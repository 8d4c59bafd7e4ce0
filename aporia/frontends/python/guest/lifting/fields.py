"""Which attributes of a returned object are results. The lifter and the real call must agree on them."""

import dataclasses
import inspect
import sys
from collections import UserList
from collections.abc import Mapping
from typing import Any

# Their objects are numbers or arrays, whatever attributes they have.
_ARRAY_PACKAGES = ("numpy", "pandas", "xarray", "torch", "jax", "jaxlib", "mpmath", "pint", "astropy")
# Their classes keep nothing out of sight. A `UserList` has its items in `data`.
_PLAIN_BASES = ("abc", "typing", "types", "collections.abc")


def fields_of(value: Any, path: str, is_deep: bool = False) -> list[str]:
    """The attributes that are read: those of a dataclass, or of any plain object that is the whole result.

    An object within another stays shut, as it may lead back to that, or on to half the program. Only if that leaves
    no number is the reading done again, and it then `is_deep`: it opens the objects in a list or in an attribute.
    """
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        # What `__post_init__` derives may be no field.
        derived = [name for name in getattr(value, "__dict__", ()) if path == "result" and not name.startswith("_")]
        return list(dict.fromkeys([*(field.name for field in dataclasses.fields(value)), *derived]))
    kinds = type(value).__mro__[:-1]
    is_plain = all(each.__module__ in _PLAIN_BASES or each is UserList or not _is_a_librarys(each) for each in kinds)
    is_plain &= not isinstance(value, Mapping)
    is_near = path == "result" or (is_deep and path.count(".") < 2)
    if not (is_near and is_plain) or hasattr(value, "_mpf_"):
        return []
    slots = [name for each in kinds for name, member in vars(each).items() if inspect.ismemberdescriptor(member)]
    slots = [name for name in slots if not name.startswith("__")]
    return [*getattr(value, "__dict__", ()), *(name for name in slots if hasattr(value, name))]


def _is_a_librarys(kind: type) -> bool:
    """The guest's own classes count too: it has one that stands for an element of a tensor."""
    package = str(kind.__module__).partition(".")[0]
    return package in sys.stdlib_module_names or package in (*_ARRAY_PACKAGES, __name__.partition(".")[0])
