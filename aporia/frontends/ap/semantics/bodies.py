"""Lowers the body of a `fn`, once for each call."""

from collections.abc import Sequence

from aporia.frontends.ap.semantics import actions
from aporia.frontends.ap.semantics.emitter import Emitter, PastLimit, counted
from aporia.frontends.ap.semantics.values import Home, Type, Value, unknown
from aporia.frontends.ap.syntax import tree
from aporia.ir.limits import BLOCK_LIMIT, SIZE_LIMIT
from aporia.source.diagnostics import Refusal, error, wrapping

# Of the limit on size, the share that one loop may take by being written out.
_WRITTEN_OUT = 0.5


def lower_body(emitter: Emitter, definition: tree.Function | tree.BlockFunction) -> Value:
    """The emitter's frame is the call's own, with the parameters bound."""
    if isinstance(definition, tree.Function):
        return emitter.lower(definition.value)
    home, body = emitter.frame.home, definition.body
    last = body[-1] if body and isinstance(body[-1].statement, tree.Return) else None
    if not _run(emitter, body[:-1] if last else body, home):
        return unknown(definition)
    if last is None:
        emitter.frame.home = home
        if not any(isinstance(inner.statement, (tree.Return, tree.Broken)) for inner in tree.within(body)):
            emitter.report(error("misplaced", "the body of a `fn` must end with `return`", definition.name.span))
        return unknown(definition)
    assert isinstance(last.statement, tree.Return)
    emitter.frame.home = Home(home.file, home.line + last.line)
    return emitter.lower(last.statement.value)


def _run(emitter: Emitter, body: Sequence[tree.Inner], home: Home) -> bool:
    """False if an error ended it. A call stops at its first, as the rest would only follow from that."""
    problems = len(emitter.fragment.problems)
    for inner in body:
        emitter.frame.home = Home(home.file, home.line + inner.line)
        statement = inner.statement
        try:
            match statement:
                case tree.Definition():
                    _define(emitter, statement)
                case tree.Advance():
                    _advance(emitter, statement)
                case tree.Rule(kind="require"):
                    actions.demand(emitter, statement)
                case tree.Loop():
                    _loop(emitter, statement, inner, home)
                case _:
                    _refuse(emitter, statement)
        except Refusal as refusal:
            emitter.report(refusal.diagnostic)
            for name in statement.names if isinstance(statement, tree.Definition) else ():
                emitter.frame.names[name.text] = unknown(name)
                emitter.frame.states.add(name.text)
        if emitter.expands_calls and not emitter.trials and emitter.has_failed(problems):
            return False
    return True


def _refuse(emitter: Emitter, statement: tree.Statement) -> None:
    frame = emitter.frame
    if isinstance(statement, (tree.Broken, tree.Assignment)):
        name = statement.name
        keyword = "advance" if name and name.text in frame.states else "let"
        if name and name.text not in frame.names:
            frame.names[name.text] = unknown(name)
            frame.states.add(name.text)
        if name and isinstance(statement, tree.Assignment):
            fix = wrapping(f"add `{keyword}`", name.span, f"{keyword} ", "")
            raise Refusal(error("spelling", f"this needs `{keyword}` before it", name.span, fix))
    elif isinstance(statement, tree.Return):
        note = "to choose between values, write `return if condition then a else b`"
        raise Refusal(error("misplaced", "`return` must be the last statement of its `fn`", statement.span, note=note))
    else:
        message = "a `fn` may hold only `let`, `state`, `loop`, `advance`, `require` and `return`"
        raise Refusal(error("misplaced", message, statement.span))


def _require_new(emitter: Emitter, name: tree.Name) -> None:
    if name.text in emitter.frame.names:
        raise Refusal(error("duplicate-name", f"`{name.text}` is declared twice in this `fn`", name.span))


def _define(emitter: Emitter, statement: tree.Definition) -> None:
    for name, value in zip(statement.names, actions.define(emitter, statement), strict=True):
        _require_new(emitter, name)
        if statement.kind == "state":
            emitter.frame.states.add(name.text)
            if not emitter.expands_calls:  # its unit and its shape may come from the arguments
                value = unknown(name)
        emitter.bind(name, "let", actions.held(emitter, value))


def _advance(emitter: Emitter, statement: tree.Advance) -> None:
    for target in statement.targets:
        if emitter.is_visible(target.name.text) and target.name.text not in emitter.frame.states:
            message = f"a `fn` can advance only its own states, and `{target.name.text}` is not one"
            raise Refusal(error("misplaced", message, target.name.span))
    actions.advance(emitter, statement)


