#include "graft/dnn/simd/epilogue.h"

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/epilogue.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/activation-inl.h"
#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

void apply_epilogue(const Epilogue& epilogue, const float* residual, float* values, int64_t columns,
                    int64_t rows, int64_t stride) {
  const Epilogue e = epilogue;  // A copy, which the stores cannot alias.
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector(columns, [&](int64_t column, auto part) HWY_ATTR {
      const int64_t i = row * stride + column;
      auto x = part.load(values + i);
      if (residual != nullptr) x = hn::Add(x, part.load(residual + i));
      part.store(activate(part.d, e.activation, x, e.alpha, e.beta), values + i);
    });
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
