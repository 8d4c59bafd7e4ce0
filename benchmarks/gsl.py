"""Searches GSL's own, unedited source for inputs at which a special function is off by over 1e-3.

    uv run python benchmarks/gsl.py SOURCE LIBRARY [--budget N] [--only NAME...]

SOURCE is GSL's source after `./configure && make -C gsl`, and LIBRARY is the real `libgsl.so`. Each function gets the
same range and rule. A hit is a witness at which that library is off by over 1e-3 against mpmath.
"""

import argparse
import ctypes
import os
import re
import shlex
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import mpmath as mp

from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.analysis.targets import load_target
from aporia.frontends.functions import FunctionOptions, GivenRange
from aporia.garbage import collect_rarely
from aporia.source.sources import ModelError

LIMIT = 1e-3
RULE = f"check accurate(result, {LIMIT})"
# As after `gsl_set_error_handler_off()`: an error is reported by the value alone.
NO_HANDLER = "void gsl_error(const char *reason, const char *file, int line, int number) {}\n"


def scaled(airy, derivative, sign):
    return lambda x: airy(x, derivative) * (mp.exp(sign * 2 * x**1.5 / 3) if x > 0 else 1)


def spherical(bessel, order):
    return lambda x: mp.sqrt(mp.pi / (2 * x)) * bessel(order + 0.5, x)


def debye(n):
    return lambda x: n / x**n * mp.quad(lambda t: t**n / mp.expm1(t), [0, min(x, 10), min(x, 200)])


def transport(n):
    return lambda x: mp.quad(lambda t: t**n * mp.exp(t) / mp.expm1(t) ** 2, [0, min(x, 10), min(x, 200)])


# The 42 in which the published searches ATOMU and FPCC found such inputs.
KNOWN = {
    "Chi": mp.chi,
    "Ci": mp.ci,
    "airy_Ai": mp.airyai,
    "airy_Ai_deriv": lambda x: mp.airyai(x, 1),
    "airy_Ai_deriv_scaled": scaled(mp.airyai, 1, 1),
    "airy_Ai_scaled": scaled(mp.airyai, 0, 1),
    "airy_Bi": mp.airybi,
    "airy_Bi_deriv": lambda x: mp.airybi(x, 1),
    "airy_Bi_deriv_scaled": scaled(mp.airybi, 1, -1),
    "airy_Bi_scaled": scaled(mp.airybi, 0, -1),
    "bessel_J0": lambda x: mp.besselj(0, x),
    "bessel_J1": lambda x: mp.besselj(1, x),
    "bessel_Y0": lambda x: mp.bessely(0, x),
    "bessel_Y1": lambda x: mp.bessely(1, x),
    "bessel_j1": spherical(mp.besselj, 1),
    "bessel_j2": spherical(mp.besselj, 2),
    "bessel_y0": spherical(mp.bessely, 0),
    "bessel_y1": spherical(mp.bessely, 1),
    "bessel_y2": spherical(mp.bessely, 2),
    "clausen": lambda x: mp.clsin(2, x),
    "cos": mp.cos,
    "dilog": lambda x: mp.polylog(2, x),
    "eta": mp.altzeta,
    "expint_E1": mp.e1,
    "expint_E1_scaled": lambda x: mp.e1(x) * mp.exp(x),
    "expint_E2": lambda x: mp.expint(2, x),
    "expint_E2_scaled": lambda x: mp.expint(2, x) * mp.exp(x),
    "expint_Ei": mp.ei,
    "expint_Ei_scaled": lambda x: mp.ei(x) * mp.exp(-x),
    "lambert_W0": mp.lambertw,
    "lambert_Wm1": lambda x: mp.lambertw(x, -1 if x < 0 else 0),
    "legendre_P2": lambda x: (3 * x**2 - 1) / 2,
    "legendre_P3": lambda x: (5 * x**3 - 3 * x) / 2,
    "legendre_Q1": lambda x: x * mp.atanh(x) - 1,
    "lngamma": mp.loggamma,
    "lnsinh": lambda x: mp.log(mp.sinh(x)),
    "psi": mp.digamma,
    "psi_1": lambda x: mp.psi(1, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.psi(1, 1 - x),
    "sin": mp.sin,
    "sinc": mp.sincpi,
    "zeta": mp.zeta,
    "zetam1": lambda x: mp.zeta(x, 2) if x > 2 else mp.zeta(x) - 1,
}
# Further functions of one input.
OTHERS = {
    "bessel_j0": mp.sinc,
    **{f"bessel_I{n}": lambda x, n=n: mp.besseli(n, x) for n in (0, 1)},
    **{f"bessel_I{n}_scaled": lambda x, n=n: mp.besseli(n, x) * mp.exp(-abs(x)) for n in (0, 1)},
    **{f"bessel_K{n}": lambda x, n=n: mp.besselk(n, x) for n in (0, 1)},
    **{f"bessel_K{n}_scaled": lambda x, n=n: mp.besselk(n, x) * mp.exp(x) for n in (0, 1)},
    **{f"debye_{n}": debye(n) for n in range(1, 7)},
    **{f"transport_{n}": transport(n) for n in range(2, 6)},
    **{
        f"fermi_dirac_{name}": lambda x, j=j: -mp.polylog(j + 1, -mp.exp(x))
        for name, j in {"m1": -1, "1": 1, "2": 2, "mhalf": -0.5, "half": 0.5, "3half": 1.5}.items()
    },
    "fermi_dirac_0": lambda x: mp.log1p(mp.exp(x)),
    "Shi": mp.shi,
    "Si": mp.si,
    "atanint": lambda x: mp.polylog(2, 1j * x).imag,
    "dawson": lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-(x**2)) * mp.erfi(x),
    "erf": mp.erf,
    "erfc": mp.erfc,
    "erf_Q": lambda x: mp.ncdf(-x),
    "erf_Z": mp.npdf,
    "hazard": lambda x: mp.npdf(x) / mp.ncdf(-x),
    "log_erfc": lambda x: mp.log(mp.erfc(x)) if x > 1 else mp.log1p(-mp.erf(x)),
    "expm1": mp.expm1,
    "exprel": lambda x: mp.expm1(x) / x,
    "exprel_2": lambda x: mp.hyp1f1(1, 3, x),
    "gamma": mp.gamma,
    "gammainv": mp.rgamma,
    "legendre_Q0": mp.atanh,
    "lncosh": lambda x: mp.log1p(2 * mp.sinh(x / 2) ** 2),
    "log_1plusx": mp.log1p,
    "psi_1piy": lambda x: mp.digamma(1 + 1j * x),
    "expint_3": lambda x: mp.gammainc(mp.mpf(1) / 3, 0, x**3) / 3,
}


