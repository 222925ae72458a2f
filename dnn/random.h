#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// Fills its output with the next numbers of a stream that the seed starts and the state continues.
/// The uniform ones are those of `numpy.random.RandomState(seed)`, at any thread count.
struct RandomTensor {
  static constexpr std::string_view name = "RandomTensor";

  struct Param {
    /// Standard normal, instead of uniform in [0, 1).
    bool normal = false;
    uint32_t seed = 0;
    /// Float32 or float64.
    DType dtype = DType::Float32;

    void fields(auto&& field) {
      field("normal", normal);
      field("seed", seed);
      field("dtype", dtype);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
