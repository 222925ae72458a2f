// Writes ONNX models.
//
//   serialization::export_onnx(network, "model.onnx");
//
// Inputs, outputs, weights and inner tensors keep their names, and parameters are written with
// their present values. What ONNX cannot express throws an `UnsupportedError` that names the node.
#pragma once

#include <filesystem>

#include "graft/graph/network.h"
#include "graft/serialization/file.h"

namespace graft::serialization {

/// How an ONNX model is written.
struct ExportOptions {
  /// Puts the weights into a second file, whose name is the model's followed by ".data". A model
  /// that would pass ONNX's limit of 2 GiB is written that way in any case.
  bool external_data = false;
};

/// If it throws, earlier files of these names are as they were.
void export_onnx(const Network& network, const std::filesystem::path& path,
                 const ExportOptions& options = {});
/// Writes one piece, and commits it. Throws if that would pass 2 GiB.
void export_onnx(const Network& network, OutputFile& file);

}  // namespace graft::serialization
