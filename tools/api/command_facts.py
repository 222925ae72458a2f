"""What a script may rely on in the command: subcommands, arguments, flags and the keys of JSON."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

# Between them, these print every key but the `divergence` of a model that a pass spoils.
_RUNS = [
    "run model.onnx --input x.npy",
    "grad model.onnx --input x.npy --wrt x",
    "bench model.onnx --seconds 0.01 --profile",
    "bench model.onnx --seconds 0.01 --train",
    "check . missing.onnx",
    "inspect model.onnx --text",
    "convert model.onnx out.graft",
    "viz model.onnx",
    "viz model.onnx -o out.dot",
    "train model.onnx out.graft --input x.npy --labels y.npy --epochs 1 --validation 0.5",
    "quantize model.onnx out.graft --calibration x.npy",
    "list passes",
    "list operators",
    "list onnx",
]
# Objects whose keys come from the model or the machine.
_MAPS = {".metadata", ".operators", ".profile.limits.gigabytes_per_second"}


def _write_samples(folder: Path) -> None:
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "sample (float[8, 4] x) => (float[8, 3] y) { y = MatMul(x, w) }"
    )
    random = np.random.default_rng(0)
    weights = random.random((4, 3), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", random.random((8, 4), np.float32))
    np.save(folder / "y.npy", random.integers(0, 3, 8))
    # With this, the folder is a case that fails.
    (folder / "test_data_set_0").mkdir()
    np.save(folder / "test_data_set_0/input_0.npy", np.zeros((8, 4), np.float32))
    np.save(folder / "test_data_set_0/output_0.npy", np.ones((8, 3), np.float32))


def _keys(value: object, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for element in value:
            yield from _keys(element, f"{path}[]")
    elif isinstance(value, dict) and path not in _MAPS:
        for key, element in value.items():
            yield f"{path}.{key}"
            yield from _keys(element, f"{path}.{key}")


def _arguments(help_text: str) -> Iterator[str]:
    positionals, _, options = help_text.partition("\nOPTIONS:")
    names = re.findall(r"^  (\w+)", positionals.partition("ARGUMENTS:")[2], re.MULTILINE)
    yield from (f"argument {place}: {name}" for place, name in enumerate(names))
    # A help text starts with a capital and a small letter, unlike the name of a value.
    flag = r"^ {2,10}(?:(-\w), +)?(--?[\w-]+)( (?![A-Z][a-z]|A )\S)?"
    for short, name, value in re.findall(flag, options, re.MULTILINE):
        yield from (spelling + " VALUE" * bool(value) for spelling in (short, name) if spelling)


def command_facts(command: Path, scratch: Path) -> set[str]:
    def output(*arguments: str) -> str:
        done = subprocess.run([command, *arguments], cwd=scratch, capture_output=True, text=True)
        if not done.stdout:
            raise ValueError(f"graft {' '.join(arguments)} printed nothing: {done.stderr}")
        return done.stdout

    facts = {"graft --version"} if re.search(r"\d\.\d", output("--version")) else set()
    for name in re.findall(r"^  (\w+)  ", output("--help"), re.MULTILINE):
        facts.add(f"graft {name}")
        facts.update(f"graft {name} {one}" for one in _arguments(output(name, "--help")))
    _write_samples(scratch)
    for run in _RUNS:
        words = run.split()
        printed = json.loads(output(*words, "--json"))
        facts.update(f"graft {words[0]} --json: {key}" for key in _keys(printed, ""))
    return facts
