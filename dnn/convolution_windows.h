#pragma once

#include <cstddef>
#include <vector>

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/gemm.h"

namespace graft::dnn {

/// The windows of a planar convolution as the rows of a matrix, one for each output pixel of each
/// image. They are read in place, or where they reach into the padding, from a padded copy of just
/// the image rows that a block of windows needs.
class Windows {
 public:
  explicit Windows(const ConvGeometry& g);

  /// False if the padding is so much larger than the image that copies would be wasteful.
  static bool are_practical(const ConvGeometry& g);

  /// The parts of a window of the first group, in the order of a filter's taps.
  const std::vector<int64_t>& runs() const { return runs_; }
  int64_t run_length() const { return run_length_; }
  /// The distance to the next window in the same image row.
  int64_t step() const { return width_.stride * channels_; }
  /// About how much more of the input each further window reads.
  int64_t floats_per_window() const;

  /// True if each window lies a step after the one before, from line to line too.
  bool are_evenly_spaced() const;
  /// How many windows to take together, so that their input stays in the cache.
  int64_t block_size() const;

  /// About the part of `x` that these windows read and earlier ones do not, to fetch it beforehand.
  std::span<const float> input_of(const float* x, IndexRange windows) const;

  /// The aligned scratch memory that `locate` needs for up to `count` windows.
  size_t scratch_bytes(int64_t count) const;
  /// The given windows of `x`, valid while `scratch` is left alone.
  simd::RowSet locate(const float* x, IndexRange windows, std::byte* scratch) const;

 private:
  int64_t first_row(int64_t window) const;
  void copy_rows(const float* x, IndexRange rows, float* copy) const;

  ConvAxis height_;
  ConvAxis width_;
  int64_t channels_;
  bool is_padded_;
  // Of the memory that windows are read from, where the images' rows follow each other.
  int64_t image_rows_;
  int64_t row_floats_;
  std::vector<int64_t> runs_;
  int64_t run_length_;
};

}  // namespace graft::dnn
