#include "graft/test/quantize/networks.h"

#include <cmath>

#include "graft/graph/tensor_generator.h"
#include "graft/model/model.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/concat.h"
#include "graft/opr/convolution.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pooling.h"

namespace graft::test {
namespace {

class Builder {
 public:
  Builder(const char* name, const TensorType& type)
      : x(opr::Host2DeviceCopy::make(*graph_, type, name)) {}

  SymbolVar constant(const HostTensorND& value, const std::string& name) {
    return opr::ImmutableTensor::make(*graph_, value, name);
  }

  SymbolVar weight(const TensorShape& shape, const std::string& name, double mean = 0) {
    return constant(noise(shape, ++seed_, 0.2, mean), name);
  }

  SymbolVar conv(SymbolVar image, const TensorShape& shape, const std::string& name,
                 int64_t groups = 1) {
    const std::vector<int64_t> pads(4, shape[2] / 2);
    return opr::Convolution::make(image, weight(shape, name + ".weight"),
                                  {.pads = pads, .groups = groups}, name);
  }

  SymbolVar dense(SymbolVar rows, int64_t from, int64_t to, const std::string& name) {
    const SymbolVar product =
        opr::MatrixMul::make(rows, weight({to, from}, name + ".weight"), {false, true}, name);
    return product + weight({to}, name + ".bias");
  }

  Network ending_in(SymbolVar y) { return {graph_, {x}, {{"y", y}}}; }

 private:
  std::shared_ptr<ComputingGraph> graph_ = ComputingGraph::make();
  uint64_t seed_ = 100;

 public:
  const SymbolVar x;
};

}  // namespace

HostTensorND noise(const TensorShape& shape, uint64_t seed, double deviation, double mean) {
  return *HostTensorGenerator<>(mean, deviation, seed)(shape);
}

Network residual_network() {
  Builder b("x", {DType::Float32, {Dim::named("batch"), 3, 12, 12}});
  const SymbolVar convolved = b.conv(b.x, {8, 3, 3, 3}, "stem");
  SymbolVarArray statistics;
  for (const char* name : {"scale", "shift", "mean", "variance"}) {
    statistics.push_back(b.weight({8}, name, 1));
  }
  const SymbolVar normalized =
      opr::BatchNorm::make(convolved, statistics[0], statistics[1], statistics[2], statistics[3]);
  opr::Pooling::Param pool{.mode = opr::Pooling::Mode::Max, .window = {2, 2}, .strides = {2, 2}};
  const SymbolVar pooled = opr::Pooling::make(opr::relu(normalized), pool);
  const SymbolVar block = opr::relu(b.conv(pooled, {8, 1, 3, 3}, "inner", 8) + pooled);
  const SymbolVar left = opr::relu(b.conv(block, {8, 8, 1, 1}, "left"));
  const SymbolVar right = b.conv(block, {8, 8, 3, 3}, "right");
  pool.mode = opr::Pooling::Mode::Average;
  const SymbolVar joined = opr::Pooling::make(opr::Concat::make({left, right}, 1), pool);
  return b.ending_in(b.dense(joined.reshape(TensorShape{-1, 144}), 144, 10, "head"));
}

Network token_network() {
  Builder b("ids", {DType::Int64, {Dim::named("batch"), Dim::named("length")}});
  // The tokens differ in size a thousandfold, which no one scale could hold.
  HostTensorND table = noise({64, 32}, 1);
  for (int i = 0; i < 32; ++i) table.ptr<float>()[i] *= 1000;
  const SymbolVar tokens = opr::Gather::make(b.constant(table, "tokens"), b.x, 0, "table");
  const SymbolVar hidden = opr::relu(b.dense(tokens, 32, 48, "up"));
  return b.ending_in(b.dense(hidden, 48, 32, "down") + tokens);
}

Network dense_network(const HostTensorND& weights, const HostTensorND& bias) {
  Builder b("x", {DType::Float32, {Dim::named("batch"), weights.shape(0)}});
  const SymbolVar product = opr::MatrixMul::make(b.x, b.constant(weights, "w"), {}, "dense");
  return b.ending_in(product + b.constant(bias, "b"));
}

Calibration rows_for(const Network& network, const HostTensorND& rows) {
  return Calibration::of(network, {{network.inputs[0].name(), Samples(rows)}});
}

HostTensorND output_of(const Network& network, const HostTensorND& input, int level) {
  return Model(network, {.graph_opt_level = level}).run({{network.inputs[0].name(), input}})[0];
}

double relative_error(const HostTensorND& expected, const HostTensorND& actual) {
  GRAFT_CHECK(expected.layout() == actual.layout(), "got ", actual.layout());
  double norm = 0;
  double distance = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    norm = std::hypot(norm, expected.ptr<float>()[i]);
    distance = std::hypot(distance, actual.ptr<float>()[i] - expected.ptr<float>()[i]);
  }
  return distance / norm;
}

std::vector<const OperatorNode*> nodes_of(const Network& network, std::string_view type) {
  std::vector<const OperatorNode*> nodes = network.nodes();
  std::erase_if(nodes, [&](const OperatorNode* node) { return node->type_name() != type; });
  return nodes;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace graft::test
