"""A runtime in a process of its own, which is stopped between its turns.

The process answers each line of a command and its argument with a line of numbers. All of them
know `time RUNS`, which does their work so often and gives the milliseconds of each time.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import IO

from .programs import RaceError

FEWEST_RUNS = 3
MOST_RUNS = 2000


class Process:
    def __init__(self, process: subprocess.Popen[str], messages: IO[str]) -> None:
        self.process = process
        self.messages = messages
        self.resident_before = 0.0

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

    def open(self) -> list[float]:
        """Has it set to work. The memory that it takes from here on counts as added."""
        self.resident_before = self.memory_mib("VmRSS")
        return self.ask("open")

    def median_ms(self, seconds: float) -> float:
        [first] = self.ask("time", 1)
        runs = min(int(seconds * 1e3 / first), MOST_RUNS)
        return median([first, *self.ask("time", max(runs, FEWEST_RUNS - 1))])

    def memory_mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def added_mib(self) -> float:
        return self.memory_mib("VmHWM") - self.resident_before


def module_command(module: str) -> list[object]:
    return [sys.executable, "-P", "-s", "-m", f"{__package__}.{module}"]


@contextmanager
def running(*words: object) -> Iterator[Process]:
    command = [str(word) for word in words]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+", errors="replace") as messages,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=messages, text=True) as process,
    ):
        try:
            yield Process(process, messages)
        finally:
            process.kill()


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def serve(make_commands: Callable[[], object]) -> None:
    """The other end: answers each command with the method of that name."""
    # Some runtimes print to standard output.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    commands = make_commands()
    for line in sys.stdin:
        command, _, argument = line.rstrip("\n").partition(" ")
        print(*getattr(commands, command)(argument), file=answers, flush=True)
