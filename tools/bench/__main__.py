"""Races graft against ONNX Runtime, OpenVINO, ncnn and MNN on real models."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .arguments import positive, race_parser
from .chart import draw
from .held_out import HELD_OUT
from .int8 import INT8_MODELS, INT8_PEERS, race_int8, report_int8
from .models import MODELS, Model
from .peers import PEERS
from .prepare import raced_case, say
from .programs import RaceError
from .race import Result, Settings, race
from .report import method, report
from .scenarios import SCENARIOS
from .sources import ModelUnavailableError

TUNED = [model for model in MODELS if not model.is_quantized]


def parse_arguments() -> argparse.Namespace:
    names = [*(model.name for model in TUNED + HELD_OUT), *SCENARIOS, *INT8_MODELS]
    parser = race_parser("./dev bench", __doc__, rounds=3, seconds=0.2)
    add = parser.add_argument
    add("--models", nargs="+", choices=names, default=names, metavar="NAME", help="what to run")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="whom to race")
    add("--starts", type=positive, default=2, help="processes that each runtime gets")
    chart = Path(os.environ["GRAFT_CACHE"], "speed.svg")
    add("--chart", type=Path, default=chart, metavar="FILE", help="where the chart goes")
    add("--int8", action="store_true", help="race the quantized models alone")
    add("--export-only", action="store_true", help="print the case folders, and race nothing")
    return parser.parse_args()


class Run:
    """Goes on after a model that is missing or fails, and remembers what became of each."""

    def __init__(self, settings: Settings, names: list[str]) -> None:
        self.settings = settings
        self.names = names
        self.outcomes: set[str] = set()

    @contextmanager
    def attempting(self, name: str) -> Iterator[None]:
        say(f"next is {name}")
        try:
            yield
            self.outcomes.add("done")
        except ModelUnavailableError as error:
            say(f"skipping {name}: {error}")
        except RaceError as error:
            say(f"{name} failed: {error}")
            self.outcomes.add("failed")

    def export(self) -> None:
        for model in TUNED + HELD_OUT + [model for model, _ in INT8_MODELS.values()]:
            if model.name in self.names:
                with self.attempting(model.name):
                    print(raced_case(model).folder)

    def race(self, title: str, models: list[Model]) -> list[Result]:
        results = []
        for model in models:
            if model.name in self.names:
                with self.attempting(model.name):
                    results.append(race(self.settings, raced_case(model)))
        if results:
            print(f"## {title}", report(self.settings, results), sep="\n\n", end="\n\n", flush=True)
        return results

    def int8(self) -> None:
        peers = [peer for peer in self.settings.peers if peer in INT8_PEERS]
        settings = replace(self.settings, peers=peers or INT8_PEERS)
        results = []
        for name in INT8_MODELS:
            if name in self.names:
                with self.attempting(name):
                    results.append(race_int8(settings, name))
        if results:
            print("## int8", report_int8(settings, results), sep="\n\n", end="\n\n", flush=True)

    def everything(self, chart: Path) -> None:
        print(method(self.settings), end="\n\n")
        results = self.race("Models", TUNED)
        if results:
            draw(self.settings, results, chart)
            say(f"the chart is {chart}")
        self.race("Models held out of tuning", HELD_OUT)
        self.int8()
        for name, scenario in SCENARIOS.items():
            if name in self.names:
                with self.attempting(name):
                    print(scenario(self.settings), end="\n\n", flush=True)


def main() -> int:
    given = parse_arguments()
    graft = Path(os.environ["GRAFT_COMMAND"])
    turns = (given.rounds, given.seconds, given.starts)
    chosen = [name for name in given.models if name in INT8_MODELS or not given.int8]
    run = Run(Settings(graft, given.peers, given.threads, *turns), chosen)
    if given.export_only:
        run.export()
    else:
        run.everything(given.chart)
    return 0 if run.outcomes == {"done"} else 1


if __name__ == "__main__":
    sys.exit(main())
