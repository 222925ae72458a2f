// The fast algorithms of batch normalization, and what they share with the reference.
#pragma once

#include <algorithm>
#include <cmath>

#include "graft/dnn/fused_batch_norm.h"
#include "graft/dnn/real_kernel.h"

namespace graft::dnn::batch_norm {

inline AroundAxis channels_of(Format format, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  return {x, channel_axis(format, x.ndim)};
}

/// The number of elements in each channel.
inline double samples_of(const AroundAxis& channels) {
  return static_cast<double>(channels.outer * channels.inner);
}

/// Floating-point operations for each element of x.
inline constexpr int inference_flops = 3;
inline constexpr int training_flops = 7;
inline constexpr int backward_flops = 9;

inline double flops_of(const AroundAxis& channels, int each) {
  return each * static_cast<double>(channels.elements());
}

/// Computes `BatchNormTraining`'s new running statistics from the batch's. `running` are the old
/// mean and variance, and `statistics` the new ones and then the batch's.
template <class T>
void update_running(const BatchNormTraining::Param& param, const AroundAxis& channels,
                    const void* const* running, void* const* statistics) {
  const KernelArgs args{running, statistics};
  const double samples = samples_of(channels);
  const double kept = param.momentum;
  const double correction = param.unbiased ? samples / std::max(samples - 1, 1.0) : 1;
  for (int64_t c = 0; c < channels.size; ++c) {
    args.output<T>(0)[c] =
        static_cast<T>(kept * args.input<T>(0)[c] + (1 - kept) * args.output<T>(2)[c]);
    args.output<T>(1)[c] =
        static_cast<T>(kept * args.input<T>(1)[c] + (1 - kept) * correction * args.output<T>(3)[c]);
  }
}

Kernel bind_simd(const BatchNorm::Param& param, const Problem& problem);
Kernel bind_simd(const BatchNormTraining::Param& param, const Problem& problem);
Kernel bind_simd(const BatchNormBackward::Param& param, const Problem& problem);
Kernel bind_simd_statistics(const BatchStatistics::Param& param, const Problem& problem);
Kernel bind_simd(const BatchNormClip::Param& param, const Problem& problem);
Kernel bind_simd(const BatchNormClipBackward::Param& param, const Problem& problem);
Kernel bind_simd(const SignedMaxPooling::Param& param, const Problem& problem);
Kernel bind_simd(const PooledBatchNormBackward::Param& param, const Problem& problem);

Kernel bind_onednn(const BatchNorm::Param& param, const Problem& problem);
Kernel bind_onednn(const BatchNormTraining::Param& param, const Problem& problem);
Kernel bind_onednn(const BatchNormBackward::Param& param, const Problem& problem);

}  // namespace graft::dnn::batch_norm
