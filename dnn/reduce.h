#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Combines elements along any set of axes: those on which the output, which has the input's rank
/// and type, has size 1. NaN propagates and integers wrap. Max and Min also take bool.
///
/// Reducing nothing gives the identity: for Max that is -inf or the lowest integer, and for Mean it
/// is NaN, or 0 for integers.
struct Reduce {
  static constexpr std::string_view name = "Reduce";

  enum class Mode : uint8_t { Sum, Mean, Product, Max, Min, SumSquare };

  struct Param {
    Mode mode = Mode::Sum;

    void fields(auto&& field) { field("mode", mode); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

constexpr std::array<std::string_view, 6> enum_names(Reduce::Mode /*unused*/) {
  return {"Sum", "Mean", "Product", "Max", "Min", "SumSquare"};
}

/// The int64 index of the largest or smallest element along an axis, which the output keeps with
/// size 1. NaN beats every number, as in NumPy. An empty axis is an error.
struct ArgReduce {
  static constexpr std::string_view name = "ArgReduce";

  struct Param {
    int64_t axis = 0;
    bool largest = true;
    bool last_on_ties = false;

    void fields(auto&& field) {
      field("axis", axis);
      field("largest", largest);
      field("last_on_ties", last_on_ties);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
