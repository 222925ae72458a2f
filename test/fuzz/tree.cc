#include "graft/test/fuzz/tree.h"

#include <algorithm>
#include <cstring>

#include "graft/dnn/element.h"
#include "graft/graph/tensor.h"

namespace graft::fuzz {

Tree& Tree::add(std::string_view child_role) {
  return children.emplace_back(Tree{.role = std::string(child_role)});
}

Tree& Tree::add_integer(std::string_view child_role, int64_t value, Kind as) {
  return children.emplace_back(Tree{as, std::string(child_role), value});
}

Tree& Tree::add_real(std::string_view child_role, double value) {
  return children.emplace_back(Tree{Kind::Real, std::string(child_role), 0, value});
}

Tree& Tree::add_text(std::string_view child_role, std::string_view value) {
  return children.emplace_back(Tree{Kind::Text, std::string(child_role), 0, 0, std::string(value)});
}

const Tree& Tree::operator[](std::string_view child_role) const {
  static const Tree none;
  const auto found = std::ranges::find(children, child_role, &Tree::role);
  return found == children.end() ? none : *found;
}

std::vector<int64_t> Tree::integers(std::string_view child_role) const {
  std::vector<int64_t> values;
  for (const Tree& child : children) {
    if (child.role == child_role) values.push_back(child.integer);
  }
  return values;
}

void add_elements(Tree& tree, std::string_view bytes, DType dtype) {
  // Integers are sizes and indices, of which each counts. Most floats are weights.
  const size_t count =
      std::min<size_t>(bytes.size() / size_of(dtype), is_floating(dtype) ? 11 : 32);
  if (count == 0) return;
  HostTensorND tensor({count}, dtype == DType::Bool ? DType::Uint8 : dtype);
  std::memcpy(tensor.raw_ptr(), bytes.data(), tensor.bytes());
  if (is_floating(dtype)) {
    for (const double value : tensor.to_vector<double>()) tree.add_real("real element", value);
  } else {
    for (const int64_t value : tensor.to_vector<int64_t>()) tree.add_integer("element", value);
  }
}

std::string repeated_elements(const Tree& tree, const std::vector<int64_t>& sizes, DType dtype) {
  constexpr double most_elements = 8192;
  double count = 1;
  for (const int64_t size : sizes) count *= static_cast<double>(size);
  if (!(count > 0 && count <= most_elements)) return {};
  std::string bytes(static_cast<size_t>(count) * size_of(dtype), '\0');
  visit_dtype(dtype, [&]<class T>() {
    for (size_t i = 0; i < bytes.size() / sizeof(T) && !tree.children.empty(); ++i) {
      const Tree& element = tree.children[i % tree.children.size()];
      const T value = element.kind == Tree::Kind::Real ? dnn::convert<T>(element.real)
                                                       : dnn::convert<T>(element.integer);
      std::memcpy(&bytes[i * sizeof(T)], &value, sizeof(T));
    }
  });
  return bytes;
}

}  // namespace graft::fuzz
