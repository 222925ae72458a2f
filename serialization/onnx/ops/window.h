// The attributes that convolution and pooling share.
#pragma once

#include "graft/dnn/window.h"
#include "graft/serialization/onnx/converter.h"

namespace graft::serialization::onnx {

/// Sets the `strides`, `dilations`, `padding` and `pads` of `param`.
template <class Param>
void read_window(OnnxNode& node, Param& param) {
  using dnn::Padding;
  param.strides = node.integers("strides");
  param.dilations = node.integers("dilations");
  param.pads = node.integers("pads");
  param.padding = node.choice<Padding>("auto_pad", {{"NOTSET", Padding::EXPLICIT},
                                                    {"", Padding::EXPLICIT},
                                                    {"SAME_UPPER", Padding::SAME},
                                                    {"SAME_LOWER", Padding::SAME_LOWER},
                                                    {"VALID", Padding::VALID}});
  // The standard forbids giving both. Exporters that do so mean `auto_pad`.
  if (param.padding != Padding::EXPLICIT) param.pads.clear();
}

}  // namespace graft::serialization::onnx
