"""Prints how many test cases passed and failed.

The folder given has the `events` of one `bazel test`, and the XML reports of other suites.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def case_outcomes(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            yield "failed"
        elif case.find("skipped") is not None or case.get("status") == "notrun":
            yield "skipped"
        else:
            yield "passed"


def count_program(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            counts.update(case_outcomes(Path(unquote(urlparse(output["uri"]).path))))
    # A program can fail after its last case, as when a sanitizer finds a leak.
    if result.get("status") != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main(reports: Path) -> None:
    total: Counter[str] = Counter()
    for line in (reports / "events").read_text().splitlines():
        event = json.loads(line)
        if "testResult" in event:
            counts = count_program(event["testResult"])
            print(f"{event['id']['testResult']['label']}: {counts['passed']} of {counts.total()}")
            total += counts
        elif "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
            print(f"{event['id']['targetCompleted']['label']}: not built")
            total["failed"] += 1
    for report in sorted(reports.glob("*.xml")):
        counts = Counter(case_outcomes(report))
        print(f"test/{report.stem}: {counts['passed']} of {counts.total()}")
        total += counts
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
