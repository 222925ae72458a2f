#include "graft/serialization/onnx/exporting/images.h"

#include "graft/dnn/window.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

using dnn::Padding;
using dnn::WindowAxis;

// The axes `front`, then those from `first` to before `last`, then `back`.
SymbolVar reordered(SymbolVar x, std::vector<int64_t> front, int first, int last,
                    const std::vector<int64_t>& back = {}) {
  for (int axis = first; axis < last; ++axis) front.push_back(axis);
  front.insert(front.end(), back.begin(), back.end());
  return opr::Transpose::make(x, front);
}

}  // namespace

SymbolVar channels_first(SymbolVar image, dnn::Format format) {
  if (format == dnn::Format::NCHW) return image;
  return reordered(image, {0, -1}, 1, rank_of(image) - 1);
}

SymbolVar in_format(SymbolVar image, dnn::Format format) {
  return format == dnn::Format::NCHW ? image : reordered(image, {0}, 2, rank_of(image), {1});
}

SymbolVar outputs_first(SymbolVar filter, dnn::FilterFormat format) {
  if (format == dnn::FilterFormat::OIHW) return filter;
  return reordered(filter, {-1, -2}, 0, rank_of(filter) - 2);
}

SymbolVar in_format(SymbolVar filter, dnn::FilterFormat format) {
  if (format == dnn::FilterFormat::OIHW) return filter;
  return reordered(filter, {}, 2, rank_of(filter), {1, 0});
}

std::vector<WindowAxis> window_of(const dnn::Convolution::Param& param, SymbolVar filter) {
  const int rank = rank_of(filter) - 2;
  std::vector<WindowAxis> window;
  for (int i = 0; i < rank; ++i) {
    const Dim& size = filter.type().shape[2 + i];
    window.push_back(dnn::window_axis(i, rank, size.is_known() ? size.value() : 1, param.strides,
                                      param.dilations, param.pads));
  }
  return window;
}

std::vector<int64_t> each(const std::vector<WindowAxis>& window, int64_t WindowAxis::* field) {
  std::vector<int64_t> values;
  values.reserve(window.size());
  for (const WindowAxis& axis : window) values.push_back(axis.*field);
  return values;
}

std::pair<SymbolVar, SymbolVar> pads_of(const std::vector<WindowAxis>& window, Padding padding,
                                        SymbolVar kernel, SymbolVar sizes) {
  const auto list = [&](int64_t WindowAxis::* field) {
    return opr::integers(sizes.graph(), each(window, field));
  };
  if (padding == Padding::EXPLICIT)
    return {list(&WindowAxis::pad_begin), list(&WindowAxis::pad_end)};
  const SymbolVar none = opr::integers(sizes.graph(), std::vector<int64_t>(window.size()));
  if (padding == Padding::VALID) return {none, none};
  const SymbolVar strides = list(&WindowAxis::stride);
  const SymbolVar extent = (kernel - 1) * list(&WindowAxis::dilation) + 1;
  const SymbolVar total = opr::max((sizes - 1) / strides * strides + extent - sizes, 0);
  const SymbolVar before = (padding == Padding::SAME ? total : total + 1) / 2;
  return {before, total - before};
}

}  // namespace graft::serialization::exporting
