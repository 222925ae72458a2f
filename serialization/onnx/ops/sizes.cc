#include "graft/serialization/onnx/ops/sizes.h"

#include "graft/opr/cumulate.h"
#include "graft/opr/reduce.h"
#include "graft/serialization/onnx/ops/operands.h"

namespace graft::serialization::onnx {

SymbolVar counting(SymbolVar x, int64_t axis) { return opr::arange(size_of_axis(x, axis)); }

SymbolVar size_product(SymbolVar x, int64_t first, int64_t last) {
  return opr::reduce_prod(sizes_of(x, first, last), {0}, true);
}

SymbolVar places_along(const OnnxNode& node, SymbolVar x, int64_t axis) {
  return with_trailing_axes(counting(x, axis),
                            axis < 0 ? -1 - axis : required_rank(node, x) - 1 - axis);
}

}  // namespace graft::serialization::onnx
