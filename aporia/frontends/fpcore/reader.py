"""Reads FPCore, the format of FPBench and Herbie, into benchmarks whose expressions are nested tuples."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import pairwise

from aporia.ir.formats import FORMATS
from aporia.records import record

# Several times the largest published file of benchmarks, and read in about a second.
SIZE_LIMIT = 2_000_000
# Published benchmarks nest about 30 deep. Translation recurses, so this also keeps it inside Python's stack.
DEPTH_LIMIT = 150
# Turning digits into an integer takes quadratic time.
NUMBER_LENGTH_LIMIT = 2000


@record
class Quoted:
    """A quoted string. A plain `str` is a symbol or a number."""

    value: str


Node = str | Quoted | tuple["Node", ...]


class FPCoreError(ValueError):
    """The file is not FPCore, so none of it can be used."""


class Inexpressible(Exception):
    """One benchmark cannot become a model. The message is the reason."""


@record
class Benchmark:
    name: str  # its `:name`, else its identifier, else its line
    identifier: str  # by which later benchmarks may call it; may be empty
    arguments: Node
    properties: dict[str, Node]
    body: tuple[Node, ...]  # one expression, if it is well formed
    tokens: int


@record
class Argument:
    name: str
    sizes: tuple[str, ...]  # of a tensor: numerals, or names for them
    properties: dict[str, Node]


CONSTANTS = {
    "E": math.e,
    "LOG2E": 1.4426950408889634,
    "LOG10E": 0.4342944819032518,
    "LN2": 0.6931471805599453,
    "LN10": 2.302585092994046,
    "PI": math.pi,
    "PI_2": math.pi / 2,
    "PI_4": math.pi / 4,
    "M_1_PI": 0.3183098861837907,
    "M_2_PI": 0.6366197723675814,
    "M_2_SQRTPI": 1.1283791670955126,
    "SQRT2": math.sqrt(2),
    "SQRT1_2": math.sqrt(0.5),
    "INFINITY": math.inf,
    "NAN": math.nan,
}

INTEGER = "integer"
_PRECISIONS: dict[Node, str] = {
    **{"binary64": "f64", "binary32": "f32", "binary16": "f16", "bfloat16": "bf16", "integer": INTEGER},
    # The bits of the exponent, and of the whole number.
    **{("float", "11", "64"): "f64", ("float", "8", "32"): "f32", ("float", "5", "16"): "f16"},
    ("float", "8", "16"): "bf16",
}

_TOKEN = re.compile(r'\s+|;.*|(?P<token>[()\[\]]|"(?:[^"\\]|\\[\s\S])*+"|[^\s()\[\]";]+|")')
_CLOSERS = {"(": ")", "[": "]"}
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[-+]?0x([0-9a-f]+(\.[0-9a-f]*)?|\.[0-9a-f]+)(p[-+]?[0-9]+)?", re.IGNORECASE)
_RATIONAL = re.compile(r"[-+]?[0-9]+/[0-9]*[1-9][0-9]*")


def read(text: str) -> list[Benchmark]:
    if len(text) > SIZE_LIMIT:
        raise FPCoreError(f"the file has over {SIZE_LIMIT:,} characters; split it")
    benchmarks = []
    unclosed: list[tuple[str, int, list[Node]]] = []
    line, tokens = 1, 0
    for match in _TOKEN.finditer(text):
        token = match["token"]
        if token:
            tokens += 1
        if token in _CLOSERS:
            if len(unclosed) == DEPTH_LIMIT:
                raise FPCoreError(f"line {line}: brackets nest more than {DEPTH_LIMIT} deep")
            unclosed.append((token, line, []))
        elif token == '"':
            raise FPCoreError(f"line {line}: this string is never closed")
        elif token and not unclosed:
            raise FPCoreError(f"line {line}: expected (FPCore ...), not {token[:20]!r}")
        elif token in (")", "]"):
            opener, start, items = unclosed.pop()
            if token != _CLOSERS[opener]:
                raise FPCoreError(f"line {line}: '{token}' closes the '{opener}' of line {start}")
            if unclosed:
                unclosed[-1][2].append(tuple(items))
            else:
                benchmarks.append(_benchmark(items, start, tokens))
                tokens = 0
        elif token:
            unclosed[-1][2].append(Quoted(re.sub(r'\\(["\\])', r"\1", token[1:-1])) if token[0] == '"' else token)
        line += match[0].count("\n")
    if unclosed:
        raise FPCoreError(f"line {unclosed[-1][1]}: this '{unclosed[-1][0]}' is never closed")
    return benchmarks


def arguments_of(benchmark: Benchmark) -> list[Argument]:
    if not isinstance(benchmark.arguments, tuple):
        raise Inexpressible("it has no list of arguments")
    arguments = []
    for node in benchmark.arguments:
        items = node if isinstance(node, tuple) else (node,)
        properties, rest = split_properties(items[1:]) if items[:1] == ("!",) else ({}, items)
        words = [word for word in rest if isinstance(word, str)]
        if not words or len(words) < len(rest):
            raise Inexpressible(f"the argument {brief(node)} is malformed")
        arguments.append(Argument(words[0], tuple(words[1:]), properties))
    return arguments


def split_properties(items: tuple[Node, ...]) -> tuple[dict[str, Node], tuple[Node, ...]]:
    """The leading `:key value` pairs, and what follows them."""
    properties = {}
    start = 0
    while start + 1 < len(items) and isinstance(key := items[start], str) and key.startswith(":"):
        properties[key] = items[start + 1]
        start += 2
    return properties, items[start:]


def literal(node: Node) -> float | None:
    """The nearest binary64 number to a numeral; None for anything else."""
    match node:
        case str() if len(node) > NUMBER_LENGTH_LIMIT:
            raise Inexpressible(f"a number or name has over {NUMBER_LENGTH_LIMIT} characters")
        case str() if _DECIMAL.fullmatch(node):
            return float(node)
        case str() if _HEXADECIMAL.fullmatch(node) or _RATIONAL.fullmatch(node):
            try:
                return float(Fraction(node)) if "/" in node else float.fromhex(node)
            except OverflowError:
                return -math.inf if node[0] == "-" else math.inf
        case ("digits", str(mantissa), str(exponent), str(base)):
            if not re.fullmatch(r"[-+]?[0-9]{1,400} [-+]?[0-9]{1,4} [1-9][0-9]?", f"{mantissa} {exponent} {base}"):
                raise Inexpressible("`digits` takes a whole mantissa, an exponent under 10000 and a base under 100")
            try:
                return float(int(mantissa) * Fraction(int(base)) ** int(exponent))
            except OverflowError:
                return -math.inf if mantissa[0] == "-" else math.inf
    return None


def exact_literal(node: Node) -> Fraction | None:
    """A numeral's own value; None for anything else, and for one beyond binary64, which may take long to write out."""
    if (nearest := literal(node)) is None or math.isinf(nearest):
        return None
    match node:
        case ("digits", str(mantissa), str(exponent), str(base)):
            return int(mantissa) * Fraction(int(base)) ** int(exponent)
        case str() if nearest and not _HEXADECIMAL.fullmatch(node):
            return Fraction(node)
    return Fraction(nearest)


