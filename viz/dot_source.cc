#include "graft/viz/dot_source.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/text.h"

namespace graft::viz {
namespace {

using Kind = VizNode::Kind;

constexpr size_t most_rows = 12;
constexpr size_t row_width = 44;
constexpr const char* font = "Helvetica";

struct Colours {
  std::string fill;
  std::string border;
};

Colours colours_of(Kind kind) {
  switch (kind) {
    case Kind::Layer:
      return {"#d6e6fb", "#4a7fc1"};
    case Kind::Elementwise:
      return {"#fdeccb", "#cf9a36"};
    case Kind::Reduction:
      return {"#fadbdd", "#c8626b"};
    case Kind::Movement:
      return {"#e9e2f6", "#8d76bd"};
    case Kind::Input:
    case Kind::Output:
      return {"#e8ebef", "#4b5563"};
    case Kind::Weight:
      return {"#ffffff", "#9ca3af"};
    case Kind::Opaque:
      break;
  }
  return {"#d9f0dd", "#55a067"};
}

// From white to an orange that black text is still legible on.
Colours colours_of(double heat) {
  constexpr std::string_view hex = "0123456789abcdef";
  const double share = std::isnan(heat) ? 0 : std::clamp(heat, 0.0, 1.0);
  std::string fill = "#";
  for (const int hottest : {0xf9, 0x7b, 0x4f}) {
    const auto level = static_cast<size_t>(std::lround(255 + (hottest - 255) * share));
    fill += {hex[level / 16], hex[level % 16]};
  }
  return {fill, "#8a8f98"};
}

// Graphviz reads backslash sequences and entities in labels, quoted or not.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (c == '\\') {
      result += "\\\\";
    } else if (special.find(c) != std::string_view::npos) {
      result += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : "\\\"";
    } else {
      result += c;
    }
  }
  return result;
}

std::string markup(std::string_view text) { return escaped(label(text), "&<>"); }

std::string dot_string(std::string_view text, bool is_label = false) {
  std::string result = "\"";
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    if (start > 0) result += "\\n";
    result += escaped(printable(text.substr(start, end - start)), is_label ? "\"&" : "\"");
    start = end + 1;
  }
  return result + '"';
}

// Attributes whose values are in DOT's syntax already.
class Style {
 public:
  Style(std::initializer_list<GraphvizAttributes::value_type> attributes) { set(attributes); }

  Style& set(const GraphvizAttributes& attributes) {
    for (const auto& [name, value] : attributes) {
      values_[name] = dot_string(value, name.ends_with("label"));
    }
    return *this;
  }
  void set_markup_label(const std::string& content) { values_["label"] = cat('<', content, '>'); }
  // Leaves these to the defaults for all nodes or edges.
  Style& drop(const GraphvizAttributes& attributes) {
    for (const auto& [name, value] : attributes) values_.erase(name);
    return *this;
  }

  std::string to_string() const {
    std::string text;
    for (const auto& [name, value] : values_) {
      text += cat(text.empty() ? "" : ", ", dot_string(name), '=', value);
    }
    return cat('[', text, "];\n");
  }

 private:
  std::map<std::string, std::string> values_;
};

std::string row(const std::string& content, std::string_view align = "center") {
  return cat("<tr><td align=\"", align, "\">", content, "</td></tr>");
}

// Graphviz refuses an element that has no text.
std::string bold(const std::string& text) { return cat("<b>", text.empty() ? " " : text, "</b>"); }
std::string small(const std::string& text) {
  return cat("<font point-size=\"9\">", text.empty() ? " " : text, "</font>");
}

// Short entries share a row, which keeps a deep network's picture from growing very tall.
std::string small_rows(const std::vector<std::string>& entries) {
  std::vector<std::string> lines;
  for (const std::string& entry : entries) {
    if (!lines.empty() && lines.back().size() + entry.size() <= row_width) {
      lines.back() += "   " + entry;
    } else {
      lines.push_back(entry);
    }
  }
  if (lines.size() > most_rows) {
    lines[most_rows - 1] = cat("and ", lines.size() - most_rows + 1, " more");
    lines.resize(most_rows);
  }
  std::string rows;
  for (const std::string& line : lines) rows += row(small(line), "left");
  return rows;
}

