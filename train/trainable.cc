#include "graft/train/trainable.h"

#include <algorithm>
#include <map>
#include <set>

#include "graft/graph/node_queries.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/opr/keyed_random.h"
#include "graft/opr/random.h"
#include "graft/train/head.h"
#include "graft/train/rebuild.h"
#include "graft/train/weights.h"

namespace graft::train {
namespace {

SymbolVarArray as_constant(ComputingGraph& graph, const OperatorNode& node) {
  const auto* parameter = node.try_cast_final<opr::SharedDeviceTensor>();
  if (parameter == nullptr) return {};
  return {opr::ImmutableTensor::make(graph, parameter->weight().value(), node.output().name())};
}

class Parameterizer {
 public:
  Parameterizer(Trainable& result, const SymbolVarArray& chosen, bool updates_statistics)
      : result_(result), updates_statistics_(updates_statistics) {
    for (const SymbolVar var : chosen) chosen_.insert(var.node());
  }

  SymbolVarArray build(ComputingGraph& graph, const OperatorNode& node, SymbolVarArray& inputs) {
    if (chosen_.contains(node.output().node())) {
      return {add(graph, node.output(), result_.weights)};
    }
    if (const auto* op = node.try_cast_final<opr::Dropout>()) {
      return opr::Dropout::make(inputs[0], inputs[1], {false, op->param().seed});
    }
    if (node.same_type<opr::BatchNorm>()) free_statistics(graph, node, inputs);
    if (const auto* op = node.try_cast_final<opr::BatchNormTraining>()) {
      free_statistics(graph, node, inputs);
      const SymbolVar y =
          opr::BatchNorm::make(inputs[0], inputs[1], inputs[2], inputs[3], inputs[4],
                               {op->param().format, op->param().epsilon});
      // Through views, which keep the outputs' names off the statistics.
      const auto view = [](SymbolVar x) { return x.reshape(x.symshape()); };
      return {y, view(inputs[3]), view(inputs[4]), view(inputs[3]), view(inputs[4])};
    }
    // The passes fold and fuse only constants.
    return as_constant(graph, node);
  }

 private:
  SymbolVar add(ComputingGraph& graph, SymbolVar old_var, std::vector<Parameter>& list) {
    std::string name = old_var.name();
    for (int copy = 2; !names_.insert(name).second; ++copy) name = cat(old_var.name(), '.', copy);
    std::shared_ptr<Weight> weight = stored_weight(old_var);
    if (old_var.constant() != nullptr || !taken_.insert(weight.get()).second) {
      weight = std::make_shared<Weight>(weight->value().transient().astype(DType::Float32).clone());
    }
    GRAFT_CHECK(weight->layout().dtype == DType::Float32, "expected the parameter ", quote(name),
                " to be float32, got ", weight->layout().dtype);
    list.push_back({name, weight});
    return opr::Cast::make(list.back().in(graph), old_var.dtype());
  }

  // Nodes that read the same four tensors are calls of one layer, and share its statistics. Others
  // get their own, since exporters merge equal tensors: a fresh layer's mean with its bias, too.
  void free_statistics(ComputingGraph& graph, const OperatorNode& node, SymbolVarArray& inputs) {
    const auto is_chosen = [&](size_t i) { return chosen_.contains(node.input(i).node()); };
    const auto is_stored = [&](size_t i) {
      return stored_weight(node.input(i)) != nullptr && node.input(i).dtype() == DType::Float32;
    };
    if (!updates_statistics_ || !(is_chosen(1) || is_chosen(2)) || !is_stored(3) || !is_stored(4)) {
      return;
    }
    const auto id = [&](size_t i) { return node.input(i)->id(); };
    const bool is_merged = id(3) == id(2) || id(4) == id(1);
    SymbolVarArray& shared = layers_[{id(1), id(2), id(3), id(4)}];
    if (shared.empty() || is_merged) {
      shared = {add(graph, node.input(3), result_.statistics),
                add(graph, node.input(4), result_.statistics)};
    }
    std::ranges::copy(shared, inputs.begin() + 3);
  }

