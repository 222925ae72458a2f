// Copying the right operand of a product into the order in which the kernel reads it.
#pragma once

#include <cstdint>

namespace graft::dnn {

/// A matrix whose rows are counted by two indices, as a filter's are by tap and input channel.
/// Strides are in elements, and may be negative.
struct PanelSource {
  const float* data;
  int64_t columns;
  int64_t column_stride;
  int64_t inner;
  int64_t inner_stride;
  int64_t outer = 1;
  int64_t outer_stride = 0;
};

/// Writes the rows of `source` one after the other, each padded with zeros to `width`.
void pack_panel(const PanelSource& source, int64_t width, float* panel);

}  // namespace graft::dnn
