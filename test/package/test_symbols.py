"""graft keeps to itself in a process that has its own copies of the bundled libraries."""

import re
import zlib
from pathlib import Path

import pytest
from user import (
    CHECKOUT,
    ENVIRONMENT,
    assert_prints_scores,
    binaries_under,
    make_project,
    needs,
    run,
)


def exports(file):
    options = ["--dynamic", "--defined-only", "--portability", "--no-sort"]
    listing = run([ENVIRONMENT / "bin/x86_64-conda-linux-gnu-nm", *options, file], file.parent)
    return [line.split()[0] for line in listing.splitlines()]


@pytest.mark.parametrize("library", ["libgraft.so", "libgraft_testing.so"])
def test_the_libraries_export_only_the_namespace_graft(prefix, library):
    number = re.findall(r"interface (\d+)", (CHECKOUT / "extension/plugin.h").read_text())[0]
    version = f"GRAFT_{number}"
    names = [name for name in exports(prefix / "lib" / library) if name != version]
    assert {name.partition("@@")[2] for name in names} == {version}
    assert [name for name in names if not re.match(r"_Z[A-Za-z]*(\d+_N[A-Z]*)?5graft", name)] == []
    foreign = r"6google8protobuf|4absl|dnnl|3hwy|5Eigen|11flatbuffers|8nlohmann"
    assert [name for name in names if re.search(foreign, name)] == []


def test_what_is_bundled_has_private_names(prefix):
    for file in binaries_under(prefix / "lib/graft"):
        assert file.name.startswith("libgraft_")
        assert [name for name in exports(file) if not name.startswith("graft_")] == [], file


def test_the_library_stays_for_its_workers_when_it_is_closed(prefix):
    script = (
        "import _ctypes, sys; _ctypes.dlclose(_ctypes.dlopen(sys.argv[1]));"
        "print(open('/proc/self/maps').read())"
    )
    library = str(prefix / "lib/libgraft.so")
    assert library in run([ENVIRONMENT / "bin/python", "-c", script, library], prefix)


@pytest.fixture(scope="module")
def neighbours(prefix, tmp_path_factory):
    """The other side has the very builds that graft bundles, so that every symbol could clash."""
    folder = make_project(tmp_path_factory.mktemp("neighbours"))
    run(
        f"""g++ host.cc -o host -ldl
        g++ run_file.cc -o ours.so -shared -fPIC $(pkg-config --cflags --libs graft)
        {ENVIRONMENT}/bin/g++ neighbour.cc -o theirs.so -shared -fPIC -DNDEBUG \\
            -ldnnl -lprotobuf-lite -ljpeg -lpng16 -lz -Wl,--no-as-needed -lhwy""",
        folder,
        PKG_CONFIG_PATH=prefix / "lib/pkgconfig",
    )
    return folder


@needs("g++", "pkg-config")
@pytest.mark.parametrize("order", ["./ours.so ./theirs.so", "./theirs.so ./ours.so"])
def test_no_symbol_binds_across(prefix, neighbours, tmp_path, order):
    # The other side needs a newer C++ runtime than the system's, which graft then shares.
    output = run(
        f"exec ./host {order} model.onnx image.npy",
        neighbours,
        LD_LIBRARY_PATH=ENVIRONMENT / "lib",
        LD_DEBUG="bindings",
        LD_DEBUG_OUTPUT=tmp_path / "log",
    )
    assert_prints_scores(output)
    assert output.count(f"neighbour: 1024 300 {zlib.adler32(bytes([0xAC, 2])):x}\n") == 2

    def side(file):
        if file.startswith(str(prefix)):
            return "ours"
        is_runtime = re.match(r"libstdc\+\+|libgcc_s", Path(file).name)
        is_theirs = file.startswith((str(ENVIRONMENT), "./theirs.so"))
        return "theirs" if is_theirs and not is_runtime else "neither"

    log = "".join(file.read_text() for file in tmp_path.glob("log.*"))
    pattern = r"binding file (\S+) \[0\] to (\S+) \[0\]: \w+ symbol `(\w+)'(.*)"
    # A library may carry its own copy of one of the runtime's templates.
    bindings = {
        (side(source), side(target), name)
        for source, target, name, version in re.findall(pattern, log)
        if "GLIBCXX" not in version
    }
    assert ("ours", "ours", "graft_private_dnnl_engine_create") in bindings
    assert ("theirs", "theirs", "dnnl_engine_create") in bindings
    assert [each for each in bindings if set(each[:2]) == {"ours", "theirs"}] == []
