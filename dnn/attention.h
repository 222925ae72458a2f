#pragma once

#include <limits>

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// (queries [..., m, d], keys [..., n, d], values [..., n, e], masks [..., m, n]...) -> [..., m,
/// e]: softmax(scale * queries * keys^T, masked) * values. All have the same leading axes, and may
/// have strides, which for the last axis of the output must be 1, and of a mask 0 or 1.
///
/// The masks apply in turn. One of numbers is added, and one of bools puts `fill` where it is
/// false. Keys and values at the end that a mask hides, by -1e30 or less, may not be read at all.
struct Attention {
  static constexpr std::string_view name = "Attention";
  static constexpr size_t first_mask = 3;
  static constexpr size_t most_masks = 3;

  struct Param {
    float scale = 1;
    float fill = -std::numeric_limits<float>::infinity();
    /// A row whose softmax is NaN, as when all of it is -infinity, gets weights of 0 instead.
    bool zero_nan = false;
    /// In elements, from each operand's address to the element whose indices are all 0.
    int64_t query_offset = 0;
    int64_t key_offset = 0;
    int64_t value_offset = 0;

    void fields(auto&& field) {
      field("scale", scale);
      field("fill", fill);
      field("zero_nan", zero_nan);
      field("query_offset", query_offset);
      field("key_offset", key_offset);
      field("value_offset", value_offset);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
