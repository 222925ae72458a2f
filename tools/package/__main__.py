"""Arguments: `install` or `wheel`, the manifest that Bazel wrote, and the folder to write to."""

import sys
from pathlib import Path

from .elf import PackageError
from .tree import Contents, install
from .wheel import write_wheel


def main(kind: str, manifest: str, folder: str) -> None:
    write = {"install": install, "wheel": write_wheel}[kind]
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        print(f"dev: {write(Contents.read(Path(manifest)), Path(folder))}", file=sys.stderr)
    except (PackageError, OSError) as error:
        sys.exit(f"dev: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
