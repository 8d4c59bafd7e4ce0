"""The unit of `state x = 0`, which is that of its first `advance`.

That `advance` may read the state itself, directly or through other states and `let`s. So the statements that it
depends on are checked with the open states unknown, which agrees with every unit, until no more can be learnt.
"""

from collections.abc import Sequence

from aporia.frontends.ap.semantics.statements import check_statement
from aporia.frontends.ap.semantics.values import NUMBER, UNKNOWN, Meaning, Type
from aporia.frontends.ap.syntax import tree
from aporia.ir.model import Precision

# A longer chain of states, each learning its unit from a later one, needs an annotation.
_ROUNDS = 16


def infer_states(
    statements: Sequence[tree.Statement], globals_: dict[str, Meaning], precision: Precision
) -> dict[str, Type]:
    """The type of each state that starts from a bare constant; unknown if an error hides it."""
    states = {
        each.name.text for each in statements if isinstance(each, tree.Definition) and _may_be_bare(each, globals_)
    }
    if not states:
        return {}
    relevant = _slice(statements, states)
    inferred: dict[str, Type] = {}
    for _ in range(_ROUNDS):
        known = len(inferred)
        waiting, failed = _learn(relevant, dict(globals_), precision, inferred)
        if not waiting:
            break
        if len(inferred) == known:
            if failed:
                return inferred | dict.fromkeys(waiting, UNKNOWN)
            # Nothing gives these a unit. One that reads another open state may yet get one from it.
            alone = [name for name, reads in waiting.items() if not (reads & waiting.keys()) - {name}]
            inferred |= dict.fromkeys(alone or list(waiting)[:1], NUMBER)
    return inferred


def _may_be_bare(definition: tree.Definition, globals_: dict[str, Meaning]) -> bool:
    return definition.kind == "state" and not definition.units and definition.name.text not in globals_


def _slice(statements: Sequence[tree.Statement], states: set[str]) -> list[tree.Statement]:
    needed = set(states)
    kept: list[tree.Statement] = []
    for statement in reversed(statements):
        if isinstance(statement, (tree.Definition, tree.Assignment, tree.Broken)):
            wanted = statement.name is not None and not needed.isdisjoint(_keys(statement.name))
        elif isinstance(statement, tree.Advance):
            wanted = statement.name.text in states
        else:
            wanted = isinstance(statement, tree.Function) and tree.function_key(statement.name.text) in needed
        if wanted:
            needed.update(statement.depends)
            kept.append(statement)
    return kept[::-1]


def _keys(name: tree.Name) -> tuple[str, str]:
    return name.text, tree.function_key(name.text)


def _learn(
    statements: list[tree.Statement], scope: dict[str, Meaning], precision: Precision, inferred: dict[str, Type]
) -> tuple[dict[str, set[str]], bool]:
    """One round. Gives the states still open, with what their `advance`s read, and whether there was an error."""
    waiting: dict[str, set[str]] = {}
    failed = False
    for statement in statements:
        if isinstance(statement, (tree.Broken, tree.Assignment)):
            failed = True
            continue
        fragment = check_statement(statement, scope, precision)
        failed = failed or fragment.has_errors()
        own = fragment.type
        if isinstance(statement, tree.Function):
            scope[tree.function_key(statement.name.text)] = fragment.callee or UNKNOWN
        elif isinstance(statement, tree.Definition):
            name = statement.name.text
            scope[name] = inferred.get(name, UNKNOWN) if own.bare else own
            if own.bare and name not in inferred:
                waiting[name] = set()
        elif isinstance(statement, tree.Advance) and (name := statement.name.text) in waiting:
            if own.kind == "number" and not own.bare:
                scope[name] = inferred[name] = Type("number", own.unit)
                del waiting[name]
            else:
                waiting[name].update(statement.reads)
    return waiting, failed
