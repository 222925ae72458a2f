// The floating-point state that graft computes in, whatever its caller's is.
#pragma once

#include <cstdint>

namespace graft::dnn {

/// While it lives, this thread rounds to nearest and traps nothing, and so do the workers that it
/// hands pieces to. The caller's state, its sticky flags included, is restored afterwards.
class FloatMode {
 public:
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 protected:
  explicit FloatMode(bool flushes_denormals);
  ~FloatMode();

 private:
  uint32_t sse_state_;
  // The C library reads its rounding direction from the x87 unit, and raises some flags there.
  uint16_t x87_control_;
  uint16_t x87_flags_;
};

/// For loading, compiling and planning, which keep denormals.
class PlainFloatMode : FloatMode {
 public:
  PlainFloatMode() : FloatMode(false) {}
};

/// For kernels, which flush them.
class KernelFloatMode : FloatMode {
 public:
  KernelFloatMode() : FloatMode(true) {}
};

}  // namespace graft::dnn
