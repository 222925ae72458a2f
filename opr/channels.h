// Internal. Working by channel on images whose rank need not be known.
#pragma once

#include "graft/dnn/image_format.h"
#include "graft/graph/node.h"

namespace graft::opr {

/// A rank-1 tensor with one value for each channel, shaped to broadcast against `image`.
SymbolVar along_channels(SymbolVar values, SymbolVar image, dnn::Format format);

/// The sum over every axis but the channels, in the shape of `like`, which has rank 1.
SymbolVar sum_by_channel(SymbolVar image, SymbolVar like, dnn::Format format);

/// The sizes of the spatial axes of `image`, as a rank-1 int64 tensor.
SymbolVar spatial_sizes(SymbolVar image, dnn::Format format);

}  // namespace graft::opr
