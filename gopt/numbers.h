// Constants of one element.
#pragma once

#include <cmath>

#include "graft/graph/pattern.h"

namespace graft::gopt {

/// A constant of one element, of any rank, that is not NaN.
inline Pattern is_number() {
  return is_constant([](const HostTensorND& value) {
    return value.size() == 1 && !std::isnan(value.to_vector<double>()[0]);
  });
}

/// The element of such a constant.
inline float number(SymbolVar constant) { return constant.constant()->to_vector<float>()[0]; }

/// The element of a node's input if that is a constant with one, or `absent` if there is no input.
inline std::optional<int64_t> single_integer(const OperatorNode& node, size_t input,
                                             std::optional<int64_t> absent = std::nullopt) {
  if (input >= node.inputs().size()) return absent;
  const HostTensorND* list = node.input(input).constant();
  if (list == nullptr || list->size() != 1) return std::nullopt;
  return list->to_vector<int64_t>()[0];
}

}  // namespace graft::gopt
