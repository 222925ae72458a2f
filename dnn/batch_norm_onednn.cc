#include <array>

#include "graft/dnn/batch_norm_algorithms.h"
#include "graft/dnn/onednn/primitive.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn::batch_norm {
namespace {

using onednn::Descriptor;
using onednn::Primitive;
using onednn::Request;

// Any rank, as an image that is one pixel wide.
Descriptor image_of(const AroundAxis& channels) {
  if (channels.inner > 1) {
    return Descriptor::of(TensorShape{channels.outer, channels.size, channels.inner, 1});
  }
  const TensorLayout channels_last(TensorShape{1, channels.outer, 1, channels.size});
  return Descriptor::of(channels_last.permuted(std::array<int64_t, 4>{0, 3, 1, 2}));
}

unsigned flags_of(bool batch_statistics) {
  return dnnl_use_scale | dnnl_use_shift | (batch_statistics ? 0 : dnnl_use_global_stats);
}

Primitive forward(const AroundAxis& channels, int threads, dnnl_prop_kind_t kind, float epsilon,
                  bool batch_statistics) {
  const Descriptor data = image_of(channels);
  return {threads_for(threads, channels.elements()), [&](const Request& request) {
            return dnnl_batch_normalization_forward_primitive_desc_create(
                request.result, request.engine, kind, data.get(), data.get(), epsilon,
                flags_of(batch_statistics), request.attr);
          }};
}

void run_forward(const Primitive& primitive, const KernelArgs& args, const void* mean,
                 const void* variance) {
  primitive.run({{DNNL_ARG_SRC, args.inputs[0]},
                 {DNNL_ARG_SCALE, args.inputs[1]},
                 {DNNL_ARG_SHIFT, args.inputs[2]},
                 {DNNL_ARG_MEAN, mean},
                 {DNNL_ARG_VARIANCE, variance},
                 {DNNL_ARG_DST, args.outputs[0]}},
                args.workspace);
}

Kernel kernel_of(const Primitive& primitive, double flops,
                 std::function<void(const KernelArgs&)> run) {
  return {.run = std::move(run),
          .workspace_bytes = primitive.workspace_bytes(),
          .flops = flops,
          .held_bytes = Primitive::held_bytes};
}

}  // namespace

Kernel bind_onednn(const BatchNorm::Param& param, const Problem& problem) {
  const AroundAxis channels = channels_of(param.format, problem);
  const Primitive primitive =
      forward(channels, problem.threads, dnnl_forward_inference, param.epsilon, false);
  return kernel_of(primitive, flops_of(channels, inference_flops), [=](const KernelArgs& args) {
    run_forward(primitive, args, args.inputs[3], args.inputs[4]);
  });
}

Kernel bind_onednn(const BatchNormTraining::Param& param, const Problem& problem) {
  const AroundAxis channels = channels_of(param.format, problem);
  const Primitive primitive =
      forward(channels, problem.threads, dnnl_forward_training, param.epsilon, true);
  return kernel_of(primitive, flops_of(channels, training_flops), [=](const KernelArgs& args) {
    run_forward(primitive, args, args.outputs[3], args.outputs[4]);
    update_running<float>(param, channels, args.inputs + 3, args.outputs + 1);
  });
}

Kernel bind_onednn(const BatchNormBackward::Param& param, const Problem& problem) {
  const AroundAxis channels = channels_of(param.format, problem);
  const Descriptor data = image_of(channels);
  const Primitive hint = forward(channels, problem.threads, dnnl_forward_training, param.epsilon,
                                 param.batch_statistics);
  const int threads = threads_for(problem.threads, channels.elements());
  const Primitive primitive(threads, [&](const Request& request) {
    return dnnl_batch_normalization_backward_primitive_desc_create(
        request.result, request.engine, dnnl_backward, data.get(), data.get(), data.get(),
        param.epsilon, flags_of(param.batch_statistics), hint.description(), request.attr);
  });
  return kernel_of(primitive, flops_of(channels, backward_flops), [=](const KernelArgs& args) {
    primitive.run({{DNNL_ARG_DIFF_DST, args.inputs[0]},
                   {DNNL_ARG_SRC, args.inputs[1]},
                   {DNNL_ARG_SCALE, args.inputs[2]},
                   {DNNL_ARG_MEAN, args.inputs[3]},
                   {DNNL_ARG_VARIANCE, args.inputs[4]},
                   {DNNL_ARG_DIFF_SRC, args.outputs[0]},
                   {DNNL_ARG_DIFF_SCALE, args.outputs[1]},
                   {DNNL_ARG_DIFF_SHIFT, args.outputs[2]}},
                  args.workspace);
  });
}

}  // namespace graft::dnn::batch_norm
