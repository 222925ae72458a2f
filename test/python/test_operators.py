import inspect
import os

import graft
import numpy as np
import pytest
from graft import opr
from numpy.testing import assert_allclose, assert_array_equal

from examples import random

DATA = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def x():
    return graft.Graph().constant(DATA)


def test_every_operator_has_a_described_function():
    assert {"Convolution", "Loop", "relu", "and_"} <= set(dir(opr))
    for name in dir(opr):
        function = getattr(opr, name)
        assert function.__doc__.endswith(".")
        assert "name" in inspect.signature(function).parameters


def test_attributes_are_keywords(x):
    assert_array_equal(graft.evaluate(opr.Add(x, x, m=3)), 2 * DATA + 3)
    assert_array_equal(graft.evaluate(opr.Reduce(x, mode="sum_square", axes=1)), [5, 50])
    assert_array_equal(graft.evaluate(opr.Transpose(x, order=np.array([1, 0]))), DATA.T)
    assert opr.Cast(x, dtype=np.int8).dtype == opr.Cast(x, dtype="int8").dtype == np.int8
    node = opr.Softmax(x, axis=np.int64(0), log=np.True_, name="last").node
    assert (node.operator, node.name) == ("Softmax", "last")
    assert node.attributes == {"axis": 0, "log": True}


def test_constants_take_the_type_that_their_place_needs(x):
    assert_array_equal(graft.evaluate(opr.Gather(x, [2, 0], axis=1)), DATA[:, [2, 0]])
    padded = graft.evaluate(opr.Pad(x, [0, 1, 0, 0], 9))
    assert_array_equal(padded, np.pad(DATA, [(0, 0), (1, 0)], constant_values=9), strict=True)
    assert_array_equal(graft.evaluate(opr.MatrixMul(np.eye(2), x)), DATA, strict=True)
    bytes_ = graft.evaluate(opr.Quantize(x, 0.5, np.uint8(3)))
    assert_array_equal(bytes_, (DATA * 2 + 3).astype(np.uint8), strict=True)
    assert_array_equal(graft.evaluate(opr.where(x > 2, 1.5, 0)), np.where(DATA > 2, 1.5, 0))
    assert_array_equal(graft.evaluate(opr.clip(x, 1, high=4)), DATA.clip(1, 4))
    assert_allclose(graft.evaluate(opr.leaky_relu(-x, 0.1)), -DATA / 10, rtol=1e-6)


def test_inputs_and_outputs_may_be_many(x):
    left, right = opr.Split(x, [1, 2], axis=1, count=2)
    swapped = graft.evaluate([opr.Concat(right, left, axis=1), opr.Concat([right, left], axis=1)])
    assert_array_equal(swapped, [np.roll(DATA, -1, 1)] * 2)


def test_optional_inputs_set_their_flags(x):
    image, one = x.reshape(1, 1, 2, 3), np.ones((1, 1, 1, 1))
    assert_array_equal(graft.evaluate(opr.ConvBias(image, one, [5]))[0, 0], DATA + 5)
    assert_array_equal(graft.evaluate(opr.ConvBias(image, one, residual=image))[0, 0], DATA * 2)


def test_networks_are_the_bodies_of_control_flow():
    def branch(function):
        return graft.Network(function(graft.Graph().input("value", [2])))

    graph = graft.Graph()
    flag, value = graph.input("flag", [], bool), graph.input("x", [2])
    y = opr.If(flag, value, then_branch=branch(abs), else_branch=branch(lambda v: v * 10))
    assert graft.evaluate(y, {"flag": True, "x": [-1, 2]}).tolist() == [1, 2]
    assert graft.evaluate(y, {"flag": False, "x": [-1, 2]}).tolist() == [-10, 20]
    assert "Abs" in str(y.node.attributes["then_branch"])


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda x: opr.softmax, AttributeError, "did you mean 'Softmax'"),
        (lambda x: opr.Softmax(x, axes=1), TypeError, "Softmax.*'axes'; did you mean 'axis'"),
        (lambda x: opr.Softmax(x, 1), TypeError, "Softmax: too many positional"),
        (lambda x: opr.Softmax(x, axis=0.5), graft.Error, "Softmax.*'axis' to be an integer"),
        (lambda x: opr.Softmax(x, axis={}), TypeError, "in Softmax: the attribute 'axis'"),
        (lambda x: opr.Softmax(DATA), TypeError, "Graph.constant"),
        (lambda x: opr.MatrixMul(x), TypeError, "MatrixMul: missing.*'b'"),
        (lambda x: opr.MatrixMul(x, None), TypeError, "got None"),
        (lambda x: opr.Reduce(x, mode="median"), graft.Error, r"one of \[Sum, Mean"),
        (lambda x: opr.LayerNorm(x, bias=random(3)), TypeError, "'bias' needs 'scale'"),
        (lambda x: opr.leaky_relu(x), TypeError, "missing.*'alpha'"),
        (lambda x: opr.If(x[0, 0] > 0), graft.Error, "If"),
        (lambda x: opr.Concat(), TypeError, "Concat"),
    ],
)
def test_a_mistake_is_explained(x, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(x)


def test_a_plugins_operator_needs_no_binding(x):
    graft.load_plugin(os.environ["PLUGIN"])
    y = opr.example.softmax_transpose_reshape2d(x.reshape(1, 2, 1, 3))
    assert_allclose(graft.evaluate(y)[0], (np.exp(DATA) / np.exp(DATA).sum(0)).T.flat, rtol=1e-5)
    with pytest.raises(AttributeError, match=r"did you mean 'example\.softmax_transpose_"):
        _ = opr.example.softmax_transpose_reshape
    with pytest.raises(graft.FileError):
        graft.load_plugin(__file__)


def test_a_loop_takes_its_count_as_a_number():
    inner = graft.Graph()
    inputs = [inner.input("iteration", [], np.int64), inner.input("x", [1])]
    body = graft.Network({"goes_on": inner.constant(True), "twice": inputs[1] * 2}, inputs)
    y = opr.Loop(3, True, graft.Graph().input("x", [1]), body=body, nr_carried=1)
    assert graft.evaluate(y, {"x": [1]}) == 8


def test_internal_operators_are_not_listed():
    assert "PoolingBackward" not in dir(opr) + opr.__all__
    assert {"Pooling", "ConvolutionBackwardData"} <= set(opr.__all__)


def test_clip_does_not_round_its_bounds(x):
    constant = x.graph.constant
    assert graft.evaluate(opr.clip(constant([2**30]), 0, 2**24 + 1)).tolist() == [2**24 + 1]
    assert graft.evaluate(opr.clip(constant(np.float64([5])), 0, 0.1)).tolist() == [0.1]
    assert_array_equal(graft.evaluate(opr.clip(x, x.mean(), 4)), DATA.clip(2.5, 4))
    assert opr.clip(x, 0, 6).node.title == "Clip"


def test_the_numbers_of_a_range_take_one_type(x):
    start = x.graph.constant(np.float64(0))
    assert graft.evaluate(opr.Range(start, 1, 0.4)).tolist() == [0, 0.4, 0.8]
