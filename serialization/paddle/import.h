// Reads PaddlePaddle inference models: the legacy program, and Paddle 3's JSON program.
//
//   Network network = serialization::import_paddle("ch_PP-OCRv3_det/inference");
//
// Weights become constants under their own names. A missing or damaged file throws `FileError`, and
// one `UnsupportedError` lists all the operators, types and attribute values that graft lacks.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "graft/graph/network.h"
#include "graft/serialization/file.h"
#include "graft/serialization/import_options.h"

namespace graft::serialization {

/// `path` is the program (.pdmodel, .json or __model__), the prefix that it was saved with, or its
/// folder. The weights are found beside it. They may be views of the mapped file, so nobody may
/// overwrite that in place while they live.
Network import_paddle(const std::filesystem::path& path, const ImportOptions& options = {});
Network import_paddle(const InputFile& program, const ImportOptions& options = {});
/// With a file of weights from anywhere.
Network import_paddle(const InputFile& program, const InputFile& weights,
                      const ImportOptions& options = {});
/// Copies the weights, so the bytes need not outlive the call. `weights` is empty if there are
/// none.
Network import_paddle(std::span<const std::byte> program, std::span<const std::byte> weights,
                      const ImportOptions& options = {});

/// The operators of a program for which graft has no converter, in order. It needs no weights.
std::vector<std::string> unsupported_paddle_operators(const InputFile& program);

}  // namespace graft::serialization
