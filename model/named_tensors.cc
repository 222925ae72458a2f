#include "graft/model/named_tensors.h"

#include <algorithm>

#include "graft/graph/suggestion.h"

namespace graft {

void NamedTensors::add(std::string name, HostTensorND tensor) {
  tensors_.push_back({std::move(name), std::move(tensor)});
}

bool NamedTensors::contains(std::string_view name) const {
  return std::ranges::find(tensors_, name, &NamedTensor::name) != end();
}

const HostTensorND& NamedTensors::operator[](Port port) const {
  if (port.index) {
    GRAFT_CHECK(*port.index < size(), "expected a place below ", size(), ", got ", *port.index);
    return tensors_[*port.index].tensor;
  }
  const auto found = std::ranges::find(tensors_, port.name, &NamedTensor::name);
  if (found != end()) return found->tensor;
  std::vector<std::string> names(size());
  std::ranges::transform(tensors_, names.begin(), &NamedTensor::name);
  fail("there is no tensor named ", quote(port.name), suggestion(port.name, names));
}

NamedTensors::NamedTensors(std::initializer_list<NamedTensor> tensors) : tensors_(tensors) {}

}  // namespace graft
