// One element at a time: conversion between types, and walking a strided layout.
#pragma once

#include <cmath>
#include <limits>

#include "graft/dnn/layout.h"

namespace graft::dnn {

/// Converts by the rules of `Cast`.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (is_half(dtype_of<From>)) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (is_half(dtype_of<To>)) {
    return To(static_cast<double>(value));
  } else if constexpr (is_integer(dtype_of<To>) && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

/// The offset, in elements, of the element that comes `index`th in row-major order.
inline int64_t offset_of(const TensorLayout& layout, int64_t index) {
  int64_t offset = 0;
  for (int axis = layout.ndim - 1; axis >= 0; --axis) {
    offset += index % layout[axis] * layout.stride[axis];
    index /= layout[axis];
  }
  return offset;
}

}  // namespace graft::dnn
