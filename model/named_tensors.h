#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "graft/graph/context.h"

namespace graft {

/// An input or an output of a run.
struct NamedTensor {
  std::string name;
  HostTensorND tensor;
};

/// The inputs or the outputs of a run, in order.
class NamedTensors {
 public:
  NamedTensors() = default;
  NamedTensors(std::initializer_list<NamedTensor> tensors);

  void add(std::string name, HostTensorND tensor);
  bool contains(std::string_view name) const;
  /// By place or by name. Throws if there is no such tensor.
  const HostTensorND& operator[](Port port) const;

  size_t size() const { return tensors_.size(); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  std::vector<NamedTensor> tensors_;
};

}  // namespace graft
