// A constant's elements as a kernel wants them.
#pragma once

#include <atomic>
#include <memory>

#include "graft/dnn/kernel.h"
#include "graft/dnn/locks.h"
#include "graft/graph/tensor.h"

namespace graft {

/// A constant in the format that some kernel asked for.
class PackedWeight {
 public:
  explicit PackedWeight(size_t bytes);

  const std::byte* data() const { return data_.get(); }
  size_t bytes() const { return bytes_; }
  bool is_filled() const { return filled_; }
  /// Packs `source`, unless that has been done. Safe from several threads.
  void fill(const dnn::Packing& packing, const HostTensorND& source);

 private:
  std::shared_ptr<std::byte> data_;
  size_t bytes_;
  dnn::WorkMutex mutex_;
  std::atomic<bool> filled_ = false;
};

}  // namespace graft
