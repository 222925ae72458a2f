#include "graft/graph/function.h"

#include "graft/graph/entry_point.h"
#include "graft/graph/operator.h"

namespace graft {

Function::Function(Context context, std::vector<Callback> callbacks)
    : context_(std::move(context)), callbacks_(std::move(callbacks)) {
  const std::vector<NamedVar>& outputs = executable().network().outputs;
  GRAFT_CHECK(callbacks_.size() == outputs.size(), "expected ", outputs.size(),
              " callbacks, one for each output, got ", callbacks_.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    GRAFT_CHECK(!outputs[i].discarded || !callbacks_[i], "the output ", quote(outputs[i].name),
                " was compiled without a callback, so it cannot get one");
  }
}

Function& Function::execute() {
  context_.run();
  for (size_t i = 0; i < callbacks_.size(); ++i) {
    if (!callbacks_[i]) continue;
    HostTensorND value = context_.output(i);
    callbacks_[i](value);
  }
  return *this;
}

std::unique_ptr<Function> Function::clone(std::vector<Callback> callbacks) const {
  return std::make_unique<Function>(context_.clone(), std::move(callbacks));
}

std::unique_ptr<Function> ComputingGraph::compile(const OutputSpec& outputs) const {
  return entry_point([&] {
    SymbolVarArray vars;
    std::vector<Callback> callbacks;
    for (const auto& [var, callback] : outputs) {
      GRAFT_CHECK(&var.graph() == this, "the output ", quote(var.name()),
                  " belongs to another graph");
      vars.push_back(var);
      callbacks.push_back(callback);
    }
    Network network = Network::of(vars);
    for (size_t i = 0; i < vars.size(); ++i) {
      // The result of an update is the parameter itself, which is not worth a copy on every step.
      network.outputs[i].discarded =
          !callbacks[i] && vars[i].owner().op().traits().updates_parameter;
    }
    return std::make_unique<Function>(Context(Executable::make(network, options_)),
                                      std::move(callbacks));
  });
}

std::unique_ptr<Function> Function::clone() const { return clone(callbacks_); }

}  // namespace graft
