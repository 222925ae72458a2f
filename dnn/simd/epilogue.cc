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

// A long function of one vector is a chain that mostly waits for itself, so several go together.
template <Activation Kind>
void activate_together(float alpha, float beta, float* values, int64_t columns, int64_t rows,
                       int64_t stride) {
  constexpr hn::ScalableTag<float> d;
  constexpr int64_t lanes = hn::MaxLanes(d);
  const auto apply = [&](float* at, auto... offsets) HWY_ATTR {
    const hn::Vec<decltype(d)> results[] = {
        activate(d, Kind, hn::LoadU(d, at + offsets), alpha, beta)...};
    const auto* result = results;
    (hn::StoreU(*result++, d, at + offsets), ...);
  };
  for (int64_t row = 0; row < rows; ++row, values += stride) {
    int64_t i = 0;
    // Ten vectors, a tile of the paired product, go as two fives and not with a lone pair.
    for (; columns - i == 10 * lanes || columns - i == 5 * lanes; i += 5 * lanes) {
      apply(values + i, 0, lanes, 2 * lanes, 3 * lanes, 4 * lanes);
    }
    for (; i + 4 * lanes <= columns; i += 4 * lanes)
      apply(values + i, 0, lanes, 2 * lanes, 3 * lanes);
    for (; i + 2 * lanes <= columns; i += 2 * lanes) apply(values + i, 0, lanes);
    for_each_vector(columns - i, [&](int64_t j, auto part) HWY_ATTR {
      part.store(activate(d, Kind, part.load(values + i + j), alpha, beta), values + i + j);
    });
  }
}

// False, with nothing done, unless the epilogue's activation is one of these.
template <Activation Kind, Activation... Others>
HWY_INLINE bool activate_if_any(const Epilogue& epilogue, float* values, int64_t columns,
                                int64_t rows, int64_t stride) {
  if (epilogue.activation == Kind) {
    activate_together<Kind>(epilogue.alpha, epilogue.beta, values, columns, rows, stride);
    return true;
  }
  if constexpr (sizeof...(Others) > 0) {
    return activate_if_any<Others...>(epilogue, values, columns, rows, stride);
  }
  return false;
}

void apply_epilogue(const Epilogue& epilogue, const float* residual, float* values, int64_t columns,
                    int64_t rows, int64_t stride) {
  using enum Activation;
  if (residual == nullptr && activate_if_any<Gelu, GeluTanh, Silu, HardSwish, LeakyRelu, Sigmoid>(
                                 epilogue, values, columns, rows, stride)) {
    return;
  }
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
