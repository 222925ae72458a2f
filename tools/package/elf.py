"""Reads and edits what an ELF file says to the dynamic loader."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ENVIRONMENT = Path(sys.prefix)


class PackageError(Exception):
    """A reason why no package can be made."""


@dataclass(frozen=True)
class Linkage:
    needed: tuple[str, ...]
    defined: frozenset[str]
    # With the version that each asks for, or "".
    undefined: Mapping[str, str]


def _run(tool: str, *arguments: str | Path) -> str:
    name = tool if tool == "patchelf" else f"x86_64-conda-linux-gnu-{tool}"
    command = [ENVIRONMENT / "bin" / name, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env={"LC_ALL": "C"})
    if result.returncode != 0:
        raise PackageError(f"{tool} failed on {arguments[-1]}: {result.stderr.strip()}")
    return result.stdout


@cache
def read_linkage(file: Path) -> Linkage:
    defined, undefined = set(), {}
    for line in _run("nm", "--dynamic", "--portability", file).splitlines():
        symbol, kind = line.split()[:2]
        name, _, version = symbol.partition("@")
        if kind in "Uwv":
            undefined[name] = version
        else:
            defined.add(name)
    needed = _run("patchelf", "--print-needed", file).split()
    return Linkage(tuple(needed), frozenset(defined), undefined)


def copy_stripped(source: Path, target: Path) -> None:
    _run("strip", "--strip-unneeded", "-o", target, source)
    target.chmod(0o755)


def patch(file: Path, *options: str) -> None:
    _run("patchelf", *options, file)


def rename_symbols(file: Path, names: Mapping[str, str]) -> None:
    with tempfile.NamedTemporaryFile("w") as table:
        table.writelines(f"{old} {new}\n" for old, new in names.items())
        table.flush()
        patch(file, "--rename-dynamic-symbols", table.name)


def drop_versions(file: Path, symbols: Iterable[str], unwanted: Callable[[str], bool]) -> None:
    """Unbinds `symbols` from their versions, and stops asking the loader for `unwanted` ones."""
    for symbol in symbols:
        patch(file, "--clear-symbol-version", symbol)
    listing = _run("readelf", "--version-info", "--wide", file).partition("Version needs")[2]
    section = int(re.findall(r"Offset: (\w+)", listing)[0], 16)
    data = bytearray(file.read_bytes())
    for library in listing.split("File: ")[1:]:
        entries = re.findall(r"(\w+): +Name: (\S+)", library)
        places = {version: section + int(offset, 16) for offset, version in entries}
        kept = [place for version, place in places.items() if not unwanted(version)]
        if not kept:
            raise PackageError(f"{file.name} needs only new versions of {library.split()[0]}")
        # An entry cannot be removed without renumbering, so it repeats another's hash and name.
        for place in places.values():
            for field in (0, 8) if place not in kept else ():
                data[place + field : place + field + 4] = data[
                    kept[0] + field : kept[0] + field + 4
                ]
    file.write_bytes(data)


def forget_environment(file: Path) -> None:
    """Points the paths into the build environment at a place where no file can be."""
    path = bytes(ENVIRONMENT)
    data = file.read_bytes()
    if path in data:
        file.write_bytes(data.replace(path, b"/dev/null".ljust(len(path), b"/")))
