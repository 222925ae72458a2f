// The default parser and the built-in plotters. python/graft/viz.py calls its users' functions
// between the two.
#include "graft/model/drawing.h"

#include "graft/python/bindings.h"
#include "graft/python/conversions.h"
#include "graft/serialization/file.h"

namespace graft::python {
namespace {

constexpr const char* shown_node_class = "viz.VizNode";

// Remembers the node behind each that it shows. `plot` fills its graphs in the order of their
// making.
class TracingParser final : public viz::DefaultParser {
 public:
  using DefaultParser::DefaultParser;

  viz::Parsed parse(const OperatorNode& node, viz::Scope& scope) const override {
    viz::Parsed parsed = DefaultParser::parse(node, scope);
    if (parsed.node) origins_.push_back(&node);
    return parsed;
  }
  viz::Parsed parse_output(const NamedVar& output, const std::string& identity,
                           viz::Scope& scope) const override {
    viz::Parsed parsed = DefaultParser::parse_output(output, identity, scope);
    if (parsed.node) origins_.push_back(nullptr);
    return parsed;
  }

  /// In the order of the plotter's graphs and their nodes. Null for an output.
  const std::vector<const OperatorNode*>& origins() const { return origins_; }

 private:
  mutable std::vector<const OperatorNode*> origins_;
};

nb::tuple from_shown_node(const viz::VizNode& shown, const OperatorNode* origin) {
  return nb::make_tuple(make_handle(shown_node_class, std::make_shared<viz::VizNode>(shown)),
                        to_python(origin), shown.identity, shown.type_name, shown.detail,
                        shown.name, static_cast<int>(shown.kind));
}

nb::tuple shown_facts(nb::handle object) {
  const auto shown = unwrap<viz::VizNode>(object, shown_node_class);
  std::vector<std::string> types(shown->types.size());
  std::ranges::transform(shown->types, types.begin(), &viz::VizType::to_string);
  std::map<std::string, std::string> weights;
  for (const viz::VizWeight& weight : shown->weights) weights[weight.role] = weight.summary;
  return nb::make_tuple(types, weights, shown->subgraphs);
}

// The network whose outputs are those of the nodes that nothing reads.
std::optional<Network> whole_graph(const std::shared_ptr<ComputingGraph>& graph) {
  std::vector<bool> is_read(graph->nodes().size());
  for (const OperatorNode& node : graph->nodes()) {
    for (const SymbolVar input : node.inputs()) is_read[input.owner().id()] = true;
  }
  SymbolVarArray ends;
  for (const OperatorNode& node : graph->nodes()) {
    if (!is_read[node.id()]) ends.insert(ends.end(), node.outputs().begin(), node.outputs().end());
  }
  return ends.empty() ? std::nullopt : std::optional(Network::of(ends));
}

nb::list parse_networks(const std::vector<std::string>& names, const std::vector<Network>& networks,
                        bool weight_nodes) {
  const TracingParser parser({.fold_weights = !weight_nodes});
  viz::GraphvizPlotter holder;
  for (size_t i = 0; i < names.size(); ++i) viz::plot(networks.at(i), holder, parser, names[i]);
  nb::list graphs;
  size_t place = 0;
  for (const viz::VizGraph& graph : holder.graphs()) {
    nb::list nodes;
    for (const viz::VizNode& shown : graph.nodes()) {
      nodes.append(from_shown_node(shown, parser.origins().at(place++)));
    }
    nb::list edges;
    for (const viz::VizEdge& edge : graph.edges()) {
      edges.append(nb::make_tuple(edge.start, edge.end, edge.label, edge.role, edge.output));
    }
    graphs.append(nb::make_tuple(graph.name(), nodes, edges));
  }
  return graphs;
}

std::string text_field(nb::handle object, const char* name) {
  return from_python<std::string>(object.attr(name));
}

// The handle has what Python cannot change, such as the weights.
viz::VizNode to_shown_node(nb::handle object) {
  viz::VizNode shown;
  if (!object.attr("_handle").is_none()) shown = *unwrap<viz::VizNode>(object, shown_node_class);
  shown.identity = text_field(object, "identity");
  shown.type_name = text_field(object, "type_name");
  shown.detail = text_field(object, "detail");
  shown.name = text_field(object, "name");
  shown.kind = static_cast<viz::VizNode::Kind>(from_python<int>(object.attr("_kind_index")));
  shown.heat = from_python<std::optional<double>>(object.attr("heat"));
  return shown;
}

// `styles` has the attributes of the picture, of all nodes and of all edges, and then of each node.
nb::bytes render_graphs(nb::handle graphs, const std::filesystem::path& name,
                        const std::vector<viz::GraphvizAttributes>& styles, double seconds) {
  std::unordered_map<const viz::VizNode*, size_t> places;
  const std::unique_ptr<viz::Plotter> plotter = plotter_for(
      name,
      {.graph_attr = styles.at(0),
       .node_attr = styles.at(1),
       .edge_attr = styles.at(2),
       .get_node_attr = [&](const viz::VizNode& node) { return styles.at(3 + places.at(&node)); },
       .time_limit = std::chrono::duration<double>(seconds),
       .warn = [](const std::string& line) { warn(line); }});
  for (const nb::handle given : items_of(graphs)) {
    viz::VizGraph& graph = plotter->create_graph(text_field(given, "name"));
    for (const nb::handle node : items_of(given.attr("nodes"))) graph.node(to_shown_node(node));
    for (const nb::handle edge : items_of(given.attr("edges"))) {
      graph.edge({text_field(edge, "start"), text_field(edge, "end"), text_field(edge, "label"),
                  text_field(edge, "role"), from_python<size_t>(edge.attr("output"))});
    }
    for (const viz::VizNode& node : graph.nodes()) places.emplace(&node, places.size());
  }
  std::string bytes;
  {
    const WithoutGil released;
    bytes = plotter->render();
  }
  return nb::bytes(bytes.data(), bytes.size());
}

void write_picture(const std::filesystem::path& path, const nb::bytes& bytes) {
  const std::string_view content(bytes.c_str(), bytes.size());
  const WithoutGil released;
  const auto file = serialization::OutputFile::make_fs(path);
  file->write(content);
  file->commit();
}

}  // namespace

void bind_drawing(Module& module) {
  module.def("whole_graph", whole_graph);
  module.def("parse_networks", parse_networks);
  module.def("shown_facts", shown_facts);
  module.def("render_graphs", render_graphs);
  module.def("write_picture", write_picture);
  module.def("label",
             [](const std::string& text, size_t limit) { return viz::label(text, limit); });
}

}  // namespace graft::python
