#include "graft/test/train/small_classifier.h"

#include <cmath>

#include "graft/graph/tensor_generator.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/convolution.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/random.h"

namespace graft::train {

HostTensorND wave(const TensorShape& shape, int phase, float offset, float gain) {
  HostTensorND tensor(shape);
  for (size_t i = 0; i < tensor.size(); ++i) {
    const double value = std::sin(static_cast<double>(i * i) * 0.37 + phase) / 2;
    tensor.ptr<float>()[i] = (static_cast<float>(value) + offset) * gain;
  }
  return tensor;
}

SymbolVar constant(ComputingGraph& graph, const std::string& name, const HostTensorND& value) {
  return opr::ImmutableTensor::make(graph, value, name).rename(name);
}

Network small_classifier(const Variation& variation) {
  const auto owner = ComputingGraph::make();
  ComputingGraph& graph = *owner;
  const bool is_fixed = variation.batch_size > 0;
  const Dim batch = is_fixed ? Dim(variation.batch_size) : Dim::named("N");
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, {batch, 1, 4, 4}}, "x");
  SymbolVar y = opr::Convolution::make(x, constant(graph, "conv.weight", wave({2, 1, 3, 3}, 1)),
                                       {.padding = dnn::Padding::SAME}, "/conv");
  const SymbolVar scale = constant(graph, "norm.weight", wave({2}, 2, 1));
  const SymbolVar bias = constant(graph, "norm.bias", wave({2}, 3));
  y = opr::BatchNorm::make(y, scale, bias, constant(graph, "norm.mean", wave({2}, 4, 0, 0.25)),
                           constant(graph, "norm.variance", wave({2}, 5, 1)), {}, "/norm");
  y = opr::relu(y).reshape(opr::integers(graph, {is_fixed ? variation.batch_size : -1, 32}));
  if (variation.dropout > 0) y = opr::Dropout::make(y, y.make_scalar(variation.dropout))[0];
  y = opr::MatrixMul::make(y, constant(graph, "dense.weight", wave({3, 32}, 6)),
                           {.transpose_b = true});
  y = y + constant(graph, "dense.bias", wave({3}, 7));
  return {owner, {x}, {{"scores", variation.ending ? variation.ending(y) : y}}};
}

Network of_one_input(const Shape& shape, const std::function<SymbolVar(SymbolVar)>& build) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, {DType::Float32, shape}, "x");
  return {graph, {x}, {{"y", build(x)}}};
}

Batch batch_of(int step, int64_t size) {
  HostTensorND labels({size}, DType::Int64);
  for (int64_t i = 0; i < size; ++i) labels.ptr<int64_t>()[i] = (i + step) % 3;
  return {{{"x", wave({size, 1, 4, 4}, 10 + step)}}, labels};
}

Batch learnable_samples(int64_t size) {
  HostTensorND x({size, 1, 4, 4});
  HostTensorND labels({size}, DType::Int64);
  Random random(1);
  random.fill_uniform(x, 0, 0.4);
  for (int64_t i = 0; i < size; ++i) {
    const int64_t row = labels.ptr<int64_t>()[i] = random.integer(0, 2);
    for (float& pixel : std::span(x.ptr<float>() + 16 * i + 4 * row, 4)) pixel += 0.6F;
  }
  return {{{"x", x}}, labels};
}

Dataset dataset_of(const Batch& batch) {
  return {{{"x", Samples(batch.inputs["x"])}}, batch.labels};
}

std::vector<float> all_weights(const Network& network) {
  std::map<std::string, HostTensorND> tensors;
  for (const OperatorNode* node : network.nodes()) {
    const Source* source = node->op().source();
    if (source == nullptr || source->weight == nullptr) continue;
    const HostTensorND& value = source->weight->value();
    if (value.dtype() == DType::Float32 && value.size() > 1) tensors[node->output().name()] = value;
  }
  std::vector<float> values;
  for (const auto& [name, tensor] : tensors) {
    values.insert(values.end(), tensor.ptr<float>(), tensor.ptr<float>() + tensor.size());
  }
  return values;
}

}  // namespace graft::train
