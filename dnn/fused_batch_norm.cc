// The references run those of the operations that are fused, one after the other.
#include "graft/dnn/fused_batch_norm.h"

#include "graft/dnn/activate.h"
#include "graft/dnn/activation.h"
#include "graft/dnn/adjoints.h"
#include "graft/dnn/batch_norm_algorithms.h"

namespace graft::dnn {
namespace batch_norm {
namespace {

template <class Op>
Kernel reference_of(const typename Op::Param& param, const Problem& problem) {
  return make_kernel<Op>(param, problem, {.reference_only = true});
}

void call(const Kernel& kernel, std::initializer_list<const void*> inputs,
          std::initializer_list<void*> outputs) {
  kernel.run({inputs.begin(), outputs.begin()});
}

float* scratch_of(const KernelArgs& args) { return reinterpret_cast<float*>(args.workspace); }

int64_t channel_at(const AroundAxis& channels, int64_t i) {
  return i / channels.inner % channels.size;
}

Kernel reference_statistics(const BatchStatistics::Param& param, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  const TensorLayout& c = problem.inputs[1];
  const Kernel training =
      reference_of<BatchNormTraining>(param, {{x, c, c, c, c}, {x, c, c, c, c}});
  const auto run = [training](const KernelArgs& args) {
    const auto& [in, out] = std::pair(args.inputs, args.outputs);
    call(training, {in[0], in[1], in[1], in[1], in[2]},
         {args.workspace, out[0], out[1], out[2], out[3]});
  };
  return {.run = run, .workspace_bytes = x.bytes()};
}

Kernel reference_clip(const BatchNormClip::Param& param, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  const TensorLayout& c = problem.inputs[1];
  const Kernel normalize = reference_of<BatchNorm>(param.norm, {{x, c, c, c, c}, {x}});
  return {[=, has_residual = problem.inputs.size() > 5](const KernelArgs& args) {
    normalize.run(args);
    auto* y = args.output<float>(0);
    for (size_t i = 0; i < x.total_nr_elems(); ++i) {
      const float sum = has_residual ? y[i] + args.input<float>(5)[i] : y[i];
      y[i] = static_cast<float>(activate(Activation::Clip, sum, param.low, param.high));
    }
  }};
}

Kernel reference_clip_backward(const BatchNormClipBackward::Param& param, const Problem& problem) {
  const TensorLayout& x = problem.inputs[1];
  const TensorLayout& c = problem.inputs[2];
  const BatchNormClip::Param& clip = param.forward;
  const Kernel normalize = reference_of<BatchNorm>(clip.norm, {{x, c, c, c, c}, {x}});
  const Kernel backward = reference_of<BatchNormBackward>(
      {clip.norm.format, clip.norm.epsilon, param.batch_statistics}, {{x, x, c, c, c}, {x, c, c}});
  const auto run = [=](const KernelArgs& args) {
    const auto* in = args.inputs;
    float* values = scratch_of(args);
    call(normalize, {in[1], in[2], in[3], in[4], in[5]}, {values});
    for (size_t i = 0; i < x.total_nr_elems(); ++i) {
      values[i] = values[i] > clip.low && values[i] < clip.high ? args.input<float>(0)[i] : 0;
    }
    call(backward, {values, in[1], in[2], in[4], in[5]},
         {args.outputs[0], args.outputs[1], args.outputs[2]});
  };
  return {.run = run, .workspace_bytes = x.bytes()};
}

void times_sign(const AroundAxis& channels, const float* x, const float* scale, float* result) {
  for (int64_t i = 0; i < channels.elements(); ++i) {
    const float factor = scale[channel_at(channels, i)];
    result[i] = factor > 0 ? x[i] : (factor < 0 ? -x[i] : x[i] * 0);
  }
}

Kernel reference_pooling(const Pooling::Param& param, const Problem& problem) {
  const TensorLayout& x = problem.inputs[0];
  const Kernel gather = reference_of<MaxPoolingGather>(param, {{x, x}, problem.outputs});
  const auto run = [=, channels = channels_of(param.format, problem)](const KernelArgs& args) {
    times_sign(channels, args.input<float>(0), args.input<float>(1), scratch_of(args));
    call(gather, {args.inputs[0], args.workspace}, {args.outputs[0]});
  };
  return {.run = run, .workspace_bytes = x.bytes()};
}

Kernel reference_pooled_backward(const PooledBatchNormBackward::Param& param,
                                 const Problem& problem) {
  const TensorLayout& x = problem.inputs[1];
  const AroundAxis channels(x, channel_axis(param.pooling.format, x.ndim));
  const Kernel spread = reference_of<PoolingBackward>(param.pooling, {{problem.inputs[0], x}, {x}});
  const auto run = [=](const KernelArgs& args) {
    times_sign(channels, args.input<float>(1), args.input<float>(2), scratch_of(args));
    call(spread, {args.inputs[0], args.workspace}, {args.outputs[0]});
    for (int64_t i = 0; i < channels.elements(); ++i) {
      const auto of = [&](size_t input) -> double {
        return args.input<float>(input)[channel_at(channels, i)];
      };
      const double deviation = std::sqrt(of(4) + param.epsilon);
      const double normal = (args.input<float>(1)[i] - of(3)) / deviation;
      const double shared = (of(6) + normal * of(5)) / samples_of(channels);
      args.output<float>(0)[i] -= static_cast<float>(shared * of(2) / deviation);
    }
  };
  return {.run = run, .workspace_bytes = x.bytes()};
}

Pooling::Param pooling_of(const Pooling::Param& param) { return param; }
Pooling::Param pooling_of(const PooledBatchNormBackward::Param& param) { return param.pooling; }

template <class Param>
Priority on_small_windows(const Param& param, const Problem& problem) {
  const Pooling::Param pooling = pooling_of(param);
  double taps = 1;
  for (const int64_t size : pooling.window) taps *= static_cast<double>(size);
  return priority_if(problem.has_only(DType::Float32) && pooling.format == Format::NHWC &&
                         taps <= SignedMaxPooling::most_taps,
                     Priority::Normal);
}

template <class Param, auto reference, Kernel (*fast)(const Param&, const Problem&),
          Priority (*claim)(const Param&, const Problem&) = on_float32<Priority::Normal>>
constexpr Algorithm<Param> pair_of[] = {
    {"reference", on_float32<Priority::Reference>, reference},
    {"simd", claim, fast},
};

}  // namespace
}  // namespace batch_norm

using namespace batch_norm;

std::span<const Algorithm<BatchStatistics::Param>> BatchStatistics::algorithms() {
  return pair_of<Param, reference_statistics, bind_simd_statistics>;
}

std::span<const Algorithm<BatchNormClip::Param>> BatchNormClip::algorithms() {
  return pair_of<Param, reference_clip, bind_simd>;
}

std::span<const Algorithm<BatchNormClipBackward::Param>> BatchNormClipBackward::algorithms() {
  return pair_of<Param, reference_clip_backward, bind_simd>;
}

std::span<const Algorithm<SignedMaxPooling::Param>> SignedMaxPooling::algorithms() {
  return pair_of<Param, reference_pooling, bind_simd, on_small_windows<Param>>;
}

std::span<const Algorithm<PooledBatchNormBackward::Param>> PooledBatchNormBackward::algorithms() {
  return pair_of<Param, reference_pooled_backward, bind_simd, on_small_windows<Param>>;
}

}  // namespace graft::dnn
