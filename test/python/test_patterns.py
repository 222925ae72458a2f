"""Patterns, rewrites and passes with Python's functions."""

import gc
import weakref

import graft
import numpy as np
import pytest
from graft import opr, pattern
from graft.pattern import Rule, is_constant, is_op, is_var, match, rewrite, wildcard
from numpy.testing import assert_allclose

a, b = wildcard(), wildcard()
twice_negated = Rule(-(-a), lambda found: found[a])  # noqa: B002


@pytest.fixture
def x():
    return graft.Graph().input("x", ("batch", 2))


def titles(network):
    return [node.title for node in network.nodes if node.inputs]


@pytest.mark.parametrize(
    ("wanted", "hit", "miss"),
    [
        (a + a, lambda x: x + x, lambda x: x + abs(x)),
        (2 + is_var("x"), lambda x: x + 2, lambda x: x + 3),
        (is_var("x") * 2, lambda x: 2 * x, lambda x: 2 * abs(x)),
        (a - 1, lambda x: x - 1, lambda x: 1 - x),
        (1 - a, lambda x: 1 - x, lambda x: x - 1),
        (a / 2, lambda x: x / 2, lambda x: 2 / x),
        (2 / a, lambda x: 2 / x, lambda x: x / 2),
        (-a, lambda x: -x, abs),
        (is_op("Exp") | is_op("Abs"), abs, opr.log),
        (a * is_constant(), lambda x: x * [1, 2], lambda x: x * x),
        (a * is_constant(lambda w: w.sum() == 3), lambda x: x * [1, 2], lambda x: x * [1, 3]),
        (a.has_dtype("int32"), lambda x: x.astype("int32"), abs),
        (a.has_shape((None, 2)), abs, lambda x: x.T),
        (a.has_type(graft.TensorType("float32", (None, 2))), abs, lambda x: x.T),
        (a.has_type(graft.TensorType("float32", None)), abs, lambda x: x.astype("int32")),
        (a.where(lambda var: var.ndim == 1), lambda x: x.sum(0), abs),
        (a.has_attr(axis=0), lambda x: opr.Softmax(x, axis=0), lambda x: opr.Softmax(x, axis=1)),
        (is_op("Exp")(a).optional(is_op("Abs")), lambda x: abs(opr.exp(x)), abs),
        (is_op("TopK")[1], lambda x: opr.TopK(x, [1])[1], lambda x: opr.TopK(x, [1])[0]),
        (
            pattern.dominates(is_op("Exp"), is_op("Abs") | is_op("Negate"), a * b),
            lambda x: abs(opr.exp(x)) * -opr.exp(x),
            lambda x: abs(opr.exp(x)) * opr.log(opr.exp(x)),
        ),
    ],
)
def test_matches_and_near_miss(x, wanted, hit, miss):
    gc.collect(0)
    assert match(wanted, hit(x)).root == hit(x)
    assert match(wanted, miss(x)) is None


def test_match_tells_its_parts_and_outlives_everything():
    x = graft.Graph().input("x", (2,))
    log = is_op("Log")(b)
    found = match(-(is_op("Exp")(a) | log), -opr.exp(x))
    del x
    gc.collect()
    assert (found[a].name, a in found, log in found) == ("x", True, False)
    assert [node.title for node in found.nodes] == ["Exp", "Negate"]
    assert found.arguments == [found[a]]
    with pytest.raises(KeyError):
        found[log]


def test_finds_every_match(x):
    found = pattern.find_matches(-a, graft.Network(-abs(-x)))
    assert [one[a] for one in found] == [x, abs(-x)]


def test_rewrite_gives_a_copy(x):
    network = graft.Network({"y": abs(opr.negate(-x))})
    before = str(network)
    result = rewrite(network, twice_negated)
    assert (titles(result), str(network)) == (["Abs"], before)
    assert result.compile().run({"x": [[-1, 2]]})["y"].tolist() == [[1, 2]]


def test_sweeps_once_or_until_stable(x):
    rules = Rule(is_op("Sin")(a), lambda f: opr.cos(f[a])), Rule(is_op("Cos")(a), lambda f: -f[a])
    network = graft.Network(opr.sin(x))
    assert titles(rewrite(network, *rules, once=True)) == ["Cos"]
    assert titles(rewrite(network, *rules)) == ["Negate"]
    with pytest.raises(graft.Error, match="does not settle"):
        rewrite(network, *rules, Rule(-a, lambda f: opr.sin(f[a])))


def test_says_why_it_declined(x):
    def picky(found):
        return found.decline("not today")

    log, inner = [], opr.negate(x, name="inner")
    network = graft.Network([opr.negate(inner, name="outer"), inner])
    fusion = Rule(twice_negated.pattern, twice_negated.replace, name="fusion", fusion=True)
    rules = Rule(twice_negated.pattern, picky), fusion
    result = rewrite(network, *rules, on_declined=lambda *entry: log.append(entry))
    assert titles(result) == ["Negate", "Negate"]
    assert [(rule, node.name, reason) for rule, node, reason in log] == [
        ("picky", "outer", "not today"),
        ("fusion", "outer", "the result of Negate 'inner' is needed elsewhere"),
    ]


@pytest.mark.parametrize(
    ("replace", "error", "words"),
    [
        (
            lambda found: found[a][:, :1],
            graft.Error,
            r"from float32\[batch, 2\] to float32\[batch, 1\]",
        ),
        (lambda found: graft.Graph().constant(1.0), graft.Error, "another graph"),
        (lambda found: "text", TypeError, "graft.Var or None, got str"),
    ],
)
def test_wrong_replacement_is_refused(x, replace, error, words):
    with pytest.raises(error, match=words) as caught:
        rewrite(graft.Network(opr.negate(x, name="culprit")), Rule(-a, replace, name="bad"))
    caught.match(r"'bad'.*'culprit'")


