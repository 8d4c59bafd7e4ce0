"""The unit of `state x = 0`, which is that of its first `advance`.

That `advance` may read the state itself, directly or through other states and `let`s. So the statements that it
depends on are checked with the open states unknown, which agrees with every unit, until no more can be learnt.
"""

from collections.abc import Sequence

from aporia.frontends.ap.caches import ChunkMemo
from aporia.frontends.ap.semantics.statements import Mode, check_statement
from aporia.frontends.ap.semantics.values import UNKNOWN, Meaning, Type
from aporia.frontends.ap.syntax import tree
from aporia.records import record

# A longer chain of states, each learning its unit from a later one, needs an annotation.
_ROUNDS = 16

COUNTER = Type("number", whole=True, moves=True)


@record(slots=True, eq=False)
class _Excerpt:
    """The statements of a `Section` that some of its names depend on."""

    statements: "list[tree.Statement | _Excerpt]"
    needed: set[str]  # all that they read
    depends: tuple[str, ...]  # of that, what comes from outside the section


def infer_states(statements: Sequence[tree.Statement], globals_: dict[str, Meaning], mode: Mode) -> dict[str, Type]:
    """The type of an element of each state that starts from a bare constant; unknown if an error hides it."""
    definitions = [each for each in statements if isinstance(each, tree.Definition) and each.kind == "state"]
    states = {name.text for each in definitions if not each.units for name in each.names} - globals_.keys()
    if not states:
        return {}
    relevant = _slice(statements, set(states), states)
    inferred: dict[str, Type] = {}
    for _ in range(_ROUNDS):
        known = len(inferred)
        waiting, failed = _learn(relevant, dict(globals_), mode, inferred)
        if not waiting:
            break
        if len(inferred) == known:
            if failed:
                return inferred | dict.fromkeys(waiting, UNKNOWN)
            # Nothing gives these a unit. One that reads another open state may yet get one from it.
            alone = [name for name, reads in waiting.items() if not (reads & waiting.keys()) - {name}]
            inferred |= dict.fromkeys(alone or list(waiting)[:1], Type("number"))
    return inferred


def as_state(start: Type, inferred: Type) -> Type:
    if start.kind == "complex" and inferred.kind == "number":
        inferred = inferred._replace(kind="complex")
    return (inferred if start.bare else start)._replace(shape=start.shape, moves=start.kind != "unknown")


def _slice(statements: Sequence[tree.Statement], needed: set[str], states: set[str]) -> list[tree.Statement | _Excerpt]:
    """Also adds to `needed` all that they read."""
    kept: list[tree.Statement | _Excerpt] = []
    for statement in reversed(statements):
        if isinstance(statement, tree.Section):
            wanted = False
            if names := statement.names & needed:
                excerpt = _excerpt(statement, names)
                needed |= excerpt.needed
                kept.append(excerpt)
        elif isinstance(statement, tree.Definition):
            wanted = any(name.text in needed for name in statement.names)
        elif isinstance(statement, (tree.Assignment, tree.Broken)):
            wanted = statement.name is not None and not needed.isdisjoint(_keys(statement.name))
        elif isinstance(statement, tree.Advance):
            wanted = any(target.name.text in states for target in statement.targets)
        elif isinstance(statement, tree.Loop):
            wanted = statement.counter is not None and statement.counter.text in needed
        elif isinstance(statement, (tree.Function, tree.BlockFunction)):
            wanted = tree.function_key(statement.name.text) in needed
        else:
            wanted = False
        if wanted:
            needed.update(statement.depends)
            kept.append(statement)
    return kept[::-1]


@ChunkMemo
def _excerpt(section: tree.Section, names: frozenset[str]) -> _Excerpt:
    needed = set(names)
    statements = _slice([parsed.statement for _, parsed in section.statements], needed, set())
    return _Excerpt(statements, needed, tuple(key for key in section.depends if key in needed))


def _keys(name: tree.Name) -> tuple[str, str]:
    return name.text, tree.function_key(name.text)


def _learn(
    statements: list[tree.Statement | _Excerpt], scope: dict[str, Meaning], mode: Mode, inferred: dict[str, Type]
) -> tuple[dict[str, set[str]], bool]:
    """One round. Gives the states still open, with what their `advance`s read, and whether there was an error."""
    waiting: dict[str, set[str]] = {}
    starts: dict[str, Type] = {}
    failed = False
    for statement in statements:
        if isinstance(statement, (tree.Broken, tree.Assignment)):
            failed = True
            continue
        if isinstance(statement, _Excerpt):
            learnt, has_errors = _learnt_alone(statement, tuple(map(scope.get, statement.depends)), mode)
            scope |= learnt
            failed = failed or has_errors
            continue
        fragment = check_statement(statement, scope, mode)
        failed = failed or fragment.has_errors()
        if isinstance(statement, (tree.Function, tree.BlockFunction)):
            scope[tree.function_key(statement.name.text)] = fragment.meaning or UNKNOWN
        elif isinstance(statement, tree.Loop) and statement.counter:
            scope[statement.counter.text] = COUNTER
        elif isinstance(statement, tree.Definition):
            for name, own in zip(statement.names, fragment.types(len(statement.names)), strict=True):
                if own.bare and name.text not in inferred:
                    waiting[name.text], starts[name.text] = set(), own
                scope[name.text] = as_state(own, inferred.get(name.text, UNKNOWN)) if statement.kind == "state" else own
        elif isinstance(statement, tree.Advance):
            for target, own in zip(statement.targets, fragment.types(len(statement.targets)), strict=True):
                state = target.name.text
                if state in waiting and own.kind in ("number", "complex") and not own.bare:
                    inferred[state] = Type("number", own.unit)
                    scope[state] = as_state(starts[state], inferred[state])
                    del waiting[state]
                elif state in waiting:
                    waiting[state].update(statement.reads)
    return waiting, failed


@ChunkMemo
def _learnt_alone(
    excerpt: _Excerpt, meanings: tuple[Meaning | None, ...], mode: Mode
) -> tuple[dict[str, Meaning], bool]:
    """The scope after it, and whether it has an error. It holds no state, so none is learnt of or left open."""
    scope = {key: each for key, each in zip(excerpt.depends, meanings, strict=True) if each is not None}
    _, failed = _learn(excerpt.statements, scope, mode, {})
    return scope, failed
