"""Writes cases with the Paddle that runs this: 2.6 writes legacy programs, and 3 writes JSON.

Arguments: the folder that receives the cases, and their names.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle.base.proto import framework_pb2

from ..case import Array, Case
from ..prepare import drafting
from .layers import GROUPS, Inputs
from .names import FAMILIES

PREFIX = "inference"


def draw_weight(random: Any, shape: list[int]) -> Array:
    """Vectors are positive, since they may be variances."""
    if len(shape) == 1:
        return np.asarray(random.uniform(0.3, 1, shape), np.float32)
    return np.asarray(random.normal(0, np.prod(shape[1:]) ** -0.5, shape), np.float32)


def export_group(name: str, prefix: str) -> list[Array]:
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    main, startup, inputs = paddle.static.Program(), paddle.static.Program(), Inputs()
    with paddle.static.scope_guard(paddle.static.Scope()), paddle.utils.unique_name.guard():
        with paddle.static.program_guard(main, startup):
            outputs = GROUPS[name](inputs)
        executor.run(startup)
        for weight in sorted(main.global_block().all_parameters(), key=lambda w: str(w.name)):
            tensor = paddle.static.global_scope().find_var(weight.name).get_tensor()
            tensor.set(draw_weight(inputs.random, list(weight.shape)), paddle.CPUPlace())
        paddle.static.save_inference_model(
            prefix, inputs.variables, outputs, executor, program=main
        )
    return inputs.values


def export_family(name: str, prefix: str) -> list[Array]:
    paddle.disable_static()
    paddle.seed(0)
    random = np.random.RandomState(0)
    shape = FAMILIES[name]
    network = getattr(paddle.vision.models, name)()
    # Without statistics taken from data, an untrained network's output vanishes or explodes.
    for layer in network.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
    with paddle.no_grad():
        network(paddle.to_tensor(random.randn(4, *shape).astype("float32")))
    network.eval()
    paddle.jit.save(network, prefix, [paddle.static.InputSpec([None, *shape], "float32", "x0")])
    return [random.randn(1, *shape).astype("float32")]


def strip_call_stacks(path: Path) -> None:
    """Each legacy operator records the Python stack that made it, with its paths."""
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for operator in program.blocks[0].ops:
        for attribute in [a for a in operator.attrs if a.name == "op_callstack"]:
            operator.attrs.remove(attribute)
    path.write_bytes(program.SerializeToString())


def store_reference(case: Case, prefix: str, inputs: list[Array]) -> None:
    """Runs the saved files in Paddle's plain executor: no graph optimization, and no oneDNN.

    The inputs come in the order of their names.
    """
    paddle.set_flags({"FLAGS_use_mkldnn": False})
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, feeds, fetches = paddle.static.load_inference_model(prefix, executor)
        feed = dict(zip(sorted(feeds), inputs, strict=True))
        case.store("input", [feed[name] for name in feeds])
        case.store("output", executor.run(program, feed, fetches))


def write(name: str, folder: Path) -> None:
    with drafting(folder) as draft:
        prefix = str(draft.folder / PREFIX)
        inputs = (export_group if name in GROUPS else export_family)(name, prefix)
        for program in draft.folder.glob("*.pdmodel"):
            strip_call_stacks(program)
        store_reference(draft, prefix, inputs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case_name in sys.argv[2:]:
        write(case_name, Path(sys.argv[1], case_name))
