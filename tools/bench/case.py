"""A case folder: model.onnx, and test_data_set_N with inputs and the reference's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-6
LEAST_COSINE = 0.99


def numbered_files(folder: Path, prefix: str) -> list[Path]:
    count = len(list(folder.glob(f"{prefix}_*.npy")))
    return [folder / f"{prefix}_{index}.npy" for index in range(count)]


def load_numbered(folder: Path, prefix: str) -> list[Array]:
    return [np.load(file) for file in numbered_files(folder, prefix)]


def relative_error(output: Array, reference: Array) -> float:
    """The largest difference over the largest value. Integers must be equal.

    The divisor is a little larger, so that TOLERANCE allows ABSOLUTE_TOLERANCE more.
    """
    if reference.dtype.kind != "f":
        return 0 if np.array_equal(output, reference) else np.inf
    largest = np.abs(reference).max(initial=0) + ABSOLUTE_TOLERANCE / TOLERANCE
    return float(np.abs(output - reference).max(initial=0) / largest)


def pooled_error(output: Array, reference: Array) -> float:
    """One less the smallest cosine between two rows, or their means if they hold tokens."""
    a, b = (x.mean(axis=1) if x.ndim > 2 else x for x in (output, reference))
    cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    return float(1 - cosines.min())


@dataclass(frozen=True)
class Case:
    folder: Path
    data_set: int = 0

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def data(self) -> Path:
        return self.folder / f"test_data_set_{self.data_set}"

    @property
    def inputs(self) -> list[Path]:
        return numbered_files(self.data, "input")

    @property
    def quantized_mark(self) -> Path:
        """Where this file exists, errors are those of `pooled_error`."""
        return self.folder / "quantized"

    @property
    def tolerance(self) -> float:
        return 1 - LEAST_COSINE if self.quantized_mark.exists() else TOLERANCE

    def store(self, prefix: str, arrays: Sequence[Array]) -> None:
        self.data.mkdir(exist_ok=True)
        for index, array in enumerate(arrays):
            np.save(self.data / f"{prefix}_{index}.npy", array)

    def errors_of(self, outputs: Sequence[Array]) -> list[float]:
        """How far each output is from the stored one: infinitely for another shape, or a NaN."""
        references = load_numbered(self.data, "output")
        if [(a.shape, a.dtype) for a in outputs] != [(a.shape, a.dtype) for a in references]:
            return [np.inf] * len(references)
        measure = pooled_error if self.quantized_mark.exists() else relative_error
        errors = map(measure, outputs, references)
        return [np.inf if np.isnan(error) else error for error in errors]

    def error_of(self, outputs: Sequence[Array]) -> float:
        return max(self.errors_of(outputs))
