#include "graft/dnn/simd/add_update.h"

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/add_update.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void add_update(float alpha, float beta, float bias, const float* old, const float* delta,
                float* result, int64_t count) {
  const auto step = [&](auto d, int64_t i) HWY_ATTR {
    const auto change = hn::MulAdd(hn::Set(d, beta), hn::LoadU(d, delta + i), hn::Set(d, bias));
    hn::StoreU(alpha == 0 ? change : hn::MulAdd(hn::Set(d, alpha), hn::LoadU(d, old + i), change),
               d, result + i);
  };
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) step(d, i);
  for (; i < count; ++i) step(hn::CappedTag<float, 1>(), i);
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(add_update);

AddUpdateFunction add_update_function() { return GRAFT_DISPATCH(add_update); }

}  // namespace graft::dnn::simd
#endif
