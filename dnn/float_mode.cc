#include "graft/dnn/float_mode.h"

#include <pmmintrin.h>

#include <cfenv>

namespace graft::dnn {
namespace {

constexpr uint16_t default_x87_control = 0x37f;
constexpr uint16_t x87_flag_bits = 0xff;

// `fegetenv` and `fesetenv` would cost a small run more than its kernels do.
uint16_t x87_control() {
  uint16_t word = 0;
  asm volatile("fnstcw %0" : "=m"(word));
  return word;
}

void set_x87_control(uint16_t word) { asm volatile("fldcw %0" : : "m"(word)); }

uint16_t x87_flags() {
  uint16_t word = 0;
  asm volatile("fnstsw %0" : "=a"(word));
  return word & x87_flag_bits;
}

}  // namespace

FloatMode::FloatMode(bool flushes_denormals)
    : sse_state_(_mm_getcsr()), x87_control_(x87_control()), x87_flags_(x87_flags()) {
  _mm_setcsr(_MM_MASK_MASK | (flushes_denormals ? _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON : 0));
  if (x87_control_ != default_x87_control) set_x87_control(default_x87_control);
}

FloatMode::~FloatMode() {
  if (x87_flags() != x87_flags_) {
    std::fenv_t state;
    std::fegetenv(&state);
    state.__status_word = (state.__status_word & ~x87_flag_bits) | x87_flags_;
    std::fesetenv(&state);
  }
  if (x87_control_ != default_x87_control) set_x87_control(x87_control_);
  _mm_setcsr(sse_state_);
}

}  // namespace graft::dnn
