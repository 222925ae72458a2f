// The graph that operators are added to.
//
//   auto graph = ComputingGraph::make();
//   auto x = opr::Host2DeviceCopy::make(*graph, host_x);
//   HostTensorND out;
//   auto func = graph->compile({make_callback_copy(x * x + 1, out)});
//   func->execute();
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>

#include "graft/graph/node.h"
#include "graft/graph/options.h"

namespace graft {

class Function;
class MemoryCharge;
class NodeTable;

/// Owns nodes, which are only ever added. One thread at a time may add to it.
class ComputingGraph : public std::enable_shared_from_this<ComputingGraph> {
 public:
  /// Receives an output after each run. It may be empty.
  using Callback = std::function<void(HostTensorND&)>;
  using OutputSpecItem = std::pair<SymbolVar, Callback>;
  using OutputSpec = std::vector<OutputSpecItem>;

  static std::shared_ptr<ComputingGraph> make();
  ComputingGraph();
  ~ComputingGraph();
  ComputingGraph(const ComputingGraph&) = delete;
  ComputingGraph& operator=(const ComputingGraph&) = delete;

  /// Adds a node after checking its inputs, or returns an identical pure node that is there.
  const OperatorNode& insert(std::shared_ptr<const Operator> op, const SymbolVarArray& inputs,
                             const OperatorNodeConfig& config = {});

  /// Every node that was ever added, by id.
  const std::deque<OperatorNode>& nodes() const { return nodes_; }
  size_t nr_vars() const { return nr_vars_; }
  /// Internal.
  const NodeTable& table() const { return *table_; }

  /// What the next `compile` uses.
  CompileOptions& options() { return options_; }
  /// A function that computes `outputs` and what they need. It does not depend on this graph.
  std::unique_ptr<Function> compile(const OutputSpec& outputs) const;

  /// While it lives, new nodes without a name of their own get `name`. An importer holds one for
  /// each node that it translates.
  class Origin {
   public:
    Origin(ComputingGraph& graph, std::string name);
    /// New nodes also take the place of `replaced` in the order of execution.
    Origin(ComputingGraph& graph, const OperatorNode& replaced);
    ~Origin() { graph_.origin_ = outer_; }
    Origin(const Origin&) = delete;
    Origin& operator=(const Origin&) = delete;

   private:
    friend class ComputingGraph;

    ComputingGraph& graph_;
    const Origin* outer_;
    std::string name_;
    std::optional<size_t> sequence_;
  };

 private:
  friend class Rewriter;

  // `original`, unless it is null, is a node of any graph that has the same operator.
  const OperatorNode& add(std::shared_ptr<const Operator> op, SymbolVarArray given,
                          const OperatorNodeConfig& config, const OperatorNode* original);
  void add_outputs(OperatorNode& node, std::span<Facts> facts, std::span<Facts> examples);

  std::deque<OperatorNode> nodes_;
  // No block outgrows its capacity, so the variables stay where they are.
  std::vector<std::vector<VarNode>> var_blocks_;
  size_t nr_vars_ = 0;
  std::unique_ptr<NodeTable> table_;
  const Origin* origin_ = nullptr;
  size_t next_sequence_ = 0;
  CompileOptions options_;
  // For the nodes that were added under a memory limit.
  std::shared_ptr<MemoryCharge> charge_;
};

}  // namespace graft
