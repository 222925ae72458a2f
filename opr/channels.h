#pragma once

#include "graft/dnn/image_format.h"
#include "graft/graph/node.h"

namespace graft::opr {

/// A rank-1 tensor with one value for each channel, shaped to broadcast against `image`, whose rank
/// need not be known.
SymbolVar along_channels(SymbolVar values, SymbolVar image, dnn::Format format);

}  // namespace graft::opr
