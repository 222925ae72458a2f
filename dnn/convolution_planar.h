// The convolutions that our own algorithms compute: float32, NHWC, over at most two axes.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/gemm_packing.h"

namespace graft::dnn {

/// A forward convolution, and where its operands are. A data gradient of stride 1 is one too, with
/// the filter read backwards.
struct PlanarConvolution {
  /// Each is empty if the problem is not of this kind.
  static std::optional<PlanarConvolution> of_forward(const ConvBias::Param& param,
                                                     const Problem& problem);
  static std::optional<PlanarConvolution> of_backward_data(const Convolution::Param& param,
                                                           const Problem& problem);
  static std::optional<PlanarConvolution> of_backward_filter(const Convolution::Param& param,
                                                             const Problem& problem);

  /// A single axis counts as the height, so that threads and cache blocks can divide it. Pads may
  /// be negative.
  ConvGeometry g;
  Epilogue epilogue;
  int threads = 1;
  /// Positions among the operation's inputs.
  size_t x_input = 0;
  size_t filter_input = 1;
  /// In elements: where the first tap is, and the distances between groups and within one.
  int64_t filter_origin = 0;
  int64_t filter_group_stride = 0;
  FilterStrides filter_strides;

  /// Some output channels of one group, with a row for each tap and input channel.
  PanelSource filter_columns(const void* filter, int64_t first_channel, int64_t channels) const;

  /// A request for the filter as `floats` floats in the arrangement named. `pack(filter, packed,
  /// part)` is called for each of `parts`, side by side.
  Packing filter_packing(const std::string& arrangement, int64_t floats, int64_t parts,
                         std::function<void(const void*, float*, int64_t)> pack) const;
};

}  // namespace graft::dnn
