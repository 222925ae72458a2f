"""What a script may rely on in the command: subcommands, arguments, flags and the keys of JSON."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

from tools.api.bounds import at_most

# Between them, these print every key.
_RUNS = [
    "run model.onnx --input x.npy",
    "grad model.onnx --input x.npy --wrt x",
    "bench model.onnx --seconds 0.01 --profile",
    "bench model.onnx --seconds 0.01 --train",
    "check . missing.onnx",
    "check other/diverging.onnx",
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
_KINDS = {
    bool: "a flag",
    int: "a number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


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


def _write_diverging_model(path: Path) -> None:
    """Level 0 loses the input in a large bias, which folding the normalization cancels."""
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "diverging (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y)"
        "<float[1, 1, 1, 1] w = {1}, float[1] up = {1e9},"
        " float[1] one = {1}, float[1] zero = {0}>"
        "{ lifted = Conv(x, w, up)  y = BatchNormalization(lifted, one, zero, up, one) }"
    )
    onnx.save(model, path)


def _keys(value: object, path: str) -> Iterator[str]:
    """Each key, and the kind of its value. Null says nothing, since it stands for any kind."""
    if path and value is not None:
        yield f"{path} is {_KINDS[type(value)]}"
    if isinstance(value, list):
        for element in value:
            yield from _keys(element, f"{path}[]")
    elif isinstance(value, dict) and path not in _MAPS:
        for key, element in value.items():
            yield f"{path}.{key}"
            yield from _keys(element, f"{path}.{key}")


def _flag(entry: str) -> Iterator[str]:
    # A help text starts with a capital and a small letter, unlike the name of a value.
    found = re.match(r"(?:(-\w), )?(--?[\w-]+)(?: (?![A-Z][a-z]|A )(\S+)( \.\.\.)?)?", entry)
    if found is None:
        return
    short, name, value, repeats = found.groups()
    yield from (spelling + " VALUE" * bool(value) for spelling in (short, name) if spelling)
    if repeats:
        yield f"{name} takes several"
    if "|" in (value or ""):
        yield from (f"{name} may be {word}" for word in value.split("|") if word.islower())
    if default := re.search(r"\(default (.*?)\)", entry):
        yield f"{name} default {default[1]}"


def help_facts(subcommand: str, help_text: str) -> set[str]:
    """What `graft SUBCOMMAND --help` says of arguments and flags."""
    positionals, _, options = help_text.partition("\nOPTIONS:")
    usage, _, positionals = positionals.partition("ARGUMENTS:")
    facts = []
    required = []
    for place, name in enumerate(re.findall(r"^  (\w+)", positionals, re.MULTILINE)):
        facts.append(f"argument {place}: {name}")
        facts += [f"argument {place} takes several"] * (f"{name}..." in usage)
        required += [name] * (f"[{name}" not in usage)
    # The lines that go on with a help text are indented further than any flag.
    for entry in re.split(r"^ {2,10}(?=-)", options, flags=re.MULTILINE):
        facts += _flag(" ".join(entry.split()))
    facts.append(at_most("requires", required))
    return {f"graft {subcommand} {fact}" for fact in facts}


def command_facts(command: Path, scratch: Path) -> set[str]:
    def output(*arguments: str) -> str:
        done = subprocess.run([command, *arguments], cwd=scratch, capture_output=True, text=True)
        if not done.stdout:
            raise ValueError(f"graft {' '.join(arguments)} printed nothing: {done.stderr}")
        return done.stdout

    facts = {"graft --version"} if re.search(r"\d\.\d", output("--version")) else set()
    for name in re.findall(r"^  (\w+)  ", output("--help"), re.MULTILINE):
        facts.add(f"graft {name}")
        facts |= help_facts(name, output(name, "--help"))
    _write_samples(scratch)
    (scratch / "other").mkdir()
    _write_diverging_model(scratch / "other/diverging.onnx")
    for run in _RUNS:
        words = run.split()
        printed = json.loads(output(*words, "--json"))
        facts.update(f"graft {words[0]} --json: {key}" for key in _keys(printed, ""))
    return facts
