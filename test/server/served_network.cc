#include "graft/test/server/served_network.h"

#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/control_flow.h"
#include "graft/opr/convolution.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/softmax.h"

namespace graft::server {
namespace {

constexpr int64_t width = 24;

SymbolVar truth(ComputingGraph& graph) { return opr::scalar(graph, 1, DType::Bool); }

// Twice x = tanh(x w).
SymbolVar recur(SymbolVar x, SymbolVar w) {
  const Subgraph body =
      opr::make_subgraph({{DType::Int64, {}}, x.type(), w.type()}, [](const SymbolVarArray& in) {
        return SymbolVarArray{truth(in[0].graph()), opr::tanh(opr::MatrixMul::make(in[1], in[2]))};
      });
  ComputingGraph& graph = x.graph();
  return opr::Loop::make(opr::scalar(graph, 2, DType::Int64), truth(graph), {x, w}, {body, 1})[0];
}

}  // namespace

HostTensorND noise(const TensorShape& shape, int seed, float gain) {
  HostTensorND tensor(shape);
  uint32_t state = seed;
  for (float& value : std::span(tensor.ptr<float>(), tensor.size())) {
    state = state * 1664525 + 1013904223;
    value = (static_cast<float>(state >> 8) * 0x1p-23F - 1) * gain;
  }
  return tensor;
}

Network served_network(int seed) {
  const auto graph = ComputingGraph::make();
  seed *= 100;
  const auto weight = [&](const TensorShape& shape) {
    return opr::ImmutableTensor::make(*graph, noise(shape, ++seed, 0.3F));
  };
  const auto convolve = [&](SymbolVar x, const TensorShape& filter, int64_t groups = 1) {
    return opr::Convolution::make(x, weight(filter),
                                  {.padding = dnn::Padding::SAME, .groups = groups});
  };
  const TensorType type{DType::Float32, {1, 4, Dim(), Dim()}};
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, type).rename("x");
  SymbolVar y = convolve(opr::relu(convolve(x, {width, 4, 1, 1})), {width, width, 3, 3});
  const SymbolVar variance = opr::ImmutableTensor::make(*graph, HostTensorND::full({width}, 3));
  y = opr::BatchNorm::make(y, weight({width}), weight({width}), weight({width}), variance);
  y = convolve(opr::relu(y), {width, 1, 3, 3}, width);
  y = opr::global_pooling(y, opr::Pooling::Mode::Max).reshape({1, width});
  const SymbolVar w = opr::SharedDeviceTensor::make(*graph, noise({width, width}, ++seed), "w");
  y = opr::If::make(
      opr::reduce_sum(x) > 0, {opr::MatrixMul::make(y, w), weight({width, width})},
      [](const SymbolVarArray& in) { return SymbolVarArray{recur(in[0], in[1])}; },
      [](const SymbolVarArray& in) {
        return SymbolVarArray{opr::MatrixMul::make(in[0], in[1])};
      })[0];
  return {graph, {x}, {{"y", opr::Softmax::make(y * 0.1).rename("y")}}};
}

Weight& parameter_of(const Network& network) {
  return *network.find("w").owner().op().source()->weight;
}

HostTensorND request(int number) {
  const int place = number % nr_shapes;
  const TensorShape shape = {1, 4, place < 4 ? 2 : 12, 2 + place};
  HostTensorND input = noise(shape, number, 0.5F);
  for (float& value : std::span(input.ptr<float>(), input.size())) value += number % 2 - 0.5F;
  return input;
}

HostTensorND answer(Context& context, const HostTensorND& input) {
  context.set_input(0, input);
  context.run();
  return context.output(0);
}

Network endless_network(bool collects) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x =
      opr::Host2DeviceCopy::make(*graph, TensorType{DType::Float32, {1024}}).rename("x");
  const Subgraph body =
      opr::make_subgraph({{DType::Int64, {}}, x.type()}, [&](const SymbolVarArray& in) {
        SymbolVarArray results = {truth(in[0].graph()), in[1] + 1};
        if (collects) results.push_back(in[1] * 2);
        return results;
      });
  const SymbolVar count =
      opr::ImmutableTensor::make(*graph, HostTensorND::of<int64_t>({}, {INT64_MAX}));
  Network network{graph, {x}};
  for (const SymbolVar y : opr::Loop::make(count, opr::reduce_sum(x) >= 0, {x}, {body, 1})) {
    network.outputs.push_back({cat('y', network.outputs.size()), y});
  }
  return network;
}

}  // namespace graft::server
