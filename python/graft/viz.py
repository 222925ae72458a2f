"""Pictures of graphs. python/drawing.cc is the other half.

`draw` parses networks into `VizGraph`s, and a plotter renders those. Functions replace either step.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Literal

from . import _native
from ._definition import index_in
from ._errors import Error, UnsupportedError
from ._graph import Graph, Node, Var
from ._model import Model
from ._network import Network

__all__ = ["Picture", "VizEdge", "VizGraph", "VizNode", "draw", "label"]

_Kind = Literal[
    "opaque", "layer", "elementwise", "reduction", "movement", "input", "output", "weight"
]
_Style = Mapping[str, object]
_Drawable = Network | Model | Graph | Var

_FORMATS = ("txt", "dot", "svg", "png", "pdf", "h5")
_SECONDS = 300.0
# A notebook shows whatever ends a cell, so it must not wait long or fill the page.
_NOTEBOOK_SECONDS = 10.0
_NOTEBOOK_NODES = 500
_NOTEBOOK_LINES = 200


@dataclasses.dataclass
class VizEdge:
    """Output `output` of the node with the identity `start`, which `end` reads as its `role`."""

    start: str
    end: str
    label: str = ""
    role: str = ""
    output: int = 0


@dataclasses.dataclass
class VizNode:
    """A node of a picture, with the `edges` that lead to it. Its text is as the model had it.

    `identity` is unique in its graph, and not shown. `detail` is any lines of text. `heat`, from 0
    to 1, shades the node in place of its kind's colour.
    """

    identity: str
    type_name: str
    detail: str = ""
    name: str = ""
    kind: _Kind = "opaque"
    heat: float | None = None
    edges: list[VizEdge] = dataclasses.field(default_factory=list)
    _handle: object = dataclasses.field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def types(self) -> list[str]:
        """Those of its results, as "float32[batch, 3]"."""
        return [] if self._handle is None else _native.shown_facts(self)[0]

    @property
    def weights(self) -> dict[str, str]:
        """The shape or the value of each weight that is shown inside it, by its role."""
        return {} if self._handle is None else _native.shown_facts(self)[1]

    @property
    def subgraphs(self) -> list[str]:
        """The names of the graphs that it holds."""
        return [] if self._handle is None else _native.shown_facts(self)[2]

    @property
    def _kind_index(self) -> int:
        return index_in(typing.get_args(_Kind), self.kind, "a node's kind")


@dataclasses.dataclass
class VizGraph:
    """A network or one of its subgraphs."""

    name: str
    nodes: list[VizNode]

    @property
    def edges(self) -> list[VizEdge]:
        """Those of the nodes whose two ends are both there."""
        known = {node.identity for node in self.nodes}
        return [e for node in self.nodes for e in node.edges if e.start in known and e.end in known]


@dataclasses.dataclass(frozen=True, repr=False)
class Picture:
    """The bytes of a picture's file. It shows itself in a notebook, and `str` gives its text."""

    data: bytes
    # Such as "svg". Empty if a plotter of your own made it.
    format: str = ""

    def __str__(self) -> str:
        is_binary = self.format in ("png", "pdf", "h5")
        return repr(self) if is_binary else self.data.decode(errors="backslashreplace")

    def __repr__(self) -> str:
        return f"<graft.viz.Picture: {len(self.data)} bytes{self.format and ' of '}{self.format}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str | bytes]:
        if self.format == "svg":
            return {"image/svg+xml": str(self), "text/plain": repr(self)}
        if self.format == "png":
            return {"image/png": self.data, "text/plain": repr(self)}
        return {"text/plain": str(self)}


def label(text: str, limit: int = 60) -> str:
    """`text` with its control characters escaped. Past `limit` characters it loses its middle."""
    return _native.label(text, limit)


@contextlib.contextmanager
def _naming(shown: VizNode) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        name = shown.name and f" '{label(shown.name)}'"
        error.add_note(f"in the picture of {label(shown.type_name)}{name}")
        raise


def _network_of(subject: object) -> Network:
    if isinstance(subject, Network):
        return subject
    if isinstance(subject, Model):
        return subject.network
    if isinstance(subject, Var):
        return Network(subject)
    if isinstance(subject, Graph):
        whole = _native.whole_graph(subject)
        if whole is None:
            raise ValueError("expected a graph with nodes to draw, got an empty one")
        return whole
    raise TypeError(f"expected a Network, Model, Graph or Var, got {type(subject).__name__}")