std::string node_label(const VizNode& node) {
  const bool is_port =
      (node.kind == Kind::Input || node.kind == Kind::Output) && !node.name.empty();
  std::string rows = row(bold(markup(is_port ? node.name : node.type_name)));
  if (is_port) {
    const std::string type = node.types.empty() ? "" : cat(", ", node.types[0].dtype);
    rows += row(small(markup(node.type_name) + type));
  } else if (!node.name.empty()) {
    rows += row(small(markup(node.name)));
  }
  std::vector<std::string> weights;
  weights.reserve(node.weights.size());
  for (const VizWeight& weight : node.weights) {
    weights.push_back(cat("<i>", markup(weight.role), " </i>", markup(weight.summary)));
  }
  std::vector<std::string> details;
  for (const std::string_view line : node.detail_lines()) details.push_back(markup(line));
  if (!weights.empty() || !details.empty()) rows += "<hr/>";
  return cat("<table border=\"0\" cellspacing=\"1\" cellpadding=\"1\">", rows, small_rows(weights),
             small_rows(details), "</table>");
}

class Writer {
 public:
  Writer(const std::deque<VizGraph>& graphs, const GraphvizOptions& options)
      : graphs_(graphs), options_(options) {}

  std::string write() {
    text_ = "digraph {\n";
    write_defaults();
    for (size_t g = 0; g < graphs_.size(); ++g) {
      if (!graphs_[g].nodes().empty()) places_.emplace(graphs_[g].name(), g);
    }
    for (size_t g = 0; g < graphs_.size(); ++g) write_graph(g);
    for (size_t g = 0; g < graphs_.size(); ++g) write_links(g);
    return text_ + "}\n";
  }

 private:
  static std::string id(size_t graph, size_t node) { return cat('g', graph, 'n', node); }

  void write_defaults() {
    Style graph{{"fontname", font}, {"fontsize", "12"}, {"ranksep", "0.25"},
                {"nodesep", "0.3"}, {"pad", "0.2"},     {"compound", "true"}};
    Style node{{"fontname", font},          {"fontsize", "12"},      {"shape", "box"},
               {"style", "rounded,filled"}, {"margin", "0.1,0.04"},  {"height", "0.3"},
               {"penwidth", "1.2"},         {"fontcolor", "#111827"}};
    Style edge{{"fontname", font},
               {"fontsize", "9"},
               {"fontcolor", "#4b5563"},
               {"color", "#6b7280"},
               {"arrowsize", "0.6"}};
    text_ += cat("  graph ", graph.set(options_.graph_attr), "  node ",
                 node.set(options_.node_attr), "  edge ", edge.set(options_.edge_attr));
  }

  void write_graph(size_t g) {
    const VizGraph& graph = graphs_[g];
    const bool is_framed = graphs_.size() > 1;
    if (is_framed) {
      Style frame{{"style", "rounded,dashed"}, {"color", "#9ca3af"}, {"labeljust", "l"}};
      frame.set_markup_label(bold(markup(graph.name())));
      text_ += cat("  subgraph cluster_", g, " {\n  graph ", frame);
    }
    for (size_t n = 0; n < graph.nodes().size(); ++n) {
      text_ += cat("  ", id(g, n), ' ', node_style(graph.nodes()[n]));
    }
    for (const VizEdge& edge : graph.edges()) {
      const size_t start = graph.place_of(edge.start);
      const bool has_several = graph.nodes()[start].types.size() > 1;
      Style style{};
      if (has_several || !edge.label.empty()) {
        style.set_markup_label(
            cat("  ", has_several ? cat(edge.output, ": ") : "", markup(edge.label), ' '));
      }
      text_ += cat("  ", id(g, start), " -> ", id(g, graph.place_of(edge.end)), ' ',
                   style.drop(options_.edge_attr));
    }
    if (is_framed) text_ += "  }\n";
  }

  Style node_style(const VizNode& node) const {
    const Colours colours = node.heat ? colours_of(*node.heat) : colours_of(node.kind);
    Style style{{"fillcolor", colours.fill}, {"color", colours.border}};
    if (!node.subgraphs.empty()) style.set({{"peripheries", "2"}});
    style.set_markup_label(node_label(node));
    style.drop(options_.node_attr);
    if (options_.get_node_attr) style.set(options_.get_node_attr(node));
    return style;
  }

  // From each node to the frames of the graphs that it holds.
  void write_links(size_t g) {
    const std::vector<VizNode>& nodes = graphs_[g].nodes();
    for (size_t n = 0; n < nodes.size(); ++n) {
      for (const std::string& name : nodes[n].subgraphs) {
        const auto held = places_.find(name);
        if (held == places_.end()) continue;
        const Style style{
            {"style", "dashed"}, {"arrowhead", "none"}, {"lhead", cat("cluster_", held->second)}};
        text_ += cat("  ", id(g, n), " -> ", id(held->second, 0), ' ', style);
      }
    }
  }

  const std::deque<VizGraph>& graphs_;
  const GraphvizOptions& options_;
  std::unordered_map<std::string, size_t> places_;
  std::string text_;
};

}  // namespace

std::string dot_source(const std::deque<VizGraph>& graphs, const GraphvizOptions& options) {
  return Writer(graphs, options).write();
}

}  // namespace graft::viz
