// Element types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "graft/dnn/half.h"

namespace graft {

/// Files store these by name, so the order is free.
enum class DType : uint8_t {
  Float32,
  Float64,
  Float16,
  BFloat16,
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
};

constexpr std::array<std::string_view, 13> enum_names(DType /*unused*/) {
  return {"float32", "float64", "float16", "bfloat16", "bool",   "int8",  "int16",
          "int32",   "int64",   "uint8",   "uint16",   "uint32", "uint64"};
}

/// Bytes per element.
constexpr size_t size_of(DType dtype) {
  constexpr std::array<uint8_t, 13> sizes = {4, 8, 2, 2, 1, 1, 2, 4, 8, 1, 2, 4, 8};
  return sizes[static_cast<size_t>(dtype)];
}

/// The kinds of type. `is_half` means the two 16-bit floats, and bool is none of the three.
constexpr bool is_floating(DType dtype) { return dtype <= DType::BFloat16; }
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::Int8; }

/// MegEngine's spelling: `dtype::Float32()` is a `DType`, and `dtype::Float32::ctype` is float.
namespace dtype {

/// Converts to the `DType` of elements of type `T`.
template <DType Value, class T>
struct Tag {
  using ctype = T;  // NOLINT(readability-identifier-naming)
  constexpr operator DType() const { return Value; }
};

/// One for each `DType`.
using Float32 = Tag<DType::Float32, float>;
using Float64 = Tag<DType::Float64, double>;
using Float16 = Tag<DType::Float16, float16>;
using BFloat16 = Tag<DType::BFloat16, bfloat16>;
using Bool = Tag<DType::Bool, bool>;
using Int8 = Tag<DType::Int8, int8_t>;
using Int16 = Tag<DType::Int16, int16_t>;
using Int32 = Tag<DType::Int32, int32_t>;
using Int64 = Tag<DType::Int64, int64_t>;
using Uint8 = Tag<DType::Uint8, uint8_t>;
using Uint16 = Tag<DType::Uint16, uint16_t>;
using Uint32 = Tag<DType::Uint32, uint32_t>;
using Uint64 = Tag<DType::Uint64, uint64_t>;

}  // namespace dtype

/// The `DType` of a C++ element type, or of a tag such as `dtype::Float32`.
template <class T>
constexpr DType dtype_of = [] {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_convertible_v<U, DType>) {
    return static_cast<DType>(U{});
  } else if constexpr (std::is_same_v<U, float16>) {
    return DType::Float16;
  } else if constexpr (std::is_same_v<U, bfloat16>) {
    return DType::BFloat16;
  } else if constexpr (std::is_same_v<U, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_floating_point_v<U>) {
    static_assert(sizeof(U) <= 8, "not a tensor element type");
    return sizeof(U) == 4 ? DType::Float32 : DType::Float64;
  } else {
    static_assert(std::is_integral_v<U>, "not a tensor element type");
    const DType first = std::is_signed_v<U> ? DType::Int8 : DType::Uint8;
    return static_cast<DType>(static_cast<int>(first) + std::countr_zero(sizeof(U)));
  }
}();

/// Calls `function.template operator()<T>()` with the C++ type of `dtype`:
///   visit_dtype(dtype, [&]<class T>() { ... });
template <class Function>
decltype(auto) visit_dtype(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::Float32:
      return function.template operator()<float>();
    case DType::Float64:
      return function.template operator()<double>();
    case DType::Float16:
      return function.template operator()<float16>();
    case DType::BFloat16:
      return function.template operator()<bfloat16>();
    case DType::Bool:
      return function.template operator()<bool>();
    case DType::Int8:
      return function.template operator()<int8_t>();
    case DType::Int16:
      return function.template operator()<int16_t>();
    case DType::Int32:
      return function.template operator()<int32_t>();
    case DType::Int64:
      return function.template operator()<int64_t>();
    case DType::Uint8:
      return function.template operator()<uint8_t>();
    case DType::Uint16:
      return function.template operator()<uint16_t>();
    case DType::Uint32:
      return function.template operator()<uint32_t>();
    case DType::Uint64:
      break;
  }
  return function.template operator()<uint64_t>();
}

}  // namespace graft
