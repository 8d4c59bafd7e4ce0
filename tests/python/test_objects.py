"""Methods, objects as inputs, `set` and `setup`, and the forms in which inputs arrive."""

import contextlib
import dataclasses
import inspect
import math
from collections import deque
from types import SimpleNamespace

import pytest
from scipy import stats

import aporia
from aporia.frontends.python.guest.lifting.instructions import NotLifted
from aporia.frontends.python.guest.lifting.lifter import lift
from aporia.source.sources import ModelError
from tests.outside.helpers import aporia as command_line
from tests.python.helpers import command, module, reports, rerun

CLASSES = """
    import functools
    import math
    from collections import namedtuple
    from dataclasses import dataclass, field

    @dataclass(frozen=True)
    class Options:
        step: float = 1.0

    @dataclass
    class Tank:
        rate: float = 2.0
        options: Options = field(default_factory=Options)

        def __post_init__(self):
            self.half_life = 1 / self.rate

        # aporia: input self.rate in [0.5, 2]
        # aporia: input self.options.step in [0, 1]
        # aporia: require result <= self.options.step
        def derived(self):
            return math.sqrt(1.5 - self.half_life) * self.options.step

    class Counter:
        def __init__(self):
            self.seen, self.scale = [], 1.0

        # aporia: input x in [1, 2]
        # aporia: require result == 1
        def fresh(self, x):
            self.seen.append(x)
            return len(self.seen)

        # aporia: input self.scale in [-1, 1]
        @property
        def root(self):
            return math.sqrt(self.scale)

        # aporia: input x in [-1, 1]
        def __call__(self, x):
            return math.log(x + self.scale / 2)

    class Pipe:
        def __init__(self, width):
            self.width, self.calls = width, 0

        # aporia: input x in [0, 2]
        def only_instance(self, x):
            self.calls += 1
            return math.sqrt(self.width * self.calls - x)

        # aporia: set self = Pipe(WIDE / 2)
        # aporia: input x in [0, 2]
        def given(self, x):
            return math.sqrt(self.width - x)

        # aporia: input self.width in [-1, 1]
        def constructed(self):
            return math.sqrt(self.width)

    WIDE = 3.0
    pipe = Pipe(1.0)
    Point = namedtuple("Point", "x y")

    # aporia: input options.step in [-1, 1]
    def by_annotation(options: Options):
        return math.sqrt(options.step)

    # aporia: input at.x in [-1, 1]
    def by_default(at=Point(1.0, 2.0)):
        return math.sqrt(at.x * at.y)

    # aporia: input row.depth in [-1, 1]
    def by_trial(row):
        return math.sqrt(row["depth"])

    # aporia: input x in [-1, 1]
    # aporia: set top = WIDE / 3
    # aporia: set rule = functools.partial(max, 0.0)
    # aporia: require result <= top
    def expressions(x, top, rule):
        return rule(x) * top
"""


@pytest.mark.e2e
def test_each_way_to_an_object_is_lifted_and_reproduced(tmp_path):
    _, found = reports("run", module(tmp_path, CLASSES))

    by_name = {each["python"]["function"].partition(":")[2]: each for each in found}
    assert len(by_name) == 11 and [each["python"]["reason"] for each in found] == [None] * 11
    for name, report in by_name.items():
        if name in ("Counter.fresh", "expressions"):
            assert report["verdict"] == "clean", name
        else:
            (finding,) = (each for each in report["findings"] if each["code"] == "raised")
            assert rerun(finding["reproduce"]).startswith("ValueError"), finding["reproduce"]


@pytest.mark.parametrize(
    ("contract", "says"),
    [
        ("input x in [0, 1]", "`self` needs a Pipe: `Pipe()` raised TypeError"),
        ("input x in [0, 1]\n    # aporia: set self = Pipe(wide)", "NameError: name 'wide' is not defined"),
        ("input self.widht in [0, 1]\n    # aporia: set self = Pipe(1)", "a Pipe, which has no attribute `widht`"),
        (
            "input x in [0, 1]\n    # aporia: set self = Pipe('wide')",
            "was tried, the function raises TypeError",
        ),
        ("input x in [0, 1]\n    # aporia: setup choose()", "the setup `choose()` raised NameError"),
    ],
)
def test_a_contract_that_does_not_fit_says_why(tmp_path, contract, says):
    text = f"""
class Pipe:
    def __init__(self, width):
        self.width = width

    # aporia: {contract}
    def loss(self, x=1.0):
        return x / self.width
"""
    result = command("run", module(tmp_path, text))
    assert result.exit_code == 3 and says in " ".join(result.output.split())


