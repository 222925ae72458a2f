// A tensor that outlives runs: a constant or a parameter.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "graft/dnn/kernel.h"
#include "graft/graph/tensor.h"

namespace graft {

class PackedWeight;

/// Shared by every graph and function that holds the node. Its type and shape never change.
class Weight {
 public:
  /// Shares the elements of `value`, which nobody else may write from now on.
  explicit Weight(HostTensorND value);
  /// Follows `storage`, which its owner may write between runs. Kernels then pack it on every run.
  explicit Weight(std::shared_ptr<HostTensorND> storage);

  const HostTensorND& value() const { return *storage_; }
  const TensorLayout& layout() const { return layout_; }

  /// Internal.
  bool is_shared_with_user() const { return shared_with_user_; }
  bool has_storage_of(const Weight& other) const { return storage_ == other.storage_; }

  /// Overwrites a parameter with a tensor of the same type and shape. No run may be using it.
  void assign(const HostTensorND& value);
  /// Internal. Changes whenever the elements do, so that packed copies can be refreshed.
  uint64_t version() const { return version_.load(std::memory_order_acquire); }
  void mark_changed() { version_.fetch_add(1, std::memory_order_release); }

  /// Internal. The copy of a constant in `packing`'s format, shared by all who hold it. It may be
  /// unfilled.
  std::shared_ptr<PackedWeight> packed(const dnn::Packing& packing);

 private:
  std::shared_ptr<HostTensorND> storage_;
  TensorLayout layout_;
  bool shared_with_user_ = false;
  std::atomic<uint64_t> version_{1};
  std::map<std::string, std::weak_ptr<PackedWeight>> packed_;
};

}  // namespace graft
