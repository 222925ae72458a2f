"""The results as Markdown tables."""

import re
from pathlib import Path
from statistics import geometric_mean

from .peers import PEERS
from .race import GRAFT, Result, Settings

MIB = 1 << 20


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


def speed_table(settings: Settings, results: list[Result], threads: int) -> str:
    runtimes = [GRAFT, *settings.peers]
    rows = [["Model", *map(title_of, runtimes), "Speed ratio"]]
    ratios = []
    for result in results:
        times = [result.best(runtime, threads, "median_ms") for runtime in runtimes]
        ratios.append(min(times[1:]) / times[0])
        rows.append([result.model, *(f"{time:.2f}" for time in times), f"{ratios[-1]:.2f}"])
    rows.append(["geometric mean", *("" for _ in runtimes), f"{geometric_mean(ratios):.2f}"])
    return table(f"Milliseconds a run on {threads} thread{'s' if threads > 1 else ''}:", rows)


def cost_table(settings: Settings, results: list[Result]) -> str:
    runtimes = [GRAFT, *settings.peers]
    units = {"first_result_ms": "ms", "added_mib": "MiB"}
    columns = [(runtime, key) for key in units for runtime in runtimes]
    rows = [["Model", *(f"{title_of(runtime)} {units[key]}" for runtime, key in columns)]]
    for result in results:
        values = (result.best(runtime, settings.threads[0], key) for runtime, key in columns)
        rows.append([result.model, *(f"{value:.1f}" for value in values)])
    return table("Time from opening the file to the first result, and memory added:", rows)


def graft_table(settings: Settings, results: list[Result]) -> str:
    formats = [f"Error, {suffix}" for suffix in results[0].errors]
    rows = [["Model", *formats, "Arena MiB", "Live MiB", "Arena / live"]]
    for result in results:
        plans = [result.rounds[GRAFT, threads][0] for threads in settings.threads]
        worst = max(plans, key=lambda plan: plan["arena_bytes"] / plan["live_bytes_bound"])
        arena, live = worst["arena_bytes"], worst["live_bytes_bound"]
        errors = [f"{error:.1e}" for error in result.errors.values()]
        sizes = [f"{value:.2f}" for value in (arena / MIB, live / MIB, arena / live)]
        rows.append([result.model, *errors, *sizes])
    return table("graft's error over the largest output, and its arena against the bound:", rows)


def report(settings: Settings, results: list[Result]) -> str:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    method = (
        f"{processors[0] if processors else 'Unknown processor'}. "
        f"The best median of {settings.rounds} rounds of {settings.seconds:g} s.\n"
        "A speed ratio above 1 means that graft is faster than every peer."
    )
    speeds = [speed_table(settings, results, threads) for threads in settings.threads]
    costs = [cost_table(settings, results), graft_table(settings, results)]
    return "\n\n".join([method, *speeds, *costs])
