#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// (x, scale?, bias?) -> (x - mean) / sqrt(variance + epsilon) * scale + bias, along the last axis.
/// The scale and the bias have an element for each place on it.
struct LayerNorm {
  static constexpr std::string_view name = "LayerNorm";

  struct Param {
    float epsilon = 1e-5F;
    /// If false the mean is taken to be 0, which makes this RMSNorm.
    bool centred = true;

    void fields(auto&& field) {
      field("epsilon", epsilon);
      field("centred", centred);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
