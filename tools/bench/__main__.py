"""Checks graft against ONNX Runtime on real models, and races them."""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from .case import Case
from .models import MODELS
from .peers import PEERS
from .prepare import raced_case, say
from .race import RaceError, Settings, race
from .report import report
from .sources import ModelUnavailableError


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number above 0, got {text}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    names = [model.name for model in MODELS]
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--models", nargs="+", choices=names, default=names, metavar="NAME", help="what to run")
    add("--peers", nargs="+", choices=PEERS, default=["onnxruntime"], help="whom to race")
    add("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="thread counts")
    add("--rounds", type=positive, default=5, help="turns that each runtime gets")
    add("--seconds", type=float, default=1.0, help="the length of a turn")
    add("--export-only", action="store_true", help="print the case folders, and race nothing")
    add("--graft", type=Path, default=os.environ["GRAFT_COMMAND"], help="the program to time")
    return parser.parse_args()


def available_cases(names: list[str]) -> Iterator[Case]:
    for model in MODELS:
        if model.name not in names:
            continue
        try:
            yield raced_case(model)
        except ModelUnavailableError as error:
            say(f"skipping {model.name}: {error}")


def main() -> int:
    given = parse_arguments()
    cases = list(available_cases(given.models))
    if given.export_only:
        print(*(case.folder for case in cases), sep="\n")
        return 0 if cases else 1

    settings = Settings(given.graft, given.peers, given.threads, given.rounds, given.seconds)
    results = []
    for case in cases:
        say(f"racing {case.folder.name}")
        try:
            results.append(race(settings, case))
        except RaceError as error:
            say(f"{case.folder.name} failed: {error}")
    if results:
        print(report(settings, results))
    return 0 if results and len(results) == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
