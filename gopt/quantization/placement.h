// Which activations become integers.
//
// A layer reads integers. Its bias, residual and activation work on its exact sums, so rounding
// comes once, after them. Pooling, reshaping, sums and concatenation read integers only on the way
// from one layer to another. Everything else, the graph's outputs included, reads floats.
#pragma once

#include <set>

#include "graft/gopt/quantization/layers.h"

namespace graft::gopt {

struct Placement {
  /// The nodes that read a quantized tensor, each with the place of that input.
  std::set<std::pair<const OperatorNode*, size_t>> reads;
  /// Those tensors. The ones in a group share a scale, so that bytes move between them unchanged.
  std::vector<SymbolVarArray> groups;
};

/// For static quantization of `layers`. Fewer layers never need a tensor that more do not.
Placement place_quantization(const Network& network, const std::vector<Layer>& layers);

}  // namespace graft::gopt
