"""What a scan reaches, where it looks, and what it leads on to."""

import runpy
import subprocess
from pathlib import Path

import pytest

from aporia.frontends.python.guest.meanings import kind_of
from aporia.scan import examining
from aporia.scan.limits import OverLimit
from tests.python.helpers import command, module, reports

FORMULAS = '''
    import math

    class Decay:
        def __init__(self, tau):
            self.tau = tau

        def gone(self, t):
            """
            >>> sample = Decay(5.0)
            >>> sample.gone(2)
            """
            return 1 - math.exp(-t / self.tau)

    def log_mean(hot, cold):
        """
        >>> log_mean(80.0, 30.5)
        """
        return hot if hot == cold else (hot - cold) / math.log(hot / cold)

    def tail(x, c):
        return 1 - 1 / (1 + x**-c)

    def swelling(rho):
        """
        Args:
            rho (float): Density [kg/m^3].

        >>> swelling(1000.0)
        """
        return math.sqrt(1 + rho) - 1

    def weighted(values, style):
        return sum(values) if style == "plain" else 0.0

    def steam(pressure):
        if not 2000 <= pressure <= 5000:
            raise ValueError("outside the table")
        return pressure**0.25

    class Growth:
        def __init__(self, rate=0.05):
            self.rate = rate

        @property
        def mean(self):
            return (math.exp(self.rate) - 1) / self.rate

    def misspelt(x):
        return x * tow

    def switched(x, variant):
        if variant == 1:
            y = x
        elif variant == 2:
            y = 2 * x
        return y

    def title(name: str):
        return name.upper()
'''


def scanned(*words):
    status, found = reports("scan", *words, "--jobs", 1)
    return status, {report["model"]: report for report in found}


@pytest.mark.e2e
def test_it_looks_near_zero_in_tails_and_between_equal_values(tmp_path):
    _, found = scanned(module(tmp_path, FORMULAS))
    witnesses = {name: report["findings"][0]["witness"] for name, report in found.items() if report["findings"]}
    assert list(witnesses) == ["Decay.gone", "log_mean", "tail", "Growth.mean", "misspelt"]
    assert witnesses["log_mean"]["hot"] == pytest.approx(witnesses["log_mean"]["cold"], rel=1e-15)
    assert all(float(f"{value:.2g}") == value for name in ("Decay.gone", "tail") for value in witnesses[name].values())
    assert (found["swelling"]["verdict"], found["swelling"]["spared"][0]["reason"]) == ("clean", "far-fetched")
    assert (len(found["weighted"]["inputs"]), found["weighted"]["python"]["arguments"]) == (3, {"style": "plain"})
    assert [(each["lo"], each["hi"]) for each in found["steam"]["inputs"]] == [(2000, 5000)]
    assert "it takes no number" in found["title"]["verdict_reason"]


@pytest.mark.e2e
def test_other_commands_take_the_guess(tmp_path):
    file = module(tmp_path, FORMULAS)
    assert scanned(f"{file}:swelling", "--wide")[0] == 1
    status, (report,) = reports("run", f"{file}:tail", "--set", "c=9")
    assert (status, [each["name"] for each in report["inputs"]]) == (1, ["x"])
    assert reports("run", f"{file}:steam", "--rule", "require result < 8")[1][0]["rules"][0]["status"] == "fails"
    assert "30.5" in command("eval", f"{file}:log_mean", "hot=31").stderr


def test_calls_are_made_up_for_parameters_of_several_forms(tmp_path):
    text = """
        import numpy as np

        def band(latitude):
            if isinstance(latitude, np.ndarray):
                latitude = latitude.item()
            return latitude / 8

        def corner(table):
            return np.trace(table)

        def height(x, northern: bool = None):
            if northern is None:
                raise ValueError("say which")
            return x if northern else -x
    """
    _, found = scanned(module(tmp_path, text))
    assert {name: (each["verdict"], len(each["inputs"])) for name, each in found.items()} == {
        "band": ("clean", 1),
        "corner": ("clean", 9),
        "height": ("clean", 1),
    }


