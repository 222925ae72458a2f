#include "graft/test/network_runner.h"

#include "graft/dnn/element.h"
#include "graft/graph/operator.h"

namespace graft::detail {
namespace {

// Returns the value as the tensor's type has rounded it.
double set_element(HostTensorND& tensor, size_t index, double value) {
  return visit_dtype(tensor.dtype(), [&]<class T>() {
    return dnn::convert<double>(tensor.ptr<T>()[index] = dnn::convert<T>(value));
  });
}

// Subtracts before it sums, so that the elements which did not change add no rounding.
double weighted_difference(const HostTensorND& above, const HostTensorND& below,
                           const HostTensorND& weights) {
  GRAFT_CHECK(above.shape() == weights.shape() && below.shape() == weights.shape(),
              "one step of the central differences changed an output's shape from ",
              weights.shape());
  const std::vector<double> a = above.to_vector<double>();
  const std::vector<double> b = below.to_vector<double>();
  const std::vector<double> w = weights.to_vector<double>();
  double sum = 0;
  for (size_t i = 0; i < w.size(); ++i) sum += w[i] * (a[i] - b[i]);
  return sum;
}

}  // namespace

NetworkRunner::NetworkRunner(const Network& network, int level)
    : context_(Executable::make(network, {.graph_opt_level = level, .poison_memory = true})) {
  for (const OperatorNode* node : network.nodes()) {
    if (!node->op().traits().updates_parameter) continue;
    for (size_t i = 0; i < node->outputs().size(); ++i) {
      const std::shared_ptr<Weight>& weight = node->input(i).owner().op().source()->weight;
      updated_.emplace_back(weight, weight->value().clone());
    }
  }
}

Tensors NetworkRunner::operator()(const Tensors& inputs) {
  context_.reset_state();
  for (size_t i = 0; i < inputs.size(); ++i) context_.set_input(i, inputs[i]);
  context_.run();
  Tensors outputs;
  for (size_t i = 0; i < context_.executable()->network().outputs.size(); ++i) {
    outputs.push_back(context_.output(i).clone());
  }
  for (const auto& [weight, value] : updated_) weight->assign(value);
  return outputs;
}

HostTensorND central_differences(NetworkRunner& run, Tensors inputs, size_t wrt,
                                 std::span<const size_t> outputs, const Tensors& weights,
                                 double step) {
  HostTensorND& input = inputs[wrt] = inputs[wrt].clone();
  const std::vector<double> values = input.to_vector<double>();
  HostTensorND slopes = HostTensorND::zeros(input.shape(), DType::Float64);
  for (size_t i = 0; i < values.size(); ++i) {
    const double high = set_element(input, i, values[i] + step);
    const Tensors above = run(inputs);
    const double low = set_element(input, i, values[i] - step);
    const Tensors below = run(inputs);
    set_element(input, i, values[i]);
    for (size_t k = 0; k < outputs.size(); ++k) {
      slopes.ptr<double>()[i] +=
          weighted_difference(above[outputs[k]], below[outputs[k]], weights[k]) / (high - low);
    }
  }
  return slopes;
}

}  // namespace graft::detail
