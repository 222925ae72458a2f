"""The operators, the command and the Python package against their records."""

import re
from pathlib import Path
from types import ModuleType

import pytest

from tools.api import records
from tools.api.command_facts import command_facts
from tools.api.python_facts import python_facts

ROOT = Path.cwd()


def expect_record(part, facts, example):
    assert example in records.recorded(ROOT, part)
    assert records.broken(ROOT, part, facts) == []


def test_the_operators_keep_their_inputs_and_attributes():
    facts = records.operator_facts(ROOT / "tools/api/list_operators")
    expect_record("operators", facts, "Add attribute m: real")


def test_the_command_keeps_its_flags_and_keys(tmp_path):
    facts = command_facts(ROOT / "tools/graft", tmp_path)
    expect_record("command", facts, "graft bench --json: .median_ms")


def test_the_package_keeps_its_names_and_parameters():
    expect_record("python", records.package_facts(), "graft.Model.run")


SAMPLE = """
import os
from typing import TypedDict, Unpack
class _Options(TypedDict):
    threads: int
class Model(Exception):
    size: int
    def run(self, inputs, times=1, *, quiet=False): ...
    def _hidden(self): ...
def load(path): ...
def run(**options: Unpack[_Options]): ...
"""


def broken_by(old, new):
    def facts_of(source):
        module = ModuleType("sample")
        exec(source, vars(module))
        return python_facts(module)

    assert old in SAMPLE
    return "\n".join(facts_of(SAMPLE) - facts_of(SAMPLE.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("def load(path): ...", "", "sample.load"),
        ("(path)", "(file)", "argument 0: path"),
        ("(path)", "(path, mode)", "requires (path)"),
        ("times=1", "times=2", "times=1"),
        ("inputs, times=1, *", "inputs, *, times=1", "argument 1: times"),
        (", *, quiet=False", "", "quiet=False"),
        ("threads", "workers", "run takes threads"),
        ("size: int", "", "Model.size"),
        ("(Exception)", "", "derives from Exception"),
    ],
)
def test_a_removal_or_a_change_in_python_breaks_the_record(old, new, named):
    assert named in broken_by(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [("(path)", "(path: str, mode=None)"), ("import os", "def save(): ..."), ("_hidden", "_other")],
)
def test_an_addition_in_python_keeps_it(old, new):
    assert broken_by(old, new) == ""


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
