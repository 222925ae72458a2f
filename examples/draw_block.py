"""Draws the README's picture: `python draw_block.py graph.svg`, with graft's wheel installed."""

import sys

import graft
import numpy as np
from graft import opr


def main(path: str) -> None:
    graph = graft.Graph()
    x = graph.input("x", [1, 56, 56, 64])
    first, second = np.random.default_rng(0).normal(size=(2, 64, 64, 3, 3)).astype(np.float32)
    inner = opr.relu(opr.Convolution(x, first, padding="SAME", format="NHWC", name="conv1"))
    y = opr.relu(opr.Convolution(inner, second, padding="SAME", format="NHWC", name="conv2") + x)
    block = graft.Network({"y": y})
    stages = {"As it runs": block.compile().optimized, "As written": block}
    graft.draw(stages, path, graph_attr={"rankdir": "LR"})


if __name__ == "__main__":
    main(sys.argv[1])
