// Letting attention read and write its operands where they lie.
#pragma once

#include "graft/graph/pattern_rewrite.h"

namespace graft::gopt {

/// Rules by which an `Attention` node takes in the scales, transposes, repeated heads and splits
/// before it, and the transpose after it.
std::vector<Rule> attention_operand_rules();

}  // namespace graft::gopt
