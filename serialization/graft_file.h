// Saving and loading networks as `.graft` files. docs/file-format.md describes the bytes.
#pragma once

#include "graft/graph/network.h"
#include "graft/serialization/file.h"

namespace graft::serialization {

/// What was written.
struct SaveSummary {
  /// The nodes, those of subgraphs included.
  size_t nr_opr = 0;
  /// Equal for equal files.
  uint64_t content_hash = 0;
  size_t tot_bytes = 0;
  size_t tensor_value_bytes = 0;
};

/// Writes the inputs and all that the outputs need, with the parameters' present values, and
/// commits the file. Throws before writing anything if an operator is not registered.
SaveSummary save_graft(const Network& network, OutputFile& file);
SaveSummary save_graft(const Network& network, const std::filesystem::path& path);

/// How a file is checked.
struct LoadOptions {
  /// If false, only the graph's checksum is compared, and no constant is read until it is used.
  bool verify_weights = true;
  /// How many threads compute checksums. 0 means all that the process may use.
  int threads = 0;
};

/// Constants stay in the mapped file, and parameters are copied. The result does not depend on
/// `file`. Throws `FileError` if it is cut, damaged or of another format, and `UnsupportedError` if
/// it needs a newer graft or operators that are not registered.
Network load_graft(const InputFile& file, const LoadOptions& options = {});
Network load_graft(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace graft::serialization
