#include "graft/dnn/convolution_windows.h"

namespace graft::dnn {
namespace {

// From the start of the first window to the end of the last.
int64_t reach(const ConvAxis& axis) { return (axis.output - 1) * axis.stride + axis.extent(); }

bool is_padded(const ConvAxis& axis) { return axis.pad_begin != 0 || reach(axis) > axis.input; }

}  // namespace

Windows::Windows(const ConvGeometry& g)
    : height_(g.height()),
      width_(g.width()),
      channels_(g.input_channels()),
      is_padded_(is_padded(height_) || is_padded(width_)),
      image_rows_(is_padded_ ? reach(height_) : height_.input),
      row_floats_((is_padded_ ? reach(width_) : width_.input) * channels_),
      run_length_(g.group_inputs) {
  // The taps along an axis join into one run where each starts at the end of the one before.
  const auto runs_along = [&](const ConvAxis& axis, int64_t distance, bool may_join) {
    if (!may_join || distance != run_length_) return axis.kernel;
    run_length_ *= axis.kernel;
    return int64_t{1};
  };
  const int64_t across = runs_along(width_, width_.dilation * channels_, true);
  const int64_t down = runs_along(height_, height_.dilation * row_floats_, across == 1);
  for (int64_t i = 0; i < down; ++i) {
    for (int64_t j = 0; j < across; ++j) {
      runs_.push_back(i * height_.dilation * row_floats_ + j * width_.dilation * channels_);
    }
  }
}

bool Windows::are_practical(const ConvGeometry& g) {
  return std::ranges::all_of(g.axes, [](const ConvAxis& axis) {
    return reach(axis) <= 4 * (axis.input + axis.output + axis.kernel);
  });
}

int64_t Windows::floats_per_window() const {
  return channels_ * std::min(height_.stride, height_.kernel) *
         std::min(width_.stride, width_.kernel);
}

bool Windows::are_evenly_spaced() const {
  return width_.output * step() == height_.stride * row_floats_ &&
         height_.output * height_.stride == image_rows_;
}

int64_t Windows::block_size() const {
  // Neighbouring blocks copy the rows between them twice, which should be the smaller part.
  const int64_t shared_lines = (height_.extent() - 1) / height_.stride;
  return std::max(block_rows(floats_per_window()), 2 * shared_lines * width_.output);
}

size_t Windows::scratch_bytes(int64_t count) const {
  // The most output rows, and images, that so many windows can touch.
  const int64_t lines = divide_up(count - 1, width_.output) + 1;
  const int64_t images = divide_up(lines - 1, height_.output) + 1;
  const int64_t rows =
      (lines - 1) * std::min(height_.stride, image_rows_) + images * height_.extent();
  return align_up(count * sizeof(int64_t)) +
         (is_padded_ ? align_up(rows * row_floats_ * sizeof(float)) : 0);
}

int64_t Windows::first_row(int64_t window) const {
  const int64_t line = window / width_.output;
  return line / height_.output * image_rows_ + line % height_.output * height_.stride;
}

std::span<const float> Windows::input_of(const float* x, IndexRange windows) const {
  const auto offset = [&](int64_t window) {
    const int64_t line = window / width_.output;
    const int64_t row = height_.source(line % height_.output, height_.kernel - 1);
    const int64_t column = window % width_.output * width_.stride;
    return (line / height_.output * height_.input +
            std::clamp<int64_t>(row, 0, height_.input - 1)) *
               width_.input +
           std::min(column, width_.input - 1);
  };
  if (windows.size() <= 0) return {};
  const int64_t first = offset(windows.begin);
  return {x + first * channels_, x + std::max(first, offset(windows.end - 1) + 1) * channels_};
}

void Windows::copy_rows(const float* x, IndexRange rows, float* copy) const {
  const int64_t input_row = width_.input * channels_;
  const int64_t shift = width_.pad_begin * channels_;
  const int64_t begin = std::clamp<int64_t>(shift, 0, row_floats_);
  const int64_t end = std::clamp(shift + input_row, begin, row_floats_);
  int64_t image = rows.begin / image_rows_;
  int64_t row = rows.begin % image_rows_;
  for (int64_t i = 0; i < rows.size(); ++i, copy += row_floats_) {
    const int64_t source = row - height_.pad_begin;
    if (height_.contains(source) && begin < end) {
      std::fill(copy, copy + begin, 0.0F);
      std::copy_n(x + (image * height_.input + source) * input_row + (begin - shift), end - begin,
                  copy + begin);
      std::fill(copy + end, copy + row_floats_, 0.0F);
    } else {
      std::fill_n(copy, row_floats_, 0.0F);
    }
    if (++row == image_rows_) row = 0, ++image;
  }
}

simd::RowSet Windows::locate(const float* x, IndexRange windows, std::byte* scratch) const {
  const std::span offsets(reinterpret_cast<int64_t*>(scratch), windows.size());
  const int64_t top = first_row(windows.begin);
  const int64_t distance = step();
  int64_t line = windows.begin / width_.output % height_.output;
  int64_t column = windows.begin % width_.output;
  int64_t line_offset = 0;
  for (int64_t i = 0; i < windows.size(); column = 0) {
    const int64_t end = std::min(i + width_.output - column, windows.size());
    int64_t offset = line_offset + column * distance;
#pragma GCC unroll 4
    for (; i < end; ++i, offset += distance) offsets[i] = offset;
    const bool ends_image = line + 1 == height_.output;
    line_offset +=
        (ends_image ? image_rows_ - line * height_.stride : height_.stride) * row_floats_;
    line = ends_image ? 0 : line + 1;
  }
  if (!is_padded_) return {x + top * row_floats_, offsets, runs_, run_length_};

  auto* copy = reinterpret_cast<float*>(scratch + align_up(offsets.size_bytes()));
  copy_rows(x, {top, first_row(windows.end - 1) + height_.extent()}, copy);
  return {copy, offsets, runs_, run_length_};
}

}  // namespace graft::dnn
