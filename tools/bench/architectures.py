"""More architectures for `./dev agree`. Most are small, and have seeded random weights."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .case import Array
from .models import Model, Shape, noise, tokens
from .sources import Axes, capture, take_statistics, trace, wrap

# A network, and an example of each of its inputs by name.
Built = tuple[Any, Mapping[str, tuple[Any, Axes]]]

VOCABULARY = 300
WIDTH = 48
IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}
TEXT_AXES = {0: "batch", 1: "length"}


def exported(
    exporter: Callable[..., None], build: Callable[[], Built]
) -> Callable[[Path, Path], None]:
    def write(target: Path, _shared: Path) -> None:
        import torch

        torch.manual_seed(0)
        network, inputs = build()
        exporter(network, target, inputs)

    return write


def on_pictures(network: Any, axes: Axes = IMAGE_AXES) -> Built:
    import torch

    take_statistics(network, torch.empty(4, 3, 64, 96).uniform_(-2, 2))
    return network, {"image": (torch.rand(2, 3, 64, 96), axes)}


def from_torchvision(name: str, **options: Any) -> Built:
    import torchvision

    return on_pictures(torchvision.models.get_model(name, weights=None, **options))


def segmenter(name: str) -> Built:
    return from_torchvision(name, weights_backbone=None, num_classes=5)


def swin() -> Built:
    from torchvision.models.swin_transformer import SwinTransformer

    return on_pictures(SwinTransformer([4, 4], 24, [2, 2], [2, 4], [4, 4]), {0: "batch"})


def mask_rcnn() -> Built:
    """With its resizing, its proposals, non-maximum suppression and a loop that pastes masks."""
    import torch
    from torch import nn
    from torchvision.models.detection import MaskRCNN
    from torchvision.models.detection.anchor_utils import AnchorGenerator
    from torchvision.ops import MultiScaleRoIAlign

    backbone = nn.Sequential(nn.Conv2d(3, 16, 5, 4, 2), nn.ReLU(), nn.Conv2d(16, 16, 3, 2, 1))
    backbone.out_channels = 16
    network = MaskRCNN(
        backbone,
        num_classes=4,
        min_size=96,
        max_size=160,
        rpn_anchor_generator=AnchorGenerator(((16, 32),), ((0.5, 1.0, 2.0),)),
        rpn_pre_nms_top_n_test=60,
        rpn_post_nms_top_n_test=20,
        box_roi_pool=MultiScaleRoIAlign(["0"], 5, 2),
        mask_roi_pool=MultiScaleRoIAlign(["0"], 4, 2),
        box_detections_per_img=8,
    )
    # Scores that nearly tie would be ranked by rounding errors.
    nn.init.normal_(network.rpn.head.conv[0][0].weight, std=0.2)
    nn.init.normal_(network.rpn.head.cls_logits.weight, std=0.2)
    nn.init.normal_(network.roi_heads.box_predictor.cls_score.weight, std=0.3)
    detect = wrap(network, lambda model, image: tuple(model([image])[0].values()))
    return detect, {"image": (torch.rand(3, 80, 100), {1: "height", 2: "width"})}


def streaming_recurrent() -> Built:
    import torch
    from torch import nn

    def step(layers: Any, frames: Any, hidden: Any, cell: Any, state: Any) -> Any:
        features, (hidden, cell) = layers[0](frames, (hidden, cell))
        features, state = layers[1](features, state)
        return layers[2](features).log_softmax(-1), hidden, cell, state

    layers = nn.ModuleList([nn.LSTM(20, WIDTH, 2), nn.GRU(WIDTH, WIDTH), nn.Linear(WIDTH, 9)])
    examples = map(torch.from_numpy, frames_and_states(np.random.default_rng(0), (5, 1, 20)))
    axes: list[Axes] = [{0: "length"}, {}, {}, {}]
    names = ["frames", "hidden", "cell", "state"]
    return wrap(layers, step), dict(zip(names, zip(examples, axes, strict=True), strict=True))


def frames_and_states(random: np.random.Generator, shape: Shape) -> list[Array]:
    return [*noise()(random, shape), *(np.zeros((n, 1, WIDTH), np.float32) for n in (2, 2, 1))]


def scripted_loop() -> Built:
    """A loop with a branch in it, which appends to a list."""
    import torch

    class Accumulator(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.mix = torch.nn.Linear(8, 8)

        def forward(self, rows: torch.Tensor) -> torch.Tensor:
            state = rows[0]
            history = []
            for i in range(rows.size(0)):
                if bool(rows[i].sum() > 0):
                    state = torch.tanh(self.mix(state) + rows[i])
                history.append(state)
            return torch.stack(history)

    return torch.jit.script(Accumulator()), {"rows": (torch.rand(4, 8), {0: "length"})}


def transformer(kind: str, **sizes: Any) -> Any:
    from transformers import AutoConfig, AutoModel

    layers = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 4}
    return AutoModel.from_config(AutoConfig.for_model(kind, **layers, **sizes))


def on_text(network: Any, **options: Any) -> Built:
    import torch

    hidden = wrap(network, lambda model, ids: model(ids, **options).last_hidden_state)
    return hidden, {"input_ids": (torch.ones(2, 9, dtype=torch.int64), TEXT_AXES)}


def llama() -> Built:
    sizes = {"vocab_size": VOCABULARY, "intermediate_size": 80, "num_key_value_heads": 2}
    return on_text(transformer("llama", **sizes), use_cache=False)


def t5_encoder() -> Built:
    return on_text(transformer("t5", vocab_size=VOCABULARY, d_ff=80, d_kv=12).encoder)


def wav2vec2() -> Built:
    import torch

    network = transformer("wav2vec2", conv_dim=[24] * 7, intermediate_size=80)
    hidden = wrap(network, lambda model, sound: model(sound).last_hidden_state)
    return hidden, {"sound": (torch.rand(2, 4000), TEXT_AXES)}


def with_cache(gpt2: Any) -> Built:
    """From tokens and each layer's keys and values to the next token, those again, and logits."""
    import torch
    from transformers import DynamicCache

    def step(model: Any, ids: Any, *past: Any) -> Any:
        cache = DynamicCache()
        for layer in range(sizes.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(ids, past_key_values=cache).last_hidden_state[:, -1:] @ model.wte.weight.T
        present = [part for layer in cache.layers for part in (layer.keys, layer.values)]
        return logits.argmax(-1), *present, logits

    sizes = gpt2.config
    past = (1, sizes.n_head, 3, sizes.n_embd // sizes.n_head)
    inputs = {"input_ids": (torch.ones(1, 5, dtype=torch.int64), {1: "length"})}
    inputs |= {f"past{i}": (torch.rand(past), {2: "past"}) for i in range(2 * sizes.n_layer)}
    return wrap(gpt2, step), inputs


def gpt2_with_cache() -> Built:
    ids = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0}
    return with_cache(transformer("gpt2", initializer_range=0.2, **ids))


def prompt_and_empty_cache(random: np.random.Generator, shape: Shape) -> list[Array]:
    return [*tokens(VOCABULARY)(random, shape), *[np.zeros((1, 4, 0, WIDTH // 4), np.float32)] * 4]


PICTURES = [(1, 3, 64, 96), (2, 3, 75, 53), (1, 3, 128, 128)]
TEXTS = [(1, 12), (3, 5), (2, 40)]

ARCHITECTURES = [
    Model(
        "lraspp",
        exported(trace, partial(segmenter, "lraspp_mobilenet_v3_large")),
        noise(),
        PICTURES,
    ),
    Model(
        "deeplabv3",
        exported(capture, partial(segmenter, "deeplabv3_mobilenet_v3_large")),
        noise(),
        PICTURES,
    ),
    Model(
        "shufflenet",
        exported(trace, partial(from_torchvision, "shufflenet_v2_x0_5")),
        noise(),
        PICTURES,
    ),
    Model(
        "efficientnet",
        exported(trace, partial(from_torchvision, "efficientnet_b0")),
        noise(),
        PICTURES,
    ),
    Model(
        "squeezenet",
        exported(capture, partial(from_torchvision, "squeezenet1_1")),
        noise(),
        PICTURES,
    ),
    Model("swin", exported(trace, swin), noise(), [(1, 3, 64, 96), (3, 3, 64, 96)]),
    Model(
        "mask-rcnn",
        exported(trace, mask_rcnn),
        noise(0, 1),
        [(3, 80, 100), (3, 120, 70), (3, 64, 64)],
    ),
    Model(
        "streaming-lstm",
        exported(trace, streaming_recurrent),
        frames_and_states,
        [(length, 1, 20) for length in (5, 3, 1, 8, 4, 4, 12, 1)],
        feed_back={1: 1, 2: 2, 3: 3},
        streams=2,
    ),
    Model("scripted-loop", exported(trace, scripted_loop), noise(), [(6, 8), (1, 8), (40, 8)]),
    Model("llama", exported(capture, llama), tokens(VOCABULARY), TEXTS),
    Model("t5-encoder", exported(trace, t5_encoder), tokens(VOCABULARY), TEXTS),
    Model("wav2vec2", exported(trace, wav2vec2), noise(), [(1, 4000), (2, 1777), (1, 9001)]),
    Model(
        "gpt2-cache",
        exported(capture, gpt2_with_cache),
        prompt_and_empty_cache,
        [(1, 6)] * 20,
        feed_back={place: place for place in range(5)},
    ),
]
