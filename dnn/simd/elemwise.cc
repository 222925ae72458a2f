#include "graft/dnn/simd/elemwise.h"

#include <cmath>

#include "graft/dnn/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dnn/simd/elemwise.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "graft/dnn/simd/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::dnn::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Mode = Elemwise::Mode;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(D()));
static_assert(lanes <= ElemwiseRun::repeat_length);

HWY_INLINE V constant(float value) { return hn::Set(D(), value); }
HWY_INLINE V as_number(hn::Mask<D> mask) { return hn::IfThenElseZero(mask, constant(1)); }

// log(1 + x) for x in [0, 1]. The second term restores what rounding 1 + x lost.
HWY_INLINE V log1p_of_fraction(V x) {
  const V sum = hn::Add(x, constant(1));
  return hn::Add(log(D(), sum), hn::Div(hn::Sub(x, hn::Sub(sum, constant(1))), sum));
}

// e^x - 1 for x <= 0.
HWY_INLINE V expm1_nonpositive(V x) {
  V rounded;
  const V fraction = approximation::exp_fraction(D(), hn::Max(constant(-20), x), rounded);
  const V scale = approximation::power_of_two(D(), rounded);
  return hn::MulAdd(fraction, scale, hn::Sub(scale, constant(1)));
}

template <Mode M>
HWY_INLINE V compute(V a, [[maybe_unused]] float alpha, [[maybe_unused]] float beta) {
  using enum Elemwise::Mode;
  [[maybe_unused]] const D d;
  if constexpr (M == Abs) return hn::Abs(a);
  if constexpr (M == Negate) return hn::Neg(a);
  if constexpr (M == Sign) {
    return hn::IfThenElse(hn::Gt(hn::Abs(a), hn::Zero(d)), hn::CopySignToAbs(constant(1), a), a);
  }
  if constexpr (M == Reciprocal) return hn::Div(constant(1), a);
  if constexpr (M == Sqrt) return hn::Sqrt(a);
  if constexpr (M == Pow) return alpha == 2 ? hn::Mul(a, a) : hn::Mul(hn::Mul(a, a), a);
  if constexpr (M == Exp) return exp(d, a);
  if constexpr (M == Log) return log(d, a);
  if constexpr (M == Tanh) return tanh(d, a);
  if constexpr (M == Erf) return erf(d, a);
  if constexpr (M == Floor) return hn::Floor(a);
  if constexpr (M == Ceil) return hn::Ceil(a);
  if constexpr (M == Round) return hn::Round(a);
  if constexpr (M == Relu) return activate(d, Activation::Relu, a, alpha, beta);
  if constexpr (M == Clip) return clip(d, a, alpha, beta);
  if constexpr (M == LeakyRelu) return activate(d, Activation::LeakyRelu, a, alpha, beta);
  if constexpr (M == Sigmoid) return sigmoid(d, a);
  if constexpr (M == HardSigmoid) return activate(d, Activation::HardSigmoid, a, alpha, beta);
  if constexpr (M == HardSwish) return activate(d, Activation::HardSwish, a, alpha, beta);
  if constexpr (M == Silu) return activate(d, Activation::Silu, a, alpha, beta);
  if constexpr (M == Gelu) return gelu(d, a);
  if constexpr (M == GeluTanh) return gelu_tanh(d, a);
  if constexpr (M == Softplus) {
    const V small = exp_nonpositive(d, hn::Neg(hn::Abs(a)));
    return hn::Add(hn::Max(hn::Zero(d), a), log1p_of_fraction(small));
  }
  if constexpr (M == Elu) {
    const V negative = hn::Mul(constant(alpha), expm1_nonpositive(a));
    return hn::IfThenElse(hn::Lt(a, hn::Zero(d)), negative, a);
  }
}

template <Mode M>
HWY_INLINE V compute(V a, V b) {
  using enum Elemwise::Mode;
  if constexpr (M == Add) return hn::Add(a, b);
  if constexpr (M == Sub) return hn::Sub(a, b);
  if constexpr (M == Mul) return hn::Mul(a, b);
  if constexpr (M == Div) return hn::Div(a, b);
  if constexpr (M == Max) return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b));
  if constexpr (M == Min) return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b));
  if constexpr (M == Prelu) return hn::IfThenElse(hn::Lt(a, constant(0)), hn::Mul(a, b), a);
  if constexpr (M == Equal) return as_number(hn::Eq(a, b));
  if constexpr (M == NotEqual) return as_number(hn::Not(hn::Eq(a, b)));
  if constexpr (M == Less) return as_number(hn::Lt(a, b));
  if constexpr (M == LessEqual) return as_number(hn::Le(a, b));
  if constexpr (M == SwitchGt0) return hn::IfThenElseZero(hn::Gt(a, constant(0)), b);
}

