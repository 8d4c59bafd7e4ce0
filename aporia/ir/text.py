"""A-IR as text, which archives store. Reading back what was written gives the same bits.

After the version line come the declarations, each a word and a JSON value, then `body` and an instruction a line.
A span is `@line:column-line:column`, then `:FILE` (percent-encoded) if it is not in the model's own file;
any after the first are the calls that led there, each followed by the function's name (percent-encoded).
"""

import json
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

from aporia.ir import model as ir
from aporia.ir.elements import with_elements_read
from aporia.ir.limits import BLOCK_LIMIT
from aporia.ir.verify import InvalidModel, verify
from aporia.source.spans import Span

VERSION = "aporia.ir/3"
# In both, an element has only its name, and no sum is in any order. The first also has no guards and no `while`, its
# calls have no names, and its variables say `in_loop` for `local`.
_EARLIER_VERSIONS = ("aporia.ir/1", "aporia.ir/2")
_RECORDS = ("input", "output", "variable", "result", "rule", "relation", "trace", "error", "gradient")
_SINGLES = ("name", "title", "precision", "span", "units", "gauges", "target", "negligible_error")
_LEFT_OUT = (("target", "strict"), ("negligible_error", 0.0))
_SPAN = re.compile(r"(\d+):(\d+)-(\d+):(\d+)(?::(\S+))?")


def to_text(model: ir.Model) -> str:
    lines = [VERSION]
    singles = [name for name in _SINGLES if (name, getattr(model, name)) not in _LEFT_OUT]
    lines += (f"{name} {_json(getattr(model, name))}" for name in singles)
    lines += (f"{name} {_json(asdict(record))}" for name in _RECORDS for record in getattr(model, f"{name}s"))
    return "\n".join((*lines, "body", *_write_block(model.body, "  "), "end", ""))


def from_text(text: str) -> ir.Model:
    """A verified model, or `InvalidModel`."""
    reader = _TextReader(text)
    version = reader.next_line()
    if version != VERSION and version not in _EARLIER_VERSIONS:
        raise InvalidModel(f"this is not A-IR of the version {', '.join(_EARLIER_VERSIONS)} or {VERSION}")
    try:
        fields: dict[str, Any] = {f"{name}s": [] for name in _RECORDS}
        while (line := reader.next_line()) != "body":
            name, _, value = line.partition(" ")
            if name in _RECORDS:
                fields[f"{name}s"].append(json.loads(value, object_pairs_hook=_record))
            elif name in _SINGLES and name not in fields:
                fields[name] = json.loads(value)
            else:
                raise ValueError("expected a declaration or `body`")
        body, last = reader.block(0)
        if last != ["end"] or reader.next_line():
            raise ValueError("expected `end` as the last line")
    except (ValueError, RecursionError, struct.error) as failure:
        raise InvalidModel(f"line {reader.number}: {failure}") from None
    model = _model(fields, body)
    if version in _EARLIER_VERSIONS:
        model = with_elements_read(model)
    verify(model)
    return model


def _write_block(block: ir.Block, indent: str) -> Iterator[str]:
    for instruction in block:
        calls = "".join(f" @{_write_span(span)} {quote(name)}".rstrip() for name, span in instruction.calls)
        yield f"{indent}{_write_head(instruction)} @{_write_span(instruction.span)}{calls}"
        if isinstance(instruction, ir.Branch):
            for arm, word in ((instruction.then, "then"), (instruction.otherwise, "else")):
                yield from _write_block(arm.body, indent + "  ")
                yield f"{indent}{word} r{arm.value}"
        elif isinstance(instruction, ir.Loop):
            yield from _write_block(instruction.body, indent + "  ")
            yield indent + ("end" if instruction.until is None else f"until r{instruction.until}")


def _write_head(instruction: ir.Instruction) -> str:
    match instruction:
        case ir.Constant(target, value):
            return f"r{target} = const {_write_constant(value)}"
        case ir.Operation(target, _, operands):
            return f"r{target} = {instruction.spelling}" + "".join(f" r{operand}" for operand in operands)
        case ir.Copy(target, source):
            return f"r{target} = copy r{source}"
        case ir.Advance(target, source):
            return f"advance r{target} r{source}"
        case ir.Branch(target, condition):
            return f"r{target} = if r{condition}"
        case ir.Loop(index, count):
            return f"loop {index} r{count}" + ("" if instruction.while_ is None else f" while r{instruction.while_}")
        case ir.Guard(error, condition):
            return f"guard {error} r{condition}" + ("" if instruction.value is None else f" for r{instruction.value}")
        case ir.Require(rule, condition):
            return f"require {rule} r{condition}"
        case ir.Assume(condition):
            return f"assume r{condition}"
        case ir.Watch(trace, source):
            return f"watch {trace} r{source}"


