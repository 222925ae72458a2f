"""Checks the gradients that `graft grad` gives for real models against PyTorch's autograd.

Each figure is a relative L2 error: of the input's gradient, and the worst among the weights'.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .case import Array, load_numbered
from .programs import RaceError, call
from .sources import ModelUnavailableError, downloading, take_statistics, trace, wrap

# A ReLU near zero may fall on either side, which moves a gradient by more than rounding does.
FROZEN_TOLERANCE = 2e-2
BATCH_TOLERANCE = 5e-2
# Some gradients are zero but for rounding, such as that of a bias before a normalization. Errors
# are therefore relative to at least this share of the median gradient's root mean square.
NEGLIGIBLE = 1e-2


@dataclass(frozen=True)
class Subject:
    # Gives the network, and its inputs by name. Only the first has a gradient.
    build: Callable[[int], tuple[Any, dict[str, Any]]]
    has_batch_norm: bool = False
    input_tolerance: float = FROZEN_TOLERANCE


def images(batch: int) -> dict[str, Any]:
    return {"image": torch.empty(batch, 3, 224, 224).uniform_(-2, 2)}


def resnet18(batch: int) -> tuple[Any, dict[str, Any]]:
    import timm

    with downloading("timm/resnet18.a1_in1k"):
        return timm.create_model("resnet18.a1_in1k", pretrained=True), images(batch)


def mobilenetv2(batch: int) -> tuple[Any, dict[str, Any]]:
    """Untrained, and with no two weights equal, since the exporter would merge those."""
    import torchvision

    network = torchvision.models.mobilenet_v2(weights=None)
    for parameter in network.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    take_statistics(network, images(batch)["image"])
    return network, images(batch)


def vit(batch: int) -> tuple[Any, dict[str, Any]]:
    from transformers import AutoModelForImageClassification

    name = "google/vit-base-patch16-224"
    with downloading(name):
        network = AutoModelForImageClassification.from_pretrained(name, attn_implementation="eager")
    return wrap(network, lambda model, image: model(image).logits), images(batch // 2)


def minilm(batch: int) -> tuple[Any, dict[str, Any]]:
    """Tokens have no gradient, so the first input is added to their embeddings."""
    from transformers import AutoModel

    name = "sentence-transformers/all-MiniLM-L6-v2"
    with downloading(name):
        network = AutoModel.from_pretrained(
            name, attn_implementation="eager", add_pooling_layer=False
        )

    def encode(model: Any, offsets: Any, tokens: Any, mask: Any) -> Any:
        hidden = model.embeddings(inputs_embeds=model.get_input_embeddings()(tokens) + offsets)
        return model.encoder(hidden, (mask[:, None, None, :] - 1) * 1e9).last_hidden_state

    return wrap(network, encode), {
        "offsets": torch.zeros(batch, 24, 384),
        "tokens": torch.randint(1000, 30000, (batch, 24)),
        "mask": (torch.arange(24) < 24 - 3 * torch.arange(batch)[:, None]).float(),
    }


SUBJECTS = {
    "resnet18": Subject(resnet18, has_batch_norm=True),
    "mobilenetv2": Subject(mobilenetv2, has_batch_norm=True),
    "vit": Subject(vit, input_tolerance=1e-3),
    "minilm": Subject(minilm),
}


def by_autograd(network: Any, inputs: dict[str, Any], folder: Path) -> dict[str, Array]:
    """By name, for a random seed, which it writes to `folder`."""
    name, first = next(iter(inputs.items()))
    leaves = {name: first.clone().requires_grad_(), **dict(network.named_parameters())}
    output = network(leaves[name], *list(inputs.values())[1:])
    seed = torch.randn_like(output)
    np.save(folder / "seed.npy", seed.numpy())
    gradients = torch.autograd.grad(output, list(leaves.values()), seed)
    return {name: gradient.numpy() for name, gradient in zip(leaves, gradients, strict=True)}


def by_graft(folder: Path, inputs: list[str], options: list[str]) -> dict[str, Array]:
    """For the first input and all weights."""
    files = [f"--input={name}={folder / name}.npy" for name in inputs]
    with tempfile.TemporaryDirectory() as results:
        words = [f"--output-grad={folder / 'seed.npy'}", f"--output-dir={results}", "--json"]
        command = [os.environ["GRAFT_COMMAND"], "grad", folder / "model.onnx", *files, *words]
        report = json.loads(call(*command, *options, "--wrt", inputs[0], "*"))
        names = [output["name"].removesuffix(".grad") for output in report["outputs"]]
        return dict(zip(names, load_numbered(Path(results), "output"), strict=True))


def errors_of(actual: dict[str, Array], expected: dict[str, Array]) -> dict[str, float]:
    if actual.keys() != expected.keys():
        raise RaceError(f"only one side has {sorted(actual.keys() ^ expected.keys())}")

    def size(gradient: Array) -> float:
        return float(np.sqrt(np.mean(np.square(gradient, dtype=np.float64))))

    least = NEGLIGIBLE * float(np.median([size(gradient) for gradient in expected.values()]))
    first = next(iter(expected))
    return {
        name: size(actual[name] - gradient) / max(size(gradient), 0 if name == first else least)
        for name, gradient in expected.items()
    }


def check(name: str, batch: int, folder: Path, threads: int) -> bool:
    subject = SUBJECTS[name]
    torch.manual_seed(0)
    network, inputs = subject.build(batch)
    examples: dict[str, Any] = {key: (value, {}) for key, value in inputs.items()}
    trace(network, folder / "model.onnx", examples, do_constant_folding=False)
    for key, value in inputs.items():
        np.save(folder / f"{key}.npy", value.numpy())
    passed = True
    for uses_batch in (False, True)[: 1 + subject.has_batch_norm]:
        for layer in network.modules():
            layer.training = uses_batch and isinstance(layer, torch.nn.BatchNorm2d)
        expected = by_autograd(network, inputs, folder)
        options = [f"--threads={threads}", *(["--batch-statistics"] if uses_batch else [])]
        of_input, *others = errors_of(by_graft(folder, list(inputs), options), expected).values()
        limit = BATCH_TOLERANCE if uses_batch else FROZEN_TOLERANCE
        is_close = all(error <= limit for error in others) and of_input <= (
            limit if uses_batch else subject.input_tolerance
        )
        passed &= is_close
        print(
            f"{'ok' if is_close else 'FAILED':8}{name:13}{'batch' if uses_batch else 'frozen':8}"
            f"input {of_input:.1e}; {len(others)} weights: median {np.median(others):.1e}, "
            f"worst {np.max(others):.1e}",
            flush=True,
        )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser("./dev agree --gradients", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(SUBJECTS), default=list(SUBJECTS))
    parser.add_argument("--batch-size", type=int, default=2, help="2 or more; ViT gets half")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    verdicts = []
    for name in arguments.models:
        try:
            with tempfile.TemporaryDirectory() as folder:
                verdicts.append(check(name, arguments.batch_size, Path(folder), arguments.threads))
        except ModelUnavailableError as error:
            print(f"skipped {name:13}{error}")
        except RaceError as error:
            print(f"FAILED  {name:13}{error}")
            verdicts.append(False)
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
