"""The keyword arguments that several functions share. None always means the default."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from numpy.typing import DTypeLike

from ._types import Dim, FilePath


class ReadOptions(TypedDict, total=False):
    shapes: Mapping[str, Sequence[int | str | Dim | None]] | None
    dtypes: Mapping[str, DTypeLike] | None
    inputs: Sequence[str] | None
    outputs: Sequence[str] | None
    opset: int | None


class CompileOptions(TypedDict, total=False):
    threads: int | None
    opt_level: int | None
    preferred_algorithms: Sequence[str] | None
    disabled_passes: Sequence[str] | None
    freeze_parameters: bool | None
    plan_cache_bytes: int | None
    activation_budget: int | None
    fast_run: bool | None
    fast_run_cache: FilePath | None


class LoadOptions(ReadOptions, CompileOptions, total=False):
    pass


class PictureOptions(TypedDict, total=False):
    mean: Sequence[float] | None
    std: Sequence[float] | None
    white: float | None
    bgr: bool | None
