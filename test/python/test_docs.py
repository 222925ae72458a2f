"""Runs the Python blocks of each page, in order, in a folder that holds a small model.onnx."""

import re
from pathlib import Path

import pytest

from examples import classifier

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
    if BLOCK.search(page.read_text())
]


def test_the_manual_of_python_is_among_the_pages():
    assert Path("docs/python.md") in PAGES


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_blocks_run(page, tmp_path, monkeypatch):
    text, name = page.read_text(), str(page.resolve())
    monkeypatch.chdir(tmp_path)
    classifier().save("model.onnx")
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Tracebacks then show the page's lines.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, name, "exec"), namespace)
