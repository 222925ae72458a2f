// The two 16-bit floating-point formats. They only store: arithmetic happens in float.
#pragma once

#include <bit>
#include <cstdint>

namespace graft {

/// IEEE 754 binary16. Conversion rounds to nearest, ties to even.
struct float16 {  // NOLINT(readability-identifier-naming): named like the built-in types.
  uint16_t bits;

  float16() = default;
  explicit float16(double value);
  operator float() const;
};

/// The upper half of a float32. Conversion rounds to nearest, ties to even.
struct bfloat16 {  // NOLINT(readability-identifier-naming)
  uint16_t bits;

  bfloat16() = default;
  explicit bfloat16(double value);
  operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

}  // namespace graft
