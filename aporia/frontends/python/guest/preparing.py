"""Turns the plain values of one point into a function's arguments, by the steps that `fitting` has written."""

import ast
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

from .arguments import unpacked
from .failure import Failure
from .lifting.instructions import NotLifted
from .lifting.staging import Staging
from .lifting.values import InUnit
from .quantities import converter
from .results import units_of
from .steps import Preparation, UnitFacts, variable_of
from .subjects import Subject

Take = Callable[[str, Any], Any]


class Preparer:
    """`subject` gives the names that the steps and the `set` expressions may use."""

    def __init__(self, subject: Subject, arguments: Mapping[str, Any], preparation: Preparation) -> None:
        self._preparation = preparation
        self._expressions = {name: each["code"] for name, each in arguments.items() if each.get("is_expression")}
        self.constants = {name: unpacked(each) for name, each in arguments.items() if name not in self._expressions}
        self._names = subject.names() if self._expressions or preparation["steps"] else {}
        self._is_plain = not (arguments or preparation["steps"] or preparation["made"] or preparation["seeding"])
        self._imported: dict[str, Any] = {}
        for statement in preparation["imports"]:
            exec(statement, self._imported)

    def arguments(self, values: Mapping[str, Any], take: Take = lambda _, value: value) -> dict[str, Any]:
        """For a real call. `take` is given each input once that has its form, and gives what is to stand for it."""
        if self._is_plain:
            return {name: take(name, value) for name, value in values.items() if "." not in name}
        return self._passed(values, self.after_steps(values, take))

    def after_steps(self, values: Mapping[str, Any], take: Take = lambda _, value: value) -> dict[str, Any]:
        """The variables."""
        variables, inputs = self.variables(values), {variable_of(name): name for name in values}
        targets = [step.partition(" = ")[0] for step in self._preparation["steps"]]
        variables |= {each: take(name, variables[each]) for each, name in inputs.items() if each not in targets}
        for target, step in zip(targets, self._preparation["steps"], strict=True):
            exec(_compiled(step, "exec"), self._names, variables)
            if target in inputs:
                variables[target] = take(inputs.pop(target), variables[target])
        return variables

    def staging(self, units: Mapping[str, UnitFacts]) -> Staging:
        """For the lifter. `units` are those of the declared outputs."""

        def converted(results: Mapping[str, Any], call: Callable[..., Any]) -> Mapping[str, Any]:
            quantities = {name: each for name, each in results.items() if isinstance(each, InUnit)}
            try:
                wanted = units_of(list(results), units) if quantities else {}
                converters = {name: converter(each.sample, wanted[name], name) for name, each in quantities.items()}
            except Failure as failure:
                raise NotLifted(f"it {failure}") from None
            return {**results, **{name: call(converters[name], each.magnitude) for name, each in quantities.items()}}

        returns_complex = bool(units) and all(name.endswith((".real", ".imag")) for name in units)
        return Staging(self._lifted_arguments, converted, self._preparation["is_column"], returns_complex)

    def _lifted_arguments(
        self, values: Mapping[str, Any], call: Callable[..., Any], share: Callable[[Any], Any]
    ) -> dict[str, Any]:
        """The lifter's `call` runs whatever has an input in it.

        `share` is given a second copy of each fixed value. What the two have in common outlives a call.
        """
        variables = self.variables(values)
        share([eval(_compiled(code, "eval"), self._names) for code in self._expressions.values()])
        varying = set(map(variable_of, values))

        def evaluate(node: ast.expr) -> Any:
            if isinstance(node, ast.Name) and node.id in variables:
                return variables[node.id]
            if isinstance(node, ast.NamedExpr):
                variables[node.target.id] = evaluate(node.value)
                varying.add(node.target.id)
                return variables[node.target.id]
            if not any(isinstance(each, ast.Name) and each.id in varying for each in ast.walk(node)):
                code = compile(ast.Expression(node), _FILE, "eval")
                share(eval(code, self._names, variables))
                return eval(code, self._names, variables)
            if isinstance(node, ast.Dict):
                return dict(zip(map(evaluate, filter(None, node.keys)), map(evaluate, node.values), strict=True))
            if isinstance(node, (ast.List, ast.Tuple)):
                return (list if isinstance(node, ast.List) else tuple)(map(evaluate, node.elts))
            if isinstance(node, ast.Attribute):
                return call(getattr, evaluate(node.value), node.attr)
            if isinstance(node, ast.Subscript):
                return evaluate(node.value)[evaluate(node.slice)]
            assert isinstance(node, ast.Call)
            keywords = {each.arg or "": evaluate(each.value) for each in node.keywords}
            return call(evaluate(node.func), *map(evaluate, node.args), **keywords)

        for step in self._preparation["steps"]:
            (statement,) = ast.parse(step).body
            assert isinstance(statement, ast.Assign)
            (target,), value = statement.targets, evaluate(statement.value)
            if isinstance(target, ast.Attribute):
                call(setattr, evaluate(target.value), target.attr, value)
            elif isinstance(target, ast.Subscript):
                evaluate(target.value)[evaluate(target.slice)] = value
            else:
                variables[ast.unparse(target)] = value
            varying.update(each.id for each in ast.walk(target) if isinstance(each, ast.Name))
        return self._passed(values, variables)

    def variables(self, values: Mapping[str, Any]) -> dict[str, Any]:
        exec(_compiled(self._preparation["seeding"], "exec"), self._imported)
        given = {**values, **{name: _fresh(value) for name, value in self.constants.items()}}
        given |= {name: eval(_compiled(code, "eval"), self._names) for name, code in self._expressions.items()}
        return self._imported | {variable_of(name): value for name, value in given.items()}

    def _passed(self, values: Mapping[str, Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        names = [*values, *self.constants, *self._expressions, *self._preparation["made"]]
        return {name: variables[variable_of(name)] for name in names if "." not in name}


# Tracebacks pass over a name like this.
_FILE = "<frozen contract>"


def evaluated(code: str, names: dict[str, Any]) -> Any:
    return eval(_compiled(code, "eval"), names)


@lru_cache(maxsize=256)
def _compiled(code: str, mode: str) -> CodeType:
    return compile(code, _FILE, mode)


def _fresh(value: Any) -> Any:
    """A function may change a list or an array that it is given."""
    return value.copy() if isinstance(value, (list, dict)) or type(value).__name__ == "ndarray" else value
