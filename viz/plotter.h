// What a picture is made of, and the base of the plotters that render it.
//
// A plotter of your own derives from `Plotter`, reads `graphs()` and passes all text through
// `label`. docs/visualizing.md shows one.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graft/dnn/text.h"
#include "graft/graph/tensor.h"

namespace graft::viz {

/// A tensor's type, with its sizes as text.
struct VizType {
  DType dtype = DType::Float32;
  /// Such as "3", "batch" or "?". A lone "..." is an unknown rank.
  std::vector<std::string> sizes;

  /// As "float32[batch, 3]".
  std::string to_string() const;
};

/// A constant or a parameter, shown inside the node that reads it.
struct VizWeight {
  /// What the node calls it, such as "filter".
  std::string role;
  std::string name;
  /// Its shape, or its elements if they are few.
  std::string summary;
  HostTensorND value;
};

/// One box of a picture.
struct VizNode {
  enum class Kind : uint8_t {
    Opaque,
    /// An opaque operator with a weight of rank 2 or more, such as a convolution.
    Layer,
    Elementwise,
    Reduction,
    Movement,
    Input,
    Output,
    Weight,
  };

  /// Unique in its graph. Edges refer to it, and pictures do not show it.
  std::string identity;
  std::string type_name;
  /// Any lines of text. The default parser gives "attribute=value" on each.
  std::string detail;

  /// The name that it had in its source. May be empty.
  std::string name;
  Kind kind = Kind::Opaque;
  /// The types of its results.
  std::vector<VizType> types;
  std::vector<VizWeight> weights;
  /// The names of the graphs that it holds.
  std::vector<std::string> subgraphs;
  /// Shades the node, from 0 (cold) to 1 (hot), in place of its kind's colour.
  std::optional<double> heat;

  /// The lines of `detail` that are not empty.
  std::vector<std::string_view> detail_lines() const;
};

/// A tensor that the node `start` makes and the node `end` reads.
struct VizEdge {
  std::string start;
  std::string end;

  std::string label;
  /// What `end` calls it, such as "x".
  std::string role;
  /// Which result of `start` it is.
  size_t output = 0;
};

/// The nodes and edges of one network or subgraph.
class VizGraph {
 public:
  explicit VizGraph(std::string name);

  /// Throws if the identity is taken.
  void node(VizNode node);
  /// Throws unless both ends are there.
  void edge(VizEdge edge);

  const std::string& name() const { return name_; }
  const std::vector<VizNode>& nodes() const { return nodes_; }
  const std::vector<VizEdge>& edges() const { return edges_; }

  bool contains(const std::string& identity) const;
  /// A node's place in `nodes()`. Throws if there is none.
  size_t place_of(const std::string& identity) const;
  /// For each of `nodes()`, the edges that end at it, in the order of their adding.
  std::vector<std::vector<const VizEdge*>> inbound_edges() const;

 private:
  std::string name_;
  std::vector<VizNode> nodes_;
  std::vector<VizEdge> edges_;
  std::unordered_map<std::string, size_t> places_;
};

namespace detail {

/// Names that differ from one another.
class UniqueNames {
 public:
  /// `wanted`, followed by "#2" or a higher number if it has been handed out.
  std::string take(const std::string& wanted);

 private:
  std::unordered_map<std::string, size_t> counts_;
};

}  // namespace detail

/// Holds graphs, and renders all of them as one picture.
class Plotter {
 public:
  Plotter();
  virtual ~Plotter();

  /// An empty graph that lives as long as the plotter. A name that is taken gets a number.
  VizGraph& create_graph(const std::string& name);
  const std::deque<VizGraph>& graphs() const { return graphs_; }

  /// The picture, as the bytes of its file.
  virtual std::string render() const = 0;

 private:
  std::deque<VizGraph> graphs_;
  detail::UniqueNames names_;
};

/// `text` as `printable` gives it. If it has more than `limit` characters, "…" replaces its middle.
std::string label(std::string_view text, size_t limit = 60);

}  // namespace graft::viz
