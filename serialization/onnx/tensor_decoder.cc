#include "graft/serialization/onnx/tensor_decoder.h"

#include <cstring>

#include "graft/serialization/importing/stored_bytes.h"
#include "graft/serialization/limits.h"
#include "graft/serialization/onnx/element_type.h"

namespace graft::serialization::onnx {
namespace {

TensorLayout layout_of(const StoredTensor& stored) {
  const DType dtype = dtype_from_code(stored.element_type);
  try {
    const TensorLayout layout(TensorShape(stored.sizes), dtype);
    layout.bytes();
    return layout;
  } catch (const Error& error) {
    fail<FileError>(error.what());
  }
}

HostTensorND from_words(const std::vector<int64_t>& words, const TensorLayout& layout) {
  const bool is_wide_float = is_floating(layout.dtype) && !is_half(layout.dtype);
  if (words.size() != layout.total_nr_elems() || is_wide_float) {
    fail<FileError>("expected the ", layout.total_nr_elems(), " elements of ", layout, ", got ",
                    words.size(), " integers");
  }
  HostTensorND tensor(layout.shape(), layout.dtype);
  const size_t width = size_of(layout.dtype);
  auto* target = static_cast<std::byte*>(tensor.raw_ptr());
  for (size_t i = 0; i < words.size(); ++i) {
    const int64_t word = layout.dtype == DType::Bool ? words[i] != 0 : words[i];
    std::memcpy(target + i * width, &word, width);
  }
  return tensor;
}

// Each index is either one offset or one coordinate for each axis.
int64_t sparse_offset(std::span<const int64_t> index, const TensorShape& shape) {
  const TensorShape bounds = index.size() == 1 ? TensorShape{shape.total_nr_elems()} : shape;
  int64_t offset = 0;
  for (int axis = 0; axis < bounds.ndim; ++axis) {
    if (index[axis] < 0 || index[axis] >= bounds[axis]) {
      fail<FileError>("expected sparse indices within ", shape, ", got ", index);
    }
    offset = offset * bounds[axis] + index[axis];
  }
  return offset;
}

}  // namespace

HostTensorND TensorDecoder::from_bytes(const InputFile& file, std::span<const Bytes> chunks,
                                       const TensorLayout& layout) const {
  return tensor_from_bytes(file, chunks, layout, memory_ == Memory::Shared);
}

HostTensorND TensorDecoder::from_sparse(const StoredTensor& stored, const TensorLayout& layout) {
  if (layout.bytes() > max_sparse_bytes - sparse_bytes_) {
    fail<FileError>("expected sparse tensors of at most ", max_sparse_bytes, " bytes in all, got ",
                    layout, " after ", sparse_bytes_, " bytes");
  }
  sparse_bytes_ += layout.bytes();
  const HostTensorND values = decode(stored.sparse[0]);
  HostTensorND tensor = HostTensorND::zeros(layout.shape(), layout.dtype);
  if (values.empty()) return tensor;
  const HostTensorND indices = decode(stored.sparse[1]);
  const size_t count = values.size();
  if (indices.shape() != TensorShape{count} && indices.shape() != TensorShape{count, layout.ndim}) {
    fail<FileError>("expected indices for ", count, " elements of ", layout, ", got ",
                    indices.layout());
  }
  const std::vector<int64_t> numbers = indices.to_vector<int64_t>();
  const size_t length = numbers.size() / count;
  const size_t width = size_of(layout.dtype);
  for (size_t i = 0; i < count; ++i) {
    const int64_t offset = sparse_offset(std::span(numbers).subspan(i * length, length), layout);
    std::memcpy(static_cast<std::byte*>(tensor.raw_ptr()) + offset * width,
                static_cast<const std::byte*>(values.raw_ptr()) + i * width, width);
  }
  return tensor;
}

HostTensorND TensorDecoder::decode(const StoredTensor& stored) {
  const TensorLayout layout = layout_of(stored);
  if (!stored.sparse.empty()) return from_sparse(stored, layout);
  if (stored.external && layout.bytes() > 0) {
    const FileRange range = external_.locate(*stored.external, layout.bytes());
    return from_bytes(range.file, {&range.bytes, 1}, layout);
  }
  if (stored.chunks.empty() && !stored.words.empty()) return from_words(stored.words, layout);
  return from_bytes(file_, stored.chunks, layout);
}

}  // namespace graft::serialization::onnx
