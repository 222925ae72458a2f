// Branches and loops over values of any kind.
#pragma once

#include <unordered_map>

#include "graft/graph/network.h"
#include "graft/graph/subgraph.h"
#include "graft/serialization/onnx/value.h"

namespace graft::serialization::onnx {

struct Call;

/// The graph of a branch or a loop while it is built. What it uses from outside becomes an input.
class Body {
 public:
  /// `outer` is null directly in the model's graph.
  explicit Body(Body* outer) : outer_(outer) {}

  ComputingGraph& graph() const { return *network_.graph; }
  SymbolVar add_input(const TensorType& type);
  /// A variable of this graph or of any around it, as one of this graph.
  SymbolVar local(SymbolVar var);
  /// The variables of the graph directly around it that it has used.
  const SymbolVarArray& captured() const { return captured_; }

  /// Its inputs are those from `add_input`, and then one for each of `captures`.
  Subgraph finish(const SymbolVarArray& captures, const SymbolVarArray& outputs);

 private:
  SymbolVar capture(SymbolVar outside);

  Body* outer_;
  Network network_{ComputingGraph::make()};
  SymbolVarArray captured_;
  std::unordered_map<const VarNode*, SymbolVar> stand_ins_;
};

using ValueList = std::vector<Value>;

/// The values that one builder or the other gives, as `condition` says in each run.
ValueList make_branch(Call& call, SymbolVar condition,
                      const std::function<ValueList()>& then_branch,
                      const std::function<ValueList()>& else_branch);

struct Iteration {
  ValueList carried;
  SymbolVarArray collected;
  /// A bool with one element. Null is true.
  SymbolVar goes_on;
};

/// Builds one iteration from its number and the carried values. It is called again for as long as
/// it gives values that those did not allow for. `Translator::local` gets it what lies outside.
using Step = std::function<Iteration(SymbolVar number, const ValueList& carried)>;

/// The last carried values, and then the collected ones, stacked. A null `condition` is true.
ValueList make_loop(Call& call, SymbolVar count, SymbolVar condition, const ValueList& start,
                    const Step& step);

}  // namespace graft::serialization::onnx
