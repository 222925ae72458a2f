#pragma once

#include "graft/graph/tensor.h"
#include "graft/serialization/onnx/external_data.h"
#include "graft/serialization/onnx/model.h"

namespace graft::serialization::onnx {

/// Turns the stored tensors of one file into real ones.
class TensorDecoder {
 public:
  enum class Memory : uint8_t {
    /// A read-only view of the file, where that can be kept alive and is aligned to an element.
    Shared,
    Own,
  };

  TensorDecoder(const InputFile& file, Memory memory)
      : file_(file), memory_(memory), external_(file) {}

  /// Throws `FileError` unless the data fits the type and the shape.
  HostTensorND decode(const StoredTensor& stored);

 private:
  HostTensorND from_bytes(const InputFile& file, std::span<const Bytes> chunks,
                          const TensorLayout& layout) const;
  HostTensorND from_sparse(const StoredTensor& stored, const TensorLayout& layout);

  const InputFile& file_;
  Memory memory_;
  ExternalData external_;
  size_t sparse_bytes_ = 0;
};

}  // namespace graft::serialization::onnx
