#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// The discrete Fourier transform of [..., n, 2], whose last axis holds the real and the imaginary
/// part. Neither direction is scaled. It takes n log n steps for every n.
struct Fourier {
  static constexpr std::string_view name = "Fourier";

  struct Param {
    /// Makes the exponent positive.
    bool inverse = false;

    void fields(auto&& field) { field("inverse", inverse); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
