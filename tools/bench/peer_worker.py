"""Runs one peer, as `worker.py` tells it to. Arguments: the peer, its model, threads."""

import importlib
import sys
from functools import partial
from pathlib import Path

import numpy as np

from .case import Array, load_numbered
from .peers import PEERS, Peer, Run
from .process import milliseconds, serve


class Commands:
    def __init__(self, peer: Peer, model: Path, threads: int) -> None:
        module = importlib.import_module(peer.module)
        self.inputs: list[Array] = []
        self.outputs: list[Array] = []
        self.opener = partial(peer.open, module, model, self.inputs, threads)
        self.session: Run = list

    def run(self) -> None:
        self.outputs = []  # A runtime may then use their memory again.
        self.outputs = list(self.session())

    def load(self, folder: str) -> list[float]:
        self.inputs[:] = load_numbered(Path(folder), "input")
        return []

    def open(self, _nothing: str) -> list[float]:
        def first_result() -> None:
            self.session = self.opener()
            self.run()

        return [milliseconds(first_result)]

    def time(self, runs: str) -> list[float]:
        return [milliseconds(self.run) for _ in range(int(runs))]

    def stream(self, steps: str) -> list[float]:
        def all_steps() -> None:
            for _ in range(int(steps)):
                self.run()
                self.inputs[:] = self.outputs[: len(self.inputs)]

        return [milliseconds(all_steps)]

    def save(self, folder: str) -> list[float]:
        for place, array in enumerate(self.outputs):
            np.save(Path(folder, f"output_{place}.npy"), array)
        return []


if __name__ == "__main__":
    name, model, threads = sys.argv[1:]
    serve(partial(Commands, PEERS[name], Path(model), int(threads)))
