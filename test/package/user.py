"""A user's shell, the manual that they follow, and the models that they run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

CHECKOUT = Path(__file__).resolve().parents[2]
PROJECT = CHECKOUT / "test/package/project"
ENVIRONMENT = Path(sys.prefix)
CACHE = Path(os.environ["GRAFT_CACHE"])
SHARED_MODELS = Path(os.environ["GRAFT_SHARED"], "models")
SMALL_MODEL = CHECKOUT / "examples/softmax_story/model.onnx"
VERSION = re.findall(r'"(\d+\.\d+\.\d+)"', (CHECKOUT / "api/version.h").read_text())[0]

# Nothing here leads to the checkout or to the build environment.
BARE = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}
# For commands that build graft or fetch packages.
FULL = {name: value for name, value in os.environ.items() if name != "GRAFT_ENV"}


def run(command, folder, *, base=BARE, status=0, **variables):
    """Runs a list of words, or a shell script, and gives all that it printed."""
    words = ["bash", "-ec", command] if isinstance(command, str) else command
    result = subprocess.run(
        words,
        cwd=folder,
        env=base | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert result.returncode == status, f"{command}\n{result.stdout[-6000:]}"
    return result.stdout


def needs(*programs):
    """Skips a test where the system lacks one of a user's tools. "gtest" stands for GoogleTest."""
    found = {name: shutil.which(name, path=BARE["PATH"]) for name in programs}
    found["gtest"] = Path("/usr/include/gtest").is_dir()
    missing = [name for name in programs if not found[name]]
    return pytest.mark.skipif(bool(missing), reason=f"the system has no {', '.join(missing)}")


def snippets(heading):
    """The code blocks of one section of the manual."""
    page = (CHECKOUT / "docs/installing.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def make_project(folder):
    """The sources that the manual names, with inputs for its programs."""
    shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
    shutil.copy(CHECKOUT / "examples/run_file.cc", folder)
    shutil.copy(SMALL_MODEL, folder)
    np.save(folder / "image.npy", image())
    np.save(folder / "pair.npy", np.float32([1, 4]))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    node = helper.make_node("Twice", ["x"], ["y"], domain="com.example")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
    model = helper.make_model(helper.make_graph([node], "twice", [x], [y]), opset_imports=opsets)
    onnx.save(model, folder / "twice.onnx")
    return folder


def image():
    return np.random.default_rng(1).normal(size=(1, 3, 8, 8)).astype(np.float32)


def expected_scores(picture):
    """Of the small model on a picture, as its make_model.py describes it."""
    powers = np.exp(3 * np.sin(np.arange(24)).reshape(8, 3) @ picture.mean(axis=(0, 2, 3)))
    return powers / powers.sum()


def assert_prints_scores(output):
    line = next(line for line in output.splitlines() if "'scores'" in line)
    printed = [float(number) for number in re.findall(r"\d\.\d+(?:e-\d+)?", line)]
    np.testing.assert_allclose(printed, expected_scores(image()), rtol=1e-4)


def assert_command_runs_plugin(command, plugin, project):
    options = ["--input", "pair.npy", "--plugin", plugin, "--output-dir", "twice"]
    run([command, "run", "twice.onnx", *options], project)
    assert np.load(project / "twice/output_0.npy").tolist() == [2, 8]
    shutil.rmtree(project / "twice")


def assert_built_from_the_cache(log):
    """Bazel counts what it ran itself as `local`. The cache may have lost an entry or two."""
    summary = re.findall(r"INFO: \d+ process.*", log)[0]
    counts = {kind: int(count) for count, kind in re.findall(r"(\d+) (disk|local)", summary)}
    assert counts.get("local", 0) * 20 < counts.get("disk", 0), summary


def files_under(folder):
    return sorted(file for file in folder.rglob("*") if file.is_file())


def binaries_under(folder):
    return [file for file in files_under(folder) if file.read_bytes()[:4] == b"\x7fELF"]
