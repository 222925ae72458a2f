// Random epilogues, for the tests of the operations that take one.
#pragma once

#include <vector>

#include "graft/dnn/epilogue.h"
#include "graft/dnn/layout.h"
#include "graft/graph/tensor_generator.h"

namespace graft {

inline bool coin(Random& random) { return random.integer(0, 1) == 1; }

inline dnn::Epilogue random_epilogue(Random& random) {
  // A function that saturates would turn the tolerance, a part of the largest output, into an
  // absolute one that long sums miss. Those are tested on short sums.
  using enum dnn::Activation;
  constexpr dnn::Activation unbounded[] = {Identity, Relu, LeakyRelu, HardSwish, Silu, Gelu};
  return {.has_bias = coin(random),
          .has_residual = coin(random),
          .activation = unbounded[random.integer(0, 5)],
          .alpha = 0.2F,
          .beta = 0.5F};
}

/// `inputs` followed by those that the epilogue takes.
inline std::vector<TensorLayout> with_epilogue_inputs(std::vector<TensorLayout> inputs,
                                                      const dnn::Epilogue& epilogue,
                                                      int64_t channels, const TensorShape& output) {
  if (epilogue.has_bias) inputs.emplace_back(TensorShape{channels});
  if (epilogue.has_residual) inputs.emplace_back(output);
  return inputs;
}

}  // namespace graft
