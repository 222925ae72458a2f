"""The list of an installation's files, by which the next one removes those that it lacks."""

import contextlib
import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

# In the format of sha256sum.
INVENTORY = Path("share/graft/installed.sha256")


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_inventory(root: Path, places: Iterable[Path]) -> None:
    lines = "".join(f"{_digest(root / place)}  {place}\n" for place in places)
    (root / INVENTORY).parent.mkdir(parents=True, exist_ok=True)
    (root / INVENTORY).write_text(lines, "utf-8")


def read_inventory(root: Path) -> dict[Path, str]:
    """The digests by place. Lines that are damaged or lead out of `root` count for nothing."""
    if not (root / INVENTORY).is_file():
        return {}
    text = (root / INVENTORY).read_text("utf-8", errors="replace")
    lines = re.findall(r"^([0-9a-f]{64})  ([^/\0\n][^\0\n]*)$", text, re.MULTILINE)
    return {Path(place): digest for digest, place in lines if ".." not in Path(place).parts}


def remove_leftovers(root: Path, earlier: Mapping[Path, str]) -> list[str]:
    """Removes the `earlier` files that are no longer listed, and the folders that this empties.

    Returns a notice for each file that stays, since it has changed or cannot be removed.
    """
    # Links among the folders may give one file two places.
    present = {(root / place).resolve() for place in [INVENTORY, *read_inventory(root)]}
    notices = []
    for place, digest in earlier.items():
        file = root / place
        try:
            if not file.is_file() or file.resolve() in present:
                continue
            if file.is_symlink() or _digest(file) != digest:
                notices.append(f"kept {file}, which has changed since graft installed it")
                continue
            file.unlink()
        except OSError as error:
            notices.append(f"kept {file} of an earlier installation: {error.strerror}")
            continue
        # Folders such as bin/ and lib/ are not graft's own.
        with contextlib.suppress(OSError):
            for folder in place.parents[:-1]:
                if "graft" in folder.parts:
                    (root / folder).rmdir()
    return notices
