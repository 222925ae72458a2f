import copy
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import graft
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator

from examples import (
    ENDLESS,
    classifier,
    classifier_features,
    classifier_scores,
    counter,
    identity,
    random,
)

X = random(2, 3, 8, 8)


def assert_close(actual, expected):
    assert_allclose(actual, expected, atol=1e-5, rtol=1e-5)


@pytest.fixture
def path(tmp_path):
    classifier().save(tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("name", ["a model.onnx", "modèle.graft", "bad-\udcff.graft"])
def test_a_saved_network_loads_from_its_path_folder_and_bytes(tmp_path, name):
    path = tmp_path / name
    classifier().save(path)
    data = bytearray(path.read_bytes())
    models = [graft.load(source) for source in (path, str(path), tmp_path, bytes(data), data)]
    data[:] = bytes(len(data))
    for model in models:
        assert_close(model.run({"x": X})["scores"], classifier_scores(X))
        assert model.metadata["author"] == "Zoë"


def test_an_export_runs_in_onnxs_reference(path):
    onnx.checker.check_model(path, full_check=True)
    assert_close(ReferenceEvaluator(str(path)).run(None, {"x": X})[0], classifier_scores(X))


def test_external_data_is_a_second_file(tmp_path):
    network = graft.Network(graft.Graph().input("x", []) * random(1000))
    network.save(tmp_path / "m.onnx", external_data=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]


def test_a_model_tells_its_interface(path):
    model = graft.load(path)
    assert repr(model.inputs) == "{'x': float32[batch, 3, 8, 8]}"
    assert model.outputs["scores"].shape[1] == 4
    fixed = graft.load(path, shapes={"x": (5, 3, 8, 8)}, dtypes={"x": "float64"})
    assert fixed.inputs == {"x": (np.float64, (5, 3, 8, 8))}
    assert fixed.outputs == {"scores": (np.float32, (5, 4))}


def test_inner_tensors_can_be_asked_for_and_fed(path):
    outputs = graft.load(path, outputs=["scores", "features"]).run({"x": X})
    assert list(outputs) == ["scores", "features"]
    assert_close(outputs["features"], classifier_features(X))
    head = graft.load(path, inputs=["features"])
    assert_close(head.run({"features": outputs["features"]})["scores"], classifier_scores(X))


def test_options_reach_the_compiler(path):
    def titles(**options):
        return {node.title for node in graft.load(path, **options).optimized.nodes}

    assert "Relu" in titles(opt_level=0, threads=1)
    assert "Relu" not in titles(threads=None)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"thread": 1}, TypeError, "no option 'thread'; did you mean 'threads'"),
        ({"threads": "1"}, TypeError, r"(?s)expected an integer, got '1'.*option 'threads'"),
        ({"threads": -1}, graft.Error, "threads, got -1"),
        ({"outputs": "scores"}, TypeError, "expected a list, got 'scores'"),
        ({"outputs": ["score"]}, graft.Error, "did you mean 'scores'"),
        ({"shapes": {"y": [1]}}, graft.Error, "'y'"),
    ],
)
def test_a_bad_option_is_named(path, options, error, message):
    with pytest.raises(error, match=message):
        graft.load(path, **options)


def test_bad_files_raise_their_kind_of_error(path):
    with pytest.raises(graft.FileError, match=r"absent\.onnx"):
        graft.load(path.with_name("absent.onnx"))
    with pytest.raises(graft.FileError):
        graft.load(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="null"):
        graft.load(f"{path}\0")
    proto = onnx.load(path)
    proto.graph.node[0].op_type = "Unheard"
    with pytest.raises(graft.UnsupportedError, match="Unheard"):
        graft.load(proto.SerializeToString())


def test_a_notice_is_a_warning_at_the_callers_line(path):
    with pytest.warns(graft.Notice, match="declared as") as warnings:
        graft.load(path, shapes={"x": [1, 3, 9, 9]})
    assert warnings[0].filename == __file__
    # These tests turn warnings into exceptions.
    with pytest.raises(graft.Notice):
        graft.load(path, shapes={"x": [1, 3, 9, 9]})


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({}, graft.Error, "'x', got nothing"),
        ({"X": X}, graft.Error, "no input named 'X'.*'x'"),
        ({"x": X[0]}, graft.Error, r"float32\[batch, 3, 8, 8\], got float32\[3, 8, 8\]"),
        (X, TypeError, "expected a dict"),
        ({0: X}, TypeError, "expected a string, got 0"),
    ],
)
def test_a_refused_run_leaves_the_model_usable(inputs, error, message):
    model = classifier().compile()
    model.run({"x": X})
    with pytest.raises(error, match=message):
        model.run(inputs)
    assert_close(model.run({"x": X})["scores"], classifier_scores(X))


