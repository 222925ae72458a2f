// Turning a network into the nodes and edges of a picture.
//
//   viz::TerminalPlotter plotter;
//   viz::plot(network, plotter);
//   std::cout << plotter.render();
#pragma once

#include "graft/graph/network.h"
#include "graft/graph/subgraph.h"
#include "graft/viz/plotter.h"

namespace graft::viz {

/// The network that a parser is working through.
class Scope {
 public:
  virtual ~Scope() = default;

  /// For `VizNode::identity`. It depends only on the node's place in the network.
  virtual std::string identity(const OperatorNode& node) const = 0;
  /// True if the network hands out a result of `node`.
  virtual bool is_output(const OperatorNode& node) const = 0;
  /// Has `subgraph` drawn too, once however many nodes hold it, and gives its graph's name.
  virtual std::string draw(const Subgraph& subgraph, const std::string& name) = 0;
};

/// What a node adds to the picture.
struct Parsed {
  /// Nothing leaves the node out, and with it the edges that lead to it or from it.
  std::optional<VizNode> node;
  std::vector<VizEdge> edges;
};

/// Decides what a picture shows of each node.
class Parser {
 public:
  virtual ~Parser() = default;

  /// Called for each node, after those of its inputs.
  virtual Parsed parse(const OperatorNode& node, Scope& scope) const = 0;
  /// Called last, for each of the network's outputs. `identity` is free for its node.
  virtual Parsed parse_output(const NamedVar& output, const std::string& identity,
                              Scope& scope) const = 0;
};

/// Shows titles, names, types, subgraphs and the attributes that differ from their defaults.
class DefaultParser : public Parser {
 public:
  struct Options {
    /// Shows constants and parameters inside their readers, instead of as nodes.
    bool fold_weights = true;
  };

  DefaultParser() = default;
  explicit DefaultParser(Options options) : options_(options) {}

  Parsed parse(const OperatorNode& node, Scope& scope) const override;
  Parsed parse_output(const NamedVar& output, const std::string& identity,
                      Scope& scope) const override;

 private:
  Options options_;
};

/// Gives `plotter` a graph called `name` for `network`, and one for each of its subgraphs. A second
/// call adds another network to the same picture.
void plot(const Network& network, Plotter& plotter, const Parser& parser = DefaultParser(),
          const std::string& name = "main");

}  // namespace graft::viz
