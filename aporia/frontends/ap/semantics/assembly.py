"""What can be settled only once every statement is read: relations, results, unused names, and the model itself."""

from typing import NamedTuple

from aporia.frontends.ap.semantics import declarations, units
from aporia.frontends.ap.semantics.builder import Builder
from aporia.frontends.ap.semantics.linking import link
from aporia.frontends.ap.semantics.names import Binding
from aporia.frontends.ap.semantics.values import Fragment
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.source.diagnostics import Diagnostic, Refusal, closest, error, misspelt
from aporia.source.spans import shifted


class Conclusion(NamedTuple):
    results: list[str]
    relations: tuple[ir.Relation, ...]


def conclude(builder: Builder) -> Conclusion:
    """Adds the last diagnostics to the builder's."""
    results = [binding for key, binding in builder.declared.items() if _is_result(builder, key, binding)]
    results.sort(key=lambda binding: binding.span)
    result_index = {binding.name: index for index, binding in enumerate(results)}
    relations = []
    for placed, fragment in builder.relations:
        try:
            relations.append(_relation(builder, placed, fragment, result_index))
        except Refusal as refusal:
            builder.diagnostics.append(refusal.diagnostic.shifted(placed.line))
    builder.diagnostics += _unused(builder)
    return Conclusion(list(result_index), tuple(filter(None, relations)))


def assemble(builder: Builder, conclusion: Conclusion) -> ir.Model:
    """Only for a text without errors."""
    header = builder.document.header
    assert header is not None and isinstance(header.statement, tree.Header)
    variables = {
        binding.name: ir.Variable(binding.name, binding.kind, binding.register, binding.span, binding.loop is not None)
        for binding in builder.declared.values()
        if binding.kind in ("let", "state", "output")
    }
    return ir.Model(
        name=header.statement.name.text,
        title=header.statement.title,
        precision=builder.precision,
        inputs=tuple(builder.inputs.values()),
        outputs=tuple(variable for variable in variables.values() if variable.kind == "output"),
        variables=tuple(variable for variable in variables.values() if variable.kind != "output"),
        results=tuple(variables[name] for name in conclusion.results),
        rules=tuple(builder.rules),
        relations=conclusion.relations,
        traces=tuple(ir.Trace(each.name, units.display(each.type.unit), each.span) for each in builder.traces.values()),
        body=link(builder.block, builder.declared),
        units=tuple(builder.units),
        span=shifted(header.statement.name.span, header.line),
    )


def _is_result(builder: Builder, key: str, binding: Binding) -> bool:
    if binding.kind == "let":
        wanted = binding.loop is None and (key in builder.judged or key not in builder.read)
    else:
        wanted = binding.kind in ("state", "output")
    return wanted and binding.type.kind != "truth"


def _relation(
    builder: Builder, placed: tree.Placed, fragment: Fragment, result_index: dict[str, int]
) -> ir.Relation | None:
    """None if an error elsewhere leaves nothing to check it against."""
    statement = placed.statement
    assert isinstance(statement, tree.Check)
    kind, name = declarations.relation_kind(statement), statement.subject
    subject = (builder.traces if kind == "conserved" else builder.declared).get(name.text)
    if subject is None:
        if any(isinstance(other.statement, tree.Broken) for other in builder.document.statements):
            return None
        message = f"`{name.text}` is not a trace"
        if name.text in builder.declared:
            raise Refusal(error("relation", f"{message}; add `watch {name.text}` inside the loop", name.span))
        raise Refusal(misspelt("relation", message, name.span, closest(name.text, builder.traces)))
    if not all(axis.text in builder.inputs for axis in statement.inputs):
        return None
    axes = [builder.declared[axis.text] for axis in statement.inputs]
    axis_units = [axis.type.unit for axis in axes]
    declarations.check_axes(statement, [builder.inputs[axis.name] for axis in axes], axis_units)
    return ir.Relation(
        kind=kind,
        subject=subject.register if kind == "conserved" else result_index[name.text],
        inputs=tuple(axis.register for axis in axes),
        parameters=declarations.relation_parameters(statement, fragment, subject.type, axis_units, builder.precision),
        text=statement.text,
        span=shifted(statement.place, placed.line),
        note=statement.note,
    )


def is_unused(builder: Builder, key: str) -> bool:
    """A computed number that nothing reads is not unused: it is what the model is for."""
    if key in builder.read:
        return False
    binding = builder.declared[key]
    if binding.kind == "let":
        return binding.loop is not None or binding.type.kind == "truth" or binding.type.constant is not None
    # An outside program is given every input.
    return binding.kind == "fn" or (binding.kind == "input" and not _has_outputs(builder))


def _has_outputs(builder: Builder) -> bool:
    return any(binding.kind == "output" for binding in builder.declared.values())


def _unused(builder: Builder) -> list[Diagnostic]:
    unused = [builder.declared[key] for key in builder.declared.keys() - builder.read if is_unused(builder, key)]
    return [Diagnostic("unused", "hint", f"`{binding.name}` is never used", binding.span) for binding in unused]
