"""Makes arrays, and reduces one to a single value."""

from collections.abc import Sequence
from math import prod

from aporia.frontends.ap.semantics import unit_rules
from aporia.frontends.ap.semantics.complexes import both_parts
from aporia.frontends.ap.semantics.emitter import Emitter, counted
from aporia.frontends.ap.semantics.indexing import part, require_size, run_of
from aporia.frontends.ap.semantics.operations import require_kind, shape_error, shape_text
from aporia.frontends.ap.semantics.values import TRUTH, Value, of_parts, unknown
from aporia.frontends.ap.syntax import tree
from aporia.source.diagnostics import Refusal, error

# The operation that each repeats, and its value for no elements.
FOLDS: dict[str, tuple[str, float | bool | None]] = {
    **{"sum": ("add", 0.0), "prod": ("mul", 1.0), "min": ("min", None), "max": ("max", None)},
    **{"all": ("and", True), "any": ("or", False)},
}

# A value of each variable of a comprehension.
Row = tuple[int | Value, ...]


def literal(emitter: Emitter, node: tree.Array) -> Value:
    return _stacked(emitter, [emitter.lower(element) for element in node.elements], len(node.elements), node)


def counting(emitter: Emitter, node: tree.Range) -> Value:
    run = run_of(emitter, node)
    if run is None:
        return unknown(node)
    emitter.spend(len(run))
    return _stacked(emitter, [emitter.count(number, node) for number in run], len(run), node)


def comprehension(emitter: Emitter, node: tree.Comprehension) -> Value:
    rows: Sequence[Row] | None = [()]
    for depth, clause in enumerate(node.clauses):
        rows = None if rows is None else _extended(emitter, node.clauses[:depth], clause, rows)
    if not rows:
        with emitter.naming((clause.name.text, unknown(clause)) for clause in node.clauses):
            for each in (node.element, *node.clauses):
                emitter.skip(each)
        return unknown(node) if rows is None else _stacked(emitter, [], 0, node)
    values = _elements(emitter, node, emitter.sample(rows))
    is_table = all(value.type.constant is not None or value.type.elements for value in values)
    if is_table and emitter.needs_constants and len(values) < len(rows):
        values = _elements(emitter, node, rows)
    return _stacked(emitter, values, len(rows), node)


def rows_of(array: Value) -> list[Value]:
    shape = array.type.shape[1:]
    size = prod(shape)
    return [part(array, range(at * size, (at + 1) * size), shape, array.node) for at in range(array.type.shape[0])]


def fold(emitter: Emitter, name: str, array: Value, node: tree.Node) -> Value:
    """Over all elements, from the first to the last."""
    operator, empty = FOLDS[name]
    if not array.slots:
        if empty is None:
            raise Refusal(error("shape", f"an empty array has no `{name}`", array.node.span))
        if isinstance(empty, bool):
            return Value((emitter.at(node).literal(empty),), TRUTH, node)
        return emitter.constant(empty, node)
    if array.type.kind != "complex" or name not in ("sum", "prod"):
        require_kind(array, "truth" if isinstance(empty, bool) else "number")
    if not array.type.shape:
        return array.at(node)
    everything = range(prod(array.type.shape))
    # The unit of a product depends on every factor.
    first, *others = everything if array.type.elements or name == "prod" else emitter.sample(everything)
    emitter.spend(len(others))
    total, problems = part(array, [first], (), array.node), len(emitter.fragment.problems)
    for at in others:
        total = emitter.apply(operator, node, total, part(array, [at], (), array.node))
        if len(emitter.fragment.problems) > problems:
            break
    return total.at(node)


def measure(emitter: Emitter, name: str, array: Value, node: tree.Node) -> Value:
    """`len` or `ndim`."""
    shape = array.type.shape
    if array.type.kind == "unknown" and not shape:
        return unknown(node)
    if name == "len" and not shape:
        raise Refusal(error("shape", "`len` needs an array, not a single value", array.node.span))
    return emitter.count(shape[0] if name == "len" else len(shape), node)


