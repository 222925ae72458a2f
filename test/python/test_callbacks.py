"""Python's functions inside graft: exceptions, threads, fork and the end of the process."""

import subprocess
import sys
import textwrap
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import graft
import numpy as np
import onnx
import pytest
from graft import pattern
from onnx import helper


class MineError(Exception):
    pass


class Trap:
    """An operator, each of whose functions raises `error` once it is armed."""

    def __init__(self, error):
        self.error, self.armed = error, None
        self.operator = graft.operator(
            "test.trap",
            relation=lambda x: self.spring("relation", x),
            gradient=lambda dy, y, x: self.spring("gradient", dy),
            composition=lambda x: self.spring("composition", x + 1),
        )(lambda x: self.spring("compute", x + 1))
        self.x = graft.Graph().input("x", ("batch", 2))
        weight = self.x.graph.constant(np.eye(2, dtype=np.float32), "weight")
        self.y = self.operator(self.x @ weight, name="culprit")
        self.network = graft.Network({"y": self.y})

    def spring(self, place, result):
        if self.armed == place:
            raise self.error
        return result

    def check(self, place, action, name="'culprit'"):
        self.armed = place
        with pytest.raises(BaseException) as caught:
            action()
        self.armed = None
        assert caught.value is self.error
        assert traceback.extract_tb(self.error.__traceback__)[-1].name == "spring"
        assert name in self.error.__notes__[-1]


@pytest.fixture(params=[MineError, KeyboardInterrupt, StopIteration, graft.UnsupportedError])
def trap(request):
    return Trap(request.param("mine"))


ONES = {"x": np.ones((4, 2), np.float32)}


@pytest.mark.parametrize("place", ["relation", "compute"])
def test_run_raises_and_the_model_stays_usable(trap, place):
    model = trap.network.compile(threads=2)
    trap.check(place, lambda: model.run(ONES))
    with ThreadPoolExecutor(1) as pool:
        failure = pool.submit(lambda: trap.check(place, lambda: model.run(ONES)))
        failure.result()
    assert model.run(ONES)["y"].tolist() == [[2, 2]] * 4


def test_building_raises(trap):
    trap.check("relation", lambda: trap.operator(-trap.x, name="culprit"))
    trap.check("gradient", lambda: graft.grad(trap.y.sum(), trap.x))


def test_compiling_and_folding_raise(trap):
    trap.check("composition", lambda: trap.network.compile(opt_level=0))
    constant = trap.operator(graft.Graph().constant(1.0), name="culprit")
    trap.check("compute", lambda: graft.evaluate(constant))


def test_files_raise(trap, tmp_path):
    trap.network.save(tmp_path / "model.graft")
    trap.check("relation", lambda: graft.read(tmp_path / "model.graft"))
    trap.check("composition", lambda: trap.network.save(tmp_path / "model.onnx"))
    assert not (tmp_path / "model.onnx").exists()


def test_quantizing_and_training_raise(trap):
    trap.check("compute", lambda: graft.quantize(trap.network, ONES, on_report=print))
    trainer = graft.Trainer(trap.network)
    trap.check("compute", lambda: trainer.step(ONES, np.zeros(4, np.int64)))


def test_branch_of_an_onnx_model_raises(trap):
    graft.operator(
        "test.branch", relation=lambda x: trap.spring("relation", x), onnx=("org.test", "Branch")
    )(lambda x: trap.spring("compute", x))

    def graph(node, inputs=()):
        output = helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, [])
        return helper.make_graph([node], "graph", inputs, [output])

    taken = graph(helper.make_node("Branch", ["x"], ["a"], "culprit", domain="org.test"))
    other = graph(helper.make_node("Neg", ["x"], ["b"]))
    inputs = [
        helper.make_tensor_value_info("c", onnx.TensorProto.BOOL, []),
        helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, []),
    ]
    node = helper.make_node("If", ["c"], ["y"], then_branch=taken, else_branch=other)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("org.test", 1)]
    data = helper.make_model(graph(node, inputs), opset_imports=opsets).SerializeToString()
    trap.check("relation", lambda: graft.read(data), "culprit'")
    model = graft.load(data)
    trap.check("compute", lambda: model.run({"c": True, "x": 1}), "culprit'")
    assert [model.run({"c": c, "x": 1})["y"] for c in (True, False)] == [1, -1]


