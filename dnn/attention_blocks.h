#pragma once

#include "graft/dnn/attention.h"

namespace graft::dnn {

/// Takes a few queries of one head at a time through both products, so that their scores never
/// leave the cache. For float32.
Kernel bind_attention_blocks(const Attention::Param& param, const Problem& problem);

}  // namespace graft::dnn
