#include "graft/serialization/onnx/ops/sizes.h"

#include "graft/opr/io.h"
#include "graft/serialization/onnx/ops/operands.h"

namespace graft::serialization::onnx {
namespace {

constexpr int64_t longest_count = int64_t{1} << 26;

}  // namespace

SymbolVar counting(const OnnxNode& node, const Dim& count) {
  if (!count.is_known()) node.unsupported("on a size that varies");
  if (count.value() > longest_count)
    node.unsupported(cat("on more than ", longest_count, " elements"));
  return opr::integers(node.graph(), axis_range(0, count.value()));
}

SymbolVar places_along(const OnnxNode& node, SymbolVar x, int64_t axis) {
  const int rank = required_rank(node, x);
  const int index = normalize_axis(axis, rank);
  return with_trailing_axes(counting(node, x.type().shape[index]), rank - 1 - index);
}

}  // namespace graft::serialization::onnx
