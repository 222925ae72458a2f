import gc
from concurrent.futures import ThreadPoolExecutor

import graft
import numpy as np
import pytest
from graft import opr
from numpy.testing import assert_allclose, assert_array_equal

from examples import classifier, random


def test_variables_and_nodes_keep_their_graph_alive():
    y = graft.Graph().input("x", [2]) + 1
    node = classifier()["features"].node
    weight = classifier()["head.weight"].value
    gc.collect()
    assert graft.evaluate(y, {"x": [1, 2]}).tolist() == [2, 3]
    assert node.inputs[0].node.attributes["pads"] == [1]
    assert_array_equal(weight, random(8, 4, seed=2))
    assert not weight.flags.writeable


def test_equal_nodes_are_one_and_can_be_keys():
    graph = graft.Graph()
    x = graph.input("x", [2])
    assert {x + 1: "first", x + 2: "second"}[x + 1] == "first"
    assert (x + 1).node == (x + 1).node != (x + 2).node
    assert x.graph == x.node.graph == graph != graft.Graph()


def test_a_variable_is_not_taken_for_its_elements():
    x = graft.Graph().input("x", [None])
    for misuse in (bool, np.asarray, list, lambda var: var == 0, lambda var: var + "a"):
        with pytest.raises(TypeError):
            misuse(x)


def test_an_error_comes_on_the_line_that_made_it():
    x = graft.Graph().input("x", [2, 3])
    with pytest.raises(graft.Error, match=r"MatrixMul 'square'.*\[2, 3\]"):
        opr.MatrixMul(x, x, name="square")
    with pytest.raises(graft.Error, match="another graph"):
        x + graft.Graph().input("y", [3])
    with pytest.raises(graft.Error, match="uint8 can hold, got 300"):
        x.astype("uint8") * 300


def test_open_sizes_have_arithmetic_and_stand_for_variables():
    x = graft.Graph().input("x", ["batch", None, 4])
    batch, rows, _ = x.shape
    assert repr(batch * 2 + 1) == "2*batch+1"
    assert (batch + 2) - 2 == batch == (x + 1).shape[0] != rows
    data = random(4, 3, 4)
    flat, half, mean = graft.evaluate(
        [x.reshape(batch * rows, -1), x[: batch // 2, :, -1], x.sum(0) / batch], {"x": data}
    )
    assert_array_equal(flat, data.reshape(12, 4))
    assert_array_equal(half, data[:2, :, -1])
    assert_allclose(mean, data.mean(0), atol=1e-6)


def test_gradients_match_calculus_to_the_second_order():
    graph = graft.Graph()
    x, w = graph.input("x", [3]), graph.parameter([1.0, 2.0, 3.0])
    dx, dw = graft.grad((w * x**3).sum(), [x, w])
    seeded = graft.grad(w * x, x, seeds=[1, 0, -1])
    results = graft.evaluate([dx, dw, graft.grad(dx.sum(), x), seeded], {"x": [1, 2, 3]})
    assert_allclose(results, [[3, 24, 81], [1, 8, 27], [6, 24, 54], [1, 0, -3]], rtol=1e-6)


def test_updates_change_a_parameter_for_every_model():
    graph = graft.Graph()
    start = np.array([1, 2], np.float32)
    w = graph.parameter(start, "w")
    step = graft.Network({"old": w * 1}, updates=[opr.AddUpdate(w, graph.input("x", [2]))])
    model, reader = step.compile(), graft.Network({"double": w * 2}).compile()
    before = w.value
    outputs = model.run({"x": [10, 20]})
    assert {name: value.tolist() for name, value in outputs.items()} == {"old": [1, 2]}
    assert w.value.tolist() == [11, 22]
    assert start.tolist() == before.tolist() == [1, 2]
    w.value = [3, 4]
    assert reader.run()["double"].tolist() == [6, 8]
    with pytest.raises(graft.Error, match=r"float32\[2\], got float32\[1\]"):
        w.value = [3]
    with pytest.raises(graft.Error, match="expected a parameter"):
        (w + 1).value = [3, 4]


def test_a_network_has_the_interface_that_it_is_given():
    graph = graft.Graph()
    a, b, unused = (graph.input(name, []) for name in ("a", "b", "unused"))
    total = b + a
    total.name = "total"
    assert [*graft.Network(total).inputs, *graft.Network(total).outputs] == ["a", "b", "total"]
    assert list(graft.Network(total, [unused, b, a]).compile().inputs) == ["unused", "b", "a"]
    assert "Add(%1, %0)" in str(graft.Network(total))
    with pytest.raises(graft.Error, match="'b' once"):
        graft.Network(total, [a])
    with pytest.raises(graft.Error):
        graft.Network(total, [a, b, graft.Graph().input("foreign", [])])
    with pytest.raises(ValueError, match="inputs with different names"):
        graft.Network(a + graph.input("a", []))
    with pytest.raises(graft.Error, match="at least one output"):
        graft.Network([])
    with pytest.raises(TypeError, match=r"expected a graft\.Var, got 3"):
        graft.Network({"y": 3})


def test_a_loaded_network_can_be_built_on_and_differentiated(tmp_path):
    classifier().save(tmp_path / "model.graft")
    network = graft.read(tmp_path / "model.graft")
    gradient = graft.grad(network["scores"][:, 1].sum(), network["head.bias"])
    assert graft.evaluate(gradient, {"x": random(5, 3, 8, 8)}).tolist() == [0, 5, 0, 0]


def test_names_that_are_not_utf8_survive():
    name = b"caf\xe9".decode(errors="surrogateescape")
    model = graft.Network({name: -graft.Graph().input(name + "!", [])}).compile()
    assert model.run({name + "!": 1}) == {name: -1}


def test_another_thread_may_not_add_to_a_graph_while_a_shape_rule_runs():
    x = graft.Graph().input("x", [2])

    def relation(type_):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(abs, x).result()
        return type_

    @graft.operator("test.meddling", relation=relation)
    def meddling(x):
        """Its input."""
        return x

    with pytest.raises(graft.Error, match="another thread"):
        meddling(x)
    assert graft.evaluate(abs(x) + 1, {"x": [-1, 2]}).tolist() == [2, 3]


def test_a_long_chain_is_built_run_and_freed():
    y = graft.Graph().input("x", [], np.int32)
    for _ in range(3000):
        y = y + 1
    assert graft.evaluate(y, {"x": 0}, opt_level=0) == 3000
