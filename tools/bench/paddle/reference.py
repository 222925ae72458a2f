"""Stores Paddle's outputs in the case folder that is the argument, for the input that is there."""

import sys
from pathlib import Path

from ..case import Case, load_numbered
from .export import PREFIX, store_reference

if __name__ == "__main__":
    case = Case(Path(sys.argv[1]))
    store_reference(case, str(case.folder / PREFIX), load_numbered(case.data, "input"))
