"""What the tests in both browsers look at, and the scripts with which they look."""

from dataclasses import replace

from aporia.analysis.report import Constraint
from tests.render import reports

PACKAGE = {
    "__init__.py": "",
    "_parts.py": '''import math


def unrelated(x):
    return x


def _growth(rate):
    """Over one year."""
    factor = math.exp(rate)
    return factor - 1
''',
    "loans.py": "import math\n\nfrom bank._parts import _growth\n"
    + "".join(f"\n\ndef _filler_{number}(x):\n    return x\n" for number in range(140))
    + '''

def interest(annual_rate_of_interest, years_until_the_loan_is_due):
    """
    >>> interest(0.05, 2.0)
    0.1
    """
    return _growth(annual_rate_of_interest) * math.sqrt(math.exp(2) - math.exp(years_until_the_loan_is_due / 3))
''',
}

IN_SIGHT = """(selector) => {
    const { top, bottom, left, right } = document.querySelector(selector).getBoundingClientRect();
    return top > -1 && bottom < innerHeight + 1 && left > -1 && right < innerWidth + 1 && bottom > top;
}"""
# Whatever has more text than it shows, or reaches past the window.
CUT_OFF = """() => [...document.querySelectorAll("html, body *")]
    .filter((node) => node.checkVisibility() && !node.closest("table, select, svg"))
    .filter((node) => node.clientWidth && node.scrollWidth > node.clientWidth + 1
        || node.getBoundingClientRect().right > innerWidth + 1)
    .map((node) => node.outerHTML.slice(0, 80))"""
# Of one row of the map, that share of the way down.
ORANGE_SHARE = """(down) => {
    const { left, top, width, height } = map.area;
    const row = map.pen.getImageData(left, top + height * down, width, 1).data;
    return row.filter((red, at) => at % 4 === 0 && red > 170 && row[at + 2] < 60).length / width;
}"""
# Notes the colours as they are while the page is printed.
WATCH_PRINTING = """() => addEventListener("beforeprint", () => {
    window.printed = { title: getComputedStyle(find("#across-title")).color, ink: map.ink };
})"""
DARK_INK, LIGHT_INK = "rgb(27, 31, 36)", "rgb(226, 229, 233)"


def narrow_findings():
    """A finding at the low end of `x`, an oblique strip, and a wide one. Each card is taller than a screen."""
    inputs = [reports.real("x", 0, 1), reports.real("y", 0, 1)]
    strip = Constraint({"x": 1, "y": -1}, -1e-4, 1e-4, 2e-4, "TRUSTED")
    cells = [
        reports.cell("S", (0,), x=(0, 1e-7), y=(0, 1)),
        reports.cell("T", x=(1e-7, 0.2), y=(0, 1)),
        replace(reports.cell("S", (1,), x=(0.2, 0.8), y=(0, 1)), constraint=strip),
        reports.cell("S", (2,), x=(0.8, 1), y=(0, 1)),
    ]
    long = {"notes": ("a line",) * 50}
    found = [
        reports.finding({"x": 0, "y": 0.5}, {"x": (0, 1e-7)}, volume=1e-7, **long),
        reports.finding({"x": 0.5, "y": 0.5}, {"x": (0.2, 0.8)}, volume=1e-4, **long),
        reports.finding({"x": 0.9, "y": 0.5}, {"x": (0.8, 1)}, volume=0.2, **long),
    ]
    return reports.report(inputs, cells, found)


def long_names():
    names = [f"{side}_side_inlet_temperature_of_the_second_heat_exchanger" for side in ("hot", "cold", "far")]
    inputs = [reports.real(name, 300, 400, "K") for name in names]
    return reports.report(inputs, [reports.cell("T", **dict.fromkeys(names, (300, 400)))])
