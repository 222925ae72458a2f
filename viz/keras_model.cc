#include "graft/viz/keras_model.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "graft/dnn/text.h"

namespace graft::viz {
namespace {

using Json = nlohmann::json;
using Kind = VizNode::Kind;

constexpr size_t longest_text = 1000;

// Netron gives these a meaning of their own, or hides them.
constexpr std::array special_classes = {"Model",         "Functional", "Sequential",
                                        "__Function__",  "InputLayer", "Wrapper",
                                        "Bidirectional", "TFOpLambda", "TimeDistributed"};
constexpr std::array special_keys = {"name",   "activation",        "dtype",    "trainable",
                                     "layers", "batch_input_shape", "__proto__"};

template <class Words>
std::string avoiding(const Words& special, const std::string& word) {
  return word.empty() || std::ranges::count(special, word) > 0 ? word + '_' : word;
}

// A slash would start a subgroup, so a division slash stands in for it.
std::string link_name(const std::string& text) {
  std::string name;
  for (const char c : text) name += c == '/' ? "∕" : std::string(1, c);
  return avoiding(std::array{"."}, name);
}

Json connection(const std::string& layer, size_t output) { return Json::array({layer, 0, output}); }

// Netron would put quotes around a number or a list that came as a string.
Json value_of(std::string_view value) {
  const std::string text = label(value, longest_text);
  const Json parsed = Json::parse(text, nullptr, false);
  const bool has_strings = text.find_first_of("{\"") != std::string::npos;
  return parsed.is_discarded() || parsed.is_null() || has_strings ? Json(text) : parsed;
}

Json sizes_of(const VizType& type) {
  Json sizes = Json::array();
  for (const std::string& size : type.sizes) sizes.push_back(value_of(size));
  return sizes;
}

// A line "key=value" becomes that entry, and any other an entry "detail".
Json config_of(const VizNode& node, const std::string& name) {
  Json config = {{"name", name}};
  detail::UniqueNames keys;
  const auto add = [&](std::string_view key, std::string_view value) {
    config[keys.take(avoiding(special_keys, label(key)))] = value_of(value);
  };
  for (const std::string_view line : node.detail_lines()) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) {
      add("detail", line);
    } else {
      add(line.substr(0, equals), line.substr(equals + 1));
    }
  }
  const auto add_text = [&](const std::string& key, std::string_view text) {
    config[keys.take(key)] = label(text, longest_text);
  };
  for (const VizType& type : node.types) add_text("result", type.to_string());
  for (const std::string& graph : node.subgraphs) add_text("subgraph", graph);
  if (!node.name.empty() && node.name != name) add_text("source_name", node.name);
  return config;
}

class Builder {
 public:
  void add(const VizGraph& graph, const std::string& prefix) {
    const std::vector<VizNode>& nodes = graph.nodes();
    std::vector<std::string> names(nodes.size());
    // Inputs and outputs are labelled with their names, so they choose first.
    for (const bool ports : {true, false}) {
      for (size_t n = 0; n < nodes.size(); ++n) {
        if (is_port(nodes[n]) == ports) names[n] = name_for(nodes[n], prefix);
      }
    }
    const auto inbound = graph.inbound_edges();
    for (size_t n = 0; n < nodes.size(); ++n) {
      Json inputs = Json::array();
      for (const VizEdge* edge : inbound[n]) {
        inputs.push_back(connection(names[graph.place_of(edge->start)], edge->output));
        inputs.back().push_back(Json::object());
      }
      add_layer(nodes[n], names[n], inputs);
      add_weights(nodes[n], names[n]);
    }
  }

  KerasModel finish(const std::string& name) {
    const Json config = {{"name", label(name)},
                         {"layers", std::move(layers_)},
                         {"input_layers", std::move(inputs_)},
                         {"output_layers", std::move(outputs_)}};
    model_.config = Json{{"class_name", "Model"}, {"config", config}}.dump(-1, ' ', true);
    return std::move(model_);
  }

 private:
  static bool is_port(const VizNode& node) {
    return node.kind == Kind::Input || node.kind == Kind::Output;
  }

  std::string name_for(const VizNode& node, const std::string& prefix) {
    const std::string name =
        avoiding(std::array{""}, prefix + label(node.name.empty() ? node.type_name : node.name));
    // Netron finds a layer's weights in the group of its name.
    return names_.take(node.weights.empty() ? name : link_name(name));
  }

  void add_layer(const VizNode& node, const std::string& name, const Json& inputs) {
    Json layer = {{"name", name},
                  {"class_name", avoiding(special_classes, label(node.type_name))},
                  {"config", config_of(node, name)},
                  // One list of all inputs: a flat one would mean several uses of the layer.
                  {"inbound_nodes", inputs.empty() ? Json::array() : Json::array({inputs})}};
    if (node.kind == Kind::Input && inputs.empty() && node.types.size() == 1) {
      layer["class_name"] = "InputLayer";
      layer["config"]["dtype"] = cat(node.types[0].dtype);
      layer["config"]["batch_input_shape"] = sizes_of(node.types[0]);
      inputs_.push_back(connection(name, 0));
    }
    if (node.kind == Kind::Output) outputs_.push_back(connection(name, 0));
    layers_.push_back(std::move(layer));
  }

  void add_weights(const VizNode& node, const std::string& name) {
    if (node.weights.empty()) return;
    KerasModel::Layer& layer = model_.layers.emplace_back(name);
    detail::UniqueNames links;
    for (const VizWeight& weight : node.weights) {
      // Netron labels a weight with what comes before the colon.
      const std::string link = link_name(cat(label(weight.role), ':', label(weight.name)));
      layer.weights.emplace_back(links.take(link), weight.value);
    }
  }

  KerasModel model_;
  detail::UniqueNames names_;
  Json layers_ = Json::array();
  Json inputs_ = Json::array();
  Json outputs_ = Json::array();
};

}  // namespace

KerasModel keras_model(const std::deque<VizGraph>& graphs) {
  Builder builder;
  for (const VizGraph& graph : graphs) {
    builder.add(graph, &graph == &graphs.front() ? "" : label(graph.name()) + ": ");
  }
  return builder.finish(graphs.empty() ? "" : graphs.front().name());
}

}  // namespace graft::viz
