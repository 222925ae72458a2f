// The file formats of models: recognized by content when read, and by extension when written.
#pragma once

#include <filesystem>

#include "graft/graph/network.h"
#include "graft/serialization/file.h"
#include "graft/serialization/import_options.h"
#include "graft/serialization/onnx/export.h"

namespace graft {

/// Reads a model of any format. `path` is its file, a folder that holds just one model, or the
/// prefix of a Paddle model's files.
Network read_network(const std::filesystem::path& path,
                     const serialization::ImportOptions& options = {});
Network read_network(const serialization::InputFile& file,
                     const serialization::ImportOptions& options = {});

/// Throws what `write_network` would about `path`, and writes nothing: for use before long work.
void check_writable(const std::filesystem::path& path);

/// Writes the format that the extension of `path` names: ".graft" or ".onnx".
void write_network(const Network& network, const std::filesystem::path& path,
                   const serialization::ExportOptions& options = {});

}  // namespace graft
