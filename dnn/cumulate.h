// Sequences in which each element follows from the one before.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

struct CumulateOptions {
  /// Multiplies instead of adding.
  bool product = false;
  /// Leaves each element out of its own result.
  bool exclusive = false;
  /// Starts at the end of the axis.
  bool reverse = false;

  void fields(auto&& field) {
    field("product", product);
    field("exclusive", exclusive);
    field("reverse", reverse);
  }
};

/// Running sums or products along an axis, kept in 64 bits. Integers wrap.
struct Cumulate {
  static constexpr std::string_view name = "Cumulate";

  struct Param {
    CumulateOptions options;
    int64_t axis = 0;
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// Fills its output with start + i * step: from the integers or the reals, as its type asks.
struct Range {
  static constexpr std::string_view name = "Range";

  struct Param {
    int64_t integer_start = 0;
    int64_t integer_step = 1;
    double real_start = 0;
    double real_step = 1;
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
