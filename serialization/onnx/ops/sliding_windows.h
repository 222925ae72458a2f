#pragma once

#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

/// The windows of a convolution as index tensors, for operators that gather or scatter them. Sizes
/// are int64 lists with an element for each spatial axis, and need not be known on import.
class SlidingWindows {
 public:
  /// Reads the node's strides, dilations and padding. `rank` counts the spatial axes.
  SlidingWindows(OnnxNode& node, int rank, SymbolVar image, SymbolVar kernel);

  /// The padding at every start, and then at every end.
  SymbolVar pads() const { return pads_; }
  SymbolVar padded() const { return padded_; }
  /// The windows along each axis.
  SymbolVar counts() const { return counts_; }

  /// [window, tap]: the place along one axis of the padded image. A kernel that is larger than that
  /// image is an error when it is computed.
  SymbolVar places(int axis) const;
  /// [window, tap]: the row-major offset in the padded image.
  SymbolVar offsets() const;

 private:
  int rank_;
  SymbolVar kernel_;
  SymbolVar strides_;
  SymbolVar dilations_;
  SymbolVar pads_;
  SymbolVar padded_;
  SymbolVar counts_;
};

}  // namespace graft::serialization::onnx
