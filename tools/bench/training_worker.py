"""Trains one model with PyTorch in this process, as `graft bench --train` does.

Arguments: the model's name, the folder of its data, the layout and the threads. It answers:

    ready          with nothing, once PyTorch is imported
    open           with the losses of the first steps
    time STEPS     with the milliseconds of each
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torchvision  # noqa: F401  (so that importing it does not count as added memory)

from .process import milliseconds, serve
from .training_models import LEARNING_RATE, MOMENTUM, TRAINING_MODELS, TrainingModel

CHECKED_STEPS = 3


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


class Commands:
    def __init__(self, name: str, folder: str, layout: str, threads: str) -> None:
        torch.set_num_threads(int(threads))
        # Gradients that vanish would slow it down, and graft flushes them too.
        torch.set_flush_denormal(True)
        # The first optimizer imports a good deal more of PyTorch.
        torch.optim.SGD([torch.zeros(1)]).step()
        [model] = (model for model in TRAINING_MODELS if model.name == name)
        self.opener = partial(make_step, model, Path(folder), layout)
        self.step: Callable[[], float] = float

    def ready(self, _nothing: str) -> list[float]:
        return []

    def open(self, _nothing: str) -> list[float]:
        self.step = self.opener()
        return [self.step() for _ in range(CHECKED_STEPS)]

    def time(self, steps: str) -> list[float]:
        return [milliseconds(self.step) for _ in range(int(steps))]


if __name__ == "__main__":
    serve(partial(Commands, *sys.argv[1:]))
