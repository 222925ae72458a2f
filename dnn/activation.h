// The functions that a kernel can apply to its result before storing it.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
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

/// The reference definition.
inline double activate(Activation kind, double x, double alpha, double beta) {
  const auto clip = [](double value, double low, double high) {
    const double raised = value < low ? low : value;
    return raised > high ? high : raised;
  };
  switch (kind) {
    case Activation::Identity:
      break;
    case Activation::Relu:
      return x < 0 ? 0 : x;
    case Activation::Clip:
      return clip(x, alpha, beta);
    case Activation::LeakyRelu:
      return x < 0 ? alpha * x : x;
    case Activation::Sigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::HardSigmoid:
      return clip(alpha * x + beta, 0, 1);
    case Activation::HardSwish:
      return x * clip(alpha * x + beta, 0, 1);
    case Activation::Silu:
      return x / (1 + std::exp(-x));
    case Activation::Tanh:
      return std::tanh(x);
    case Activation::Gelu:
      return x * std::erfc(-x / std::sqrt(2.0)) / 2;
    case Activation::GeluTanh:
      // (1 + tanh(u)) / 2 is the sigmoid of 2u, which does not cancel for negative x.
      return x / (1 + std::exp(-2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
  return x;
}

}  // namespace graft::dnn
