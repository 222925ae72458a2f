// Evenly spaced numbers. It is defined beside `Cumulate`.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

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
