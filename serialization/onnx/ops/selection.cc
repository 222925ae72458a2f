// The operators that choose elements by their values.
#include <cmath>

#include "graft/opr/selection.h"

#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

SymbolVarArray top_k(OnnxNode& node) {
  const opr::TopK::Param param{node.integer("axis", -1), node.flag("largest", true)};
  node.ignore("sorted");
  const SymbolVar k =
      node.has("k") ? opr::integers(node.graph(), {node.integer("k")}) : node.input(1);
  return opr::TopK::make(node.input(0), k, param);
}

SymbolVarArray unique(OnnxNode& node) {
  const bool sorted = node.flag("sorted", true);
  const int64_t given = node.integer("axis", 0);
  const SymbolVar x = node.has("axis") ? node.input(0) : node.input(0).flatten();
  std::vector<int64_t> order = axis_range(0, required_rank(node, x));
  const int axis = normalize_axis(given, required_rank(node, x));
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  const SymbolVarArray lists = opr::Unique::make(opr::Transpose::make(x, order), {sorted});
  return {opr::Gather::make(x, lists[0], axis), lists[0], lists[1], lists[2]};
}

SymbolVar compress(OnnxNode& node) {
  const int64_t axis = node.integer("axis", 0);
  expect_rank(node.input(1), 1, "the condition");
  return opr::Gather::make(node.has("axis") ? node.input(0) : node.input(0).flatten(),
                           opr::NonZero::make(node.input(1)).flatten(), axis);
}

SymbolVar non_max_suppression(OnnxNode& node) {
  const bool is_centred = node.flag("center_point_box");
  SymbolVar boxes = node.input(0);
  if (is_centred) {
    const SymbolVarArray parts = opr::Split::make(boxes, 2, {2, 2});
    boxes = opr::Concat::make({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2}, 2);
  }
  const auto limit = [&](size_t index, double fallback) {
    const SymbolVar given = node.optional_input(index);
    return is_absent(given) ? opr::scalar(node.graph(), fallback) : given;
  };
  return opr::NonMaxSuppression::make(boxes, node.input(1), limit(2, 0), limit(3, 0),
                                      limit(4, -INFINITY));
}

}  // namespace

void add_selection(ConverterTable& table) {
  table.add("Compress", compress);
  table.add("NonMaxSuppression", non_max_suppression);
  table.add("NonZero", [](OnnxNode& node) { return opr::NonZero::make(node.input(0)); });
  table.add("TopK", top_k);
  table.add("Unique", unique);
}

}  // namespace graft::serialization::onnx
