// Running a model on batches of another size than its file fixes.
#pragma once

#include "graft/graph/network.h"

namespace graft::train {

/// The size that the first input declares for its first axis, or 0 if that is open.
int64_t fixed_batch_size(const Network& network);

/// `network` for inputs of these shapes. If their batch is not of the fixed size, reshapes that
/// spell that size out get the new one, which is a guess: see `takes_any_batch_size`.
Network with_shapes(const Network& network, const std::vector<TensorShape>& shapes);

/// The shape of the first output of a network whose inputs' shapes are known.
TensorShape output_shape(const Network& network, const CompileOptions& options);

/// Tries whether `with_shapes` makes a larger batch give what its parts give one by one. The first
/// sizes of `shapes` do not count.
bool takes_any_batch_size(const Network& network, std::vector<TensorShape> shapes,
                          const CompileOptions& options);

/// The samples from `first` on of a tensor that has them along its first axis, without a copy.
HostTensorND samples_of(const HostTensorND& tensor, int64_t first, int64_t count);

}  // namespace graft::train
