import struct
import zlib

import graft
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from examples import classifier, classifier_scores, random

X = random(16, 3, 8, 8)
LABELS = np.arange(16) % 4


def linear():
    graph = graft.Graph()
    weight = graph.constant(random(3, 2), "w")
    return graft.Network({"y": graph.input("x", ["batch", 3]) @ weight})


@pytest.mark.parametrize("loss", ["mse", lambda y, labels: ((y - labels) ** 2).mean()])
def test_a_step_of_sgd_follows_the_gradient(loss):
    x, labels, w = random(5, 3, seed=1), random(5, 2, seed=2).astype(np.float64), random(3, 2)
    trainer = graft.Trainer(linear(), loss, optimizer="sgd", learning_rate=0.2)
    follower = trainer.network.compile()
    error = x @ w - labels
    assert trainer.step({"x": x}, labels, rate_share=0.5) == pytest.approx((error**2).mean())
    expected = w - 0.1 * x.T @ error * 2 / error.size
    assert_allclose(trainer.weights["w"], expected, atol=1e-6)
    for model in (follower, trainer.trained().compile()):
        assert_allclose(model.run({"x": x})["y"], x @ expected, atol=1e-5)
    assert trainer.nr_steps == 1


def test_evaluation_gives_cross_entropy_and_accuracy(tmp_path):
    scores = classifier_scores(X)
    losses = np.log(np.exp(scores).sum(1)) - scores[np.arange(16), LABELS]
    np.save(tmp_path / "x.npy", X)
    for samples in (X, tmp_path / "x.npy"):
        score = graft.Trainer(classifier()).evaluate({"x": samples}, LABELS, batch_size=5)
        assert score.loss == pytest.approx(losses.mean(), rel=1e-5)
        assert score.accuracy == pytest.approx((scores.argmax(1) == LABELS).mean())


def test_fit_learns_and_reports():
    x = random(256, 3, seed=1)
    labels, seen = (x[:, 0] > x[:, 1]).astype(int), []
    trainer = graft.Trainer(linear(), learning_rate=0.2)
    end = trainer.fit({"x": x}, labels, epochs=10, validation=0.25, on_progress=seen.append)
    assert [progress.step for progress in seen] == list(range(1, 61))
    assert (end.epoch, end.nr_steps) == (10, 60)
    assert end.validation.accuracy > 0.9


def test_a_run_that_a_callback_stopped_resumes_to_the_same_bits(tmp_path):
    def stop(progress):
        if progress.step == 5:
            raise KeyboardInterrupt

    options = {"epochs": 2, "batch_size": 4, "validation": ({"x": X}, LABELS)}
    whole, stopped, resumed = (graft.Trainer(classifier(), frozen=["conv"]) for _ in range(3))
    whole.fit({"x": X}, LABELS, **options)
    with pytest.raises(KeyboardInterrupt):
        stopped.fit({"x": X}, LABELS, on_progress=stop, **options)
    stopped.save_checkpoint(tmp_path / "run")
    resumed.load_checkpoint(tmp_path / "run")
    assert resumed.nr_steps == 5
    resumed.fit({"x": X}, LABELS, **options)
    assert sorted(resumed.weights) == ["head.bias", "head.weight"]
    assert_array_equal(resumed.weights["head.weight"], whole.weights["head.weight"])


def write_png(path, colour):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(bytes([0, *colour])), b"IEND"]
    path.parent.mkdir(parents=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def test_folders_of_pictures_keep_the_numbers_of_their_classes(tmp_path):
    write_png(tmp_path / "both/blue/a.png", [0, 0, 255])
    write_png(tmp_path / "both/red/a.png", [255, 0, 0])
    write_png(tmp_path / "one/red/a.png", [250, 0, 0])
    trainer = graft.Trainer(classifier(), classes=2, learning_rate=0.05)
    trainer.fit(tmp_path / "both", epochs=40, mean=[0.5])
    assert trainer.class_names == ["blue", "red"]
    again = graft.Trainer(trainer.trained())
    assert again.evaluate(tmp_path / "one", mean=[0.5]).accuracy == 1


def test_mistakes_in_training_are_explained():
    with pytest.raises(graft.Error, match=r"'optimizer': expected one of \[sgd, adam, adamw\]"):
        graft.Trainer(linear(), optimizer="lion")
    with pytest.raises(TypeError, match="did you mean 'learning_rate'"):
        graft.Trainer(linear(), learning_rat=1)
    with pytest.raises(graft.Error, match="4 classes, got 7"):
        graft.Trainer(classifier()).fit({"x": X}, np.full(16, 7))
    with pytest.raises(TypeError, match="expected labels"):
        graft.Trainer(classifier()).fit({"x": X})
    stranger = graft.Trainer(classifier(), lambda y, labels: graft.Graph().constant(1.0))
    with pytest.raises(graft.Error, match="another graph"):
        stranger.step({"x": X}, LABELS)
    with pytest.raises(ZeroDivisionError):
        graft.Trainer(classifier(), lambda y, labels: 1 / 0).step({"x": X}, LABELS)


@pytest.mark.parametrize("calibration", [{"x": X}, [{"x": X[:9]}, {"x": X[9:]}]])
def test_quantization_stays_close_and_reports_its_error(calibration):
    reports = []
    network = graft.quantize(classifier(), calibration, on_report=reports.append)
    assert any(node.outputs[0].dtype == np.int8 for node in network.nodes)
    expected = classifier_scores(X)
    error = network.compile().run({"x": X})["scores"] - expected
    relative = np.linalg.norm(error) / np.linalg.norm(expected)
    assert 0 < relative < 0.05
    assert reports[0].error == pytest.approx(relative, rel=0.05)
    assert [layer.kind for layer in reports[0].layers] == ["convolution", "dense"]


def test_a_simulation_becomes_the_model_that_it_stands_for():
    simulated = graft.quantize(classifier(), {"x": X}, do_simulation=True, skip_dense_layer=True)
    real = graft.realize_quantization(simulated)
    assert "FakeQuantize" in str(simulated)
    assert "FakeQuantize" not in str(real)
    results = [network.compile().run({"x": X})["scores"] for network in (simulated, real)]
    assert_allclose(*results, atol=0.01)


def test_a_fit_with_no_step_left_warns_and_reports_no_loss():
    trainer, data = graft.Trainer(linear(), "mse"), ({"x": random(4, 3)}, random(4, 2))
    assert trainer.fit(*data, epochs=2).loss > 0
    with pytest.warns(graft.Notice, match="has taken 2 steps"):
        assert np.isnan(trainer.fit(*data, epochs=2).loss)
    assert trainer.fit(*data, epochs=3).step == 3
