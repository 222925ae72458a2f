"""Operators that are defined in Python."""

import gc
import itertools
import re
from collections.abc import Sequence

import graft
import numpy as np
import onnx
import pytest
from graft import TensorType, opr
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from onnx.reference import ReferenceEvaluator


def same(x):
    return x


def new_input(shape=(3,), dtype=np.float32):
    return graft.Graph().input("x", shape, dtype)


def run(y, x, **options):
    return graft.evaluate(y, {"x": x}, **options)


@graft.operator("test.scale", relation=same, gradient=lambda dy, y, x, factor: dy * factor)
def scale(x, *, factor=2.0):
    """Multiplies.

    More words.
    """
    return x * factor


@graft.composite("test.blend")
def blend(a, b, *, share=0.5):
    return a + (b - a) * share


@pytest.mark.parametrize("level", [0, 1, 2])
def test_computes_for_each_shape(level):
    y = scale(new_input(("batch", 2)) + 1, factor=3)
    model = graft.Network({"y": y}).compile(opt_level=level)
    for rows in (1, 4, 0, 1):
        x = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
        assert_array_equal(model.run({"x": x})["y"], (x + 1) * 3, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float64"])
@pytest.mark.parametrize("shape", [(), (2, 1, 3)])
def test_takes_any_type_and_rank(dtype, shape):
    flip = graft.operator("test.flip", relation=same)(lambda x: np.flip(x))
    x = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    assert_array_equal(run(flip(new_input(shape, dtype)), x), np.flip(x), strict=True)


def test_is_listed_and_described():
    assert getattr(opr, "test.scale").__doc__ == "Multiplies."
    node = scale(new_input(), name="twice").node
    assert (node.operator, node.name, node.attributes) == ("test.scale", "twice", {"factor": 2.0})


def test_relation_computes_with_open_sizes_and_attributes():
    def relation(x, *, times):
        return TensorType(np.int32, (x.shape[0], x.shape[1] * times))

    @graft.operator("test.repeat", relation=relation)
    def repeat(x, *, times: int):
        return np.repeat(x, times, axis=1).astype(np.int32)

    x = new_input(("batch", 2))
    y = repeat(x, times=3)
    assert y.type == (np.int32, (x.shape[0], 6))
    assert run(y, [[1, 2]]).tolist() == [[1, 1, 1, 2, 2, 2]]
    with pytest.raises(TypeError, match="times"):
        repeat(x)


def test_optional_and_listed_inputs():
    @graft.operator("test.shift", relation=lambda x, by=None: x)
    def shift(x, by=None):
        return x + (100 if by is None else by)

    total = graft.operator("test.total", relation=lambda *types: types[0])(lambda *xs: sum(xs))
    x = new_input((1,))
    assert run(total(shift(x), shift(x, x), x), [3]).tolist() == [103 + 6 + 3]


def test_every_kind_of_attribute_survives_a_file(tmp_path):
    seen = []

    @graft.operator("test.attributes", relation=same)
    def probe(
        x,
        *,
        flag=False,
        text="a",
        rate: float = 1,
        reals: Sequence[float] = (),
        names: "list[str]",
        table: np.ndarray,
    ):
        seen.append((flag, text, rate, reals, names, table.tolist()))
        return x

    y = probe(new_input(), flag=True, rate=0.5, reals=[1, 2.5], names=["é"], table=np.eye(2))
    graft.Network(y).save(tmp_path / "model.graft")
    graft.load(tmp_path / "model.graft").run({"x": [1, 2, 3]})
    assert seen == [(True, "a", 0.5, [1, 2.5], ["é"], [[1, 0], [0, 1]])]


def test_several_outputs_with_a_gradient():
    def gradient(dy, y, x):
        parts = [] if dy[0] is None else [dy[0] * y[1]]
        parts += [] if dy[1] is None else [-dy[1] * y[0]]
        return sum(parts)

    @graft.operator("test.sincos", relation=lambda x: [x, x], gradient=gradient)
    def sincos(x):
        return np.sin(x), np.cos(x)

    x, values = new_input(), np.float32([0, 1, 2])
    assert_allclose(run(graft.grad(sincos(x)[1].sum(), x), values), -np.sin(values), rtol=1e-6)
    graft.check_gradient(sincos, values)


def test_size_may_depend_on_the_data():
    @graft.operator("test.positives", relation=lambda x: TensorType(x.dtype, [None]), dynamic=True)
    def positives(x):
        return x[x > 0]

    model = graft.Network({"y": positives(new_input()) * 2}).compile()
    for x, y in [([1, -1, 3], [2, 6]), ([0, 0, 0], []), ([1, 2, 3], [2, 4, 6])]:
        assert model.run({"x": x})["y"].tolist() == y


@pytest.mark.parametrize(("stateful", "expected"), [(False, [1, 1]), (True, [1, 2])])
def test_only_a_stateful_operator_escapes_folding(stateful, expected):
    calls = itertools.count(1)
    count = graft.operator("test.count", relation=same, stateful=stateful)(
        lambda x: x + next(calls)
    )
    model = graft.Network({"y": count(graft.Graph().constant(0.0))}).compile()
    assert [model.run()["y"] for _ in range(2)] == expected


def test_arguments_can_be_kept_and_changed():
    kept = []

    @graft.operator("test.keep", relation=same)
    def keep(x):
        kept.append(x[::2])
        x += 1
        return x

    x = new_input((None,))
    inner = x * 2
    model = graft.Network({"y": keep(inner) + inner}).compile()
    for value, size in enumerate([10, 100_000, 10]):
        assert_array_equal(model.run({"x": np.full(size, value, np.float32)})["y"], 4 * value + 1)
    del model
    gc.collect()
    assert [np.unique(array).tolist() for array in kept] == [[1], [3], [5]]


def test_variables_of_a_composition_can_be_kept():
    kept = []
    double = graft.composite("test.double")(lambda x: (kept.append(x), x + x)[1])
    run(double(new_input()), [1, 2, 3])
    gc.collect()
    assert len(kept) >= 2
    for x in kept:
        assert (x * 3).shape == (3,)


def test_layers_on_both_sides_are_quantized():
    random = np.random.default_rng(0)
    first, second = random.standard_normal((2, 16, 16), np.float32)
    x = random.standard_normal((32, 16), np.float32)
    network = graft.Network({"y": scale(new_input(("batch", 16)) @ first) @ second})
    quantized = graft.quantize(network, {"x": x})
    constants = [node.outputs[0].type for node in quantized.nodes if not node.inputs]
    assert constants.count((np.int8, (16, 16))) == 2
    expected = 2 * x @ first @ second
    assert_allclose(quantized.compile().run({"x": x})["y"], expected, 0, 0.03 * expected.max())


def test_numpy_sees_denormals():
    tiny = np.finfo(np.float32).tiny
    quarter = graft.operator("test.quarter", relation=same)(lambda x: x / 4)
    assert run(quarter(new_input(())), tiny).view(np.uint32) == 1 << 21


def test_defining_again_changes_new_nodes_only(tmp_path):
    x = new_input((1,))
    old = graft.operator("test.cell", relation=same)(lambda x: x + 1)(x)
    model = graft.Network({"y": old}).compile()
    model.network.save(tmp_path / "model.graft")
    new = graft.operator("test.cell", relation=same)(lambda x: x + 2)(x)
    other = graft.composite("test.cell")(lambda x, *, by=3: x + by)(x)
    gc.collect()
    assert [y.item() for y in run([old, new, other], [0])] == [1, 2, 3]
    assert model.run({"x": [0]})["y"] == 1
    assert graft.load(tmp_path / "model.graft").run({"x": [0]})["y"] == 3


def test_failed_definition_leaves_the_earlier_one():
    first = graft.composite("test.kept")(lambda x: x + 1)
    with pytest.raises(graft.Error, match="version"):
        graft.composite("test.kept", version=0)(lambda x: x + 2)
    assert run(first(new_input((1,))), [0]) == 1


def test_file_of_another_version_is_refused(tmp_path):
    graft.Network(graft.composite("test.aged")(lambda x: -x)(new_input())).save(
        tmp_path / "a.graft"
    )
    graft.composite("test.aged", version=2)(lambda x: x * 2)
    with pytest.raises(graft.UnsupportedError, match=r"test\.aged"):
        graft.read(tmp_path / "a.graft")


def foreign_model(op_type):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    node = helper.make_node(op_type, ["x"], ["y"], "foreign", domain="org.test", by=4.0)
    graph = helper.make_graph([node], "graph", [x], [y])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("org.test", 1)]
    return helper.make_model(graph, opset_imports=opsets).SerializeToString()


