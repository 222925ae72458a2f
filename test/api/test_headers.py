"""The C++ API against its record, and the files that follow from the headers."""

import re
from pathlib import Path

import pytest

from tools.api import header_list, records
from tools.api.cpp_facts import cpp_facts
from tools.api.declarations import read_headers
from tools.api.reference import uncommented

ROOT = Path.cwd()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("headers")


@pytest.fixture(scope="module")
def headers(scratch):
    return read_headers(ROOT, scratch)


def test_the_record_is_true_and_complete(headers, scratch):
    assert len(records.recorded(ROOT, "cpp")) > 1000
    facts = cpp_facts(headers, scratch)
    assert records.broken(ROOT, "cpp", facts) == []
    assert records.unrecorded(ROOT, "cpp", facts) == [], "run ./dev api cpp"


def test_generated_files_are_current(headers):
    files = records.generated_files(ROOT, headers)
    stale = [name for name, text in files.items() if (ROOT / name).read_text() != text]
    assert stale == [], "run ./dev api"


def test_every_declaration_has_a_contract(headers):
    assert uncommented(headers) == []


def test_public_headers_include_no_other_library():
    for header in header_list.public_headers(ROOT):
        for name in re.findall(r"^#include <(.*[./].*)>", (ROOT / header).read_text(), re.M):
            assert name == "gtest/gtest.h" and "test" in header, f"{header} includes {name}"


SAMPLE = """\
#pragma once
#include "graft/graph/more.h"
#define GRAFT_TWICE(x) (2 * (x))
namespace graft {
namespace detail {
void hidden();
}
enum class Mode { Fast, Slow };
using Size = long;
struct Base {};
struct Options : Base {
  int level = 2;
  long seed;
  bool quiet = false;
};
class Model {
 public:
  explicit Model(int size);
  void run(int times = 1) const;

  /// Internal.
  void poke();

 private:
  int secret_;
};
class Plotter {
 public:
  virtual ~Plotter() = default;
  virtual void plot(int what) = 0;
  virtual void flush() {}
  auto size() const noexcept -> int;
};
constexpr double tolerance = 0.5;
constexpr int max_depth = 8;
template <class T>
T twice(T value) { return value + value; }
}
"""


def sample_facts(folder, text):
    sources = {"api/graft.h": text, "api/testing.h": "#pragma once", "graph/more.h": "#pragma once"}
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)
    return cpp_facts(read_headers(folder, folder / "scratch"), folder / "scratch")


@pytest.fixture(scope="module")
def broken_by(tmp_path_factory):
    root = tmp_path_factory.mktemp("sample")
    records.add_to_record(root, "cpp", sample_facts(root, SAMPLE))

    def broken(old, new):
        assert old in SAMPLE
        facts = sample_facts(tmp_path_factory.mktemp("changed"), SAMPLE.replace(old, new))
        return records.broken(root, "cpp", facts)

    return broken


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('#include "graft/graph/more.h"', "", "graph/more.h"),
        ("#define GRAFT_TWICE(x)", "#define GRAFT_TWICE(x, y)", "GRAFT_TWICE"),
        ("Fast, Slow", "Fast", "Mode::Slow"),
        ("Fast, Slow", "Slow, Fast", "Mode::Fast"),
        ("Size = long", "Size = int", "graft::Size"),
        ("Options : Base", "Options", "derives from"),
        ("level = 2", "level = 3", "Options::level = 2"),
        ("int level", "long level", "Options::level"),
        ("int level", "int first;\n  int level", "Options::quiet"),
        ("void run(int times = 1) const;", "", "Model::run"),
        ("times = 1", "times", "argument 0 = 1"),
        ("int times", "long times", "Model::run(int)"),
        ("1) const", "1)", "Model::run(int) const"),
        ("void run", "int run", "Model::run"),
        (" public:", " protected:", "Model::Model"),
        ("T twice(T value)", "T twice(T* value)", "graft::twice"),
        ("long seed;", "long seed = 1;", "Options::seed = {}"),
        ("tolerance = 0.5", "tolerance = 0.1", "tolerance = 0.5"),
        ("  int level", "  Options() {}\n  int level", "Options: is an aggregate"),
        ("  void run", "  Model(const Model&) = delete;\n  void run", "Model: can be copied"),
        ("int secret_", "const int secret_", "Model: can be assigned"),
        ("class Model", "class Model final", "Model: a subclass"),
        ("virtual ~Plotter", "~Plotter", "virtual destructor"),
        ("flush() {}", "flush() = 0;", "Plotter: a subclass"),
        ("flush() {}", "flush() {}\n private:\n  virtual void more() = 0;\n public:", "a subclass"),
        ("flush()", "flush() noexcept", "Plotter::flush()"),
        ("(int what)", "(int what, int how = 0)", "Plotter::plot(int)"),
        ("-> int", "-> long", "Plotter::size()"),
        ("const noexcept", "const", "noexcept"),
    ],
)
def test_a_removal_or_a_change_breaks_the_record(broken_by, old, new, named):
    assert named in "\n".join(broken_by(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Fast, Slow", "Fast, Slow, Careful"),
        ("quiet = false;", "quiet = false;\n  int more = 0;"),
        ("  void run", "  void run(char what);\n  void run"),
        ("int size", "int count = 0"),
        ("void hidden();", ""),
        ("void poke();", "void poke(int);"),
        ("int secret_;", ""),
        ("times = 1) const", "times = 1, bool quiet = false) const noexcept"),
        ("T twice", "constexpr T twice"),
        ("long seed;", "long seed = 0;"),
        ("what) = 0;", "what) {}"),
        ("max_depth = 8", "max_depth = 16"),
        ("value + value", "2 * value"),
    ],
)
def test_an_addition_or_an_inner_change_keeps_it(broken_by, old, new):
    assert broken_by(old, new) == []


def test_adding_to_a_record_forgets_nothing(tmp_path):
    assert records.add_to_record(tmp_path, "cpp", {"b", "a"}) == 2
    assert records.add_to_record(tmp_path, "cpp", {"c", "b"}) == 1
    assert records.record_path(tmp_path, "cpp").read_text() == "a\nb\nc\n"
    assert records.unrecorded(tmp_path, "cpp", {"c", "d"}) == ["d"]
