// What `ComputingGraph::compile` returns.
#pragma once

#include "graft/graph/context.h"

namespace graft {

/// An executable, a context, and the callbacks that receive the outputs.
class Function {
 public:
  /// Receives an output after each run.
  using Callback = ComputingGraph::Callback;

  /// Internal. `callbacks` has one entry for each output, and may have empty ones.
  Function(Context context, std::vector<Callback> callbacks);

  /// Runs on the inputs' present tensors, and then calls the callbacks in order.
  Function& execute();
  /// Does nothing, since `execute` returns when it is done.
  Function& wait() { return *this; }

  /// The same function with another context. Before it runs on another thread, give that context
  /// its own inputs, and pass callbacks that write somewhere else.
  std::unique_ptr<Function> clone() const;
  std::unique_ptr<Function> clone(std::vector<Callback> callbacks) const;

  Context& context() { return context_; }
  const Executable& executable() const { return *context_.executable(); }

 private:
  Context context_;
  std::vector<Callback> callbacks_;
};

/// An output that is copied to `host` after each run. A template, so that a program's own function
/// of this name is preferred.
template <class Tensor = HostTensorND>
ComputingGraph::OutputSpecItem make_callback_copy(SymbolVar var, Tensor& host,
                                                  bool /*sync*/ = true) {
  return {var, [&host](HostTensorND& value) { host.copy_from(value); }};
}

/// MegEngine's spellings.
namespace cg {
using graft::ComputingGraph;
using graft::OperatorNodeConfig;
using graft::SymbolVar;
using graft::SymbolVarArray;
using graft::VarNode;
using AsyncExecutable = Function;
using OperatorNodeBase = const OperatorNode;
}  // namespace cg

}  // namespace graft
