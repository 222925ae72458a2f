#pragma once

#include <vector>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/gemm.h"
#include "graft/dnn/simd/winograd.h"

namespace graft::dnn {

/// The m × m tiles of a convolution's output, for Winograd's F(m×m, 3×3).
class WinogradTiles {
 public:
  WinogradTiles(const ConvGeometry& g, int m);

  static bool suit(const ConvGeometry& g);
  static int64_t count(const ConvGeometry& g, int m) {
    return g.batch * divide_up(g.height().output, m) * divide_up(g.width().output, m);
  }

  const simd::WinogradKernel& transforms() const { return transforms_; }
  int64_t planes() const { return (m_ + 2) * (m_ + 2); }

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
      function(index,
               Extent{(image * height_.output + top) * width_.output + left,
                      std::min(m_, height_.output - top), std::min(m_, width_.output - left)});
    });
  }

  /// Gives each tile a row in each plane. The strides are in floats.
  void transform_inputs(const float* x, IndexRange tiles, float* planes, int64_t row_stride,
                        int64_t plane_stride) const;

 private:
  template <class Function>
  void for_each(IndexRange tiles, const Function& function) const {
    const int64_t across = divide_up(width_.output, m_);
    const int64_t down = divide_up(height_.output, m_);
    int64_t image = tiles.begin / across / down;
    int64_t row = tiles.begin / across % down;
    int64_t column = tiles.begin % across;
    for (int64_t i = 0; i < tiles.size(); ++i) {
      function(i, image, row * m_, column * m_);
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
