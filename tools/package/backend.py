"""The build backend of pyproject.toml. It runs in the user's Python, and calls `dev`."""

import io
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from .metadata import CHECKOUT, core_metadata, version


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Lets pip refuse an old Python, and resolve dependencies, before anything is compiled."""
    info = Path(metadata_directory, f"graft-{version()}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(core_metadata())
    return info.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([CHECKOUT / "dev", "wheel", "--one-off", folder], check=True)
        (wheel,) = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """The files that Git tracks."""
    name = f"graft-{version()}"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=CHECKOUT, text=True)
    with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as archive:
        for file in tracked.split("\0")[:-1]:
            archive.add(CHECKOUT / file, f"{name}/{file}")
        metadata = core_metadata().encode()
        entry = tarfile.TarInfo(f"{name}/PKG-INFO")
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata))
    return f"{name}.tar.gz"
