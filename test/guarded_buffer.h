// Memory that shows whether a kernel wrote where it should not.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "graft/graph/tensor.h"

namespace graft {

/// Room for one tensor, between guards, and filled with bytes that are NaN in every float type.
/// Under AddressSanitizer, reading a guard is caught too.
class GuardedBuffer {
 public:
  /// `misaligned` puts the tensor one element past a 64-byte boundary instead of on it.
  GuardedBuffer(const TensorLayout& layout, bool misaligned);
  static GuardedBuffer of_bytes(size_t bytes);

  std::byte* data() const { return memory_.get() + origin_; }

  /// Copy between the buffer's layout and a contiguous tensor.
  void store(const HostTensorND& values) const;
  HostTensorND load() const;

  /// True if every byte that belongs to no element is as it was made.
  bool guards_intact() const;

 private:
  void protect_guards(bool on) const;

  TensorLayout layout_;
  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
  size_t begin_ = 0;   // Of the lowest element.
  size_t end_ = 0;     // Past the highest.
  size_t origin_ = 0;  // Of the element with all indices 0.
};

}  // namespace graft
