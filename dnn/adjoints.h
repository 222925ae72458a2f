// The operations that only gradient rules and passes ask for. Each is defined beside its forward
// operation.
#pragma once

#include "graft/dnn/convolution.h"
#include "graft/dnn/gather.h"
#include "graft/dnn/grid_sample.h"
#include "graft/dnn/pad.h"
#include "graft/dnn/pooling.h"
#include "graft/dnn/recurrence.h"
#include "graft/dnn/region_pooling.h"
#include "graft/dnn/resize.h"

namespace graft::dnn {

/// The adjoint of `Gather`, from the output's gradient and the indices to the data's shape. The
/// slices of a repeated index are added in order. Takes floats.
struct GatherBackward {
  static constexpr std::string_view name = "GatherBackward";
  using Param = Gather::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

/// (x, grid, the output's gradient) -> the gradients of x and of the grid.
struct GridSampleBackward {
  static constexpr std::string_view name = "GridSampleBackward";
  using Param = GridSample::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

/// The adjoint of `Pad`, from the output's gradient to that of input 0. Takes floats.
struct PadBackward {
  static constexpr std::string_view name = "PadBackward";
  using Param = Pad::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

/// (dy, x) -> dx for Max, and (dy) -> dx for the averages. Among equal maxima, the first in
/// row-major order takes the gradient.
struct PoolingBackward {
  static constexpr std::string_view name = "PoolingBackward";
  using Param = Pooling::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

/// (values, x) -> for each window, the element of `values` at the place of x's first maximum, or 0
/// if the window holds only padding. `values` has x's shape and any type. This is the transpose of
/// Max's `PoolingBackward`, and gives the maxima's indices when `values` counts upward.
struct MaxPoolingGather {
  static constexpr std::string_view name = "MaxPoolingGather";
  using Param = Pooling::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

/// From the inputs of `Recurrence` and the gradients of its two outputs, to the gradients of
/// `projected`, `weights`, `state` and `extra`.
struct RecurrenceBackward {
  static constexpr std::string_view name = "RecurrenceBackward";
  using Param = Recurrence::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

/// (x, regions, images, the output's gradient) -> the gradient of x.
struct RegionPoolingBackward {
  static constexpr std::string_view name = "RegionPoolingBackward";
  using Param = RegionPooling::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

/// (x, regions, images, values) -> what `RegionPooling` gives, but from `values`, which has the
/// shape of x. It is still x that decides which term or pixel is the largest.
struct RegionPoolingGather {
  static constexpr std::string_view name = "RegionPoolingGather";
  using Param = RegionPooling::Param;
  static std::span<const Algorithm<Param>> algorithms();
};

/// dy -> dx, on floats: the transpose of the linear map that `Resize` applies.
struct ResizeBackward {
  static constexpr std::string_view name = "ResizeBackward";
  using Param = Resize::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

/// The transposed convolution followed by an epilogue. The inputs are the filter, the image, and
/// those of the epilogue.
struct TransposedConvBias {
  static constexpr std::string_view name = "TransposedConvBias";
  using Param = ConvBias::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
