import ast
from pathlib import Path

import graft
from graft import _native
from mypy import api

PROGRAM = """
import numpy as np
import graft
from graft import opr

x = graft.Graph().input("x", ["batch", 3, 8, 8])
y = opr.relu(opr.Convolution(x, np.ones((4, 3, 1, 1)), strides=2, padding="SAME")) * 2
first, second = opr.Split(y, axis=1, count=2)
model = graft.Network({"dx": graft.grad(first.sum(), x)}).compile(threads=1)
print(model.run({"x": np.zeros((1, 3, 8, 8), np.float32)})["dx"].shape)
graft.TensorType(np.float32, [None, x.reshape(x.shape[0], -1).shape[1]])
opr.Convolution(x, x, padding="SOME")  # wrong
opr.Softmax(x, axes=1)  # wrong
opr.Sofmax(x)  # wrong
graft.load("model.onnx", threads="all")  # wrong
model.run({"x": [1]})["dx"].shap  # wrong
"""


def test_the_stub_declares_what_the_extension_has():
    stub = ast.parse(Path(graft.__file__).with_name("_native.pyi").read_text())
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef)}
    assert declared == {name for name, value in vars(_native).items() if callable(value)}


def test_a_type_checker_finds_the_mistakes_and_nothing_else(tmp_path):
    report, _, _ = api.run(["--strict", "--config-file=", f"--cache-dir={tmp_path}", "-c", PROGRAM])
    found = {line.split(": ")[0] for line in report.splitlines() if ": error:" in line}
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert found == {f"<string>:{number}" for number, line in lines if "# wrong" in line}, report
