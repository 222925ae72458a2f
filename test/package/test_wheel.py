"""The wheel, in clean virtual environments."""

import base64
import csv
import hashlib
import re
import shutil
import sys
import zipfile

import numpy as np
import pytest
from user import (
    CACHE,
    CHECKOUT,
    FULL,
    SHARED_MODELS,
    SMALL_MODEL,
    VERSION,
    assert_command_runs_plugin,
    expected_scores,
    needs,
    run,
    snippets,
)

COMPARISON = """
import sys
import {}, {}
import numpy as np

session = onnxruntime.InferenceSession(sys.argv[1])
(wanted,) = session.get_inputs()
inputs = {{wanted.name: np.random.default_rng(1).normal(size=wanted.shape).astype(np.float32)}}
outputs = graft.load(sys.argv[1]).run(inputs)
for ours, theirs in zip(outputs.values(), session.run(None, inputs), strict=True):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)
try:
    graft.load("absent.onnx")
except graft.Error as error:
    print("caught", error)
"""


@pytest.fixture(scope="module")
def pip_settings():
    """NumPy and ONNX Runtime are fetched once, into the cache."""
    wheels = CACHE / "test-wheels"
    download = [sys.executable, "-m", "pip", "download", "-d", wheels, "numpy", "onnxruntime"]
    if not (wheels / ".complete").exists():
        run(download, CACHE, base=FULL)
        (wheels / ".complete").touch()
    return FULL | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_NO_COMPILE": "0"}


def install(commands, folder, settings, **variables):
    """Runs the manual's commands for a new virtual environment, which needs no pip of its own."""
    run([sys.executable, "-m", "venv", "--without-pip", "venv"], folder)
    pip = f'pip() {{ {sys.executable} -m pip --python venv/bin/python "$@"; }}\n'
    run(pip + commands, folder, base=settings, **variables)
    return folder / "venv"


@pytest.fixture(scope="module")
def venv(tmp_path_factory, pip_settings):
    folder = tmp_path_factory.mktemp("wheel")
    commands = snippets("Python")[0].replace("./dev", f"'{CHECKOUT}/dev'")
    return install(commands + "pip install onnxruntime", folder, pip_settings)


def test_the_wheel_is_tagged_recorded_and_complete(venv):
    (wheel,) = (venv.parent / "dist").iterdir()
    assert wheel.name == f"graft-{VERSION}-cp312-abi3-manylinux_2_34_x86_64.whl"
    info = f"graft-{VERSION}.dist-info"
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    record = {row[0]: row[1:] for row in csv.reader(files[f"{info}/RECORD"].decode().splitlines())}
    assert record.keys() == files.keys()
    assert record.pop(f"{info}/RECORD") == ["", ""]
    for name, row in record.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(files[name]).digest()).decode()
        assert row == [f"sha256={digest.rstrip('=')}", str(len(files[name]))]
        assert bytes(CACHE) not in files[name], name
    licences = {f"{info}/licenses/{name}LICENSE" for name in ("", "nanobind/", "onednn/")}
    assert licences | {"graft/py.typed", "graft/_native.abi3.so"} <= files.keys()
    assert any(name.endswith(".pyi") for name in files)


@pytest.mark.parametrize(
    "order", [("graft", "onnxruntime"), ("onnxruntime", "graft")], ids="-".join
)
@pytest.mark.parametrize(
    "model",
    [SMALL_MODEL, SHARED_MODELS / "onnx-ultraface-rfb-320/version-RFB-320.onnx"],
    ids=["small", "ultraface"],
)
def test_it_agrees_with_onnx_runtime_in_one_process(venv, tmp_path, order, model):
    if not model.exists():
        pytest.skip(f"{model} is absent")
    # This Python would bring the build environment's C++ runtime, where a user's has the system's.
    libraries = run(["ldd", next(venv.glob("lib/*/site-packages/graft/bin/graft"))], tmp_path)
    runtime = re.findall(r"libstdc\+\+.so.6 => (\S+)", libraries)[0]
    command = [venv / "bin/python", "-c", COMPARISON.format(*order), model]
    assert "caught" in run(command, tmp_path, LD_PRELOAD=runtime)


def test_the_story_runs(venv, project):
    shutil.copy(CHECKOUT / "examples/softmax_story/story.py", project)
    run([venv / "bin/python", "story.py", "model.onnx", "out"], project)
    expected = expected_scores(np.load(project / "out/image.npy"))
    for stage, error in {"imported": 1e-6, "moved": 1e-6, "fused": 1e-6, "int8": 0.01}.items():
        np.testing.assert_allclose(np.load(project / f"out/{stage}.npy")[0], expected, atol=error)
    (picture,) = (project / "out").glob("story.*")
    assert "example.softmax_transpose_reshape2d" in picture.read_text()


def test_the_command_comes_with_it(venv, project):
    assert VERSION in run([venv / "bin/graft", "--version"], project)
    run([venv / "bin/graft", "viz", "model.onnx", "-o", "model.h5"], project)
    assert (project / "model.h5").read_bytes().startswith(b"\x89HDF")
    run([venv / "bin/graft", "run", "absent.onnx"], project, status=1)


@needs("g++", "pkg-config")
def test_plugins_build_against_it_and_load_whether_linked_or_not(venv, project):
    run(
        f"""PATH={venv}/bin:$PATH
        {snippets("Python")[2]}
        export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
        g++ -c my_operator.cc -fPIC -Wall -Wextra -Werror $(pkg-config --cflags graft)
        g++ my_operator.o -shared -o linked.so $(pkg-config --libs graft)
        g++ my_operator.o -shared -o unlinked.so""",
        project,
    )
    script = """
import sys, graft, numpy
graft.load_plugin(sys.argv[1])
print(graft.load("twice.onnx").run({"x": numpy.load("pair.npy")})["y"].tolist())
"""
    for plugin in ("linked.so", "unlinked.so"):
        assert run([venv / "bin/python", "-c", script, plugin], project) == "[2.0, 8.0]\n"
        assert_command_runs_plugin(venv / "bin/graft", plugin, project)


@needs("git")
def test_pip_installs_from_a_git_url(venv, repository, pip_settings, project):
    other = install(snippets("Python")[1], project, pip_settings, URL=repository.as_uri())
    script = "import graft; print(graft.__version__)"
    assert run([other / "bin/python", "-c", script], project).strip() == VERSION
    run([other / "bin/graft", "check", "model.onnx"], project)
