// Linear maps along one axis, as gathers with weights, for those that ONNX has no operator for.
#pragma once

#include "graft/dnn/resize.h"
#include "graft/graph/node.h"

namespace graft::serialization::exporting {

/// Output i is the sum over k of `weights[i, k]` times the input at `indices[i, k]`.
struct Taps {
  int axis;
  /// Of rank 1 if there are no weights.
  SymbolVar indices;
  /// May be null.
  SymbolVar weights;

  SymbolVar apply(SymbolVar x) const;
  /// The adjoint. `size` is a list with the input's size.
  SymbolVar spread(SymbolVar y, SymbolVar size) const;
};

/// Those of resizing `x`, for each axis that may change. `region` may be null. A position outside
/// the region of `TfCropAndResize` gets no weight.
std::vector<Taps> resize_taps(const dnn::ResizeOptions& options, SymbolVar x, SymbolVar target,
                              SymbolVar region);

}  // namespace graft::serialization::exporting
