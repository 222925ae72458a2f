"""The two versions of Paddle, each in an environment of its own, and the cases that they export."""

import hashlib
import os
from pathlib import Path

from ..prepare import say
from ..programs import call

# By the format that each writes: its title, and the variable that names its environment.
VERSIONS = {
    "json": ("Paddle 3.3", "GRAFT_PADDLE"),
    "legacy": ("Paddle 2.6", "GRAFT_LEGACY_PADDLE"),
}


def call_module(version: str, module: str, *words: object) -> str:
    python = Path(os.environ[VERSIONS[version][1]], "bin/python")
    return call(python, "-P", "-s", "-m", f"{__package__}.{module}", *words)


def exported(version: str, names: list[str]) -> list[Path]:
    """The case folders, which are made once for each state of the code that makes them."""
    sources = (Path(__file__).with_name(f"{name}.py") for name in ("export", "layers", "names"))
    state = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
    root = Path(os.environ["GRAFT_CACHE"], "paddle", state, version)
    if missing := [name for name in names if not (root / name).exists()]:
        say(f"exporting {len(missing)} models with {VERSIONS[version][0]}")
        call_module(version, "export", root, *missing)
    return [root / name for name in names]
