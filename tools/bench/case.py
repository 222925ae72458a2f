"""A case folder: model.onnx, and test_data_set_0 with inputs and the reference's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def numbered_files(folder: Path, prefix: str) -> list[Path]:
    count = len(list(folder.glob(f"{prefix}_*.npy")))
    return [folder / f"{prefix}_{index}.npy" for index in range(count)]


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def data(self) -> Path:
        return self.folder / "test_data_set_0"

    @property
    def inputs(self) -> list[Path]:
        return numbered_files(self.data, "input")

    def store(self, prefix: str, arrays: Sequence[Array]) -> None:
        self.data.mkdir(exist_ok=True)
        for index, array in enumerate(arrays):
            np.save(self.data / f"{prefix}_{index}.npy", array)

    def error_of(self, outputs: Sequence[Array]) -> float:
        """The largest difference from a stored output, as a share of that output's largest value.

        Infinite if a shape or a type differs, or if there is a NaN.
        """
        references = [np.load(file) for file in numbered_files(self.data, "output")]
        if [(a.shape, a.dtype) for a in outputs] != [(a.shape, a.dtype) for a in references]:
            return np.inf
        errors = [
            np.abs(output - reference).max() / np.abs(reference).max()
            for output, reference in zip(outputs, references, strict=True)
        ]
        return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))
