// A network that is small, and yet reaches most of what the threads of a server share.
#pragma once

#include "graft/graph/context.h"
#include "graft/graph/weight.h"

namespace graft::server {

/// Seeded values between -1 and 1, times `gain`.
HostTensorND noise(const TensorShape& shape, int seed, float gain = 1);

/// From "x" [1, 4, height, width] to "y" [1, 24]: convolutions with a folded batch normalization, a
/// product by the parameter "w", a branch and a loop. `seed` chooses the weights.
Network served_network(int seed = 0);
Weight& parameter_of(const Network& network);

/// Each number gives other values, and up to `nr_shapes` another shape. Odd numbers take one
/// branch, and even numbers the other. From 4 on, the kernels are large enough for the pool.
inline constexpr int nr_shapes = 24;
HostTensorND request(int number);

HostTensorND answer(Context& context, const HostTensorND& input);

/// A loop without end. With `collects`, it keeps 4 KiB of each iteration. Its input "x" is [1024],
/// and it stops at once if the sum of that is negative.
Network endless_network(bool collects);

}  // namespace graft::server
