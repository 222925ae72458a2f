// The convolutions that our own algorithms compute: float32, NHWC, over at most two axes.
#pragma once

#include <cstring>
#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "graft/dnn/band_kernel.h"
#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/gemm_packing.h"

namespace graft::dnn {

/// A forward convolution, and where its operands are.
struct PlanarConvolution {
  /// Each is empty if the problem is not of this kind.
  static std::optional<PlanarConvolution> of(const ConvGeometry& geometry, const Problem& problem);
  static std::optional<PlanarConvolution> of_forward(const ConvBias::Param& param,
                                                     const Problem& problem);
  /// The convolution that is transposed, with the epilogue for its transpose.
  static std::optional<PlanarConvolution> of_transposed(const ConvBias::Param& param,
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
  bool filter_lasts = false;
  /// In elements: where the first tap is, and the distances between groups and within one.
  struct Filter {
    int64_t origin = 0;
    int64_t group;
    int64_t output;
    int64_t input;
    int64_t row;
    int64_t column;
  } filter;

  /// Exchanges height and width, one of which must be 1 in the input and in the output.
  void swap_axes();

  /// Some output channels of one group, with a row for each tap and input channel.
  PanelSource filter_columns(const void* data, int64_t first_channel, int64_t channels) const;

  /// A request for the filter as `floats` floats in the arrangement named. `pack(filter, packed,
  /// part)` is called for each of `parts`, side by side.
  Packing filter_packing(const std::string& arrangement, int64_t floats, int64_t parts,
                         std::function<void(const void*, float*, int64_t)> pack) const;

  /// The vectors that hold `floats` floats.
  static double vectors(int64_t floats);
  /// The time to multiply `planes` matrices of `rows` × `depth` by as many parts of the filter.
  double product_time(int64_t planes, int64_t rows, int64_t depth) const;
};

/// A way to compute a planar convolution, or its filter's gradient.
struct PlanarAlgorithm {
  /// An estimate for one thread, in vector multiply-adds, or `never` where it does not apply.
  double (*time)(const PlanarConvolution& conv);
  Kernel (*bind)(const PlanarConvolution& conv);
  /// For one image of several rows and columns, on one thread. May be null.
  BandKernel (*bind_bands)(const PlanarConvolution& conv) = nullptr;

  static constexpr double never = std::numeric_limits<double>::infinity();
};

/// The algorithm of a class that is made from a convolution and `arguments`.
template <class Bound, auto... arguments>
constexpr PlanarAlgorithm planar_algorithm(double (*time)(const PlanarConvolution&)) {
  return {time, [](const PlanarConvolution& conv) { return Bound(conv, arguments...).kernel(); },
          [](const PlanarConvolution& conv) { return Bound(conv, arguments...).bands(); }};
}

/// Copies a few floats, for less than a call of `memcpy` costs.
inline void copy_short_run(const float* from, int64_t count, float* to) {
  constexpr int64_t chunk = 4;
  int64_t i = 0;
  for (; i + chunk <= count; i += chunk) {
    std::memcpy(to + i, from + i, chunk * sizeof(float));
    asm("");  // Keeps the compiler from turning the loop into that call.
  }
  if (i + 2 <= count) std::memcpy(to + i, from + i, 2 * sizeof(float));
  if (count % 2 != 0) to[count - 1] = from[count - 1];
}

/// The one with the least time, or null if none applies.
const PlanarAlgorithm* fastest(std::span<const PlanarAlgorithm* const> algorithms,
                               const PlanarConvolution& conv);

}  // namespace graft::dnn