def _parse(
    subjects: Mapping[str, object],
    parser: Callable[[Node, VizNode], VizNode | None] | None = None,
    weight_nodes: bool = False,
) -> list[VizGraph]:
    networks = [_network_of(subject) for subject in subjects.values()]
    graphs = []
    for name, nodes, edges in _native.parse_networks(list(subjects), networks, weight_nodes):
        inbound: dict[str, list[VizEdge]] = {}
        for edge in edges:
            inbound.setdefault(edge[1], []).append(VizEdge(*edge))
        graphs.append(VizGraph(name, []))
        for handle, node, identity, type_name, detail, node_name, kind in nodes:
            shown = VizNode(identity, type_name, detail, node_name, _handle=handle)
            shown.kind, shown.edges = typing.get_args(_Kind)[kind], inbound.get(identity, [])
            parsed: object = shown
            if parser is not None and node is not None:
                with _naming(shown):
                    parsed = parser(node, shown)
                    if not isinstance(parsed, VizNode | None):
                        got = type(parsed).__name__
                        raise TypeError(
                            f"expected the parser to return a VizNode or None, got {got}"
                        )
            if isinstance(parsed, VizNode):
                graphs[-1].nodes.append(parsed)
    return graphs


def _as_text(style: _Style | None) -> dict[str, str]:
    if not isinstance(style, Mapping | None):
        raise TypeError(f"expected a dict of Graphviz attributes, got {type(style).__name__}")
    return {name: str(value) for name, value in (style or {}).items()}


def _styles_of(
    graphs: list[VizGraph],
    common: Sequence[_Style | None] = (None, None, None),
    get_node_attr: Callable[[VizNode], _Style | None] | None = None,
) -> list[dict[str, str]]:
    """The attributes of the picture, of all nodes and of all edges, and then of each node."""
    styles = [_as_text(style) for style in common]
    for shown in (shown for graph in graphs for shown in graph.nodes):
        with _naming(shown):
            styles.append({} if get_node_attr is None else _as_text(get_node_attr(shown)))
    return styles


def _render(
    graphs: list[VizGraph],
    file_name: str | os.PathLike[str],
    styles: list[dict[str, str]],
    seconds: float = _SECONDS,
) -> Picture:
    suffix = PurePath(file_name).suffix[1:].lower()
    data = _native.render_graphs(graphs, file_name, styles, seconds)
    return Picture(data, {"gv": "dot", "hdf5": "h5"}.get(suffix, suffix))


def draw(
    subject: _Drawable | Mapping[str, _Drawable],
    path: str | os.PathLike[str] | None = None,
    *,
    parser: Callable[[Node, VizNode], VizNode | None] | None = None,
    plotter: str | Callable[[list[VizGraph]], str | bytes] | None = None,
    weight_nodes: bool = False,
    graph_attr: _Style | None = None,
    node_attr: _Style | None = None,
    edge_attr: _Style | None = None,
    get_node_attr: Callable[[VizNode], _Style | None] | None = None,
) -> Picture:
    """Draws a network, or a dict of them side by side, and writes the picture to `path` if given.

    parser: Gets each node and how it would be shown, and gives that, another `VizNode`, or None to
        leave it out.
    plotter: "txt", "dot", "svg", "png", "pdf", "h5" (for Netron), or a function that renders the
        graphs. By default it is the extension of `path`. Without a path it is "svg", or "txt" where
        Graphviz is absent.
    weight_nodes: Draws weights as nodes, instead of inside their readers.
    graph_attr, node_attr, edge_attr: Graphviz's attributes, such as {"rankdir": "LR"}.
    get_node_attr: The same for one node. They win over `node_attr`.
    """
    subjects = subject if isinstance(subject, Mapping) else {"main": subject}
    graphs = _parse(subjects, parser, weight_nodes)
    styles = _styles_of(graphs, (graph_attr, node_attr, edge_attr), get_node_attr)
    if callable(plotter):
        data = plotter(graphs)
        if not isinstance(data, str | bytes):
            raise TypeError(
                f"expected the plotter to return str or bytes, got {type(data).__name__}"
            )
        picture = Picture(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
    elif plotter is not None:
        index_in(_FORMATS, plotter, "the plotter")
        picture = _render(graphs, f"picture.{plotter}", styles)
    elif path is not None:
        picture = _render(graphs, path, styles)
    else:
        try:
            picture = _render(graphs, "picture.svg", styles)
        except UnsupportedError:
            picture = _render(graphs, "picture.txt", styles)
    if path is not None:
        _native.write_picture(path, picture.data)
    return picture


def _notebook_bundle(subject: object) -> dict[str, str]:
    """SVG where Graphviz is at hand and quick, and otherwise the top of the terminal's tree."""
    if isinstance(subject, Graph) and _native.whole_graph(subject) is None:
        return {"text/plain": repr(subject)}
    graphs = _parse({"main": subject})
    styles = _styles_of(graphs)
    if sum(len(graph.nodes) for graph in graphs) <= _NOTEBOOK_NODES:
        with contextlib.suppress(Error):
            svg = _render(graphs, "picture.svg", styles, _NOTEBOOK_SECONDS)
            return {"image/svg+xml": str(svg), "text/plain": repr(subject)}
    lines = str(_render(graphs, "picture.txt", styles)).splitlines()
    if len(lines) > _NOTEBOOK_LINES:
        lines[_NOTEBOOK_LINES:] = [f"… and {len(lines) - _NOTEBOOK_LINES} more: see graft.draw"]
    return {"text/plain": "\n".join(lines)}
