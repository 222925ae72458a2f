#pragma once

#include "graft/dnn/pooling_geometry.h"

namespace graft::dnn::simd {

/// Computes output rows [begin, end), counted through all images, with vectors across channels.
using PoolChannelsFunction = void (*)(const PoolingGeometry& geometry, const void* x, void* y,
                                      int64_t begin, int64_t end);
/// For float32, or for the maximum of int8 or uint8.
PoolChannelsFunction pool_channels_function(DType dtype);

/// The same for images of one channel, with vectors along a row.
using PoolPlanesFunction = void (*)(const PoolingGeometry& geometry, const float* x, float* y,
                                    int64_t begin, int64_t end, float* scratch);
PoolPlanesFunction pool_planes_function();
/// The floats of scratch memory that it needs.
int64_t pool_planes_scratch(const PoolingGeometry& geometry);

/// The gradient of `channels` channels of one image, whose pixels lie `pitch` floats apart. Only
/// the maximum reads `x`.
using PoolBackwardFunction = void (*)(const PoolingGeometry& geometry, const float* dy,
                                      const float* x, float* dx, int64_t channels, int64_t pitch);
PoolBackwardFunction pool_backward_function();

}  // namespace graft::dnn::simd
