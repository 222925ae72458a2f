"""Makes a model's case folder, once."""

import importlib
import tempfile
from pathlib import Path

import numpy as np

from .case import Case
from .models import Model
from .peers import REFERENCE


def make_case(model: Model, folder: Path, shared: Path) -> None:
    """Creates `folder`, which appears only when it is complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Case(Path(scratch) / "case")
        draft.folder.mkdir()
        model.write(draft.model, model.shape, shared)
        inputs = [np.random.default_rng(0).uniform(*model.values, model.shape).astype(np.float32)]
        run = REFERENCE.open(importlib.import_module(REFERENCE.module), draft.model, inputs, 1)
        draft.store("input", inputs)
        draft.store("output", run())
        draft.folder.rename(folder)