UNUSUAL_ARGUMENTS = """
    import datetime, enum, math
    from typing import Literal
    import numpy as np

    FACTORS = {"steel": 2.0, "wood": 0.5}

    class Side(enum.Enum):
        BUY = 1
        SELL = -1

    class Pipe:
        def __init__(self, bore, material, flow=None):
            if flow is None:
                raise ValueError("give a flow")
            self.bore, self.area, self.flow = bore, FACTORS[material.lower()] * bore**2, flow

        def speed(self):
            return self.flow / self.area

    class Turn:
        def __init__(self, *parts):
            self.parts = np.array(parts or (1.0, 0.5))

        def twice(self):
            return Turn(*(2 * self.parts))

    def _checked(q):
        if np.shape(q) != (4,):
            raise ValueError("four numbers, please")
        return q

    def scalar_part(q):
        return _checked(q)[0]

    def signed(price: float, side: Side, style: Literal["net", "gross"], counts: list[int]):
        return price * side.value * len(style) * sum(counts)

    def aged(mass, day):
        return mass * day.timetuple().tm_yday

    def rated(module, load):
        return module["gain"] * load + module["offset"]

    def head(pipe):
        return pipe.speed() ** 2

    def stamp(hours):
        return datetime.timedelta(hours=hours)
"""


@pytest.mark.e2e
def test_a_call_is_found_by_trial(tmp_path):
    _, found = scanned(module(tmp_path, UNUSUAL_ARGUMENTS))
    assert {name: sorted(spec["name"] for spec in each["inputs"]) for name, each in found.items()} == {
        "Pipe.speed": ["self.bore", "self.flow"],
        "Turn.twice": ["self.parts[0]", "self.parts[1]"],
        "scalar_part": ["q[0]", "q[1]", "q[2]", "q[3]"],
        "signed": ["counts[0]", "counts[1]", "counts[2]", "price"],
        "aged": ["mass"],
        "rated": ["load", "module.gain", "module.offset"],
        "head": ["pipe.bore", "pipe.flow"],
        "stamp": [],
    }
    assert {found[name]["verdict"] for name in ("Pipe.speed", "scalar_part", "signed", "rated", "head")} == {"clean"}
    assert found["stamp"]["verdict_reason"] == "not scanned: it returns no number"


MORE_ARGUMENTS = """
    import abc, math

    class Point:
        def __init__(self, x, y):
            self.x, self.y = x, y

    class Segment:
        def __init__(self, start, end):
            '''
            Args:
                start: A Point.
                end: A Point.
            '''
            self.start, self.end, self.run = start, end, end.x - start.x

        def width(self):
            return abs(self.run)

        def ends(self):
            return [Point(self.start.x, 0.0), Point(self.end.x, 0.0)]

    class Shape(abc.ABC):
        def __init__(self, size):
            self.size = size

        @abc.abstractmethod
        def area(self): ...

        def mass(self, density):
            return density * self.area()

    class Square(Shape):
        def area(self):
            return self.size**2

    class Orbit:
        def __init__(self, height, period=None):
            self.height, self.period = height, period

        def speed(self):
            return self.height / self.period

    def slope(f, x):
        return f(x + 1) - f(x)

    def mean_height(points, scale):
        return scale * sum(each.y for each in points) / len(points)

    def arrangements(pieces):
        return float(math.factorial(pieces))
"""


@pytest.mark.e2e
def test_objects_are_made_of_others_and_of_derived_classes(tmp_path):
    _, found = scanned(module(tmp_path, MORE_ARGUMENTS))
    inputs = {name: sorted(spec["name"] for spec in each["inputs"]) for name, each in found.items()}
    ends = ["self.end.x", "self.end.y", "self.start.x", "self.start.y"]
    assert inputs == {
        "Segment.width": ends,
        "Segment.ends": ends,
        "Shape.area": [],
        "Shape.mass": ["density", "self.size"],
        "Square.area": ["self.size"],
        "Orbit.speed": ["self.height", "self.period"],
        "slope": ["x"],
        "mean_height": ["scale"],
        "arrangements": ["pieces"],
    }
    assert {found[name]["verdict"] for name in ("Segment.width", "Segment.ends", "Shape.mass")} == {"clean"}


@pytest.mark.e2e
def test_hooks_complex_numbers_and_rotations_are_reached(tmp_path):
    text = """
        import numpy as np
        class Law:
            def share(self, x):
                return self._share(x)
        class Uniform(Law):
            def _share(self, x):
                return x / 4
            def _unused(self, x):
                return x
        def stretched(radius, factor):
            assert radius.imag > 0
            return abs(radius) * factor
        def turned(matrix, times):
            if np.shape(matrix) != (3, 3) or not np.allclose(matrix @ matrix.T, np.eye(3)):
                raise ValueError("Expected a rotation matrix")
            return times * matrix[0, 0]
    """
    _, found = scanned(module(tmp_path, text))
    counts = {name: len(each["inputs"]) for name, each in found.items()}
    assert counts == {"Law.share": 1, "Uniform._share": 1, "stretched": 3, "turned": 10}


