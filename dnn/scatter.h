// Reading and writing single elements, each at an index of its own along one axis.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// (x, indices) -> y, where y[i, j, k] = x[i, indices[i, j, k], k] for axis 1. The indices are
/// int64. A negative one counts from the back, and one out of range is an error.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";

  struct Param {
    int64_t axis = 0;

    void fields(auto&& field) { field("axis", axis); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// How an update combines with the element that is there.
enum class ScatterMode : uint8_t { Replace, Add, Multiply, Max, Min };

constexpr std::array<std::string_view, 5> enum_names(ScatterMode /*unused*/) {
  return {"Replace", "Add", "Multiply", "Max", "Min"};
}

/// (x, indices, updates) -> x, with each update combined into the place that `GatherElements` would
/// read it from, in row-major order. The indices broadcast to the updates.
struct ScatterElements {
  static constexpr std::string_view name = "ScatterElements";

  struct Param {
    int64_t axis = 0;
    ScatterMode mode = ScatterMode::Replace;

    void fields(auto&& field) {
      field("axis", axis);
      field("mode", mode);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
