"""Copies programs and libraries out of the build environment, with the libraries that they need.

A private file name does not keep two copies of a library apart, since the loader binds each symbol
to the first definition in the process. So every symbol of a bundled library is renamed too.
"""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import elf
from .elf import ENVIRONMENT, PackageError

PRIVATE_FOLDER = Path("lib/graft")
SYMBOL_PREFIX = "graft_private_"

# What the system provides: glibc and the runtime of GCC 11. PLATFORM is the name of that set.
PLATFORM = "manylinux_2_34_x86_64"
_SYSTEM_LIBRARIES = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libstdc++.so.6",
    "libutil.so.1",
}
_NEWEST_VERSIONS = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13), "GCC": (7, 0, 0)}


def _is_of_system(version: str) -> bool:
    return version.partition("_")[0] in _NEWEST_VERSIONS


def _is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    if family not in _NEWEST_VERSIONS or not number[:1].isdigit():
        return False
    return tuple(map(int, number.split("."))) > _NEWEST_VERSIONS[family]


def _private_name(name: str) -> str:
    return "libgraft_private_" + name.removeprefix("lib")


class Bundle:
    """graft's own `binaries`, by their places in the package, and all that they load."""

    def __init__(self, binaries: Mapping[Path, Path], newer_runtime: Path) -> None:
        self._own = dict(binaries)
        self._runtime = newer_runtime
        self.libraries = {newer_runtime.name: newer_runtime}
        provided = _SYSTEM_LIBRARIES | {place.name for place in binaries}
        unread = list(binaries.values())
        while unread:
            for name in elf.read_linkage(unread.pop()).needed:
                if name not in provided and name not in self.libraries:
                    self.libraries[name] = ENVIRONMENT / "lib" / name
                    unread.append(self.libraries[name])
        self._symbols = {
            symbol for file in self.libraries.values() for symbol in elf.read_linkage(file).defined
        }

    def write(self, root: Path) -> None:
        files = self._own | {
            PRIVATE_FOLDER / _private_name(name): file for name, file in self.libraries.items()
        }
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda place: self._write_file(files[place], root, place), files))

    def _write_file(self, source: Path, root: Path, place: Path) -> None:
        target = root / place
        target.parent.mkdir(parents=True, exist_ok=True)
        elf.copy_stripped(source, target)
        linkage = elf.read_linkage(source)
        is_bundled = place not in self._own

        newer = [name for name, version in linkage.undefined.items() if _is_too_new(version)]
        if newer:
            self._use_newer_runtime(target, newer)

        folders = {os.path.relpath(root / to, target.parent) for to in ("lib", PRIVATE_FOLDER)}
        options = ["--set-rpath", ":".join(f"$ORIGIN/{folder}" for folder in sorted(folders))]
        for name in linkage.needed:
            if name in self.libraries:
                options += ["--replace-needed", name, _private_name(name)]
        elf.patch(target, *options)
        if is_bundled:
            elf.patch(target, "--set-soname", place.name)

        private = newer + [
            name
            for name, version in linkage.undefined.items()
            if name in self._symbols and not _is_of_system(version)
        ]
        private += linkage.defined if is_bundled else ()
        if private:
            elf.rename_symbols(target, {name: SYMBOL_PREFIX + name for name in sorted(private)})
        elf.forget_environment(target)

    def _use_newer_runtime(self, file: Path, symbols: list[str]) -> None:
        if missing := sorted(set(symbols) - elf.read_linkage(self._runtime).defined):
            raise PackageError(
                f"{file.name} needs {', '.join(missing)}, which the oldest supported system lacks: "
                "avoid that, or define it in tools/package/newer_runtime.cc"
            )
        elf.drop_versions(file, symbols, _is_too_new)
        elf.patch(file, "--add-needed", _private_name(self._runtime.name))
