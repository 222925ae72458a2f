"""Writes the wheel. Its package `graft` is an installed tree too, with the Python files on top."""

import base64
import csv
import hashlib
import shutil
import stat
import tempfile
import zipfile
from pathlib import Path

from .bundle import PLATFORM
from .metadata import CHECKOUT, core_metadata, version
from .tree import Contents, files_under, write_tree

TAG = f"cp312-abi3-{PLATFORM}"
_LAUNCHER = "_graft_command"


def _write_record(root: Path, record: Path) -> None:
    rows = []
    for place in files_under(root):
        data = (root / place).read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        rows.append((str(place), f"sha256={digest}", str(len(data))))
    with record.open("w", newline="") as file:
        csv.writer(file).writerows([*rows, (record.relative_to(root), "", "")])


def _write_archive(root: Path, archive: Path) -> None:
    # The metadata comes last. Entries have no date, so the same build gives the same wheel.
    places = sorted(files_under(root), key=lambda place: place.parts[0].endswith(".dist-info"))
    with zipfile.ZipFile(archive, "w") as output:
        for place in places:
            entry = zipfile.ZipInfo(str(place))
            is_program = (root / place).stat().st_mode & stat.S_IXUSR
            entry.external_attr = (stat.S_IFREG | (0o755 if is_program else 0o644)) << 16
            output.writestr(entry, (root / place).read_bytes(), zipfile.ZIP_DEFLATED)


def write_wheel(contents: Contents, folder: Path) -> str:
    wheel = folder / f"graft-{version()}-{TAG}.whl"
    with tempfile.TemporaryDirectory(prefix=".graft-", dir=folder) as scratch:
        root = Path(scratch, "root")
        info = root / f"graft-{version()}.dist-info"
        write_tree(contents, root / "graft", info / "licenses")
        shutil.copyfile(CHECKOUT / "tools/package/launcher.py", root / f"{_LAUNCHER}.py")
        (info / "entry_points.txt").write_text(f"[console_scripts]\ngraft = {_LAUNCHER}:main\n")
        (info / "METADATA").write_text(core_metadata())
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: graft\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        )
        _write_record(root, info / "RECORD")
        _write_archive(root, Path(scratch, wheel.name))
        Path(scratch, wheel.name).replace(wheel)
    return f"wrote {wheel} ({wheel.stat().st_size / 1e6:.0f} MB)"
