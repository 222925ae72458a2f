"""Checks graft's outputs, then times every runtime in a process of its own, in turns."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from .case import Case, load_numbered

GRAFT = "graft"

Figures = dict[str, float]


class RaceError(Exception):
    """A runtime failed, or computed something else."""


@dataclass(frozen=True)
class Settings:
    graft: Path
    peers: list[str]
    threads: list[int]
    rounds: int
    seconds: float


@dataclass
class Result:
    model: str
    # graft's largest error, by the format that it loaded.
    errors: dict[str, float]
    # By runtime and thread count, one entry for each round.
    rounds: dict[tuple[str, int], list[Figures]] = field(default_factory=dict)

    def best(self, runtime: str, threads: int, key: str) -> float:
        return min(figures[key] for figures in self.rounds[runtime, threads])


def call(*words: object) -> str:
    command = [str(word) for word in words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RaceError(f"{' '.join(command)} ended with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def graft_options(case: Case, threads: int) -> list[str]:
    return [f"--threads={threads}", *(f"--input={file}" for file in case.inputs)]


def accept(case: Case, error: float, who: str) -> float:
    if not error <= case.tolerance:
        raise RaceError(f"{who} has an error of {error:.1e}, over {case.tolerance:.0e}")
    return error


def graft_error(settings: Settings, model: Path, case: Case, threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        call(settings.graft, "run", model, f"--output-dir={folder}", *graft_options(case, threads))
        outputs = load_numbered(Path(folder), "output")
    return accept(case, case.error_of(outputs), f"graft on {model.name} with --threads {threads}")


def check_graft(settings: Settings, case: Case) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder) / "model.graft"
        call(settings.graft, "convert", case.model, converted)
        return {
            model.suffix: max(graft_error(settings, model, case, n) for n in settings.threads)
            for model in (case.model, converted)
        }


def time_once(settings: Settings, runtime: str, case: Case, threads: int) -> Figures:
    figures: Figures
    if runtime == GRAFT:
        options = ["--json", f"--seconds={settings.seconds}", *graft_options(case, threads)]
        figures = json.loads(call(settings.graft, "bench", case.model, *options))
    else:
        worker = [sys.executable, "-P", "-s", "-m", f"{__package__}.time_peer"]
        figures = json.loads(call(*worker, runtime, case.folder, threads, settings.seconds))
        accept(case, figures["error"], runtime)
    return figures


def race(settings: Settings, case: Case) -> Result:
    result = Result(case.folder.name, check_graft(settings, case))
    runtimes = [GRAFT, *settings.peers]
    for _ in range(settings.rounds):
        for threads in settings.threads:
            for runtime in runtimes:
                figures = time_once(settings, runtime, case, threads)
                result.rounds.setdefault((runtime, threads), []).append(figures)
        # No runtime always has the advantage of going first.
        runtimes.append(runtimes.pop(0))
    return result
