#include "graft/serialization/onnx/exporting/exact_weights.h"

#include <algorithm>
#include <set>

#include "graft/graph/node_queries.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/convolution.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/quantize.h"

namespace graft::serialization::exporting {
namespace {

bool is_product(const OperatorNode& node) {
  return is_any<opr::Convolution, opr::ConvBias, opr::MatrixMul, opr::MatrixMulBias>(node);
}

bool dequantizes(const OperatorNode& node, DType dtype) {
  return node.same_type<opr::Dequantize>() && node.input(0).dtype() == dtype;
}

bool can_saturate(const OperatorNode& weights) {
  if (!dequantizes(weights, DType::Int8) || weights.input(0).constant() == nullptr ||
      weights.input(2).constant() == nullptr) {
    return false;
  }
  const HostTensorND values = weights.input(0).constant()->transient();
  return std::ranges::any_of(std::span(values.ptr<int8_t>(), values.size()),
                             [](int8_t value) { return value < -64 || value > 64; });
}

SymbolVar raised(SymbolVar constant) {
  const HostTensorND values = constant.constant()->transient();
  HostTensorND result(values.shape(), DType::Uint8);
  std::ranges::transform(std::span(values.ptr<int8_t>(), values.size()), result.ptr<uint8_t>(),
                         [](int8_t value) { return static_cast<uint8_t>(value + 128); });
  return opr::ImmutableTensor::adopt(constant.graph(), result,
                                     constant->names().empty() ? "" : constant.name());
}

}  // namespace

void avoid_saturation(Network& network) {
  Rewriter rewriter(network);
  std::set<const OperatorNode*> chosen;
  for (const OperatorNode* node : rewriter.nodes()) {
    if (is_product(*node) && dequantizes(node->input(0).owner(), DType::Uint8) &&
        can_saturate(node->input(1).owner())) {
      chosen.insert(&node->input(1).owner());
    }
  }
  if (chosen.empty()) return;
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    if (!chosen.contains(&node)) return {};
    const SymbolVarArray inputs = {raised(node.input(0)), rewriter.get(node.input(1)),
                                   raised(node.input(2))};
    return insert_node(node.shared_op(), inputs).outputs();
  });
}

}  // namespace graft::serialization::exporting
