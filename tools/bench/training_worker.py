"""Trains one model with PyTorch in this process, as `graft bench --train` does.

Arguments: the model's name, the folder of its data, the layout and the threads. For each line of
input, a number of seconds, it times steps for so long and prints JSON with the command's keys.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchvision  # noqa: F401  (so that importing it does not count as added memory)

from .training_models import LEARNING_RATE, MOMENTUM, TRAINING_MODELS, TrainingModel

CHECKED_STEPS = 3
FEWEST_STEPS = 3


def memory_mib(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def make_step(model: TrainingModel, folder: Path, layout: str) -> Callable[[], float]:
    memory_format = torch.channels_last if layout == "NHWC" else torch.contiguous_format
    network = model.network().to(memory_format=memory_format).train()
    images = torch.from_numpy(np.load(folder / "input.npy")).to(memory_format=memory_format)
    labels = torch.from_numpy(np.load(folder / "labels.npy"))
    optimizer = torch.optim.SGD(network.parameters(), LEARNING_RATE, MOMENTUM, fused=True)

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(images), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def median_ms(step: Callable[[], float], seconds: float) -> float:
    times: list[float] = []
    while len(times) < FEWEST_STEPS or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def main(name: str, folder: str, layout: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    # Gradients that vanish would slow it down, and graft flushes them too.
    torch.set_flush_denormal(True)
    # The first optimizer imports a good deal more of PyTorch.
    torch.optim.SGD([torch.zeros(1)]).step()
    [model] = (model for model in TRAINING_MODELS if model.name == name)
    before = memory_mib("VmRSS")
    step = make_step(model, Path(folder), layout)
    losses = [step() for _ in range(CHECKED_STEPS)]
    print(json.dumps({"losses": losses}), flush=True)
    for seconds in sys.stdin:
        figures = {"median_ms": median_ms(step, float(seconds))}
        print(json.dumps({**figures, "added_mib": memory_mib("VmHWM") - before}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
