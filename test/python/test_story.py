"""examples/softmax_story/story.py, against arithmetic in NumPy."""

import runpy
import subprocess
import sys
from pathlib import Path

import graft
import numpy as np
import pytest
from graft.pattern import rewrite
from numpy.testing import assert_allclose

EXAMPLE = Path(__file__).parents[2] / "examples" / "softmax_story"
CUSTOM = "example.softmax_transpose_reshape2d"


@pytest.fixture(scope="module")
def story():
    return runpy.run_path(str(EXAMPLE / "story.py"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("story")
    subprocess.run(
        [sys.executable, EXAMPLE / "story.py", EXAMPLE / "model.onnx", folder], check=True
    )
    return folder


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@pytest.mark.parametrize(
    ("step", "ending", "tolerance"),
    [
        ("imported", ["Reshape", "Softmax", "Reshape"], 1e-6),
        ("moved", ["Softmax", "Transpose", "Reshape"], 1e-6),
        ("fused", ["Convolution", "Reduce", CUSTOM], 1e-6),
        ("int8", ["Reduce", CUSTOM], 0.01),
    ],
)
def test_each_step_gives_the_scores(story, folder, step, ending, tolerance):
    image = np.load(folder / "image.npy")
    weights = 3 * np.sin(np.arange(24)).reshape(8, 3)
    expected = softmax(image.mean((2, 3), np.float64) @ weights.T, 1)
    assert_allclose(np.load(folder / f"{step}.npy"), expected, 0, tolerance)

    saved = graft.read(folder / f"{step}.graft")
    assert_allclose(saved.compile().run({"image": image})["scores"], expected, 0, tolerance)
    operators = [node.operator for node in saved.nodes if node.inputs]
    assert [name for name in operators if "uantize" not in name][-len(ending) :] == ending
    assert ("Dequantize" in operators) == (step == "int8")


def test_picture_has_both_graphs(folder):
    picture = (folder / "story.svg").read_text()
    assert all(f">{words}<" in picture for words in ("before", "after", "Softmax", CUSTOM))


@pytest.mark.parametrize(
    ("shape", "row", "flat"),
    [
        ((1, 4, 2, 1), (1, 1, 1, 8), (1, 8)),
        ((1, 8, 1, 1), (1, 1, 2, 4), (1, 8)),
        ((1, 8, 1, 1), (1, 1, 1, 8), (2, 4)),
        (("batch", 8, 1, 1), (-1, 1, 1, 8), (-1, 8)),
    ],
)
def test_first_rule_declines_near_misses(story, shape, row, flat):
    x = graft.Graph().input("x", shape)
    network = graft.Network(graft.opr.Softmax(x.reshape(row), axis=3).reshape(flat))
    assert str(rewrite(network, story["first"])) == str(network)


@pytest.mark.parametrize(("images", "rows", "fuses"), [(1, 1, True), (1, 2, False), (2, 1, False)])
def test_second_rule_fuses_one_row_for_one_image(story, images, rows, fuses):
    values = np.random.default_rng(0).standard_normal((images, 3, 2, 4), np.float32)
    x = graft.Graph().input("x", values.shape)
    y = graft.opr.Softmax(x, axis=1).transpose(0, 2, 3, 1).reshape(rows, -1)
    result = rewrite(graft.Network({"y": y}), story["second"])
    assert (CUSTOM in str(result)) == fuses
    expected = softmax(values, 1).transpose(0, 2, 3, 1).reshape(rows, -1)
    assert_allclose(result.compile().run({"x": values})["y"], expected, 1e-5)