def test_stands_for_an_onnx_node(tmp_path):
    def define(name, op_type):
        spelling = op_type and ("org.test", op_type)
        graft.operator(name, relation=same, onnx=spelling)(lambda x, *, by=1.0: x / by)

    define("test.divide", "Divide")
    define("test.divide", "Divide")
    model = graft.load(foreign_model("Divide"))
    assert model.run({"x": [2, 8]})["y"].tolist() == [0.5, 2]
    model.network.save(tmp_path / "again.onnx")
    (node,) = onnx.load(tmp_path / "again.onnx").graph.node
    assert (node.domain, node.op_type, node.attribute[0].f) == ("org.test", "Divide", 4)

    with pytest.raises(graft.Error, match="has a converter already"):
        define("test.rival", "Divide")
    define("test.divide", None)
    with pytest.raises(graft.UnsupportedError, match="Divide"):
        graft.read(foreign_model("Divide"))
    with pytest.raises(graft.UnsupportedError, match="no decomposition"):
        model.network.save(tmp_path / "again.onnx")


def test_composition_supplies_export_gradient_and_level_0(tmp_path):
    calls = []

    @graft.operator("test.cube", relation=same, composition=lambda x: x * x * x)
    def cube(x):
        calls.append(x)
        return x**3

    x, values = new_input(), np.float32([1, 2, 3])
    y = blend(cube(x), x, share=0.25)
    expected = 0.75 * values**3 + 0.25 * values
    assert_allclose(run(y, values, opt_level=0), expected)
    assert not calls
    assert_allclose(run(y, values), expected)
    assert len(calls) == 1
    assert_allclose(run(graft.grad(y.sum(), x), values), 2.25 * values**2 + 0.25)
    graft.Network({"y": y}).save(tmp_path / "model.onnx")
    assert_allclose(
        ReferenceEvaluator(str(tmp_path / "model.onnx")).run(None, {"x": values})[0], expected
    )


