"""Calling other programs."""

import subprocess
from pathlib import Path


class RaceError(Exception):
    """A runtime failed, or computed something else."""


def call(*words: object, folder: Path | None = None) -> str:
    command = [str(word) for word in words]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False, cwd=folder
    )
    if done.returncode != 0:
        raise RaceError(f"{' '.join(command)} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout
