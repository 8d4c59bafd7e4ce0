"""C, as the rest of Aporia sees it."""

import ast
import re
import shlex
from pathlib import Path

from aporia.errors import SettingsError
from aporia.frontends.callers import Callers, Exact
from aporia.frontends.editing import Editor
from aporia.frontends.functions import FunctionLanguage, FunctionOptions
from aporia.frontends.outline import Outline
from aporia.frontends.real import Argument, Host, RealFunction, Sample
from aporia.frontends.seam import Language, LoadedModel, Term
from aporia.source.diagnostics import error
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE


class CLanguage(FunctionLanguage):
    name = "c"
    suffixes = (".c", ".h")
    # A contract's comments are statements.
    words = re.compile(r"""//(?![/!]?\s*aporia:(?!\s*allow)).*|("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|\w+|\S)""")

    def outline(self, text: str) -> Outline:
        from aporia.frontends.c.comments import CText

        return CText(text)

    def check_options(self, options: FunctionOptions) -> None:
        try:
            shlex.split(options.cflags)
        except ValueError as failure:
            raise SettingsError(f"--cflags is split as a shell would, and has {str(failure).lower()}") from None

    def host(self, source: str, options: FunctionOptions) -> Host:
        from aporia.frontends.c.function import Workshop
        from aporia.frontends.c.project import Project

        if options.reference:
            raise SettingsError("--reference is the twin of a Python function; a C function is lifted instead")
        return Workshop(Project(source, options.cflags, options.folder or str(Path.cwd()), options.texts))

    def function(self, host: Host, target: str, options: FunctionOptions) -> RealFunction:
        from aporia.frontends.c.function import CFunction, Workshop

        assert isinstance(host, Workshop)
        return CFunction(host=host, target=target, timeout_ms=options.timeout_ms)

    def skipped_lines(self, host: Host) -> list[range]:
        from aporia.frontends.c.function import Workshop

        assert isinstance(host, Workshop)
        return host.project.skipped_lines()

    def may_leave_unwritten(self, real: RealFunction) -> bool:
        from aporia.frontends.c.function import CFunction

        assert isinstance(real, CFunction)
        return any(each.is_writable and not each.columns for each in real.signature.parameters)

    def argument(self, code: str) -> Argument:
        """A number, or a list in braces. A word stays as it is, as it may be an enumerator."""
        try:
            shown = ast.literal_eval(code.strip().replace("{", "[").replace("}", "]"))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            shown = code.strip()
        return {"code": code, "shown": shown}

    def meaning(self, text: str) -> object:
        from aporia.frontends.c.comments import CText

        return CText(text).meaning()

    def spell(self, term: Term) -> str:
        from aporia.frontends.c.printing import CPrinter

        return CPrinter().spell(term)

    def editor(self, sources: Sources) -> Editor:
        from aporia.frontends.c.editing import CEditor

        return CEditor(sources)

    def editor_for(self, real: RealFunction, sources: Sources) -> Editor:
        from aporia.frontends.c.editing import CEditor
        from aporia.frontends.c.function import Workshop

        assert isinstance(real.host, Workshop)
        return CEditor(sources, real.host.project, real.target.rpartition(":")[2])

    def callers(self, real: RealFunction, sources: Sources, sample: Sample, exact: Exact) -> Callers:
        from aporia.frontends.c.callers import CCallers
        from aporia.frontends.c.function import CFunction

        assert isinstance(real, CFunction)
        return CCallers(real, sources, sample, exact)


class OtherCompiledLanguage(Language):
    """C++ and Fortran, which are only told apart so that they get a plain answer."""

    name = "compiled"
    suffixes = (
        ".cpp",
        ".cc",
        ".cxx",
        ".c++",
        ".hpp",
        ".hh",
        ".hxx",
        ".f",
        ".for",
        ".f77",
        ".f90",
        ".f95",
        ".f03",
        ".f08",
    )

    def load(self, sources: Sources) -> LoadedModel:
        language = "Fortran" if Path(sources.path).suffix.lower().startswith(".f") else "C++"
        message = f"Aporia does not read {language}, but `--program` runs it as outside code (docs/outside-code.md)"
        raise ModelError([error("unreadable", message, NOWHERE)], "", sources.path)
