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

/// `offset_of` in bytes.
inline int64_t byte_offset_of(const TensorLayout& layout, int64_t index) {
  return offset_of(layout, index) * static_cast<int64_t>(size_of(layout.dtype));
}

/// The type in which references compute on `T`: double, int64_t, uint64_t or bool.
template <class T>
using Widest = std::conditional_t<
    is_floating(dtype_of<T>), double,
    std::conditional_t<std::is_same_v<T, bool>, bool,
                       std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>>;

/// a + b and a * b, which wrap for integers.
template <class T>
T wrapping_add(T a, T b) {
  using Bits = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  return static_cast<T>(static_cast<Bits>(a) + static_cast<Bits>(b));
}

template <class T>
T wrapping_multiply(T a, T b) {
  using Bits = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const Bits product = static_cast<Bits>(a) * static_cast<Bits>(b);
  return static_cast<T>(product);
}

/// The larger and the smaller of two values, or NaN if either is.
template <class T>
T maximum(T a, T b) {
  return a > b || std::isnan(a) ? a : b;
}

template <class T>
T minimum(T a, T b) {
  return a < b || std::isnan(a) ? a : b;
}

}  // namespace graft::dnn
