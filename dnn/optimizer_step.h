#pragma once

#include <array>

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// As PyTorch's optimizers of the same names.
enum class OptimizerRule : uint8_t { Sgd, Adam, AdamW };

constexpr std::array<std::string_view, 3> enum_names(OptimizerRule /*unused*/) {
  return {"Sgd", "Adam", "AdamW"};
}

/// (weight, states..., gradient, learning rate, step, gradient scale, loss) -> (weight, states...),
/// by the arithmetic of PyTorch's optimizers. Each output may be the memory of its input.
///
/// The last four inputs have one element each. The step is int64 and counts from 1, and the other
/// three are float32. Nothing changes unless the scale and the loss are finite.
struct OptimizerStep {
  static constexpr std::string_view name = "OptimizerStep";

  struct Param {
    OptimizerRule rule = OptimizerRule::Sgd;
    /// For `Sgd`.
    double momentum = 0;
    bool nesterov = false;
    /// For `Adam` and `AdamW`.
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
    /// `AdamW` shrinks the weight by it, and the others add that much of it to the gradient.
    double weight_decay = 0;

    /// SGD's velocity if it has momentum, or Adam's first and second moments. They start as zeros.
    size_t nr_states() const { return rule != OptimizerRule::Sgd ? 2 : (momentum != 0 ? 1 : 0); }

    void fields(auto&& field) {
      field("rule", rule);
      field("momentum", momentum);
      field("nesterov", nesterov);
      field("beta1", beta1);
      field("beta2", beta2);
      field("epsilon", epsilon);
      field("weight_decay", weight_decay);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
