// The operations between products that keep tensors in 8 bits.
#pragma once

#include "graft/dnn/pooling.h"
#include "graft/dnn/requantization.h"

namespace graft::dnn {

/// (x, residual?) -> the requantization of (x - x_zero) * x_scale, for an x of 8 bits.
struct QuantizedElemwise {
  static constexpr std::string_view name = "QuantizedElemwise";

  struct Param {
    int64_t x_zero = 0;
    float x_scale = 1;
    Requantization output;

    void fields(auto&& field) {
      field("x_zero", x_zero);
      field("x_scale", x_scale);
      output.fields(field);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// The same without a residual, on the average of (x - x_zero) over each window. Sums are exact.
struct QuantizedPooling {
  static constexpr std::string_view name = "QuantizedPooling";
  /// The sum of a larger window might not fit 32 bits.
  static constexpr int64_t most_taps = int64_t{1} << 23;

  struct Param {
    Pooling::Param pooling;
    QuantizedElemwise::Param then;

    void fields(auto&& field) {
      pooling.fields(field);
      then.fields(field);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