def test_wrong_arguments_are_refused(x):
    for call in [
        lambda: is_op("Abs")(x),
        lambda: a | 1,
        lambda: a[-1],
        lambda: a.where(None),
        lambda: list(a),
        lambda: match(x, x),
        lambda: rewrite(graft.Network(x), a),
    ]:
        with pytest.raises(TypeError):
            call()


def test_partition_wraps_what_the_check_accepts(x):
    inner = x * opr.sigmoid(x)
    network = graft.Network({"y": opr.sigmoid(inner) * inner})
    swish = a * is_op("Sigmoid")(a)
    assert titles(pattern.partition(network, swish, "swish")) == ["swish", "swish"]
    result = pattern.partition(network, swish, "swish", lambda found: found[a].name == "x")
    assert titles(result) == ["swish", "Sigmoid", "Mul"]
    once = np.array([[1.0, -2.0]]) / (1 + np.exp([[-1.0, 2.0]]))
    assert_allclose(result.compile().run({"x": [[1, -2]]})["y"], once / (1 + np.exp(-once)), 1e-5)


def test_pattern_in_a_cycle_is_collected():
    def make():
        cyclic = wildcard().where(lambda var: cyclic is not None)
        return weakref.ref(cyclic)

    reference = make()
    gc.collect()
    assert reference() is None


@pytest.fixture
def add_pass():
    yield lambda function, **options: pattern.register_pass("test.pass", function, **options)
    pattern.remove_pass("test.pass")


def test_pass_runs_until_it_is_replaced_or_removed(x, add_pass):
    def result(**options):
        return graft.evaluate(opr.exp(x), {"x": [[0, 0]]}, **options)[0, 0]

    for step in (5, 7):
        rule = Rule(is_op("Exp")(a), lambda found, step=step: found[a] + step)
        add_pass(lambda network, rule=rule: rewrite(network, rule))
        assert result() == step
    assert result(opt_level=1) == result(disabled_passes=["test.pass"]) == 1
    pattern.remove_pass("test.pass")
    assert result() == 1


def test_pass_may_not_swap_inputs_or_outputs(x, add_pass):
    network = graft.Network({"a": x - x.graph.input("z", [2]), "b": -x})
    for side, swap in {
        "outputs": lambda given: graft.Network(dict(reversed(given.outputs.items()))),
        "inputs": lambda given: graft.Network(given.outputs, list(given.inputs.values())[::-1]),
    }.items():
        add_pass(swap)
        with pytest.raises(graft.Error, match=f"keep the {side} in the order"):
            network.compile()


def test_pass_runs_at_its_stage_and_may_compile(x, add_pass):
    seen = []

    def look(network):
        seen.append(titles(network))
        assert graft.evaluate(graft.Graph().constant(1.0) + 1) == 2

    network = graft.Network(graft.composite("test.minus")(lambda x: -x)(x))
    for stage in ("inlining", "folding"):
        add_pass(look, before=stage)
        network.compile()
    assert seen == [["test.minus"], ["Negate"]]


def test_pass_must_keep_the_interface(x, add_pass):
    add_pass(lambda network: graft.Network(network["x"].astype("int32")))
    with pytest.raises(graft.Error, match=r"'test\.pass'.*keep output 0 as float32"):
        graft.Network(-x).compile()
    add_pass(lambda network: 1)
    with pytest.raises(TypeError, match=r"graft\.Network"):
        graft.Network(-x).compile()
    with pytest.raises(graft.Error, match="registered already"):
        pattern.register_pass("inline_composites", print)


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (is_op("relu"), "no operator named 'relu'; did you mean 'Relu'"),
        (is_op("Exp")(is_op("LogSofmax")), "did you mean 'LogSoftmax'"),
        (is_op("Convol"), "expected 'Convolution' or"),
        (is_op("Softmax")(a).has_attr(axes=1), "attribute 'axes'; did you mean 'axis'"),
        (a.has_attr(stride=[1, 1]), "did you mean 'strides'"),
        (is_op("Pooling").has_attr(mode="max"), "is never 'max'; did you mean 'Max'"),
        (is_op("Softmax").has_attr(axis="1"), "'axis' is never '1'"),
    ],
)
def test_a_misspelt_name_is_an_error(x, wanted, message):
    network = graft.Network(x)
    for use in (
        lambda: match(wanted, x),
        lambda: pattern.find_matches(wanted, network),
        lambda: rewrite(network, Rule(wanted, print)),
        lambda: pattern.partition(network, wanted, "part"),
    ):
        with pytest.raises(graft.Error, match=message):
            use()


@pytest.mark.parametrize("title", ["ArgMin", "AvgPool", "ReduceMax", "GruRecurrence", "HardSwish"])
def test_a_title_is_known_before_any_node_has_it(x, title):
    assert match(is_op(title), x) is None


def test_a_pattern_may_be_older_than_its_operator(x):
    wanted = is_op("test.late").has_attr(factor=2)
    with pytest.raises(graft.Error, match="no operator named"):
        match(wanted, x)
    late = graft.composite("test.late")(lambda x, *, factor=1: x * factor)
    assert match(wanted, x) is None
    assert match(wanted, late(x, factor=2))


def test_titles_come_from_partition_and_from_the_graph(x):
    unchanged = pattern.partition(graft.Network(x), -a, "never made")
    assert pattern.find_matches(is_op("never made"), unchanged) == []
    fused = graft.Network(opr.exp(-x)).compile().optimized
    assert len(pattern.find_matches(is_op("Negate+Exp"), fused)) == 1
