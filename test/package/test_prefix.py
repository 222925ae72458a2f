"""Installing into a folder that is in use."""

import sys
import tempfile
from pathlib import Path

import pytest
from user import CHECKOUT, files_under, run


def write(root, text, *places):
    for place in places:
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        (root / place).write_text(text)


def contents(root):
    return {str(file.relative_to(root)): file.read_text() for file in files_under(root)}


def install(folder, status=0):
    write(folder / "staged", "new", "bin/graft", "lib/libgraft.so")
    script = (
        "from pathlib import Path; from tools.package.tree import move_into;"
        "move_into(Path('staged'), Path('my prefix'))"
    )
    return run([sys.executable, "-Bc", script], folder, status=status, PYTHONPATH=CHECKOUT)


def test_an_old_installation_is_replaced_and_other_files_stay(tmp_path):
    prefix = tmp_path / "my prefix"
    write(prefix, "old", "bin/graft", "bin/other")
    with (prefix / "bin/graft").open() as running:
        install(tmp_path)
        assert running.read() == "old"
    assert contents(prefix) == {"bin/graft": "new", "bin/other": "old", "lib/libgraft.so": "new"}


@pytest.mark.parametrize("obstacle", ["lib", "lib/libgraft.so/file"])
def test_a_failure_leaves_the_old_files_and_no_others(tmp_path, obstacle):
    prefix = tmp_path / "my prefix"
    write(prefix, "old", "bin/graft", obstacle)
    assert "my prefix/lib" in install(tmp_path, status=1)
    assert contents(prefix) == {"bin/graft": "old", obstacle: "old"}


def test_a_folder_may_lie_on_another_file_system(tmp_path):
    memory = Path("/dev/shm")
    if not memory.is_dir() or memory.stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir=memory) as elsewhere:
        (tmp_path / "my prefix").mkdir()
        (tmp_path / "my prefix/lib").symlink_to(elsewhere)
        install(tmp_path)
        assert contents(Path(elsewhere)) == {"libgraft.so": "new"}
