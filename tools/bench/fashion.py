"""Trains on Fashion-MNIST with the defaults of `graft train`, and scores in ONNX Runtime."""

import argparse
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from .case import Array
from .prepare import say

TUNING_SAMPLES, TUNING_TEST_SAMPLES = 8000, 2000
TUNING_SIDE = 64
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def read_part(data: Path, part: str) -> tuple[Array, Array]:
    """Pictures of bytes, [N, 1, 28, 28], and their classes."""

    def read(name: str, header: int) -> Array:
        content = gzip.decompress((data / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 1, 28, 28), read("labels-idx1", 8).astype(np.int64)


def write_pictures(folder: Path, pictures: Array, labels: Array) -> Array:
    """Enlarges them into a subfolder for each class, and gives the enlarged ones."""
    from PIL import Image

    enlarged = []
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        image = Image.fromarray(picture[0]).resize((TUNING_SIDE,) * 2, Image.Resampling.BILINEAR)
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        image.save(folder / str(label) / f"{number}.png")
        enlarged.append(np.asarray(image)[None])
    return np.stack(enlarged)


def train(options: argparse.Namespace, source: Path, target: Path, *more: object) -> float:
    """Gives the accuracy on the validation samples."""
    words = [options.graft, "train", source, target, "--epochs", 2, "--json", *more]
    words += ["--threads", options.threads]
    result = json.loads(subprocess.check_output([str(word) for word in words]))
    say(f"{result['steps']} steps took {result['seconds']:.0f} s")
    return float(result["validation_accuracy"])


def score(model: Path, pictures: Array, labels: Array) -> float:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, settings)
    name = session.get_inputs()[0].name
    answers = [session.run(None, {name: x[None].astype(np.float32)})[0].argmax() for x in pictures]
    return float(np.mean(np.array(answers) == labels))


def judge(name: str, ours: float, theirs: float, goal: float) -> bool:
    # A picture or two may lie on the border between classes.
    passes = ours >= goal and abs(ours - theirs) < 0.0011
    verdict = "passes" if passes else "FAILS"
    print(f"{name}: {ours:.2%} in graft, {theirs:.2%} in ONNX Runtime; {verdict} {goal:.0%}")
    return passes


def from_scratch(options: argparse.Namespace) -> bool:
    folder = options.folder
    for name, part in (("train", "train"), ("test", "t10k")):
        pictures, labels = read_part(options.data, part)
        np.save(folder / f"{name}_images.npy", pictures)
        np.save(folder / f"{name}_labels.npy", labels)
    source, target = folder / "untrained.onnx", folder / "trained.onnx"
    if not source.exists():
        import torch

        from .training_models import export, small_cnn

        torch.manual_seed(0)
        export(small_cnn(), torch.zeros(2, 1, 28, 28), source)
    accuracy = train(
        options,
        source,
        target,
        *("--input", folder / "train_images.npy", "--labels", folder / "train_labels.npy"),
        *("--validation", folder / "test_images.npy"),
        *("--validation-labels", folder / "test_labels.npy"),
    )
    return judge("small CNN", accuracy, score(target, pictures / 255, labels), 0.89)


def fine_tune(options: argparse.Namespace) -> bool:
    folder = options.folder
    parts = (("train", "train", TUNING_SAMPLES), ("test", "t10k", TUNING_TEST_SAMPLES))
    for name, part, count in parts:
        pictures, labels = (array[:count] for array in read_part(options.data, part))
        pictures = write_pictures(folder / f"{name}_pictures", pictures, labels)
    source, target = folder / "resnet18.onnx", folder / "tuned.onnx"
    if not source.exists():
        from .models import MODELS

        model = next(model for model in MODELS if model.name == "resnet18")
        model.write(source, Path(os.environ["GRAFT_SHARED"]))
    accuracy = train(
        options,
        source,
        target,
        *("--shape", f"image=1x3x{TUNING_SIDE}x{TUNING_SIDE}", "--classes", 10),
        *("--input", folder / "train_pictures", "--validation", folder / "test_pictures"),
        *("--mean", ",".join(map(str, IMAGENET_MEAN)), "--std", ",".join(map(str, IMAGENET_STD))),
    )
    mean, std = (np.reshape(values, (3, 1, 1)) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return judge("ResNet-18", accuracy, score(target, (pictures / 255 - mean) / std, labels), 0.8)


def main() -> int:
    runs = {"small-cnn": from_scratch, "resnet18": fine_tune}
    parser = argparse.ArgumentParser(prog="./dev agree --fashion", description=__doc__)
    parser.add_argument("--model", choices=runs, help="only this one")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    cache = Path(os.environ["GRAFT_CACHE"])
    parser.add_argument("--folder", type=Path, default=cache / "fashion", help="for the files")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--graft", default=os.environ.get("GRAFT_COMMAND"), help="another build")
    options = parser.parse_args()
    if not options.data.is_dir():
        say(f"skipped: {options.data} is absent; Debian's dataset-fashion-mnist brings it")
        return 0
    options.folder.mkdir(parents=True, exist_ok=True)
    results = [run(options) for name, run in runs.items() if options.model in (None, name)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