def _json(value: Any) -> str:
    def brief(item: Any) -> Any:
        return list(item.to_dict().values()) if isinstance(item, Span) else item

    if not isinstance(value, dict):
        return json.dumps(brief(value))
    return json.dumps({key: brief(item) for key, item in value.items() if item is not None})


def _write_span(span: Span) -> str:
    return "{}:{}-{}:{}".format(*span) + (f":{quote(span.file)}" if span.file else "")


def _write_constant(value: float | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # `repr` keeps every bit of any other number.
    return "nan:" + struct.pack(">d", value).hex() if math.isnan(value) else repr(float(value))


def _read_constant(word: str) -> float | bool:
    if word in ("true", "false"):
        return word == "true"
    return float(struct.unpack(">d", bytes.fromhex(word[4:]))[0] if word.startswith("nan:") else word)


def _read_register(word: str) -> int:
    if not word.startswith("r"):
        raise ValueError("expected a register")
    return int(word[1:])


def _read_span(word: str) -> Span:
    match = _SPAN.fullmatch(word.strip())
    if match is None:
        raise ValueError("expected a span")
    line, column, end_line, end_column = map(int, match.groups()[:4])
    return Span(line, column, end_line, end_column, unquote(match[5] or ""))


def _read_call(words: str) -> ir.Call:
    span, _, name = words.strip().partition(" ")
    return ir.Call(unquote(name), _read_span(span))


def _read_option(word: str, words: list[str]) -> int | None:
    return _read_marked(word, words) if words else None


def _read_marked(word: str, words: list[str]) -> int:
    if len(words) != 2 or words[0] != word:
        raise ValueError(f"expected `{word}` and a register")
    return _read_register(words[1])


def _record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {"local" if key == "in_loop" else key: value for key, value in pairs}


class _TextReader:
    def __init__(self, text: str) -> None:
        self.lines = enumerate(text.removeprefix("\ufeff").split("\n"), 1)
        self.number = 0

    def next_line(self) -> str:
        """Empty at the end of the text."""
        for number, line in self.lines:
            self.number = number
            if line.strip():
                return line.strip()
        return ""

    def block(self, depth: int) -> tuple[ir.Block, list[str]]:
        """The instructions up to the first line without a span, and that line's words."""
        if depth > 2 * BLOCK_LIMIT:  # loops, and branches within them
            raise ValueError("blocks nest too deeply")
        block: list[ir.Instruction] = []
        while True:
            head, *spans = self.next_line().split("@")
            if not spans:
                return tuple(block), head.split()
            calls = tuple(map(_read_call, spans[1:]))
            block.append(self._instruction(head.split(), _read_span(spans[0]), calls, depth))

    def _instruction(self, words: list[str], span: Span, calls: ir.Calls, depth: int) -> ir.Instruction:
        register = _read_register
        match words:
            case [target, "=", "const", value]:
                return ir.Constant(register(target), _read_constant(value), span, calls)
            case [target, "=", "copy", source]:
                return ir.Copy(register(target), register(source), span, calls)
            case [target, "=", "if", condition]:
                then, otherwise = self._arm("then", depth), self._arm("else", depth)
                return ir.Branch(register(target), register(condition), then, otherwise, span, calls)
            case [target, "=", operator, *operands]:
                return ir.Operation.spelled(register(target), operator, tuple(map(register, operands)), span, calls)
            case ["advance", target, source]:
                return ir.Advance(register(target), register(source), span, calls)
            case ["require", rule, condition]:
                return ir.Require(int(rule), register(condition), span, calls)
            case ["assume", condition]:
                return ir.Assume(register(condition), span, calls)
            case ["watch", trace, source]:
                return ir.Watch(int(trace), register(source), span, calls)
            case ["guard", error, condition, *rest]:
                return ir.Guard(int(error), register(condition), span, calls, _read_option("for", rest))
            case ["loop", index, count, *rest]:
                while_ = _read_option("while", rest)
                body, last = self.block(depth + 1)
                until = None if last == ["end"] else _read_marked("until", last)
                return ir.Loop(int(index), register(count), body, until, span, calls, while_)
        raise ValueError("expected an instruction")

    def _arm(self, word: str, depth: int) -> ir.Arm:
        body, last = self.block(depth + 1)
        return ir.Arm(body, _read_marked(word, last))


def _model(fields: dict[str, Any], body: ir.Block) -> ir.Model:
    from pydantic import ValidationError

    try:
        declared: ir.Model = _adapter().validate_python({**fields, "body": ()})
    except ValidationError as failure:
        first = failure.errors()[0]
        raise InvalidModel(f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}") from None
    return replace(declared, body=body)


@cache
def _adapter() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(ir.Model)
