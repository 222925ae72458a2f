"""One runtime with one model, in a process of its own that is stopped between its turns.

The process, worker.cc for graft and peer_worker.py for a peer, answers each command with a line of
milliseconds:

    load FOLDER    reads the inputs
    open           opens the model, and runs it once
    time RUNS      runs it so often
    stream STEPS   runs it so often, and feeds each output to the input in its place
    save FOLDER    writes the last outputs
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import IO

from .case import Case, load_numbered
from .peers import PEERS
from .programs import RaceError

GRAFT = "graft"
FEWEST_RUNS = 3
MOST_RUNS = 2000


class Worker:
    def __init__(self, process: subprocess.Popen[str], messages: IO[str], case: Case) -> None:
        self.process = process
        self.messages = messages
        self.load(case)
        self.resident_before = self.memory_mib("VmRSS")
        [self.first_result_ms] = self.ask("open")

    def ask(self, command: str, argument: object = "") -> list[float]:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # Then no answer comes either.
            os.write(self.process.stdin.fileno(), os.fsencode(f"{command} {argument}\n"))
        answer = self.process.stdout.readline()
        if not answer:
            status = self.process.wait()
            self.messages.seek(0)
            last_words = self.messages.read().strip().rpartition("\n")[2]
            raise RaceError(f"it ended with {status}: {last_words}")
        # An idle thread pool may spin.
        self.process.send_signal(signal.SIGSTOP)
        return [float(word) for word in answer.split()]

    def load(self, case: Case) -> None:
        self.case = case
        self.ask("load", case.data)

    def median_ms(self, seconds: float) -> float:
        [first] = self.ask("time", 1)
        runs = min(int(seconds * 1e3 / first), MOST_RUNS)
        return median([first, *self.ask("time", max(runs, FEWEST_RUNS - 1))])

    def memory_mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def added_mib(self) -> float:
        return self.memory_mib("VmHWM") - self.resident_before

    def error(self, expected: Case | None = None) -> float:
        """Of the last outputs, against those stored with the inputs or in `expected`."""
        with tempfile.TemporaryDirectory() as folder:
            self.ask("save", folder)
            return (expected or self.case).error_of(load_numbered(Path(folder), "output"))


@contextmanager
def started(runtime: str, case: Case, threads: int) -> Iterator[Worker]:
    """A worker that has run the case once."""
    if runtime == GRAFT:
        command = [os.environ["GRAFT_WORKER"], str(case.model)]
    else:
        module = f"{__package__}.peer_worker"
        command = [sys.executable, "-P", "-s", "-m", module, runtime]
        command.append(str(PEERS[runtime].model_of(case)))
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+", errors="replace") as messages,
        subprocess.Popen(
            [*command, str(threads)], stdin=pipe, stdout=pipe, stderr=messages, text=True
        ) as process,
    ):
        try:
            yield Worker(process, messages, case)
        finally:
            process.kill()
