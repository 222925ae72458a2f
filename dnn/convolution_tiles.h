#pragma once

#include <vector>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/simd/winograd.h"

namespace graft::dnn {

/// The m × m tiles of a convolution's output, for Winograd's F(m×m, r×r). A tile's pixels lie a
/// dilation apart.
class WinogradTiles {
 public:
  WinogradTiles(const ConvGeometry& g, int m);

  /// True for a 3×3 filter without groups, stride or dilation.
  static bool suit(const ConvGeometry& g);
  /// True for any filter of `taps` × `taps` without a stride, and with one dilation on both axes.
  static bool cover(const ConvGeometry& g, int taps);
  /// The tiles that hold the first `outputs` of an axis.
  static int64_t along(const ConvAxis& axis, int64_t m, int64_t outputs) {
    const int64_t span = m * axis.dilation;
    return outputs / span * axis.dilation + std::min(axis.dilation, outputs % span);
  }
  static int64_t count(const ConvGeometry& g, int m) {
    return g.batch * along(g.height(), m, g.height().output) *
           along(g.width(), m, g.width().output);
  }

  const simd::WinogradKernel& transforms() const { return transforms_; }
  int64_t planes() const { return side() * side(); }

  /// The part of a tile that lies in the image. `pixel` counts through all the images.
  struct Extent {
    int64_t pixel;
    int64_t rows;
    int64_t columns;
  };

  /// Calls `function(index among tiles, extent)`.
  template <class Function>
  void for_each_output(IndexRange tiles, const Function& function) const {
    for_each(tiles, [&](int64_t index, int64_t image, int64_t top, int64_t left) {
      function(index, Extent{(image * height_.output + top) * width_.output + left,
                             pixels_from(top, height_), pixels_from(left, width_)});
    });
  }

  /// Gives each tile a row in each plane. The strides are in floats.
  void transform_inputs(const float* x, IndexRange tiles, float* planes, int64_t row_stride,
                        int64_t plane_stride) const;

 private:
  int64_t side() const { return m_ + height_.kernel - 1; }
  int64_t start(int64_t tile) const {
    const int64_t dilation = width_.dilation;
    return dilation == 1 ? tile * m_ : tile / dilation * m_ * dilation + tile % dilation;
  }
  int64_t pixels_from(int64_t first, const ConvAxis& axis) const {
    const int64_t rest = axis.output - first;
    return rest >= m_ * axis.dilation ? m_ : divide_up(rest, axis.dilation);
  }

  template <class Function>
  void for_each(IndexRange tiles, const Function& function) const {
    const int64_t across = along(width_, m_, width_.output);
    const int64_t down = along(height_, m_, height_.output);
    int64_t image = tiles.begin / across / down;
    int64_t row = tiles.begin / across % down;
    int64_t column = tiles.begin % across;
    for (int64_t i = 0; i < tiles.size(); ++i) {
      function(i, image, start(row), start(column));
      if (++column == across) column = 0, ++row;
      if (row == down) row = 0, ++image;
    }
  }

  ConvAxis height_;
  ConvAxis width_;
  int64_t m_;
  simd::WinogradKernel transforms_;
  // A pixel of the padding.
  std::vector<float> zeros_;
};

}  // namespace graft::dnn
