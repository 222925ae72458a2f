"""The layers and functions that are compared with Paddle, in groups that each become one model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional as F  # noqa: N812

Tensors = list[Any]


class Inputs:
    """Declares inputs, and draws their values. The `varying` axes get no fixed size."""

    def __init__(self) -> None:
        self.random = np.random.RandomState(0)
        self.variables: Tensors = []
        self.values: Tensors = []

    def given(self, value: Any, varying: tuple[int, ...] = (0,)) -> Any:
        shape = [-1 if axis in varying else size for axis, size in enumerate(value.shape)]
        self.variables.append(paddle.static.data(f"x{len(self.values)}", shape, value.dtype.name))
        self.values.append(value)
        return self.variables[-1]

    def normal(self, *shape: int, varying: tuple[int, ...] = (0,)) -> Any:
        return self.given((2 * self.random.randn(*shape)).astype("float32"), varying)

    def below(self, limit: int, *shape: int, varying: tuple[int, ...] = (0,)) -> Any:
        return self.given(self.random.randint(0, limit, shape).astype("int64"), varying)

    def image(self, layout: str, channels: int = 4) -> Any:
        sizes = {"N": 1, "C": channels, "D": 3, "H": 5, "W": 7, "L": 7}
        varying = tuple(axis for axis, letter in enumerate(layout) if letter != "C")
        return self.normal(*(sizes[letter] for letter in layout), varying=varying)


def apply(x: Any, *layers: Any) -> Tensors:
    for layer in layers:
        layer.eval()
    return [layer(x) for layer in layers]


def activations(inputs: Inputs) -> Tensors:
    x = inputs.normal(2, 4, 3)
    plain = "ELU CELU GELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid "
    plain += "LogSoftmax Mish ReLU ReLU6 SELU Sigmoid Silu Softmax Softplus Softshrink "
    plain += "Softsign Swish Tanh Tanhshrink ThresholdedReLU Dropout AlphaDropout"
    tuned = [nn.ELU(0.3), nn.GELU(True), nn.Softplus(2, 1.5), nn.Softmax(1), nn.LeakyReLU(0.2)]
    tuned += [nn.PReLU(4), nn.PReLU(), nn.Dropout(0.3, mode="downscale_in_infer")]
    if not paddle.__version__.startswith("2."):  # It cannot run its own export of this one.
        tuned.append(nn.RReLU())
    return [
        *apply(3 * x, *(getattr(nn, name)() for name in plain.split()), *tuned),
        F.glu(x, 1),
        F.maxout(x.unsqueeze(3), 2),
        paddle.stanh(x),
    ]


def arithmetic(inputs: Inputs) -> Tensors:
    x, y, k = inputs.normal(2, 3, 4), inputs.normal(3, 1, varying=()), inputs.below(9, 2, 3, 4) - 4
    anywhere = "abs asinh atan ceil cos cosh erf exp expm1 floor round sign sin sinh square trunc"
    within_one = "acos asin atanh log log10 log1p log2 reciprocal rsqrt sqrt tan"
    pairs = "add subtract multiply divide maximum minimum remainder atan2 equal not_equal "
    pairs += "less_than less_equal greater_than greater_equal"
    return [
        *(getattr(paddle, name)(x) for name in anywhere.split()),
        *(getattr(paddle, name)(F.sigmoid(x) * 0.9) for name in within_one.split()),
        *(getattr(paddle, name)(x, y.expand_as(x)) for name in pairs.split()),
        *(getattr(paddle, f"logical_{name}")(x > 0, k < 1) for name in ("and", "or", "xor")),
        *(test(x.log()) for test in (paddle.isnan, paddle.isinf, paddle.isfinite)),
        *(paddle.logical_not(x > y), paddle.where(x > y, x, -x), x**2, x.abs() ** y),
        *(x.clip(-1, 0.5), x.clip(min=y.min()), k.clip(-2, 1), paddle.add_n([x, x, x.exp()])),
        *(paddle.scale(x, 2, 3, bias_after_scale=False), k * 3 + 1, k % 3, (k + 4) // 3),
        *(x.astype("int32"), k.astype("float32"), k.astype("bool"), (k * 0.5).astype("float32")),
        paddle.round(k.astype("float32") / 2),
    ]


def reductions(inputs: Inputs) -> Tensors:
    x = inputs.normal(2, 3, 4)
    names = ("sum", "mean", "max", "min", "prod", "amax", "amin", "logsumexp", "std")
    return [
        *(getattr(paddle, name)(x, axis=[0, -1], keepdim=True) for name in names),
        *(x.sum(), x.mean(1), (x > 0).sum(1), (x > 1).any(1), (x > -1).all(2)),
        *(x.argmax(1), x.argmin(-1, keepdim=True, dtype="int32"), x.argmax()),
        *(x.cumsum(1), x.cumsum(), paddle.norm(x, 2, 1), paddle.norm(x, 1, -1)),
        *(*x.topk(2), *x.topk(2, axis=1, largest=False), x.argsort(1), x.sort(descending=True)),
    ]


def movement(inputs: Inputs) -> Tensors:
    x, k = inputs.normal(2, 4, 6), inputs.below(4, 3)
    n = paddle.shape(x)[0]
    return [
        *(*x.split(2, 1), *x.split([1, -1, 2], -1), *x[:, :2].unbind(1), *x[:, :2].unstack(1)),
        *(paddle.stack([x, -x], -1), paddle.concat([x, x[:, 1:]], 1), x.transpose([2, 0, 1])),
        *(x.reshape([0, -1, 3]), x.reshape([n, 2, -1]), x.flatten(), x.flatten(0, 1), x.flatten(1)),
        *(x.unsqueeze([0, -1]), x[:, :1].squeeze([1, 2]), x[0], x[:, -1, 1:5], x[:, ::2, ::-1]),
        *(x[:, :n], x.flip([1]), x.roll([1, -2], [1, 2]), x[:, :1].tile([2, 1, 2, 1])),
        *(x[:, :1].expand([2, -1, 3, -1]), x.tril(1), x.triu(), paddle.assign(x), x.numel()),
        *(x.gather(k, 1), x.index_select(k, 2), x[0].gather_nd(paddle.stack([k, k], 1))),
        *(x.take_along_axis(x.argmax(1, keepdim=True), 1), F.one_hot(k, 5)),
        *(paddle.zeros_like(x), paddle.full([n, 2], 1.5), paddle.arange(1, n * 4, 2, "int32")),
        *(paddle.to_tensor([[1.5, 2]]) * x[:, :1, 0], *paddle.meshgrid(k, k[:2])),
        *(paddle.linspace(0, 1, 5), paddle.eye(2, 3)),
    ]


def products(inputs: Inputs) -> Tensors:
    x, v = inputs.normal(2, 3, 4), inputs.normal(4, varying=())
    ids = inputs.below(3, 2, 5, varying=(0, 1))
    return [
        *apply(x, nn.Linear(4, 5)),
        *apply(ids, nn.Embedding(3, 2), nn.Embedding(3, 2, padding_idx=1)),
        *(paddle.matmul(x, x, transpose_y=True), paddle.matmul(x, x, transpose_x=True)),
        *(x @ v, v @ v, paddle.bmm(x, x.transpose([0, 2, 1])), paddle.dot(v, v)),
        paddle.addmm(x[0, :, :3], x[0], x[1].t(), beta=0.5, alpha=2),
        paddle.einsum("bij,bkj->bik", x, x),
        F.cosine_similarity(x, x.exp()),
    ]


def normalizations(inputs: Inputs) -> Tensors:
    x, last, rows = inputs.normal(2, 4, 3, 2), inputs.normal(2, 3, 2, 4), inputs.normal(3, 4)
    bare = {"weight_attr": False, "bias_attr": False}
    return [
        *apply(x, nn.BatchNorm2D(4), nn.BatchNorm(4, act="relu"), nn.GroupNorm(2, 4)),
        *apply(x, nn.InstanceNorm2D(4), nn.LayerNorm([3, 2]), nn.LayerNorm(2, **bare)),
        *apply(x, nn.LocalResponseNorm(3, alpha=0.5), nn.InstanceNorm2D(4, **bare)),
        *apply(last, nn.BatchNorm2D(4, data_format="NHWC"), nn.PReLU(4, data_format="NHWC")),
        *apply(last, nn.GroupNorm(2, 4, data_format="NHWC")),
        *apply(rows, nn.BatchNorm1D(4), nn.LayerNorm(4)),
        F.normalize(x),
    ]


def convolutions(inputs: Inputs, layout: str) -> Tensors:
    def conv(*sizes: Any, **options: Any) -> Any:
        return nn.Conv2D(4, *sizes, data_format=layout, **options)

    def transposed(*sizes: Any, **options: Any) -> Any:
        return nn.Conv2DTranspose(4, *sizes, data_format=layout, **options)

    x = inputs.image(layout)
    line, volume = layout.replace("HW", "L"), layout.replace("HW", "DHW")
    return [
        *apply(x, conv(3, (3, 2), padding=[1, 2]), conv(2, 3, (2, 1), [0, 1, 3, 2], dilation=2)),
        *apply(x, conv(2, (2, 4), 2, "SAME"), conv(2, 3, padding="SAME", dilation=2)),
        *apply(x, conv(6, 2, padding="VALID", groups=2), conv(8, 3, 2, 1, groups=4)),
        *apply(x, conv(2, 3, padding=1, padding_mode="reflect"), transposed(1, 2, 2)),
        *apply(x, transposed(1, 3, 2, [0, 1, 2, 1], output_padding=1), transposed(4, 2, groups=4)),
        *apply(x, transposed(1, 3, 2, "SAME"), transposed(1, 2, padding="VALID", dilation=2)),
        transposed(1, 3, 2)(x, output_size=[12, 15]),
        *apply(inputs.image(line), nn.Conv1D(4, 2, 3, 2, 1, data_format=line)),
        *apply(inputs.image(line), nn.Conv1DTranspose(4, 2, 3, 2, data_format=line)),
        *apply(inputs.image(volume), nn.Conv3D(4, 2, 3, 2, 1, data_format=volume)),
    ]


def pooling(inputs: Inputs, layout: str) -> Tensors:
    x = inputs.image(layout, channels=2)
    paddings = (0, 1, [0, 1, 1, 0], "SAME")
    outputs = [F.max_pool2d(x, (3, 2), 2, padding, data_format=layout) for padding in paddings]
    outputs += [
        F.avg_pool2d(x, (3, 4), 2, padding, ceil, exclusive, data_format=layout)
        for padding in paddings
        for ceil in (False, True)
        for exclusive in (False, True)
    ]
    outputs += [F.adaptive_avg_pool2d(x, size, layout) for size in (1, (2, 3), (7, 1))]
    if layout == "NHWC":
        return outputs
    line, volume = inputs.normal(1, 2, 7), inputs.normal(1, 2, 4, 4, 4)
    return [
        *outputs,
        *F.max_pool2d(inputs.normal(1, 2, 4, 5), 2, return_mask=True),
        *apply(x, nn.AdaptiveMaxPool2D(1), nn.AdaptiveMaxPool2D((2, 3))),
        *apply(line, nn.MaxPool1D(2), nn.AvgPool1D(3, 2, 1), nn.AdaptiveAvgPool1D(3)),
        *apply(volume, nn.MaxPool3D(2), nn.AvgPool3D(3, 2, 1), nn.AdaptiveAvgPool3D(2)),
    ]


def resampling(inputs: Inputs, layout: str) -> Tensors:
    x, deep = inputs.image(layout, channels=1), inputs.normal(1, 4, 4, 4)
    sizes = paddle.shape(x)[layout.index("H") : layout.index("W") + 1]
    ways: list[dict[str, Any]] = [{"scale_factor": 2}, {"scale_factor": [1.5, 0.75]}]
    ways += [{"size": [8, 4]}, {"size": [1, 3]}, {"size": sizes + 1}, {"size": [sizes[1], 3]}]
    ways += [{"scale_factor": 1.1}, {"scale_factor": [1.1, 1.5]}, {"scale_factor": 0.3}]
    kinds: list[dict[str, Any]] = [{"mode": mode} for mode in ("nearest", "bilinear", "bicubic")]
    kinds += [{"mode": "bilinear", "align_corners": True}, {"mode": "bilinear", "align_mode": 1}]
    modes = ("constant", "reflect", "replicate", "circular")
    return [
        *(F.interpolate(x, data_format=layout, **way, **kind) for way in ways for kind in kinds),
        *(F.pad(x, [1, 2, 0, 1], mode, 0.5, layout) for mode in modes),
        F.pad(x, [0, 0, 1, 0, 0, 2, 1, 1], value=-1.0),
        *apply(deep, nn.PixelShuffle(2, layout), nn.PixelUnshuffle(2, layout)),
        *apply(deep, nn.ChannelShuffle(2, layout)),
    ]


def attention(inputs: Inputs) -> Tensors:
    x = inputs.normal(2, 3, 8, varying=(0, 1))
    length = paddle.shape(x)[1]
    mask = paddle.triu(paddle.full([length, length], -1e4), 1)
    decoder = nn.TransformerDecoderLayer(8, 2, 4, normalize_before=True)
    decoder.eval()
    return [
        *apply(x, nn.MultiHeadAttention(8, 2), nn.TransformerEncoderLayer(8, 2, 4, 0.1, "gelu")),
        decoder(x, x[:, 1:], mask),
    ]


def recurrent(inputs: Inputs) -> Tensors:
    x, state = inputs.normal(2, 4, 3, varying=(0, 1)), inputs.normal(1, 2, 2, varying=(1,))
    lengths = inputs.given(np.array([4, 2], "int32"))
    both = {"num_layers": 2, "direction": "bidirect"}
    layers = [nn.LSTM(3, 2, **both), nn.GRU(3, 2, **both), nn.SimpleRNN(3, 2)]
    layers += [nn.SimpleRNN(3, 2, activation="relu", time_major=True)]
    results = apply(x, *layers, nn.LSTM(3, 2), nn.GRU(3, 2))
    results += [layer(x, sequence_length=lengths) for layer in layers[:3]]
    results += [layers[2](x, state), nn.LSTMCell(3, 2)(x[:, 0]), nn.GRUCell(3, 2)(x[:, 0])]
    return list(paddle.utils.flatten(results))


def residual(inputs: Inputs, layout: str) -> Tensors:
    """The layers of ResNet-18, with a squeeze-and-excite gate at the end."""

    def unit(x: Any, channels: int, size: int, stride: int = 1) -> Any:
        given = x.shape[layout.index("C")]
        conv = nn.Conv2D(given, channels, size, stride, size // 2, data_format=layout)
        return apply(conv(x), nn.BatchNorm2D(channels, data_format=layout))[0]

    x = inputs.normal(*({"N": 1, "C": 3}.get(letter, 224) for letter in layout))
    x = F.max_pool2d(F.relu(unit(x, 64, 7, 2)), 3, 2, 1, data_format=layout)
    for channels, stride in zip(
        np.repeat([64, 128, 256, 512], 2).tolist(), [1, 1, 2, 1, 2, 1, 2, 1], strict=True
    ):
        shortcut = x if stride == 1 else unit(x, channels, 1, stride)
        x = F.relu(unit(F.relu(unit(x, channels, 3, stride)), channels, 3) + shortcut)
    return [x * F.hardsigmoid(unit(F.adaptive_avg_pool2d(x, 1, layout), 512, 1))]


def in_layout(group: Callable[[Inputs, str], Tensors], layout: str) -> Callable[[Inputs], Tensors]:
    return lambda inputs: group(inputs, layout)


PLAIN = [activations, arithmetic, reductions, movement, products, normalizations]
GROUPS: dict[str, Callable[[Inputs], Tensors]] = {
    **{group.__name__: group for group in [*PLAIN, attention, recurrent]},
    **{
        f"{group.__name__}-{layout.lower()}": in_layout(group, layout)
        for group in (convolutions, pooling, resampling, residual)
        for layout in ("NCHW", "NHWC")
    },
}