  Trainable& result_;
  bool updates_statistics_;
  std::set<const VarNode*> chosen_;
  std::set<std::string> names_;
  // The parameters that are trained in place. A second use of one gets a copy.
  std::set<const Weight*> taken_;
  // A layer's running mean and variance, by the ids of its four stored tensors.
  std::map<std::array<size_t, 4>, SymbolVarArray> layers_;
};

// One value for each channel has no variance to speak of.
bool has_batch_statistics(SymbolVar x, SymbolVar scale) {
  return !(x.type().shape.nr_elements() == scale.type().shape.nr_elements());
}

// A further call of a layer updates the statistics that the call before it left.
SymbolVar normalize_by_batch(const opr::BatchNorm::Param& param, const SymbolVarArray& in,
                             TrainingMode& mode) {
  const auto latest = [&](SymbolVar stored) -> SymbolVar& {
    auto& all = mode.new_statistics;
    const auto found = std::ranges::find(all, stored, &TrainingMode::Update::first);
    return (found != all.end() ? *found : all.emplace_back(stored, stored)).second;
  };
  const SymbolVar mean = latest(in[3]);
  const SymbolVar variance = latest(in[4]);
  const auto out = opr::BatchNormTraining::make(
      in[0], in[1], in[2], mean, variance,
      {.format = param.format, .epsilon = param.epsilon, .unbiased = true});
  latest(in[3]) = out.running_mean;
  latest(in[4]) = out.running_variance;
  return out.y;
}

SymbolVarArray dropout(SymbolVar x, SymbolVar given_ratio, SymbolVar key, uint32_t stream) {
  if (const HostTensorND* known = given_ratio.constant()) {
    const double value = known->to_vector<double>().at(0);
    GRAFT_CHECK(value >= 0 && value < 1, "expected a dropout ratio from 0 to below 1, got ", value);
    if (value == 0) return {};
  }
  const SymbolVar ratio = opr::Cast::make(given_ratio.reshape(TensorShape{}), DType::Float32);
  const SymbolVar is_kept = opr::KeyedRandom::make(key, x.symshape(), {.stream = stream}) >= ratio;
  const SymbolVar gain = opr::Cast::make(1 / (1 - ratio), x.dtype());
  return {opr::where(is_kept, x * gain, x.make_scalar(0)), is_kept};
}

}  // namespace

SymbolVar Parameter::in(ComputingGraph& graph) const {
  const auto op = std::make_shared<opr::SharedDeviceTensor>(weight, name);
  const SymbolVar var = graph.insert(op, {}, name).output();
  var->add_name(name);
  return var;
}

Trainable::Trainable(const Network& original, const TrainOptions& options) : network(original) {
  std::erase_if(network.outputs, [](const NamedVar& output) { return output.discarded; });
  GRAFT_CHECK(network.graph != nullptr && !network.inputs.empty() && !network.outputs.empty(),
              "expected a model with inputs and outputs");
  network.check_interface();
  const NamedVar& output = network.outputs.front();
  GRAFT_CHECK(is_floating(output.var.dtype()), "expected a floating-point first output, got ",
              output.var.type(), " in ", quote(output.name));
  std::vector<std::string> head_weights;
  if (options.classes != 0) {
    const NewHead head = replace_head(network, options.classes, options.seed);
    network = head.network;
    head_weights = head.weights;
  }
  Parameterizer parameterizer(*this, choose_weights(network, options, head_weights),
                              !options.frozen_statistics);
  network = rebuild(network, std::bind_front(&Parameterizer::build, &parameterizer)).clone();
}

Network with_constant_weights(const Network& network) {
  return rebuild(network, [](ComputingGraph& graph, const OperatorNode& node,
                             SymbolVarArray& /*inputs*/) { return as_constant(graph, node); });
}

TrainingMode in_training_mode(const Network& network, std::span<const Parameter> statistics,
                              const std::string& key_name) {
  TrainingMode result;
  SymbolVar key;
  uint32_t stream = 0;
  const auto build = [&](ComputingGraph& graph, const OperatorNode& node,
                         SymbolVarArray& in) -> SymbolVarArray {
    if (!key) key = opr::Host2DeviceCopy::make(graph, {DType::Int64, {2}}).rename(key_name);
    if (node.same_type<opr::Dropout>()) return dropout(in[0], in[1], key, stream++);
    if (const auto* op = node.try_cast_final<opr::RandomTensor>()) {
      const SymbolVar draws = opr::KeyedRandom::make(key, in[0], {op->param().normal, stream++});
      return {opr::Cast::make(draws, op->param().dtype)};
    }
    const auto* op = node.try_cast_final<opr::BatchNorm>();
    if (op == nullptr || !has_batch_statistics(in[0], in[1]) ||
        std::ranges::count(statistics, stored_weight(in[3]), &Parameter::weight) == 0) {
      return {};
    }
    return {normalize_by_batch(op->param(), in, result)};
  };
  result.network = rebuild(network, build);
  result.network.inputs.push_back(key);
  return result;
}

}  // namespace graft::train
