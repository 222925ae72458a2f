"""How graft's speed holds up where a server puts it: crowded, confined, shared and forked."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from .case import Case
from .models import BY_NAME
from .prepare import raced_case, say
from .race import Settings, accept
from .report import figure, table
from .worker import GRAFT, started

SERVED = ["mobilenetv2", "minilm-128"]
PERIOD_US = 100_000

# Gives the words that go before the worker's command.
Surroundings = Callable[[], AbstractContextManager[list[str]]]


def processors(count: int) -> list[str]:
    chosen = sorted(os.sched_getaffinity(0))[:count]
    return ["taskset", "--cpu-list", ",".join(map(str, chosen))]


def two_cores() -> AbstractContextManager[list[str]]:
    return nullcontext(processors(2))


def one_core() -> AbstractContextManager[list[str]]:
    return nullcontext(processors(1))


@contextmanager
def crowd(size: int) -> Iterator[list[str]]:
    with ExitStack() as stack:
        for _ in range(size):
            spinner = subprocess.Popen([*processors(2), "sh", "-c", "while :; do :; done"])
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
        yield processors(2)


def own_cpu_group() -> Path:
    """Where this process stands in the hierarchy that limits its processor time."""
    entries = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in entries:
        if "cpu" in controllers.split(","):
            return Path(f"/sys/fs/cgroup/cpu{path}")
    return Path(f"/sys/fs/cgroup{entries[-1][2]}")


@contextmanager
def quota(cores: float) -> Iterator[list[str]]:
    """Raises OSError where this user may not make a cgroup."""
    group = own_cpu_group() / f"graft-bench-{os.getpid()}"
    group.mkdir()
    try:
        if (group / "cpu.max").exists():
            (group / "cpu.max").write_text(f"{cores * PERIOD_US:.0f} {PERIOD_US}")
        else:
            (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (group / "cpu.cfs_quota_us").write_text(f"{cores * PERIOD_US:.0f}")
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', f"{group}/cgroup.procs", *processors(2)]
    finally:
        group.rmdir()


@dataclass(frozen=True)
class Condition:
    title: str
    threads: int
    surroundings: Surroundings = two_cores
    # The worker's command that runs the model.
    command: str = "time"


CONDITIONS = [
    Condition("1 thread", 1),
    Condition("2 threads", 2),
    Condition("2 threads, after fork", 2, command="fork"),
    Condition("16 threads", 16),
    Condition("8 callers of 2 threads each", 2, command="share"),
    Condition("2 threads on 1 core", 2, one_core),
    Condition("1 thread beside 2 busy processes", 1, lambda: crowd(2)),
    Condition("2 threads beside 2 busy processes", 2, lambda: crowd(2)),
    Condition("Default threads, quota of 1 core", 0, lambda: quota(1)),
    Condition("2 threads, quota of 1 core", 2, lambda: quota(1)),
]


def mean_ms(settings: Settings, case: Case, condition: Condition) -> float:
    """The mean and not the median, since a collapse may be a few long stalls."""
    with condition.surroundings() as prefix, started(GRAFT, case, condition.threads, prefix) as one:
        runs = max(round(settings.rounds * settings.seconds * 1e3 / mean(one.ask("time", 5))), 8)
        result = mean(one.ask(condition.command, runs))
        accept(case, one.error(), f"graft with {condition.title}")
    return result


def inside_a_server(settings: Settings) -> str:
    cases = [raced_case(BY_NAME[name]) for name in SERVED]
    rows = [["On 2 cores", *SERVED]]
    for condition in CONDITIONS:
        try:
            times = [
                [mean_ms(settings, case, condition) for _ in range(settings.starts)]
                for case in cases
            ]
        except OSError as error:
            say(f"skipping '{condition.title}': {error}")
            continue
        rows.append([condition.title, *(f"{figure(min(t))} to {figure(max(t))}" for t in times)])
    return table("graft's mean milliseconds for a run, in the best and worst process:", rows)
