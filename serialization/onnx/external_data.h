// The files that hold a model's weights apart from its graph.
#pragma once

#include <map>

#include "graft/serialization/file.h"

namespace graft::serialization::onnx {

struct FileRange {
  const InputFile& file;
  std::span<const std::byte> bytes;
};

/// Opens each file once.
class ExternalData {
 public:
  explicit ExternalData(const InputFile& model) : model_(model) {}

  /// The `size` bytes that a tensor's entries ("location", "offset", "length") point to. Throws
  /// `FileError` unless they lie in a file under the model's folder.
  FileRange locate(const std::map<std::string, std::string>& entries, size_t size);

 private:
  const InputFile& open(const std::string& location);

  const InputFile& model_;
  std::map<std::string, std::unique_ptr<InputFile>> files_;
};

}  // namespace graft::serialization::onnx
