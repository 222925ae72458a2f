// The classification losses.
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/scatter.h"
#include "graft/opr/softmax.h"
#include "graft/serialization/onnx/ops/families.h"

namespace graft::serialization::onnx {
namespace {

enum class Total : uint8_t { Mean, Sum, None };

SymbolVar negative_log_likelihood(OnnxNode& node, SymbolVar log_probabilities) {
  const auto total = node.choice<Total>(
      "reduction", {{"mean", Total::Mean}, {"sum", Total::Sum}, {"none", Total::None}});
  const std::vector<int64_t> classes = {1};
  const SymbolVar zero = log_probabilities.make_scalar(0);
  SymbolVar labels = opr::Unsqueeze::make(opr::Cast::make(node.input(1), DType::Int64), classes);
  SymbolVar ignored;
  if (node.has("ignore_index")) {
    ignored = opr::equal(labels, opr::integers(node.graph(), {node.integer("ignore_index")}));
    labels = opr::where(ignored, labels.make_scalar(0), labels);
  }
  const auto counted = [&](SymbolVar x) { return ignored ? opr::where(ignored, zero, x) : x; };
  const SymbolVar by_class = node.optional_input(2);
  const SymbolVar weights = by_class ? opr::Gather::make(by_class, labels)
                                     : zero.make_scalar(1).broadcast(labels.symshape());
  const SymbolVar losses =
      counted(-opr::GatherElements::make(log_probabilities, labels, 1) * weights);
  if (total == Total::None) return opr::Squeeze::make(losses, classes);
  const SymbolVar sum = opr::reduce_sum(losses);
  return total == Total::Sum ? sum : sum / opr::reduce_sum(counted(weights));
}

}  // namespace

void add_losses(ConverterTable& table) {
  table.add("NegativeLogLikelihoodLoss",
            [](OnnxNode& node) { return negative_log_likelihood(node, node.input(0)); });
  table.add("SoftmaxCrossEntropyLoss", [](OnnxNode& node) {
    const SymbolVar log_probabilities = opr::Softmax::make(node.input(0), {.axis = 1, .log = true});
    return SymbolVarArray{negative_log_likelihood(node, log_probabilities), log_probabilities};
  });
}

}  // namespace graft::serialization::onnx
