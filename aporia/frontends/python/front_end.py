"""Python, as the rest of Aporia sees it."""

import ast
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aporia.frontends.callers import Callers, Exact
from aporia.frontends.editing import Editor
from aporia.frontends.functions import FunctionLanguage, FunctionOptions, Loaded, TextUnits
from aporia.frontends.outline import Outline
from aporia.frontends.python.guest.steps import NOTEBOOK_SUFFIX
from aporia.frontends.python.reading import read_python
from aporia.frontends.real import Argument, Host, RealFunction, Sample
from aporia.frontends.seam import Checked, Term
from aporia.source.allowing import without_allowing
from aporia.source.diagnostics import error
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE

if TYPE_CHECKING:
    from aporia.frontends.contracts import Contracts


class PythonLanguage(FunctionLanguage):
    name = "python"
    suffixes = (".py",)
    notebook_suffix = NOTEBOOK_SUFFIX
    # A contract's comments are statements.
    words = re.compile(r"""#(?!\s*aporia:(?!\s*allow)).*|("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\w+|\S)""")

    def read(self, path: str) -> str:
        return read_python(path)

    def outline(self, text: str) -> Outline:
        from aporia.frontends.python.comments import PythonText

        return PythonText(text)

    def contracts(self, text: str) -> "Contracts":
        from aporia.frontends.python.blocks import module_contracts

        return module_contracts(text)

    def has_checks(self, file: Path) -> bool:
        from aporia.frontends.python.checking import declares_units

        return self.is_target(file) or declares_units(file)

    def check(self, source: str, name: str) -> Checked:
        from aporia.frontends.python.checking import check_python

        file = source if source.lower().endswith(self.suffixes) else source.replace(".", os.sep) + ".py"
        if name and not os.path.isfile(file):  # noqa: PTH113 (never raises)
            raise ModelError([error("unreadable", "no such file, and `check` imports nothing", NOWHERE)], "", file)
        return Checked(*check_python(read_python(file), file, name))

    def check_options(self, options: FunctionOptions) -> None:
        if options.interpreter is not None:
            self.host("", options)

    def host(self, source: str, options: FunctionOptions) -> Host:
        from aporia.frontends.python.hosts import Interpreter, find_interpreter

        near = source if source.lower().endswith(self.suffixes) else options.folder or "."
        path = find_interpreter(options.interpreter, near)
        return Interpreter(path, options.folder, options.texts, options.search, setup=options.setup)

    def start(self, host: Host) -> None:
        from aporia.frontends.python.hosts import Interpreter

        assert isinstance(host, Interpreter)
        host.launch()

    def function(self, host: Host, target: str, options: FunctionOptions) -> RealFunction:
        from aporia.frontends.python.function import PythonFunction
        from aporia.frontends.python.hosts import Interpreter

        assert isinstance(host, Interpreter)
        return PythonFunction(host=host, target=target, timeout_ms=options.timeout_ms)

    def in_hand(self, function: Callable[..., Any]) -> RealFunction:
        """One that is called in this process."""
        from aporia.frontends.python.function import PythonFunction
        from aporia.frontends.python.hosts import InProcess

        return PythonFunction(host=InProcess(function))

    def prepare(self, host: Host, file: str, text: str) -> list[str]:
        from aporia.frontends.python.hosts import Interpreter

        assert isinstance(host, Interpreter)
        host.load(file)
        if "Annotated" not in text and "Field(" not in text:
            return []
        return list(host.ask({"do": "annotated", "source": file})["functions"])

    def argument(self, code: str) -> Argument:
        from aporia.frontends.python.guest.arguments import expression, packed

        try:
            return packed(ast.literal_eval(code))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return expression(code)

    def flag_argument(self, name: str, text: str) -> Argument:
        """A shell takes the quotes off, so what is no literal is a string, unless it calls something or is `self`."""
        from aporia.frontends.contracts import is_expression
        from aporia.frontends.python.guest.arguments import packed

        argument = self.argument(text)
        if not argument.get("is_expression") or (is_expression(text) and (name == "self" or "(" in text)):
            return argument
        return packed(float(text) if text.lower().lstrip("+-") in ("inf", "nan") else text)

    def callers(self, real: RealFunction, sources: Sources, sample: Sample, exact: Exact) -> Callers:
        from aporia.frontends.python.callers import PythonCallers
        from aporia.frontends.python.function import PythonFunction
        from aporia.frontends.python.hosts import Interpreter

        assert isinstance(real, PythonFunction) and isinstance(real.host, Interpreter)
        return PythonCallers(real, real.host, sources, sample)

    def units(self, text: str, path: str, read: Callable[[str], str | None], earlier: TextUnits | None) -> TextUnits:
        from aporia.frontends.python.units.checking import FileUnits

        return FileUnits(text, path, read, earlier if isinstance(earlier, FileUnits) else None)

    def with_units(
        self, loaded: Loaded, name: str, arguments: Mapping[str, object], result_units: Mapping[str, str] | None
    ) -> Loaded:
        from aporia.frontends.python.units.models import with_units

        return with_units(loaded, name, arguments, result_units)

    def meaning(self, text: str) -> object:
        try:
            tree = ast.dump(ast.parse(text))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        outline, said = self.outline(text), []
        for comment in outline.comments():
            below = outline.definition_below(comment.line)
            if "aporia:" in (line := without_allowing(outline.lines[comment.line - 1])):
                said.append((line.split(), below and below.name))
        return tree, said

    def notebook_text(self, cells: Sequence[str]) -> str:
        """As one text, with a line between each cell and the next."""
        from aporia.frontends.python.notebooks import joined

        return joined(cells)

    def notebook_script(self, text: str, line: int) -> str:
        """What of a `notebook_text` has to run for the function at this line."""
        from aporia.frontends.python.notebooks import script_for

        return script_for(text, line)

    def spell(self, term: Term) -> str:
        from aporia.frontends.python.printing import PythonPrinter

        return PythonPrinter().spell(term)

    def editor(self, sources: Sources) -> Editor:
        from aporia.frontends.python.editing import PythonEditor

        return PythonEditor(sources)
