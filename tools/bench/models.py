"""The models that are raced. Another model is another row of MODELS."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .case import Array
from .sources import capture, downloading, from_hub, from_shared, take_statistics, trace, wrap

Shape = tuple[int, ...]
Inputs = Callable[[np.random.Generator, Shape], list[Array]]


@dataclass(frozen=True)
class Model:
    name: str
    # Writes the ONNX file, given its path and the folder of shared data.
    write: Callable[[Path, Path], None]
    # Invents the inputs for one of `shapes`, which are those of the first input.
    inputs: Inputs
    # The race runs the first, and `./dev agree` all in turn.
    shapes: Sequence[Shape]
    # Axes that the file fixes although its operators take any size.
    fixed_axes: Sequence[int] = ()
    # Rounding to integers magnifies any difference, so only its pooled output has to agree.
    is_quantized: bool = False
    # The input that each output becomes in the next run of its stream, both by place.
    feed_back: Mapping[int, int] = field(default_factory=dict)
    # Runs go to this many streams in turn.
    streams: int = 1


def noise(low: float = -2, high: float = 2) -> Inputs:
    """One input, uniform in the range that the model was trained on."""
    return lambda random, shape: [random.uniform(low, high, shape).astype(np.float32)]


def tokens(vocabulary: int) -> Inputs:
    return lambda random, shape: [random.integers(1, vocabulary, shape)]


def sentences(random: np.random.Generator, shape: Shape) -> list[Array]:
    """Tokens, their mask and their types. Each row is three tokens shorter than the one before."""
    rows, length = shape
    mask = (np.arange(length) < length - 3 * np.arange(rows)[:, None]).astype(np.int64)
    return [random.integers(1000, 30000, shape) * mask, mask, np.zeros(shape, np.int64)]


def phonemes(random: np.random.Generator, shape: Shape) -> list[Array]:
    """Piper's phonemes, their number, and its scales of noise, length and noise in the lengths."""
    return [random.integers(3, 60, shape), np.array(shape[1:]), np.array([0, 1, 0], np.float32)]


def export_classifier(network: Any, target: Path) -> None:
    """Keeps batch normalization, so that folding it is part of each runtime's job."""
    import torch

    example = torch.zeros(1, 3, 224, 224)
    options = {"output_names": ["logits"], "do_constant_folding": False}
    trace(network, target, {"image": (example, {})}, **options)


def from_timm(name: str, target: Path, _shared: Path) -> None:
    import timm

    with downloading(f"timm/{name}"):
        network = timm.create_model(name, pretrained=True)
    export_classifier(network, target)


def untrained_mobilenet(target: Path, _shared: Path) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    network = torchvision.models.mobilenet_v2(weights=None)
    take_statistics(network, torch.empty(8, 3, 224, 224).uniform_(-2, 2))
    export_classifier(network, target)


def vit(target: Path, _shared: Path) -> None:
    import torch
    from transformers import AutoModelForImageClassification

    name = "google/vit-base-patch16-224"
    with downloading(name):
        network = AutoModelForImageClassification.from_pretrained(name)
    logits = wrap(network, lambda model, image: model(image).logits)
    inputs = {"image": (torch.zeros(2, 3, 224, 224), {0: "batch"})}
    capture(logits, target, inputs, output_names=["logits"])


def distilgpt2(target: Path, _shared: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    name = "distilbert/distilgpt2"
    with downloading(name):
        network = AutoModelForCausalLM.from_pretrained(name)
    logits = wrap(network, lambda model, ids: model(ids, use_cache=False).logits)
    inputs = {"input_ids": (torch.ones(1, 64, dtype=torch.int64), {1: "length"})}
    capture(logits, target, inputs, output_names=["logits"])


def minilm(file: str) -> Callable[[Path, Path], None]:
    def write(target: Path, shared: Path) -> None:
        from_hub("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx", target, shared)
        # For the test of the example that ranks sentences.
        from_hub("Xenova/all-MiniLM-L6-v2", "vocab.txt", target.with_name("vocab.txt"), shared)

    return write


PICTURES = [(1, 3, 224, 224), (2, 3, 97, 131), (1, 3, 160, 64)]
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

MODELS = [
    Model("resnet18", partial(from_timm, "resnet18.a1_in1k"), noise(), PICTURES, (0, 2, 3)),
    Model("resnet50", partial(from_timm, "resnet50.a1_in1k"), noise(), PICTURES, (0, 2, 3)),
    Model("mobilenetv2", untrained_mobilenet, noise(), PICTURES, (0, 2, 3)),
    Model(
        "super-resolution",
        partial(from_shared, "onnx-super-resolution-10/model.onnx"),
        noise(0, 1),
        [(1, 1, 224, 224), (2, 1, 224, 224)],
    ),
    Model(
        "yunet",
        partial(from_shared, "onnx-yunet/yunet_n_dynamic.onnx"),
        noise(0, 255),
        [(1, 3, 320, 320), (2, 3, 64, 96), (1, 3, 224, 160)],
    ),
    Model(
        "ultraface",
        partial(from_shared, "onnx-ultraface-rfb-320/version-RFB-320.onnx"),
        noise(-1, 1),
        [(1, 3, 240, 320), (3, 3, 240, 320)],
        fixed_axes=(0,),
    ),
    Model(
        "ppocr-angle",
        partial(from_shared, "onnx-ppocr-v2-cls/cls.onnx"),
        noise(-1, 1),
        [(1, 3, 48, 192), (3, 3, 32, 100), (2, 3, 48, 57)],
    ),
    Model("minilm-16", minilm("model"), sentences, [(1, 16), (3, 9), (1, 1)]),
    Model("minilm-128", minilm("model"), sentences, [(1, 128), (2, 77), (1, 300)]),
    Model("vit", vit, noise(-1, 1), [(1, 3, 224, 224), (2, 3, 224, 224)]),
    Model("distilgpt2", distilgpt2, tokens(50257), [(1, 64), (1, 7), (1, 33)]),
    Model(
        "piper",
        partial(from_hub, "rhasspy/piper-voices", PIPER_VOICE),
        phonemes,
        [(1, 48), (1, 11), (1, 3)],
    ),
    Model(
        "minilm-int8",
        minilm("model_quantized"),
        sentences,
        [(1, 128), (2, 16), (1, 45)],
        is_quantized=True,
    ),
]
BY_NAME = {model.name: model for model in MODELS}
