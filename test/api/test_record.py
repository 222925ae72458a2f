"""The operators, the command and the Python package against their records."""

import re
from pathlib import Path
from types import ModuleType

import pytest

from tools.api import records
from tools.api.bounds import unmet
from tools.api.command_facts import command_facts, help_facts
from tools.api.python_facts import python_facts

ROOT = Path.cwd()


def expect_record(part, facts, example):
    assert example in records.recorded(ROOT, part)
    assert records.broken(ROOT, part, facts) == []
    assert records.unrecorded(ROOT, part, facts) == [], f"run ./dev api {part}"


def test_the_operators_keep_their_inputs_and_attributes():
    facts = records.operator_facts(ROOT / "tools/api/list_operators")
    expect_record("operators", facts, "Add attribute m: real")


def test_the_command_keeps_its_flags_and_keys(tmp_path):
    facts = command_facts(ROOT / "tools/graft", tmp_path)
    expect_record("command", facts, "graft bench --json: .median_ms")
    assert "graft check --json: .results[].divergence.pass is a string" in facts


def test_the_package_keeps_its_names_and_parameters():
    expect_record("python", records.package_facts(), "graft.Model.run")


SAMPLE = """
import os
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypedDict, Unpack
type _Mode = Literal["fast", "slow"]
class _Options(TypedDict):
    threads: int
class Model(Exception):
    size: int
    def run(self, inputs, times=1, *, quiet=False): ...
    def _hidden(self): ...
    @property
    def name(self) -> str: ...
    def __add__(self, other): ...
    def __hash__(self): ...
class Type(NamedTuple):
    dtype: str
    shape: tuple
__version__ = "1"
def find(mode: _Mode, sizes: Sequence[int], tell: Callable[[int], object]) -> "Model | None": ...
def load(path): ...
def run(**options: Unpack[_Options]): ...
"""


def broken_by(old, new):
    def facts_of(source):
        module = ModuleType("sample")
        exec(source, vars(module))
        return python_facts(module)

    assert old in SAMPLE
    return "\n".join(unmet(facts_of(SAMPLE), facts_of(SAMPLE.replace(old, new))))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("def load(path): ...", "", "sample.load"),
        ("(path)", "(file)", "argument 0: path"),
        ("(path)", "(path, mode)", "requires at most (path)"),
        ("times=1", "times=2", "times=1"),
        ("inputs, times=1, *", "inputs, *, times=1", "argument 1: times"),
        (", *, quiet=False", "", "quiet=False"),
        ("threads", "workers", "run takes threads"),
        ("size: int", "", "Model.size"),
        ("(Exception)", "", "derives from Exception"),
        (', "slow"', "", "mode may be 'slow'"),
        ("Sequence[int]", "Sequence[str]", "sizes may be Sequence[int]"),
        ("[[int]", "[[int | None]", "tell may be"),
        ("Model | None", "Model | int | None", "find returns"),
        ("threads: int", "threads: str", "threads may be int"),
        ("size: int", "size: int | None", "Model.size is"),
        ("-> str", "-> bytes", "Model.name is"),
        ("    @property\n", "", "Model.name is an attribute"),
        ("def __add__(self, other): ...", "__add__ = None", "Model.__add__"),
        ("def __hash__(self): ...", "__hash__ = None", "Model.__hash__"),
        ("shape: tuple", "shape: tuple\n    more: int = 0", "unpacks into dtype, shape"),
        ('__version__ = "1"', "", "__version__"),
    ],
)
def test_a_removal_or_a_change_in_python_breaks_the_record(old, new, named):
    assert named in broken_by(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(path)", "(path: str, mode=None)"),
        ("import os", "def save(): ..."),
        ("_hidden", "_other"),
        ("(path)", "(path=None)"),
        ('"slow"', '"slow", "careful"'),
        ("_Mode", "_Speed"),
        ("Sequence[int]", "Sequence[int | str] | None"),
        ("Model | None", "Model"),
        ("self, other", "self, right"),
        ("*, quiet", "quiet"),
    ],
)
def test_an_addition_in_python_keeps_it(old, new):
    assert broken_by(old, new) == ""


HELP = """Train
graft train [OPTIONS] MODEL CASE...

ARGUMENTS:
  MODEL                       A file
  CASE ...                    A folder

OPTIONS:
  -o,     --output FILE       Write there
          --wrt NAME ...      Inputs
          --resume            Go on
          --loss mse|l1
                              What to minimize (default
                              mse)
"""


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("-o,", "   ", "-o VALUE"),
        ("--resume  ", "--resume N", "--resume"),
        ("NAME ...", "NAME    ", "--wrt takes several"),
        ("CASE...", "CASE", "argument 1 takes several"),
        ("mse|l1", "mse|bce", "--loss may be l1"),
        ("mse)", "l1)", "--loss default mse"),
        ("A folder", "A folder\n  MORE   Another", "requires at most (CASE; MODEL)"),
        ("mse|l1", "mse|bce|l1", None),
        ("CASE...", "[CASE...]", None),
        ("Go on", "Continue\n          --seed N            For shuffling", None),
    ],
)
def test_only_an_incompatible_change_in_the_command_breaks_the_record(old, new, named):
    assert old in HELP
    broken = unmet(help_facts("train", HELP), help_facts("train", HELP.replace(old, new)))
    assert broken == ([f"graft train {named}"] if named else [])


def unknown_names(cell, facts):
    """The names in a cell's code that are in none of the facts."""
    known = set(re.findall(r"\w+", " ".join(facts)))
    code = re.sub(r'"[^"]*"', "", " ".join(re.findall(r"`(.*?)`", cell)))
    # Members, functions, types and keywords. Other words are the example's variables.
    names = re.findall(r"(?<=[.:>])[a-zA-Z]\w*|\b[a-zA-Z]\w*(?=[(<{=]|::)|\b[A-Z]\w+", code)
    return sorted(set(names) - known)


def test_the_page_for_newcomers_spells_recorded_names():
    cpp = records.recorded(ROOT, "cpp")
    python = records.recorded(ROOT, "python")
    assert unknown_names("`Model::opened(path)`", cpp) == ["opened"]
    lines = (ROOT / "docs/coming-from.md").read_text().splitlines()
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in lines if line.startswith("| ")]
    assert len(rows) > 30
    for theirs, in_cpp, in_python in rows:
        assert unknown_names(in_cpp, cpp) + unknown_names(in_python, python) == [], theirs
