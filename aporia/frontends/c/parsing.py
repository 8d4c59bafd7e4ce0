"""Reads one file with libclang, and translates each definition to a `Node` when it is first asked for."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from typing import Any

from clang import cindex

from aporia.frontends.c.compiler import without_includes
from aporia.frontends.c.tree import VOID, CType, Node, Place, Symbol
from aporia.frontends.real import Refused
from aporia.source.spans import split_lines

Cursor = Any

# In the order of libclang's `CXBinaryOperatorKind` and `CXUnaryOperatorKind`.
_BINARY = "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,".split()  # noqa: SIM905
_UNARY = "? x++ x-- ++ -- & * + - ~ ! __real__ __imag__ __extension__ co_await".split()  # noqa: SIM905
_SIGNED = {"CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG"}
_UNSIGNED = {"CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG"}
# To ask for the size of some other types, such as a builtin function's, ends the process.
_SIZED = {*_SIGNED, *_UNSIGNED, "FLOAT", "DOUBLE", "BOOL", "ENUM", "POINTER", "CONSTANTARRAY", "RECORD"}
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
_INTEGER_RESULT, _FLOAT_RESULT = 1, 2  # of `CXEvalResultKind`
# Of one definition. Each term of a sum is a level, and takes four of Python's frames; the rest are to spare.
_DEEPEST, _FRAMES_PER_LEVEL = 1000, 6
_MOST_NODES = 200_000
# In bytes, of which only those in use take memory. A term of a sum needs about 600.
_PARSER_STACK = 128 << 20


class _RangeList(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("ranges", ctypes.POINTER(cindex.SourceRange)))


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
            self._unit = _parsed(path, flags, texts)
        except cindex.TranslationUnitLoadError:
            raise Refused(f"libclang cannot read it with the flags {' '.join(flags)}") from None
        self._users_files: list[str] = []
        self._refuse_errors()
        self._declared: dict[str, Cursor] = {}
        self.enumerators: dict[str, int] = {}
        for cursor in self._unit.cursor.get_children():
            if _kind(cursor) in ("FUNCTION_DECL", "VAR_DECL"):
                self._declared[cursor.spelling] = cursor
            elif _kind(cursor) == "ENUM_DECL":
                constants = (each for each in cursor.get_children() if _kind(each) == "ENUM_CONSTANT_DECL")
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
        return _first_macros(without_includes(self._flags))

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
            self._types[key] = _type(written)
        return self._types[key]

    def _symbol(self, cursor: Cursor) -> Symbol:
        first = cursor.canonical
        key = first.hash, first.spelling
        if key not in self._symbols:
            is_static = _kind(cursor) == "FUNCTION_DECL" or _api().clang_Cursor_hasVarDeclGlobalStorage(cursor) == 1
            self._symbols[key] = Symbol(
                cursor.spelling,
                self._type((cursor.get_definition() or cursor).type),
                self._name_place(cursor.get_definition() or cursor),
                is_static,
                cursor.linkage == cindex.LinkageKind.EXTERNAL,
                first.location.is_in_system_header or cursor.spelling.startswith("__builtin_"),
                is_static and _is_weak(cursor.get_definition() or cursor),
                self.path,
                partial(self._definition, cursor),
            )
        return self._symbols[key]

    def _definition(self, declared: Cursor) -> Node | None:
        cursor = declared.get_definition()
        if _kind(declared) != "FUNCTION_DECL":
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
        initialiser = _api().clang_Cursor_getVarDeclInitializer(cursor) if _kind(cursor) == "VAR_DECL" else None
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
        kind, place = _kind(cursor), self._place(cursor, around)
        inner = list(cursor.get_children())
        made = partial(Node, type=self._type(cursor.type), place=place)

        def nodes(cursors: Iterable[Cursor]) -> tuple[Node, ...]:
            return tuple(self._node(each, place) for each in cursors)

        if kind in _PLAIN:
            return made(_PLAIN[kind], children=nodes(inner))
        match kind:
            case "DECL_REF_EXPR" if _kind(cursor.referenced) != "ENUM_CONSTANT_DECL":
                return made("name", symbol=self._symbol(cursor.referenced))
            case "STRING_LITERAL":
                return made("string", text=cursor.spelling)
            case "BINARY_OPERATOR" | "COMPOUND_ASSIGNMENT_OPERATOR":
                sign = _BINARY[_api().clang_getCursorBinaryOperatorKind(cursor)]
                is_assignment = sign == "=" or kind != "BINARY_OPERATOR"
                return made("assign" if is_assignment else "binary", children=nodes(inner), text=sign)
            case "UNARY_OPERATOR":
                sign = _UNARY[_api().clang_getCursorUnaryOperatorKind(cursor)]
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
                if inner[-1].type.kind.name != "LONGDOUBLE" or _may_have_effects(cursor) or _constant(cursor) is None:
                    return made("cast", children=nodes(inner[-1:]), text="" if kind == "UNEXPOSED_EXPR" else "written")
            case "COMPOUND_STMT":
                return made("block", children=self._statements(inner, place))
            case "DECL_STMT":
                variables = (each for each in inner if _kind(each) == "VAR_DECL")
                return made("group", children=tuple(map(self._declaration, variables)))
            case "SWITCH_STMT":
                body = self._node(inner[1], place) if _kind(inner[1]) == "COMPOUND_STMT" else None
                body = body or made("block", children=self._statements(inner[1:], place))
                return made("switch", children=(self._node(inner[0], place), body))
            case "GOTO_STMT":
                return made("goto", text=inner[0].spelling)
            case "WHILE_STMT" | "DO_STMT" | "FOR_STMT":
                return self._loop(cursor, inner, place)
            case "UNEXPOSED_STMT" if len(inner) == 1 and _kind(inner[0]) == "NULL_STMT":  # a `fallthrough` attribute
                return made("nothing")
        is_foldable = kind in ("DECL_REF_EXPR", "UNEXPOSED_EXPR", "CSTYLE_CAST_EXPR") and not _may_have_effects(cursor)
        if kind in _CONSTANTS or is_foldable:
            value = _constant(cursor)
            if value is not None:
                return made("number", value=value)
        what = "assembly" if "ASM" in kind else f"`{self._text(place)[:40]}`"
        return made("refused", children=nodes(each for each in inner if _kind(each)), text=f"{what} is not modelled")

    def _statements(self, cursors: Sequence[Cursor], around: Place) -> tuple[Node, ...]:
        """With each label as a statement of its own."""
        found = []
        for cursor in cursors:
            while _kind(cursor) in _LABELS:
                *values, labelled = cursor.get_children()
                place = self._place(cursor, around)
                if len(values) > 1:
                    found.append(Node("cases", VOID, place))  # GNU's `case 1 ... 3`, which a `switch` refuses
                else:
                    kind = _kind(cursor).removesuffix("_STMT").lower()
                    value = _constant(values[0]) if values else 0
                    found.append(Node(kind, VOID, place, text=cursor.spelling, value=value or 0))
                cursor = labelled
            found.append(self._node(cursor, around))
        return tuple(found)

    def _loop(self, cursor: Cursor, inner: list[Cursor], place: Place) -> Node:
        nothing, kind = Node("nothing", VOID, place), _kind(cursor)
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
        _api().clang_getFileLocation(location, ctypes.byref(handle), ctypes.byref(line), ctypes.byref(column), None)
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


def skipped_lines(path: str, flags: Sequence[str], texts: Mapping[str, str]) -> list[range]:
    """The lines of a file that an `#if` leaves out. The record that tells is slow to walk, so it has its own parse."""
    record = cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
    unit = _parsed(path, flags, texts, record)
    found = _api().clang_getSkippedRanges(unit, unit.get_file(path))
    try:
        return [range(each.start.line, each.end.line) for each in found.contents.ranges[: found.contents.count]]
    finally:
        _api().clang_disposeSourceRangeList(found)


@cache
def _first_macros(flags: tuple[str, ...]) -> dict[str, str]:
    unit = _parsed("empty.c", flags, {"empty.c": ""}, cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD)
    macros = (each for each in unit.cursor.get_children() if _kind(each) == "MACRO_DEFINITION")
    return {each.spelling: " ".join(token.spelling for token in [*each.get_tokens()][1:]) for each in macros}


def _is_weak(declared: Cursor) -> bool:
    """libclang does not say which attribute one is, but its first token does."""
    attributes = declared.get_children() if _api().clang_Cursor_hasAttrs(declared) else ()
    for each in (each for each in attributes if _kind(each) == "UNEXPOSED_ATTR"):
        start = cindex.SourceRange.from_locations(each.extent.start, each.extent.start)
        if any(token.spelling.strip("_") == "weak" for token in declared.translation_unit.get_tokens(extent=start)):
            return True
    return False


def _is_numbers(type: CType) -> bool:
    return _is_numbers(type.element) if type.kind == "array" and type.element else type.is_number


def _may_have_effects(cursor: Cursor) -> bool:
    """libclang gives the value of `(n++, 1)` as that of a constant."""
    named = (each.referenced for each in cursor.walk_preorder() if _kind(each) == "DECL_REF_EXPR")
    return any(
        _kind(each) != "ENUM_CONSTANT_DECL"
        and not (each.type.is_const_qualified() or each.spelling.startswith("__builtin_"))
        for each in named
    )


def _parsed(path: str, flags: Sequence[str], texts: Mapping[str, str], options: int = 0) -> Any:
    """On a large stack. On that of libclang's own thread, a sum of 15,000 terms ends the process."""
    os.environ["LIBCLANG_NOTHREADS"] = "1"
    words = ["-xc", "-Wno-everything", *flags]
    with ThreadPoolExecutor(1) as thread:
        usual = threading.stack_size(_PARSER_STACK)
        try:
            unit = thread.submit(cindex.Index.create().parse, path, words, list(texts.items()), options)
        finally:
            threading.stack_size(usual)
        return unit.result()


