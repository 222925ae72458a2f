// What the kernels of convolutions and matrix products share. Include it after
// <hwy/foreach_target.h>: it is compiled once for each instruction set.

#if defined(GRAFT_DNN_SIMD_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_DNN_SIMD_PRODUCT_INL_H
#undef GRAFT_DNN_SIMD_PRODUCT_INL_H
#else
#define GRAFT_DNN_SIMD_PRODUCT_INL_H
#endif

#include <hwy/highway.h>

#include "graft/dnn/simd/epilogue.h"
#include "graft/dnn/simd/partial-inl.h"

/// Unrolls a loop with a constant count completely, so that the arrays it indexes are registers.
#undef GRAFT_UNROLL
#define GRAFT_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr int64_t float_lanes = hn::MaxLanes(FloatTag());

#if HWY_TARGET <= HWY_AVX3
using LastChannels = FirstLanes<float>;
#elif HWY_TARGET == HWY_AVX2
/// Highway's partial load is several branches here, although a masked one exists.
struct LastChannels {
  size_t count;

  HWY_INLINE Floats load(const float* from) const {
    const auto mask = hn::VecFromMask(hn::FirstN(hn::RebindToSigned<FloatTag>(), count));
    return {_mm256_maskload_ps(from, mask.raw)};
  }
  HWY_INLINE void store(Floats x, float* to) const { FirstLanes<float>{count}.store(x, to); }
};
#else
/// Without masks, a partial access is several branches: too many to repeat in unrolled code.
struct LastChannels {
  size_t count;

  HWY_NOINLINE Floats load(const float* from) const { return FirstLanes<float>{count}.load(from); }
  HWY_NOINLINE void store(Floats x, float* to) const { FirstLanes<float>{count}.store(x, to); }
};
#endif

/// `for_each_vector` for a long, unrolled body.
template <class Body>
HWY_INLINE void for_each_channel_vector(int64_t channels, const Body& body) {
  const int64_t whole = channels / float_lanes * float_lanes;
  for (int64_t i = 0; i < whole; i += float_lanes) body(i, AllLanes<float>());
  if (whole < channels) body(whole, LastChannels{static_cast<size_t>(channels - whole)});
}

HWY_INLINE Floats times(float factor, Floats x) { return hn::Mul(hn::Set(FloatTag(), factor), x); }

/// y + factor * x.
HWY_INLINE Floats plus(Floats y, float factor, Floats x) {
  return hn::MulAdd(hn::Set(FloatTag(), factor), x, y);
}

/// Hides how a pointer was made. The compiler would otherwise work out every address of an unrolled
/// loop beforehand, and keep them on the stack.
template <class T>
HWY_INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

/// Returns `pointer`, and moves it on.
template <class T>
HWY_INLINE T* advance(T*& pointer, int64_t stride) {
  T* const current = pointer;
  pointer = opaque(pointer + stride);
  return current;
}

template <class Part>
HWY_INLINE Floats load_bias(const Destination& to, int64_t channel, Part part) {
  return to.bias != nullptr ? part.load(to.bias + channel) : hn::Zero(FloatTag());
}

/// Stores a result that has its bias already. NaN stays NaN, as the second operand of Min and Max.
template <class Part>
HWY_INLINE void store_result(Floats x, const Destination& to, int64_t offset, Part part) {
  const FloatTag d;
  if (to.addend != nullptr) x = hn::Add(x, part.load(to.addend + offset));
  part.store(hn::Min(hn::Set(d, to.high), hn::Max(hn::Set(d, to.low), x)), to.data + offset);
}

}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
