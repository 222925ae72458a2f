"""The files of api/record: sorted facts about the API, none of which may ever cease to hold."""

import importlib
import subprocess
from collections.abc import Iterable
from pathlib import Path

from tools.api import header_list
from tools.api.bounds import unmet
from tools.api.declarations import Header
from tools.api.python_facts import python_facts
from tools.api.reference import reference_pages


def record_path(root: Path, part: str) -> Path:
    return root / "api/record" / f"{part}.txt"


def recorded(root: Path, part: str) -> set[str]:
    path = record_path(root, part)
    return set(path.read_text().splitlines()) if path.exists() else set()


def add_to_record(root: Path, part: str, facts: Iterable[str]) -> int:
    """Returns how many were new."""
    before = recorded(root, part)
    after = before.union(facts)
    record_path(root, part).parent.mkdir(parents=True, exist_ok=True)
    record_path(root, part).write_text("".join(f"{fact}\n" for fact in sorted(after)))
    return len(after) - len(before)


def broken(root: Path, part: str, facts: set[str]) -> list[str]:
    """The recorded facts that do not follow from `facts`."""
    return unmet(recorded(root, part), facts)


def unrecorded(root: Path, part: str, facts: set[str]) -> list[str]:
    """Those that could still cease to hold without notice."""
    return sorted(facts - recorded(root, part))


def operator_facts(lister: Path) -> set[str]:
    done = subprocess.run([lister], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines())


def package_facts() -> set[str]:
    """Of the package `graft` on the path, and the submodules that it does not import itself."""
    package = importlib.import_module("graft")
    names = sorted({path.stem for path in Path(package.__path__[0]).glob("[a-z]*.py")})
    return python_facts(package, *(importlib.import_module(f"graft.{name}") for name in names))


def generated_files(root: Path, headers: list[Header]) -> dict[str, str]:
    """What follows from the headers, by its path below `root`."""
    pages = {f"docs/reference/{name}": text for name, text in reference_pages(headers).items()}
    return {
        "api/graft.h": header_list.graft_h(root),
        "api/public_headers.bzl": header_list.bazel_list(root),
        **pages,
    }
