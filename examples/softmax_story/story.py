"""Imports a model, rewrites it twice, ends on an operator in NumPy, draws it and quantizes it.

python story.py model.onnx OUTPUT_FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import graft
import numpy as np
from graft.pattern import Match, Rule, is_op, rewrite, wildcard


def flat_type(x: Any) -> graft.TensorType:
    images, channels, height, width = x.shape
    return graft.TensorType(x.dtype, (images, height * width * channels))


@graft.operator("example.softmax_transpose_reshape2d", relation=flat_type)
def softmax_transpose_reshape2d(x: np.ndarray) -> np.ndarray:
    """Softmax over the channels of an NCHW image, moved last and flattened."""
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    shares: np.ndarray = powers / powers.sum(axis=1, keepdims=True)
    return shares.transpose(0, 2, 3, 1).reshape(len(x), -1)


x = wildcard()
row = is_op("Reshape")(x.has_shape((1, None, 1, 1)), wildcard())
softmax = is_op("Softmax")(row).has_attr(log=False)
head = is_op("Reshape")(softmax.has_attr(axis=3) | softmax.has_attr(axis=-1), wildcard())
over_channels = is_op("Softmax")(x).has_attr(axis=1, log=False)
moved = is_op("Transpose")(over_channels).has_attr(order=[0, 2, 3, 1])
tail = is_op("Reshape")(moved.has_shape((1, None, None, None)), wildcard()).has_shape((1, None))


def softmax_over_channels(found: Match) -> graft.Var | None:
    channels = (found[x].shape or ())[1]
    if found[row].shape != (1, 1, 1, channels) or found.root.shape != (1, channels):
        return found.decline("the reshapes do not give [1, 1, 1, C] and [1, C]")
    shares: graft.Var = graft.opr.Softmax(found[x], axis=1)
    return shares.transpose(0, 2, 3, 1).reshape(1, -1)


first = Rule(head, softmax_over_channels)
second = Rule(tail, lambda found: softmax_transpose_reshape2d(found[x]), name="fuse", fusion=True)

if __name__ == "__main__":
    model, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    images = np.random.default_rng(0).standard_normal((17, 3, 8, 8), np.float32)
    np.save(folder / "image.npy", images[:1])

    steps = {"imported": graft.read(model)}
    steps["moved"] = rewrite(steps["imported"], first)
    steps["fused"] = rewrite(steps["moved"], second)
    steps["int8"] = graft.quantize(steps["fused"], {"image": images[1:]})
    for step, network in steps.items():
        scores = network.compile(disabled_passes=["fuse_softmax"]).run({"image": images[:1]})
        print(f"{step}:\n{network}scores: {scores['scores']}\n")
        np.save(folder / f"{step}.npy", scores["scores"])
        network.save(folder / f"{step}.graft")
    picture = graft.draw({"before": steps["imported"], "after": steps["fused"]})
    (folder / f"story.{picture.format}").write_bytes(picture.data)
