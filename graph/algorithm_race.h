// Timing the algorithms of one problem against each other.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft {

/// The fastest of `candidates` on invented operands, or the first unless another clearly beats it.
/// One that throws has lost. Nothing that they pack outlives the call.
std::string_view race_algorithms(const dnn::Operation& operation, const dnn::Problem& problem,
                                 std::span<const std::string_view> candidates);

}  // namespace graft
