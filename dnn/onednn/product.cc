#include "graft/dnn/onednn/product.h"

#include "graft/dnn/simd/epilogue.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn::onednn {

Kernel product_kernel(const Primitive& primitive, const Epilogue& epilogue, const Problem& problem,
                      double flops) {
  const auto size = static_cast<int64_t>(problem.outputs[0].total_nr_elems());
  const int threads = threads_for(problem.threads, size);
  const auto run = [=, finish = simd::epilogue_function()](const KernelArgs& args) {
    const Argument arguments[] = {
        {DNNL_ARG_SRC, args.inputs[0]},
        {DNNL_ARG_WEIGHTS, args.inputs[1]},
        {DNNL_ARG_DST, args.outputs[0]},
        {DNNL_ARG_BIAS, epilogue.has_bias ? args.inputs[Epilogue::bias_input()] : nullptr}};
    primitive.run(std::span(arguments, epilogue.has_bias ? 4 : 3), args.workspace);
    if (!epilogue.has_residual && epilogue.activation == Activation::Identity) return;
    parallel_ranges(threads, size, [&](int64_t begin, int64_t end, int /*piece*/) {
      const float* residual =
          epilogue.has_residual ? args.input<float>(epilogue.residual_input()) + begin : nullptr;
      finish(epilogue, residual, args.output<float>(0) + begin, end - begin, 1, 0);
    });
  };
  return {.run = run,
          .workspace_bytes = primitive.workspace_bytes(),
          .flops = flops,
          .held_bytes = Primitive::held_bytes};
}

}  // namespace graft::dnn::onednn
