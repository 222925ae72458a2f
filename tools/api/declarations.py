"""The declarations that the public headers offer to users, read with libclang.

Left out are `detail` namespaces and macros, private members, overrides, and whatever a comment that
starts with "Internal." covers: the declarations from it to the next comment or blank line.
"""

import functools
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clang import cindex
from clang.cindex import AccessSpecifier, Cursor, CursorKind

from tools.api import header_list

CLASSES = {CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE}
FUNCTIONS = {
    CursorKind.FUNCTION_DECL,
    CursorKind.FUNCTION_TEMPLATE,
    CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR,
    CursorKind.CONVERSION_FUNCTION,
}
ALIASES = {CursorKind.TYPE_ALIAS_DECL, CursorKind.TYPE_ALIAS_TEMPLATE_DECL}
_OTHERS = {
    CursorKind.CONCEPT_DECL,
    CursorKind.ENUM_CONSTANT_DECL,
    CursorKind.ENUM_DECL,
    CursorKind.FIELD_DECL,
    CursorKind.UNEXPOSED_DECL,  # A variable template.
    CursorKind.USING_DECLARATION,
    CursorKind.VAR_DECL,
}
# What reflection is built on. Their types change whenever a field or an enumerator is added.
_HOOKS = {"fields", "enum_names"}


@dataclass
class Declaration:
    scope: str
    name: str
    #: As it is written, on one line and without a body.
    text: str
    comment: str
    #: Whether it stands right below the declaration before it, whose comment covers it too.
    continues: bool
    #: None for a macro.
    cursor: Cursor | None = None
    members: list["Declaration"] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return f"{self.scope}::{self.name}" if self.scope else self.name


@dataclass
class Header:
    path: str
    #: The lines of its opening comment.
    introduction: list[str]
    declarations: list[Declaration]


@functools.cache
def _bytes_of(path: str) -> bytes:
    return Path(path).read_bytes()


def source_of(cursor: Cursor) -> str:
    """Its text on one line, without comments."""
    start, end = cursor.extent.start, cursor.extent.end
    text = _bytes_of(start.file.name)[start.offset : end.offset].decode()
    text = " ".join(re.sub(r"//.*", "", text).split())
    return re.sub(r"([({<]) (?!})", r"\1", re.sub(r"/\*(\w+)\*/", r"\1", text))


