"""Spares a contract's rules and checks the outputs that a function never wrote, as C may with a result pointer.

Such an output holds 0, and has a flag: a further number, which is 1 if it was written and 0 if not.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from aporia.ir import model as ir
from aporia.ir.builder import Builder, relocated
from aporia.ir.dataflow import Dataflow


def flag_of(name: str) -> str:
    return f"written({name})"


def without_flags(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("written(")]


def has_flags(model: ir.Model) -> bool:
    names = [each.name for each in (*model.outputs, *model.variables)]
    return names != without_flags(names)


def flag_columns(model: ir.Model) -> dict[int, int]:
    """By the index of each result that has a flag among the results, the index of that."""
    columns = {result.name: index for index, result in enumerate(model.results)}
    return {index: columns[flag_of(name)] for name, index in columns.items() if flag_of(name) in columns}


def sparing_unwritten(contract: ir.Model, flagged: Sequence[int]) -> ir.Model:
    """The outputs with these indices get flags, which become further outputs, in that order.

    The subject of a check that compares points has its flag among the results, for the check's judge to read.
    """
    if not flagged:
        return contract
    owners = [contract.outputs[index] for index in flagged]
    contract = _with_outputs(contract, {flag_of(owner.name): owner for owner in owners})
    flow, build = Dataflow(contract), Builder(contract.precision, contract.units)
    flags = {owner.register: flag for owner, flag in zip(owners, contract.outputs[-len(owners) :], strict=True)}
    is_unwritten = {owner: build("eq", flag.register, build.constant(0.0)) for owner, flag in flags.items()}

    def unwritten_in(registers: Iterable[ir.Register]) -> list[ir.Register]:
        return [is_unwritten[each] for each in sorted(flow.upstream(registers) & is_unwritten.keys())]

    def any_of(truths: Iterable[ir.Register]) -> ir.Register:
        return reduce(partial(build, "or"), truths)

    def require(rule: int, condition: ir.Register) -> ir.Register:
        build.require(rule, condition)
        return condition

    def write(each: ir.Instruction) -> None:
        if not isinstance(each, ir.Require | ir.Assume):
            build.block.append(each)
            return
        # Of `status == 0 and out > 0`, the first part still applies.
        parts = flow.demands(each.condition, True) if unwritten_in([each.condition]) else [(each.condition, True)]
        for part, outcome in parts:
            condition, unwritten = part if outcome else build("not", part), unwritten_in([part])
            if isinstance(each, ir.Assume):
                build.assume(any_of([condition, *unwritten]))
            elif unwritten:
                tested = build.arm(partial(require, each.rule, condition))
                build.branch(any_of(unwritten), ir.Arm((), build.constant(True)), tested)
            else:
                require(each.rule, condition)

    def spared(result: ir.Variable) -> ir.Variable:
        """What is computed from an unwritten output, such as `1 / out`, holds 0 as well."""
        unwritten = [] if result.kind == "output" else unwritten_in([result.register])
        if not unwritten:
            return result
        zero, value = ir.Arm((), build.constant(0.0)), ir.Arm((), result.register)
        return replace(result, register=build.branch(any_of(unwritten), zero, value, contract.units[result.register]))

    def flag_for(result: ir.Variable) -> ir.Variable:
        if result.kind == "output":
            return flags[result.register]
        zero, one = ir.Arm((), build.constant(0.0)), ir.Arm((), build.constant(1.0))
        value = build.branch(any_of(unwritten_in([result.register])), zero, one)
        return ir.Variable(flag_of(result.name), "let", value, result.span)

    build.rewrite(contract.body, write)
    changed = {each: spared(each) for each in contract.results}
    comparing = (each for each in contract.relations if each.kind not in ("accurate", "conserved"))
    subjects = dict.fromkeys(contract.results[each.subject] for each in comparing)
    added = [flag_for(each) for each in subjects if unwritten_in([each.register])]
    variables = [changed.get(each, each) for each in contract.variables]
    variables += [each for each in added if each.kind == "let"]
    results = [changed[each] for each in contract.results] + added
    return build.finish(contract, results=tuple(results), variables=tuple(variables))


def _with_outputs(contract: ir.Model, added: Mapping[str, ir.Variable]) -> ir.Model:
    """Each added output has its name, and the place of the variable given for it."""
    first = len(contract.inputs) + len(contract.outputs)

    def register(old: ir.Register) -> ir.Register:
        return old if old < first else old + len(added)

    def moved(variables: Iterable[ir.Variable]) -> tuple[ir.Variable, ...]:
        return tuple(replace(each, register=register(each.register)) for each in variables)

    outputs = (ir.Variable(name, "output", at, each.span) for at, (name, each) in enumerate(added.items(), first))
    return replace(
        contract,
        outputs=(*contract.outputs, *outputs),
        variables=moved(contract.variables),
        results=moved(contract.results),
        body=relocated(contract.body, register, lambda span: span),
        units=(*contract.units[:first], *[""] * len(added), *contract.units[first:]),
    )