def test_a_function_that_overflows_within_its_ranges_is_never_clean(tmp_path):
    text = "import math\ndef blend(x, a, b, c):\n    return math.exp(a * x) / (b + c * math.exp(a * x))"
    status, found = scanned(module(tmp_path, text))
    assert (status, found["blend"]["verdict"]) == (0, "inconclusive")
    assert "OverflowError" in found["blend"]["spared"][0]["message"]


def test_none_for_a_degenerate_case_has_no_limit(tmp_path):
    text = """
        def crossing(a, b):
            if abs(a - b) < 1e-9:
                return None
            return 1 / (a - b)
    """
    assert scanned(module(tmp_path, text))[1]["crossing"]["findings"] == []


def test_a_method_with_no_other_number_has_its_objects_attributes_varied(tmp_path):
    text = """
        class Spring:
            def __init__(self):
                self.stiffness, self.mass = {"k": 4.0}["k"], 2.5
            def rate(self):
                return self.stiffness / self.mass
    """
    inputs = scanned(module(tmp_path, text))[1]["Spring.rate"]["inputs"]
    assert [spec["name"] for spec in inputs] == ["self.stiffness", "self.mass"]


def test_a_black_box_may_return_another_shape_outside_its_domain(tmp_path):
    file = module(tmp_path, "def steps(x):\n    return [float.fromhex(x.hex())] * (2 - (x > 5))")
    (precondition,) = scanned(file)[1]["steps"]["preconditions"]
    assert precondition["witness"]["x"] > 5


def test_a_module_of_a_broken_package_is_not_called_missing(tmp_path):
    module(tmp_path, "raise OSError('no settings')", "optics/__init__.py")
    module(tmp_path, "", "optics/lens.py")
    assert "no settings" in command("scan", "optics.lens", "--jobs", 1).output


def test_an_input_within_an_argument_goes_through_the_constructor(tmp_path):
    text = """
        class Point:
            def __init__(self, x):
                self.x = x
        class Segment:
            def __init__(self, end):
                self.end, self.run = end, 2 * end.x
            # aporia: set self = Segment(Point(1.0))
            # aporia: input self.end.x in [1, 4]
            # aporia: require result < 7
            def width(self):
                return self.run
    """
    status, (report,) = reports("run", module(tmp_path, text))
    assert status == 1 and report["findings"][0]["witness"]["self.end.x"] >= 3.5


@pytest.mark.e2e
def test_with_no_example_only_a_mathematical_function_answers_for_its_extremes(tmp_path):
    text = """
        import math
        def squash(x):
            return math.exp(x) / (1 + math.exp(x))
        def first_share(a, b):
            return math.exp(a) / (math.exp(a) + math.exp(b))
        def blend(x, a, b, c):
            return math.exp(a * x) / (b + c * math.exp(a * x))
        def survival(x, a, b, c):
            return 1 - 1 / (1 + (x / a) ** -(b * c))
        def premium(x, a, b, c):
            return 1 - 1 / (1 + (x / a) ** -(b * c))
        def resistance(inner, outer):
            return 1 / (2 + 1 / (outer - inner))
        def growth(x):
            return x / (math.exp(x) - 1)
    """
    _, found = scanned(module(tmp_path, text))
    counts = {name: len(each["findings"]) for name, each in found.items() if each["findings"]}
    assert counts == {"squash": 1, "first_share": 1, "survival": 1, "growth": 1}
    assert found["premium"]["spared"][0]["reason"] == "far-fetched"
    assert any(note.startswith("also, at line") for note in found["growth"]["findings"][0]["notes"])


def test_what_cannot_be_lifted_is_still_run_but_is_never_clean(tmp_path):
    text = """
        import math
        def copied(x):
            return float.fromhex(x.hex())
        def misspelt(x):
            return float.fromhex(x.hex()) if x < 5 else math.sqr(x)
    """
    file = module(tmp_path, text)
    _, found = scanned(file)
    assert (found["copied"]["verdict"], found["copied"]["cost"]["evaluations"] > 0) == ("inconclusive", True)
    assert found["misspelt"]["findings"][0]["witness"]["x"] >= 5
    assert "1 black box" in command("scan", file, "--jobs", 1).stdout


