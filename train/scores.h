// The scores behind a model's output, which a loss for classes is taken of.
#pragma once

#include <optional>

#include "graft/graph/node.h"

namespace graft::train {

/// What makes probabilities of a model's scores.
enum class Ending : uint8_t { None, Softmax, Sigmoid };

struct Scores {
  /// Arranged as the output is, which is their softmax or sigmoid, or else they themselves.
  SymbolVar var;
  Ending ending = Ending::None;
  /// The softmax or sigmoid.
  const OperatorNode* last = nullptr;
  /// The axis of `var` that the softmax runs along, if that is known.
  std::optional<int> softmax_axis;
};

/// Looks through what rearranges, selects, resamples or averages the probabilities.
Scores scores_of(SymbolVar output);

}  // namespace graft::train
