"""What holds of a Python function for every caller, as far as its text can tell.

A lifted model follows one set of flags and defaults. A repair must hold for all, so it asks the text: which assignment
a name's value comes from, and which calls do more than compute.
"""

import ast
from collections.abc import Iterator
from itertools import pairwise

from aporia.frontends.python.imports import OPERATIONS, Imports

FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef
REDUCING_METHODS = ("sum", "mean", "max", "min", "prod", "dot")  # of an array

_PURE_PACKAGES = ("math", "cmath", "numpy", "scipy")
_PURE_BUILTINS = ("abs", "min", "max", "pow", "float", "sum", "len", "zip", "range", "enumerate")
_CONVERSIONS = ("float", "asarray", "array", "asanyarray")
# These have effects, or none, but change nothing that they are given.
_READING = ("print", "warn", "debug", "info", "warning", "isinstance", "callable", "format", "any", "all")
_MOST_NESTED_HELPERS = 4


class Flow:
    def __init__(self, module: ast.Module, imports: Imports) -> None:
        self._module, self._imports = module, imports
        self.parents = {child: node for node in ast.walk(module) for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> list[ast.AST]:
        """From its parent outwards, without the module."""
        nodes = []
        while (node := self.parents.get(node, self._module)) is not self._module:
            nodes.append(node)
        return nodes

    def function_of(self, node: ast.AST) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        return next((each for each in self.around(node) if isinstance(each, FUNCTION)), None)

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.around(node)) if isinstance(each, ast.stmt))

    def is_local(self, name: str, node: ast.AST) -> bool:
        """Whether the name is a parameter or a variable of a function around the node."""
        functions = [each for each in self.around(node) if isinstance(each, FUNCTION | ast.Lambda)]
        return any(name in _bound_names(function) for function in functions[-1:])

    def is_sole_source(self, name: str, value: ast.AST, use: ast.AST) -> bool:
        """Whether `value` could be written in place of `name` at `use`, whichever branches were taken."""
        assignment = self.statement_of(value)
        if name not in self._targets_of(value) or self.effects_in(value):
            return False
        holder = self.parents[assignment]
        block = next(each for _, each in ast.iter_fields(holder) if isinstance(each, list) and assignment in each)
        path = [use, *self.around(use)]
        last = next((each for each in path if each in block), None)
        if last is None or block.index(last) <= block.index(assignment):
            return False  # the assignment may be skipped
        inner = path[: path.index(last) + 1]
        if any(isinstance(each, FUNCTION | ast.Lambda) for each in inner):
            return False  # it runs later
        between: list[ast.AST] = [*block[block.index(assignment) + 1 : block.index(last)]]
        for node, parent in pairwise(inner):
            between += _run_before(node, parent)
        own = ast.parse(name, mode="eval")
        read = {each.id for whole in (value, own) for each in ast.walk(whole) if isinstance(each, ast.Name)}
        is_own_operand = not read.difference(_names_in(own)).isdisjoint(self._changed_by(assignment))
        if is_own_operand or any(read.intersection(self._changed_by(each)) for each in between):
            return False
        return not any(self._may_change_unseen(each, value, read) for each in between)

    def _may_change_unseen(self, node: ast.AST, value: ast.AST, read: set[str]) -> bool:
        """Whether it may change what `value` reads or gives without naming it: through an alias, or in a call."""
        function = self.function_of(value) or self._module
        calls = [each for each in self._calls_outside_raise(node) if not self._only_reads(each)]
        nonlocals = {own for each in ast.walk(function) if isinstance(each, ast.Nonlocal) for own in each.names}
        data = [each for each in ast.walk(value) if isinstance(each, ast.Name) and not self._imports.full_name(each)]
        reads_globals = any(
            not (self.is_local(each.id, value) or self._helper(each) or each.id in _PURE_BUILTINS) for each in data
        )
        if calls and (reads_globals or read & nonlocals):
            return True
        has_members = any(isinstance(self.parents[each], ast.Attribute | ast.Subscript) for each in data)
        functions = [self._imports.full_name(each.func) for each in ast.walk(value) if isinstance(each, ast.Call)]
        if not has_members and isinstance(value, ast.Call) and all(each.startswith("math.") for each in functions):
            return False  # these are plain numbers, which cannot be changed in place
        touched = {own for call in calls for own in _names_of_data(call)} | set(_changed_in_place(node))
        return not read.isdisjoint(_with_aliases(touched, function))

    def _calls_outside_raise(self, node: ast.AST) -> list[ast.Call]:
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        return [each for each in calls if not isinstance(self.statement_of(each), ast.Raise)]

    def _only_reads(self, call: ast.Call) -> bool:
        is_for_its_value = not isinstance(self.parents[call], ast.Expr)
        last = ast.unparse(call.func).rpartition(".")[2]
        return last in _READING or (is_for_its_value and self.is_pure(call))

    def effects_in(self, node: ast.AST) -> list[ast.AST]:
        """The outermost calls and the like in it that may do more than compute a value."""
        if isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return [node]
        if isinstance(node, ast.Call) and not self.is_pure(node):
            return [node]
        return [effect for child in ast.iter_child_nodes(node) for effect in self.effects_in(child)]

    def is_pure(self, call: ast.Call, depth: int = 0) -> bool:
        """Whether it calls a function of mathematics, or a helper that is one fixed formula of its arguments."""
        if any(each.arg in ("out", "where", None) for each in call.keywords):
            return False
        is_of_an_array = isinstance(call.func, ast.Attribute) and call.func.attr in REDUCING_METHODS
        if self.is_of_a_library(call) or (is_of_an_array and self._imports.has_numpy and _root_of(call.func) != "self"):
            return True
        helper = self._helper(call.func)
        if helper is None or helper.decorator_list or depth > _MOST_NESTED_HELPERS or call.keywords:
            return False
        parameters = [each for each in ast.walk(helper.args) if isinstance(each, ast.arg)]
        if len(parameters) != len(call.args) or any(isinstance(each, ast.Starred) for each in call.args):
            return False
        *steps, last = helper.body[1:] if ast.get_docstring(helper) and helper.body[1:] else helper.body
        is_straight = isinstance(last, ast.Return) and all(
            isinstance(each, ast.Assign) and all(isinstance(target, ast.Name) for target in each.targets)
            for each in steps
        )
        own = _bound_names(helper)
        return is_straight and all(self._is_fixed_formula(each, own, depth) for each in (*steps, last))

    def is_of_a_library(self, call: ast.Call) -> bool:
        root = _root_of(call.func)
        if not root or self.is_local(root, call):
            return False
        if full := self._imports.full_name(call.func):
            return full.partition(".")[0] in _PURE_PACKAGES and "random" not in full.split(".")
        return isinstance(call.func, ast.Name) and root in _PURE_BUILTINS and not self._helper(call.func)

    def _is_fixed_formula(self, node: ast.AST, own: set[str], depth: int) -> bool:
        """It reads no global, which could be given another value."""
        if isinstance(node, ast.Call):
            is_named = isinstance(node.func, ast.Name) or self.is_of_a_library(node)
            return (
                is_named
                and self.is_pure(node, depth + 1)
                and all(self._is_fixed_formula(each, own, depth) for each in node.args)
            )
        if isinstance(node, ast.Name | ast.Attribute):
            return self._imports.is_constant(node) or (isinstance(node, ast.Name) and node.id in own)
        if isinstance(node, ast.IfExp | ast.BoolOp | ast.Subscript):
            return False
        return all(self._is_fixed_formula(each, own, depth) for each in ast.iter_child_nodes(node))

    def _helper(self, function: ast.expr) -> ast.FunctionDef | None:
        if not isinstance(function, ast.Name) or self.is_local(function.id, function):
            return None
        givers = [each for each in self._module.body if function.id in _names_given_by(each)]
        return givers[0] if len(givers) == 1 and isinstance(givers[0], ast.FunctionDef) else None

    def _targets_of(self, value: ast.AST) -> list[str]:
        """What it is assigned to, perhaps through a conversion such as `float()`."""
        parent = self.parents[value]
        if isinstance(value, ast.AugAssign):
            return [ast.unparse(value.target)]
        if isinstance(parent, ast.Call) and parent.args == [value] and self.is_of_a_library(parent):
            return self._targets_of(parent) if ast.unparse(parent.func).endswith(_CONVERSIONS) else []
        if isinstance(parent, ast.Assign):
            return [ast.unparse(each) for each in parent.targets]
        if isinstance(parent, ast.AnnAssign):
            return [ast.unparse(parent.target)]
        match self.parents.get(parent):
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if value in values:
                return [ast.unparse(targets[values.index(value)])] if len(targets) == len(values) else []
        return []

    def _changed_by(self, node: ast.AST) -> Iterator[str]:
        """The names that it binds, and those whose members it sets."""
        for each in ast.walk(node):
            if isinstance(each, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load):
                yield _root_of(each)


