#pragma once

#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

/// ONNX's GatherElements: each of `indices` replaces its own place along `axis`.
SymbolVar gather_elements(const OnnxNode& node, SymbolVar x, SymbolVar indices, int64_t axis);

}  // namespace graft::serialization::onnx
