#include "graft/dnn/batch_norm.h"

#include "graft/dnn/batch_norm_algorithms.h"

namespace graft::dnn {
namespace batch_norm {
namespace {

// Calls `visit(offset)` for each element of one channel.
template <class Visit>
void for_each_sample(const AroundAxis& channels, int64_t channel, const Visit& visit) {
  for (int64_t image = 0; image < channels.outer; ++image) {
    const int64_t start = (image * channels.size + channel) * channels.inner;
    for (int64_t i = 0; i < channels.inner; ++i) visit(start + i);
  }
}

template <class T>
void normalize(const AroundAxis& channels, int64_t c, double mean, double deviation,
               const KernelArgs& args) {
  for_each_sample(channels, c, [&](int64_t i) {
    const double normal = (args.input<T>(0)[i] - mean) / deviation;
    args.output<T>(0)[i] = static_cast<T>(normal * args.input<T>(1)[c] + args.input<T>(2)[c]);
  });
}

template <class T>
void compute(const BatchNorm::Param& param, const AroundAxis& channels, const KernelArgs& args) {
  for (int64_t c = 0; c < channels.size; ++c) {
    const double variance = args.input<T>(4)[c];
    normalize<T>(channels, c, args.input<T>(3)[c], std::sqrt(variance + param.epsilon), args);
  }
}

template <class T>
void compute(const BatchNormTraining::Param& param, const AroundAxis& channels,
             const KernelArgs& args) {
  const T* x = args.input<T>(0);
  for (int64_t c = 0; c < channels.size; ++c) {
    double mean = 0;
    for_each_sample(channels, c, [&](int64_t i) { mean += x[i]; });
    mean /= samples_of(channels);
    double variance = 0;
    for_each_sample(channels, c, [&](int64_t i) { variance += (x[i] - mean) * (x[i] - mean); });
    variance /= samples_of(channels);
    normalize<T>(channels, c, mean, std::sqrt(variance + param.epsilon), args);
    args.output<T>(3)[c] = static_cast<T>(mean);
    args.output<T>(4)[c] = static_cast<T>(variance);
  }
  update_running<T>(param, channels, args.inputs + 3, args.outputs + 1);
}

template <class T>
void compute(const BatchNormBackward::Param& param, const AroundAxis& channels,
             const KernelArgs& args) {
  const T* dy = args.input<T>(0);
  for (int64_t c = 0; c < channels.size; ++c) {
    const double mean = args.input<T>(3)[c];
    const double deviation = std::sqrt(static_cast<double>(args.input<T>(4)[c]) + param.epsilon);
    const auto normal = [&](int64_t i) { return (args.input<T>(1)[i] - mean) / deviation; };
    double dscale = 0;
    double dbias = 0;
    for_each_sample(channels, c, [&](int64_t i) {
      dscale += dy[i] * normal(i);
      dbias += dy[i];
    });
    for_each_sample(channels, c, [&](int64_t i) {
      const double shared =
          param.batch_statistics ? (dbias + normal(i) * dscale) / samples_of(channels) : 0;
      args.output<T>(0)[i] = static_cast<T>((dy[i] - shared) * args.input<T>(2)[c] / deviation);
    });
    args.output<T>(1)[c] = static_cast<T>(dscale);
    args.output<T>(2)[c] = static_cast<T>(dbias);
  }
}

template <class Param, int flops>
Kernel bind_reference(const Param& param, const Problem& problem) {
  const AroundAxis channels = channels_of(param.format, problem);
  return visit_real_type(problem.inputs[0].dtype, [&]<class T>() {
    return Kernel{.run = [=](const KernelArgs& args) { compute<T>(param, channels, args); },
                  .flops = flops_of(channels, flops)};
  });
}

template <class Param, int flops>
constexpr Algorithm<Param> list[] = {
    {"reference", reference_on_reals, bind_reference<Param, flops>},
    {"onednn", on_float32<Priority::Low>, bind_onednn},
    {"simd", on_float32<Priority::Normal>, bind_simd},
};

}  // namespace
}  // namespace batch_norm

std::span<const Algorithm<BatchNorm::Param>> BatchNorm::algorithms() {
  return batch_norm::list<Param, batch_norm::inference_flops>;
}

std::span<const Algorithm<BatchNormTraining::Param>> BatchNormTraining::algorithms() {
  return batch_norm::list<Param, batch_norm::training_flops>;
}

std::span<const Algorithm<BatchNormBackward::Param>> BatchNormBackward::algorithms() {
  return batch_norm::list<Param, batch_norm::backward_flops>;
}

}  // namespace graft::dnn
