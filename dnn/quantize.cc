#include "graft/dnn/quantize.h"

#include <cmath>
#include <limits>

#include "graft/dnn/index_range.h"
#include "graft/dnn/plain_type.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/simd/requantize.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// `count` elements from `first` on. They share the scale at `scale`, or go through those from
// there.
struct ScaledRun {
  int64_t first;
  int64_t count;
  int64_t scale;
  bool shares_scale;
};

class Runs {
 public:
  Runs(const Quantize::Param& param, const Problem& problem)
      : total_(static_cast<int64_t>(problem.inputs[0].total_nr_elems())),
        is_single_(problem.inputs[1].total_nr_elems() == 1),
        block_(param.block_size),
        g_(is_single_
               ? AroundAxis(TensorShape{1}, 0)
               : AroundAxis(problem.inputs[0], normalize_axis(param.axis, problem.inputs[0].ndim))),
        has_whole_blocks_(!is_single_ && block_ > 0 && g_.inner == 1 && g_.size % block_ == 0),
        length_(is_single_ ? 4096 : (block_ == 0 && g_.inner == 1 ? g_.size : g_.inner)) {
    if (has_whole_blocks_) length_ = block_;
  }

  int64_t count() const { return divide_up(total_, length_); }
  int64_t elements() const { return total_; }

  ScaledRun operator[](int64_t i) const {
    const int64_t first = i * length_;
    if (is_single_) return {first, std::min(length_, total_ - first), 0, true};
    if (has_whole_blocks_) return {first, length_, i, true};
    if (block_ == 0) return {first, length_, g_.inner == 1 ? 0 : i % g_.size, g_.inner != 1};
    const int64_t blocks = (g_.size - 1) / block_ + 1;
    return {first, length_, (i / g_.size * blocks + i % g_.size / block_) * g_.inner, false};
  }

 private:
  int64_t total_;
  bool is_single_;
  int64_t block_;
  AroundAxis g_;
  // Along the last axis.
  bool has_whole_blocks_;
  int64_t length_;
};

// Without branches or calls, so that the compiler vectorizes it.
template <class Q, Rounding rounding>
Q quantize(float x, float scale, Q zero) {
  constexpr float rounder = 0x1.8p23F;
  const auto offset = static_cast<float>(zero);
  const float steps = x / scale;
  const float even = (steps + rounder) - rounder;
  const bool goes_up = rounding == Rounding::Upward && steps - even == 0.5F;
  const float value = even + (goes_up ? offset + 1 : offset);
  const float number = std::isnan(value) ? 0 : value;
  const float raised = std::max<float>(number, std::numeric_limits<Q>::min());
  return static_cast<Q>(
      static_cast<int32_t>(std::min<float>(raised, std::numeric_limits<Q>::max())));
}

template <class Q>
float dequantize(Q x, float scale, Q zero) {
  using Wide = std::conditional_t<sizeof(Q) < 4, int32_t, int64_t>;
  return static_cast<float>(Wide{x} - Wide{zero}) * scale;
}

template <class From, class To, class Q, To (*Convert)(From, float, Q)>
void convert_run(const ScaledRun& run, const KernelArgs& args) {
  const From* x = args.input<From>(0) + run.first;
  const float* scales = args.input<float>(1) + run.scale;
  const Q* zeros = args.input<Q>(2) + run.scale;
  To* __restrict y = args.output<To>(0) + run.first;
  const int64_t count = run.count;
  if (run.shares_scale) {
    const float scale = *scales;
    const Q zero = *zeros;
    for (int64_t i = 0; i < count; ++i) y[i] = Convert(x[i], scale, zero);
  } else {
    for (int64_t i = 0; i < count; ++i) y[i] = Convert(x[i], scales[i], zeros[i]);
  }
}

template <class Convert>
Kernel kernel_of(const Runs& runs, const Problem& problem, Convert convert) {
  return {
      .run = [=, threads = threads_for(problem.threads, runs.elements())](const KernelArgs& args) {
        parallel_ranges(threads, runs.count(), [&](int64_t begin, int64_t end, int /*piece*/) {
          for (int64_t i = begin; i < end; ++i) convert(runs[i], args);
        });
      }};
}

Kernel bind_reference(const Quantize::Param& param, const Problem& problem) {
  void (*convert)(const ScaledRun&, const KernelArgs&) = nullptr;
  const bool quantizes = is_floating(problem.inputs[0].dtype);
  visit_dtype(problem.inputs[2].dtype, [&]<class Q>() {
    if constexpr (is_integer(dtype_of<Q>) && sizeof(Q) <= 4)
      convert = convert_run<Q, float, Q, dequantize<Q>>;
    if constexpr (is_integer(dtype_of<Q>) && sizeof(Q) <= 2) {
      if (!quantizes) return;
      convert = param.rounding == Rounding::Even
                    ? convert_run<float, Q, Q, quantize<Q, Rounding::Even>>
                    : convert_run<float, Q, Q, quantize<Q, Rounding::Upward>>;
    }
  });
  return kernel_of(Runs(param, problem), problem, convert);
}

// For 8 bits and float32, with one scale for each run.
Priority simd_priority(const Quantize::Param& param, const Problem& problem) {
  const bool quantizes = is_floating(problem.inputs[0].dtype);
  const TensorLayout& reals = quantizes ? problem.inputs[0] : problem.outputs[0];
  const ScaledRun first = Runs(param, problem)[0];
  return priority_if(reals.dtype == DType::Float32 && problem.inputs[1].dtype == DType::Float32 &&
                         is_8_bit(problem.inputs[2].dtype) && first.shares_scale &&
                         (!quantizes || param.rounding == Rounding::Even),
                     first.count >= 32 ? Priority::Normal : Priority::Low);
}

Kernel bind_simd(const Quantize::Param& param, const Problem& problem) {
  const Runs runs(param, problem);
  const auto convert = [functions = simd::requantize_functions(), dtype = problem.inputs[2].dtype,
                        quantizes = is_floating(problem.inputs[0].dtype)](const ScaledRun& run,
                                                                          const KernelArgs& args) {
    const float scale = args.input<float>(1)[run.scale];
    const int32_t zero = byte_at(args.inputs[2], run.scale, dtype);
    if (quantizes) {
      functions.floats({{.dtype = dtype, .zero = zero}, dtype}, args.input<float>(0) + run.first,
                       scale, run.count, args.output<uint8_t>(0) + run.first);
    } else {
      functions.bytes({{}, dtype}, {args.input<uint8_t>(0) + run.first, dtype, zero, scale},
                      run.count, {args.output<float>(0) + run.first});
    }
  };
  return kernel_of(runs, problem, convert);
}

}  // namespace

std::span<const Algorithm<Quantize::Param>> Quantize::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_on_plain_types, bind_reference},
      {"simd", simd_priority, bind_simd},
  };
  return list;
}

std::span<const Algorithm<Dequantize::Param>> Dequantize::algorithms() {
  return Quantize::algorithms();
}

}  // namespace graft::dnn
