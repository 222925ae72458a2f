"""Races graft against Paddle's predictor on the PP-OCRv3 detector, and against itself on twins."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..arguments import race_parser
from ..case import Case
from ..prepare import drafting, say
from ..programs import RaceError, call
from ..race import Settings, accept, graft_error, graft_options, in_turns
from ..report import table
from .names import TWINS
from .predictor import SETTINGS
from .versions import VERSIONS, call_module, exported

Timer = Callable[[], float]


def detector_case(source: Path) -> Case:
    """The shared picture of text, tiled to 640 x 672. On noise, the detector gives only zeros."""
    folder = Path(os.environ["GRAFT_CACHE"], "paddle", "detector")
    if not folder.exists():
        with drafting(folder) as draft:
            for file in source.glob("inference.*"):
                shutil.copyfile(file, draft.folder / file.name)
            draft.store("input", [np.tile(np.load(Case(source).inputs[0]), (10, 7))])
            call_module("legacy", "reference", draft.folder)
    return Case(folder)


def graft_timer(settings: Settings, model: Path, case: Case, threads: int) -> Timer:
    graft_error(settings, model, case, threads)
    options = ["--json", f"--seconds={settings.seconds}", *graft_options(case, threads)]
    return lambda: float(json.loads(call(settings.graft, "bench", model, *options))["median_ms"])


def time_paddle(
    version: str, words: Sequence[str], case: Case, threads: int, seconds: float
) -> float:
    printed = call_module(version, "predictor", case.folder, threads, seconds, *words)
    figures = json.loads(printed.splitlines()[-1])
    accept(case, figures["error"], "it")
    return float(figures["median_ms"])


def best_paddle(settings: Settings, version: str, case: Case, threads: int) -> tuple[str, Timer]:
    """The fastest of the settings that give right answers."""
    trials = {}
    for words in SETTINGS:
        if version == "legacy" and "new-ir" in words:
            continue
        name = f"{VERSIONS[version][0]} ({', '.join(words) or 'plain'})"
        timer = partial(time_paddle, version, words, case, threads, settings.seconds)
        try:
            trials[name] = (timer(), timer)
            say(f"{name} takes {trials[name][0]:.1f} ms with --threads {threads}")
        except RaceError as error:
            say(f"leaving out {name}: {str(error)[-200:].splitlines()[-1].strip()}")
    if not trials:
        raise RaceError(f"{VERSIONS[version][0]} gives right answers at no setting")
    best = min(trials, key=lambda name: trials[name][0])
    return best, trials[best][1]


def timed_table(settings: Settings, title: str, timers: dict[str, Timer]) -> str:
    times: dict[str, list[float]] = {name: [] for name in timers}
    for name in in_turns(settings, list(timers)):
        times[name].append(timers[name]())
    first = min(next(iter(times.values())))
    rows = [[name, f"{min(all_):.3f}", f"{min(all_) / first:.2f}"] for name, all_ in times.items()]
    return table(title, [["Runtime", "Milliseconds", "Over the first"], *rows])


def race(settings: Settings, threads: int) -> list[str]:
    def timer(case: Case, model: Path | None = None) -> Timer:
        return graft_timer(settings, model or case.folder, case, threads)

    twins = {f"graft, {path.name}": timer(Case(path)) for path in exported("json", TWINS)}
    races = {"One residual network in both layouts": twins}
    shared = Path(os.environ["GRAFT_SHARED"], "models")
    if (shared / "paddle-ppocr-v3-det").is_dir():
        detector, angle = (
            detector_case(shared / "paddle-ppocr-v3-det"),
            shared / "paddle-ppocr-v2-cls",
        )
        peers = dict(best_paddle(settings, version, detector, threads) for version in VERSIONS)
        races["The PP-OCRv3 detector"] = {"graft": timer(detector), **peers}
        races["The text-angle classifier"] = {
            "graft, from Paddle": timer(Case(angle)),
            "graft, from ONNX": timer(Case(angle), shared / "onnx-ppocr-v2-cls"),
        }
    else:
        say(f"skipping PP-OCR: it is not in {shared}")
    return [timed_table(settings, f"{what}, --threads {threads}:", races[what]) for what in races]


def main() -> int:
    parser = race_parser("./dev bench --paddle", __doc__, rounds=5, seconds=1.0)
    add = parser.add_argument
    add("--graft", type=Path, default=os.environ["GRAFT_COMMAND"], help="the program to time")
    given = parser.parse_args()
    settings = Settings(given.graft, [], given.threads, given.rounds, given.seconds)
    try:
        for threads in settings.threads:
            print(*race(settings, threads), sep="\n\n", end="\n\n", flush=True)
    except RaceError as error:
        say(f"failed: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