template <Mode M>
HWY_INLINE V compute(V a, V b, V c) {
  if constexpr (M == Mode::Where) return hn::IfThenElse(hn::Eq(a, constant(0)), c, b);
  if constexpr (M == Mode::MulAdd) return hn::MulAdd(a, b, c);
}

HWY_INLINE const float* operand_at(const ElemwiseRun& run, int operand, int64_t index) {
  return static_cast<const float*>(run.inputs[operand]) + (index & run.masks[operand]);
}

// Runs the last, partial vector as a whole one, so that each function is compiled only once.
HWY_NOINLINE void finish(ElemwiseFunction function, const ElemwiseRun& run, int arity) {
  const D d;
  const int64_t rest = run.count % lanes;
  const int64_t done = run.count - rest;
  HWY_ALIGN float buffers[3][lanes];
  ElemwiseRun last{.output = buffers[0], .count = lanes, .alpha = run.alpha, .beta = run.beta};
  for (int k = 0; k < arity; ++k) {
    hn::Store(hn::LoadN(d, operand_at(run, k, done), rest), d, buffers[k]);
    last.inputs[k] = buffers[k];
  }
  function(last);
  hn::StoreN(hn::Load(d, buffers[0]), d, static_cast<float*>(run.output) + done, rest);
}

template <int Arity, Mode M>
HWY_NOINLINE void apply(const ElemwiseRun& arguments) {
  const D d;
  const ElemwiseRun run = arguments;  // A copy cannot alias the output.
  int64_t i = 0;
  for (; i + lanes <= run.count; i += lanes) {
    V x = hn::LoadU(d, operand_at(run, 0, i));
    if constexpr (Arity == 1) {
      x = compute<M>(x, run.alpha, run.beta);
    } else if constexpr (Arity == 2) {
      x = compute<M>(x, hn::LoadU(d, operand_at(run, 1, i)));
    } else {
      x = compute<M>(x, hn::LoadU(d, operand_at(run, 1, i)), hn::LoadU(d, operand_at(run, 2, i)));
    }
    hn::StoreU(x, d, static_cast<float*>(run.output) + i);
  }
  if (i < run.count) finish(apply<Arity, M>, arguments, Arity);
}

// Models nearly always square or cube. Other powers have too many special cases for vectors.
void power(const ElemwiseRun& run) {
  const float exponent = *operand_at(run, 1, 0);
  if (run.masks[1] == ElemwiseRun::repeated && (exponent == 2 || exponent == 3)) {
    ElemwiseRun with_constant = run;
    with_constant.alpha = exponent;
    return apply<1, Mode::Pow>(with_constant);
  }
  for (int64_t i = 0; i < run.count; ++i) {
    static_cast<float*>(run.output)[i] = std::pow(*operand_at(run, 0, i), *operand_at(run, 1, i));
  }
}

template <int Arity, Mode... Modes>
void enter(std::array<ElemwiseFunction, Elemwise::nr_modes>& table) {
  ((table[static_cast<size_t>(Modes)] = apply<Arity, Modes>), ...);
}

ElemwiseFunction find_function(Mode mode) {
  using enum Elemwise::Mode;
  std::array<ElemwiseFunction, Elemwise::nr_modes> table{};
  enter<1, Abs, Negate, Sign, Reciprocal, Sqrt, Exp, Log, Tanh, Erf, Floor, Ceil, Round, Relu, Clip,
        LeakyRelu, Sigmoid, HardSigmoid, HardSwish, Silu, Gelu, GeluTanh, Softplus, Elu>(table);
  enter<2, Add, Sub, Mul, Div, Max, Min, Prelu, Equal, NotEqual, Less, LessEqual, SwitchGt0>(table);
  enter<3, Where, MulAdd>(table);
  table[static_cast<size_t>(Pow)] = power;
  return table[static_cast<size_t>(mode)];
}

}  // namespace
}  // namespace graft::dnn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::dnn::simd {

HWY_EXPORT(find_function);

ElemwiseFunction elemwise_function(Elemwise::Mode mode) {
  return GRAFT_DISPATCH(find_function)(mode);
}

}  // namespace graft::dnn::simd
#endif
