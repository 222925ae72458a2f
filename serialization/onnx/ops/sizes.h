// The places along axes.
#pragma once

#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

/// The int64 numbers from 0 to before the size of one axis of `x`.
SymbolVar counting(SymbolVar x, int64_t axis);

/// The product of the sizes of axes [first, last), as a list.
SymbolVar size_product(SymbolVar x, int64_t first, int64_t last = INT64_MAX);

/// The places along one axis of `x`, shaped to broadcast against it.
SymbolVar places_along(const OnnxNode& node, SymbolVar x, int64_t axis);

}  // namespace graft::serialization::onnx
