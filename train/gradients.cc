#include "graft/train/gradients.h"

#include <algorithm>

#include "graft/graph/entry_point.h"
#include "graft/opr/add.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/grad.h"
#include "graft/opr/io.h"
#include "graft/train/rebuild.h"
#include "graft/train/weights.h"

namespace graft::train {
namespace {

Network with_batch_statistics(const Network& network) {
  return rebuild(network,
                 [](ComputingGraph& /*graph*/, const OperatorNode& node,
                    SymbolVarArray& in) -> SymbolVarArray {
                   const auto* op = node.try_cast_final<opr::BatchNorm>();
                   if (op == nullptr) return {};
                   return {opr::BatchNormTraining::make(in[0], in[1], in[2], in[3], in[4],
                                                        {op->param().format, op->param().epsilon})
                               .y};
                 });
}

std::vector<NamedVar> tensors_called(const Network& network, const std::string& pattern) {
  try {
    return {{pattern, network.find(pattern)}};
  } catch (const AbortedError&) {
    throw;
  } catch (const Error&) {
    if (pattern.find_first_of("*?[") == std::string::npos) throw;
  }
  std::vector<NamedVar> weights;
  for (const SymbolVar var : choose_weights(network, {.trained = {pattern}, .warn = nullptr}, {})) {
    weights.push_back({var.name(), var});
  }
  return weights;
}

// Unlike `+`, the `Add` does not broadcast, so a run refuses a seed of another shape.
SymbolVar add_seed(Network& network, const NamedVar& output) {
  const std::string name = output.name + ".grad";
  network.inputs.push_back(opr::Host2DeviceCopy::make(*network.graph, output.var.type(), name));
  if (output.var.type().shape.is_known()) return network.inputs.back();
  return opr::Add::make(opr::zeros_like(output.var), network.inputs.back(), {},
                        cat(name, ", which must have the output's shape"));
}

}  // namespace

Network gradient_network(const Network& network, const GradientOptions& options) {
  return entry_point([&] {
    network.check_interface();
    GRAFT_CHECK(!options.wrt.empty(), "expected a tensor to take the gradient for, got none");
    Network result = options.batch_statistics ? with_batch_statistics(network) : network.clone();
    const NamedVar output = result.outputs.front();
    GRAFT_CHECK(is_floating(output.var.dtype()), "expected a floating-point first output, got ",
                output.var.type(), " in ", quote(output.name));
    std::vector<NamedVar> asked;
    SymbolVarArray wrts;
    for (const std::string& pattern : options.wrt) {
      for (const NamedVar& tensor : tensors_called(result, pattern)) {
        asked.push_back(tensor);
        wrts.push_back(tensor.var);
      }
    }
    const SymbolVar seed = options.takes_output_grad
                               ? add_seed(result, output)
                               : opr::broadcast_like(output.var.make_scalar(1), output.var);
    const SymbolVarArray gradients = grad({output.var}, {seed}, wrts);
    result.outputs.clear();
    for (size_t i = 0; i < asked.size(); ++i) {
      if (options.warn && gradients[i] == opr::zeros_like(wrts[i])) {
        options.warn(cat("no gradient reaches ", quote(asked[i].name), " from ", quote(output.name),
                         ", so it is zero"));
      }
      result.outputs.push_back({asked[i].name + ".grad", gradients[i]});
    }
    return result;
  });
}

}  // namespace graft::train