def _kind(cursor: Cursor) -> str:
    try:
        return str(cursor.kind.name)
    except ValueError:  # the library is newer than its bindings' list
        return ""


def _type(written: Any, is_field: bool = False) -> CType:
    own = written.get_canonical()
    try:
        kind = own.kind.name
    except ValueError:
        kind = ""
    if kind == "INVALID":
        return VOID
    shape = CType("other")
    size = max(own.get_size(), 0) if kind in _SIZED else 0
    if kind in _SIGNED or kind in _UNSIGNED:
        shape = CType("int", 8 * size, kind in _SIGNED)
    elif kind in ("FLOAT", "DOUBLE", "BOOL"):
        shape = CType("bool" if kind == "BOOL" else "float", 8 * size)
    elif kind == "ENUM":
        shape = _type(own.get_declaration().enum_type)
    elif kind == "POINTER":
        pointee = (written if written.kind.name == "POINTER" else own).get_pointee()
        shape = CType("pointer", element=None if is_field else _type(pointee))
    elif kind in ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY"):
        element = _type((written if written.kind == own.kind else own).get_array_element_type(), is_field)
        if own.is_const_qualified():
            element = replace(element, is_const=True)
        if element.cells:
            shape = CType("array", element=element, length=max(own.get_array_size(), 0))
    elif kind == "RECORD" and _kind(own.get_declaration()) == "STRUCT_DECL":
        fields = list(own.get_fields())
        if fields and all(each.spelling.isidentifier() and not each.is_bitfield() for each in fields):
            shape = CType("struct", fields=tuple((each.spelling, _type(each.type, True)) for each in fields))
    elif kind in ("VOID", "FUNCTIONPROTO", "FUNCTIONNOPROTO"):
        shape = CType("void" if kind == "VOID" else "function")
    is_const, is_volatile = own.is_const_qualified(), own.is_volatile_qualified()
    return replace(shape, name=written.spelling, size=size, is_const=is_const, is_volatile=is_volatile)


