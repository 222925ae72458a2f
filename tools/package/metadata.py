"""The version, and what a Python distribution says about itself."""

import re
import tomllib
from pathlib import Path

# Not resolved, so that this is the runfiles' root where Bazel runs it.
CHECKOUT = Path(__file__).absolute().parents[2]


def version() -> str:
    header = (CHECKOUT / "api/version.h").read_text()
    return str(re.findall(r'version = "(.+)";', header)[0])


def core_metadata() -> str:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version()}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        "License-File: LICENSE",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {each}; extra == "{extra}"' for each in requirements]
    return "\n".join(lines) + "\n"
