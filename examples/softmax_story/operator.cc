// A custom operator, whole. Linking this file or loading it in a plug-in registers it.
#include <cmath>

#include "graft/graft.h"

using namespace graft;

namespace {

std::vector<Shape> flat_shape(const TypeQuery& query) {
  const Shape x = query.shape(0).with_rank(4, "x");
  return {Shape{x[0], x[2] * x[3] * x[1]}};
}

void compute(const KernelCall& call) {
  const TypedView x = call.input<float>(0);
  const TypedView y = call.output<float>();
  const int64_t channels = x.shape(1);
  const int64_t pixels = x.shape(2) * x.shape(3);
  call.parallel_for(x.shape(0) * pixels, 20 * channels, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const float* in = &x[i / pixels * channels * pixels + i % pixels];
      float* out = &y[i * channels];
      float largest = in[0];
      for (int64_t c = 1; c < channels; ++c) largest = std::max(largest, in[c * pixels]);
      float sum = 0;
      for (int64_t c = 0; c < channels; ++c) sum += out[c] = std::exp(in[c * pixels] - largest);
      for (int64_t c = 0; c < channels; ++c) out[c] /= sum;
    }
  });
}

SymbolVar gradient(const GradientQuery& query) {
  const SymbolVar channels_last = opr::Transpose::make(query.input(0), {0, 2, 3, 1});
  const SymbolVar y = opr::reshape_like(query.output(), channels_last);
  const SymbolVar dy = opr::reshape_like(query.output_grad(), channels_last);
  return opr::Transpose::make(y * (dy - opr::reduce_sum(y * dy, {3}, true)), {0, 3, 1, 2});
}

const CustomOperator softmax_transpose_reshape2d =
    OperatorDefinition("example.softmax_transpose_reshape2d")
        .description("Softmax over the channels of an NCHW image, moved last and flattened.")
        .argument("x")
        .input_dtypes({DType::Float32})
        .shape_relation(flat_shape)
        .kernel(compute)
        .gradient(gradient)
        .onnx_node("com.example", "SoftmaxTransposeReshape2d")
        .define();

}  // namespace
