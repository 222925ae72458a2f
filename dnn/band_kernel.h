// Layers that compute an NHWC image a few rows at a time.
#pragma once

#include <functional>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/gemm.h"

namespace graft::dnn {

/// Some rows of the output.
struct Band {
  IndexRange rows;
  /// Unless 0, row i of the input lies in the place of row i % `ring`.
  int64_t ring = 0;
};

/// A layer bound to one image and one thread.
struct BandKernel {
  /// Its workspace, packings and so on.
  Kernel whole;
  /// Takes the arguments of `whole`, but touches only the rows of the output that the band names
  /// and those of input 0 that `input_rows` gives. The other rows need not exist.
  std::function<void(const KernelArgs&, const Band&)> run;
  ConvAxis height;
  /// A band starts at a multiple of this, and ends at one or with the image.
  int64_t step = 1;
  /// A band of fewer rows is slow.
  int64_t fewest_rows = 1;
  bool takes_ring = false;

  /// The smallest band that has these rows.
  IndexRange enclosing(IndexRange rows) const {
    return {rows.begin / step * step, std::min(round_up(rows.end, step), height.output)};
  }
  /// Empty if the band reads only padding.
  IndexRange input_rows(IndexRange band) const {
    const int64_t last = height.source(round_up(band.end, step) - 1, height.kernel - 1);
    return {std::clamp<int64_t>(height.source(band.begin, 0), 0, height.input),
            std::clamp<int64_t>(last + 1, 0, height.input)};
  }
};

}  // namespace graft::dnn
