"""Makes a model's case folders, once."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from .case import Array, Case
from .models import MODELS, Model, Shape
from .peers import reference_session
from .sources import free_axes


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def drafting(folder: Path) -> Iterator[Case]:
    """Gives an empty case, which becomes `folder` once it is complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Case(Path(scratch) / "case")
        draft.folder.mkdir()
        yield draft
        draft.folder.rename(folder)


def export(model: Model, case: Case) -> None:
    say(f"exporting {model.name}")
    model.write(case.model, Path(os.environ["GRAFT_SHARED"]))


def store_data_sets(model: Model, case: Case, shapes: Sequence[Shape]) -> None:
    if model.is_quantized:
        case.quantized_mark.touch()
    run = reference_session(case.model)
    random = np.random.default_rng(0)
    results: list[list[Array]] = []
    for number, shape in enumerate(shapes):
        inputs = model.inputs(random, shape)
        if number >= model.streams:
            for source, target in model.feed_back.items():
                inputs[target] = results[-model.streams][source]
        results.append(list(run(inputs)))
        Case(case.folder, number).store("input", inputs)
        Case(case.folder, number).store("output", results[-1])


def raced_case(model: Model) -> Case:
    """The model with data of its first shape."""
    folder = Path(os.environ["GRAFT_CACHE"]) / "models" / model.name
    if not folder.exists():
        with drafting(folder) as draft:
            export(model, draft)
            store_data_sets(model, draft, model.shapes[:1])
    return Case(folder)


def case_of_shapes(purpose: str, model: Model, shapes: Sequence[Shape]) -> Case:
    """The model with a data set for each of `shapes`."""
    folder = Path(os.environ["GRAFT_CACHE"]) / purpose / model.name
    if not folder.exists():
        with drafting(folder) as draft:
            if model not in MODELS:
                export(model, draft)
            elif model.fixed_axes:
                free_axes(raced_case(model).model, draft.model, model.fixed_axes)
            else:
                draft.model.hardlink_to(raced_case(model).model)
            store_data_sets(model, draft, shapes)
    return Case(folder)
