#pragma once

#include "graft/serialization/onnx/model.h"

namespace graft::serialization::onnx {

/// Throws `FileError` if a ModelProto passes the limits on nodes, attributes or nesting. It builds
/// nothing, so it takes a small part of the time that parsing would, and it leaves damage to that.
void check_limits(Bytes model);

}  // namespace graft::serialization::onnx