@pytest.mark.e2e
def test_setup_and_flags(tmp_path):
    text = """
        import math
        SYSTEM = {}

        class Pipe:
            def __init__(self, width=1.0, length=1.0):
                self.width, self.length = width, length

            def loss(self, x):
                return math.sqrt(SYSTEM["g"] * self.width - x * self.length)

        # aporia: setup SYSTEM["g"] = SYSTEM.get("g", 0) + 2
        # aporia: input x in [0, 1]
        # aporia: require result <= 2
        def once(x):
            return SYSTEM["g"] * x
    """
    file = module(tmp_path, text)
    assert command_line("check", file).exit_code == 0
    assert reports("run", file)[0] == 0
    flags = "--setup", "SYSTEM['g'] = 1", "--set", "self=Pipe(2, 1)", "--range", "x=0,1"
    assert reports("run", f"{file}:Pipe.loss", *flags)[0] == 0
    status, (report,) = reports("run", f"{file}:Pipe.loss", *flags, "--range", "self.length=1,3")
    assert status == 1 and rerun(report["findings"][0]["reproduce"]).startswith("ValueError")


def test_a_method_in_hand_is_left_as_it_was():
    @dataclasses.dataclass
    class Pole:
        rate: float = 1.0

        def time(self, x):
            return math.log(x * self.rate)

    pole = Pole()
    report = aporia.run(pole.time, ranges={"x": (1, 2), "self.rate": (-1, 1)}, budget=200)
    assert report.python.lifted and "raised" in [each.code for each in report.findings] and pole.rate == 1.0


def test_a_function_that_takes_only_arrays_gets_one(tmp_path):
    text = """
        import numpy as np

        # aporia: input x in [-1, 1]
        # aporia: check monotone_up(result wrt x)
        def ramp(x):
            x[x < -0.5] = 0
            return np.sqrt(x)
    """
    status, (report,) = reports("run", module(tmp_path, text))
    assert status == 1 and report["python"]["lifted"]
    assert rerun(next(each for each in report["findings"] if each["code"] == "non-finite")["reproduce"]) == "[nan]"


def test_one_row_does_not_stand_for_a_column_whose_rows_depend_on_one_another():
    def centred(x):
        x[x < 0] = 0
        return x - x.mean()

    with pytest.raises(ModelError, match=r"input x\[5\]"):
        aporia.run(centred, ranges={"x": (0, 1)})


class Derived:
    def __init__(self, k=1.0):
        self.rate = k
        self._twice = 2 * self.rate

    # aporia: input self.rate in [0.5, 2]
    def level(self):
        return math.sqrt(2.5 - self._twice)


def test_what_a_constructor_derives_fits_the_input_or_nothing_is_proved(tmp_path):
    file = module(tmp_path, f"import math\n{inspect.getsource(Derived)}")
    assert reports("run", file)[0] == 1
    assert reports("run", file, "--set", "self=Derived(1)")[0] == 1
    _, (report,) = reports("run", file, "--set", "self=(lambda: Derived(1))()")
    assert report["volume"]["proved"] == 0 and "assigned after construction" in str(report)


@pytest.mark.parametrize("flags", [(), ("--no-lift",)])
def test_stale_attributes_are_not_clean(tmp_path, flags):
    file = module(tmp_path, f"import math\n{inspect.getsource(Derived)}")
    status, (report,) = reports("run", file, "--set", "self=(lambda: Derived(1))()", *flags)
    assert status == 10 and "let Aporia call the class" in report["verdict_reason"]


CACHED = """
    import functools, math

    class Spring:
        def __init__(self):
            self.k = 1.0

        @functools.cached_property
        def twice(self):
            return 2 * self.k

        # aporia: input self.k in [0.5, 2]
        def level(self):
            return math.sqrt(2.5 - self.twice)

    used = Spring()
    used.twice
"""


