// A resize as one sparse matrix for each axis.
#pragma once

#include <span>
#include <vector>

#include "graft/dnn/resize.h"

namespace graft::dnn {

struct ResizeTap {
  int64_t index;
  double weight;
};

/// The input elements that each output position of one axis blends. No weight is zero, so an
/// infinity spreads no further than it must. A position outside a cropped input has no taps.
struct ResizeTable {
  int64_t input_size = 1;
  int64_t output_size = 1;
  /// Position i owns taps [starts[i], starts[i + 1]). Empty for an axis that is left alone.
  std::vector<int64_t> starts;
  std::vector<ResizeTap> taps;

  bool is_identity() const { return starts.empty(); }
  std::span<const ResizeTap> at(int64_t position) const {
    return {taps.data() + starts[position], taps.data() + starts[position + 1]};
  }

  ResizeTable transposed() const;
  size_t held_bytes() const;
};

/// The tables of all axes, with neighbours that are left alone merged into one. Neither shape may
/// be empty.
std::vector<ResizeTable> resize_tables(const Resize::Param& param, const TensorShape& input,
                                       const TensorShape& output);

}  // namespace graft::dnn
