#include "graft/dnn/simd/optimizer_step.h"

#include <array>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/optimizer_step.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE auto spread(double value) {
  return hn::Set(hn::ScalableTag<float>(), static_cast<float>(value));
}

// `factors` is a copy, so that no store can change it and its vectors stay in registers.
template <size_t nr_states>
void update(const StepFactors factors, const void* const* inputs, void* const* outputs,
            int64_t begin, int64_t end) {
  std::array<const float*, nr_states + 2> in{};
  std::array<float*, nr_states + 1> out{};
  for (size_t i = 0; i < in.size(); ++i) in[i] = static_cast<const float*>(inputs[i]) + begin;
  for (size_t i = 0; i < out.size(); ++i) out[i] = static_cast<float*>(outputs[i]) + begin;
  for_each_vector(end - begin, [&](int64_t i, auto lanes) HWY_ATTR {
    const auto weight = lanes.load(in[0] + i);
    const auto gradient = hn::MulAdd(spread(factors.decay), weight,
                                     hn::Mul(lanes.load(in.back() + i), spread(factors.scale)));
    auto direction = gradient;
    if constexpr (nr_states == 1) {
      const auto velocity = hn::MulAdd(spread(factors.momentum), lanes.load(in[1] + i), gradient);
      lanes.store(velocity, out[1] + i);
      direction =
          factors.nesterov ? hn::MulAdd(spread(factors.momentum), velocity, gradient) : velocity;
    } else if constexpr (nr_states == 2) {
      const auto old = lanes.load(in[1] + i);
      const auto first = hn::MulAdd(spread(factors.first_share), hn::Sub(gradient, old), old);
      const auto second = hn::MulAdd(hn::Mul(spread(factors.second_share), gradient), gradient,
                                     hn::Mul(spread(factors.beta2), lanes.load(in[2] + i)));
      lanes.store(first, out[1] + i);
      lanes.store(second, out[2] + i);
      direction = hn::Div(
          first, hn::MulAdd(hn::Sqrt(second), spread(factors.correction), spread(factors.epsilon)));
    }
    const auto kept = hn::Mul(weight, spread(factors.shrink));
    lanes.store(hn::NegMulAdd(spread(factors.rate), direction, kept), out[0] + i);
  });
}

void optimizer_step(const StepFactors& factors, size_t nr_states, const void* const* inputs,
                    void* const* outputs, int64_t begin, int64_t end) {
  constexpr std::array versions = {update<0>, update<1>, update<2>};
  versions[nr_states](factors, inputs, outputs, begin, end);
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(optimizer_step);

OptimizerStepFunction optimizer_step_function() { return GRAFT_DISPATCH(optimizer_step); }

}  // namespace graft::dnn::simd
#endif
