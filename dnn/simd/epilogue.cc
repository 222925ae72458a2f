#include "graft/dnn/simd/epilogue.h"

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/epilogue.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

void apply_epilogue(const Epilogue& epilogue, const float* residual, float* values, int64_t count) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const Epilogue e = epilogue;  // A copy, which the stores cannot alias.
  for (int64_t i = 0; i < count; i += lanes) {
    const int64_t left = count - i;
    const auto load = [&](const float* from) HWY_ATTR {
      return left >= lanes ? hn::LoadU(d, from + i) : hn::LoadN(d, from + i, left);
    };
    auto x = load(values);
    if (residual != nullptr) x = hn::Add(x, load(residual));
    x = activate(d, e.activation, x, e.alpha, e.beta);
    if (left >= lanes) {
      hn::StoreU(x, d, values + i);
    } else {
      hn::StoreN(x, d, values + i, left);
    }
  }
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(apply_epilogue);

EpilogueFunction epilogue_function() { return GRAFT_DISPATCH(apply_epilogue); }

}  // namespace graft::dnn::simd
#endif
