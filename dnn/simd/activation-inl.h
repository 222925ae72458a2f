// Transcendental functions and activations on float32 vectors. Include it after
// <hwy/foreach_target.h>: it is compiled once for each instruction set.
//
// NaN stays NaN. On x86, Min and Max return their second operand if either is NaN, so the value
// always comes second here. Results are within about 1e-6 of the exact ones, relatively.

#if defined(GRAFT_DNN_SIMD_ACTIVATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_DNN_SIMD_ACTIVATION_INL_H
#undef GRAFT_DNN_SIMD_ACTIVATION_INL_H
#else
#define GRAFT_DNN_SIMD_ACTIVATION_INL_H
#endif

#include <hwy/highway.h>

#include <limits>
#include <numbers>

#include "graft/dnn/activation.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// x limited to [low, high].
template <class D, class V = hn::Vec<D>>
HWY_INLINE V clip(D d, V x, float low, float high) {
  return hn::Min(hn::Set(d, high), hn::Max(hn::Set(d, low), x));
}

/// The coefficients start with the highest power's.
template <class D, class V, class... Floats>
HWY_INLINE V polynomial(D d, V x, float leading, Floats... others) {
  V sum = hn::Set(d, leading);
  ((sum = hn::MulAdd(sum, x, hn::Set(d, others))), ...);
  return sum;
}

namespace approximation {

// Adding this rounds a small float to an integer, which lands in the sum's lowest bits with the
// bias of a float's exponent.
inline constexpr float rounder = 0x1.8p23F + 127;
// ln 2 in two parts. The first has few bits, so its product with an exponent is exact.
inline constexpr float ln2_high = 0x1.62ep-1F;
inline constexpr float ln2_low = static_cast<float>(std::numbers::ln2 - ln2_high);

// Splits e^x into 2^n * (1 + result), and leaves n + rounder in `rounded`.
template <class D, class V>
HWY_INLINE V exp_fraction(D d, V x, V& rounded) {
  rounded = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<float>), hn::Set(d, rounder));
  const V n = hn::Sub(rounded, hn::Set(d, rounder));
  const V r = hn::NegMulAdd(n, hn::Set(d, ln2_low), hn::NegMulAdd(n, hn::Set(d, ln2_high), x));
  // A minimax fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2.
  const V rest =
      polynomial(d, r, 0.00138825248F, 0.00836655032F, 0.0416672006F, 0.166665435F, 0.49999997F);
  return hn::MulAdd(hn::Mul(r, r), rest, r);
}

// 2^n from n + rounder, for n from -127 (which gives 0) to 128 (which gives infinity).
template <class D, class V>
HWY_INLINE V power_of_two(D d, V rounded) {
  return hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
}

// e^x for x from -88 to 89. It reaches 0 and infinity a little early, at -87.7 and 88.4.
template <class D, class V>
HWY_INLINE V bounded_exp(D d, V x) {
  V rounded;
  const V fraction = exp_fraction(d, x, rounded);
  return hn::Mul(hn::Add(fraction, hn::Set(d, 1)), power_of_two(d, rounded));
}

// 1 + e^-x.
template <class D, class V>
HWY_INLINE V sigmoid_divisor(D d, V x) {
  return hn::Add(hn::Set(d, 1), bounded_exp(d, clip(d, hn::Neg(x), -80, 89)));
}

// The probability that a standard normal variable exceeds a >= 0. Beyond 3 the relative error
// grows, while the absolute one stays below 2e-9.
template <class D, class V>
HWY_INLINE V normal_tail(D d, V a) {
  // A minimax fit of log(tail) + a^2 / 2 on [0, 6].
  const V slow = polynomial(d, hn::Min(hn::Set(d, 6), a), 9.23237309e-08F, -2.29431475e-06F,
                            2.24384421e-05F, -8.922079e-05F, -0.000217886351F, 0.00508634932F,
                            -0.0365396701F, 0.181758896F, -0.797893524F, -0.693147004F);
  const V exponent = hn::MulAdd(hn::Mul(a, hn::Set(d, -0.5F)), a, slow);
  return bounded_exp(d, hn::Max(hn::Set(d, -88), exponent));
}

}  // namespace approximation

/// e^x, for every x: -inf gives 0, and overflow gives infinity.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V exp(D d, V x) {
  using namespace approximation;
  V rounded;
  const V fraction = exp_fraction(d, clip(d, x, -105, 89), rounded);
  // 2^n may lie outside the floats although the result does not, so it is applied in two halves.
  const V n = hn::Sub(rounded, hn::Set(d, rounder));
  const V half = hn::MulAdd(n, hn::Set(d, 0.5F), hn::Set(d, rounder));
  const V other_half = hn::Add(hn::Sub(rounded, half), hn::Set(d, rounder));
  const V scale = power_of_two(d, half);
  return hn::Mul(hn::MulAdd(fraction, scale, scale), power_of_two(d, other_half));
}

/// A faster `exp` for x <= 0, as in softmax. Results below 1e-38 become 0.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V exp_nonpositive(D d, V x) {
  return approximation::bounded_exp(d, hn::Max(hn::Set(d, -88), x));
}

