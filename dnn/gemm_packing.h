// Copying the right operand of a product into the order in which the kernel reads it.
#pragma once

#include <cstdint>

namespace graft::dnn {

/// An index of a tensor. The stride is in elements, and may be negative.
struct Steps {
  int64_t count = 1;
  int64_t stride = 0;
};

/// A matrix whose rows are counted by up to three indices, fastest first, as a filter's are by
/// input channel, tap column and tap row.
struct PanelSource {
  const float* data;
  Steps columns;
  Steps inner;
  Steps middle;
  Steps outer;

  int64_t rows() const { return inner.count * middle.count * outer.count; }
};

/// Writes the rows of `source` one after the other, each padded with zeros to `width`.
void pack_panel(const PanelSource& source, int64_t width, float* panel);

}  // namespace graft::dnn
