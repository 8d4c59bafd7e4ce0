"""Reads one file with libclang, and translates each definition to a `Node` when it is first asked for."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from clang import cindex

from aporia.frontends.c.compiler import without_includes
from aporia.frontends.c.libclang import (
    Cursor,
    api,
    constant_of,
    first_macros,
    is_weak,
    kind_of,
    may_have_effects,
    parsed,
    type_of,
)
from aporia.frontends.c.tree import VOID, CType, Node, Place, Symbol
from aporia.frontends.real import Refused
from aporia.source.spans import split_lines

# In the order of libclang's `CXBinaryOperatorKind` and `CXUnaryOperatorKind`.
_BINARY = "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,".split()  # noqa: SIM905
_UNARY = "? x++ x-- ++ -- & * + - ~ ! __real__ __imag__ __extension__ co_await".split()  # noqa: SIM905
_CONSTANTS = {"INTEGER_LITERAL", "FLOATING_LITERAL", "CHARACTER_LITERAL", "CXX_UNARY_EXPR"}  # the last is `sizeof`
# The nodes whose children are those of libclang.
_PLAIN = {
    "PAREN_EXPR": "brackets",
    "CONDITIONAL_OPERATOR": "choice",
    "ARRAY_SUBSCRIPT_EXPR": "index",
    "CALL_EXPR": "call",
    "INIT_LIST_EXPR": "list",
    "StmtExpr": "statements",
    "IF_STMT": "if",
    "RETURN_STMT": "return",
    "BREAK_STMT": "break",
    "CONTINUE_STMT": "continue",
    "NULL_STMT": "nothing",
}
_LABELS = ("LABEL_STMT", "CASE_STMT", "DEFAULT_STMT")
# Of one definition. Each term of a sum is a level, and takes four of Python's frames; the rest are to spare.
_DEEPEST, _FRAMES_PER_LEVEL = 1000, 6
_MOST_NODES = 200_000


class _PastLimit(Exception):
    pass


class ParsedFile:
    """One translation unit. Raises `Refused` at its first error."""

    def __init__(self, path: str, flags: Sequence[str], texts: Mapping[str, str], read: Callable[[str], str]) -> None:
        """`texts` stand for the files at their paths, and `read` gives the text of any file."""
        self.path, self._flags, self._read = path, flags, read
        self._symbols: dict[tuple[int, str], Symbol] = {}
        self._types: dict[int | None, CType] = {}
        self._lines: dict[str, list[str]] = {}
        self._paths: dict[int, str] = {}
        self._depth = self._count = 0  # of nodes, in the definition that is being translated
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_LEVEL * _DEEPEST))
        try:
            self._unit = parsed(path, flags, texts)
        except cindex.TranslationUnitLoadError:
            raise Refused(f"libclang cannot read it with the flags {' '.join(flags)}") from None
        self._users_files: list[str] = []
        self._refuse_errors()
        self._declared: dict[str, Cursor] = {}
        self.enumerators: dict[str, int] = {}
        for cursor in self._unit.cursor.get_children():
            if kind_of(cursor) in ("FUNCTION_DECL", "VAR_DECL"):
                self._declared[cursor.spelling] = cursor
            elif kind_of(cursor) == "ENUM_DECL":
                constants = (each for each in cursor.get_children() if kind_of(each) == "ENUM_CONSTANT_DECL")
                self.enumerators |= {each.spelling: each.enum_value for each in constants}

    def symbol(self, name: str) -> Symbol | None:
        return self._symbol(self._declared[name]) if name in self._declared else None

    def code_and_pointers(self) -> list[Node]:
        """The definitions of its functions, and of those globals that are more than numbers."""
        own = (each for each in self._declared.values() if not each.location.is_in_system_header)
        symbols = (each for each in map(self._symbol, own) if not _is_numbers(each.type))
        return [each.definition for each in symbols if each.definition]

    def first_macros(self) -> dict[str, str]:
        """Those that libclang has before it reads anything."""
        return first_macros(without_includes(self._flags))

    def users_files(self) -> list[str]:
        """Itself, and all that it includes but for the system's headers."""
        if not self._users_files:
            included = dict.fromkeys(each.include.name for each in self._unit.get_includes())
            own = (name for name in included if not self._unit.get_location(name, 0).is_in_system_header)
            self._users_files = list(dict.fromkeys([self.path, *map(os.path.realpath, own)]))
        return self._users_files

    def _refuse_errors(self) -> None:
        """A system header may use what only its own compiler knows. That matters only where it is used."""
        for each in self._unit.diagnostics:
            if each.severity == each.Fatal or (each.severity == each.Error and not each.location.is_in_system_header):
                message = each.spelling
                if "file not found" in message:
                    message += ": name its folder with --cflags -IFOLDER, or in a compile_commands.json"
                file, line, column = self._position(each.location)
                raise Refused(message, (file, line, column, line, column + 1) if file else None)

    def _type(self, written: Any) -> CType:
        key = written.data[0]  # libclang keeps one object for each type
        if key not in self._types:
            self._types[key] = type_of(written)
        return self._types[key]

    def _symbol(self, cursor: Cursor) -> Symbol:
        first = cursor.canonical
        key = first.hash, first.spelling
        if key not in self._symbols:
            is_static = kind_of(cursor) == "FUNCTION_DECL" or api().clang_Cursor_hasVarDeclGlobalStorage(cursor) == 1
            self._symbols[key] = Symbol(
                cursor.spelling,
                self._type((cursor.get_definition() or cursor).type),
                self._name_place(cursor.get_definition() or cursor),
                is_static,
                cursor.linkage == cindex.LinkageKind.EXTERNAL,
                first.location.is_in_system_header or cursor.spelling.startswith("__builtin_"),
                is_static and is_weak(cursor.get_definition() or cursor),
                self.path,
                partial(self._definition, cursor),
            )
        return self._symbols[key]

    def _definition(self, declared: Cursor) -> Node | None:
        cursor = declared.get_definition()
        if kind_of(declared) != "FUNCTION_DECL":
            # `double x;` defines x, though libclang waits for one with an initialiser.
            tentative = (self._declared.get(declared.spelling, declared), declared, declared.canonical)
            defining = (each for each in tentative if each and each.storage_class.name != "EXTERN")
            cursor = cursor or next(defining, None)
            return self._declaration(cursor) if cursor else None
        if cursor is None:
            return None
        place = self._place(cursor, self._name_place(cursor))
        parameters = [self._declaration(each) for each in cursor.get_arguments()]
        body = self._node([*cursor.get_children()][-1], place)
        if cursor.type.kind.name == "FUNCTIONPROTO" and cursor.type.is_function_variadic():
            body = Node("refused", VOID, place, (body,), "it takes a varying number of arguments")
        return Node("function", self._type(cursor.result_type), place, (*parameters, body), symbol=self._symbol(cursor))

    def _declaration(self, cursor: Cursor) -> Node:
        symbol = self._symbol(cursor)
        place = self._place(cursor, symbol.place)
        initialiser = api().clang_Cursor_getVarDeclInitializer(cursor) if kind_of(cursor) == "VAR_DECL" else None
        children = (self._node(initialiser, place),) if initialiser else ()
        if any(each.kind.is_attribute() and "cleanup" in self._text(place) for each in cursor.get_children()):
            return Node("refused", VOID, place, children, "it has a variable with a cleanup function")
        return Node("declare", self._type(cursor.type), place, children, symbol=symbol)

    def _node(self, cursor: Cursor, around: Place) -> Node:
        """A body or an initialiser that is past a limit is refused as a whole.

        Python's limit on recursion must not be met first: ctypes would swallow the error, and children would be lost.
        """
        self._count = self._count + 1 if self._depth else 0
        self._depth += 1
        try:
            if self._depth > _DEEPEST:
                raise _PastLimit(f"it is nested over {_DEEPEST:,} levels deep")
            if self._count > _MOST_NODES:
                raise _PastLimit(f"it has over {_MOST_NODES:,} parts, with its macros written out")
            return self._translated(cursor, around)
        except _PastLimit as limit:
            if self._depth > 1:
                raise
            return Node("refused", VOID, around, text=str(limit))
        finally:
            self._depth -= 1

    def _translated(self, cursor: Cursor, around: Place) -> Node:
        kind, place = kind_of(cursor), self._place(cursor, around)
        inner = list(cursor.get_children())
        made = partial(Node, type=self._type(cursor.type), place=place)

        def nodes(cursors: Iterable[Cursor]) -> tuple[Node, ...]:
            return tuple(self._node(each, place) for each in cursors)

        if kind in _PLAIN:
            return made(_PLAIN[kind], children=nodes(inner))
        match kind:
            case "DECL_REF_EXPR" if kind_of(cursor.referenced) != "ENUM_CONSTANT_DECL":
                return made("name", symbol=self._symbol(cursor.referenced))
            case "STRING_LITERAL":
                return made("string", text=cursor.spelling)
            case "BINARY_OPERATOR" | "COMPOUND_ASSIGNMENT_OPERATOR":
                sign = _BINARY[api().clang_getCursorBinaryOperatorKind(cursor)]
                is_assignment = sign == "=" or kind != "BINARY_OPERATOR"
                return made("assign" if is_assignment else "binary", children=nodes(inner), text=sign)
            case "UNARY_OPERATOR":
                sign = _UNARY[api().clang_getCursorUnaryOperatorKind(cursor)]
                return made("brackets" if sign == "__extension__" else "unary", children=nodes(inner), text=sign)
            case "MEMBER_REF_EXPR":
                return made("member", children=nodes(inner), text=cursor.spelling)
            case "MEMBER_REF":
                return made("field", text=cursor.spelling)
            case "COMPOUND_LITERAL_EXPR":
                return made("literal", children=nodes(inner[-1:]))
            case "UNEXPOSED_EXPR" if len(inner) > 1 and cursor.type.kind.name == "VOID":
                is_range = len(inner) > 2 and any(each.spelling == "..." for each in cursor.get_tokens())
                return made("designated", children=nodes(inner), text="..." if is_range else "")
            case "UNEXPOSED_EXPR" | "CSTYLE_CAST_EXPR" if inner and (len(inner) == 1 or kind != "UNEXPOSED_EXPR"):
                # A `long double` constant, such as `DBL_EPSILON` may be, is known once it is converted.
                if inner[-1].type.kind.name != "LONGDOUBLE" or may_have_effects(cursor) or constant_of(cursor) is None:
                    return made("cast", children=nodes(inner[-1:]), text="" if kind == "UNEXPOSED_EXPR" else "written")
            case "COMPOUND_STMT":
                return made("block", children=self._statements(inner, place))
            case "DECL_STMT":
                variables = (each for each in inner if kind_of(each) == "VAR_DECL")
                return made("group", children=tuple(map(self._declaration, variables)))
            case "SWITCH_STMT":
                body = self._node(inner[1], place) if kind_of(inner[1]) == "COMPOUND_STMT" else None
                body = body or made("block", children=self._statements(inner[1:], place))
                return made("switch", children=(self._node(inner[0], place), body))
            case "GOTO_STMT":
                return made("goto", text=inner[0].spelling)
            case "WHILE_STMT" | "DO_STMT" | "FOR_STMT":
                return self._loop(cursor, inner, place)
            case "UNEXPOSED_STMT" if len(inner) == 1 and kind_of(inner[0]) == "NULL_STMT":  # a `fallthrough` attribute
                return made("nothing")
        is_foldable = kind in ("DECL_REF_EXPR", "UNEXPOSED_EXPR", "CSTYLE_CAST_EXPR") and not may_have_effects(cursor)
        if kind in _CONSTANTS or is_foldable:
            value = constant_of(cursor)
            if value is not None:
                return made("number", value=value)
        what = "assembly" if "ASM" in kind else f"`{self._text(place)[:40]}`"
        return made("refused", children=nodes(each for each in inner if kind_of(each)), text=f"{what} is not modelled")

    def _statements(self, cursors: Sequence[Cursor], around: Place) -> tuple[Node, ...]:
        """With each label as a statement of its own."""
        found = []
        for cursor in cursors:
            while kind_of(cursor) in _LABELS:
                *values, labelled = cursor.get_children()
                place = self._place(cursor, around)
                if len(values) > 1:
                    found.append(Node("cases", VOID, place))  # GNU's `case 1 ... 3`, which a `switch` refuses
                else:
                    kind = kind_of(cursor).removesuffix("_STMT").lower()
                    value = constant_of(values[0]) if values else 0
                    found.append(Node(kind, VOID, place, text=cursor.spelling, value=value or 0))
                cursor = labelled
            found.append(self._node(cursor, around))
        return tuple(found)

    def _loop(self, cursor: Cursor, inner: list[Cursor], place: Place) -> Node:
        nothing, kind = Node("nothing", VOID, place), kind_of(cursor)
        parts = [self._node(each, place) for each in inner]
        if kind == "DO_STMT":
            return Node("loop", VOID, parts[1].place, (parts[1], nothing, parts[0]), "do")
        *header, body = parts
        start, test, step = nothing, nothing, nothing
        if kind == "WHILE_STMT":
            test = header[0]
        elif len(header) == 3:
            start, test, step = header
        elif header:
            # libclang leaves out the parts that are missing, so the semicolons must tell which those are.
            tokens = list(cursor.get_tokens())
            signs = [each.location.offset for each in tokens if each.spelling == ";"][:2]
            if not self._text(place).startswith("for") or len(signs) < 2:
                return Node("refused", VOID, place, tuple(parts), "a macro writes a `for` that lacks a part")
            positions = [sum(each.extent.start.offset > sign for sign in signs) for each in inner[:-1]]
            start, test, step = (dict(zip(positions, header, strict=True)).get(each, nothing) for each in range(3))
        end = header[-1].place if header else (*place[:4], place[2] + 3)
        heading = (*place[:3], end[3] if header else place[1], end[4])
        return Node("block", VOID, place, (start, Node("loop", VOID, heading, (test, step, body))))

    def _place(self, cursor: Cursor, around: Place) -> Place:
        """What a macro's argument holds stands there, and what its body holds stands at the whole use."""
        extent = cursor.extent
        (file, *start), (end_file, *end) = self._position(extent.start), self._position(extent.end)
        place = file, start[0], start[1], end[0], end[1]
        if not file or file != end_file or end <= start:
            return around
        if cursor.kind.is_expression():
            text = self._text(place)
            if text.count("(") != text.count(")") and '"' not in text and "/*" not in text:
                return around  # from a macro's body to the middle of its arguments
        return place

    def _name_place(self, cursor: Cursor) -> Place:
        file, line, column = self._position(cursor.location)
        return file, line, column, line, column + len(cursor.spelling)

    def _position(self, location: Any) -> tuple[str, int, int]:
        """libclang counts columns in bytes, and a span in characters."""
        handle, line, column = ctypes.c_void_p(), ctypes.c_uint(), ctypes.c_uint()
        api().clang_getFileLocation(location, ctypes.byref(handle), ctypes.byref(line), ctypes.byref(column), None)
        if not handle.value:
            return "", 0, 0
        if handle.value not in self._paths:
            path = os.path.realpath(cindex.File(ctypes.cast(handle, cindex.c_object_p)).name)
            self._paths[handle.value] = path
            self._lines[path] = split_lines(self._read(path))
        path = self._paths[handle.value]
        text = "".join(self._lines[path][line.value - 1 : line.value])
        return path, line.value, len(text.encode()[: column.value - 1].decode(errors="ignore")) + 1

    def _text(self, place: Place) -> str:
        file, line, column, end_line, end_column = place
        lines = self._lines.get(file, [])[line - 1 : end_line] or [""]
        lines[-1] = lines[-1][: end_column - 1]
        return " ".join(lines)[column - 1 :]


def _is_numbers(type: CType) -> bool:
    return _is_numbers(type.element) if type.kind == "array" and type.element else type.is_number
