#include "graft/serialization/onnx/ops/sliding_windows.h"

#include "graft/dnn/window.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/convolution.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/serialization/onnx/ops/sizes.h"
#include "graft/serialization/onnx/ops/window.h"

namespace graft::serialization::onnx {

SlidingWindows::SlidingWindows(OnnxNode& node, int rank, SymbolVar image, SymbolVar kernel)
    : rank_(rank), kernel_(kernel) {
  GRAFT_CHECK(rank >= 1 && 2 * rank <= max_rank, "expected 1 to ", max_rank / 2,
              " spatial axes, got ", rank);
  opr::Convolution::Param param;
  read_window(node, param);
  std::vector<dnn::WindowAxis> axes;
  for (int i = 0; i < rank; ++i)
    axes.push_back(dnn::window_axis(i, rank, 1, param.strides, param.dilations, param.pads));
  const auto list = [&](int64_t dnn::WindowAxis::* field) {
    std::vector<int64_t> values;
    for (const dnn::WindowAxis& axis : axes) values.push_back(axis.*field);
    return opr::integers(node.graph(), values);
  };
  strides_ = list(&dnn::WindowAxis::stride);
  dilations_ = list(&dnn::WindowAxis::dilation);
  SymbolVar begins = list(&dnn::WindowAxis::pad_begin);
  SymbolVar ends = list(&dnn::WindowAxis::pad_end);
  const SymbolVar extent = (kernel - 1) * dilations_ + 1;
  if (param.padding == dnn::Padding::SAME || param.padding == dnn::Padding::SAME_LOWER) {
    const SymbolVar total = opr::max((image - 1) / strides_ * strides_ + extent - image, 0);
    begins = (param.padding == dnn::Padding::SAME ? total : total + 1) / 2;
    ends = total - begins;
  }
  pads_ = size_list(node.graph(), {begins, ends});
  padded_ = image + begins + ends;
  counts_ = opr::max(padded_ - extent, 0) / strides_ + 1;
}

SymbolVar SlidingWindows::places(int axis) const {
  const auto steps = [&](SymbolVar counts, SymbolVar distances, int later_axes) {
    return with_trailing_axes(opr::arange(element_at(counts, axis)) * element_at(distances, axis),
                              later_axes);
  };
  const SymbolVar places =
      steps(counts_, strides_, 2 * rank_ - 1 - axis) + steps(kernel_, dilations_, rank_ - 1 - axis);
  const SymbolVar checked = opr::Gather::make(opr::arange(element_at(padded_, axis)), places);
  return as_matrix(checked.broadcast(size_list(places.graph(), {counts_, kernel_})), rank_);
}

SymbolVar SlidingWindows::offsets() const {
  SymbolVar offsets = places(0);
  for (int axis = 1; axis < rank_; ++axis)
    offsets = offsets * element_at(padded_, axis) + places(axis);
  return offsets;
}

}  // namespace graft::serialization::onnx
