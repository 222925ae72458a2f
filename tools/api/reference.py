"""The pages of docs/reference, written from the public headers."""

import itertools
import re
from collections.abc import Iterator

from clang.cindex import CursorKind

from tools.api import header_list
from tools.api.declarations import Declaration, Header

# Each page, with its title and the folders that it covers.
PAGES = {
    "graph.md": ("Tensors, graphs and passes", ["graph"]),
    "operators.md": ("Operators", ["opr"]),
    "kernels.md": ("Element types, layouts and kernels", ["dnn"]),
    "models.md": ("Models, files and training", ["model", "serialization", "gopt", "train"]),
    "extending.md": ("Custom operators, pictures and checkers", ["extension", "viz", "test"]),
}


def _prose(comment: str) -> str:
    """One line of Markdown that shows the comment's text as it is."""
    parts = " ".join(comment.split()).split("`")
    parts[::2] = [re.sub(r"([*<]|(?<=\])\()", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def _comment(lines: list[str], indent: str) -> list[str]:
    """Paragraphs, of which those that are indented in the header become blocks of code."""
    blocks = []
    for is_code, group in itertools.groupby(lines, lambda line: line.startswith("  ") or not line):
        text = "\n".join(group).strip("\n")
        if text and is_code:
            code = ["```text", *(line[2:] for line in text.split("\n")), "```"]
            blocks.append(f"\n{indent}".join(code).replace(f"\n{indent}\n", "\n\n"))
        elif text:
            blocks.append(_prose(text))
    return blocks


def _spelling(found: Declaration) -> str:
    text = re.sub(
        r"\b(inline|friend|final) |\[\[.*?\]\] | = default$| : u?int\d+_t$", "", found.text
    )
    return f"`{text}`"


def _is_shown(found: Declaration) -> bool:
    # The comment on an operator says what its signature does, and more.
    is_inherited = found.cursor is not None and found.cursor.kind == CursorKind.USING_DECLARATION
    return found.name != "signature" and not (is_inherited and found.scope.endswith(found.name))


def _shares_item(found: Declaration, head: Declaration) -> bool:
    if found.comment or found.members or head.members:
        return False
    is_member = (
        found.cursor is not None and found.cursor.lexical_parent.kind != CursorKind.NAMESPACE
    )
    # A comment on a member is about that one and its overloads, unless it says otherwise.
    is_meant = not is_member or found.name == head.name or head.comment.startswith("These ")
    return not head.comment or (found.continues and is_meant)


def _items(declarations: list[Declaration], indent: str) -> Iterator[str]:
    """A list, in which declarations that need no words of their own share an item."""
    groups: list[list[Declaration]] = []
    for found in filter(_is_shown, declarations):
        if groups and _shares_item(found, groups[-1][0]):
            groups[-1].append(found)
        else:
            groups.append([found])
    for group in groups:
        inner = indent + "  "
        item = f"{indent}- " + ", ".join(map(_spelling, group))
        if group[0].comment:
            item += "<br>" + f"\n\n{inner}".join(_comment(group[0].comment.split("\n"), inner))
        yield item
        yield from _items(group[0].members, inner)


def _section(header: Header) -> str:
    blocks = [f"## {header_list.include_name(header.path)}", *_comment(header.introduction, "")]
    for scope, group in itertools.groupby(header.declarations, lambda found: found.scope):
        blocks += [f"In `{scope}`:" if scope else "Macros:", "\n".join(_items(list(group), ""))]
    return "\n\n".join(blocks)


def reference_pages(headers: list[Header]) -> dict[str, str]:
    """The text of each page, by its file's name."""
    links = " · ".join(f"[{title}]({name})" for name, (title, _) in PAGES.items())
    pages = {}
    for name, (title, folders) in PAGES.items():
        sections = [
            _section(header)
            for folder in folders
            for header in headers
            if header.path.startswith(f"{folder}/") and header.declarations
        ]
        note = "The C++ reference, which `./dev api` writes from the headers:"
        pages[name] = "\n\n".join([f"# {title}", f"{note} {links}", *sections]) + "\n"
    return pages


def uncommented(headers: list[Header]) -> list[str]:
    """The classes, functions and macros that no comment covers."""
    return [
        f"{header.path}: {found.full_name}"
        for header in headers
        for found in header.declarations
        # An operator's comment covers its parameters, and a header's the one thing in it.
        if not (found.comment or found.continues or found.name.endswith("Param"))
        and not (header.introduction and len(header.declarations) == 1)
    ]
