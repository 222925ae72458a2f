// The losses, and the labels that each takes.
#pragma once

#include "graft/train/options.h"

namespace graft::train {

/// The values that labels may have. All must be finite.
struct LabelRange {
  /// Unless 0, labels are indices below this.
  int64_t nr_classes = 0;
  bool are_probabilities = false;

  /// Throws at the first label that is outside, and names its sample.
  void check(const HostTensorND& labels) const;
};

struct Objective {
  /// Float32, of rank 0.
  SymbolVar loss;
  /// The share of right answers, like `loss`. Null unless the loss is one for classes.
  SymbolVar accuracy;
  LabelRange range;
};

/// The shape of `labels` is known, and `shape` is that of `output`. Throws if they do not fit.
Objective make_objective(const TrainOptions& options, SymbolVar output, const TensorShape& shape,
                         SymbolVar labels);

}  // namespace graft::train
