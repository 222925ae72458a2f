#include "test/serialization/graft_sample.h"

#include <limits>

#include "graft/graph/context.h"
#include "graft/graph/registry.h"
#include "graft/opr/add.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"

namespace graft::serialization {

GRAFT_REGISTER_OPERATOR(EveryKind);

Network sample_network() {
  ComputingGraph inner;
  const SymbolVar a = opr::Host2DeviceCopy::make(inner, {DType::Float32, Shape::unknown()}, "a");
  const EveryKindParam param{.flag = true,
                             .integer = std::numeric_limits<int64_t>::min(),
                             .real = -0.0,
                             .text = std::string("a\0\xff", 3),
                             .integers = {1, -2, int64_t{1} << 40},
                             .reals = {0.1, std::numeric_limits<double>::quiet_NaN()},
                             .texts = {"", "größe"},
                             .tensor = HostTensorND::of<bool>({3}, {true, false, true}),
                             .body = Subgraph(Network::of({a * 5}))};

  const auto graph = ComputingGraph::make();
  const SymbolVar x =
      opr::Host2DeviceCopy::make(*graph, {DType::Float32, {Dim::named("batch"), 2}}, "x");
  const SymbolVar w =
      opr::SharedDeviceTensor::make(*graph, HostTensorND::of<float>({2, 2}, {1, 2, 3, 4}), "w");
  const SymbolVar bias =
      opr::ImmutableTensor::make(*graph, HostTensorND::of<float>({2}, {10, 20}), "bias");
  const SymbolVar sum = opr::MatrixMul::make(x, w, {}, "product") + bias;
  const SymbolVarArray twice = EveryKind::insert({sum}, param, "twice").outputs();
  twice[1].rename("second").rename("right");
  const SymbolVar y = opr::Add::make(twice[0], twice[1], {.m = 3});
  return {graph, {x}, {{"y", y}, {"also y", y}}, {{"author", "graft's tests"}, {"", ""}}};
}

std::vector<float> run_on(const Network& network, const HostTensorND& input) {
  Context context(Executable::make(network));
  context.set_input(0, input);
  context.run();
  return context.output(0).to_vector<float>();
}

std::vector<uint8_t> to_bytes(const Network& network) {
  std::vector<uint8_t> bytes;
  save_graft(network, *OutputFile::make_vector_proxy(&bytes));
  return bytes;
}

Network from_bytes(const std::vector<uint8_t>& bytes, const LoadOptions& options) {
  return load_graft(*InputFile::make_mem_proxy(bytes.data(), bytes.size()), options);
}

}  // namespace graft::serialization
