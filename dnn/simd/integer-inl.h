// The vectors that the integer products compute in.
// Highway includes this once for each instruction set, hence the toggling guard.
#if defined(GRAFT_DNN_SIMD_INTEGER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_DNN_SIMD_INTEGER_INL_H
#undef GRAFT_DNN_SIMD_INTEGER_INL_H
#else
#define GRAFT_DNN_SIMD_INTEGER_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<int32_t> d32;
inline constexpr hn::ScalableTag<int16_t> d16;
using Ints = hn::Vec<decltype(d32)>;
using Shorts = hn::Vec<decltype(d16)>;

}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
