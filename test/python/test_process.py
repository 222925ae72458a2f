"""Signals, forks and exits, each in an interpreter of its own."""

import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import graft
from examples import *
"""


def output_of(program):
    source = PRELUDE + textwrap.dedent(program)
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_ctrl_c_ends_an_endless_run_and_the_model_stays_usable():
    assert output_of("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = counter().compile()
        try:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            model.run(ENDLESS)
        except KeyboardInterrupt:
            print("interrupted", model.run({"count": 2, "x": 1})["y"])
    """) == ["interrupted", "3.0"]


def test_objects_may_be_alive_and_in_use_at_exit():
    assert output_of("""
        import atexit
        class Late:
            def __del__(self, write=os.write):
                write(1, b"%d" % self.stream.run()["y"][0])
        model = classifier().compile()
        cycle = [model, model.run({"x": random(1, 3, 8, 8)}), graft.Trainer(model.network), Late()]
        cycle.append(cycle)
        cycle[3].stream = identity().compile().stream()
        cycle[3].stream.run({"x": np.full(1, 7, np.float32)})
        atexit.register(model.run, {"x": random(1, 3, 8, 8)})
    """) == ["7"]


WORK = {
    "short runs": "model.run({'x': x})",
    "copied inputs": "copy.run({'x': large[::-1]})",
    "an endless run": "loop.run(ENDLESS)",
    "a callback": "with graft.Limits(should_stop=lambda: time.sleep(0.001)): loop.run(ENDLESS)",
    "compiling": "classifier().compile().run({'x': x})",
    "training": "graft.Trainer(model.network).fit({'x': x}, [0], epochs=999, on_progress=repr)",
}


@pytest.mark.parametrize("work", WORK)
def test_daemon_threads_may_be_working_at_exit(work):
    assert output_of(f"""
        model, copy, loop = classifier().compile(), identity().compile(), counter().compile()
        x, large = random(1, 3, 8, 8), random(100_000)
        started = threading.Barrier(4)
        def work():
            started.wait()
            while True:
                {WORK[work]}
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
        time.sleep(0.1)
        print("leaving")
    """) == ["leaving"]


def test_children_run_a_model_that_other_threads_were_running():
    assert (
        output_of("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        model, x = classifier().compile(threads=2), random(64, 3, 8, 8)
        expected = model.run({"x": x})["scores"]
        def work():
            for size in range(10**9):
                model.run({"x": x[: 1 + size % 64]})
        threading.Thread(target=work, daemon=True).start()
        for _ in range(10):
            time.sleep(0.002)
            if os.fork() == 0:
                signal.alarm(60)
                model.trim()
                sys.exit(0 if (model.run({"x": x})["scores"] == expected).all() else 1)
            print(os.wait()[1], flush=True)
    """)
        == ["0"] * 10
    )


def test_optional_packages_are_not_needed():
    assert output_of("""
        sys.modules["ml_dtypes"] = None
        y = graft.Graph().input("x", []).astype(np.float16)
        print(graft.evaluate(y, {"x": 2}), "onnx" in sys.modules)
        try:
            y.astype("bfloat16")
        except graft.UnsupportedError as error:
            print("ml_dtypes" in str(error))
    """) == ["2.0", "False", "True"]
