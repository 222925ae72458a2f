#include "graft/train/step_builder.h"

#include <cmath>
#include <limits>

#include "graft/opr/add_update.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/grad.h"
#include "graft/opr/io.h"
#include "graft/opr/optimizer_step.h"
#include "graft/opr/reduce.h"
#include "graft/train/batch_size.h"

namespace graft::train {
namespace {

using opr::OptimizerStep;

OptimizerStep::Param step_param(const Optimizer& optimizer) {
  OptimizerStep::Param param;
  param.rule = optimizer.rule;
  param.weight_decay = optimizer.weight_decay;
  if (optimizer.rule == Optimizer::Rule::Sgd) {
    param.momentum = optimizer.momentum;
    param.nesterov = optimizer.nesterov;
  } else {
    param.beta1 = optimizer.beta1;
    param.beta2 = optimizer.beta2;
    param.epsilon = optimizer.epsilon;
  }
  return param;
}

void check_settings(const Optimizer& optimizer) {
  const auto check = [](std::string_view what, double value, double limit) {
    GRAFT_CHECK(value >= 0 && value < limit, "expected ", what,
                limit == 1 ? " from 0 to below 1" : " that is finite and at least 0", ", got ",
                value);
  };
  constexpr double any = std::numeric_limits<float>::max();
  check("a learning rate", optimizer.learning_rate, any);
  check("a weight decay", optimizer.weight_decay, any);
  check("a norm to clip to", optimizer.clip_norm, any);
  check("an epsilon", optimizer.epsilon, any);
  check("a momentum", optimizer.momentum, 1);
  check("a beta1", optimizer.beta1, 1);
  check("a beta2", optimizer.beta2, 1);
}

SymbolVar add_input(Network& network, const char* name, const TensorType& type = {}) {
  network.inputs.push_back(opr::Host2DeviceCopy::make(*network.graph, type, name).rename(name));
  return network.inputs.back();
}

void add_effect(Network& network, SymbolVar update) {
  network.outputs.push_back({cat("train/update", network.outputs.size()), update, true});
}

SymbolVarArray vars_of(std::span<const Parameter> parameters, ComputingGraph& graph) {
  SymbolVarArray vars;
  for (const Parameter& parameter : parameters) vars.push_back(parameter.in(graph));
  return vars;
}

Network forward_for(const Trainable& model, const BatchLayout& batch) {
  Network network = model.network;
  network.outputs.resize(1);
  return with_shapes(network, batch.inputs);
}

// Makes the loss the network's output.
Objective add_loss(Network& network, const TrainOptions& options, const BatchLayout& batch) {
  const TensorShape shape = output_shape(network, options.compile);
  const SymbolVar labels =
      add_input(network, input::labels, {batch.labels.dtype, batch.labels.shape()});
  const ComputingGraph::Origin origin(*network.graph, "loss");
  const Objective objective = make_objective(options, network.outputs.front().var, shape, labels);
  network.outputs = {{"loss", objective.loss}};
  return objective;
}

// The loss in training mode, and the updates of the statistics.
Step training_forward(const StepBuilder& builder, const BatchLayout& batch) {
  TrainingMode mode =
      in_training_mode(forward_for(builder.model, batch), builder.statistics, input::key);
  const Objective objective = add_loss(mode.network, builder.options, batch);
  const SymbolVar is_finite = opr::abs(objective.loss) <= std::numeric_limits<float>::max();
  for (const auto& [old_value, value] : mode.new_statistics) {
    const SymbolVar kept = opr::where(is_finite, value, old_value);
    add_effect(mode.network, opr::AddUpdate::make(old_value, kept, {.alpha = 0}));
  }
  return {mode.network, objective.range};
}

void add_updates(Network& network, const StepBuilder& builder, const SymbolVarArray& gradients) {
  const Optimizer& optimizer = builder.options.optimizer;
  OptimizerStep::Controls controls;
  controls.learning_rate = add_input(network, input::learning_rate);
  controls.step = add_input(network, input::step, {DType::Int64});
  controls.loss = network.outputs.front().var;
  if (optimizer.clip_norm > 0) {
    SymbolVar squares = controls.loss.make_scalar(0);
    for (const SymbolVar gradient : gradients) {
      squares = squares + opr::reduce_sum(gradient * gradient);
    }
    controls.gradient_scale = opr::min(optimizer.clip_norm / (opr::sqrt(squares) + 1e-6), 1);
    // An infinite norm gives a scale of 0, which would not stop the update.
    controls.loss = controls.loss + squares;
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Parameter& weight = builder.model.weights[i];
    const SymbolVarArray state = vars_of(builder.optimizer_state[i], *network.graph);
    add_effect(network, OptimizerStep::make(weight.in(*network.graph), state, gradients[i],
                                            controls, step_param(optimizer), weight.name));
  }
}

}  // namespace

std::vector<std::vector<Parameter>> make_optimizer_state(const Optimizer& optimizer,
                                                         const std::vector<Parameter>& weights) {
  check_settings(optimizer);
  std::vector<std::vector<Parameter>> state(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    for (size_t order = 1; order <= step_param(optimizer).nr_states(); ++order) {
      const auto zeros = HostTensorND::zeros(weights[i].weight->layout());
      state[i].push_back({cat(weights[i].name, "/moment", order), std::make_shared<Weight>(zeros)});
    }
  }
  return state;
}

Step StepBuilder::whole(const BatchLayout& batch) const {
  Step step = training_forward(*this, batch);
  const SymbolVar loss = step.network.outputs.front().var;
  add_updates(step.network, *this, grad(loss, vars_of(model.weights, loss.graph())));
  return step;
}

Step StepBuilder::accumulation(const BatchLayout& batch) const {
  Step step = training_forward(*this, batch);
  const SymbolVar loss = step.network.outputs.front().var;
  ComputingGraph& graph = loss.graph();
  const SymbolVarArray gradients =
      grad({loss}, {add_input(step.network, input::share)}, vars_of(model.weights, graph));
  for (size_t i = 0; i < gradients.size(); ++i) {
    add_effect(step.network, opr::AddUpdate::make(sums[i].in(graph), gradients[i]));
  }
  return step;
}

Step StepBuilder::update() const {
  Network network{ComputingGraph::make()};
  network.outputs.push_back({"loss", add_input(network, input::loss)});
  add_updates(network, *this, vars_of(sums, *network.graph));
  return {network};
}

Step StepBuilder::evaluation(const BatchLayout& batch) const {
  Network network = forward_for(model, batch);
  const Objective objective = add_loss(network, options, batch);
  if (objective.accuracy) network.outputs.push_back({"accuracy", objective.accuracy});
  return {network, objective.range};
}

}  // namespace graft::train
