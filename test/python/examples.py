"""Small networks that several tests share."""

import graft
import numpy as np
from graft import opr


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def identity(dtype=np.float32, shape=None):
    return graft.Network({"y": graft.Graph().input("x", shape, dtype)})


def classifier():
    """From "x", float32[batch, 3, 8, 8], to "scores", float32[batch, 4]."""
    graph = graft.Graph()
    x = graph.input("x", ["batch", 3, 8, 8])
    filters = graph.constant(random(8, 3, 3, 3, seed=1) / 5, "conv.weight")
    features = opr.relu(opr.Convolution(x, filters, pads=1, name="conv"), name="features")
    weight = graph.constant(random(8, 4, seed=2), "head.weight")
    scores = features.mean((2, 3)) @ weight + graph.constant(random(4, seed=3), "head.bias")
    return graft.Network({"scores": scores}, metadata={"author": "Zoë"})


def classifier_features(x):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    return np.maximum(np.einsum("nchwij,ocij->nohw", windows, random(8, 3, 3, 3, seed=1) / 5), 0)


def classifier_scores(x):
    return classifier_features(x).mean((2, 3)) @ random(8, 4, seed=2) + random(4, seed=3)


def counter():
    """Adds 1 to "x" `count` times, which takes for ever if that is large."""
    body = graft.Graph()
    iteration, value = body.input("iteration", [], np.int64), body.input("value", [])
    step = graft.Network([body.constant(True), value + 1], [iteration, value])
    graph = graft.Graph()
    count, x = graph.input("count", [], np.int64), graph.input("x", [])
    return graft.Network({"y": opr.Loop(count, True, x, body=step, nr_carried=1)})


ENDLESS = {"count": 2**62, "x": 0}
