"""What is asked of libclang itself: a parse, and the kind, type, value and attributes of a cursor."""

import ctypes
import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

from clang import cindex

from aporia.frontends.c.tree import VOID, CType

Cursor = Any

_SIGNED = {"CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG"}
_UNSIGNED = {"CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG"}
# To ask for the size of some other types, such as a builtin function's, ends the process.
_SIZED = {*_SIGNED, *_UNSIGNED, "FLOAT", "DOUBLE", "BOOL", "ENUM", "POINTER", "CONSTANTARRAY", "RECORD"}
_INTEGER_RESULT, _FLOAT_RESULT = 1, 2  # of `CXEvalResultKind`
# In bytes, of which only those in use take memory. A term of a sum needs about 600.
_PARSER_STACK = 128 << 20


class _RangeList(ctypes.Structure):
    _fields_ = (("count", ctypes.c_uint), ("ranges", ctypes.POINTER(cindex.SourceRange)))


def skipped_lines(path: str, flags: Sequence[str], texts: Mapping[str, str]) -> list[range]:
    """The lines of a file that an `#if` leaves out. The record that tells is slow to walk, so it has its own parse."""
    record = cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
    unit = parsed(path, flags, texts, record)
    found = api().clang_getSkippedRanges(unit, unit.get_file(path))
    try:
        return [range(each.start.line, each.end.line) for each in found.contents.ranges[: found.contents.count]]
    finally:
        api().clang_disposeSourceRangeList(found)


@cache
def first_macros(flags: tuple[str, ...]) -> dict[str, str]:
    unit = parsed("empty.c", flags, {"empty.c": ""}, cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD)
    macros = (each for each in unit.cursor.get_children() if kind_of(each) == "MACRO_DEFINITION")
    return {each.spelling: " ".join(token.spelling for token in [*each.get_tokens()][1:]) for each in macros}


def is_weak(declared: Cursor) -> bool:
    """libclang does not say which attribute one is, but its first token does."""
    attributes = declared.get_children() if api().clang_Cursor_hasAttrs(declared) else ()
    for each in (each for each in attributes if kind_of(each) == "UNEXPOSED_ATTR"):
        start = cindex.SourceRange.from_locations(each.extent.start, each.extent.start)
        if any(token.spelling.strip("_") == "weak" for token in declared.translation_unit.get_tokens(extent=start)):
            return True
    return False


def may_have_effects(cursor: Cursor) -> bool:
    """libclang gives the value of `(n++, 1)` as that of a constant."""
    named = (each.referenced for each in cursor.walk_preorder() if kind_of(each) == "DECL_REF_EXPR")
    return any(
        kind_of(each) != "ENUM_CONSTANT_DECL"
        and not (each.type.is_const_qualified() or each.spelling.startswith("__builtin_"))
        for each in named
    )


def parsed(path: str, flags: Sequence[str], texts: Mapping[str, str], options: int = 0) -> Any:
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


def kind_of(cursor: Cursor) -> str:
    try:
        return str(cursor.kind.name)
    except ValueError:  # the library is newer than its bindings' list
        return ""


def type_of(written: Any, is_field: bool = False) -> CType:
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
        shape = type_of(own.get_declaration().enum_type)
    elif kind == "POINTER":
        pointee = (written if written.kind.name == "POINTER" else own).get_pointee()
        shape = CType("pointer", element=None if is_field else type_of(pointee))
    elif kind in ("CONSTANTARRAY", "INCOMPLETEARRAY", "VARIABLEARRAY"):
        element = type_of((written if written.kind == own.kind else own).get_array_element_type(), is_field)
        if own.is_const_qualified():
            element = replace(element, is_const=True)
        if element.cells:
            shape = CType("array", element=element, length=max(own.get_array_size(), 0))
    elif kind == "RECORD" and kind_of(own.get_declaration()) == "STRUCT_DECL":
        fields = list(own.get_fields())
        if fields and all(each.spelling.isidentifier() and not each.is_bitfield() for each in fields):
            shape = CType("struct", fields=tuple((each.spelling, type_of(each.type, True)) for each in fields))
    elif kind in ("VOID", "FUNCTIONPROTO", "FUNCTIONNOPROTO"):
        shape = CType("void" if kind == "VOID" else "function")
    is_const, is_volatile = own.is_const_qualified(), own.is_volatile_qualified()
    return replace(shape, name=written.spelling, size=size, is_const=is_const, is_volatile=is_volatile)


def constant_of(cursor: Cursor) -> int | float | None:
    library = api()
    result = library.clang_Cursor_Evaluate(cursor)
    if not result:
        return None
    try:
        if library.clang_EvalResult_getKind(result) == _FLOAT_RESULT:
            return float(library.clang_EvalResult_getAsDouble(result))
        if library.clang_EvalResult_getKind(result) != _INTEGER_RESULT:
            return None
        if library.clang_EvalResult_isUnsignedInt(result):
            return int(library.clang_EvalResult_getAsUnsigned(result))
        return int(library.clang_EvalResult_getAsLongLong(result))
    finally:
        library.clang_EvalResult_dispose(result)


@cache
def api() -> Any:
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