def test_a_cached_property_follows_the_input_or_the_run_is_inconclusive(tmp_path):
    file = module(tmp_path, CACHED)
    assert reports("run", file)[0] == 1
    status, (report,) = reports("run", file, "--set", "self=(used or Spring())")
    assert (status, report["volume"]["proved"]) == (10, 0)
    assert "`self.k` is assigned after construction" in report["verdict_reason"]


@pytest.mark.parametrize("flags", [(), ("--no-lift",)])
def test_a_derivative_that_is_checked_of_an_accepted_black_box_is_not_clean(tmp_path, flags):
    text = """
        import math, struct

        # aporia: input x in [0, 1]
        # aporia: allow not-lifted
        # aporia: check differentiable(result)
        def root(x):
            return struct.unpack("d", struct.pack("d", math.sqrt(x)))[0]
    """
    status, (report,) = reports("run", module(tmp_path, text), *flags)
    assert status == 10 and "`differentiable(result)` was never tested" in report["verdict_reason"]


class Window:
    def __init__(self):
        self.values = deque(maxlen=2)

    def push(self, value):
        self.values.append(value)


def started_window():
    return Window()


def last_two(x):
    window = started_window()
    for value in (1.0, x, 2 * x if x > 0 else x):
        window.push(value)
    return math.sqrt(sum(window.values) + window.values[0])


def tail(x, c):
    return stats.fisk.sf(x, c) + stats.norm(1, c).logpdf(x)


def swallowed(x):
    with contextlib.suppress(ValueError):
        return int("one") * x


def test_a_fresh_object_from_a_helper_may_change_and_hold_a_deque():
    report = aporia.run(last_two, ranges={"x": (-1, 1)}, budget=200)
    assert report.python.lifted and [each.code for each in report.findings] == ["raised"]


SHARED = Window()


def shared_window():
    return SHARED


def with_shared(x):
    window = shared_window()
    window.push(1.0)
    return x * len(window.values)


def test_an_object_that_a_helper_shares_keeps_its_state():
    with pytest.raises(NotLifted, match="keeps state"):
        lift(with_shared, [{"name": "x"}], {})


@pytest.mark.e2e
def test_scipys_distributions_are_followed():
    assert aporia.run(tail, ranges={"x": (-1, 5), "c": (1, 2)}, budget=100, prove=False).python.lifted


def test_the_reason_names_the_exception_that_left_no_number():
    with pytest.raises(NotLifted, match="after ValueError: invalid literal") as refusal:
        lift(swallowed, [{"name": "x"}], {})
    assert refusal.value.place[1] == swallowed.__code__.co_firstlineno + 2


@pytest.mark.parametrize("reading", ["plant.pump.rate - plant.loss", "plant['pump']['rate'] - plant['loss']"])
def test_an_object_that_is_made_of_its_inputs_may_be_nested(reading, tmp_path):
    text = f"""
        import math

        # aporia: input plant.pump.rate in [0, 2]
        # aporia: input plant.loss in [0, 1]
        def flow(plant):
            return math.sqrt({reading})
    """
    _, (report,) = reports("run", module(tmp_path, text))
    (finding,) = report["findings"]
    assert report["python"]["lifted"]
    assert rerun(finding["reproduce"]).startswith("ValueError")


def test_a_field_may_have_the_name_of_a_keyword(tmp_path):
    text = "import math\n# aporia: input row.lambda in [-1, 1]\ndef root(row):\n    return math.sqrt(row['lambda'])\n"
    _, (report,) = reports("run", module(tmp_path, text))
    assert rerun(report["findings"][0]["reproduce"]).startswith("ValueError")


@pytest.mark.parametrize(
    ("second", "cause"), [("set z = 3", "cannot also be set"), ("input z.real in [1, 2]", "declared twice")]
)
def test_a_parameter_is_given_only_once(second, cause, tmp_path):
    file = module(tmp_path, f"# aporia: input z : complex in [1, 2]\n# aporia: {second}\ndef f(z):\n    return z\n")
    for result in (command_line("check", file), command("run", file)):
        assert (result.exit_code, cause in result.output) == (3, True)


