#pragma once

#include "graft/graph/operator.h"

namespace graft {

/// All that follows of a node's outputs from what is known of its inputs. With `symbol_seed`, each
/// unknown size becomes a symbol derived from that.
std::vector<Facts> infer_outputs(const Operator& op, std::span<const Facts* const> inputs,
                                 std::optional<uint64_t> symbol_seed = std::nullopt);

}  // namespace graft
