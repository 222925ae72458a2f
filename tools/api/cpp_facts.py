"""What a C++ program may rely on, one fact a line. Parameters' names are not among the facts."""

import re
from collections.abc import Iterator

from clang.cindex import AccessSpecifier, Cursor, CursorKind

from tools.api import header_list
from tools.api.declarations import CLASSES, FUNCTIONS, Declaration, Header, source_of


def _initializer(text: str, name: str) -> str:
    found = re.search(rf"\b{name}(?: = (.*)|({{.*}}))$", text)
    return (found[1] or found[2]) if found else ""


def _function(function: Declaration, cursor: Cursor) -> Iterator[str]:
    parameters = [child for child in cursor.get_children() if child.kind == CursorKind.PARM_DECL]
    types = ", ".join(parameter.type.spelling for parameter in parameters)
    head, _, _ = function.text.partition(f"{function.name}(")
    qualifiers = re.search(r"\)((?: const| noexcept| &+)*)(?: = \w+)?$", function.text)
    name = f"{function.full_name}({types}){qualifiers[1] if qualifiers else ''}"
    head = re.sub(r"\b(inline|friend) |\[\[.*?\]\] ", "", head).strip()
    if cursor.access_specifier == AccessSpecifier.PROTECTED:
        head = f"protected {head}".strip()
    yield f"{name}: {head or 'implicit'}"
    for place, parameter in enumerate(parameters):
        if default := source_of(parameter).partition(" = ")[2]:
            yield f"{name}: argument {place} = {default}"


def _class(found: Declaration, cursor: Cursor) -> Iterator[str]:
    yield f"{found.full_name}: {re.sub(rf'(class|struct) {found.name}.*', 'class', found.text)}"
    for base in cursor.get_children():
        is_base = base.kind == CursorKind.CXX_BASE_SPECIFIER
        if is_base and base.access_specifier == AccessSpecifier.PUBLIC:
            yield f"{found.full_name}: derives from {base.type.spelling}"
    # Braces initialize fields by their places, and designators must keep to their order.
    members = [(one, one.cursor) for one in found.members if one.cursor is not None]
    fields = [(one, its.type) for one, its in members if its.kind == CursorKind.FIELD_DECL]
    for place, (one, its_type) in enumerate(fields):
        yield f"{one.full_name}: field {place}, {its_type.spelling}"
        if default := _initializer(one.text, one.name):
            yield f"{one.full_name} = {default}"


def _facts(found: Declaration) -> Iterator[str]:
    cursor = found.cursor
    if cursor is None:
        yield f"#define {found.text}"
    elif cursor.kind in FUNCTIONS:
        yield from _function(found, cursor)
    elif cursor.kind in CLASSES:
        yield from _class(found, cursor)
    elif cursor.kind == CursorKind.ENUM_CONSTANT_DECL:
        yield f"{found.full_name} = {cursor.enum_value}"
    elif cursor.kind == CursorKind.VAR_DECL:
        # Limits and versions may rise, so a constant's value is not recorded.
        yield f"{found.full_name}: {cursor.type.spelling}"
    elif cursor.kind != CursorKind.FIELD_DECL:
        yield f"{found.full_name}: {found.text}"
    for member in found.members:
        yield from _facts(member)


def cpp_facts(headers: list[Header]) -> set[str]:
    facts = {f'#include "{header_list.include_name(header.path)}"' for header in headers}
    for header in headers:
        for found in header.declarations:
            facts.update(_facts(found))
    return facts
