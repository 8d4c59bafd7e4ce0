"""A record behaves as a frozen dataclass does."""

import math
import pickle
from dataclasses import dataclass, field, replace

import pytest

from aporia.records import record


@record(slots=True)
class Point:
    x: float
    y: float = 0.0
    note: str = field(default="", repr=False, compare=False)
    extras: dict = field(default_factory=dict, repr=False, hash=False)


@record
class Labelled(Point):
    label: str = ""


@pytest.mark.parametrize("values", [(), (math.nan,), (1, "a"), (1.5, (2, 3), None)])
def test_equality_hash_and_repr_are_those_of_a_dataclass(values):
    def instances(decorator):
        made = decorator(type("Made", (), {"__annotations__": dict.fromkeys("abc"[: len(values)], object)}))
        return made(*values), made(*values), made(*(0 for _ in values))

    (ours, same, other), (theirs, _, their_other) = instances(record), instances(dataclass(frozen=True))
    assert (ours == same, ours == other, ours == theirs) == (True, theirs == their_other, False)
    assert (hash(ours), repr(ours)) == (hash(theirs), repr(theirs))


def test_a_field_can_be_left_out_of_comparing_and_showing():
    assert {Point(1, note="a"), Point(1, note="b")} == {Point(1)}
    assert Point(1, extras={"a": 1}) != Point(1)
    assert repr(Point(1, note="a")) == "Point(x=1, y=0.0)"


def test_a_subclass_compares_its_own_fields_and_never_equals_its_base():
    assert Labelled(1, label="a") != Labelled(1, label="b")
    assert Labelled(1) != Point(1)


def test_it_can_be_replaced_and_pickled():
    assert pickle.loads(pickle.dumps(replace(Labelled(1, label="a"), y=2))) == Labelled(1, 2, label="a")


def test_its_own_methods_are_kept():
    @record
    class Rounded:
        x: float

        def __eq__(self, other):
            return round(self.x) == round(other.x)

        def __repr__(self):
            return f"about {round(self.x)}"

    assert (Rounded(1.1) == Rounded(0.9), repr(Rounded(1.1)), hash(Rounded(1.1))) == (True, "about 1", hash((1.1,)))


def test_without_eq_it_is_equal_only_to_itself():
    @record(eq=False)
    class Token:
        text: str

    assert len({Token("a"), Token("a")}) == 2


def test_one_that_may_change_has_no_hash():
    @record(frozen=False)
    class Counter:
        count: int

    assert Counter(1) == Counter(1)
    with pytest.raises(TypeError, match="unhashable"):
        hash(Counter(1))


def test_it_is_built_as_a_dataclass_is():
    @record
    class Parcel:
        tag: str = field(kw_only=True)
        weight: float
        items: list = field(default_factory=list)
        is_urgent: bool = field(default=False, kw_only=True)
        count: int = 1

        def __post_init__(self):
            self.total = self.weight * self.count

    plain, full = Parcel(2, tag="a"), Parcel(2, ["b"], count=3, is_urgent=True, tag="c")
    assert vars(plain) == {"tag": "a", "weight": 2, "items": [], "is_urgent": False, "count": 1, "total": 2}
    assert vars(full) == {"tag": "c", "weight": 2, "items": ["b"], "is_urgent": True, "count": 3, "total": 6}
    assert plain.items is not Parcel(2, tag="a").items
    with pytest.raises(TypeError, match=r"Parcel.__init__\(\) missing 1 required keyword-only argument: 'tag'"):
        Parcel(2)
