"""Making an int8 model of a float one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Unpack

from numpy.typing import ArrayLike

from . import _native
from ._network import Network
from ._options import PictureOptions
from ._types import FilePath


class QuantizeOptions(PictureOptions, total=False):
    calibrate_mode: Literal["global_scale", "min_max", "percentile", "kl_divergence"] | None
    global_scale: float | None
    percentile: float | None
    dynamic: bool | None
    weight_scale: Literal["max", "power2"] | None
    per_channel: bool | None
    bias_correction: bool | None
    activation_bits: int | None
    weight_bits: int | None
    rounding: Literal["even", "upward"] | None
    do_simulation: bool | None
    skip_conv_layers: Sequence[int] | None
    skip_dense_layer: bool | None
    skip_names: Sequence[str] | None
    error_budget: float | None
    skip_slower_layers: bool | None
    measured_samples: int | None
    threads: int | None


@dataclass(frozen=True)
class QuantizeReport:
    """What `quantize` did and measured. Times are of one run."""

    @dataclass(frozen=True)
    class Layer:
        name: str
        kind: Literal["convolution", "dense", "embedding"]
        state: Literal["quantized", "skipped", "over budget", "slower"]
        snr_db: float | None
        """Of its result, if only its own input and weights are rounded."""
        float_ms: float | None
        int8_ms: float | None

    layers: list[Layer]
    error: float | None
    """The root mean square of the output's error, over that of the output."""
    float_ms: float | None
    int8_ms: float | None


def quantize(
    network: Network,
    calibration: Mapping[str, ArrayLike | FilePath]
    | Sequence[Mapping[str, ArrayLike]]
    | None = None,
    *,
    on_report: Callable[[QuantizeReport], object] | None = None,
    **options: Unpack[QuantizeOptions],
) -> Network:
    """A copy of `network` whose layers have int8 weights and read 8-bit activations.

    calibration: for each input's name, an array with the samples along its first axis, a .npy file
        or a folder of pictures. Or a sequence with the inputs of each run, whose shapes may differ.
    on_report: has the errors and times measured, and gets them.

    The options are the fields of C++'s QuantizeConfig, and `mean`, `std`, `white` and `bgr`.
    """
    result, (layers, *totals) = _native.quantize(
        network, calibration, on_report is not None, options
    )
    if on_report is not None:
        on_report(QuantizeReport([QuantizeReport.Layer(*layer) for layer in layers], *totals))
    return result


def realize_quantization(simulated: Network) -> Network:
    """The int8 network that one from `do_simulation` stands for, with its present weights."""
    return _native.realize_quantization(simulated)
