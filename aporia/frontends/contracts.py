"""A function's contract: the statements in `aporia:` comments above it. Nothing here runs the user's code.

A contract is compiled as a model. Its statements keep their lines and columns, and whatever comes from elsewhere
(flags, annotations, the shape of the result) is written on the model's first line.
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise

from aporia.frontends.ap.semantics.compile import Compilation, compile_source
from aporia.frontends.ap.syntax.lines import Context, read_line
from aporia.frontends.outline import Comment, Definition, Outline, definition_named
from aporia.records import record
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.diagnostics import Diagnostic, closest, error, misspelt
from aporia.source.spans import NOWHERE, Span, shifted

RESULT = "result"

# These stand beside code, and are no part of a contract.
_BESIDE_CODE = re.compile(r"(?:allow|is)\b")
_SET = re.compile(r"set\s+(\w+(?:\.\w+)*)\s*=\s*(.*)")
_SETUP = re.compile(r"setup\s+(?!=)(.*)")
_DECLARED = re.compile(r"(?:^|;)\s*(input|output|let|state|fn)\s+(\w+(?:\.\w+)*)")
_PRECISION = re.compile(r"(?:^|(?<=;))\s*precision\s+b?f\d\d\b\s*;?")
# A statement that a comment was meant to give, if it is not the one that is read there: `Aporia: require`,
# `aporia require`, one after other words, or one after an `allow`. A quoted one, or a command, is only spoken of.
_STATEMENT = r"(?:(?:require|assume|input|output|precision|set)\s+\S|check\s+\w+\s*\()"
_MEANT = re.compile(
    rf"(?<![\w`'\"])(?i:aporia)(?:\s*[:\uff1a]\s*(?:allow[^;]*;\s*)?|[^\w`]+(?=.*[<>=\[{{(])){_STATEMENT}"
)
_READ = re.compile(r"aporia:\s*+(?!allow)")
_GOES_ON = re.compile(r"\s+(?:(?:and|or|require|assume)\s|[-+*/~]\s|[<>]=?|[=!]=)(.+)")
_COMMENTED_OUT = re.compile(r"\s*(?:#\s+#|//\s*/[/*])")
_WORD = re.compile(r"\w+(?:\.[^\W\d]\w*)*")


@record
class Contract:
    definition: Definition
    opener: str  # of a comment, and what a definition is called, in the language of its file
    header: str
    top: int  # the line of the first statement
    lines: tuple[str, ...] = ()  # from there on, with blanks for all but the statements
    arguments: tuple[tuple[str, str, Span], ...] = ()  # of each `set`: the parameter, code for its value, its place
    setup: tuple[tuple[str, Span], ...] = ()  # statements of the function's own language, to run after its import
    added: int = 0  # how many of the last `lines` come from elsewhere, and have no place in the file
    unread: tuple[Span, ...] = ()  # what looks like a statement among its comments, but is not read as one

    def with_rules(self, rules: Sequence[str]) -> "Contract":
        return replace(self, lines=(*self.lines, *rules), added=len(rules)) if rules else self

    def with_precision(self, precision: str | None) -> "Contract":
        """In place of any that it states, for a function whose types decide."""
        if precision is None:
            return self
        lines = (_PRECISION.sub(lambda match: " " * len(match[0]), line) for line in self.lines)
        return replace(self, lines=(*lines, f"precision {precision}"), added=self.added + 1)

    def model_text(self, prelude: Iterable[str] = ()) -> str:
        return "\n".join([f"model contract {{ {'; '.join(prelude)}", *self.lines, "}"])

    @property
    def offset(self) -> int:
        """Add it to a line of `model_text` to have the line in the function's file."""
        return self.top - 2

    def shifted(self, lines: int) -> "Contract":
        arguments = tuple([(name, code, shifted(span, lines)) for name, code, span in self.arguments])
        setup = tuple([(code, shifted(span, lines)) for code, span in self.setup])
        definition = self.definition.shifted(lines)
        unread = tuple([shifted(span, lines) for span in self.unread])
        return Contract(definition, self.opener, self.header, self.top + lines, self.lines, arguments, setup, 0, unread)

    def place(self, span: Span) -> Span:
        """In the function's file. What nobody wrote there stands at the function's name."""
        if span.file or not span.line:
            return span
        return shifted(span, self.offset) if 1 < span.line <= len(self.lines) - self.added + 1 else self.definition.span

    def placed(self, diagnostic: Diagnostic) -> Diagnostic:
        if diagnostic.span.file:
            return diagnostic
        if self.place(diagnostic.span) == self.definition.span:
            return replace(diagnostic, span=self.definition.span, labels=(), fixes=())
        written = tuple(label for label in diagnostic.labels if label.span.line > 1)
        return replace(diagnostic, labels=written).shifted(self.offset)

    def declared(self, *keywords: str) -> dict[str, Span]:
        return {name: span for keyword, name, span in self._declarations if keyword in keywords}

    @cached_property
    def _declarations(self) -> list[tuple[str, str, Span]]:
        return [
            (match[1], match[2], Span(number, match.start(2) + 1, number, match.end(2) + 1))
            for number, line in enumerate(self.lines, self.top)
            for match in _DECLARED.finditer(line)
        ]

    def mentions(self, name: str) -> bool:
        return any(name in _WORD.findall(line) for line in self.lines)

    def without_outputs(self) -> "Contract":
        """Only the statements that can be compiled before it is known what the function returns."""
        tainted = {RESULT, *self.declared("output")}

        def is_untainted(statement: str) -> bool:
            code = statement.partition('"')[0].partition("#")[0]
            if tainted.isdisjoint(_WORD.findall(code)):
                return True
            tainted.update(name for _, name in _DECLARED.findall(statement))
            return False

        return self._only(is_untainted)

    def _only(self, is_kept: Callable[[str], bool]) -> "Contract":
        """With blanks for the other statements. They are asked about in order."""
        lines = ("".join(each if is_kept(each) else " " * len(each) for each in _parted(line)) for line in self.lines)
        return replace(self, lines=tuple(lines))

    def compiled_with(self, prelude: Iterable[str]) -> Compilation:
        return compile_source(self.model_text(prelude))

    def compiled(self) -> Compilation:
        """As far as the text alone allows: the result, and each parameter with no range, may be anything."""
        return _compiled(self.model_text(f"let {name} =" for name in self._undeclared()))

    def diagnostics(self) -> list[Diagnostic]:
        """With spans in the function's file."""
        definition, found = self.definition, self.written_problems(self.compiled().diagnostics)
        if self.mentions(RESULT) and not self.declared("output"):
            # Its shape is not known, but its unit is: it has none.
            prelude = [f"output {name}" if name == RESULT else f"let {name} =" for name in self._undeclared()]
            as_number = self.written_problems(_compiled(self.model_text(prelude)).diagnostics)
            found += [each for each in as_number if each.code == "unit-mismatch" and each not in found]
        if definition.is_nested:
            message = f"`{definition.name}` is defined inside a function, so it cannot be imported"
            found.append(error("contract", message, definition.span, note="`aporia.run(function)` takes it in hand"))
        misnamed = [] if definition.takes_any_name else self.misnamed([each.name for each in definition.parameters])
        if definition.first_line != definition.span.line:  # only a run can tell whether a decorator adds parameters
            found += (replace(each, severity="warning") for each in misnamed)
        else:
            found += misnamed
            given = set(map(parameter_of, self.given()))
            if "." in definition.name:  # a method, whose object is made for it
                given.update(each.name for each in definition.parameters[:1])
            found += (
                Diagnostic("contract", "warning", f"`{each.name}` has no range and no default", each.span)
                for each in definition.parameters
                if not (each.name in given or each.has_default or each.is_annotated)
            )
        return sorted(found + self.bad_code(), key=lambda each: each.span)

    def bad_code(self) -> list[Diagnostic]:
        found = [
            error("contract", f"`set {name}` takes a Python expression, such as 2, 'text' or Pipe(0.1)", span)
            for name, code, span in self.arguments
            if not is_expression(code)
        ]
        found += [
            error("contract", f"`{name}` has a range, so it cannot also be set; keep one of the two", span)
            for name, _, span in self.arguments
            if name in self.declared("input")
        ]
        names = [name for name, _, _ in self.arguments]
        found += [
            error("contract", f"`{name}` is set twice; keep one of the two", span)
            for index, (name, _, span) in enumerate(self.arguments)
            if name in names[:index]
        ]
        message = f"this is not read as a statement: give it a line of its own that starts `{self.opener} aporia: `"
        found += [error("contract", message, span) for span in self.unread]
        message = "`setup` takes a Python statement, such as set_units('SI')"
        return found + [error("contract", message, span) for code, span in self.setup if not _parses(code, "exec")]

    def outputs_alone(self) -> "Contract":
        """Only the statements that give the outputs their units."""
        return self._only(lambda statement: statement.lstrip().startswith(("output ", "unit ", "use ")))

    def written_problems(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Those about what the user wrote. The function uses the inputs, so none is unused."""
        inputs = self.declared("input").values()
        placed = (self.placed(each) for each in diagnostics if each.span.line != 1 or each.span.file)
        return [self._advised(each) for each in placed if not (each.code == "unused" and each.span in inputs)]

    def given(self) -> dict[str, Span]:
        """The parameters that it gives a range or a value."""
        return self.declared("input") | {name: span for name, _, span in self.arguments}

    def misnamed(self, parameters: Sequence[str]) -> list[Diagnostic]:
        function, known = self.definition.name, f"its parameters are: {', '.join(parameters) or 'none'}"
        return [
            replace(
                misspelt("contract", f"`{function}` has no parameter `{name}`", span, closest(name, parameters)),
                notes=(known,),
            )
            for name, span in map(_parameter_at, self.given().items())
            if name not in parameters
        ]

    def _undeclared(self) -> list[str]:
        declared = self.declared("input", "output", "let", "state")
        names = [each.name for each in self.definition.parameters]
        names += [name for name, _, _ in self.arguments if "." in name]
        if not self.declared("output"):
            names.insert(0, RESULT)
        return [name for name in names if name not in declared and self.mentions(name)]

    def _advised(self, diagnostic: Diagnostic) -> Diagnostic:
        index = diagnostic.span.line - self.top
        is_about_result = 0 <= index < len(self.lines) and RESULT in _WORD.findall(self.lines[index])
        if diagnostic.code == "unit-mismatch" and is_about_result and not self.declared("output"):
            note = (
                f"`result` is a pure number until it is given a unit, as by `{self.opener} aporia: output result : m/s`"
            )
            return replace(diagnostic, notes=(*diagnostic.notes, note))
        return diagnostic


@record
class Passage:
    """The contracts of a piece of text, whose lines count from its first. It serves wherever an edit moves it."""

    contracts: tuple[Contract, ...]
    strays: tuple[Diagnostic, ...]  # for each statement that stands above no definition

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        found = [*self.strays, *(each for contract in self.contracts for each in contract.diagnostics())]
        return sorted(found, key=lambda each: each.span)


@record
class Contracts:
    """All that a text of functions says to Aporia."""

    passages: Sequence[tuple[Passage, int]]  # each with the number of lines before it

    @cached_property
    def contracts(self) -> tuple[Contract, ...]:
        return tuple(each.shifted(lines) for passage, lines in self.passages for each in passage.contracts)

    @property
    def strays(self) -> tuple[Diagnostic, ...]:
        return tuple(each.shifted(lines) for passage, lines in self.passages for each in passage.strays)

    def runnable_names(self) -> list[str]:
        definitions = (each.definition for passage, _ in self.passages for each in passage.contracts)
        return list({each.name: None for each in definitions if not each.is_nested})

    def diagnostics(self) -> list[Diagnostic]:
        found = ((each, lines) for passage, lines in self.passages for each in passage.diagnostics)
        return [each if each.span.file else each.shifted(lines) for each, lines in found]


def contracts_in(source: Outline) -> Passage:
    blocks: dict[Definition, list[Comment]] = {}
    strays, definition = [], None
    for comment in source.comments():
        start = comment.statement_start
        if start is None or _BESIDE_CODE.match(comment.text, start):
            continue
        is_alone = not source.lines[comment.line - 1][: comment.column - 1].strip()
        if not (definition and comment.line < definition.span.line):
            definition = source.definition_below(comment.line) if is_alone else None
        if definition and is_alone:
            blocks.setdefault(definition, []).append(comment)
        else:
            span = Span(comment.line, comment.column, comment.line, comment.column + len(comment.text))
            message = (
                f"a contract stands on lines of its own directly above a {source.header}, with no blank line between"
            )
            strays.append(error("contract", message, span))
    return Passage(tuple(_contract(source, *block) for block in blocks.items()), tuple(strays))


def contract_at(source: Outline, line: int, name: str) -> Contract:
    """Of the function whose definition starts on this line. It has no statements if none are written."""
    for contract in contracts_in(source).contracts:
        if contract.definition.first_line == line:
            return contract
    definition = source.definition_below(line) if line else None
    span = Span(line, 1, line, 1) if any(source.lines) else NOWHERE  # of a lambda, or of compiled code
    return Contract(definition or Definition(name, span, line, ()), source.opener, source.header, top=2)


def strays_about(source: Outline, name: str, strays: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Those inside the function, or above it with only comments and blank lines between."""
    definition = definition_named(source, name) if strays else None
    if not definition:
        return []
    first = definition.first_line
    while first > 1 and (not source.lines[first - 2].strip() or _is_comment(source, first - 1)):
        first -= 1
    return [each for each in strays if first <= each.span.line < source.lines_of(definition.first_line).stop]


def allowed_throughout(source: Outline, line: int) -> Allowed:
    """A comment among those above a definition accepts a finding on any line of the function, or of its contract."""
    comments = list(source.comments())
    if not any("allow" in each.text for each in comments):
        return frozenset()
    above = []
    for comment in comments:
        below = source.definition_below(comment.line)
        if below and below.first_line == line != comment.line and comment.line < below.span.line:
            above.append((comment.line, comment.text))
    lines = [*(number for number, _ in above), *source.lines_of(line)]
    return frozenset(("", number, code) for _, _, code in allowed_by(above) for number in lines)


def parameter_of(name: str) -> str:
    """`options` for the input `options.step`."""
    return name.partition(".")[0]


def _parameter_at(given: tuple[str, Span]) -> tuple[str, Span]:
    name, span = parameter_of(given[0]), given[1]
    return name, span._replace(end_column=span.column + len(name))


def is_expression(code: str) -> bool:
    return _parses(code, "eval")


def _parses(code: str, mode: str) -> bool:
    try:
        ast.parse(code, mode=mode)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return False
    return True


def is_literal(code: str) -> bool:
    try:
        ast.literal_eval(code)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return False
    return True


def _contract(source: Outline, definition: Definition, comments: list[Comment]) -> Contract:
    top = comments[0].line
    lines, arguments, setup = [""] * (comments[-1].line - top + 1), [], []
    for comment in comments:
        start = comment.statement_start or 0
        if setting := _SET.match(comment.text, start):
            span = Span(comment.line, comment.column + setting.start(1), comment.line, comment.column + setting.end(1))
            arguments.append((setting[1], setting[2], span))
        elif setting := _SETUP.match(comment.text, start):
            span = Span(comment.line, comment.column + start, comment.line, comment.column + len(comment.text))
            setup.append((setting[1], span))
        else:
            lines[comment.line - top] = " " * (comment.column - 1 + start) + comment.text[start:]
    contract = Contract(definition, source.opener, source.header, top, tuple(lines), tuple(arguments), tuple(setup))
    return replace(contract, unread=tuple(_unread(source, definition, comments)))


def _unread(source: Outline, definition: Definition, comments: Sequence[Comment]) -> Iterator[Span]:
    first, read = comments[0].line, {each.line for each in comments}
    while first > 1 and _is_comment(source, first - 1):
        first -= 1
    for line in range(first, definition.span.line):
        text = source.lines[line - 1]
        own = _READ.search(text) if line in read else None
        if not _COMMENTED_OUT.match(text) and (meant := _MEANT.search(text, own.end() if own else 0)):
            yield Span(line, meant.start() + 1, line, len(text.rstrip()) + 1)
        elif line - 1 in read and line not in read and _goes_on(rest := text.lstrip().removeprefix(source.opener)):
            yield Span(line, len(text) - len(rest.lstrip()) + 1, line, len(text.rstrip()) + 1)


def _goes_on(text: str) -> bool:
    """Whether a comment with no mark reads as more of the rule above it, or as another rule, and not as prose."""
    rest = _GOES_ON.fullmatch(text)
    return bool(rest and re.search(r"[<>=~\d]", text) and is_expression(rest[1].replace("~", "==").strip()))


def _is_comment(source: Outline, line: int) -> bool:
    return source.lines[line - 1].lstrip().startswith((source.opener, "/*", "*"))


# A keystroke changes one contract of a file at most.
_compiled = lru_cache(maxsize=256)(compile_source)


def _parted(line: str) -> list[str]:
    """Cut where each of its statements starts. A line that opens or closes a block stays whole."""
    pieces = read_line(line, Context()).pieces if ";" in line else ()
    if any(piece.tokens[-1].kind in ("OPEN", "CLOSE") for piece in pieces):
        return [line]
    starts = [piece.tokens[0].span.column - 1 for piece in pieces[1:]]
    return [line[start:end] for start, end in pairwise([0, *starts, len(line)])]
