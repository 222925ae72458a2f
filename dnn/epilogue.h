// What a convolution or a matrix product does to its result before storing it.
#pragma once

#include <cstddef>

#include "graft/dnn/activation.h"

namespace graft::dnn {

/// result = activation(product + bias + residual). The bias has one value for each output channel,
/// or column of a matrix, and the residual has the output's shape. Those that are present follow
/// the two main inputs, in that order.
struct Epilogue {
  bool has_bias = false;
  bool has_residual = false;
  Activation activation = Activation::Identity;
  /// The constants of the activation.
  float alpha = 0;
  float beta = 0;

  void fields(auto&& field) {
    field("has_bias", has_bias);
    field("has_residual", has_residual);
    field("activation", activation);
    field("alpha", alpha);
    field("beta", beta);
  }

  /// True if the result is the bare product.
  bool empty() const { return !has_bias && !has_residual && activation == Activation::Identity; }

  /// Internal. Positions among the operation's inputs.
  static constexpr size_t bias_input() { return 2; }
  size_t residual_input() const { return has_bias ? 3 : 2; }
  size_t nr_inputs() const { return residual_input() + (has_residual ? 1 : 0); }
};

}  // namespace graft::dnn
