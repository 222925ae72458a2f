"""What a warm run at batch 1 does not show: batches, new sizes, decoding and tiny nodes."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from .architectures import with_cache
from .case import Array, Case
from .models import BY_NAME, Model, Shape, noise, tokens
from .peers import reference_session
from .prepare import case_of_shapes, drafting, raced_case
from .race import Settings, accept, race
from .report import BASELINE, figure, on_threads, table, title_of
from .server import inside_a_server
from .sources import capture, downloading
from .worker import GRAFT, started

BATCH = 8
DECODED_TOKENS = 256
CHAIN_LENGTH = 1000

BATCHED = ["resnet18", "resnet50", "mobilenetv2", "yunet", "ultraface", "ppocr-angle", "minilm-128"]
# Each list starts with a size that the model has run at, and goes both up and down.
NEW_SIZES: dict[str, list[Shape]] = {
    "minilm-128": [(1, length) for length in (16, 32, 57, 45, 96, 71, 128, 83, 113, 38)],
    "yunet": [
        (1, 3, 32 * rows, 32 * columns)
        for rows, columns in [(10, 10), (19, 19), (20, 20), (19, 21), (21, 20), (20, 18), (18, 21)]
    ],
}


def batch_ratio(settings: Settings, name: str, threads: int) -> float:
    model = BY_NAME[name]
    one = model.shapes[0]
    folder = case_of_shapes("batches", model, [one, (BATCH, *one[1:])]).folder
    best = [np.inf, np.inf]
    with started(GRAFT, Case(folder), threads) as worker:
        for _ in range(settings.rounds * settings.starts):
            for place in range(2):
                worker.load(Case(folder, place))
                best[place] = min(best[place], worker.median_ms(settings.seconds))
        accept(worker.case, worker.error(), f"graft at batch {BATCH}")
    return best[1] / BATCH / best[0]


def batches(settings: Settings) -> str:
    rows = [["Model", *map(on_threads, settings.threads)]]
    for name in BATCHED:
        rows.append([name, *(f"{batch_ratio(settings, name, n):.2f}" for n in settings.threads)])
    return table(f"graft's time for a sample at batch {BATCH}, over that at batch 1:", rows)


def first_run_ratios(settings: Settings, name: str, threads: int) -> list[float]:
    shapes = NEW_SIZES[name]
    folder = case_of_shapes("sizes", BY_NAME[name], shapes).folder
    ratios: dict[int, list[float]] = {place: [] for place in range(1, len(shapes))}
    for _ in range(settings.rounds):
        with started(GRAFT, Case(folder), threads) as worker:
            for place in ratios:
                worker.load(Case(folder, place))
                first, *warm = worker.ask("time", 4)
                accept(worker.case, worker.error(), f"graft at {shapes[place]}")
                ratios[place].append(first / median(warm))
    return [median(values) for values in ratios.values()]


def new_sizes(settings: Settings) -> str:
    rows = [["Model", "Threads", "Median size", "Worst size"]]
    for name in NEW_SIZES:
        for threads in settings.threads:
            ratios = first_run_ratios(settings, name, threads)
            rows.append([name, str(threads), f"{median(ratios):.2f}", f"{max(ratios):.2f}"])
    return table("graft's first run at a new size, over a warm run:", rows)


def write_decoder(target: Path, _shared: Path) -> None:
    from transformers import AutoModel

    name = "distilbert/distilgpt2"
    with downloading(name):
        network, inputs = with_cache(AutoModel.from_pretrained(name))
    capture(network, target, inputs)


def token_and_empty_cache(random: np.random.Generator, shape: Shape) -> list[Array]:
    return [*tokens(50257)(random, shape), *[np.zeros((1, 12, 0, 64), np.float32)] * 12]


DECODER = Model("distilgpt2-cache", write_decoder, token_and_empty_cache, [(1, 1)])


def decoded_case(start: Case) -> Case:
    """The outputs of the last step. The cache among them agrees only if every token did."""
    folder = Path(os.environ["GRAFT_CACHE"], "decoded", start.folder.name)
    if not folder.exists():
        run = reference_session(start.model)
        values = [np.load(file) for file in start.inputs]
        for _ in range(DECODED_TOKENS):
            values = list(run(values[: len(start.inputs)]))
        with drafting(folder) as draft:
            draft.store("output", values)
    return Case(folder)


def against_baseline(title: str, times: dict[int, list[float]]) -> str:
    rows = [["Threads", GRAFT, title_of(BASELINE), "Speed ratio"]]
    for threads, (ours, theirs) in times.items():
        rows.append([str(threads), figure(ours), figure(theirs), f"{theirs / ours:.2f}"])
    return table(title, rows)


def decoding(settings: Settings) -> str:
    """Each process decodes once, so that none has met those sizes before."""
    case = raced_case(DECODER)
    expected = decoded_case(case)
    times = {threads: [np.inf, np.inf] for threads in settings.threads}
    for _ in range(settings.starts):
        for threads, best in times.items():
            for place, runtime in enumerate([GRAFT, BASELINE]):
                with started(runtime, case, threads) as worker:
                    best[place] = min(best[place], *worker.ask("stream", DECODED_TOKENS))
                    accept(expected, worker.error(expected), runtime)
    title = f"Milliseconds for DistilGPT2 to decode {DECODED_TOKENS} tokens, planning included:"
    return against_baseline(title, times)


def write_chain(target: Path, _shared: Path) -> None:
    """Softmax and products with rotations alternate, which no runtime fuses."""
    from onnx import TensorProto, helper, numpy_helper, save

    random = np.random.default_rng(0)
    nodes, weights = [], []
    for place in range(0, CHAIN_LENGTH, 2):
        rotation = np.linalg.qr(random.normal(size=(8, 8)))[0] * 4
        weights.append(numpy_helper.from_array(rotation.astype(np.float32), f"w{place}"))
        nodes.append(helper.make_node("MatMul", [f"x{place}", f"w{place}"], [f"x{place + 1}"]))
        nodes.append(helper.make_node("Softmax", [f"x{place + 1}"], [f"x{place + 2}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{place}", TensorProto.FLOAT, [1, 8])
        for place in (0, CHAIN_LENGTH)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), target
    )


CHAIN = Model("tiny-chain", write_chain, noise(), [(1, 8)])


def tiny_nodes(settings: Settings) -> str:
    result = race(replace(settings, peers=[BASELINE]), raced_case(CHAIN))
    times = {n: [result.best(GRAFT, n), result.best(BASELINE, n)] for n in settings.threads}
    title = f"Milliseconds for a chain of {CHAIN_LENGTH} nodes on 8 numbers:"
    return against_baseline(title, times)


SCENARIOS: dict[str, Callable[[Settings], str]] = {
    "batches": batches,
    "new-sizes": new_sizes,
    "decoding": decoding,
    "tiny-nodes": tiny_nodes,
    "server": inside_a_server,
}
