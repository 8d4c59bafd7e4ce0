"""A notebook as one Python text, in which a comment line stands between one cell and the next."""

import ast
import builtins
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache

from aporia.frontends.python.units.project import bound_names
from aporia.source.spans import split_lines, with_line_feeds

_BETWEEN_CELLS = re.compile(r"\n(?:if True:  )?# %% next cell\n")
_STARTS_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]")
# A cell that starts with any other `%%` is not Python, or is not meant to run once.
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time\b|capture\b|prun\b)")
_FOR_IPYTHON = re.compile(
    r"(?P<indent>[ \t]*)(?:(?P<names>[\w, ]+)=[ \t]*)?"
    r"(?P<command>%+[A-Za-z]|!(?!=)|\?|[\w.*]+\?+$|(?:pip|conda) install\b)(?:\\\n|.)*",
    re.MULTILINE,
)
_MEASURES = re.compile(r"%(?:time|prun) (?! *-)")
_SETS_ANY_NAME = re.compile(r"%run\b|%store +-r\b")
_CHANGES_FOLDER = re.compile(r"%(?:cd|pushd|popd)\b(?: +-q\b)? *(?P<path>.*?)\s*")
_WRITES_FILE = re.compile(r"\s*%%(?:writefile|file) +(?P<appends>-a +|--append +)?(?P<path>.*?) *\n(?P<text>[\s\S]*)")
# IPython would expand a variable, or read an option.
_IS_NO_PLAIN_PATH = re.compile(r"^-|^$|[${]")
_MAIN_GUARD = re.compile(r"""^([ \t]*if +)(__name__ *== *(["'])__main__\3)""")
_TOKEN = re.compile(
    r"""#.*|(\"{3}|'{3})(?:\\[\s\S]|[^\\])*?\1|(["'])(?:\\[\s\S]|[^\\\n])*?\2|\\\n|[][(){}\n]""",
)


def joined(cells: Iterable[str]) -> str:
    return _join(map(_as_python, cells))


def script_for(text: str, line: int) -> str:
    """What runs for the function at this line: its cell, those above, and each below that has a name which they lack.

    The other cells are blanked, so every line keeps its number.
    """
    cells = _BETWEEN_CELLS.split(text)
    own = len(_BETWEEN_CELLS.findall("\n".join(split_lines(text)[:line])))
    names = [_names_of(cell) for cell in cells]
    kept = set(range(own + 1))
    while True:
        bound, read = (set[str]().union(*(names[index][side] for index in kept)) for side in (0, 1))
        lacking = read - bound - vars(builtins).keys()
        supplier = next((index for index, (binds, _) in enumerate(names) if binds & lacking), None)
        if supplier is None:
            break
        kept.add(supplier)
    blanked = (cell if index in kept else "\n" * cell.count("\n") for index, cell in enumerate(cells))
    return _join(blanked)


def _join(cells: Iterable[str]) -> str:
    """IPython lets a whole cell be indented. It gets a block of its own, or it would go on with the cell above."""
    texts = []
    for index, cell in enumerate(cells):
        if index:
            texts.append("if True:  # %% next cell" if _STARTS_INDENTED.match(cell) else "# %% next cell")
        texts.append(cell)
    return "\n".join(texts)


@lru_cache(1024)
def _as_python(cell: str) -> str:
    """With as many lines. Those for IPython, such as `%matplotlib inline` and `!pip install`, do nothing."""
    cell = with_line_feeds(cell)
    if written := _WRITES_FILE.match(cell):
        return _check_of_file(written) + "\n" * cell.count("\n")
    if _OTHER_LANGUAGE.match(cell):
        return "\n" * cell.count("\n")
    return "".join(_statements(cell))


def _statements(cell: str) -> Iterator[str]:
    """As Python. Inside brackets or a string, a line that starts with `%` is not for IPython."""
    start = 0
    while start < len(cell):
        magic = _FOR_IPYTHON.match(cell, start)
        if magic and _MEASURES.match(cell, magic.start("command")):
            end = _end_of_statement(cell, start)
            # Each is as long as the magic, so that the columns stay right.
            yield _MEASURES.sub("      " if magic["names"] else "pass; ", cell[start:end], count=1)
        elif magic:
            end = magic.end()
            yield magic["indent"] + _in_place_of(magic) + "\n" * magic[0].count("\n")
        else:
            end = _end_of_statement(cell, start)
            # In a kernel the cells are the main module.
            yield _MAIN_GUARD.sub(lambda guard: guard[1] + "True".ljust(len(guard[2])), cell[start:end])
        start = end


def _end_of_statement(cell: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(cell, start):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
        elif token[0] == "\n" and depth <= 0:
            return token.end()
    return len(cell)


def _in_place_of(magic: re.Match[str]) -> str:
    """A name that the magic may have set must not keep its earlier value, or a run would check other code."""
    if setter := _SETS_ANY_NAME.match(magic.string, magic.start("command")):
        return _refusal(f"cannot tell what {setter[0]} defines; use an import")
    if change := _CHANGES_FOLDER.fullmatch(magic.string, magic.start("command"), magic.end()):
        if _IS_NO_PLAIN_PATH.search(change["path"]):
            return _refusal(f"cannot tell which folder `{change[0]}` goes to; use os.chdir")
        # A kernel imports from whichever folder it is in.
        return f'__import__("os").chdir({_path_code(change["path"])}); __import__("sys").path.insert(0, "")'
    if names := (magic["names"] or "").replace(",", " ").split():
        return f"{' = '.join(names)} = None; del {', '.join(dict.fromkeys(names))}"
    return "pass"


def _check_of_file(written: re.Match[str]) -> str:
    """A run writes no file. So the one on the disk must be what the cell holds, or the run would check other code."""
    path, text = _path_code(written["path"]), written["text"].rstrip()
    test = f".endswith({text!r})" if written["appends"] else f" == {text!r}"
    is_written = f'{path}.is_file() and {path}.read_text("utf-8").rstrip(){test}'
    problem = f"does not write {written['path']}, and the file is not what its cell holds; run that cell first"
    return f"if not ({is_written}): {_refusal(problem)}"


def _path_code(typed: str) -> str:
    path = typed.strip("\"'")
    return f'__import__("pathlib").Path({path!r}).expanduser()'


def _refusal(problem: str) -> str:
    return f"raise RuntimeError({f'Aporia {problem}'!r})"


def _names_of(cell: str) -> tuple[set[str], set[str]]:
    """Those that it binds for the notebook, and those that it takes from there."""
    bound, read = set[str](), set[str]()
    for statement in _parsed(_join(["", cell])) or ():
        bound.update(bound_names(statement))
        nodes = list(ast.walk(statement))
        local = {node.arg for node in nodes if isinstance(node, ast.arg)}
        local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        read |= {node.id for node in nodes if isinstance(node, ast.Name)} - local
    return bound, read


def _parsed(cell: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(cell).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
