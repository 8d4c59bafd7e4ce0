"""What kind of quantity a parameter is, from its name, its documentation and the values that it has been given."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

Interval = tuple[float, float]
_ANY: Interval = (-math.inf, math.inf)
_POSITIVE: Interval = (0.0, math.inf)


@dataclass(frozen=True)
class Kind:
    """The costs are in the units of `ranges.Guess.oddness`, in which a finding may spend five."""

    name: str  # for the report; empty if nothing is known
    limits: Interval = _ANY  # no value outside these has a meaning
    usual: Interval | None = None  # the ordinary range, whatever the examples are
    factor: float = 10  # else it reaches this far either way from the examples,
    blind_factor: float = 20  # or this far from `typical` if there are none
    typical: float = 2.0
    inward: float = 1.5  # the cost of each decade from the ordinary range towards zero,
    outward: float = 1.5  # and away from it
    other_sign: float = math.inf  # the cost of a sign that the ordinary range does not have
    may_vanish: bool = False  # zero is an ordinary value, so rounding may deliver a number right beside it
    is_measured: bool = False  # it is known to a few digits, so nobody expects those of a result that is nearly zero

    @property
    def has_two_ends(self) -> bool:
        """As a fraction has: a value just under its upper limit is as odd as one just over zero."""
        return bool(self.usual and self.usual[1] < self.limits[1] <= 1.02 * self.usual[1])

    @property
    def is_guessed(self) -> bool:
        """Whether nothing tells its usual size."""
        return self.typical == Kind.typical


_measured = partial(Kind, is_measured=True)

# The argument of a mathematical function is right for every size and sign. A shape parameter is seldom extreme, and a
# measured quantity is never far from its examples.
VARIABLE = Kind("a variable", blind_factor=500, inward=0.25, outward=0.25, other_sign=0.5, may_vanish=True)
PARAMETER = Kind("a parameter", inward=0.55, outward=0.75, other_sign=5)
COORDINATE = replace(PARAMETER, name="a coordinate", blind_factor=50, other_sign=0.5, may_vanish=True)
MEASURED = _measured("")
ATTRIBUTE = _measured("an attribute", factor=3, inward=10, outward=10)  # assigned to an object already made
UNKNOWN = Kind("", inward=0.7, outward=1)
_UNKNOWN_ELEMENT = replace(UNKNOWN, other_sign=0.5, may_vanish=True)
COUNT = Kind("a count", _POSITIVE, factor=4, blind_factor=4, typical=5, outward=1.2)
RATE = Kind(
    "a rate",
    (-1.0, math.inf),
    factor=5,
    blind_factor=5,
    typical=0.05,
    inward=0.25,
    outward=3,
    other_sign=1,
    may_vanish=True,
)
DIFFERENCE = Kind("a time or a difference", inward=1, may_vanish=True)
FRACTION = Kind("a fraction", (0.0, 1.0), (0.01, 0.99), typical=0.4, inward=1, may_vanish=True)
PROBABILITY = replace(FRACTION, name="a probability", inward=0.25)
IMAGE = replace(FRACTION, name="an image", usual=(0.0, 1.0), is_measured=True)
CORRELATION = replace(FRACTION, name="a correlation", limits=(-1.0, 1.0), usual=(-0.99, 0.99))
PERCENTAGE = _measured("a percentage", (0.0, 100.0), (1.0, 99.0), typical=40, inward=1, may_vanish=True)
KELVIN = _measured("a temperature in K", _POSITIVE, factor=1.5, blind_factor=1.5, typical=300, inward=12, outward=8)
CELSIUS = _measured("a temperature in °C", (-273.0, math.inf), (-30.0, 50.0), typical=20, inward=5, outward=8)
FAHRENHEIT = replace(CELSIUS, name="a temperature in °F", limits=(-459.0, math.inf), usual=(-20.0, 120.0), typical=70)
_POISSON_RATIO = _measured("Poisson's ratio", (-1.0, 0.5), (0.05, 0.45), typical=0.3, factor=3, may_vanish=True)
RADIANS = Kind("an angle", (-7.0, 7.0), (0.01, 3.1), typical=0.7, inward=0.4, other_sign=0.5, may_vanish=True)
DEGREES = _measured("an angle in degrees", (-360.0, 360.0), (1.0, 90.0), typical=40, inward=0.6, may_vanish=True)
_LATITUDE = _measured("a latitude", (-90.0, 90.0), (-90.0, 90.0), typical=40, may_vanish=True)
LONGITUDE = _measured("a longitude", (-360.0, 360.0), (-180.0, 180.0), typical=10, may_vanish=True)

# For a measured quantity with no example: a pattern for its name or description, and a size that it has in SI units.
_SIZES = {
    r"pressure|^p\d?$": 1e5,
    r"density|^rho": 1000.0,
    r"viscosity": 1e-3,
    r"reynolds|^re$": 1e4,
    r"rayleigh|grashof": 1e6,
    r"volatility": 0.3,
    r"wavelength": 5e-7,
    r"price|strike|spot|principal|altitude|irradiance": 100.0,
}
# Inputs with no example get unlike values, as two equal ones are a special case.
_SPREAD = (1.0, 1.5, 0.6, 1.25, 0.8, 1.75, 0.45)
_SYMBOL = re.compile(r"[a-z]|alpha|beta|gamma|kappa|lam\w*|mu|nu|sigma|tau|xi|theta|phi|psi|loc|scale|shape|df")
_VARIABLE = re.compile(r"([xyztuvwrs]s?|val(ue)?s?|arg|logits?|scores?|data|input)[_\d]*")
_ANGLE = r"\b(angles?|zenith|azimuth|tilt|inclination|declination|anomaly|aoi|bearing)\b"
_FRACTION = (
    r"\b(fractions?|quality|efficiency|effectiveness|eta|porosity|voidage|emissivity|albedo|eccentricity|ecc|"
    r"humidity|rh|reflectance|transmittance|saturation|proportion)\b"
)
_END_OF_HEAD = re.compile(r"[.;] | (?:of|at|with|for|in|on|to|by|per|from|between|over|that|which|when|if|used) ")
_PARTICIPLE = re.compile(r"\w+-\w+(ed|ent)\b")
_UNIT = re.compile(r"\[[^\]]+\]|\b(meters?|metres?|pascals?|seconds?|kg|joules?|watts?)\b")


def kind_of(name: str, about: str, values: Sequence[float], others: Sequence[str], has_degrees: bool) -> Kind:
    """`about` is its documentation, with any unit in brackets. `has_degrees` if the function converts to radians.

    `others` names the input of each other number that is varied, and so is its own name too if it is an array.
    """
    is_array, name = name in others, name.rpartition(".")[2]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\d]+", " ", name).lower().strip()
    # Only the head of its description names it: "Prandtl number at the film temperature" is no temperature. Nor is
    # "pressure-adjusted airmass" a pressure.
    text = f"{words} {_PARTICIPLE.sub('', _END_OF_HEAD.split(about.lower())[0])}"

    def fits(kind: Kind) -> bool:
        return all(kind.limits[0] <= value <= kind.limits[1] for value in values)

    candidates = _named_kinds(name, words, text, about, values, has_degrees)
    if is_array and name == "q":
        candidates = []  # a quaternion, more likely than probabilities
    if kind := next(filter(fits, candidates), None):
        return kind
    has_unit = bool(_UNIT.search(about))
    size = next((size for pattern, size in _SIZES.items() if re.search(pattern, words) or re.search(pattern, text)), 0)
    size = 0 if re.search(r"\bratios?\b", text) else size
    if has_unit or (size and len(name) > 1):
        return replace(MEASURED, typical=size or MEASURED.typical)
    if _VARIABLE.fullmatch(name):
        return COORDINATE if any(_VARIABLE.fullmatch(each.rpartition(".")[2]) for each in others) else VARIABLE
    if _SYMBOL.fullmatch(words) and name.islower():
        return COORDINATE if is_array else PARAMETER if others else VARIABLE
    if size:
        return replace(MEASURED, typical=size)
    return _UNKNOWN_ELEMENT if is_array else UNKNOWN


def within_limits(kind: Kind, limits: Sequence[float], seen: Sequence[float]) -> Kind:
    """The examples outweigh what is written, and what a name suggests."""
    lo, hi = max(kind.limits[0], limits[0]), min(kind.limits[1], limits[1])
    if not lo < hi:
        kind, (lo, hi) = MEASURED, limits
    lo, hi = min([lo, *seen]), max([hi, *seen])
    kind = replace(kind, limits=(lo, hi))
    if lo < kind.typical < hi:
        return kind
    inside = lo + 0.4 * (hi - lo) if math.isfinite(hi - lo) else lo + 1 + abs(lo) if math.isfinite(lo) else hi - 2
    return replace(kind, typical=float(f"{inside:.2g}"))


def unlike_others(value: float, place: int, kind: Kind, is_whole: bool) -> float:
    factor = _SPREAD[place % len(_SPREAD)] ** (math.log10(kind.factor))
    moved = float(round(value * factor)) if is_whole else float(f"{value * factor:.2g}")
    return moved if kind.limits[0] < moved < kind.limits[1] else value


def documented_limits(name: str, about: str) -> Interval:
    number = r"([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
    spellings = (
        rf"between {number} and {number}",
        rf"(?:in|range|interval|within):? [\[(]{number}, ?{number}[\])]",
        rf"{number} ?<=? ?{re.escape(name)} ?<=? ?{number}",
    )
    for spelling in spellings:
        if (match := re.search(spelling, about)) and float(match[1]) < float(match[2]):
            return float(match[1]), float(match[2])
    return _POSITIVE if re.search(r"must be (strictly )?positive|non-?negative|> ?0\b(?!\.)", about) else _ANY


def _named_kinds(
    name: str, words: str, text: str, about: str, values: Sequence[float], has_degrees: bool
) -> list[Kind]:
    """Those that its words suggest, the likeliest first."""

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, text))

    largest, whole_text = max(map(abs, values), default=0.0), f"{words} {about.lower()}"
    says_radians = bool(re.search(r"\brad(ians?)?\b", whole_text))
    in_degrees = bool(re.search(r"\bdeg(rees?)?\b", whole_text)) or largest > 7 or (has_degrees and not says_radians)
    if says(r"\b(lat|latitudes?|lon|lng|longitudes?)\b"):
        kind = _LATITUDE if says(r"\blat") else LONGITUDE
        return [kind if in_degrees or (largest > 1.6 and not says_radians) else _in_radians(kind)]
    if re.fullmatch(r"d[A-Z]\w*|d[txyzh]|delta\w*", name) or says(r"\b(difference|time|duration|drop|change)\b"):
        return [DIFFERENCE] if name != "t" or about else []
    if scale := re.fullmatch(r"t(?:\w{0,4}_|emp)?([kc])", name):
        return [KELVIN if scale[1] == "k" else CELSIUS]
    is_temperature = says(r"\b(temp|temperature|celsius|kelvin|fahrenheit)\b") or re.search(r"\[(K|degC)\]", about)
    if is_temperature or (re.fullmatch(r"T(\d|_?[a-z]{1,4})?", name) and (not values or 150 < largest < 5000)):
        if re.search(r"fahrenheit|degf|°f|\[f\]", whole_text):
            return [FAHRENHEIT]
        is_celsius = re.search(r"celsius|deg(rees?)?[ _]?c|°c|\[c\]| c\b", whole_text)
        is_kelvin = re.search(r"kelvin|\[k\]| k\b", whole_text) or largest > 150
        if is_celsius or (values and not is_kelvin):
            return [CELSIUS] if is_celsius or not _UNIT.search(about) else []
        return [KELVIN, CELSIUS]
    if re.match(r"(cos|sin)(?!t|g)", name) or says(r"\b(cosine|sine)\b"):
        return [replace(FRACTION, name="a sine or a cosine", limits=(-1.0, 1.0), other_sign=1)]
    if words in ("deg", "degrees", "rad", "radians"):
        return [DEGREES if words.startswith("deg") else RADIANS]
    is_angle = says(_ANGLE) or (says(r"\b(theta|phi|psi)\b") and re.search(r"\b(rad|deg)", about.lower()))
    if is_angle and not says(_FRACTION):
        return [DEGREES if in_degrees else RADIANS]
    if says(r"\b(probability|prob|probs|p ?value|quantile|confidence)\b") or (name in ("p", "q") and not about):
        return [PROBABILITY]
    if says(r"\bpoisson'?s? ratio"):
        return [_POISSON_RATIO]
    if says(r"\bcorr(elation coefficient)?\b"):
        return [CORRELATION]
    if re.search(r"\b(image|img|rgba?|bgr|pixels?)\b", words):
        return [IMAGE]
    if says(r"percent") or re.search(r"[\[(]%[\])]|\bin (%|percent)", about):
        return [PERCENTAGE]
    if says(_FRACTION):
        return [FRACTION, PERCENTAGE]
    is_named_rate = (words == "rate" or words.endswith("returns")) and largest <= 1
    if is_named_rate or says(r"\b(interest|discount|growth|dividend)\b"):
        return [RATE]
    return []


def _in_radians(kind: Kind) -> Kind:
    assert kind.usual
    limit, usual = math.radians(kind.limits[1]), math.floor(100 * math.radians(kind.usual[1])) / 100
    return replace(kind, name=f"{kind.name} in radians", limits=(-limit, limit), usual=(-usual, usual), typical=0.7)