def _changed_in_place(node: ast.AST) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load):
            yield _root_of(each)
        elif isinstance(each, ast.AugAssign):
            yield _root_of(each.target)


def _with_aliases(names: set[str], function: ast.AST) -> set[str]:
    """And all that may share memory with one of them: whatever is assigned without arithmetic."""
    groups = []
    for node in ast.walk(function):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and not _is_fresh(node.value):
            groups.append(_names_of_data(node))
        elif isinstance(node, ast.For | ast.comprehension):
            groups.append(_names_of_data(node.target) | _names_of_data(node.iter))
        elif isinstance(node, FUNCTION) and node is not function:
            groups.append({node.name, *_names_of_data(node)})
    names = set(names)
    while joining := [each for each in groups if names & each and not each <= names]:
        names.update(*joining)
    return names


def _is_fresh(value: ast.AST | None) -> bool:
    if isinstance(value, ast.Call):
        return ast.unparse(value.func).rpartition(".")[2] in (
            *OPERATIONS.keys() - {*_CONVERSIONS, "squeeze", "nan_to_num"},
            "copy",
            "len",
            "float",
        )
    return isinstance(value, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Constant)


def _names_of_data(node: ast.AST) -> set[str]:
    return _names_in(node) - {"np", "numpy", "math", *_PURE_BUILTINS}


def _run_before(node: ast.AST, parent: ast.AST) -> list[ast.AST]:
    """The parts of `parent` that may run before its child `node` does."""
    if isinstance(parent, ast.For | ast.While | ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp):
        return [parent]
    if not isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
        return []
    children = list(ast.iter_child_nodes(parent))
    earlier = children[: children.index(node)]
    if isinstance(parent, ast.If) and node in parent.orelse:
        return [each for each in earlier if each not in parent.body]
    return earlier


def _root_of(node: ast.AST) -> str:
    """The `a` of `a.b[c]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _bound_names(function: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, FUNCTION) and node is not function:
            names.add(node.name)
    return names


def _names_given_by(statement: ast.stmt) -> set[str]:
    return {statement.name} if isinstance(statement, FUNCTION | ast.ClassDef) else _bound_names(statement)
