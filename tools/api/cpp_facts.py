"""What a C++ program may rely on, one fact a line. Parameters' names are not among the facts."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Type, TypeKind

from tools.api import header_list
from tools.api.bounds import at_most
from tools.api.declarations import CLASSES, FUNCTIONS, Declaration, Header, evaluate, source_of

# Whether a caller may count on these shows in no single declaration, so the compiler is asked.
_TRAITS = {
    "is an aggregate": "is_aggregate_v",
    "can be made without arguments": "is_default_constructible_v",
    "can be copied": "is_copy_constructible_v",
    "can be moved": "is_move_constructible_v",
    "can be assigned a copy": "is_copy_assignable_v",
    "can be assigned by moving": "is_move_assignable_v",
    "has a virtual destructor": "has_virtual_destructor_v",
}


def _initializer(field: Declaration, its_type: Type) -> str:
    """In one spelling for all the ways of leaving it empty or zero."""
    found = re.search(rf"\b{field.name}(?: = (.*)|({{.*}}))$", field.text)
    text = (found[1] or found[2]) if found else "{}"
    is_scalar = its_type.get_canonical().kind != TypeKind.RECORD
    is_empty = text == "std::nullopt" or (is_scalar and text in ("0", "false", "nullptr"))
    return "{}" if is_empty else text


def _function(function: Declaration, cursor: Cursor) -> Iterator[str]:
    parameters = [child for child in cursor.get_children() if child.kind == CursorKind.PARM_DECL]
    defaults = [source_of(parameter).partition(" = ")[2] for parameter in parameters]
    head, _, _ = function.text.partition(f"{function.name}(")
    found = re.search(r"\)( const)?( &+)?( noexcept)?( -> .*?)?(?: = \w+)?$", function.text)
    const, reference, noexcept, result = found.groups("") if found else ("",) * 4
    promises = [noexcept.strip()] * bool(noexcept) + re.findall(r"\bconstexpr\b", head)
    head = re.sub(r"\b(inline|friend|constexpr) |\[\[.*?\]\] ", "", head).strip() + result
    if cursor.access_specifier == AccessSpecifier.PROTECTED:
        head = f"protected {head}".strip()
    # Each way of calling it is a fact, so a parameter with a default may be added. Not so for an
    # overrider, which must repeat the whole signature.
    fewest = len(parameters) if cursor.is_virtual_method() else defaults.count("")
    for count in range(fewest, len(parameters) + 1):
        types = ", ".join(parameter.type.spelling for parameter in parameters[:count])
        name = f"{function.full_name}({types}){const}{reference}"
        if cursor.is_virtual_method():
            name += noexcept
        yield from (f"{name}: {fact}" for fact in [head or "implicit", *promises])
        for place, default in enumerate(defaults[:count]):
            if default:
                yield f"{name}: argument {place} = {default}"


def _class(found: Declaration, cursor: Cursor) -> Iterator[str]:
    head, _, _ = found.text.partition(" : ")
    yield f"{found.full_name}: {re.sub(r'(class|struct) [^<>]*$', 'class', head)}"
    children = list(cursor.get_children())
    for base in children:
        is_base = base.kind == CursorKind.CXX_BASE_SPECIFIER
        if is_base and base.access_specifier == AccessSpecifier.PUBLIC:
            yield f"{found.full_name}: derives from {base.type.spelling}"
    if not any(child.kind == CursorKind.CXX_FINAL_ATTR for child in children):
        pure = [child.displayname for child in children if child.is_pure_virtual_method()]
        yield at_most(f"{found.full_name}: a subclass must override", pure)
    # Braces initialize fields by their places, and designators must keep to their order.
    members = [(one, one.cursor) for one in found.members if one.cursor is not None]
    fields = [(one, its.type) for one, its in members if its.kind == CursorKind.FIELD_DECL]
    for place, (one, its_type) in enumerate(fields):
        yield f"{one.full_name}: field {place}, {its_type.spelling}"
        yield f"{one.full_name} = {_initializer(one, its_type)}"


def _plain_classes(declarations: list[Declaration]) -> Iterator[str]:
    for found in declarations:
        cursor = found.cursor
        if cursor is None or cursor.kind not in CLASSES or found.text.startswith("template"):
            continue
        if cursor.access_specifier != AccessSpecifier.PROTECTED:
            yield found.full_name
            yield from _plain_classes(found.members)


def _traits(headers: list[Header], scratch: Path) -> Iterator[str]:
    questions = {
        f"{name}: {fact}": f"std::{trait}<{name}>"
        for header in headers
        for name in _plain_classes(header.declarations)
        for fact, trait in _TRAITS.items()
    }
    answers = evaluate(scratch, [header.path for header in headers], list(questions.values()))
    return itertools.compress(questions, answers)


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
        yield f"{found.full_name}: {cursor.type.spelling}"
        # Limits and versions may rise, and the operators' record has what matters of a signature.
        if not re.search(r"^(max_|most_|newest_|signature$)|version", found.name):
            yield f"{found.full_name} = {_initializer(found, cursor.type)}"
    elif cursor.kind != CursorKind.FIELD_DECL:
        yield f"{found.full_name}: {found.text}"
    for member in found.members:
        yield from _facts(member)


def cpp_facts(headers: list[Header], scratch: Path) -> set[str]:
    """Of what `read_headers` gave, with the same `scratch`."""
    facts = {f'#include "{header_list.include_name(header.path)}"' for header in headers}
    for header in headers:
        for found in header.declarations:
            facts.update(_facts(found))
    return facts.union(_traits(headers, scratch))
