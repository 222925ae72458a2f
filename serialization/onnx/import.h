// Reads ONNX models.
//
//   Network network = import_onnx("model.onnx", {.shapes = {{"x", {1, 3, 64, 64}}}});
//
// Weights become constants under their own names, also where the model lists them as inputs. Nodes
// and tensors keep their names. The metadata holds the model's own entries, and its producer,
// opsets and description under keys that start with "onnx.".
//
// A damaged file throws `FileError`. One `UnsupportedError` lists all the operators, types and
// attribute values that graft lacks; "graft/serialization/onnx/converter.h" adds operators.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "graft/graph/network.h"
#include "graft/serialization/file.h"
#include "graft/serialization/import_options.h"

namespace graft::serialization {

/// The newest opset of the default domain whose meanings graft knows. A later one gives a warning.
inline constexpr int64_t newest_onnx_opset = 26;

/// Weights may be views of the mapped file, so nobody may overwrite it in place while they live.
/// External data must lie under the model's folder.
Network import_onnx(const std::filesystem::path& path, const ImportOptions& options = {});
Network import_onnx(const InputFile& file, const ImportOptions& options = {});
/// Copies the weights, so `bytes` need not outlive the call. There can be no external data.
Network import_onnx(std::span<const std::byte> bytes, const ImportOptions& options = {});

}  // namespace graft::serialization
