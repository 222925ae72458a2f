// Between float32 and integers that stand for (integer - zero point) * scale.
#pragma once

#include <array>

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Both round to the nearest integer, and differ in where ties go.
enum class Rounding : uint8_t { Even, Upward };

constexpr std::array<std::string_view, 2> enum_names(Rounding /*unused*/) {
  return {"Even", "Upward"};
}

/// (x, scale, zero point) -> x / scale, rounded, plus the zero point, limited to
/// the zero point's type. NaN gives 0. The scale and the zero point are alike in size.
struct Quantize {
  static constexpr std::string_view name = "Quantize";

  struct Param {
    /// What the scales run along, unless there is only one.
    int64_t axis = 1;
    /// Unless 0, the scales have the shape of x, with one for this many places along the axis.
    int64_t block_size = 0;
    /// `Dequantize` ignores it.
    Rounding rounding = Rounding::Even;

    void fields(auto&& field) {
      field("axis", axis);
      field("block_size", block_size);
      field("rounding", rounding);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// (x, scale, zero point) -> (x - zero point) * scale.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  using Param = Quantize::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
