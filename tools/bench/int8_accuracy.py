"""Measures what `graft quantize` loses with its default settings, and runs its exports.

The ResNets must stay as close to float as ONNX Runtime's quantizer does on the same photographs.
"""

import argparse
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from .case import Array
from .models import MODELS
from .peers import reference_session
from .prepare import raced_case
from .programs import RaceError, call
from .sources import ModelUnavailableError, free_axes, from_hub

# Those that ship inside scikit-image's package.
PHOTOGRAPHS = [
    *("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png"),
    *("hubble_deep_field.jpg", "ihc.png", "camera.png"),
]
CROPS = 32
SIDE = 224
FASHION_SAMPLES = 512
TOKENS = 256

# The mean and the deviation of each channel.
Normalization = tuple[Sequence[float], Sequence[float]]
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
CENTRED = ([0.5], [0.5])


@dataclass(frozen=True)
class Verdict:
    holds: bool
    text: str


@dataclass(frozen=True)
class Workshop:
    """Runs the command on files in a scratch folder."""

    folder: Path
    options: Sequence[str]

    def graft(self, *words: object) -> None:
        call(os.environ["GRAFT_COMMAND"], *words, "--threads=1")

    def saved(self, name: str, array: Array) -> Path:
        path = self.folder / f"{name}.npy"
        np.save(path, array)
        return path

    def quantize(self, model: Path, *options: object) -> Path:
        target = self.folder / "int8.graft"
        self.graft("quantize", model, target, "--no-report", *self.options, *options)
        return target

    def run(self, model: Path, inputs: Sequence[Array]) -> Array:
        files = [f"--input={self.saved(f'input_{i}', x)}" for i, x in enumerate(inputs)]
        self.graft("run", model, *files, "--output-dir", self.folder)
        output: Array = np.load(self.folder / "output_0.npy")
        return output

    def check_export(self, model: Path, inputs: Sequence[Array], exact: Array) -> Verdict:
        """Rounding magnifies a last bit's difference, so the measure is the distance from float."""
        exported = self.folder / "int8.onnx"
        self.graft("convert", model, exported)
        ours, theirs = self.run(model, inputs), reference_session(exported)(inputs)[0]
        gap, error, own = distance(theirs, ours), distance(theirs, exact), distance(ours, exact)
        text = f"in ONNX Runtime: {gap:.4f} from graft's result, {error:.4f} from float"
        return Verdict(gap <= own and error <= 1.1 * own, f"{text} (graft {own:.4f})")


def distance(output: Array, reference: Array) -> float:
    return float(np.linalg.norm(output - reference) / np.linalg.norm(reference))


def cosines(a: Array, b: Array) -> Array:
    result: Array = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return result


def is_close(found: Array) -> bool:
    """Of cosines between a transformer's outputs in float and in int8."""
    return float(found.mean()) >= 0.99 and float(found.min()) >= 0.975


def sentences() -> list[str]:
    return Path(__file__).with_name("sentences.txt").read_text().splitlines()


def model_file(name: str) -> Path:
    return raced_case(next(model for model in MODELS if model.name == name)).model


def crops(seed: int, normalization: Normalization = IMAGENET) -> Array:
    """Squares of random size and place."""
    import skimage
    from PIL import Image

    random = np.random.default_rng(seed)
    folder = Path(skimage.__file__).parent / "data"
    pictures = [Image.open(folder / name).convert("RGB") for name in PHOTOGRAPHS]
    squares = []
    for number in range(CROPS):
        picture = pictures[number % len(pictures)]
        side = int(random.integers(SIDE, min(picture.size) + 1))
        left, top = (int(random.integers(size - side + 1)) for size in picture.size)
        squares.append(picture.crop((left, top, left + side, top + side)).resize((SIDE, SIDE)))
    pixels = (np.stack(squares) / 255 - normalization[0]) / normalization[1]
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def peer_logits(model: Path, samples: Array, images: Array, folder: Path) -> Array:
    """From ONNX Runtime's quantizer at its most exact: per channel, full range, no saturation."""
    import onnxruntime
    from onnxruntime import quantization

    folded, target = folder / "folded.onnx", folder / "peer.onnx"
    quantization.quant_pre_process(model, folded, skip_symbolic_shape=True)
    feeds = ({"image": sample[None]} for sample in samples)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(folded, target, reader, per_channel=True, activation_type=unsigned)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    logits: Array = onnxruntime.InferenceSession(target, options).run(None, {"image": images})[0]
    return logits


def check_resnet(name: str, shop: Workshop) -> list[Verdict]:
    model = shop.folder / "float.onnx"
    free_axes(model_file(name), model, [0])
    samples, images = crops(seed=0), crops(seed=1)
    exact = reference_session(model)([images])[0]
    quantized = shop.quantize(model, "--calibration", shop.saved("samples", samples))
    ours, theirs = shop.run(quantized, [images]), peer_logits(model, samples, images, shop.folder)

    def figures(logits: Array) -> str:
        same = (logits.argmax(axis=1) == exact.argmax(axis=1)).sum()
        cosine = cosines(logits, exact).mean()
        return f"error {distance(logits, exact):.4f}, cosine {cosine:.5f}, {same}/{CROPS} classes"

    is_closer = distance(ours, exact) <= distance(theirs, exact)
    return [
        Verdict(is_closer, f"{figures(ours)}; ONNX Runtime's quantizer: {figures(theirs)}"),
        shop.check_export(quantized, [images[:8]], exact[:8]),
    ]


