"""The forms in which a function may take an input other than a plain number: an array, a quantity, a column.

A form is code that makes it from the plain value. Real calls run that code, the lifter follows it, and a finding
shows it. So a library adds a form with an entry in `FORMS`, and a meaning in `lifting/libraries` for the call in it.
"""

import keyword
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .quantities import astropy_unit, pint_registry_code, pint_unit
from .steps import UnitFacts
from .subjects import Subject

# A contract's arrays have at most two axes. For a number, a vector and a matrix: the axes of length 1 that a tensor is
# given until the function takes it. They make a batch of one, a pixel of an image, or an image of one channel.
LAYOUTS = (
    ("", "[None]", "[None]", "[None]", "[None, None]"),
    ("", "[None]", "[:, None, None]", "[None, :, None, None]", "[None, None]"),
    ("", "[None]", "[None]", "[None, None]", "[None, None]"),
)


@dataclass(frozen=True)
class Slot:
    """A parameter or an attribute that gets an input. Or else a parameter that is made of its `fields`."""

    variable: str  # the code of the plain value
    name: str
    subject: Subject
    shape: tuple[int, ...] = ()
    is_whole: bool = False
    precision: str = "f64"
    unit: UnitFacts | None = None
    hint: str = ""  # the full names of the classes in its annotation, or of its default or present value
    fields: Mapping[str, str] | None = None  # the code of each
    vector_fields: tuple[str, ...] = ()
    layout: int = 0  # of a tensor: an index into its `LAYOUTS`


class Written(NamedTuple):
    imports: str  # a statement, or nothing
    code: str  # calls, with dicts and lists as their arguments, around the slot's variable or its fields


class Form(NamedTuple):
    package: str  # it is offered once the user's code has imported this
    write: Callable[[Slot], Written | None]  # None if it does not suit the slot
    hint: str = "(?!)"  # a slot whose hint holds this pattern gets it with no trial
    is_column: bool = False  # it has one row, and so has what the function returns
    is_for_fields: bool = False
    is_tensor: bool = False  # its package runs the function for `tensors`, in the place of the lifter


def forms_for(slot: Slot) -> Iterator[tuple[Form, Written]]:
    for form in FORMS:
        is_offered = form.package in sys.modules and form.is_for_fields == (slot.fields is not None)
        if is_offered and (written := form.write(slot)):
            yield form, written


def hinted_form(slot: Slot) -> tuple[Form, Written] | None:
    return next((each for each in forms_for(slot) if re.search(each[0].hint, slot.hint)), None)


def hint_of(thing: Any) -> str:
    kind = thing if isinstance(thing, type) else type(thing)
    return " ".join(f"{each.__module__}.{each.__name__}" for each in kind.__mro__)


def _of_one_number(imports: str, template: str) -> Callable[[Slot], Written | None]:
    return lambda slot: None if slot.shape else Written(imports, template.format(slot.variable))


def _numpy_number(slot: Slot) -> Written | None:
    kind = "int64" if slot.is_whole else f"float{slot.precision[1:]}"
    return None if slot.shape else Written("import numpy", f"numpy.{kind}({slot.variable})")


def _of_vector(imports: str, template: str) -> Callable[[Slot], Written | None]:
    return lambda slot: Written(imports, template.format(slot.variable)) if len(slot.shape) == 1 else None


def _dated(slot: Slot) -> Written | None:
    return Written("import pandas", dated_code("pandas", slot.variable, slot.shape)) if slot.shape else None


def dated_code(pandas: str, values: str, shape: tuple[int, ...]) -> str:
    """A series of a vector or a table of a matrix, with a day for each row."""
    days = f"{pandas}.date_range('2024-05-17', periods={shape[0]})"
    return f"{pandas}.{'Series' if len(shape) == 1 else 'DataFrame'}({values}, {days})"


def _pint_quantity(slot: Slot) -> Written | None:
    imports, code, registry = pint_registry_code(slot.subject.names())
    unit = pint_unit(registry, slot.unit) if slot.unit else "" if "pint" in slot.hint else None
    return None if unit is None else Written(imports, f"{code}.Quantity({slot.variable}, {unit!r})")


def _astropy_quantity(slot: Slot) -> Written | None:
    unit = astropy_unit(slot.unit) if slot.unit else "" if "astropy" in slot.hint else None
    if unit is None:
        return None
    return Written("import astropy.units", f"astropy.units.Quantity({slot.variable}, {unit!r})")


