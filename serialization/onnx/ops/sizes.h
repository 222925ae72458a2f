// The places along axes.
#pragma once

#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

/// The int64 numbers from 0 to before `count`. The node is unsupported unless that is a constant.
SymbolVar counting(const OnnxNode& node, const Dim& count);

/// The places along one axis of `x`, shaped to broadcast against it.
SymbolVar places_along(const OnnxNode& node, SymbolVar x, int64_t axis);

}  // namespace graft::serialization::onnx