def _without_body(cursor: Cursor) -> str:
    text = source_of(cursor)
    if cursor.kind == CursorKind.UNEXPOSED_DECL:
        return text.split(" = ")[0]
    if cursor.kind not in FUNCTIONS | CLASSES | {CursorKind.ENUM_DECL}:
        return text
    depth = 0
    for token in re.finditer(r"[(){]", text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0 and (token[0] == "{" or text.startswith(") : ", token.start())):
            return text[: token.start() + (token[0] == ")")].strip()
    return text


def _comment_above(lines: list[str], line: int) -> tuple[str, bool]:
    """The `///` lines above line number `line`, and whether code ends right above it instead."""
    first = line - 1
    while first > 0 and lines[first - 1].lstrip().startswith("///"):
        first -= 1
    comment = "\n".join(text.strip()[4:] for text in lines[first : line - 1])
    above = lines[line - 2].strip()
    return comment, not comment and above.endswith((";", "}", ","))


def _is_offered(cursor: Cursor) -> bool:
    kind = cursor.kind
    if kind not in CLASSES | FUNCTIONS | ALIASES | _OTHERS or cursor.spelling in _HOOKS:
        return False
    if kind in CLASSES:
        return bool(cursor.is_definition()) and cursor.access_specifier != AccessSpecifier.PRIVATE
    if kind in FUNCTIONS:
        is_outside = cursor.lexical_parent.kind == CursorKind.NAMESPACE
        is_defined_outside = is_outside and cursor.semantic_parent.kind in CLASSES
        overrides = re.search(r"\b(override|final)$", _without_body(cursor))
        if is_defined_outside or overrides or cursor.is_deleted_method():
            return False
        if cursor.is_pure_virtual_method():
            return True
    return bool(cursor.access_specifier != AccessSpecifier.PRIVATE)


def _children(parent: Cursor) -> Iterator[Cursor]:
    for child in parent.get_children():
        if child.kind != CursorKind.FRIEND_DECL:
            yield child
        elif child.access_specifier != AccessSpecifier.PRIVATE:
            yield from (friend for friend in child.get_children() if friend.kind in FUNCTIONS)


def _declarations(parent: Cursor, scope: str, lines: list[str]) -> Iterator[Declaration]:
    is_internal = False
    last_line = 0
    for cursor in _children(parent):
        if cursor.kind == CursorKind.NAMESPACE:
            if cursor.spelling != "detail":
                inner = list(_declarations(cursor, f"{scope}::{cursor.spelling}", lines))
                if inner and not inner[0].comment:
                    inner[0].comment, _ = _comment_above(lines, cursor.extent.start.line)
                yield from inner
            continue
        if not cursor.kind.is_declaration():
            continue
        line = cursor.extent.start.line
        comment, continues = _comment_above(lines, line)
        if line == last_line or line == parent.extent.start.line:
            comment, continues = "", True
        last_line = line
        is_internal = comment.startswith("Internal.") or (continues and is_internal)
        if is_internal or not _is_offered(cursor):
            continue
        name = re.sub(r"(?<=\w)<.*>$", "", cursor.spelling)
        found = Declaration(scope, name, _without_body(cursor), comment, continues, cursor)
        if cursor.kind in CLASSES | {CursorKind.ENUM_DECL}:
            found.members = list(_declarations(cursor, found.full_name, lines))
        yield found


def _macros(lines: list[str]) -> Iterator[Declaration]:
    for number, line in enumerate(lines, 1):
        macro = re.match(r"#define ((\w+)(\(.*?\))?)", line)
        if macro and "_DETAIL_" not in macro[2] and f"#undef {macro[2]}" not in lines:
            comment, _ = _comment_above(lines, number)
            if not comment.startswith("Internal."):
                yield Declaration("", macro[2], macro[1], comment, continues=False)


@functools.cache
def _system_folders() -> list[str]:
    """The environment's clang knows where its own headers and the standard library's are."""
    compiler = Path(sys.prefix) / "bin/clang-22"
    command = [str(compiler), "-xc++", "-E", "-v", "/dev/null"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = log.split("<...> search starts here:")[1].split("End of search list")[0].split("\n ")
    return [folder.strip() for folder in folders if folder.strip()] + [f"{sys.prefix}/include"]


def _parse(
    root: Path, headers: list[str], more: str = "", options: int = 0
) -> cindex.TranslationUnit:
    arguments = ["-xc++", "-std=c++20", "-nostdinc", f"-I{root}"]
    arguments += [f"-isystem{folder}" for folder in _system_folders()]
    names = [header_list.include_name(header) for header in headers]
    # GoogleTest would double the time, and the headers that include it offer nothing themselves.
    lines = [f'#include "{name}"\n' for name in names if "<gtest/" not in (root / name).read_text()]
    source = "".join(lines) + more
    unit = cindex.Index.create().parse("all.cc", arguments, [("all.cc", source)], options)
    errors = [str(found) for found in unit.diagnostics if found.severity >= found.Error]
    if errors:
        raise ValueError("the public headers do not compile:\n" + "\n".join(errors))
    return unit


def read_headers(root: Path, scratch: Path) -> list[Header]:
    """The public headers of the checkout `root`. It copies them into the empty folder `scratch`."""
    paths = header_list.public_headers(root)
    headers = {}
    lines = {}
    for path in paths:
        copy = scratch / header_list.include_name(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes((root / path).read_bytes())
        text = lines[str(copy)] = copy.read_text().splitlines()
        introduction = [line[3:] for line in text[: text.index("#pragma once")]]
        headers[str(copy)] = Header(path, introduction, [])
    unit = _parse(scratch, paths)
    for cursor in unit.cursor.get_children():
        if cursor.kind == CursorKind.NAMESPACE and cursor.spelling == "graft":
            file = cursor.location.file.name
            headers[file].declarations += _declarations(cursor, "graft", lines[file])
    for file, header in headers.items():
        header.declarations += _macros(lines[file])
    return list(headers.values())


def evaluate(scratch: Path, headers: list[str], conditions: list[str]) -> list[bool]:
    """The values of constant expressions, after headers that `read_headers` has copied."""
    values = "".join(f"answer_{place} = {text},\n" for place, text in enumerate(conditions))
    source = f"#include <type_traits>\nenum class Answers {{\n{values}}};\n"
    unit = _parse(scratch, headers, source, cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES)
    *_, answers = unit.cursor.get_children()
    return [answer.enum_value != 0 for answer in answers.get_children()]