def _new_axes(slot: Slot) -> str:
    return LAYOUTS[min(len(slot.shape), 2)][slot.layout]


def _tensor(slot: Slot) -> Written:
    dtype = "int64" if slot.is_whole else slot.precision.replace("f", "float")
    return Written("import torch", f"torch.tensor({slot.variable}, dtype=torch.{dtype}){_new_axes(slot)}")


def _parameter(slot: Slot) -> Written | None:
    """A module takes nothing else in the place of one."""
    return Written("import torch", f"torch.nn.Parameter({_tensor(slot).code})") if "Parameter" in slot.hint else None


def _jax_array(slot: Slot) -> Written:
    """Unless JAX is set to 64 bits, it has only the narrower types."""
    dtype = "int" if slot.is_whole else repr(slot.precision.replace("f", "float"))
    return Written("import jax", f"jax.numpy.asarray({slot.variable}, {dtype}){_new_axes(slot)}")


def _namespace(slot: Slot) -> Written | None:
    """A field such as `lambda` can be an item of a dict, but no attribute."""
    if any(keyword.iskeyword(name) for path in slot.fields or () for name in path.split(".")):
        return None
    return _of_fields("import types", "types.SimpleNamespace(FIELDS)", "{name}={code}")(slot)


def _of_fields(imports: str, template: str, field: str, vector: str = "") -> Callable[[Slot], Written | None]:
    """`vector` is how a table writes a field that is an array already. Other forms nest, for `pump.rate`."""

    def made_of(fields: Mapping[str, str], vectors: tuple[str, ...]) -> str:
        members = {path: code for path, code in fields.items() if "." not in path}
        for owner in dict.fromkeys(path.partition(".")[0] for path in fields if "." in path):
            inner = {path.partition(".")[2]: code for path, code in fields.items() if path.startswith(f"{owner}.")}
            members[owner] = made_of(inner, ())
        written = (
            (vector if name in vectors else field).format(name=name, code=code) for name, code in members.items()
        )
        return template.replace("FIELDS", ", ".join(written))

    def write(slot: Slot) -> Written | None:
        fields = slot.fields or {}
        if vector and any("." in path for path in fields):
            return None
        return Written(imports, made_of(fields, slot.vector_fields if vector else ()))

    return write


# In the order in which they are tried.
FORMS = [
    Form("numpy", _numpy_number, r"^numpy\.generic$"),
    Form("numpy", _of_one_number("import numpy", "numpy.array([{}])"), is_column=True),
    Form("pint", _pint_quantity, r"\bpint\.\S*Quantity"),
    Form("astropy.units", _astropy_quantity, r"\bastropy\.\S*(Quantity|Unit|PhysicalType)"),
    Form("pandas", _of_one_number("import pandas", "pandas.Series([{}])"), r"\bpandas\.\S*Series", is_column=True),
    Form("pandas", _of_vector("import pandas", "pandas.Series({})"), r"\bpandas\.\S*Series"),
    Form("pandas", _dated, "^dated$"),
    Form("xarray", _of_one_number("import xarray", "xarray.DataArray([{}])"), r"\bxarray\.\S*DataArray", True),
    Form("xarray", _of_vector("import xarray", "xarray.DataArray({})"), r"\bxarray\.\S*DataArray"),
    Form("torch", _parameter, r"\btorch\.nn\.parameter\.Parameter\b", is_tensor=True),
    Form("torch", _tensor, r"\btorch\.\w*Tensor\b", is_tensor=True),
    Form("jax", _jax_array, r"\bjax(lib)?\.\S*Array", is_tensor=True),
    Form("types", _namespace, is_for_fields=True),
    Form(
        "pandas",
        _of_fields("import pandas", "pandas.DataFrame({FIELDS})", "{name!r}: [{code}]", "{name!r}: {code}"),
        r"\bpandas\.\S*DataFrame",
        is_column=True,
        is_for_fields=True,
    ),
    Form(
        "xarray",
        _of_fields(
            "import xarray", "xarray.Dataset({FIELDS})", "{name!r}: ('dim_0', [{code}])", "{name!r}: ('dim_0', {code})"
        ),
        r"\bxarray\.\S*Dataset",
        is_column=True,
        is_for_fields=True,
    ),
    # After the others, which are mappings too.
    Form("builtins", _of_fields("", "{FIELDS}", "{name!r}: {code}"), r"\.(dict|Mapping)\b", is_for_fields=True),
]
