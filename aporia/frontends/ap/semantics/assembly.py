"""What can be settled only once every statement is read: relations, results, unused names, and the model itself."""

from dataclasses import replace
from itertools import chain, filterfalse, product
from typing import NamedTuple

from aporia.frontends.ap.semantics import declarations
from aporia.frontends.ap.semantics.builder import Builder
from aporia.frontends.ap.semantics.linking import Linker
from aporia.frontends.ap.semantics.names import Binding
from aporia.frontends.ap.semantics.values import Fragment
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.ir.elements import element_names, elements_of
from aporia.ir.gradients import with_derivatives
from aporia.ir.limits import INPUT_LIMIT
from aporia.source.diagnostics import Diagnostic, Refusal, closest, error, misspelt
from aporia.source.spans import shifted


class Check(NamedTuple):
    """It stands for a relation on each element of its subject, along each of its axes."""

    relation: ir.Relation | ir.Gradient  # with no subject or inputs yet
    subject: Binding
    axes: list[list[str]]


def conclude(builder: Builder) -> list[Check]:
    """Adds the last diagnostics to the builder's."""
    checks = []
    for placed, fragment in builder.relations:
        try:
            checks.append(_check(builder, placed, fragment))
        except Refusal as refusal:
            builder.diagnostics.append(refusal.diagnostic.shifted(placed.line))
    builder.diagnostics += _unused(builder)
    return list(filter(None, checks))


def assemble(builder: Builder, checks: list[Check]) -> ir.Model:
    """Only for a model without errors."""
    header, declared = builder.document.header, builder.declared
    assert header is not None and isinstance(header.statement, tree.Header)
    linker = Linker(builder.mode.precision, declared)
    for binding in declared.values():
        if binding.kind in ("input", "output"):
            linker.declare(binding)
    linker.link(builder.block)
    inputs = [
        replace(spec, name=name, element=element)
        for spec in builder.inputs.values()
        for name, element in elements_of(
            spec.name, declared[spec.name].type.shape, declared[spec.name].type.kind == "complex"
        )
    ]
    judged = sorted(
        (each for key, each in declared.items() if _is_result(builder, key, each)), key=lambda each: each.span
    )
    results: dict[str, ir.Variable] = {}
    for binding in (*judged, *builder.subjects.values()):
        results |= {each.name: each for each in linker.elements[binding] if each.name not in results}
    input_at, result_at = _places([spec.name for spec in inputs]), _places(list(results))
    trace_at = _places([trace.name for trace in linker.traces])
    relations = [
        replace(
            relation,
            subject=(trace_at if relation.kind == "conserved" else result_at)[name],
            inputs=tuple(input_at[axis] for axis in along),
        )
        for relation, subject, axes in checks
        if isinstance(relation, ir.Relation)
        for name in _names_in(subject)
        for along in product(*axes)
    ]
    real_inputs = [spec.name for spec in inputs if spec.kind == "real"]
    gradients = [
        replace(
            claim,
            results=tuple(result_at[name] for name in _names_in(subject)),
            inputs=tuple(input_at[name] for name in dict.fromkeys(chain(*axes) if axes else real_inputs)),
        )
        for claim, subject, axes in checks
        if isinstance(claim, ir.Gradient)
    ]
    model = ir.Model(
        name=header.statement.name.text,
        title=header.statement.title,
        precision=builder.mode.precision,
        inputs=tuple(inputs),
        outputs=tuple(
            each for binding in declared.values() if binding.kind == "output" for each in linker.elements[binding]
        ),
        variables=tuple(linker.variables),
        results=tuple(results.values()),
        rules=tuple(linker.rules),
        relations=tuple(relations),
        traces=tuple(linker.traces),
        body=linker.build.body(),
        units=tuple(linker.build.units),
        span=shifted(header.statement.name.span, header.line),
        errors=tuple(linker.errors),
        gradients=tuple(gradients),
    )
    # What supplies the outputs is not known yet.
    return model if model.outputs else with_derivatives(model)


def _names_in(binding: Binding) -> list[str]:
    return element_names(binding.name, binding.type.shape, binding.type.kind == "complex")


def _places(names: list[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(names)}


def _is_result(builder: Builder, key: str, binding: Binding) -> bool:
    if binding.kind == "let":
        wanted = binding.loop is None and (key in builder.judged or key not in builder.read)
    else:
        wanted = binding.kind in ("state", "output")
    return wanted and binding.type.kind != "truth"


def _check(builder: Builder, placed: tree.Placed, fragment: Fragment) -> Check | None:
    """None if an error elsewhere leaves nothing to check it against."""
    statement = placed.statement
    assert isinstance(statement, tree.Check)
    kind, name = declarations.relation_kind(statement), statement.subject
    table = builder.traces if kind == "conserved" else builder.subjects if statement.formula else builder.declared
    subject = table.get(name.text)
    if subject is None:
        if any(isinstance(other.statement, tree.Broken) for other in builder.document.statements):
            return None
        if statement.formula:
            raise Refusal(error("relation", "`conserved` needs a loop, at whose passes to compare", name.span))
        message = f"`{name.text}` is not a trace"
        if name.text in builder.declared:
            raise Refusal(error("relation", f"{message}; add `watch {name.text}` inside the loop", name.span))
        raise Refusal(misspelt("relation", message, name.span, closest(name.text, builder.traces)))
    if subject.type.kind == "complex" and kind in ("monotone_up", "monotone_down", "scales_as"):
        note = f"check a real number made of it, such as `abs({name.text})`"
        raise Refusal(error("relation", f"`{kind}` needs a real number, and this is complex", name.span, note=note))
    axes = [target.name.text for target in statement.inputs]
    if not all(axis in builder.inputs for axis in axes) or not all(fragment.axes):
        return None
    if subject.type.size * max(map(len, fragment.axes), default=1) > INPUT_LIMIT:
        message = f"a `check` may relate at most {INPUT_LIMIT:,} pairs of elements"
        raise Refusal(error("limit", message, statement.place))
    axis_units = [builder.declared[axis].type.unit for axis in axes]
    declarations.check_axes(statement, fragment.axes, [builder.inputs[axis] for axis in axes], axis_units)
    parameters = declarations.relation_parameters(statement, fragment, subject.type, axis_units, builder.mode.precision)
    span = shifted(statement.place, placed.line)
    if kind == "differentiable":
        return Check(ir.Gradient((), (), statement.text, span, statement.note), subject, fragment.axes)
    return Check(ir.Relation(kind, 0, (), parameters, statement.text, span, statement.note), subject, fragment.axes)


def is_unused(builder: Builder, key: str) -> bool:
    binding = builder.declared[key]
    if key in builder.read or builder.document.is_library:
        return False
    if binding.kind == "let":
        return binding.is_idle
    if binding.kind == "fn":  # it may have been passed as an argument
        return binding.name not in builder.read or binding.name in builder.declared
    # An outside program is given every input.
    return binding.kind == "input" and not _has_outputs(builder)


def _has_outputs(builder: Builder) -> bool:
    return any(binding.kind == "output" for binding in builder.declared.values())


def _unused(builder: Builder) -> list[Diagnostic]:
    unread = list(filterfalse(builder.read.__contains__, builder.declared))
    unused = [builder.declared[key] for key in unread if is_unused(builder, key)]
    return [Diagnostic("unused", "hint", f"`{binding.name}` is never used", binding.span) for binding in unused]
