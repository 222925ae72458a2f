"""One runtime with one model.

Its process, worker.cc for graft and peer_worker.py for a peer, answers with milliseconds:

    load FOLDER    reads the inputs
    open           opens the model, and runs it once
    time RUNS      runs it so often
    stream STEPS   runs it so often, and feeds each output to the input in its place
    save FOLDER    writes the last outputs

graft's also knows these:

    fork RUNS      runs it so often in a child
    share RUNS     has eight threads share the runs, and gives the time for one
"""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .case import Case, load_numbered
from .peers import PEERS
from .process import Process, module_command, running

GRAFT = "graft"


class Worker(Process):
    def __init__(self, started: Process, case: Case) -> None:
        super().__init__(started.process, started.messages)
        self.load(case)
        [self.first_result_ms] = self.open()

    def load(self, case: Case) -> None:
        self.case = case
        self.ask("load", case.data)

    def error(self, expected: Case | None = None) -> float:
        """Of the last outputs, against those stored with the inputs or in `expected`."""
        with tempfile.TemporaryDirectory() as folder:
            self.ask("save", folder)
            return (expected or self.case).error_of(load_numbered(Path(folder), "output"))


@contextmanager
def started(runtime: str, case: Case, threads: int, prefix: Sequence[str] = ()) -> Iterator[Worker]:
    """A worker that has run the case once. `prefix` is a command that starts it."""
    if runtime == GRAFT:
        command: list[object] = [os.environ["GRAFT_WORKER"], case.model]
    else:
        command = [*module_command("peer_worker"), runtime, PEERS[runtime].model_of(case)]
    with running(*prefix, *command, threads) as process:
        yield Worker(process, case)
