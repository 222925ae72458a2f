#include "graft/dnn/simd/cast.h"

#include <cstring>
#include <type_traits>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/cast.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
using Integers = hn::RebindToSigned<D>;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(D()));

template <class T>
HWY_INLINE V load_as_float(const T* source) {
  const D d;
  if constexpr (std::is_same_v<T, bool>) {
    return load_as_float(reinterpret_cast<const uint8_t*>(source));
  } else {
    const auto stored = hn::LoadU(hn::Rebind<T, D>(), source);
    if constexpr (std::is_same_v<T, float>) {
      return stored;
    } else if constexpr (std::is_same_v<T, int32_t>) {
      return hn::ConvertTo(d, stored);
    } else if constexpr (std::is_integral_v<T>) {
      return hn::ConvertTo(d, hn::PromoteTo(Integers(), stored));
    } else {
      return hn::PromoteTo(d, stored);
    }
  }
}

template <class T>
HWY_INLINE void store_as(V x, T* target) {
  const D d;
  if constexpr (std::is_same_v<T, bool>) {
    const V ones = hn::IfThenZeroElse(hn::Eq(x, hn::Zero(d)), hn::Set(d, 1));
    store_as(ones, reinterpret_cast<uint8_t*>(target));
  } else if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(x, d, target);
  } else if constexpr (std::is_integral_v<T>) {
    const hn::Rebind<T, D> narrow;
    const auto whole = hn::ConvertTo(Integers(), hn::IfThenZeroElse(hn::IsNaN(x), x));
    if constexpr (sizeof(T) == 4) {
      hn::StoreU(whole, narrow, target);
    } else {
      hn::StoreU(hn::DemoteTo(narrow, whole), narrow, target);
    }
  } else {
    const hn::Rebind<T, D> narrow;
    hn::StoreU(hn::DemoteTo(narrow, x), narrow, target);
  }
}

template <class From, class To>
void convert(const void* source, void* target, int64_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) store_as(load_as_float(from + i), to + i);
  if (i == count) return;
  From last_source[lanes] = {};
  To last_target[lanes];
  std::memcpy(last_source, from + i, (count - i) * sizeof(From));
  store_as(load_as_float(last_source), last_target);
  std::memcpy(to + i, last_target, (count - i) * sizeof(To));
}

template <class T>
constexpr FloatConversions::BothWays both_ways = {convert<T, float>, convert<float, T>};

FloatConversions conversions() {
  // Without F16C, which comes with AVX2, Highway's float16 has neither infinity nor NaN.
  constexpr bool has_float16 = HWY_TARGET <= HWY_AVX2;
  return {has_float16 ? both_ways<hwy::float16_t> : FloatConversions::BothWays{},
          both_ways<hwy::bfloat16_t>,
          both_ways<bool>,
          both_ways<int8_t>,
          both_ways<uint8_t>,
          both_ways<int32_t>};
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(conversions);

FloatConversions float_conversions() { return GRAFT_DISPATCH(conversions)(); }

}  // namespace graft::dnn::simd
#endif
