// Reads a TensorProto, the `.pb` file in which ONNX's test cases keep inputs and outputs.
#pragma once

#include <filesystem>

#include "graft/graph/tensor.h"
#include "graft/serialization/file.h"

namespace graft::serialization {

/// The tensor, in memory of its own. Throws `FileError` if the file is damaged or holds something
/// else, and `UnsupportedError` for an element type that graft lacks.
HostTensorND load_onnx_tensor(const std::filesystem::path& path);
HostTensorND load_onnx_tensor(const InputFile& file);

}  // namespace graft::serialization
