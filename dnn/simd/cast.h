#pragma once

#include <cstdint>

namespace graft::dnn::simd {

/// Conversions of consecutive elements from and to float32, by the rules of `Cast`.
struct FloatConversions {
  using Function = void (*)(const void* source, void* target, int64_t count);

  struct BothWays {
    Function to_float;
    Function from_float;
  };

  /// Null on the older instruction sets.
  BothWays float16;
  BothWays bfloat16;
  BothWays boolean;
  BothWays int8;
  BothWays uint8;
  BothWays int32;
};

/// The versions for the current instruction set.
FloatConversions float_conversions();

}  // namespace graft::dnn::simd
