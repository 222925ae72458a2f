// Running sums and products.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Everything about a running sum but its axis.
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

}  // namespace graft::dnn
