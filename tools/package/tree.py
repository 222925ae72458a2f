"""The relocatable tree that both an installation and the wheel consist of."""

import errno
import json
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .bundle import Bundle
from .inventory import read_inventory, remove_leftovers, write_inventory
from .licences import write_licences
from .metadata import CHECKOUT, version


@dataclass(frozen=True)
class Contents:
    """What the rule `package` lists. `files` are by their places in the tree."""

    files: dict[Path, Path]
    newer_runtime: Path
    compiled_in: list[str]

    @staticmethod
    def read(manifest: Path) -> "Contents":
        listed = json.loads(manifest.read_text())
        files = {Path(place): Path(file) for place, file in listed["files"].items()}
        return Contents(files, Path(listed["newer_runtime"]), listed["compiled_in"])


def write_tree(contents: Contents, root: Path, licences: Path) -> None:
    binaries = {}
    for place, source in contents.files.items():
        data = source.read_bytes()
        if data.startswith(b"\x7fELF"):
            binaries[place] = source
            continue
        target = root / place
        if source.suffix == ".in":
            target, data = target.with_suffix(""), data.replace(b"@VERSION@", version().encode())
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
    bundle = Bundle(binaries, contents.newer_runtime)
    bundle.write(root)
    others = bundle.libraries.keys() - {contents.newer_runtime.name}
    write_licences(licences, contents.compiled_in, others)
    shutil.copyfile(CHECKOUT / "LICENSE", licences / "LICENSE")


def files_under(root: Path) -> list[Path]:
    return sorted(file.relative_to(root) for file in root.rglob("*") if file.is_file())


def move_into(staged: Path, prefix: Path) -> None:
    """Renames files into place: running programs keep theirs, and a failure leaves the old ones.

    Folders of `prefix` may lead to other file systems, so all files first go beside their places.
    """
    with ExitStack() as cleanup:
        moves = {}
        for place in files_under(staged):
            target = prefix / place
            if target.is_dir():
                raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
            target.parent.mkdir(parents=True, exist_ok=True)
            moves[target] = target.with_name(f"{staged.name}-{target.name}")
            cleanup.callback(moves[target].unlink, missing_ok=True)
            shutil.move(staged / place, moves[target])
        for target, beside in moves.items():
            beside.replace(target)


def replace_installation(staged: Path, prefix: Path) -> None:
    """Moves the files into place, and only then removes those that an earlier one had besides."""
    earlier = read_inventory(prefix)
    write_inventory(staged, files_under(staged))
    move_into(staged, prefix)
    for notice in remove_leftovers(prefix, earlier):
        print(f"dev: {notice}", file=sys.stderr)


def install(contents: Contents, prefix: Path) -> str:
    with tempfile.TemporaryDirectory(prefix=".graft-", dir=prefix) as folder:
        staged = Path(folder)
        write_tree(contents, staged, staged / "share/licenses/graft")
        size = sum((staged / place).stat().st_size for place in files_under(staged))
        replace_installation(staged, prefix)
    return f"installed graft {version()} in {prefix} ({size / 1e6:.0f} MB)"
