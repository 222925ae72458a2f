// Small float networks to quantize, and ways to look at the results.
#pragma once

#include "graft/model/quantize.h"

namespace graft::test {

/// Normally distributed, the same for the same seed.
HostTensorND noise(const TensorShape& shape, uint64_t seed, double deviation = 1, double mean = 0);

/// From "x" [batch, 3, 12, 12] to "y" [batch, 10]. Its layers are "stem" (with batch normalization,
/// Relu and pooling), the depthwise "inner" (with a residual), "left" and "right" (concatenated and
/// averaged), and the dense "head".
Network residual_network();

/// From "ids" [batch, length] below 64 to "y" [batch, length, 32], through "table", "up" and
/// "down".
Network token_network();

/// y = x `weights` + `bias`, as the layer "dense" with the weight "w".
Network dense_network(const HostTensorND& weights, const HostTensorND& bias);

/// `rows` for the network's one input.
Calibration rows_for(const Network& network, const HostTensorND& rows);

HostTensorND output_of(const Network& network, const HostTensorND& input, int level = 2);

/// The norm of the difference over that of `expected`.
double relative_error(const HostTensorND& expected, const HostTensorND& actual);

std::vector<const OperatorNode*> nodes_of(const Network& network, std::string_view type);

/// The message of the `Error` that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

}  // namespace graft::test
