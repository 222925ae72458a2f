// A lowered network as the messages of onnx.proto.
#pragma once

#include "graft/serialization/onnx/exporting/lowering.h"
#include "graft/serialization/onnx/exporting/message.h"

namespace graft::serialization::exporting {

/// The weights that lie outside a model's own file.
struct DataFile {
  /// Relative to the model's folder.
  std::string name;
  Message content;
};

/// A `ModelProto`. Unless `data` is null, all but the smallest weights go there.
Message encode_model(const LoweredModel& model, DataFile* data);

}  // namespace graft::serialization::exporting