def is_off(library, name, x):
    """Whether the real library is off by over the limit there."""
    function = getattr(library, f"gsl_sf_{name}")
    function.restype = ctypes.c_double
    got = function(ctypes.c_double(x), 0)  # the second is the mode of those that take one
    try:
        with mp.workdps(80):
            exact = mp.re((KNOWN | OTHERS)[name](mp.mpf(x)))
    except (ValueError, ArithmeticError, mp.libmp.NoConvergence):
        return False
    return bool(mp.isfinite(got) and 1e-300 < abs(exact) < 1e300 and abs(got - exact) > LIMIT * abs(exact))


def seconds_used():
    """The processor's, the compiler's among them."""
    return sum(os.times()[:4])


class Run(NamedTuple):
    witnesses: list[float]  # of its findings of inaccuracy
    outcome: str  # what the report says of the rule, or why there is none
    loading: float  # seconds
    searching: float


def definition_of(name, source):
    """Its file, and the name of its parameter."""
    definition = re.compile(rf"^(double\s+)?gsl_sf_{name}\s*\((const )?double (\w+)", re.MULTILINE)
    for file in sorted(source.glob("specfunc/*.c")):
        if match := definition.search(file.read_text(errors="replace")):
            return file, match[3]
    raise SystemExit(f"{source} does not define gsl_sf_{name}")


def searched(name, given, cflags):
    file, parameter = definition_of(name, given.source)
    ranges = {parameter: GivenRange(-given.reach, given.reach)}
    arguments = {"mode": {"shown": 0}}
    options = FunctionOptions(ranges=ranges, arguments=arguments, rules=(RULE,), cflags=cflags, time=given.time)
    settings = Settings(budget=given.budget, seed=given.seed, prove=given.prove, minimise=False, time=given.time)
    start = seconds_used()
    try:
        loaded = load_target(f"{file}:gsl_sf_{name}", options)
    except ModelError as failure:
        return Run([], f"unusable: {failure}", seconds_used() - start, 0.0)
    middle = seconds_used()
    try:
        report = analyse(loaded, settings).report
    finally:
        loaded.real.close()
    found = [each.witness[parameter] for each in report.findings if each.code == "inaccurate"]
    outcome = f"not lifted: {report.c.reason}" if report.c.reason else f"{report.verdict}, {report.rules[0].status}"
    return Run(found, outcome, middle - start, seconds_used() - middle)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=lambda text: Path(text).resolve())
    parser.add_argument("library")
    parser.add_argument("--budget", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--prove", action="store_true")
    parser.add_argument("--time", type=float, default=120, help="seconds by the clock for each function")
    parser.add_argument("--reach", type=float, default=1e18, help="the range is [-REACH, REACH]")
    parser.add_argument("--only", nargs="+", default=[*KNOWN, *OTHERS], help="names, or `known` or `others`")
    given = parser.parse_args()
    names = [name for each in given.only for name in {"known": KNOWN, "others": OTHERS}.get(each, [each])]
    library, source = ctypes.CDLL(given.library), given.source
    library.gsl_set_error_handler_off()
    collect_rarely()  # as the command line does
    hits, seconds, witnesses, confirmed = set(), [], 0, 0
    with tempfile.TemporaryDirectory() as folder:
        (handler := Path(folder, "handler.c")).write_text(NO_HANDLER)
        shared = [*source.glob("sys/*.c"), *source.glob("complex/*.c"), *source.glob("poly/eval.c")]
        cflags = shlex.join([f"-I{source}", "-DHAVE_CONFIG_H", *map(str, [handler, *shared])])
        for name in names:
            run = searched(name, given, cflags)
            real = [x for x in run.witnesses if is_off(library, name, x)]
            hits |= {name} if real else set()
            witnesses, confirmed = witnesses + len(run.witnesses), confirmed + len(real)
            seconds.append(run.loading + run.searching)
            places = ", ".join(repr(x) if x in real else f"{x!r} (not confirmed)" for x in run.witnesses)
            print(f"{name:22} {run.loading:5.1f} + {run.searching:5.1f} s  {run.outcome}  {places}", flush=True)
    print(f"hits: {len(hits & KNOWN.keys())} of the {len(KNOWN)} known, and {sorted(hits - KNOWN.keys())}")
    print(f"witnesses confirmed: {confirmed} of {witnesses}; median: {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
