"""Times Paddle's predictor in this process, and prints its median time and its error as JSON.

Arguments: the case folder, threads, seconds, and the words of one of `SETTINGS`.
"""

import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from ..case import Array, Case
from ..peer_worker import Commands
from ..peers import Peer, Run
from ..process import FEWEST_RUNS

SETTINGS = [
    ("passes", "onednn"),
    ("passes", "onednn", "new-ir"),
    ("onednn",),
    ("passes",),
    ("passes", "new-ir"),
    (),
]


def open_predictor(
    words: Sequence[str], inference: Any, model: Path, inputs: Sequence[Array], threads: int
) -> Run:
    prefix = model.with_name("inference")
    config = inference.Config(f"{prefix}.pdmodel", f"{prefix}.pdiparams")
    config.disable_gpu()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(threads)
    config.switch_ir_optim("passes" in words)
    if "onednn" in words:
        config.enable_mkldnn()
    elif hasattr(config, "disable_mkldnn"):
        config.disable_mkldnn()
    if "new-ir" in words:
        config.enable_new_ir(True)
        config.enable_new_executor(True)
    predictor = inference.create_predictor(config)

    def run() -> list[Array]:
        for name, array in zip(predictor.get_input_names(), inputs, strict=True):
            predictor.get_input_handle(name).copy_from_cpu(array)
        predictor.run()
        return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]

    return run


def measure(peer: Peer, case: Case, threads: int, seconds: float) -> dict[str, float]:
    commands = Commands(peer, case.model, threads)
    commands.load(str(case.data))
    commands.open("")
    times: list[float] = []
    while len(times) < FEWEST_RUNS or sum(times) < seconds * 1e3:
        times += commands.time("1")
    return {"median_ms": median(times), "error": case.error_of(commands.outputs)}


if __name__ == "__main__":
    folder, threads, seconds, *setting = sys.argv[1:]
    peer = Peer("Paddle", "paddle.inference", partial(open_predictor, setting))
    print(json.dumps(measure(peer, Case(Path(folder)), int(threads), float(seconds))))