@pytest.mark.e2e
def test_a_failure_at_one_ordinary_point_is_a_finding_if_the_formula_has_a_limit_there(tmp_path):
    text = """
        import math
        import numpy as np

        def sinc(x):
            return math.sin(x) / x
        def arc(lat1, lon1, lat2, lon2):
            a, b, apart = math.radians(lat1), math.radians(lat2), math.radians(lon2 - lon1)
            return math.acos(math.sin(a) * math.sin(b) + math.cos(a) * math.cos(b) * math.cos(apart))
        def half_turn(v):
            angle = np.linalg.norm(v)
            return np.sin(angle / 2) * v / angle, np.cos(angle / 2)

        def spread(xs):
            return math.sqrt(sum(x * x for x in xs) / len(xs) - (sum(xs) / len(xs)) ** 2)
        def apart(ra1, dec1, ra2, dec2):
            return np.arccos(np.sin(dec1) * np.sin(dec2) + np.cos(dec1) * np.cos(dec2) * np.cos(ra1 - ra2))

        def direction(v):
            return v / np.linalg.norm(v)
        def sign(x):
            return x / abs(x)
        def inverse(x):
            return 1 / x
        def not_along_an_axis(x, y):
            return 2 + y**2 / (y**2 + (x - 2) ** 4)
        def small_jump(x):
            return 101325 + 2 * x / abs(x)
        def weak_pole(x):
            return 3e6 + math.log(abs(x))
        def share(work, heat):
            return min(abs(work / heat), 1.0)
        def wrapped(x):
            return (x + math.pi) % (2 * math.pi) - math.pi
    """
    _, found = scanned(module(tmp_path, text))
    witnesses = {name: [*each["findings"][0]["witness"].values()] for name, each in found.items() if each["findings"]}
    assert list(witnesses) == ["sinc", "arc", "half_turn", "spread", "apart"]
    assert (witnesses["sinc"], witnesses["half_turn"], len(set(witnesses["spread"]))) == ([0], [0, 0, 0], 1)
    with pytest.raises(ValueError, match=r"domain|range"):
        runpy.run_path(str(tmp_path / found["arc"]["path"]))["arc"](*witnesses["arc"])


def test_no_function_sees_what_another_has_changed(tmp_path):
    text = """
        import math
        SETTINGS = {"is_careful": False}

        class Tank:
            def __init__(self):
                self.level = 1.0
            def drain(self, amount):
                self.level -= amount
                return self.level
        tank = Tank()

        def take_care(x):
            SETTINGS["is_careful"] = True
            return x
        def gap(x):
            return 1 / (math.sqrt(x * x + 1) + abs(x)) if SETTINGS["is_careful"] else math.sqrt(x * x + 1) - abs(x)
        def outflow(area):
            return area * math.sqrt(tank.level)
    """
    _, found = scanned(module(tmp_path, text))
    assert (found["gap"]["verdict"], found["outflow"]["verdict"]) == ("findings", "clean")


def test_numeric_functions_are_not_passed_over(tmp_path):
    text = """
        import functools, math
        class Length:
            def __init__(self, metres):
                self.metres = metres
            def __mul__(self, factor):
                return Length(self.metres * factor)
        def modulus(speed=None, density=None):
            if speed is not None and density is not None:
                return density * speed**2
        def clear_sky(flux, axis):
            return 0.75 * flux / axis
        class Coupling:
            def __init__(self, theta: float | None = None):
                self.theta = theta
            def strength(self):
                return 2 * self.theta
        def reach(metres):
            '''>>> reach(3)'''
            metres = Length(metres)
            return 2 * metres.metres
        class Point:
            def __init__(self, x=0, y=0):
                self.x, self.y = x, y
        def _by_position(function):
            @functools.wraps(function)
            def wrapper(x, *settings):
                return function(x, *settings)
            return wrapper
        @_by_position
        def wrapped(x, k):
            return k * x
        def across(start):
            assert isinstance(start, Point)
            return _first(start)
        def _first(point):
            return 2 * point.x
        def priced(flag, spot):
            ''':param flag: 'c' or 'p'
            :type flag: str'''
            return spot * _sign(flag)
        def _sign(letter):
            return 1 if letter.startswith("c") else -1
        def bell(x, sigma=1.0, g=9.81):
            return g * math.cos(x * sigma)
    """
    _, found = scanned(module(tmp_path, text))
    assert {name: sorted(spec["name"] for spec in each["inputs"]) for name, each in found.items()} == {
        "Length.__mul__": ["factor", "self.metres"],
        "modulus": ["density", "speed"],
        "clear_sky": ["axis", "flux"],
        "Coupling.strength": ["self.theta"],
        "reach": ["metres"],
        "wrapped": ["k", "x"],
        "across": ["start.x", "start.y"],
        "priced": ["spot"],
        "bell": ["sigma", "x"],
    }