def test_patterns_passes_and_pictures_raise(trap):
    def spring(*_):
        trap.spring("now", None)

    def on_trap(shown):
        return spring() if shown.name == "culprit" else None

    network, node = trap.network, pattern.is_op("test.trap")
    declining = pattern.Rule(node, lambda found: found.decline("no"))
    for action in [
        lambda: pattern.match(node.where(spring), trap.y),
        lambda: pattern.find_matches(node.where(spring), network),
        lambda: pattern.rewrite(network, pattern.Rule(node, spring)),
        lambda: pattern.rewrite(network, declining, on_declined=spring),
        lambda: pattern.partition(network, node, "part", spring),
        lambda: graft.draw(network, parser=lambda _, shown: on_trap(shown)),
        lambda: graft.draw(network, get_node_attr=on_trap),
    ]:
        trap.error.__notes__ = []
        trap.check("now", action)

    pattern.register_pass("test.raise", lambda n: pattern.rewrite(n, pattern.Rule(node, spring)))
    try:
        trap.error.__notes__ = []
        trap.check("now", network.compile, "pass 'test.raise'")
        assert "'culprit'" in trap.error.__notes__[0]
    finally:
        pattern.remove_pass("test.raise")


def test_function_may_run_its_own_model():
    @graft.operator("test.factorial", relation=lambda n: n)
    def factorial(n):
        return n * model.run({"n": n - 1})["y"] if n > 1 else n

    model = graft.Network({"y": factorial(graft.Graph().input("n", (), np.int64))}).compile()
    assert model.run({"n": 10})["y"] == 3628800


def test_threads_run_compile_rewrite_and_define_at_once():
    def define():
        return graft.operator("test.busy", relation=lambda x: x)(lambda x: np.sort(x))

    network = graft.Network({"y": define()(-graft.Graph().input("x", (None,))) * 2})
    shared = network.compile(threads=2, plan_cache_bytes=1)
    rule = pattern.Rule(pattern.is_op("test.busy"), lambda found: found.decline(barrier.wait(60)))
    barrier = threading.Barrier(4)

    def work(seed):
        pattern.rewrite(network, rule)
        random = np.random.default_rng(seed)
        for step in range(100):
            x = random.standard_normal(random.integers(1, 2000), np.float32)
            if step % 10 == 0:
                define()
            model = network.compile() if step % 10 == 5 else shared
            np.testing.assert_array_equal(model.run({"x": x})["y"], np.sort(-x) * 2)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


PROLOGUE = """
import atexit, os, sys, threading, time
atexit.register(lambda: "late" in globals() and late())
import graft, numpy as np
from graft import pattern

entered = threading.Event()

@graft.operator("test.slow", relation=lambda x: x, gradient=lambda dy, y, x: dy)
def slow(x):
    entered.set()
    time.sleep(0.001)
    return x + 1

wanted = pattern.is_op("test.slow").where(lambda var: wanted and time.sleep(0.001))
pattern.register_pass("test.idle", lambda n: pattern.rewrite(n, pattern.Rule(wanted, print)))
network = graft.Network({"y": slow(graft.Graph().input("x", ()))})
model = network.compile()

def run():
    return int(model.run({"x": 1})["y"])

def forever(action):
    def loop():
        while True:
            action()
    threading.Thread(target=loop, daemon=True).start()
"""

SCRIPTS = {
    "exit handler": "def late(): print(run())",
    "open file": "out = open(os.dup(1), 'w'); out.write(f'{run()}')",
    "daemon threads": """
        for action in (run, run, network.compile):
            forever(action)
        entered.wait()
        print(run())
    """,
    "fork": """
        forever(run)
        forever(network.compile)
        entered.wait()
        for _ in range(10):
            if (child := os.fork()) == 0:
                again = graft.composite("test.slow")(lambda x: x + 1)
                os._exit(run() + int(graft.evaluate(again(graft.Graph().constant(2)))))
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
        print(run())
    """,
    "fork in a function": """
        @graft.operator("test.fork", relation=lambda x: x)
        def fork(x):
            return x * os.fork()
        child = graft.evaluate(fork(graft.Graph().input("x", (), np.int64)), {"x": 1})
        if child == 0:
            sys.exit(run())
        print(os.waitstatus_to_exitcode(os.waitpid(int(child), 0)[1]))
    """,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_process_ends_cleanly(name):
    script = PROLOGUE + textwrap.dedent(SCRIPTS[name])
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, "2", "")
