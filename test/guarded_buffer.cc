#include "graft/test/guarded_buffer.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>

#include "graft/dnn/element.h"
#include "graft/graph/memory.h"

namespace graft {
namespace {

constexpr size_t guard_bytes = 512;
constexpr std::byte poison{0xff};

// Calls `visit(byte offset in the layout, byte offset if contiguous, length)` to cover every
// element.
template <class Visit>
void for_each_run(const TensorLayout& layout, const Visit& visit) {
  const auto count = static_cast<int64_t>(layout.total_nr_elems());
  const auto size = static_cast<int64_t>(size_of(layout.dtype));
  const int64_t run = layout.is_contiguous() ? count : 1;
  for (int64_t i = 0; i < count; i += run) {
    visit(dnn::offset_of(layout, i) * size, i * size, static_cast<size_t>(run * size));
  }
}

}  // namespace

GuardedBuffer::GuardedBuffer(const TensorLayout& layout, bool misaligned) : layout_(layout) {
  const size_t element = size_of(layout.dtype);
  size_t below = 0;
  size_t above = 0;
  if (layout.total_nr_elems() > 0) {
    above = element;
    for (int axis = 0; axis < layout.ndim; ++axis) {
      const int64_t reach = (layout[axis] - 1) * layout.stride[axis];
      (reach < 0 ? below : above) += static_cast<size_t>(std::abs(reach)) * element;
    }
  }
  begin_ = guard_bytes + (misaligned ? element : 0);
  origin_ = begin_ + below;
  end_ = origin_ + above;
  size_ = end_ + guard_bytes;
  memory_ = allocate(size_);
  std::fill_n(memory_.get(), size_, poison);
  protect_guards(true);
}

GuardedBuffer GuardedBuffer::of_bytes(size_t bytes) {
  return {TensorLayout({bytes}, DType::Uint8), false};
}

void GuardedBuffer::protect_guards([[maybe_unused]] bool on) const {
  if (on) {
    ASAN_POISON_MEMORY_REGION(memory_.get(), begin_);
    ASAN_POISON_MEMORY_REGION(memory_.get() + end_, size_ - end_);
    return;
  }
  ASAN_UNPOISON_MEMORY_REGION(memory_.get(), size_);
}

void GuardedBuffer::store(const HostTensorND& values) const {
  const auto* source = static_cast<const std::byte*>(values.raw_ptr());
  for_each_run(layout_, [&](int64_t strided, int64_t flat, size_t length) {
    std::memcpy(data() + strided, source + flat, length);
  });
}

HostTensorND GuardedBuffer::load() const {
  HostTensorND values(layout_.shape(), layout_.dtype);
  auto* target = static_cast<std::byte*>(values.raw_ptr());
  for_each_run(layout_, [&](int64_t strided, int64_t flat, size_t length) {
    std::memcpy(target + flat, data() + strided, length);
  });
  return values;
}

bool GuardedBuffer::guards_intact() const {
  protect_guards(false);
  std::vector<std::byte> copy(memory_.get(), memory_.get() + size_);
  protect_guards(true);
  for_each_run(layout_, [&](int64_t strided, int64_t /*flat*/, size_t length) {
    std::fill_n(copy.data() + origin_ + strided, length, poison);
  });
  return copy[0] == poison && std::memcmp(copy.data(), copy.data() + 1, size_ - 1) == 0;
}

}  // namespace graft