/// The natural logarithm: -inf at 0, and NaN below.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V log(D d, V x) {
  using namespace approximation;
  using Limits = std::numeric_limits<float>;
  const hn::RebindToSigned<D> di;
  const auto subnormal = hn::Lt(x, hn::Set(d, Limits::min()));
  const auto bits = hn::BitCast(di, hn::IfThenElse(subnormal, hn::Mul(x, hn::Set(d, 0x1p23F)), x));
  // x = 2^n * m with m in [sqrt(1/2), sqrt(2)), and log(m) = 2 * atanh((m - 1) / (m + 1)).
  const auto lowest_m = hn::BitCast(di, hn::Set(d, std::numbers::sqrt2_v<float> / 2));
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, lowest_m));
  const V m = hn::BitCast(d, hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const V n = hn::Sub(hn::ConvertTo(d, exponent), hn::IfThenElseZero(subnormal, hn::Set(d, 23)));
  const V s = hn::Div(hn::Sub(m, hn::Set(d, 1)), hn::Add(m, hn::Set(d, 1)));
  const V series = polynomial(d, hn::Mul(s, s), 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
  V y = hn::MulAdd(n, hn::Set(d, ln2_high), hn::MulAdd(s, series, hn::Mul(n, hn::Set(d, ln2_low))));
  y = hn::IfThenElse(hn::Lt(x, hn::Set(d, Limits::infinity())), y, x);
  y = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Set(d, -Limits::infinity()), y);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Set(d, Limits::quiet_NaN()), y);
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V erf(D d, V x) {
  // A minimax fit of erf(x) / x on |x| <= 0.75, where subtracting the tail would cancel.
  const V near = hn::Mul(x, polynomial(d, hn::Mul(x, x), 0.00415869942F, -0.0263601262F,
                                       0.11273732F, -0.376119286F, 1.12837911F));
  const V a = hn::Abs(x);
  const V tail =
      approximation::normal_tail(d, hn::Mul(a, hn::Set(d, std::numbers::sqrt2_v<float>)));
  const V far = hn::CopySignToAbs(hn::NegMulAdd(tail, hn::Set(d, 2), hn::Set(d, 1)), x);
  return hn::IfThenElse(hn::Lt(a, hn::Set(d, 0.75F)), near, far);
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V tanh(D d, V x) {
  using namespace approximation;
  // With t = e^2|x| - 1, which is computed without cancellation, tanh |x| = t / (t + 2).
  const V a = hn::Min(hn::Set(d, 10), hn::Abs(x));
  V rounded;
  const V fraction = exp_fraction(d, hn::Add(a, a), rounded);
  const V scale = power_of_two(d, rounded);
  const V t = hn::MulAdd(fraction, scale, hn::Sub(scale, hn::Set(d, 1)));
  return hn::CopySignToAbs(hn::Div(t, hn::Add(t, hn::Set(d, 2))), x);
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V sigmoid(D d, V x) {
  return hn::Div(hn::Set(d, 1), approximation::sigmoid_divisor(d, x));
}

/// Below -3, where it is tiny, the error is bounded absolutely: by 1e-8.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V gelu(D d, V x) {
  // The normal distribution's tail is (1 + u)^-16 / 2, for a minimax fit of u. That takes half the
  // work of an exponential, and overflows to a tail of exactly 0.
  const V a = hn::Abs(x);
  const V u = hn::Mul(
      a, polynomial(d, a, 2.09174303e-07F, -1.85963313e-06F, 1.1709024e-05F, 3.80916608e-05F,
                    4.87024336e-05F, 0.00327058462F, 0.0211439449F, 0.0498668589F));
  V power = hn::MulAdd(u, hn::Add(u, hn::Set(d, 2)), hn::Set(d, 1));
  power = hn::Mul(power, power);
  power = hn::Mul(power, power);
  const V tail = hn::Div(hn::Set(d, 0.5F), hn::Mul(power, power));
  return hn::Mul(x, hn::IfNegativeThenElse(x, tail, hn::Sub(hn::Set(d, 1), tail)));
}

template <class D, class V = hn::Vec<D>>
HWY_INLINE V gelu_tanh(D d, V x) {
  constexpr float slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const V argument = hn::Mul(x, polynomial(d, hn::Mul(x, x), slope * 0.044715F, slope));
  return hn::Div(x, approximation::sigmoid_divisor(d, argument));
}

/// The vector form of `dnn::activate`. With a constant `kind`, only that case is compiled.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V activate(D d, Activation kind, V x, float alpha, float beta) {
  switch (kind) {
    case Activation::Identity:
      break;
    case Activation::Relu:
      return hn::Max(hn::Zero(d), x);
    case Activation::Clip:
      return clip(d, x, alpha, beta);
    case Activation::LeakyRelu:
      return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, hn::Set(d, alpha)), x);
    case Activation::Sigmoid:
      return sigmoid(d, x);
    case Activation::HardSigmoid:
      return clip(d, hn::MulAdd(x, hn::Set(d, alpha), hn::Set(d, beta)), 0, 1);
    case Activation::HardSwish:
      return hn::Mul(x, clip(d, hn::MulAdd(x, hn::Set(d, alpha), hn::Set(d, beta)), 0, 1));
    case Activation::Silu:
      return hn::Div(x, approximation::sigmoid_divisor(d, x));
    case Activation::Tanh:
      return tanh(d, x);
    case Activation::Gelu:
      return gelu(d, x);
    case Activation::GeluTanh:
      return gelu_tanh(d, x);
  }
  return x;
}

}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
