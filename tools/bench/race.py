"""Checks every runtime's outputs, and times each in a process of its own, in turns."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .case import Case, load_numbered
from .prepare import say
from .programs import RaceError, call
from .worker import GRAFT, Worker, started

# A peer stays in the race with a hundred times the error that graft is allowed, or ten times
# on a quantized model.
PEER_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Settings:
    graft: Path
    peers: list[str]
    threads: list[int]
    # The turns that a process gets.
    rounds: int
    seconds: float
    # The processes that a runtime gets, one after the other.
    starts: int = 1


@dataclass
class Result:
    model: str
    # The largest of each runtime that stayed in the race.
    errors: dict[str, float] = field(default_factory=dict)
    # By runtime, thread count and name: "median_ms", "first_result_ms" or "added_mib".
    figures: dict[tuple[str, int, str], list[float]] = field(default_factory=dict)

    def add(self, runtime: str, threads: int, key: str, value: float) -> None:
        self.figures.setdefault((runtime, threads, key), []).append(value)

    def best(self, runtime: str, threads: int, key: str = "median_ms") -> float:
        """Infinite for a runtime that cannot run the model."""
        return min(self.figures.get((runtime, threads, key), [float("inf")]))


def in_turns(settings: Settings, runtimes: list[str]) -> Iterator[str]:
    """Each runtime once in a round. The list rotates, so that none always goes first."""
    for _ in range(settings.rounds):
        yield from runtimes
        runtimes.append(runtimes.pop(0))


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


def enter(stack: ExitStack, runtime: str, case: Case, threads: int, result: Result) -> Worker:
    worker = stack.enter_context(started(runtime, case, threads))
    error = worker.error()
    allowed = case.tolerance if runtime == GRAFT else max(PEER_TOLERANCE, 10 * case.tolerance)
    if not error <= allowed:
        raise RaceError(f"{runtime} has an error of {error:.1e}, over {allowed:.0e}")
    result.errors[runtime] = max(error, result.errors.get(runtime, 0))
    result.add(runtime, threads, "first_result_ms", worker.first_result_ms)
    return worker


def heat(settings: Settings, runtimes: list[str], case: Case, threads: int, result: Result) -> None:
    """Starts the runtimes and gives them their turns. A peer that fails leaves the list."""
    with ExitStack() as stack:
        workers = {}
        for runtime in list(runtimes):
            try:
                workers[runtime] = enter(stack, runtime, case, threads, result)
            except RaceError as error:
                if runtime == GRAFT:
                    raise
                say(f"leaving out {runtime}: {error}")
                runtimes.remove(runtime)
        for runtime in in_turns(settings, runtimes):
            result.add(runtime, threads, "median_ms", workers[runtime].median_ms(settings.seconds))
        for runtime, worker in workers.items():
            result.add(runtime, threads, "added_mib", worker.added_mib())


def race(settings: Settings, case: Case) -> Result:
    result = Result(case.folder.name)
    runtimes = [GRAFT, *settings.peers]
    for _ in range(settings.starts):
        for threads in settings.threads:
            heat(settings, runtimes, case, threads, result)
    return result