def test_a_parameter_is_set_only_once(tmp_path):
    text = "# aporia: input x in [1, 2]\n# aporia: set k = 1\n# aporia: set k = 2\ndef f(x, k):\n    return k * x\n"
    for result in (command_line("check", module(tmp_path, text)), command("run", module(tmp_path, text))):
        assert (result.exit_code, "`k` is set twice" in result.output) == (3, True)


def with_namespace(x):
    state = SimpleNamespace(level=x, seen=0)
    if x > 1:
        state.level = 2 - x
    return math.sqrt(state.level)


def test_a_namespace_is_followed_through_a_branch():
    assert aporia.run(with_namespace, ranges={"x": (0, 2)}, budget=100).volume.proved == 1
    (finding,) = aporia.run(with_namespace, ranges={"x": (0, 3)}, budget=100).findings
    assert finding.witness["x"] > 2


def test_an_attribute_that_its_constructor_clamps_takes_its_whole_range(tmp_path):
    text = """
        class Valve:
            def __init__(self, opening):
                self.opening = max(opening, 0.1)

            # aporia: set self = Valve(2.0)
            # aporia: input self.opening in [0, 3]
            def resistance(self):
                return 1 / self.opening
    """
    _, (report,) = reports("run", module(tmp_path, text))
    assert {"self.opening": 0} in [each["witness"] for each in report["findings"]]


@pytest.mark.parametrize("returned", ["Plain(x)", "Derived(x)", "types.SimpleNamespace(root=np.sqrt(x))"])
def test_the_numbers_of_a_returned_object_are_judged(tmp_path, returned):
    text = f"""
        import dataclasses, types
        import numpy as np

        class Plain:
            __slots__ = ("name", "root")
            def __init__(self, x):
                self.name, self.root = "plain", np.sqrt(x)

        @dataclasses.dataclass
        class Derived:
            x: float
            def __post_init__(self):
                self.root = np.sqrt(self.x)

        # aporia: input x in [-1, 1]
        def f(x):
            return {returned}
    """
    status, (report,) = reports("run", module(tmp_path, text))
    assert (status, report["python"]["lifted"], report["findings"][0]["code"]) == (1, True, "non-finite")


def test_a_tuple_with_arithmetic_of_its_own_is_lifted(tmp_path):
    text = """
        from typing import NamedTuple

        class Pair(NamedTuple):
            a: float
            b: float
            def __radd__(self, other):
                raise AssertionError

        UNIT = Pair(1.0, 0.5)

        # aporia: input x in [1, 2]
        def f(x):
            return x * UNIT.b
    """
    status, (report,) = reports("run", module(tmp_path, text))
    assert (status, report["python"]["lifted"]) == (0, True)


PARTS = """
    class Point:
        def __init__(self, x):
            self.x = x

    class Span:
        def __init__(self, lo, hi):
            self.hi, self.lo = Point(min(hi.x, 10.0)), Point(min(lo.x, hi.x))

        # aporia: set self = Span(Point(1.0), Point(2.0))
        # aporia: input self.lo.x in [0, 5]
        # aporia: input self.hi.x in [6, 20]
        # aporia: require result <= 3
        def low(self):
            return self.lo.x

    class Ray:
        def __init__(self, end):
            self.end = Point(min(end.x, 0.5))
            self.run = 2 * self.end.x

        # aporia: set self = Ray(Point(0.25))
        # aporia: input self.end.x in [0, 1]
        # aporia: require result <= 0.75
        def length(self):
            return self.run

    class Loop:
        def __init__(self):
            self.start = self.end = Point(1.0)

        # aporia: input self.start.x in [0, 1]
        # aporia: input self.end.x in [2, 3]
        # aporia: require result == 0
        def gap(self):
            return self.end.x - self.start.x
"""


def test_an_input_in_a_part_is_not_lost_to_its_owners_constructor(tmp_path):
    file = module(tmp_path, PARTS)
    assert [reports("run", f"{file}:{name}")[1][0]["verdict"] for name in ("Span.low", "Ray.length")] == [
        "findings",
        "inconclusive",
    ]
    refused = command("run", f"{file}:Loop.gap")
    assert refused.exit_code == 3 and "the same object" in refused.output
