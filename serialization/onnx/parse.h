// From protobuf's wire format to the structures of model.h.
#pragma once

#include "graft/serialization/onnx/model.h"

namespace graft::serialization::onnx {

/// These throw `FileError` on bytes that are cut short or damaged. The results refer to `bytes`.
Model parse_model(Bytes bytes);
StoredTensor parse_tensor(Bytes bytes);

/// True if the first fields have the numbers and the wire types of that message's.
bool starts_as_model(Bytes bytes);
bool starts_as_tensor(Bytes bytes);

}  // namespace graft::serialization::onnx