def test_threads_share_a_model_and_get_the_same_bits():
    model = classifier().compile(threads=1)
    batches = [random(1 + k % 7, 3, 8, 8, seed=k) for k in range(21)]
    alone = [model.run({"x": x})["scores"] for x in batches]

    def run(k):
        if k % 100 == 0:
            model.trim()
        return model.run({"x": batches[k % 21]})["scores"]

    with ThreadPoolExecutor(8) as pool:
        for k, scores in enumerate(pool.map(run, range(1000))):
            assert_array_equal(scores, alone[k % 21])


def test_a_stream_feeds_back_resets_and_forks():
    graph = graft.Graph()
    history = graft.opr.Concat(graph.input("past", [None]), graph.input("x", [1]))
    model = graft.Network({"history": history}).compile()
    start = np.zeros(1, np.float32)
    stream = model.stream({"history": "past"}, {"past": start})
    start[0] = 9
    first = stream.run({"x": [1]})["history"]
    fork = stream.clone()
    assert stream.run({"x": [2]})["history"].tolist() == [0, 1, 2]
    assert stream.run()["history"].tolist() == [0, 1, 2, 2]
    assert fork.run({"x": [5]})["history"].tolist() == [0, 1, 5]
    stream.reset()
    assert stream.run({"x": [3]})["history"].tolist() == [0, 3]
    assert first.tolist() == [0, 1]
    assert not first.flags.writeable


def test_a_stream_keeps_its_start_and_a_copy_its_own_state():
    graph = graft.Graph()
    total = graph.input("total", [None]) + 1
    model = graft.Network({"sum": total}).compile()
    stream, start = model.stream({"sum": "total"}).clone(), np.zeros(1, np.float32)
    stream.run({"total": start})
    start[0] = 50
    assert copy.copy(stream).run()["sum"] == stream.run()["sum"] == 2
    stream.reset()
    assert stream.run()["sum"] == 1
    assert copy.deepcopy(model.inputs)["total"].dtype == np.float32


def test_a_profile_counts_the_work():
    profile = classifier().compile(opt_level=0).profile({"x": X}, seconds=0)
    convolution = next(cost for cost in profile.nodes if cost.name == "conv")
    assert convolution.flops == 2 * (2 * 8 * 8 * 8) * (3 * 3 * 3)
    assert sum(cost.share for cost in profile.operators) == pytest.approx(1)
    assert "Convolution" in str(profile)
    assert profile._repr_mimebundle_() == {"text/plain": str(profile)}
    assert "conv" in json.dumps(json.loads(profile.chrome_trace))


def test_a_timeout_ends_an_endless_run():
    model = counter().compile()
    with pytest.raises(graft.DeadlineError), graft.Limits(timeout=0.02), graft.Limits(timeout=1e99):
        model.run(ENDLESS)
    assert model.run({"count": 3, "x": 1})["y"] == 4


def test_a_run_lets_other_threads_go_on_and_one_can_cancel_it():
    model, started, cancel = counter().compile(), threading.Event(), threading.Event()
    stream = model.stream()

    def should_stop():
        started.set()
        return cancel.is_set()

    def run():
        with graft.Limits(should_stop=should_stop):
            stream.run(ENDLESS)

    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(run)
        try:
            started.wait()
            assert model.run({"count": 3, "x": 1})["y"] == 4
            with pytest.raises(graft.Error, match="running already"):
                stream.reset()
        finally:
            cancel.set()
        assert isinstance(endless.exception(), graft.CancelledError)


def test_what_should_stop_raises_arrives_as_itself():
    model = counter().compile()
    with pytest.raises(ZeroDivisionError), graft.Limits(should_stop=lambda: 1 / 0):
        model.run(ENDLESS)


def test_a_memory_limit_is_a_running_total():
    model, x = identity().compile(), np.ones(1 << 18, np.float32)
    with graft.Limits(memory=int(2.5 * x.nbytes)) as limits:
        kept = [model.run({"x": x}), model.run({"x": x})]
        assert limits.memory_used >= 2 * x.nbytes
        with pytest.raises(graft.OutOfMemoryError):
            model.run({"x": x})
        kept.clear()
        assert_array_equal(model.run({"x": x})["y"], x)
