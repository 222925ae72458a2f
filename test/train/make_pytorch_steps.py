"""Prints data/pytorch_steps.txt: what PyTorch makes of the network of small_classifier.h.

Each line has a case's name, the losses of its steps, the loss outside training after them, and the
filter.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn, optim
from torch.nn import functional

STEPS = 6
SAMPLES = 6


def wave(shape: tuple[int, ...], phase: int) -> Any:
    places = torch.arange(math.prod(shape), dtype=torch.float64)
    return (torch.sin(places * places * 0.37 + phase) / 2).float().reshape(shape)


def network() -> Any:
    convolution, norm = nn.Conv2d(1, 2, 3, padding=1, bias=False), nn.BatchNorm2d(2)
    dense = nn.Linear(32, 3)
    convolution.weight.data = wave((2, 1, 3, 3), 1)
    norm.weight.data, norm.bias.data = wave((2,), 2) + 1, wave((2,), 3)
    norm.running_mean, norm.running_var = wave((2,), 4) / 4, wave((2,), 5) + 1
    dense.weight.data, dense.bias.data = wave((3, 32), 6), wave((3,), 7)
    return nn.Sequential(convolution, norm, nn.ReLU(), nn.Flatten(), dense)


def indices(step: int) -> Any:
    return (torch.arange(SAMPLES) + step) % 3


def targets(step: int) -> Any:
    return wave((SAMPLES, 3), 20 + step) + 0.5


def case(
    name: str,
    loss: Callable[..., Any],
    labels: Callable[[int], Any],
    make_optimizer: Callable[..., Any],
    clip: float = 0,
    frozen_statistics: bool = False,
    pieces: int = 1,
    scheduled: bool = False,
) -> None:
    model = network().train(not frozen_statistics)
    optimizer = make_optimizer(model.parameters())
    schedulers = optim.lr_scheduler
    if scheduled:
        parts = [
            schedulers.LinearLR(optimizer, 0.5, total_iters=1),
            schedulers.CosineAnnealingLR(optimizer, STEPS - 2),
        ]
        schedule = schedulers.SequentialLR(optimizer, parts, [2])
    numbers = []
    for step in range(STEPS):
        optimizer.zero_grad()
        numbers.append(0.0)
        pictures = wave((SAMPLES, 1, 4, 4), 10 + step)
        for x, y in zip(pictures.chunk(pieces), labels(step).chunk(pieces), strict=True):
            value = loss(model(x), y) / pieces
            value.backward()
            numbers[-1] += value.item()
        if clip:
            nn.utils.clip_grad_norm_(model.parameters(), clip)
        optimizer.step()
        if scheduled:
            schedule.step()
    numbers.append(loss(model.eval()(wave((SAMPLES, 1, 4, 4), 10)), labels(0)).item())
    numbers += model[0].weight.flatten().tolist()
    print(name, *(f"{number:.7g}" for number in numbers))


def main() -> None:
    entropy = functional.cross_entropy
    sgd = partial(optim.SGD, lr=0.05, momentum=0.9)
    adam = partial(optim.Adam, lr=0.02)
    case("sgd", entropy, indices, sgd)
    case("plain_sgd", entropy, indices, partial(sgd, momentum=0))
    case("nesterov", entropy, indices, partial(sgd, nesterov=True, weight_decay=0.1))
    case("adam", entropy, indices, adam)
    case("adam_decay", entropy, indices, partial(adam, weight_decay=0.1, betas=(0.8, 0.9)))
    case("adamw", entropy, indices, partial(optim.AdamW, lr=0.02, weight_decay=0.1, eps=1e-3))
    case("probabilities", entropy, targets, adam)
    case("binary", functional.binary_cross_entropy_with_logits, targets, adam)
    case("mse", functional.mse_loss, targets, sgd)
    case("l1", functional.l1_loss, targets, sgd)
    case("clipped", entropy, indices, sgd, clip=0.5)
    case("frozen_statistics", entropy, indices, sgd, frozen_statistics=True)
    case("accumulated", entropy, indices, sgd, clip=0.5, pieces=2)
    case("scheduled", entropy, indices, adam, scheduled=True)


if __name__ == "__main__":
    main()