@pytest.mark.parametrize("number", ["x", "float.fromhex(x.hex())"])
def test_a_value_that_is_no_choice_of_a_switch_makes_no_finding(tmp_path, number):
    text = f"""
        def pitch(x, angle):
            '''>>> pitch(2.0, 30)'''
            if angle == 30:
                factor = 0.87
            elif angle == 90:
                factor = 1.0
            return factor * {number}
    """
    assert scanned(module(tmp_path, text))[1]["pitch"]["findings"] == []


def test_a_thin_failure_that_a_probe_has_met_is_not_forgotten(tmp_path):
    text = """
        import math
        WEIGHTS = [0.5, 0.5]
        def bearing(lat1, lon1, lat2, lon2):
            return (lat2 - lat1) / math.hypot(math.sin(math.radians(lat2 - lat1)), math.sin(math.radians(lon2 - lon1)))
        def weighted(x):
            return x * (WEIGHTS[0] if x < 5 else WEIGHTS(1))
    """
    _, found = scanned(module(tmp_path, text))
    assert "ZeroDivisionError" in found["bearing"]["preconditions"][0]["message"]
    assert "not callable" in str(found["weighted"]["findings"][0]["notes"])


def test_a_function_that_its_library_has_dropped_is_a_finding(tmp_path):
    _, found = scanned(module(tmp_path, "import math\ndef window(x):\n    return x * math.hamming(3)"))
    assert "hamming" in found["window"]["findings"][0]["message"]


def test_two_settings_of_an_object_are_not_made_to_meet(tmp_path):
    text = """
        class Ramp:
            def __init__(self, low, high):
                self.low, self.high = low, high

            def share(self, x):
                return ((self.low + (self.high - self.low) / (2 + abs(x)**0.01)) - self.low) / (self.high - self.low)
    """
    assert scanned(module(tmp_path, text))[1]["Ramp.share"]["findings"] == []


def test_a_rule_is_added_to_a_model(tmp_path):
    file = module(tmp_path, "model m { input x in [1, 2]; let y = x * x }", "m.ap")
    assert [reports("run", file, "--rule", rule)[0] for rule in ("require y < 3", "require y < 5", "y")] == [1, 0, 2]


@pytest.mark.parametrize(
    ("name", "about", "values", "kind"),
    [
        ("lat", "", [42.0], "a latitude"),
        ("T", "Temperature of the air, [K]", [310.0], "a temperature in K"),
        ("temp_air", "Ambient temperature in degrees C.", [], "a temperature in °C"),
        ("x", "Quality of the flow, [-]", [0.4], "a fraction"),
        ("zenith", "", [30.0], "an angle in degrees"),
        ("p", "", [101325.0], "a parameter"),
        ("x", "Distance, [m]", [2.0], ""),
        ("mass", "Temperature-corrected mass, [kg]", [200.0], ""),
    ],
)
def test_a_kind_comes_from_names_documents_and_values(name, about, values, kind):
    assert kind_of(name, about, values, ["y"], False).name == kind


def test_a_slow_or_greedy_function_is_given_up(tmp_path):
    text = """
        import time
        def slow(x):
            while time.process_time() < 60:
                sum(range(10**6))
            return x
        def greedy(x):
            held = b"x" * 200_000_000
            time.sleep(30)
            return x + len(held)
        def fine(x):
            return 2 * x
    """
    file = module(tmp_path, text)
    assert "needs more than 0.2 s" in scanned(f"{file}:slow", "--time", 0.2)[1]["slow"]["verdict_reason"]
    status, found = scanned(f"{file}:greedy", f"{file}:fine", "--memory", 100)
    assert (status, found["fine"]["verdict"]) == (0, "clean") and "100 MB" in found["greedy"]["verdict_reason"]