def check_minilm(shop: Workshop) -> list[Verdict]:
    from tokenizers.implementations import BertWordPieceTokenizer

    model = model_file("minilm-16")
    tokenizer = BertWordPieceTokenizer(str(model.with_name("vocab.txt")))
    tokenizer.enable_padding()
    lines = sentences()
    encoded = tokenizer.encode_batch(lines)
    ids, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
    inputs = [ids, mask, np.zeros_like(ids)]
    exact = reference_session(model)(inputs)[0]
    quantized = shop.quantize(model, "--dynamic")
    found = cosines(
        *((x * mask[..., None]).sum(axis=1) for x in (shop.run(quantized, inputs), exact))
    )
    text = f"mean cosine {found.mean():.4f}, least {found.min():.4f} on {len(lines)} sentences"
    share = quantized.stat().st_size / model.stat().st_size
    return [
        Verdict(is_close(found), f"{text}, {share:.3f} of the size"),
        shop.check_export(quantized, [x[:8] for x in inputs], exact[:8]),
    ]


def check_vit(shop: Workshop) -> list[Verdict]:
    model, images = model_file("vit"), crops(1, CENTRED)[: len(PHOTOGRAPHS)]
    exact = reference_session(model)([images])[0]
    ours = shop.run(shop.quantize(model, "--dynamic"), [images])
    found, same = cosines(ours, exact), (ours.argmax(axis=1) == exact.argmax(axis=1)).sum()
    text = f"mean cosine {found.mean():.4f}, least {found.min():.4f}, {same}/{len(images)} classes"
    return [Verdict(is_close(found), text)]


def perplexity(logits: Array, ids: Array) -> float:
    scores = logits[0, :-1].astype(np.float64)
    scores -= scores.max(axis=1, keepdims=True)
    chosen = scores[np.arange(len(scores)), ids[0, 1:]]
    return float(np.exp(np.mean(np.log(np.exp(scores).sum(axis=1)) - chosen)))


def check_gpt2(shop: Workshop) -> list[Verdict]:
    from tokenizers import Tokenizer

    model, vocabulary = model_file("distilgpt2"), shop.folder / "tokenizer.json"
    from_hub("distilbert/distilgpt2", vocabulary.name, vocabulary, shop.folder)
    ids = np.array(
        [Tokenizer.from_file(str(vocabulary)).encode(" ".join(sentences())).ids[:TOKENS]]
    )
    before = perplexity(reference_session(model)([ids])[0], ids)
    whole, after = (
        perplexity(shop.run(shop.quantize(model, "--dynamic", *more), [ids]), ids)
        for more in ([], ["--skip=logits"])
    )
    text = f"perplexity {before:.1f} in float, {after:.1f} without the output layer in int8"
    return [Verdict(after <= 1.02 * before, f"{text}, {whole:.1f} with it, on {ids.size} tokens")]


def check_fashion(folder: Path, shop: Workshop) -> list[Verdict]:
    model = folder / "trained.onnx"
    if not model.exists():
        raise ModelUnavailableError(f"{model} is absent; `./dev agree --fashion` trains it")
    images = np.load(folder / "test_images.npy").astype(np.float32) / 255
    labels = np.load(folder / "test_labels.npy")
    samples = np.load(folder / "train_images.npy", mmap_mode="r")[:FASHION_SAMPLES]
    quantized = shop.quantize(model, "--calibration", shop.saved("samples", samples))
    exact, ours = (
        np.concatenate([shop.run(file, [batch]) for batch in np.array_split(images, 20)])
        for file in (model, quantized)
    )
    before, after = (100 * float(np.mean(x.argmax(axis=1) == labels)) for x in (exact, ours))
    share = quantized.stat().st_size / model.stat().st_size
    text = f"{before:.2f}% in float, {after:.2f}% in int8, {share:.3f} of the size"
    return [
        Verdict(before - after <= 0.5 and share <= 1 / 3, text),
        shop.check_export(quantized, [images[:500]], exact[:500]),
    ]


def main() -> int:
    names = ["fashion", "resnet18", "resnet50", "minilm", "vit", "distilgpt2"]
    parser = argparse.ArgumentParser("./dev agree --int8", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    trained = Path(os.environ["GRAFT_CACHE"]) / "fashion"
    parser.add_argument("--fashion", type=Path, default=trained, help="the trained CNN's folder")
    parser.add_argument(
        "--options", default="", metavar="'WORDS'", help="more options for `graft quantize`"
    )
    arguments = parser.parse_args()
    # ONNX Runtime's quantizer gives advice through the root logger.
    logging.disable(logging.WARNING)
    checks: dict[str, Callable[[Workshop], list[Verdict]]] = {
        "fashion": partial(check_fashion, arguments.fashion),
        "resnet18": partial(check_resnet, "resnet18"),
        "resnet50": partial(check_resnet, "resnet50"),
        "minilm": check_minilm,
        "vit": check_vit,
        "distilgpt2": check_gpt2,
    }
    results = []
    for name in arguments.models:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                verdicts = checks[name](Workshop(Path(scratch), arguments.options.split()))
        except ModelUnavailableError as error:
            print(f"{'skipped':8}{name:12}{error}", flush=True)
            continue
        except RaceError as error:
            verdicts = [Verdict(False, str(error))]
        for verdict in verdicts:
            print(f"{'ok' if verdict.holds else 'FAILED':8}{name:12}{verdict.text}", flush=True)
            results.append(verdict.holds)
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