def _loop(emitter: Emitter, statement: tree.Loop, inner: tree.Inner, home: Home) -> None:
    frame, build, mark = emitter.frame, emitter.build, emitter.mark()
    count, counter = actions.passes(emitter, statement), statement.counter
    if counter:
        _require_new(emitter, counter)
    if counter and (passes := _passes_to_write_out(statement, inner.body, count.type.constant)) is not None:
        emitter.forget(mark)
        problems = len(emitter.fragment.problems)
        for at in emitter.sample(range(passes)):
            _pass(emitter, inner, home, Value((), counted(at), counter))
            if emitter.has_failed(problems):
                break
        return
    if build.loop_depth >= BLOCK_LIMIT:
        raise PastLimit(f"loops may nest at most {BLOCK_LIMIT} deep")
    advances = [each.statement for each in tree.within(inner.body) if isinstance(each.statement, tree.Advance)]
    names = {target.name.text: target.name for each in advances for target in each.targets}
    changed = [name for name in names if name in frame.states and not any(map(emitter.moves, frame.names[name].slots))]
    _infer_units(emitter, inner, home, changed)
    own: list[int] = []
    for name in changed:
        state = actions.held(emitter, frame.names[name].at(statement), always=True)
        emitter.bind(tree.Name(statement.span, name), "state", state)
        own += state.slots
    number = None
    if counter:
        number = Value((emitter.at(counter).copy(build.literal(-1.0)),), Type("number", whole=True), counter)
        own += number.slots
        if not emitter.expands_calls:  # a call may yet write the loop out, and make it a constant
            number = unknown(counter)
    emitter.moving.update(own)
    with build.nested(is_loop=True) as body:
        emitter.fragment.loop_depth = max(emitter.fragment.loop_depth, build.loop_depth)
        if counter and number:
            emitter.at(counter).advance(number.slot, build("add", number.slot, build.literal(1.0)))
        until = _pass(emitter, inner, home, number)
    emitter.moving.difference_update(own)
    emitter.at(statement).loop(count.slot, body, until)


def _pass(emitter: Emitter, inner: tree.Inner, home: Home, number: Value | None) -> int | None:
    """Gives the slot of `until`. The names that it declares end with it."""
    frame, statement = emitter.frame, inner.statement
    assert isinstance(statement, tree.Loop)
    outer = set(frame.names)
    if statement.counter and number:
        frame.names[statement.counter.text] = number
    is_whole = _run(emitter, inner.body, home)
    frame.home, until = Home(home.file, home.line + inner.line), None
    try:
        if statement.until and is_whole:
            until = actions.single(emitter, statement.until.condition, "truth", "the condition of `until`").slot
    except Refusal as refusal:
        emitter.report(refusal.diagnostic)
    frame.names = {name: value for name, value in frame.names.items() if name in outer}
    frame.states &= outer
    return until


def _infer_units(emitter: Emitter, inner: tree.Inner, home: Home, states: list[str]) -> None:
    """A state that starts from a bare constant takes the unit of its first `advance` that has one."""
    frame = emitter.frame
    types = {name: frame.names[name].type.varying for name in states}
    while waiting := [name for name, own in types.items() if own.bare]:
        before = frame.names
        open_ = {name: Type("unknown", shape=own.shape) if own.bare else own for name, own in types.items()}
        frame.names = before | {name: before[name]._replace(type=own) for name, own in open_.items()}
        with emitter.trial():
            _pass(emitter, inner, home, Value((0,), Type("number", whole=True), inner.statement))
        learnt = {name: frame.names[name].type for name in waiting if frame.names[name].type.kind == "number"}
        learnt = {name: own._replace(kind=types[name].kind) for name, own in learnt.items()}
        frame.names = before
        types |= learnt or {waiting[0]: types[waiting[0]]._replace(bare=False)}
    frame.names |= {name: frame.names[name]._replace(type=own) for name, own in types.items()}


def _passes_to_write_out(loop: tree.Loop, body: tuple[tree.Inner, ...], count: float | None) -> int | None:
    """A loop whose counter picks elements is written out, so that its indices are constants."""
    if loop.counter is None or loop.until or count is None:
        return None
    statements = [inner.statement for inner in tree.within(body)]
    if not count * sum(statement.size for statement in statements) <= _WRITTEN_OUT * SIZE_LIMIT:
        return None
    derived = {loop.counter.text}
    for statement in statements:
        for node in tree.walk(statement):
            indices = [part for index in _indices(node) for part in tree.walk(index)]
            if any(isinstance(part, tree.Name) and part.text in derived for part in indices):
                return int(max(count, 0))
        if isinstance(statement, tree.Definition) and not derived.isdisjoint(statement.reads):
            derived.update(name.text for name in statement.names)
        if isinstance(statement, tree.Loop) and statement.counter and not derived.isdisjoint(statement.reads):
            derived.add(statement.counter.text)
    return None


def _indices(node: tree.Node) -> Sequence[tree.Node]:
    match node:
        case tree.Index() | tree.Target():
            return node.indices
        case tree.WithUnit() if node.index:
            return (node.index,)
        case tree.Range():
            return node.first, node.last
    return ()
