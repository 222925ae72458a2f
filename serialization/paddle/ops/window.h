// What convolution and pooling share.
#pragma once

#include "graft/dnn/window.h"
#include "graft/serialization/paddle/node.h"

namespace graft::serialization::paddle {

/// How a window with `rank` spatial axes moves over an image.
struct Window {
  Window(Node& node, int rank);

  /// Turns SAME into explicit pads, if they are the same on every run. `kernel` has `rank` sizes.
  void settle(const Shape& image, const std::vector<int64_t>& kernel);
  /// What SAME adds to the spatial axes of `image`, both ends together.
  SymbolVar same_totals(SymbolVar image, const std::vector<int64_t>& kernel) const;
  std::vector<int64_t> spatial_axes() const;

  int rank;
  dnn::Format format;
  /// EXPLICIT or SAME.
  dnn::Padding padding;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  /// All the starts, then all the ends.
  std::vector<int64_t> pads;
};

/// The number of spatial axes that the name of an operator such as "conv3d" promises.
int spatial_rank(const Node& node);

/// An argument with a size of at least `least` for each of `rank` axes, or else `least` for all.
std::vector<int64_t> per_axis(Node& node, std::string_view name, int rank, int64_t least);

}  // namespace graft::serialization::paddle
