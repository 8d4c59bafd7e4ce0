"""How a function takes its inputs, as plain data that goes to Aporia and comes back with each request."""

from typing import TypedDict

# What a step calls the function itself, and the object of a method that was handed over.
FUNCTION, OBJECT_IN_HAND = "__function__", "__object__"


class UnitFacts(TypedDict):
    text: str
    scale: float  # in the base units of the SI, but with grams for kilograms
    dimension: list[tuple[str, float]]


class Preparation(TypedDict):
    """Python statements. Each input and argument is in a variable, which `variable_of` names."""

    imports: list[str]
    steps: list[str]  # assignments to a variable, or to an attribute or an item of one
    made: list[str]  # the parameters that only the steps give a value
    late: list[str]  # the attributes that are assigned after a constructor may have derived something from them
    is_column: bool  # the function gets columns of one row, so such a column in its result is one number
    member: str  # of a method, as `Subject` has it
    object_parameter: str
    framework: str  # "torch" or "jax", if it takes an input as a tensor of that
    seeding: str  # a statement that runs before any object is made, so that random weights are the same in each call


NO_STEPS = Preparation(
    imports=[], steps=[], made=[], late=[], is_column=False, member="", object_parameter="", framework="", seeding=""
)


def variable_of(name: str) -> str:
    return "__" + name.replace(".", "__") + "_"


# An editor hands over the cells of `a.ipynb` as the text of this file, which is not on the disk.
NOTEBOOK_SUFFIX = ".ipynb.py"
