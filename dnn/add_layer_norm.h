#pragma once

#include "graft/dnn/layer_norm.h"

namespace graft::dnn {

/// (a, b, scale?, bias?) -> `LayerNorm` of a + b. The leading axes of a and b broadcast as in
/// NumPy.
struct AddLayerNorm {
  static constexpr std::string_view name = "AddLayerNorm";

  using Param = LayerNorm::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
