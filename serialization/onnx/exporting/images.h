// ONNX has images only with their channels first, and windows only as attributes.
#pragma once

#include "graft/dnn/convolution.h"
#include "graft/dnn/window.h"
#include "graft/graph/node.h"

namespace graft::serialization::exporting {

/// An image of `format` as NCHW, and back.
SymbolVar channels_first(SymbolVar image, dnn::Format format);
SymbolVar in_format(SymbolVar image, dnn::Format format);

/// A filter of `format` as OIHW, and back.
SymbolVar outputs_first(SymbolVar filter, dnn::FilterFormat format);
SymbolVar in_format(SymbolVar filter, dnn::FilterFormat format);

/// The window along each spatial axis of an OIHW filter, whose sizes count as 1 where they vary.
std::vector<dnn::WindowAxis> window_of(const dnn::Convolution::Param& param, SymbolVar filter);

/// One field of each axis.
std::vector<int64_t> each(const std::vector<dnn::WindowAxis>& window,
                          int64_t dnn::WindowAxis::* field);

/// The padding before and after each axis, as two lists, from those of the kernel's and the
/// image's sizes.
std::pair<SymbolVar, SymbolVar> pads_of(const std::vector<dnn::WindowAxis>& window,
                                        dnn::Padding padding, SymbolVar kernel, SymbolVar sizes);

}  // namespace graft::serialization::exporting