def test_operator_without_a_gradient_says_so():
    x = new_input()
    y = graft.operator("test.opaque", relation=same)(same)(x, name="box")
    with pytest.raises(graft.UnsupportedError, match=r"'box'.*no gradient"):
        graft.grad(y.sum(), x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
def test_checker_passes_right_gradients_and_finds_wrong_ones(dtype, seed):
    def gradient(dy, y, a, b, *, fault):
        return dy * y * b, dy * y * a * (1 + fault)

    power = graft.operator("test.power", relation=lambda a, b: a, gradient=gradient)(
        lambda a, b, *, fault=0.0: np.exp(a * b)
    )
    random = np.random.default_rng(seed)
    a, b = random.uniform(-1, 1, (2, *random.integers(1, 8, seed))).astype(dtype)
    graft.check_gradient(power, a, b, seed=seed)
    graft.check_gradient(lambda a, b: scale(blend(a, b)).sum(), a, b, seed=seed)
    fault = 0.02 if dtype == np.float32 else 1e-4
    with pytest.raises(AssertionError, match="gradient for input 1 at"):
        graft.check_gradient(lambda a, b: power(a, b, fault=fault), a, b, seed=seed)


def test_checker_refuses_differences_that_are_not_finite():
    wrong = graft.operator("test.cliff", relation=same, gradient=lambda dy, y, x: dy * 5)(
        lambda x: np.where(x > 2, np.inf, x)
    )
    for function, x in [(wrong, [1.0, 2.0]), (np.log, np.float32([1e-3]))]:
        with pytest.raises(ValueError, match="expected finite results"):
            graft.check_gradient(function, x)
    with pytest.raises(AssertionError, match=r"input 0 at \[0\]"):
        graft.check_gradient(wrong, [1.0, 3.0])
    graft.check_gradient(lambda x: np.where(x > 2, -np.inf, x), [1.0, 3.0])


def test_checker_tells_a_gradient_of_zero_from_a_small_one():
    graft.check_gradient(lambda x: opr.Softmax(x).sum(), [1.0, 2.0, 3.0])
    flat = graft.composite("test.flat", gradient=lambda dy, y, x: dy * 1e-7)(lambda x: x * 0 + 1)
    with pytest.raises(AssertionError):
        graft.check_gradient(flat, [1.0, 2.0])


def test_gradient_may_answer_for_an_absent_input():
    @graft.composite("test.shift", gradient=lambda dy, y, x, bias=None: (dy, dy))
    def shift(x, bias=None):
        return x + (1 if bias is None else bias)

    graft.check_gradient(shift, [1.0, 2.0])
    graft.check_gradient(shift, [1.0, 2.0], [3.0, 4.0])


def test_size_that_an_input_holds_needs_a_dynamic_operator():
    def tile(x, count):
        return np.tile(x, count)

    def relation(x, count):
        return TensorType(x.dtype, [None])

    x = new_input()
    count = x.graph.input("count", [], np.int64)
    with pytest.raises(graft.Error, match="dynamic=True"):
        graft.operator("test.tile", relation=relation)(tile)(x, count)
    y = graft.operator("test.tile", relation=relation, dynamic=True)(tile)(x, count)
    model = graft.Network({"y": y}).compile()
    for times in (2, 0, 1):
        assert model.run({"x": [1, 2, 3], "count": times})["y"].tolist() == [1, 2, 3] * times


def test_checker_finds_nan_and_needs_something_to_check():
    broken = graft.composite("test.nan", gradient=lambda dy, y, x: dy * np.nan)(lambda x: -x)
    with pytest.raises(AssertionError, match="got nan"):
        graft.check_gradient(broken, [1.0])
    with pytest.raises(ValueError, match="float32 or float64 input"):
        graft.check_gradient(lambda x: x + 1, [1])


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (
            lambda x: x.astype(np.float64),
            graft.Error,
            "float32[3] for output 0, as its relation says, got float64[3]",
        ),
        (lambda x: x[:2], graft.Error, "got float32[2]"),
        (lambda x: x[None], graft.Error, "got float32[1, 3]"),
        (lambda x: (x, x), graft.Error, "1 arrays, as its relation says, got 2"),
        (lambda x: x.astype(complex), Exception, "complex"),
        (lambda x: None, TypeError, "NumPy arrays, got NoneType"),
        (lambda x: x.tolist(), TypeError, "NumPy arrays, got float"),
    ],
)
def test_wrong_result_is_refused(function, error, words):
    y = graft.operator("test.wrong", relation=same)(function)(new_input(), name="culprit")
    with pytest.raises(error, match=re.escape(words)) as caught:
        run(y, [1, 2, 3])
    caught.match("'culprit'")


