// Writes the stored files other than operators.graft. write_files.sh runs it.

#include <iostream>

#include "graft/graph/choice_file.h"
#include "graft/test/formats/regression.h"

namespace graft {
namespace {

SymbolVar batch_of_pairs(ComputingGraph& graph) {
  return opr::Host2DeviceCopy::make(graph, {DType::Float32, {Dim::named("batch"), 2}}, "x");
}

// `steps` times x = x [2, 3] + 1, of which "sums" collects the sum. "y" is the last x if its sum is
// above 0 and otherwise its negative, with the two sizes swapped.
Network control_flow() {
  using Vars = const SymbolVarArray&;
  const auto graph = ComputingGraph::make();
  const SymbolVar x = batch_of_pairs(*graph);
  const SymbolVar steps = opr::Host2DeviceCopy::make(*graph, {DType::Int64, {}}, "steps");
  const SymbolVar w =
      opr::SharedDeviceTensor::make(*graph, HostTensorND::of<float>({2}, {2, 3}), "w");
  const Subgraph body = opr::make_subgraph({steps.type(), x.type(), w.type()}, [](Vars in) {
    const SymbolVar next = in[1] * in[2] + 1;
    return SymbolVarArray{in[0] >= 0, next, opr::reduce_sum(next)};
  });
  const SymbolVarArray looped =
      opr::Loop::make(steps, opr::scalar(*graph, 1, DType::Bool), {x, w}, {body, 1});
  const SymbolVar positive = opr::If::make(
      opr::reduce_sum(looped[0].rename("last")) > 0, {looped[0]}, [](Vars in) { return in; },
      [](Vars in) { return SymbolVarArray{-in[0]}; })[0];
  const SymbolVar swapped = opr::Gather::make(x.symshape(), opr::integers(*graph, {1, 0}));
  return {graph,
          {x, steps},
          {{"y", positive.reshape(swapped)}, {"sums", looped[1]}},
          {{"größe", "klein"}}};
}

// x [[1, 2, -1], [3, 0, -2]], for activations within 8 of 0.
Network quantized() {
  ComputingGraph graph;
  const auto w = HostTensorND::of<float>({2, 3}, {1, 2, -1, 3, 0, -2});
  const SymbolVar y =
      opr::MatrixMul::make(batch_of_pairs(graph), opr::ImmutableTensor::make(graph, w, "w"));
  return quantize(Network::of({y}), {.calibrate_mode = CalibrateMode::GlobalScale}).network.clone();
}

// 250% of x, by the first version of an operator that the test has in its second.
Network custom() {
  const CustomOperator scale =
      OperatorDefinition("formats.scale")
          .argument("x")
          .attribute("percent", int64_t{100})
          .composition([](const SymbolVarArray& in, const AttributeReader& node) {
            return SymbolVarArray{in[0] * static_cast<double>(node.attribute<int64_t>("percent")) /
                                  100};
          })
          .define();
  ComputingGraph graph;
  return Network::of({scale({batch_of_pairs(graph)}, {{"percent", int64_t{250}}})}).clone();
}

// As a MegEngine program dumps: y = x [1, 2] + [3, 4] for an unnamed x of any shape, with the two
// constants in 16-bit floats. Beside it, an update whose result is discarded sums up x.
Network unnamed() {
  const auto graph = ComputingGraph::make();
  const auto pair = [&](float first, DType dtype) {
    const HostTensorND value = HostTensorND::of<float>({2}, {first, first + 1}).astype(dtype);
    return opr::Cast::make(opr::ImmutableTensor::make(*graph, value), DType::Float32);
  };
  const SymbolVar x =
      opr::Host2DeviceCopy::make(*graph, std::make_shared<HostTensorND>(TensorShape{2}));
  const SymbolVar sum = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({}), "sum");
  return {graph,
          {x},
          {{"y", x * pair(1, DType::Float16) + pair(3, DType::BFloat16)},
           {"update", opr::AddUpdate::make(sum, opr::reduce_sum(x)), true}}};
}

void write_samples(const std::filesystem::path& folder) {
  write_network(control_flow(), folder / "control_flow.graft");
  write_network(quantized(), folder / "quantized.graft");
  write_network(unnamed(), folder / "unnamed.graft");
  write_network(custom(), folder / "custom.graft");
  fit_regression(train::Optimizer::Rule::Sgd, 1, 1, folder / "sgd.checkpoint");
  fit_regression(train::Optimizer::Rule::Adam, 1, 1, folder / "adam.checkpoint");
  add_choices(folder / "fast_run.txt", "One (1) AVX2",
              {{"Convolution a", "gemm"}, {"MatrixMul b", "onednn"}});
  add_choices(folder / "fast_run.txt", "Another (2) SSE4", {{"Convolution a", "winograd2"}});
}

}  // namespace
}  // namespace graft

int main(int argc, char** argv) {
  try {
    GRAFT_CHECK(argc == 2, "usage: write_samples FOLDER");
    graft::write_samples(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
