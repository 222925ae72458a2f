"""Installing into a folder that is in use."""

import sys
import tempfile
from pathlib import Path

import pytest
from user import CHECKOUT, files_under, run

INVENTORY = "share/graft/installed.sha256"
NEW = {"bin/graft": "new", "lib/libgraft.so": "new"}


def write(root, text, *places):
    for place in places:
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        (root / place).write_text(text)


def contents(root):
    files = [file for file in files_under(root) if file != root / INVENTORY]
    return {str(file.relative_to(root)): file.read_text() for file in files}


def install(folder, *extras, status=0):
    write(folder / "staged", "new", "bin/graft", "lib/libgraft.so", *extras)
    script = (
        "from pathlib import Path; from tools.package.tree import replace_installation;"
        "replace_installation(Path('staged'), Path('my prefix'))"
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


def test_what_only_the_earlier_installation_had_is_removed(tmp_path):
    prefix = tmp_path / "my prefix"
    install(tmp_path, "include/graft/old/gône.h", "lib/graft/libold.so", "etc/old", "bin/deleted")
    write(prefix, "mine", "lib/graft/plugin.so")
    (prefix / "bin/deleted").unlink()
    assert install(tmp_path) == ""
    assert contents(prefix) == NEW | {"lib/graft/plugin.so": "mine"}
    assert list((prefix / "include").iterdir()) == list((prefix / "etc").iterdir()) == []
    run(["sha256sum", "--check", INVENTORY], prefix)


def test_a_file_that_is_no_longer_grafts_own_stays(tmp_path):
    prefix = tmp_path / "my prefix"
    install(tmp_path, "bin/edited", "bin/linked")
    write(prefix, "mine", "bin/edited")
    (prefix / "bin/linked").rename(prefix / "bin/moved")
    (prefix / "bin/linked").symlink_to("moved")
    assert "kept my prefix/bin/edited, which has changed" in install(tmp_path)
    assert contents(prefix) == NEW | {"bin/edited": "mine", "bin/linked": "new", "bin/moved": "new"}


def test_a_file_stays_whose_earlier_place_was_another_name_for_it(tmp_path):
    prefix = tmp_path / "my prefix"
    (prefix / "lib").mkdir(parents=True)
    (prefix / "lib64").symlink_to("lib")
    install(tmp_path, "lib64/libmore.so")
    install(tmp_path, "lib/libmore.so")
    assert (prefix / "lib/libmore.so").exists()


def test_a_damaged_list_removes_nothing_outside_the_folder(tmp_path):
    install(tmp_path)
    write(tmp_path, "new", "outside")
    inventory = tmp_path / "my prefix" / INVENTORY
    digest = inventory.read_text().split()[0]
    places = ["../outside", tmp_path / "outside", ".", "bin", "a\0b"]
    inventory.write_bytes("".join(f"{digest}  {place}\n" for place in places).encode() + b"\xff")
    install(tmp_path)
    assert (tmp_path / "outside").exists()
    assert contents(tmp_path / "my prefix") == NEW


def test_a_failed_installation_removes_nothing(tmp_path):
    prefix = tmp_path / "my prefix"
    install(tmp_path, "bin/old")
    write(prefix, "mine", "obstacle")
    install(tmp_path, "obstacle/file", status=1)
    assert contents(prefix) == NEW | {"bin/old": "new", "obstacle": "mine"}
    assert "bin/old" in (prefix / INVENTORY).read_text()