def test_dynamic_result_keeps_to_the_known_sizes():
    @graft.operator("test.rows", relation=lambda x: TensorType(x.dtype, [None, 2]), dynamic=True)
    def rows(x):
        return x[None]

    with pytest.raises(graft.Error, match=re.escape("[None, 2] for output 0")):
        run(rows(new_input()), [1, 2, 3])


@pytest.mark.parametrize(
    ("relation", "error", "words"),
    [
        (lambda x: x.shape, TypeError, "graft.TensorType for each output, got int"),
        (lambda x: [], TypeError, "got nothing"),
        (lambda x: TensorType(x.dtype, (1.5,)), TypeError, "got 1.5"),
        (lambda x: TensorType(x.dtype, (-1,)), graft.Error, "-1"),
    ],
)
def test_wrong_relation_is_refused(relation, error, words):
    wrong = graft.operator("test.wrong", relation=relation)(same)
    with pytest.raises(error, match=re.escape(words)) as caught:
        run(wrong(new_input(), name="culprit"), [1, 2, 3])
    caught.match("'culprit'")


@pytest.mark.parametrize(
    ("gradient", "error", "words"),
    [
        (lambda dy, y, x: np.ones(3), TypeError, "got ndarray"),
        (lambda dy, y, x: (dy, dy), TypeError, "each of the 1 inputs, got 2"),
        (lambda dy, y, x: dy[:2], graft.Error, "float32[3], got float32[2]"),
        (lambda dy, y, x: new_input(), graft.Error, "another graph"),
    ],
)
def test_wrong_gradient_is_refused(gradient, error, words):
    x = new_input()
    y = graft.operator("test.wrong", relation=same, gradient=gradient)(same)(x, name="culprit")
    with pytest.raises(error, match=re.escape(words)) as caught:
        graft.grad(y.sum(), x)
    caught.match("'culprit'")


