"""Turns `bazel aquery --output=jsonproto` on standard input into a compilation database.

Arguments: the checkout, Bazel's execution root, and the environment.
"""

import json
import sys
from pathlib import Path

TRIPLE = "x86_64-conda-linux-gnu"
GCC_ONLY = {"-fno-canonical-system-headers", "-Wno-free-nonheap-object"}


def main(checkout: Path, execution_root: Path, environment: Path) -> None:
    # The environment's compiler knows these by itself; an editor's clangd does not.
    toolchain = [
        f"--target={TRIPLE}",
        f"--gcc-toolchain={environment}",
        f"--sysroot={environment / TRIPLE / 'sysroot'}",
        f"-isystem{environment / 'include'}",
    ]
    entries = {}
    for action in json.load(sys.stdin)["actions"]:
        arguments = [word for word in action["arguments"] if word not in GCC_ONLY]
        position = arguments.index("-c") + 1
        source = checkout / arguments[position]
        if source.exists() and not arguments[position].startswith("bazel-out/"):
            arguments[position] = str(source)
            entries[source] = {
                "directory": str(execution_root),
                "file": str(source),
                "arguments": arguments + toolchain,
            }
    database = checkout / "compile_commands.json"
    database.write_text(json.dumps(list(entries.values()), indent=1))
    print(f"wrote {database}, with {len(entries)} files", file=sys.stderr)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
