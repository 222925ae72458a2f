#include "graft/dnn/batch_norm_algorithms.h"
#include "graft/dnn/simd/batch_norm.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn::batch_norm {
namespace {

// Runs the sweeps on threads, and lays out the workspace: a few float vectors with an element for
// each channel, and then two vectors of totals for each thread.
class Sweeps {
 public:
  struct Totals {
    const double* sums;
    const double* products;
  };

  Sweeps(const AroundAxis& channels, int threads)
      : channels_(channels),
        rows_(channels.inner == 1 ? channels.outer : channels.outer * channels.size),
        pitch_((channels.size + 15) / 16 * 16),
        threads_(
            static_cast<int>(std::min<int64_t>(threads_for(threads, channels.elements()), rows_))) {
  }

  size_t workspace_bytes() const {
    return pitch_ * (nr_vectors * sizeof(float) + 2 * sizeof(double) * threads_);
  }

  float* vector(const KernelArgs& args, int index) const {
    return reinterpret_cast<float*>(args.workspace) + index * pitch_;
  }

  // Writes output 0.
  void apply(const KernelArgs& args, const simd::ChannelAffine& affine) const {
    parallel_ranges(threads_, rows_, [&](int64_t begin, int64_t end, int /*piece*/) {
      affine_({channels_.size, channels_.inner, begin, end}, affine, args.output<float>(0));
    });
  }

  Totals sum(const KernelArgs& args, simd::Centered u, simd::Centered v) const {
    auto* totals = reinterpret_cast<double*>(vector(args, nr_vectors));
    parallel_ranges(threads_, rows_, [&](int64_t begin, int64_t end, int piece) {
      double* own = totals + 2 * pitch_ * piece;
      std::fill_n(own, 2 * pitch_, 0.0);
      sums_({channels_.size, channels_.inner, begin, end}, u, v, own, own + pitch_);
    });
    for (int piece = 1; piece < threads_; ++piece) {
      for (int64_t i = 0; i < 2 * pitch_; ++i) totals[i] += totals[2 * pitch_ * piece + i];
    }
    return {totals, totals + pitch_};
  }

  // Takes x, the scale and the bias from the first inputs.
  void normalize(const KernelArgs& args, const float* mean, const float* variance,
                 float epsilon) const {
    float* factors = vector(args, 0);
    for (int64_t c = 0; c < channels_.size; ++c) {
      factors[c] = args.input<float>(1)[c] / std::sqrt(variance[c] + epsilon);
    }
    apply(args, {{args.input<float>(0), mean}, factors, args.input<float>(2)});
  }

  // Improves `mean`, and finds the variance. Returns false if `mean` was so far off that the
  // variance lost digits to cancellation.
  bool refine_statistics(const KernelArgs& args, float* mean, float* variance) const {
    const simd::Centered x{args.input<float>(0), mean};
    const Totals totals = sum(args, x, x);
    bool accurate = true;
    for (int64_t c = 0; c < channels_.size; ++c) {
      const double shift = totals.sums[c] / samples_of(channels_);
      const double spread = totals.products[c] / samples_of(channels_) - shift * shift;
      if (shift * shift > 32 * spread || std::isinf(spread)) accurate = false;
      mean[c] = static_cast<float>(mean[c] + shift);
      variance[c] = static_cast<float>(std::max(spread, 0.0));
    }
    return accurate;
  }

 private:
  static constexpr int nr_vectors = 4;

  AroundAxis channels_;
  int64_t rows_;
  int64_t pitch_;
  int threads_;
  simd::ChannelAffineFunction affine_ = simd::channel_affine_function();
  simd::ChannelSumsFunction sums_ = simd::channel_sums_function();
};

void backward(const BatchNormBackward::Param& param, const AroundAxis& channels,
              const Sweeps& sweeps, const KernelArgs& args) {
  float* zeros = sweeps.vector(args, 0);
  float* dy_factors = sweeps.vector(args, 1);
  float* x_factors = sweeps.vector(args, 2);
  float* offsets = sweeps.vector(args, 3);
  std::fill_n(zeros, channels.size, 0.0F);
  const simd::Centered dy{args.input<float>(0), zeros};
  const simd::Centered x{args.input<float>(1), args.input<float>(3)};
  const Sweeps::Totals totals = sweeps.sum(args, dy, x);
  for (int64_t c = 0; c < channels.size; ++c) {
    const double inverse = 1 / std::sqrt(double{args.input<float>(4)[c]} + param.epsilon);
    const double dscale = totals.products[c] * inverse;
    const double factor = args.input<float>(2)[c] * inverse;
    const double share = -factor / samples_of(channels);
    args.output<float>(1)[c] = static_cast<float>(dscale);
    args.output<float>(2)[c] = static_cast<float>(totals.sums[c]);
    dy_factors[c] = static_cast<float>(factor);
    x_factors[c] = static_cast<float>(share * dscale * inverse);
    offsets[c] = static_cast<float>(share * totals.sums[c]);
  }
  if (param.batch_statistics) {
    sweeps.apply(args, {x, x_factors, offsets, dy.data, dy_factors});
  } else {
    sweeps.apply(args, {dy, dy_factors, zeros});
  }
}

}  // namespace

Kernel bind_simd(const BatchNorm::Param& param, const Problem& problem) {
  const AroundAxis channels = channels_of(param.format, problem);
  const Sweeps sweeps(channels, problem.threads);
  const auto run = [=](const KernelArgs& args) {
    sweeps.normalize(args, args.input<float>(3), args.input<float>(4), param.epsilon);
  };
  return {.run = run,
          .workspace_bytes = sweeps.workspace_bytes(),
          .overwritable_inputs = {0},
          .flops = flops_of(channels, inference_flops)};
}

Kernel bind_simd(const BatchNormTraining::Param& param, const Problem& problem) {
  const AroundAxis channels = channels_of(param.format, problem);
  const Sweeps sweeps(channels, problem.threads);
  const auto run = [=](const KernelArgs& args) {
    auto* mean = args.output<float>(3);
    auto* variance = args.output<float>(4);
    // Activations lie near zero, for which one sweep is enough.
    std::fill_n(mean, channels.size, 0.0F);
    if (!sweeps.refine_statistics(args, mean, variance)) {
      sweeps.refine_statistics(args, mean, variance);
    }
    sweeps.normalize(args, mean, variance, param.epsilon);
    update_running<float>(param, channels, args);
  };
  return {.run = run,
          .workspace_bytes = sweeps.workspace_bytes(),
          .overwritable_inputs = {0},
          .flops = flops_of(channels, training_flops)};
}

Kernel bind_simd(const BatchNormBackward::Param& param, const Problem& problem) {
  const AroundAxis channels = channels_of(param.format, problem);
  const Sweeps sweeps(channels, problem.threads);
  return {.run = [=](const KernelArgs& args) { backward(param, channels, sweeps, args); },
          .workspace_bytes = sweeps.workspace_bytes(),
          .overwritable_inputs = {0, 1},
          .flops = flops_of(channels, backward_flops)};
}

}  // namespace graft::dnn::batch_norm
