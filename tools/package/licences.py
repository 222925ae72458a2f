"""Collects the licences of the environment's packages that end up in graft's."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .elf import ENVIRONMENT, PackageError


def _packages() -> Iterator[dict[str, Any]]:
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        yield json.loads(record.read_bytes())


def _texts(package: dict[str, Any]) -> dict[Path, Path]:
    """The package's licence files, by their names."""
    folder = Path(package["extracted_package_dir"], "info/licenses")
    texts = {file.relative_to(folder): file for file in folder.rglob("*") if file.is_file()}
    for name in package["files"]:
        if name.startswith("share/licenses/"):
            texts.setdefault(Path(Path(name).name), ENVIRONMENT / name)
    if not texts:
        raise PackageError(
            f"the licence of {package['name']} is not in {folder}. If the package cache was "
            f"cleaned, delete {ENVIRONMENT}, and it will be fetched again"
        )
    return texts


def write_licences(folder: Path, compiled_in: Iterable[str], libraries: Iterable[str]) -> None:
    """A folder for each package that is `compiled_in` or owns one of `libraries`, and an index."""
    names, files = set(compiled_in), {f"lib/{name}" for name in libraries}
    index = ["graft contains, in whole or in part, these builds by conda-forge.", ""]
    for package in _packages():
        if package["name"] not in names and files.isdisjoint(package["files"]):
            continue
        names.discard(package["name"])
        files.difference_update(package["files"])
        index.append(f"{package['name']} {package['version']}: {package['license']}")
        for name, text in _texts(package).items():
            target = folder / package["name"] / name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, target)
    if names or files:
        raise PackageError(f"no package is known for {', '.join(sorted(names | files))}")
    (folder / "THIRD_PARTY.txt").write_text("\n".join(index) + "\n")
