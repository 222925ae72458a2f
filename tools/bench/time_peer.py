"""Times one peer in this process, and prints JSON with the keys of `graft bench --json`.

Arguments: the peer, the case folder, threads, seconds.
"""

import importlib
import json
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from .case import Case
from .peers import PEERS, Peer

FEWEST_RUNS = 5


def memory_mib(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def measure(peer: Peer, case: Case, threads: int, seconds: float) -> dict[str, float]:
    module = importlib.import_module(peer.module)
    inputs = [np.load(file) for file in case.inputs]
    memory_before = memory_mib("VmRSS")
    opened = time.perf_counter()
    run = peer.open(module, case.model, inputs, threads)
    run()
    first_result = time.perf_counter() - opened

    run()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < FEWEST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return {
        "median_ms": statistics.median(times) * 1e3,
        "first_result_ms": first_result * 1e3,
        "added_mib": memory_mib("VmHWM") - memory_before,
        "error": case.error_of(run()),
    }


if __name__ == "__main__":
    name, folder, threads, seconds = sys.argv[1:]
    print(json.dumps(measure(PEERS[name], Case(Path(folder)), int(threads), float(seconds))))
