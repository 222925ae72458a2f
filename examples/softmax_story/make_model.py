"""Writes model.onnx beside this file: a classifier's head with a softmax between two reshapes."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def main() -> None:
    weights: dict[str, np.ndarray] = {
        "filter": (3 * np.sin(np.arange(24))).astype(np.float32).reshape(8, 3, 1, 1),
        "row_shape": np.array([1, 1, 1, 8], np.int64),
        "flat_shape": np.array([1, 8], np.int64),
    }
    nodes = [
        helper.make_node("Conv", ["image", "filter"], ["features"], "conv"),
        helper.make_node("GlobalAveragePool", ["features"], ["pooled"], "pool"),
        helper.make_node("Reshape", ["pooled", "row_shape"], ["row"], "to_row"),
        helper.make_node("Softmax", ["row"], ["shares"], "softmax", axis=3),
        helper.make_node("Reshape", ["shares", "flat_shape"], ["scores"], "flatten"),
    ]
    graph = helper.make_graph(
        nodes,
        "head",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 8, 8])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 8])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("model.onnx"))


if __name__ == "__main__":
    main()