def test_relation_may_not_add_to_the_graph():
    x = new_input((1,))
    meddler = graft.operator("test.wrong", relation=lambda _: (-x).type)(same)
    with pytest.raises(graft.Error, match="while its shape rule ran"):
        meddler(x)
    assert run(-x + x, [1]) == 0


def test_wrong_composition_is_refused():
    with pytest.raises(TypeError, match=r"graft\.Var for each output, got int"):
        graft.composite("test.wrong")(lambda x: 1)(new_input())
    with pytest.raises(graft.Error, match="another graph"):
        run(graft.composite("test.wrong")(lambda x: new_input())(new_input()), [1, 2, 3])
    endless = graft.composite("test.endless")(lambda x: endless(x))
    with pytest.raises(graft.Error, match="never ends"):
        endless(new_input())


@pytest.mark.parametrize(
    ("name", "function", "error", "words"),
    [
        ("Softmax", lambda x: x, graft.Error, "registered already"),
        ("test.unsound", lambda: 0, graft.Error, "expected an argument"),
        ("test.unsound", lambda x, k=1: x, TypeError, "put * before it"),
        ("test.unsound", lambda x, *, k: x, TypeError, "annotation such as"),
        ("test.unsound", lambda x, *, k=None: x, TypeError, "other than None"),
        ("test.unsound", lambda x, **k: x, TypeError, "each attribute by name"),
        (same, same, TypeError, "expected the operator's name"),
    ],
)
def test_unsound_definition_is_refused(name, function, error, words):
    with pytest.raises(error, match=re.escape(words)):
        graft.composite(name)(function)


def repeated(x, count):
    return TensorType(x.dtype, [None if count.value is None else x.shape[0] * int(count.value)])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_relation_reads_the_elements_of_its_value_inputs(dynamic):
    @graft.operator("test.tile", relation=repeated, value_inputs=["times"], dynamic=dynamic)
    def tile(x, times):
        return np.tile(x, times)

    x = new_input((2,))
    assert tile(x, 3).shape == (6,)
    y = tile(x, x.graph.input("times", (), np.int64) + 1)
    assert isinstance(y.shape[0], graft.Dim)
    model = graft.Network({"y": -y}).compile()
    for times in (1, 2, 0, 1):
        assert model.run({"x": [1, 2], "times": times})["y"].tolist() == [-1, -2] * (times + 1)


def test_other_inputs_have_no_value():
    tile = graft.operator("test.blind", relation=repeated)(lambda x, times: np.tile(x, times))
    with pytest.raises(graft.Error, match="value_inputs"):
        tile(new_input(), np.int64(3))
    with pytest.raises(ValueError, match="no input 'time'; did you mean 'times'"):
        graft.operator("test.blind", relation=repeated, value_inputs=["time"])(lambda x, times: x)
