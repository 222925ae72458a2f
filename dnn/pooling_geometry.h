// Where each window of a pooling lies, with the padding already cut away.
#pragma once

#include <array>
#include <vector>

#include "graft/dnn/pooling.h"
#include "graft/dnn/window.h"

namespace graft::dnn {

/// One window along one axis.
struct WindowSpan {
  /// The position of the first tap inside the input, and the number of such taps.
  int64_t first = 0;
  int64_t count = 0;
  /// This axis's factor of an average's divisor. At least 1.
  int64_t divisor = 1;
};

struct PoolingAxis {
  WindowAxis window;
  int64_t input_size = 1;
  /// One for each output position.
  std::vector<WindowSpan> spans{{.count = 1}};

  int64_t output_size() const { return std::ssize(spans); }
};

/// One window's taps, as positions among an image's pixels in row-major order.
struct WindowBox {
  int64_t first = 0;
  std::array<int64_t, 3> count{};
  std::array<int64_t, 3> step{};
  double divisor = 1;

  template <class Visit>
  [[gnu::always_inline]] void for_each(const Visit& visit) const {
    for (int64_t d = 0; d < count[0]; ++d) {
      for (int64_t h = 0; h < count[1]; ++h) {
        const int64_t row = first + d * step[0] + h * step[1];
        for (int64_t w = 0; w < count[2]; ++w) visit(row + w * step[2]);
      }
    }
  }
};

/// Every pooling seen as [images, depth, height, width, channels]. In NCHW each plane is an image
/// of one channel.
struct PoolingGeometry {
  PoolingGeometry(const Pooling::Param& param, const TensorShape& input, const TensorShape& output);

  bool is_max;
  int64_t images;
  int64_t channels;
  std::array<PoolingAxis, 3> axes;

  int64_t input_pixels() const {
    return axes[0].input_size * axes[1].input_size * axes[2].input_size;
  }
  /// An image's output has `output_rows` rows of `output_width` pixels.
  int64_t output_rows() const { return axes[0].output_size() * axes[1].output_size(); }
  int64_t output_width() const { return axes[2].output_size(); }
  int64_t output_pixels() const { return output_rows() * output_width(); }

  /// The input rows under an output row, as a box that is one tap wide, at column 0.
  WindowBox row_box(int64_t row) const;
  /// The window at `column` of the row that `rows` describes.
  WindowBox box(WindowBox rows, int64_t column) const {
    const WindowSpan& span = axes[2].spans[column];
    rows.first += span.first;
    rows.count[2] = span.count;
    rows.divisor *= static_cast<double>(span.divisor);
    return rows;
  }

  /// The number of taps that the whole pooling reads.
  double taps() const;
  /// How many of `threads` the work is worth.
  int useful_threads(int threads) const;
  size_t held_bytes() const;
};

}  // namespace graft::dnn
