#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Copies between two layouts of one shape and type, which serves to transpose, slice and
/// broadcast. Strides may be negative, and the input's may be zero. The two must not overlap.
struct Copy {
  static constexpr std::string_view name = "Copy";

  /// In elements, from a tensor's address to the element whose indices are all 0.
  struct Param {
    int64_t input_offset = 0;
    int64_t output_offset = 0;

    void fields(auto&& field) {
      field("input_offset", input_offset);
      field("output_offset", output_offset);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
