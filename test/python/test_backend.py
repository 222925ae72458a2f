import re
import unittest
from pathlib import Path

import graft
import numpy as np
import pytest
from graft import backend
from numpy.testing import assert_allclose
from onnx import helper, load
from onnx.backend.test import BackendTest

from examples import classifier, classifier_scores, random

# Where the exact result is 0, these cases' stored outputs are 2e-7 off, and ONNX Runtime misses the
# runner's 1e-7 too. They get the tolerance of test/conformance.
NEAR_ZERO = ["test_dft_inverse", "test_dft_inverse_opset19"]


def test_onnxs_runner_passes_all_but_the_listed_cases():
    listed = Path("test/conformance/remaining_cases.txt").read_text()
    remaining = {f"{name}_cpu" for name in re.findall(r"^  \S+/(\S+)$", listed, re.MULTILINE)}
    suite = unittest.TestSuite()
    runner = BackendTest(backend, __name__, {name: {"atol": 1e-6} for name in NEAR_ZERO})
    for category, cases in runner.test_cases.items():
        # The cases of this one would download their models.
        if category != "OnnxBackendRealModelTest":
            suite.addTests(unittest.defaultTestLoader.loadTestsFromTestCase(cases))
    result = suite.run(unittest.TestResult())
    failed = {case.id().rpartition(".")[2]: text for case, text in result.failures + result.errors}
    skipped = {case.id().rpartition(".")[2] for case, _ in result.skipped}
    assert {name: text for name, text in failed.items() if name not in remaining} == {}
    assert {name for name in skipped if name.endswith("_cpu")} <= remaining
    assert result.testsRun - len(skipped) - len(failed) > 1500


def test_inputs_and_outputs_go_by_place_or_by_name(tmp_path):
    classifier().save(tmp_path / "model.onnx")
    prepared, x = backend.prepare(load(tmp_path / "model.onnx"), threads=1), random(1, 3, 8, 8)
    for scores in (prepared.run(x)[0], prepared.run([x])["scores"], prepared.run({"x": x}).scores):
        assert_allclose(scores, classifier_scores(x), atol=1e-5)
    with pytest.raises(graft.Error, match="got 2"):
        prepared.run([x, x])


def test_one_node_runs_by_itself():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert backend.run_node(node, [np.array([1.0, 5.0]), np.array(2.0)]).y.tolist() == [1, 2]
    with pytest.raises(graft.UnsupportedError, match="CUDA"):
        backend.run_node(node, [np.array([1.0]), np.array(2.0)], "CUDA")
