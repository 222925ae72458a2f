"""What `./dev install` writes, and its command, after a move."""

import json
import re
import shutil

import numpy as np
import pytest
from user import (
    CACHE,
    CHECKOUT,
    ENVIRONMENT,
    FULL,
    VERSION,
    binaries_under,
    expected_scores,
    files_under,
    image,
    run,
)


def loaded_by(file):
    listing = run(["ldd", "-r", file], file.parent)
    assert "not found" not in listing
    return re.findall(r"=> (\S+)", listing), re.findall(r"undefined symbol: (\S+)", listing)


def test_the_command_runs_a_model(prefix, project):
    run(
        [prefix / "bin/graft", "run", "model.onnx", "--input", "image.npy", "--output-dir", "."],
        project,
    )
    np.testing.assert_allclose(
        np.load(project / "output_0.npy")[0], expected_scores(image()), rtol=1e-5
    )


def test_the_command_works_through_a_link_and_knows_its_version(prefix, project):
    (project / "graft").symlink_to(prefix / "bin/graft")
    assert VERSION in run("./graft --version", project)


def test_nothing_is_loaded_from_outside_but_the_c_and_cpp_runtimes(prefix):
    runtime = r"(/usr)?/lib\S*/lib(c|m|dl|rt|util|pthread|gcc_s|stdc\+\+)\.so\.\d"
    for file in binaries_under(prefix):
        libraries, undefined = loaded_by(file)
        outside = [path for path in libraries if not path.startswith(str(prefix))]
        assert [path for path in outside if not re.fullmatch(runtime, path)] == [], file
        # Bundled libraries are resolved as part of graft's own. A test program defines that one.
        if "private" not in file.name:
            assert [name for name in undefined if "report_failure" not in name] == [], file


def test_no_file_names_a_folder_of_the_build(prefix):
    folders = [bytes(CACHE), ENVIRONMENT.name.encode(), bytes(CHECKOUT) + b"/", b"first place"]
    for file in files_under(prefix):
        data = file.read_bytes()
        assert [folder for folder in folders if folder in data] == [], file


def test_inference_needs_no_module(prefix, project):
    libraries, _ = loaded_by(prefix / "bin/graft")
    assert [
        path for path in libraries if re.search("hdf5|mpi|gvc|cgraph", path.split("/")[-1])
    ] == []
    for file in [prefix / "bin/graft", *(path for path in libraries if str(prefix) in path)]:
        place = (prefix / file).resolve().relative_to(prefix)
        (project / "small" / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(prefix / place, project / "small" / place)
    run("small/bin/graft check model.onnx", project)
    assert "libgraft_hdf5.so" in run("small/bin/graft viz model.onnx -o m.h5", project, status=1)


def test_the_hdf5_module_writes_a_file(prefix, project):
    run([prefix / "bin/graft", "viz", "model.onnx", "-o", "model.h5"], project)
    assert (project / "model.h5").read_bytes().startswith(b"\x89HDF")


def test_graphviz_comes_from_the_path(prefix, project):
    command = [prefix / "bin/graft", "viz", "model.onnx", "-o", "model.svg"]
    assert "need Graphviz" in run(command, project, status=1, PATH=project)
    run(command, project, PATH=ENVIRONMENT / "bin")
    assert "<svg" in (project / "model.svg").read_text()


def test_two_processes_train_like_one_through_the_mpi_module(prefix, project):
    random = np.random.default_rng(2)
    np.save(project / "x.npy", random.normal(size=(16, 3, 8, 8)).astype(np.float32))
    np.save(project / "y.npy", random.integers(8, size=16))
    train = (
        f"{prefix}/bin/graft train model.onnx out.graft --input x.npy --labels y.npy "
        "--batch-size 8 --epochs 2 --learning-rate 0.1 --threads 1 --json >result.json"
    )
    losses = []
    for launcher in ("", f"{ENVIRONMENT}/bin/mpiexec -n 2 "):
        run(launcher + train, project)
        losses.append(json.loads((project / "result.json").read_text())["loss"])
    assert losses[1] == pytest.approx(losses[0], rel=1e-5)


@pytest.mark.parametrize(
    ("package", "words"),
    [
        (".", "Apache License"),
        ("onednn", "Apache License"),
        ("libprotobuf", "Google Inc."),
        ("libjpeg-turbo", "IJG"),
        ("eigen", "Mozilla Public License"),
        ("hdf5", "The HDF Group"),
        ("mpich", "Argonne"),
    ],
)
def test_licences_are_there(prefix, package, words):
    files = (prefix / "share/licenses/graft" / package).iterdir()
    assert any(words in file.read_text() for file in files if file.is_file())


def test_wrong_usage_is_refused(tmp_path):
    for words in (["install"], ["wheel", "a", "b"], ["install", "--prefix=a"]):
        assert "usage" in run([CHECKOUT / "dev", *words], tmp_path, base=FULL, status=2)
    assert list(tmp_path.iterdir()) == []