@pytest.mark.e2e
def test_a_scan_for_pull_requests(tmp_path, monkeypatch):
    monkeypatch.setenv("APORIA_CACHE_DIR", str(tmp_path / ".cache"))
    campaigns, analyse = [], examining.analyse
    monkeypatch.setattr(examining, "analyse", lambda *words, **named: campaigns.append(1) or analyse(*words, **named))
    module(tmp_path, "import os\nSHIFT = float(os.environ.get('SHIFT', 0))", "constants.py")
    text = """
        from constants import SHIFT
        def shifted(x):
            return (x + SHIFT) - SHIFT
        def twice(x):
            return 2 * x
    """
    file = module(tmp_path, text)
    first = scanned(file)
    assert (scanned(file), first[0], len(campaigns)) == (first, 0, 2)
    monkeypatch.setenv("SHIFT", "1e9")
    assert (scanned(file, "--write-baseline", "known.json")[1]["shifted"]["verdict"], len(campaigns)) == ("findings", 3)
    accepting = command("scan", file, "--baseline", "known.json", "--budget", 200, "--jobs", 1)
    assert accepting.exit_code == 0 and "1 with accepted findings" in accepting.stdout
    assert scanned(f"{module(tmp_path, text, f'other/{file.name}')}:shifted", "--baseline", "known.json")[0] == 1

    for words in (["init", "-q"], ["add", "*.py"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words], check=True)
    assert scanned(file, "--since", "HEAD") == (0, {})
    Path("constants.py").write_text("SHIFT = 1e12")
    assert list(scanned(file, "--since", "HEAD")[1]) == ["shifted"]
    Path("constants.py").write_text("SHIFT = (")
    assert scanned(file, Path("other", file.name), "--since", "HEAD")[0] == 3


def test_a_loss_within_a_float_of_the_end_of_a_domain_is_far_fetched(tmp_path):
    text = '''
        def critical_pressure(k):
            """k : ratio of specific heats, [-]

            >>> critical_pressure(1.4)
            """
            if k <= 1:
                raise ValueError("no gas has such a ratio")
            return (2 / (k + 1)) ** (k / (k - 1))
        def stiffness(nu):
            """nu : Poisson's ratio"""
            return (1 - (2 * nu) ** 0.5) / (1 - 2 * nu)
        def series(r):
            return (1 - r**10) / (1 - r)
        def transfer_units(r1):
            """r1 : ratio of heat capacities, [-]

            >>> transfer_units(3.5)
            """
            return (1 - r1**0.5) / (1 - r1)
    '''
    _, found = scanned(module(tmp_path, text))
    assert [name for name, each in found.items() if each["findings"]] == ["series", "transfer_units"]


def test_a_wide_loss_near_one_has_a_witness_that_a_person_would_type(tmp_path):
    text = """
        import math
        def depolarisation(scale, alpha):
            if alpha >= 1:
                return scale
            theta = alpha / (1 - alpha**2) ** 1.5 * (math.acos(alpha) - alpha * math.sqrt(1 - alpha**2))
            return scale * alpha**2 / (1 - alpha**2) * (3 * theta - 2)
    """
    (finding,) = scanned(module(tmp_path, text))[1]["depolarisation"]["findings"]
    assert finding["witness"]["alpha"] == 0.999999


def test_weights_that_just_cancel_are_a_precondition(tmp_path):
    text = """
        def absorption(surfaces, alphas):
            total = surfaces[0] + surfaces[1] + surfaces[2]
            return total * ((surfaces[0] * alphas[0] + surfaces[1] * alphas[1] + surfaces[2] * alphas[2]) / total)
    """
    assert scanned(module(tmp_path, text))[1]["absorption"]["findings"] == []


def test_the_quadratic_formula_is_tried_with_a_vanishing_first_coefficient(tmp_path):
    text = '''
        import math
        def root(a, b, c):
            """
            >>> root(1.0, 5.0, 2.0)
            """
            return (-b + math.sqrt(b * b - 4 * a * c)) / (2 * a)
    '''
    (finding,) = scanned(module(tmp_path, text))[1]["root"]["findings"]
    assert finding["code"] == "inaccurate" and finding["witness"]["a"] < 1e-10


def test_a_function_whose_lifting_passes_the_limits_is_still_called(tmp_path, monkeypatch):
    def over_the_limit(*_):
        raise OverLimit("it needs more than 20 s")

    monkeypatch.setattr(examining, "guessed_function", over_the_limit)
    report = scanned(module(tmp_path, "def f(x):\n    return x if x < 5 else misspelt"), "--no-cache")[1]["f"]
    assert "needs more than 20 s" in report["python"]["reason"]
    assert "NameError" in report["findings"][0]["message"]
