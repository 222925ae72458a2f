import shutil

import pytest
from user import CHECKOUT, FULL, make_project, run, snippets


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run(snippets("Installing")[0], CHECKOUT, base=FULL, PREFIX=folder / "first place")
    return (folder / "first place").rename(folder / "moved")


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path)


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A Git repository with one commit, of the working tree."""
    folder = tmp_path_factory.mktemp("repository") / "graft"
    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    run(
        "git init -q; git add -A\n"
        "git -c user.name=test -c user.email=test@example.com commit -qm all",
        folder,
    )
    return folder
