"""The results as Markdown tables."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from .peers import PEERS
from .race import Result, Settings
from .worker import GRAFT

BASELINE = "onnxruntime"


def table(title: str, rows: list[list[str]]) -> str:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [title, ""]
    for first, *others in [rows[0], rule, *rows[1:]]:
        cells = [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def title_of(runtime: str) -> str:
    return PEERS[runtime].title if runtime in PEERS else runtime


def on_threads(threads: int) -> str:
    return f"{threads} thread{'s' if threads > 1 else ''}"


def figure(value: float, form: str = "") -> str:
    """With three digits, or as `form` says. A dash stands for a runtime that did not run."""
    if not 0 < value < math.inf:
        return "-" if value or not form else "0"
    return format(value, form or f".{max(0, 2 - math.floor(math.log10(value)))}f")


def mean_of(ratios: Iterable[float]) -> str:
    known = [ratio for ratio in ratios if 0 < ratio < math.inf]
    return f"{geometric_mean(known):.2f}" if known else "-"


def speed_ratio(result: Result, peers: Iterable[str], threads: int) -> float:
    """How many times as fast as the fastest of `peers` graft is."""
    return min(result.best(peer, threads) for peer in peers) / result.best(GRAFT, threads)


def rivals(settings: Settings) -> dict[str, list[str]]:
    found = {"the fastest peer": settings.peers}
    if BASELINE in settings.peers and len(settings.peers) > 1:
        found[title_of(BASELINE)] = [BASELINE]
    return found


def speed_table(settings: Settings, results: list[Result], threads: int) -> str:
    runtimes = [GRAFT, *settings.peers]
    against = rivals(settings)
    rows = [["Model", *map(title_of, runtimes), *(f"Against {name}" for name in against)]]
    for result in results:
        times = (figure(result.best(runtime, threads)) for runtime in runtimes)
        ratios = (figure(speed_ratio(result, peers, threads), ".2f") for peers in against.values())
        rows.append([result.model, *times, *ratios])
    means = (mean_of(speed_ratio(r, peers, threads) for r in results) for peers in against.values())
    rows.append(["geometric mean", *("" for _ in runtimes), *means])
    return table(f"Milliseconds a run on {on_threads(threads)}:", rows)


def cost_table(settings: Settings, results: list[Result], key: str, title: str) -> str:
    runtimes = [GRAFT, *settings.peers]
    peer, first = settings.peers[0], settings.threads[0]

    def ratio(result: Result, threads: int) -> float:
        return result.best(GRAFT, threads, key) / result.best(peer, threads, key)

    over = [f"Over {title_of(peer)}, {on_threads(threads)}" for threads in settings.threads]
    rows = [["Model", *map(title_of, runtimes), *over]]
    for result in results:
        costs = (figure(result.best(runtime, first, key)) for runtime in runtimes)
        ratios = (figure(ratio(result, threads), ".2f") for threads in settings.threads)
        rows.append([result.model, *costs, *ratios])
    means = (mean_of(ratio(result, n) for result in results) for n in settings.threads)
    rows.append(["geometric mean", *("" for _ in runtimes), *means])
    return table(f"{title}, on {on_threads(first)}:", rows)


def error_table(settings: Settings, results: list[Result]) -> str:
    runtimes = [GRAFT, *(peer for peer in settings.peers if peer != BASELINE)]
    rows = [["Model", *map(title_of, runtimes)]]
    for result in results:
        errors = (figure(result.errors.get(runtime, math.inf), ".1e") for runtime in runtimes)
        rows.append([result.model, *errors])
    return table("The largest difference from ONNX Runtime, over its largest output:", rows)


def summary(settings: Settings, results: list[Result]) -> str:
    lines = []
    for name, peers in rivals(settings).items():
        ratios = {
            f"{result.model} on {on_threads(threads)}": speed_ratio(result, peers, threads)
            for result in results
            for threads in settings.threads
        }
        lowest = min(ratios, key=ratios.__getitem__)
        lines.append(
            f"Against {name}: geometric mean {mean_of(ratios.values())}, "
            f"lowest {ratios[lowest]:.2f} ({lowest})."
        )
    return "\n".join(lines)


def processor() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else "Unknown processor"


def method(settings: Settings) -> str:
    return (
        f"{processor()}. The best median of {settings.starts * settings.rounds} turns of "
        f"{settings.seconds:g} s. A speed ratio above 1 means that graft is faster."
    )


def report(settings: Settings, results: list[Result]) -> str:
    parts = [
        *(speed_table(settings, results, threads) for threads in settings.threads),
        summary(settings, results),
        cost_table(settings, results, "first_result_ms", "Milliseconds to the first result"),
        cost_table(settings, results, "added_mib", "MiB of memory added"),
        error_table(settings, results),
    ]
    return "\n\n".join(parts)
