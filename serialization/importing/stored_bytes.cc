#include "graft/serialization/importing/stored_bytes.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace graft::serialization {

static_assert(std::endian::native == std::endian::little, "elements are read in place");

HostTensorND tensor_from_bytes(const InputFile& file,
                               std::span<const std::span<const std::byte>> chunks,
                               const TensorLayout& layout, bool may_share) {
  size_t size = 0;
  for (const auto chunk : chunks) size += chunk.size();
  if (size != layout.bytes()) {
    fail<FileError>("expected ", layout.bytes(), " bytes for ", layout, ", got ", size);
  }
  const bool is_bool = layout.dtype == DType::Bool;
  if (may_share && chunks.size() == 1 && !is_bool) return file.tensor(chunks[0], layout);
  HostTensorND tensor(layout.shape(), layout.dtype);
  auto* const first = static_cast<uint8_t*>(tensor.raw_ptr());
  uint8_t* next = first;
  for (const auto chunk : chunks) {
    std::memcpy(next, chunk.data(), chunk.size());
    next += chunk.size();
    file.release(chunk);
  }
  if (is_bool) std::transform(first, next, first, [](uint8_t byte) { return byte != 0; });
  return tensor;
}

}  // namespace graft::serialization
