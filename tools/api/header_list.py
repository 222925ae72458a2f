"""Which headers are public: the operators' own, and all that graft.h and testing.h then include."""

import re
import textwrap
from pathlib import Path

ENTRY_POINTS = ["api/graft.h", "api/testing.h"]

_LIST = '''\
"""The public headers. What they offer is supported for good, and all others are free to change."""

# By folder: all that graft.h and testing.h include. `./dev api` writes this file.
_NAMES = {
%s}

PUBLIC_HEADERS = [
    "//%%s:%%s.h" %% (folder, name)
    for folder, names in _NAMES.items()
    for name in names.replace("\\n", " ").split(" ")
    if name
]
'''


def include_name(header: str) -> str:
    return "graft/" + header.removeprefix("api/")


def public_headers(root: Path) -> list[str]:
    """Their paths below `root`, sorted."""
    found = set()
    waiting = list(ENTRY_POINTS)
    while waiting:
        header = waiting.pop()
        if header not in found:
            found.add(header)
            if not (root / header).exists():
                raise ValueError(f"a public header includes {header}, which is missing or private")
            names = re.findall(r'^#include "graft/(.*)"', (root / header).read_text(), re.MULTILINE)
            waiting += [name if "/" in name else f"api/{name}" for name in names]
    return sorted(found)


def graft_h(root: Path) -> str:
    """api/graft.h, with each header of opr/ that does not open with "Internal."."""
    operators = "".join(
        f'#include "graft/opr/{path.name}"\n'
        for path in sorted((root / "opr").glob("*.h"))
        if not path.read_text().startswith("// Internal.")
    )
    return re.sub(r'(#include "graft/opr/.*\n)+', operators, (root / "api/graft.h").read_text())


def bazel_list(root: Path) -> str:
    """api/public_headers.bzl."""
    folders: dict[str, list[str]] = {}
    for header in public_headers(root):
        if not header.startswith("api/"):
            folders.setdefault(str(Path(header).parent), []).append(Path(header).stem)
    indent = " " * 8
    entries = ""
    for folder, names in sorted(folders.items()):
        lines = textwrap.fill(" ".join(names), 100, initial_indent=indent, subsequent_indent=indent)
        entries += f'    "{folder}": """\n{lines}\n    """,\n'
    return _LIST % entries