def _constant(cursor: Cursor) -> int | float | None:
    api = _api()
    result = api.clang_Cursor_Evaluate(cursor)
    if not result:
        return None
    try:
        if api.clang_EvalResult_getKind(result) == _FLOAT_RESULT:
            return float(api.clang_EvalResult_getAsDouble(result))
        if api.clang_EvalResult_getKind(result) != _INTEGER_RESULT:
            return None
        if api.clang_EvalResult_isUnsignedInt(result):
            return int(api.clang_EvalResult_getAsUnsigned(result))
        return int(api.clang_EvalResult_getAsLongLong(result))
    finally:
        api.clang_EvalResult_dispose(result)


@cache
def _api() -> Any:
    """libclang, with the functions that its Python bindings leave out."""
    library, cursor, pointer = cindex.conf.lib, cindex.Cursor, ctypes.c_void_p
    for entry in (
        ("clang_getCursorBinaryOperatorKind", [cursor], ctypes.c_int),
        ("clang_getCursorUnaryOperatorKind", [cursor], ctypes.c_int),
        ("clang_Cursor_hasVarDeclGlobalStorage", [cursor], ctypes.c_int),
        ("clang_Cursor_hasAttrs", [cursor], ctypes.c_uint),
        ("clang_Cursor_getVarDeclInitializer", [cursor], cursor, cursor.from_cursor_result),
        ("clang_getFileLocation", [cindex.SourceLocation, pointer, pointer, pointer, pointer]),
        ("clang_getSkippedRanges", [cindex.TranslationUnit, cindex.File], ctypes.POINTER(_RangeList)),
        ("clang_disposeSourceRangeList", [pointer]),
        ("clang_Cursor_Evaluate", [cursor], pointer),
        ("clang_EvalResult_getKind", [pointer], ctypes.c_int),
        ("clang_EvalResult_isUnsignedInt", [pointer], ctypes.c_uint),
        ("clang_EvalResult_getAsUnsigned", [pointer], ctypes.c_ulonglong),
        ("clang_EvalResult_getAsLongLong", [pointer], ctypes.c_longlong),
        ("clang_EvalResult_getAsDouble", [pointer], ctypes.c_double),
        ("clang_EvalResult_dispose", [pointer]),
    ):
        cindex.register_function(library, entry, False)
    return library
