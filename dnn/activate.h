// What each `Activation` computes.
#pragma once

#include <cmath>
#include <numbers>

#include "graft/dnn/activation.h"

namespace graft::dnn {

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
