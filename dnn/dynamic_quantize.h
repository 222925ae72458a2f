#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// x -> (uint8 values, scale, zero point), which `Dequantize` takes. 0 to 255 span the range of x,
/// widened to hold 0. Zeros get the scale 1, and a NaN makes the scale NaN.
struct DynamicQuantize {
  static constexpr std::string_view name = "DynamicQuantize";

  struct Param {
    /// Each row along the last axis has its own scale and zero point, in the shape [..., 1].
    /// Otherwise they have rank 0.
    bool per_row = false;

    void fields(auto&& field) { field("per_row", per_row); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
