"""Brings graft.h, the list of public headers and the reference up to date, and adds to the record.

It removes nothing from the record, and fails if a recorded fact has ceased to hold.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tools.api import header_list, records
from tools.api.command_facts import command_facts
from tools.api.cpp_facts import cpp_facts
from tools.api.declarations import read_headers

ROOT = Path(__file__).resolve().parents[2]
PARTS = ["cpp", "operators", "command", "python"]


def write_if_changed(name: str, text: str) -> None:
    path = ROOT / name
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        print(f"wrote {name}")


def read_facts(part: str, scratch: Path) -> set[str]:
    if part == "operators":
        return records.operator_facts(ROOT / "bazel-bin/tools/api/list_operators")
    if part == "command":
        return command_facts(ROOT / "bazel-bin/tools/graft", scratch)
    if part == "python":
        sys.path.insert(0, str(ROOT / "bazel-bin/python"))
        return records.package_facts()
    write_if_changed("api/graft.h", header_list.graft_h(ROOT))
    headers = read_headers(ROOT, scratch)
    for name, text in records.generated_files(ROOT, headers).items():
        write_if_changed(name, text)
    return cpp_facts(headers, scratch)


def main() -> int:
    parser = argparse.ArgumentParser("./dev api", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    part = parser.parse_args().part
    with tempfile.TemporaryDirectory() as scratch:
        facts = read_facts(part, Path(scratch))
    print(f"{part}: {records.add_to_record(ROOT, part, facts)} new facts")
    broken = records.broken(ROOT, part, facts)
    for fact in broken:
        print(f"{part}: no longer holds: {fact}", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
