"""Reports built by hand, so that pictures of them do not change when the search does."""

import math
from dataclasses import replace
from itertools import pairwise

from aporia.analysis.report import Config, Cost, InputRange, LabelledCell, Report, RuleOutcome, Volume
from aporia.evidence.space import Space
from aporia.findings.finding import Finding, Minimised, TraceValues, Value
from aporia.source.spans import NOWHERE, Span

HOSTILE = "</script><img src=x onerror=document.title='run'> [bold]loud[/bold] [/] \x1b[2J\x1b]0;title\x07 \u202e"

ROOT = """\
model root "the small root of a quadratic" {
  input b in [1, 1e9] log
  let disc = sqrt(b * b - 4e-3)
  let root = (-b + disc) / 2
  require disc > 0
}
"""

SPRING = """\
model spring "a mass on a spring, by explicit Euler" {
  input k : N/m in [1, 1000] log
  input dt : s in [0, 0.1]
  input steps : count in [10, 200]
  input mass : kg in {1, 2, 5}
  fn pull(x) = 1 / x
  state x : m = 1
  state v : m/s = 0
  loop steps {
    advance v = v - k * x / mass * dt
    advance x = x + v * dt
    watch x
  }
  let rate = pull(dt - 0.02)
  require abs(x) < 10 "stays bounded"
  require k > 0
}
"""


def span_of(source, text, after=""):
    offset = source.index(text, source.index(after))
    line, column = source.count("\n", 0, offset) + 1, offset - source.rfind("\n", 0, offset)
    return Span(line, column, line, column + len(text))


def real(name, lo, hi, unit="", log=False, span=NOWHERE):
    return InputRange(name, unit, "real", log, lo, hi, (), span)


def count(name, lo, hi, log=False, span=NOWHERE):
    return InputRange(name, "count", "count", log, lo, hi, (), span)


def choice(name, *values, unit="", span=NOWHERE):
    return InputRange(name, unit, "choice", False, values[0], values[-1], values, span)


def cell(kind, findings=(), **bounds):
    label, reason = {
        "S": ("SUSPICIOUS", "3 of 12 samples failed"),
        "U": ("UNKNOWN", "too few quiet samples: 12 of the 20 it needs"),
        "T": ("TRUSTED", "quiet in 12 samples"),
        "P": ("TRUSTED", "proved, and quiet in 12 samples"),
        "X": ("EXCLUDED", "ruled out by assume"),
    }[kind]
    return LabelledCell(label, kind == "P", 12, bounds, reason, findings)


def finding(witness, region, **fields):
    return replace(Finding("non-finite", "y is NaN", NOWHERE, NOWHERE, witness, region, 1.0, ("physical",)), **fields)


def report(inputs, cells, findings=(), **fields):
    space = Space(inputs)

    def share(wanted):
        boxes = [[each.bounds[spec.name] for spec in inputs] for each in cells if wanted(each)]
        return sum(space.volume([lo for lo, _ in box], [hi for _, hi in box]) for box in boxes)

    labels = ("TRUSTED", "SUSPICIOUS", "UNKNOWN", "EXCLUDED")
    shares = {label.lower(): share(lambda each, label=label: each.label == label) for label in labels}
    families = {"coverage": 260, "boundary": 210, "uncertainty": 90, "sensitivity": 50, "contradiction": 30}
    plain = Report(
        model="model",
        title="",
        path="model.ap",
        verdict="findings" if findings else "clean",
        verdict_reason="",
        complete=True,
        stop="budget",
        error="",
        config=Config(640, 1, "adaptive", "batch", True, {}),
        cost=Cost(600, 20, 6000, 40, families),
        inputs=tuple(inputs),
        volume=Volume(proved=share(lambda each: each.proved), **shares),
        cells=tuple(cells),
        bands=(),
        findings=tuple(findings),
        accepted=(),
        rules=(),
        silent_channels=(),
    )
    return replace(plain, **fields)


def root():
    """One log input and one inaccurate result."""
    edges = [1, 1e3, 2e4, 1e5, 1e9]
    cells = [cell(kind, (0,) * (kind == "S"), b=ends) for kind, ends in zip("PTUS", pairwise(edges), strict=True)]
    lost = finding(
        {"b": 1e9},
        {"b": (1e5, 1e9)},
        code="inaccurate",
        message="root keeps 0 of 16 digits where b > 1e5",
        span=span_of(ROOT, "root", "let root"),
        origin=span_of(ROOT, "-b + disc"),
        blame="cancels: -1e9 + 1e9",
        where="b > 1e5",
        notes=("at b = 1e9: got 0, exact -1e-12",),
        evidence={"numerical": 0.8, "differential": 1.0},
        volume=4 / 9,
        witnesses=57,
        values=(Value("disc", "", NOWHERE, 1e9, 1e9), Value("root", "", NOWHERE, 0.0, -1e-12)),
        minimised=Minimised({"b": 1e8}, {"b": (1e5, 1e9)}, "b in [1e5, 1e9]", "rule", True, 20, 20),
    )
    return report(
        [real("b", 1, 1e9, log=True, span=span_of(ROOT, "b", "input"))],
        cells,
        [lost],
        model="root",
        title="the small root of a quadratic",
        path="root.ap",
        source=ROOT,
        rules=(RuleOutcome("disc > 0", span_of(ROOT, "require disc > 0"), "proved", 600),),
    )


