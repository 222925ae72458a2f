#pragma once

#include "graft/train/trainable.h"

namespace graft::train {

/// The gradients of a batch that goes through in pieces or in several processes. They lie in one
/// block, so that a group sums them without copies.
class GradientSums {
 public:
  explicit GradientSums(const Trainable& model);

  /// One for each weight.
  std::span<const Parameter> parameters() const { return sums_; }
  void clear();

  /// Sums the gradients and `loss` over the group, and gives the latter. The running statistics
  /// become the members' mean, in which this one has `share`.
  float reduce(Group& group, float loss, float share);

 private:
  std::vector<Parameter> statistics_;
  // The gradients, then the statistics and the loss.
  HostTensorND block_;
  size_t gradients_end_ = 0;
  std::vector<Parameter> sums_;
};

}  // namespace graft::train
