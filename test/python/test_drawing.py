"""Pictures, with parsers and plotters in Python."""

from xml.etree import ElementTree

import graft
import numpy as np
import pytest
from graft.viz import VizEdge, VizNode

MARKUP = '<b>"&\x1b'


@pytest.fixture
def network():
    graph = graft.Graph()
    x = graph.input("x", ("batch", 2))
    product = x @ graph.constant(np.ones((2, 3), np.float32), "w")
    halve = graft.operator("test.halve", relation=lambda x: x)(lambda x, *, by=2: x / by)
    return graft.Network({"y": halve(product, by=4, name=MARKUP)})


@pytest.fixture
def no_graphviz(monkeypatch, tmp_path):
    monkeypatch.setenv("GRAFT_DOT", str(tmp_path / "absent"))


def texts_of(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def graphs_of(subject, **options):
    seen = []
    graft.draw(subject, plotter=lambda graphs: seen.extend(graphs) or "", **options)
    return seen


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("txt", "● Output 'y'".encode()), ("dot", b"digraph"), ("PNG", b"\x89PNG"), ("svg", b"<?xml")],
)
def test_writes_the_format_of_the_extension(network, tmp_path, suffix, start):
    picture = graft.draw(network, tmp_path / f"é a.{suffix}")
    assert picture.format == suffix.lower()
    assert (tmp_path / f"é a.{suffix}").read_bytes() == picture.data
    assert picture.data.startswith(start)


def test_plotter_gets_nodes_and_edges(network):
    (graph,) = graphs_of(network)
    x, product, halve, y = graph.nodes
    assert [node.kind for node in graph.nodes] == ["input", "layer", "opaque", "output"]
    assert (halve.type_name, halve.name, halve.detail) == ("test.halve", MARKUP, "by=4\n")
    assert (halve.types, list(product.weights.values())) == (["float32[batch, 3]"], ["2×3"])  # noqa: RUF001
    chain = [(x, product), (product, halve), (halve, y)]
    assert [(e.start, e.end) for e in graph.edges] == [(a.identity, b.identity) for a, b in chain]
    assert "weight" in [node.kind for node in graphs_of(network, weight_nodes=True)[0].nodes]


def test_draws_models_graphs_variables_and_several(network):
    subjects = {"m": network.compile(), "g": network.graph, "v": network["x"]}
    sizes = [(graph.name, len(graph.nodes)) for graph in graphs_of(subjects)]
    assert sizes == [("m", 4), ("g", 4), ("v", 2)]


def test_parser_changes_replaces_and_drops(network):
    def parser(node, shown):
        if node.operator == "test.halve":
            return VizNode(shown.identity, "Mine", edges=[VizEdge("0", shown.identity, "short")])
        shown.detail = f"outputs={len(node.outputs)}"
        return None if node.inputs else shown

    texts = [text.strip() for text in texts_of(graft.draw(network, parser=parser).data)]
    assert {"Mine", "outputs=1", "short"} <= set(texts)
    assert len(graphs_of(network, parser=parser)[0].nodes) == 3


def test_node_attributes_win_over_common_ones(network):
    def gold(shown):
        return {"fillcolor": "gold", "penwidth": 3} if shown.name == MARKUP else None

    svg = graft.draw(network, node_attr={"fillcolor": "pink"}, get_node_attr=gold).data
    fills = {
        "test.halve" in "".join(group.itertext()): group.find(".//{*}path").get("fill")
        for group in ElementTree.fromstring(svg).findall(".//{*}g[@class='node']")
    }
    assert fills == {True: "gold", False: "pink"}


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"parser": lambda node, shown: 1}, TypeError, "VizNode or None, got int"),
        ({"parser": lambda node, shown: VizNode("one", "T")}, graft.Error, "'one' twice"),
        (
            {"parser": lambda node, shown: VizNode(shown.identity, "T", kind="x")},
            ValueError,
            "kind",
        ),
        ({"plotter": lambda graphs: None}, TypeError, "str or bytes, got NoneType"),
        ({"plotter": "gif"}, ValueError, "one of txt"),
        ({"get_node_attr": lambda shown: "red"}, TypeError, "dict of Graphviz attributes"),
    ],
)
def test_failure_leaves_the_old_file(network, tmp_path, options, error, words):
    path = tmp_path / "old.dot"
    path.write_text("old")
    with pytest.raises(error, match=words):
        graft.draw(network, path, **options)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_shows_itself_in_a_notebook(network):
    for subject in (network, network.graph, network.compile(), graft.draw(network)):
        bundle = subject._repr_mimebundle_(include=None, exclude=None)
        assert {"test.halve", '<b>"&\\x1b'} <= set(texts_of(bundle["image/svg+xml"]))
    assert list(graft.Graph()._repr_mimebundle_()) == ["text/plain"]


def test_falls_back_to_text_without_graphviz(network, no_graphviz, tmp_path):
    for subject in (network, graft.draw(network)):
        assert subject._repr_mimebundle_().keys() == {"text/plain"}
        assert subject._repr_mimebundle_()["text/plain"].startswith("● Output 'y'")
    with pytest.raises(graft.UnsupportedError, match="install"):
        graft.draw(network, tmp_path / "asked.svg")


def test_notebook_shows_the_top_of_a_large_graph():
    y = graft.Graph().input("x", (1,))
    for _ in range(600):
        y = -y
    lines = graft.Network(y)._repr_mimebundle_()["text/plain"].splitlines()
    assert (len(lines), lines[-1]) == (201, "… and 402 more: see graft.draw")
