"""Installs micromamba from conda-forge into the folder given, on a machine that has none."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def fetch(prefix: str) -> None:
    records = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1]))
    os._exit(0)  # rattler's worker threads can crash an interpreter that shuts down normally.