def _extended(
    emitter: Emitter, earlier: Sequence[tree.Clause], clause: tree.Clause, rows: Sequence[Row]
) -> list[Row] | None:
    """None if an error hides them."""
    longer: list[Row] = []
    for row in rows:
        with emitter.naming(_named(earlier, row)):
            items = _items(emitter, clause.source)
        if items is None:
            return None
        longer += [(*row, item) for item in items]
        require_size(len(longer), clause)
    if clause.condition is None:
        return longer
    kept = []
    for row in longer:
        mark = emitter.mark()
        with emitter.naming(_named([*earlier, clause], row)):
            test = emitter.lower(clause.condition)
        emitter.forget(mark)
        require_kind(test, "truth")
        if test.type.kind == "unknown" or not emitter.expands_calls:
            return None
        if test.type.constant is None:
            note = "to leave elements out of a sum, write `if condition then x else 0`"
            raise Refusal(
                error("not-constant", "this fixes a shape, so it must be constant", test.node.span, note=note)
            )
        if test.type.constant:
            kept.append(row)
    return kept


def _items(emitter: Emitter, source: tree.Node) -> Sequence[int | Value] | None:
    if isinstance(source, tree.Range):
        return run_of(emitter, source)
    array = emitter.lower(source)
    if array.type.shape:
        return rows_of(array)
    if array.type.kind == "unknown":
        return None
    raise Refusal(error("shape", f"`for` needs a run such as `0..n` or an array, not {shape_text(())}", source.span))


def _named(clauses: Sequence[tree.Clause], row: Row) -> list[tuple[str, Value]]:
    """A counter has no slot: each read of it is a literal."""
    named = []
    for clause, item in zip(clauses, row, strict=True):
        value = Value((), counted(item), clause) if isinstance(item, int) else item
        if value.type.whole and value.type.constant is not None:
            value = value._replace(type=value.type._replace(counted=True))
        named.append((clause.name.text, value))
    return named


def _elements(emitter: Emitter, node: tree.Comprehension, rows: Sequence[Row]) -> list[Value]:
    values, fragment, size = [], emitter.fragment, 0
    faults = len(fragment.problems), len(fragment.unresolved)
    for row in rows:
        with emitter.naming(_named(node.clauses, row)):
            values.append(emitter.lower(node.element))
        require_size(size := size + len(values[-1].slots), node)
        if len(fragment.unresolved) > faults[1] or emitter.has_failed(faults[0]):
            break
    return values


def _stacked(emitter: Emitter, values: list[Value], length: int, node: tree.Node) -> Value:
    """There may be fewer values than `length` in a sketch, and after an error."""
    known = [value for value in values if value.type.kind != "unknown"]
    if any(value.type.kind == "complex" for value in known):
        columns = zip(*[both_parts(emitter, value) for value in values], strict=True)
        real, imag = (_stacked(emitter, list(column), length, node) for column in columns)
        return of_parts(real, imag, node)
    kind = "truth" if known and known[0].type.kind == "truth" else "number"
    for value in known:
        require_kind(value, kind)
        if value.type.shape != known[0].type.shape:
            raise shape_error("put {} and {} in one array", node.span, known[0], value)
    shape = (length, *(known or values)[0].type.shape) if values else (0,)
    own = TRUTH if kind == "truth" else unit_rules.common("put {} and {} in one array", node.span, *values)
    own = own._replace(shape=shape, whole=len(values) == length and all(value.type.whole for value in values))
    require_size(own.size, node)
    if len(values) < length or len(known) < len(values):
        return Value((0,) * own.size, own, node)
    constants = [value.type.elements if value.type.shape else (value.type.constant,) for value in values]
    if all(each and each[0] is not None for each in constants):
        own = own._replace(elements=tuple(number for each in constants for number in each or () if number is not None))
    return Value([slot for value in values for slot in value.slots], own, node)