def spring():
    """Four inputs of every kind, a wide curved region with a trace, and a needle a millionth of its axis wide."""
    needle = (0.02, 0.0200001)
    stiffnesses = [10 ** (step / 8) for step in range(25)]
    times = sorted({*needle, *(step / 200 for step in range(21))})
    cells = []
    for mass in (1, 2, 5):
        for k in pairwise(stiffnesses):
            for dt in pairwise(times):
                load = k[1] * dt[1] ** 2 / mass
                kind = "S" if load > 1 or dt == needle else "U" if load > 0.6 else "T" if load > 0.1 else "P"
                found = (0,) * (load > 1) + (1,) * (dt == needle)
                cells.append(cell(kind, found, k=k, dt=dt, steps=(10, 200), mass=(mass, mass)))
    bounded = span_of(SPRING, 'require abs(x) < 10 "stays bounded"')
    unstable = finding(
        {"k": 800.0, "dt": 0.09, "steps": 120, "mass": 1},
        {"k": (100, 1000), "dt": (0.03, 0.1)},
        code="rule-violated",
        message="stays bounded fails where k * dt^2 / mass > 1",
        span=bounded,
        origin=span_of(SPRING, "x + v * dt"),
        blame="grows each pass",
        where="k * dt^2 / mass > 1",
        evidence={"physical": 1.0, "sensitivity": 0.62},
        volume=0.09,
        witnesses=212,
        values=(Value("x", "m", NOWHERE, -35.2719, -35.2719), Value("v", "m/s", NOWHERE, 410.25, 410.2500371)),
        traces=(TraceValues("x", "m", tuple(1.03**step * math.cos(step / 3) for step in range(120))),),
        minimised=Minimised(
            {"k": 800, "dt": 0.09, "steps": 100, "mass": 1}, {}, "k > 100, any steps", "rule", True, 9, 9
        ),
    )
    pole = finding(
        {"k": 10.0, "dt": 0.02, "steps": 10, "mass": 2},
        {"dt": needle},
        message="rate is infinite where dt = 0.02: division by zero",
        span=span_of(SPRING, "rate"),
        origin=span_of(SPRING, "1 / x"),
        calls=(span_of(SPRING, "pull(dt - 0.02)"),),
        blame="divides by 0",
        evidence={"physical": 1.0},
        volume=1e-6,
    )
    places = {name: span_of(SPRING, name, f"input {name}") for name in ("k", "dt", "steps", "mass")}
    inputs = [
        real("k", 1, 1000, "N/m", log=True, span=places["k"]),
        real("dt", 0, 0.1, "s", span=places["dt"]),
        count("steps", 10, 200, span=places["steps"]),
        choice("mass", 1, 2, 5, unit="kg", span=places["mass"]),
    ]
    rules = (
        RuleOutcome("abs(x) < 10", bounded, "fails", 388, 0),
        RuleOutcome("k > 0", span_of(SPRING, "require k > 0"), "held", 600),
    )
    title = "a mass on a spring, by explicit Euler"
    return report(
        inputs, cells, [unstable, pole], model="spring", title=title, path="spring.ap", source=SPRING, rules=rules
    )


def hostile():
    """Every text that a model's author controls tries to be markup."""
    base = root()
    words = {"message": HOSTILE, "blame": HOSTILE, "where": HOSTILE, "notes": (HOSTILE,)}
    found = replace(base.findings[0], **words, traces=(TraceValues(HOSTILE, "", (1.0, 2.0)),))
    return replace(
        base,
        title=HOSTILE,
        path=f"-{HOSTILE}.ap",
        source=ROOT.replace("/ 2", f"/ 2 # {HOSTILE}"),
        findings=(found,),
        accepted=(found,),
        cells=tuple(replace(each, reason=HOSTILE) for each in base.cells),
        rules=(replace(base.rules[0], text=HOSTILE, status="fails", finding=0),),
        complete=False,
        stop="program-failed",
        error=HOSTILE,
    )


def no_inputs():
    return report([], [cell("S", (0,))], [finding({}, {})])


def grid(columns, rows):
    """Many cells in bands of every label."""
    cells = [
        cell("PPTTUSPTX"[(i * i + j * j) // 300 % 9], x=(i, i + 1), y=(j, j + 1))
        for i in range(columns)
        for j in range(rows)
    ]
    return report([real("x", 0, columns), real("y", 0, rows)], cells)
