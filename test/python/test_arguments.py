"""Arguments of the wrong kind, and options that the stubs promise."""

import copy
import pickle

import graft
import numpy as np
import pytest
from graft import _options, _quantization, _training, opr, pattern

graph = graft.Graph()
x = graph.input("x", ["batch", 2])
y = x @ graph.constant(np.eye(2, dtype=np.float32), "w")
network = graft.Network({"y": y})
model = network.compile(threads=1)
FEED = {"x": np.ones((2, 2), np.float32)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: graft.grad(y, None), "a graft.Var or a list of them as 'wrt', got None"),
        (lambda: graft.grad(None, x), "as 'loss', got None"),
        (lambda: graft.grad(y, [x, None]), "as 'wrt', got"),
        (lambda: graft.Network(None), "as 'outputs', got None"),
        (lambda: graft.Network({"y": None}), "a graft.Var, got None"),
        (lambda: graft.Network(y, [None]), "a graft.Var, got None"),
        (lambda: graft.evaluate(network), "as 'outputs', got"),
        (lambda: graft.evaluate(y, None), "a dict with an entry for each input"),
        (lambda: graph.input(None, [1]), "a string, got None"),
        (lambda: network[None], "a string, got None"),
        (lambda: network.save("unwritten.onnx", external_data="no"), "True or False, got 'no'"),
        (lambda: model.profile(FEED, "long"), "a number, got 'long'"),
        (lambda: model.stream().run(None), "a dict with an entry for each input"),
        (lambda: graft.quantize(None), "a graft.Network, got None"),
        (lambda: graft.Trainer(network).step(FEED, None), "an array, got None"),
        (lambda: graft.viz.label("text", -1), "an integer of at least 0, got -1"),
        (lambda: graft.Limits(memory="1G"), "a number for memory, got '1G'"),
        (lambda: pattern.match(pattern.wildcard(), None), "a graft.Var, got None"),
        (lambda: pattern.wildcard() | None, "a graft.pattern.Pattern, got None"),
        (lambda: pattern.rewrite(network, on_declined=3), "on_declined to be a function"),
    ],
)
def test_the_error_says_what_was_expected(call, message):
    with pytest.raises(TypeError, match=f"^expected .*{message}"):
        call()


def test_edges_of_ranges():
    assert opr.relu(x, name=None).node.name == ""
    assert graft.Limits(memory=float("inf")).memory_used == 0
    with pytest.raises(ZeroDivisionError):
        x.shape[0] // 0
    with pytest.raises(ValueError, match="level of 1 or 2"):
        pattern.register_pass("test.never", print, level=3)


@pytest.mark.parametrize("held", [x, graph, network, model, model.stream()], ids=type)
def test_pickling_says_what_to_do_instead(held):
    with pytest.raises(TypeError, match=r"Network\.save writes a file"):
        pickle.dumps(held)


def test_a_copy_of_a_variable_is_that_variable():
    assert copy.copy(x) is copy.deepcopy(x) is x


def test_every_declared_option_is_taken(tmp_path):
    def defaults(options):
        return dict.fromkeys(options.__optional_keys__)

    network.save(tmp_path / "model.graft")
    assert graft.load(tmp_path / "model.graft", **defaults(_options.LoadOptions)).outputs
    assert graft.quantize(network, FEED, **defaults(_quantization.QuantizeOptions)).outputs
    trainer = graft.Trainer(network, **defaults(_training.TrainOptions))
    assert trainer.fit(FEED, [0, 1], **defaults(_training.FitOptions)).ends_epoch
    with pytest.raises(TypeError, match="no option 'custom_loss'"):
        graft.Trainer(network, custom_loss=print)
