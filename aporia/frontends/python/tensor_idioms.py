"""The changes that users of PyTorch and JAX expect, in the framework's own spelling. None is trusted until tried.

Each is made on whole tensors, with operations that keep the dtype, the device and any batch axes.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aporia.frontends.editing import Idiom, free_name
from aporia.frontends.printing import Strength
from aporia.frontends.python.edited_file import PythonFile
from aporia.frontends.python.printing import binding_of
from aporia.frontends.python.tensor_reading import TensorReader, is_small_constant
from aporia.source.edits import Edit
from aporia.source.sources import Sources
from aporia.source.spans import Span, start_of


class StableForm(NamedTuple):
    """`TensorReader.matched` reads the pattern. Each spelling has the same exact value."""

    name: str
    pattern: str
    torch: str
    jax: str


_SOFTPLUS = "{torch}.nn.functional.softplus({x})", "{jax}.nn.softplus({x})"
_LOG_SOFTMAX = "{torch}.log_softmax({x}, {axis})", "{jax}.nn.log_softmax({x}, {axis})"
_SIGMOID = "{torch}.sigmoid({x})", "{jax}.nn.sigmoid({x})"
# PyTorch's `softplus` is `x` itself above 20, which double precision can tell from the exact value.
_LOG_ADD_ONE = "{torch}.logaddexp({x}, {torch}.zeros_like({x}))", "{jnp}.logaddexp({x}, 0)"
_STABLE_FORMS = (
    StableForm("log_softmax", "log(softmax(x))", *_LOG_SOFTMAX),
    StableForm("log_softmax", "log(exp(x) / sum(exp(x)))", *_LOG_SOFTMAX),
    StableForm("logsumexp", "log(exp(x) / sum(exp(x)))", "{x} - {torch}.logsumexp({x}.flatten(), 0)", ""),
    StableForm(
        "logsumexp", "log(sum(exp(x)))", "{torch}.logsumexp({x}, {axis}{keep})", "{jax}.nn.logsumexp({x}, {axis}{keep})"
    ),
    StableForm("logsumexp", "log(sum(exp(x)))", "{torch}.logsumexp({x}.flatten(), 0)", ""),
    StableForm("softmax", "exp(x) / sum(exp(x))", "{torch}.softmax({x}, {axis})", "{jax}.nn.softmax({x}, {axis})"),
    StableForm("softmax", "exp(x) / sum(exp(x))", "{torch}.softmax({x}.flatten(), 0).view_as({x})", ""),
    StableForm("softplus", "log(1 + exp(x))", *_SOFTPLUS),
    StableForm("softplus", "log1p(exp(x))", *_SOFTPLUS),
    StableForm("logaddexp", "log(1 + exp(x))", *_LOG_ADD_ONE),
    StableForm("logaddexp", "log1p(exp(x))", *_LOG_ADD_ONE),
    StableForm("logaddexp", "log(exp(x) + exp(y))", "{torch}.logaddexp({x}, {y})", "{jnp}.logaddexp({x}, {y})"),
    *(
        StableForm("logsigmoid", pattern, f"{{torch}}.nn.functional.logsigmoid({x})", f"{{jax}}.nn.log_sigmoid({x})")
        for sigmoid in ("sigmoid(x)", "1 / (1 + exp(-x))")
        for pattern, x in (
            (f"log({sigmoid})", "{x}"),
            (f"log(1 - {sigmoid})", "-{x}"),
            (f"log1p(-({sigmoid}))", "-{x}"),
        )
    ),
    StableForm("sigmoid", "1 / (1 + exp(-x))", *_SIGMOID),
    StableForm("sigmoid", "exp(x) / (1 + exp(x))", *_SIGMOID),
    StableForm("sigmoid", "1 / (1 + exp(x))", "{torch}.sigmoid(-{x})", "{jax}.nn.sigmoid(-{x})"),
    StableForm("log1p", "log(1 + x)", "{torch}.log1p({x})", "{jnp}.log1p({x})"),
    StableForm("log1p", "log(1 - x)", "{torch}.log1p(-{x})", "{jnp}.log1p(-{x})"),
    StableForm("expm1", "exp(x) - 1", "{torch}.expm1({x})", "{jnp}.expm1({x})"),
    StableForm("expm1", "1 - exp(x)", "-{torch}.expm1({x})", "-{jnp}.expm1({x})"),
)
# By operation: the operand that may be unsafe, and a value for it at which the operation is smooth.
_SAFE_OPERANDS = {
    **dict.fromkeys(("log", "log2", "log10", "sqrt", "rsqrt", "cbrt", "pow", "reciprocal", "lgamma"), (0, "1.0")),
    **dict.fromkeys(("exp", "expm1", "sinh", "cosh", "log1p", "acos", "asin", "atanh", "erfinv", "tan"), (0, "0.0")),
    **{"div": (1, "1.0"), "atan2": (1, "1.0"), "acosh": (0, "2.0")},
}
_DOMAINS = {"acos": "-1, 1", "asin": "-1, 1", "sqrt": "0", "acosh": "1"}


class _Change(NamedTuple):
    node: ast.expr
    text: str
    lets: tuple[tuple[str, str], ...] = ()  # names that the text reads, to be assigned above its statement


def tensor_idioms(sources: Sources, origin: Span, framework: str) -> Iterator[Idiom]:
    """For the operation that is blamed, the likeliest first."""
    file = PythonFile(sources, origin.file)
    node = file.expressions.get(origin)
    if isinstance(node, ast.expr) and (function := file.flow.function_of(node)):
        yield from _Writer(file, TensorReader(file, function, framework), node).idioms()


class _Writer:
    def __init__(self, file: PythonFile, reader: TensorReader, blamed: ast.expr) -> None:
        self._file, self._reader, self._blamed = file, reader, blamed
        self._operation, self._operands = reader.operation(blamed)

    def idioms(self) -> Iterator[Idiom]:
        if self._reader.modules:
            yield from self._stable_forms()
            yield from self._held_epsilon()
            yield from self._clamp()
        yield from self._second_where()
        if self._reader.modules:
            yield from self._root_at_zero()

    def _stable_forms(self) -> Iterator[Idiom]:
        """Each that takes in the blamed operation; and then all in the function at once, as in a loss with two logs."""
        found = [(form, change) for node in self._reader.expressions for form, change in self._forms_of(node)]
        own = [(form, change) for form, change in found if self._blamed in self._reader.behind(change.node)]
        own.sort(key=lambda each: (_STABLE_FORMS.index(each[0]), len(self._reader.behind(each[1].node))))
        for form, change in own:
            yield self._idiom(f"use {form.name}", [change])
            alike = {each.node: each for other, each in found if other.name == form.name}
            outermost = [each for each in alike.values() if alike.keys().isdisjoint(self._file.flow.around(each.node))]
            if len(outermost) > 1:
                yield self._idiom(f"use {form.name}", outermost)

    def _forms_of(self, node: ast.expr) -> Iterator[tuple[StableForm, _Change]]:
        reader = self._reader
        for form in _STABLE_FORMS:
            template, match = getattr(form, reader.framework), reader.matched(form.pattern, node)
            if not (template and match):
                continue
            # PyTorch's functions need an axis. Where the code has none, it is about all the elements.
            is_for_all = reader.framework == "torch" and match.axis == "None"
            if ("{axis}" in template and is_for_all) or (".flatten()" in template and not is_for_all):
                continue
            keyword = "keepdim" if reader.framework == "torch" else "keepdims"
            options = {"axis": match.axis, "keep": f", {keyword}={match.keep}" if match.keep else ""}
            yield form, _Change(node, self._filled(template, match.operands, options))

    def _held_epsilon(self) -> Iterator[Idiom]:
        """An epsilon that the dtype rounds to 0 leaves a 0, which gets the least normal number that it does hold."""
        if self._operation not in ("div", "log", "log2", "log10", "rsqrt", "reciprocal"):
            return
        operand = self._operands[-1]
        operation, parts = self._reader.operation(self._reader.resolved(operand))
        if operation in ("add", "clamp", "clamp_min", "clip", "maximum") and any(map(is_small_constant, parts)):
            name, lets = self._named(operand, "divisor" if self._operation == "div" else "operand")
            text = self._filled(f"{{np}}.where({name} == 0, {{np}}.finfo({name}.dtype).tiny, {name})")
            yield self._idiom("use an epsilon that the dtype can hold", [_Change(operand, text, lets)], True)

    def _clamp(self) -> Iterator[Idiom]:
        if bounds := _DOMAINS.get(self._operation):
            template = (
                f"{{torch}}.clamp({{x}}, {bounds})"
                if self._reader.framework == "torch"
                else f"{{jnp}}.clip({{x}}, {bounds})"
            )
            change = _Change(self._operands[0], self._filled(template, {"x": self._operands[0]}))
            yield self._idiom(f"clamp the operand of {self._operation} against rounding", [change])

    def _second_where(self) -> Iterator[Idiom]:
        """The arm that `where` does not take is computed all the same, so there it gets a harmless operand."""
        position, safe = _SAFE_OPERANDS.get(self._operation, (0, ""))
        if not safe or position >= len(self._operands):
            return
        operand = self._operands[position]
        for where, is_first_arm in self._reader.choices_after(self._blamed):
            if condition := self._reader.text_before(where.args[0], self._blamed):
                arms = [self._reader.text(operand), safe][:: 1 if is_first_arm else -1]
                text = f"{self._reader.text(where.func)}({condition}, {', '.join(arms)})"
                yield self._idiom(
                    "give the arm that is not taken a safe operand, with a second where", [_Change(operand, text)]
                )

    def _root_at_zero(self) -> Iterator[Idiom]:
        """Gives a root the derivative 0 at 0, as PyTorch's own `norm` has."""
        if self._operation in ("sqrt", "cbrt", "pow"):
            name, lets = self._named(self._operands[0], "radicand")
            safe = self._filled(f"{{np}}.where({name} == 0, 1.0, {name})")
            root = self._reader.text_with(self._blamed, self._operands[0], safe)
            text = self._filled(f"{{np}}.where({name} == 0, 0.0, ") + f"{root})"
            yield self._idiom("keep 0 from the root, with two wheres", [_Change(self._blamed, text, lets)])

    def _named(self, node: ast.expr, stem: str) -> tuple[str, tuple[tuple[str, str], ...]]:
        """What stands for an expression that is read several times, and the assignment that this needs."""
        statement = self._file.flow.statement_of(node)
        is_inner = any(
            isinstance(each, ast.Lambda | ast.comprehension | ast.ListComp | ast.GeneratorExp | ast.IfExp)
            for each in self._file.flow.around(node)
        )
        has_room = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return) and not is_inner
        if isinstance(node, ast.Name) or not has_room or self._file.before(self._file.span(statement)).strip():
            return self._reader.text(node, Strength.ATOM), ()
        name = free_name(stem, self._file.words_in_scope(node), set())
        return name, ((name, self._reader.text(node)),)

    def _filled(self, template: str, operands: Mapping[str, ast.expr] = {}, options: Mapping[str, str] = {}) -> str:
        """An operand gets brackets unless it is a whole argument."""
        for prefix, spelling in self._reader.modules.items():
            template = template.replace(prefix, spelling)
        for name, node in operands.items():
            for after in ",)":
                template = template.replace(f"({{{name}}}{after}", f"({{plain_{name}}}{after}")
            options = {
                **options,
                name: self._reader.text(node, Strength.ATOM),
                f"plain_{name}": self._reader.text(node),
            }
        for name, text in options.items():
            template = template.replace(f"{{{name}}}", text)
        return template

    def _idiom(self, title: str, changes: Sequence[_Change], gives_new_values: bool = False) -> Idiom:
        file, edits = self._file, self._reader.imports_for([change.text for change in changes])
        for node, text, lets in changes:
            start = start_of(file.span(file.flow.statement_of(node)))
            edits += [Edit(start, f"{name} = {value}{file.line_ending}{file.before(start)}") for name, value in lets]
            parent = file.flow.parents[node]
            is_alone = isinstance(parent, ast.stmt | ast.Call | ast.keyword | ast.Tuple | ast.List)
            needs_brackets = not is_alone and binding_of(ast.parse(f"({text})", mode="eval").body) < Strength.ATOM
            span = file.span(node)
            if not is_alone and file.before(span).endswith("(") and file.after(span).startswith(")"):
                span = span._replace(column=span.column - 1, end_column=span.end_column + 1)
            edits.append(Edit(span, f"({text})" if needs_brackets else text))
        replaced, texts = [change.node for change in changes], " ".join(change.text for change in changes)
        edits += self._reader.removing_unread(
            replaced, texts + " ".join(value for each in changes for _, value in each.lets)
        )
        return Idiom(title, file.sources.edited(edits), gives_new_values)
