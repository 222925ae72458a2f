#include "graft/dnn/half.h"

#include <algorithm>

namespace graft {
namespace {

// Rounds a double to a 16-bit format with `fraction` stored bits, in one step: going through float
// would round twice. Integer arithmetic keeps the result independent of the flush-to-zero mode.
uint16_t narrow(double value, int fraction) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = bits >> 63 << 15;
  const uint64_t infinity = 0x7fffU >> fraction << fraction;
  const uint64_t mantissa = bits & ((uint64_t{1} << 52) - 1);
  const int wide_exponent = static_cast<int>(bits >> 52 & 0x7ff);
  if (wide_exponent == 0x7ff) return sign | infinity | (mantissa != 0 ? 1U << (fraction - 1) : 0);

  const int exponent = wide_exponent - 1023 + (1 << (14 - fraction)) - 1;
  const int dropped = 52 - fraction + std::max(0, 1 - exponent);
  if (dropped > 53) return sign;
  const uint64_t significand = mantissa | uint64_t{1} << 52;
  const uint64_t odd = significand >> dropped & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  const uint64_t result = (static_cast<uint64_t>(std::max(exponent - 1, 0)) << fraction) + rounded;
  return sign | std::min(result, infinity);
}

}  // namespace

float16::float16(double value) : bits(narrow(value, 10)) {}
bfloat16::bfloat16(double value) : bits(narrow(value, 7)) {}

float16::operator float() const {
  const uint32_t sign = static_cast<uint32_t>(bits & 0x8000) << 16;
  const uint32_t magnitude = bits & 0x7fff;
  if (magnitude < 0x400) {
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(subnormal));
  }
  const uint32_t rebias = magnitude >= 0x7c00 ? 224 : 112;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (rebias << 23)));
}

}  // namespace graft
