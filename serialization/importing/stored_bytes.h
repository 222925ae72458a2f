#pragma once

#include "graft/graph/tensor.h"
#include "graft/serialization/file.h"

namespace graft::serialization {

/// The tensor whose little-endian elements are `chunks` of `file`, joined. With `may_share`, it is
/// a view of the file where that is possible. Throws `FileError` if the sizes disagree.
HostTensorND tensor_from_bytes(const InputFile& file,
                               std::span<const std::span<const std::byte>> chunks,
                               const TensorLayout& layout, bool may_share);

}  // namespace graft::serialization
