// Pictures through Graphviz.
#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "graft/viz/plotter.h"

namespace graft::viz {

/// Graphviz's own names and values, such as {"rankdir", "LR"}. Values are text, never markup.
using GraphvizAttributes = std::map<std::string, std::string>;

/// The format and the style of a picture.
struct GraphvizOptions {
  enum class Format : uint8_t { Dot, Svg, Png, Pdf };

  /// All but `Dot` run Graphviz's `dot`.
  Format format = Format::Dot;
  /// For the picture, for every node and for every edge. They win over the default style.
  GraphvizAttributes graph_attr;
  GraphvizAttributes node_attr;
  GraphvizAttributes edge_attr;
  /// For one node. They win over `node_attr`.
  std::function<GraphvizAttributes(const VizNode&)> get_node_attr;

  /// The path of `dot`. If empty: the variable GRAFT_DOT, the one in the environment that graft was
  /// built in, or the one on the PATH.
  std::string program;
  /// A layout of many thousands of nodes can take hours, so `dot` is stopped after this long.
  std::chrono::duration<double> time_limit = std::chrono::minutes(5);
  /// Gets each line that a successful `dot` printed.
  std::function<void(const std::string&)> warn;
};

/// Colours nodes by kind or by heat, and frames each graph if there are several. `render` throws
/// `UnsupportedError` if it needs `dot` and there is none.
class GraphvizPlotter : public Plotter {
 public:
  explicit GraphvizPlotter(GraphvizOptions options = {});

  std::string render() const override;

 private:
  GraphvizOptions options_;
};

}  // namespace graft::viz
