#include "graft/dnn/batch_norm_algorithms.h"
#include "graft/dnn/index_range.h"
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
        pitch_(round_up(channels.size, line_floats)),
        threads_(
            static_cast<int>(std::min<int64_t>(threads_for(threads, channels.elements()), rows_))) {
  }

  const AroundAxis& channels() const { return channels_; }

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

  Totals sum(const KernelArgs& args, simd::Centered u, simd::Centered v,
             const simd::Gate& gate = {}) const {
    auto* totals = reinterpret_cast<double*>(vector(args, nr_vectors));
    parallel_ranges(threads_, rows_, [&](int64_t begin, int64_t end, int piece) {
      double* own = totals + 2 * pitch_ * piece;
      std::fill_n(own, 2 * pitch_, 0.0);
      sums_({channels_.size, channels_.inner, begin, end}, u, v, gate, own, own + pitch_);
    });
    for (int piece = 1; piece < threads_; ++piece) {
      for (int64_t i = 0; i < 2 * pitch_; ++i) totals[i] += totals[2 * pitch_ * piece + i];
    }
    return {totals, totals + pitch_};
  }

  // Vector 0. The backward pass must round as the forward one did, to find the same elements
  // clipped.
  const float* factors(const KernelArgs& args, const float* scale, const float* variance,
                       float epsilon) const {
    float* factors = vector(args, 0);
    for (int64_t c = 0; c < channels_.size; ++c) {
      factors[c] = scale[c] / std::sqrt(variance[c] + epsilon);
    }
    return factors;
  }

  // Takes x, the scale and the bias from the first inputs.
  simd::ChannelAffine normalization(const KernelArgs& args, const float* mean,
                                    const float* variance, float epsilon) const {
    return {{args.input<float>(0), mean},
            factors(args, args.input<float>(1), variance, epsilon),
            args.input<float>(2)};
  }

  // Of input 0, with the operands of `update_running`.
  void find_statistics(const BatchNormTraining::Param& param, const KernelArgs& args,
                       const void* const* running, void* const* statistics) const {
    auto* mean = static_cast<float*>(statistics[2]);
    auto* variance = static_cast<float*>(statistics[3]);
    // Activations lie near zero, for which one sweep is enough.
    std::fill_n(mean, channels_.size, 0.0F);
    if (!refine_statistics(args, mean, variance)) refine_statistics(args, mean, variance);
    update_running<float>(param, channels_, running, statistics);
  }

 private:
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

  static constexpr int nr_vectors = 4;

  AroundAxis channels_;
  int64_t rows_;
  int64_t pitch_;
  int threads_;
  simd::ChannelAffineFunction affine_ = simd::channel_affine_function();
  simd::ChannelSumsFunction sums_ = simd::channel_sums_function();
};

// The inputs are dy, x and the scale, and the mean and the variance from `statistics` on. `gate`
// lacks its factors, and has no offsets unless the result was clipped.
void backward(const BatchNormBackward::Param& param, const Sweeps& sweeps, const KernelArgs& args,
              size_t statistics, simd::Gate gate) {
  const AroundAxis& channels = sweeps.channels();
  const auto* variance = args.input<float>(statistics + 1);
  gate.factors = sweeps.factors(args, args.input<float>(2), variance, param.epsilon);
  float* zeros = sweeps.vector(args, 1);
  float* x_factors = sweeps.vector(args, 2);
  float* offsets = sweeps.vector(args, 3);
  std::fill_n(zeros, channels.size, 0.0F);
  const simd::Centered dy{args.input<float>(0), zeros};
  const simd::Centered x{args.input<float>(1), args.input<float>(statistics)};
  const Sweeps::Totals totals = sweeps.sum(args, dy, x, gate);
  for (int64_t c = 0; c < channels.size; ++c) {
    const double inverse = 1 / std::sqrt(double{variance[c]} + param.epsilon);
    const double dscale = totals.products[c] * inverse;
    const double share = -args.input<float>(2)[c] * inverse / samples_of(channels);
    args.output<float>(1)[c] = static_cast<float>(dscale);
    args.output<float>(2)[c] = static_cast<float>(totals.sums[c]);
    x_factors[c] = static_cast<float>(share * dscale * inverse);
    offsets[c] = static_cast<float>(share * totals.sums[c]);
  }
  if (param.batch_statistics) {
    sweeps.apply(args, {x, x_factors, offsets, dy.data, gate});
  } else if (gate.offsets != nullptr) {
    sweeps.apply(args, {x, zeros, zeros, dy.data, gate});
  } else {
    sweeps.apply(args, {dy, gate.factors, zeros});
  }
}

// A kernel that calls `run(sweeps, args)`.
template <class Run>
Kernel sweeping(Format format, const Problem& problem, int flops,
                const std::vector<size_t>& overwritable, Run run) {
  const AroundAxis channels = channels_of(format, problem);
  const Sweeps sweeps(channels, problem.threads);
  return {.run = [=](const KernelArgs& args) { run(sweeps, args); },
          .workspace_bytes = sweeps.workspace_bytes(),
          .overwritable_inputs = overwritable,
          .flops = flops_of(channels, flops)};
}

}  // namespace

Kernel bind_simd(const BatchNorm::Param& param, const Problem& problem) {
  return bind_simd(BatchNormClip::Param{param}, problem);
}

Kernel bind_simd(const BatchNormClip::Param& param, const Problem& problem) {
  const bool has_residual = problem.inputs.size() > 5;
  const auto run = [=](const Sweeps& sweeps, const KernelArgs& args) {
    simd::ChannelAffine affine =
        sweeps.normalization(args, args.input<float>(3), args.input<float>(4), param.norm.epsilon);
    if (has_residual) affine.extra = args.input<float>(5);
    affine.low = param.low;
    affine.high = param.high;
    sweeps.apply(args, affine);
  };
  std::vector<size_t> overwritable = {0};
  if (has_residual) overwritable.push_back(5);
  return sweeping(param.norm.format, problem, inference_flops, overwritable, run);
}

Kernel bind_simd_statistics(const BatchStatistics::Param& param, const Problem& problem) {
  const auto run = [=](const Sweeps& sweeps, const KernelArgs& args) {
    sweeps.find_statistics(param, args, args.inputs + 1, args.outputs);
  };
  return sweeping(param.format, problem, training_flops - inference_flops, {}, run);
}

Kernel bind_simd(const BatchNormTraining::Param& param, const Problem& problem) {
  const auto run = [=](const Sweeps& sweeps, const KernelArgs& args) {
    sweeps.find_statistics(param, args, args.inputs + 3, args.outputs + 1);
    sweeps.apply(args, sweeps.normalization(args, args.output<float>(3), args.output<float>(4),
                                            param.epsilon));
  };
  return sweeping(param.format, problem, training_flops, {0}, run);
}

Kernel bind_simd(const BatchNormBackward::Param& param, const Problem& problem) {
  const auto run = [=](const Sweeps& sweeps, const KernelArgs& args) {
    backward(param, sweeps, args, 3, {});
  };
  return sweeping(param.format, problem, backward_flops, {0, 1}, run);
}

Kernel bind_simd(const BatchNormClipBackward::Param& param, const Problem& problem) {
  const auto run = [=](const Sweeps& sweeps, const KernelArgs& args) {
    const auto& [norm, low, high] = param.forward;
    backward({norm.format, norm.epsilon, param.batch_statistics}, sweeps, args, 4,
             {.offsets = args.input<float>(3), .low = low, .high = high});
  };
  return sweeping(param.forward.norm.format, problem, backward_flops, {0, 1}, run);
}

}  // namespace graft::dnn::batch_norm
