// The functions that a kernel can apply to its result before storing it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace graft::dnn {

/// Each is a function of x and two constants, `alpha` and `beta`. NaN stays NaN.
enum class Activation : uint8_t {
  Identity,
  Relu,
  /// x limited to [alpha, beta].
  Clip,
  /// x, or alpha * x where x is negative.
  LeakyRelu,
  Sigmoid,
  /// alpha * x + beta, limited to [0, 1].
  HardSigmoid,
  /// x * HardSigmoid(x).
  HardSwish,
  /// x * Sigmoid(x).
  Silu,
  Tanh,
  /// x * (1 + erf(x / sqrt(2))) / 2.
  Gelu,
  /// x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2.
  GeluTanh,
};

constexpr std::array<std::string_view, 11> enum_names(Activation /*unused*/) {
  return {"Identity",  "Relu", "Clip", "LeakyRelu", "Sigmoid", "HardSigmoid",
          "HardSwish", "Silu", "Tanh", "Gelu",      "GeluTanh"};
}

}  // namespace graft::dnn