def show(node: Node) -> str:
    """A node as FPCore, on one line and in printable characters only."""
    if isinstance(node, tuple):
        return f"({' '.join(map(show, node))})"
    words = (node.value if isinstance(node, Quoted) else node).split()
    return "".join(character if character.isprintable() else "?" for character in " ".join(words))


def brief(node: Node) -> str:
    text = show(node)
    return text if len(text) <= 40 else f"{text[:37]}..."


def _benchmark(items: list[Node], line: int, tokens: int) -> Benchmark:
    if items[:1] != ["FPCore"]:
        raise FPCoreError(f"line {line}: expected (FPCore ...)")
    identifier = items[1] if len(items) > 1 and isinstance(items[1], str) else ""
    arguments, *rest = items[2 if identifier else 1 :] or [""]
    properties, body = split_properties(tuple(rest))
    name = show(properties.get(":name", identifier)) or f"benchmark at line {line}"
    return Benchmark(name, identifier, arguments, properties, body, tokens)


def precision_in(properties: Mapping[str, Node], outer: str) -> str:
    """A key of `FORMATS`, or `INTEGER`."""
    if (rounding := properties.get(":round", "nearestEven")) != "nearestEven":
        raise Inexpressible(f"it rounds {brief(rounding)}; a model rounds to nearest")
    if (written := properties.get(":precision")) is None:
        return outer
    if written not in _PRECISIONS:
        raise Inexpressible(f"it has the precision {brief(written)}; a model has binary64, 32, 16 or bfloat16")
    return _PRECISIONS[written]


def widest(benchmark: Benchmark, callees: Mapping[str, Benchmark | None]) -> str:
    """The narrowest format that holds every number of all those that the benchmark and its callees use."""
    used, seen, pending = {precision_in(benchmark.properties, "f64")}, set(), [benchmark]
    while pending:
        each = pending.pop()
        for items in _lists([(":precision", each.properties.get(":precision", "")), each.arguments, *each.body]):
            used.update(
                _PRECISIONS[value] for key, value in pairwise(items) if key == ":precision" and value in _PRECISIONS
            )
            if isinstance(name := items[0], str) and name not in seen and (callee := callees.get(name)):
                seen.add(name)
                pending.append(callee)
    formats = [FORMATS[name] for name in used - {INTEGER}] or [FORMATS["f64"]]
    bits, reach = max(format.bits for format in formats), max(format.max_exponent for format in formats)
    fitting = (name for name, format in FORMATS.items() if format.bits >= bits and format.max_exponent >= reach)
    return min(fitting, key=lambda name: FORMATS[name].bits)


def _lists(nodes: Iterable[Node]) -> Iterator[tuple[Node, ...]]:
    for node in nodes:
        if isinstance(node, tuple) and node:
            yield node
            yield from _lists(node)
