#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "graft/dnn/widening.h"
#include "graft/graph/entry_point.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/operator.h"
#include "graft/graph/pass.h"
#include "graft/graph/weight.h"
#include "graft/model/check.h"

namespace graft {
namespace {

// Undoes what runs do to a network's parameters, so that each starts from the same values.
class ParameterBackup {
 public:
  explicit ParameterBackup(const Network& network) {
    for (const OperatorNode* node : network.nodes()) {
      if (!node->op().traits().updates_parameter) continue;
      for (size_t i = 0; i < node->outputs().size(); ++i) {
        const std::shared_ptr<Weight> weight = stored_weight(node->input(i));
        saved_.emplace_back(weight, weight->value().clone());
      }
    }
  }
  ~ParameterBackup() {
    for (const auto& [weight, value] : saved_) weight->assign(value);
  }
  ParameterBackup(const ParameterBackup&) = delete;
  ParameterBackup& operator=(const ParameterBackup&) = delete;

 private:
  std::vector<std::pair<std::shared_ptr<Weight>, HostTensorND>> saved_;
};

// A copy in which each variable has a name, by which it can be followed through passes.
Network fully_named(const Network& network) {
  Network copy = network.clone();
  for (const OperatorNode* node : copy.nodes()) {
    for (const SymbolVar var : node->outputs()) {
      if (var->names().empty()) var->add_name(cat(var.name(), '#', var->id()));
    }
  }
  return copy;
}

// The same network with more outputs in front: all that it computes, in order, under each name, and
// with `sources` its inputs and weights too.
Network exposed(const Network& network, bool sources) {
  Network result = network;
  result.outputs.clear();
  for (const OperatorNode* node : network.nodes()) {
    if (!sources && node->op().source() != nullptr) continue;
    for (const SymbolVar var : node->outputs()) {
      for (const std::string& name : var->names()) result.outputs.push_back({name, var});
    }
  }
  std::ranges::copy_if(network.outputs, std::back_inserter(result.outputs),
                       [](const NamedVar& output) { return !output.discarded; });
  return result;
}

bool is_all_nan(const HostTensorND& tensor) {
  return !tensor.empty() &&
         std::ranges::all_of(tensor.to_vector<double>(), [](double x) { return std::isnan(x); });
}

class Checker {
 public:
  Checker(const Network& network, const NamedTensors& inputs, CompileOptions options,
          const Tolerance& tolerance)
      : network_(network),
        options_(std::move(options)),
        reference_{.graph_opt_level = 0, .threads = options_.threads},
        tolerance_(tolerance) {
    Model model(network, reference_);
    model.set_inputs(inputs);
    for (const TensorInfo& input : model.inputs()) inputs_.push_back(inputs[input.name]);
    expected_ = run(model);
    for (const auto& [name, tensor] : expected_) {
      GRAFT_CHECK(!is_all_nan(tensor), "the output ", quote(name),
                  " is all NaN at level 0, so these inputs can check nothing");
    }
  }

  CheckReport check() const {
    CheckReport report = compare_outputs(run(network_, options_));
    if (!report.passed()) report.divergence = find_divergence();
    return report;
  }

 private:
  // Fused 16-bit operators round once where level 0 rounds after each.
  Tolerance tolerance_for(const HostTensorND& tensor) const {
    Tolerance tolerance = tolerance_;
    if (tolerance.of_largest > 0) tolerance.of_largest += 2 * dnn::half_epsilon(tensor.dtype());
    return tolerance;
  }

  // Inputs go by place, since those that had no name have got one.
  NamedTensors run(Model& model) const {
    const ParameterBackup backup(model.network());
    NamedTensors inputs;
    for (const TensorInfo& input : model.inputs()) inputs.add(input.name, inputs_[inputs.size()]);
    return model.run(inputs);
  }

  NamedTensors run(const Network& network, const CompileOptions& options) const {
    Model model(network, options);
    return run(model);
  }

  CheckReport compare_outputs(const NamedTensors& actual) const {
    CheckReport report;
    for (const auto& [name, tensor] : expected_) {
      report.outputs.push_back(
          {"", name, compare(tensor, actual[report.outputs.size()], tolerance_for(tensor))});
    }
    return report;
  }

  // The first tensor of `suspect` that differs from its namesake in `trusted` at level 0.
  Divergence first_difference(const Network& trusted, const Network& suspect,
                              const CompileOptions& options) const {
    std::unordered_map<std::string, HostTensorND> expected;
    // A weight keeps its name when a pass rightly scales or reorders it.
    for (const auto& [name, tensor] : run(exposed(trusted, false), reference_))
      expected[name] = tensor;

    Model model(exposed(suspect, true), options);
    std::unordered_map<std::string, std::string> algorithms;
    model.context().set_observer([&](const StepReport& step) {
      algorithms.try_emplace(step.node.to_string(), step.algorithm);
    });
    const NamedTensors actual = run(model);
    for (size_t i = 0; i < actual.size(); ++i) {
      const NamedVar& output = model.network().outputs[i];
      const auto namesake = expected.find(output.name);
      if (namesake == expected.end()) continue;
      if (const auto mismatch =
              compare(namesake->second, actual[i], tolerance_for(actual[i])).mismatch) {
        const std::string node = output.var.owner().to_string();
        return {.node = node, .algorithm = algorithms[node], .mismatch = *mismatch};
      }
    }
    return {};
  }

  Divergence find_divergence() const {
    Network trusted = fully_named(network_);
    std::vector<std::pair<std::string, Network>> stages;
    CompileOptions recording = options_;
    recording.after_pass = [&](std::string_view pass, const Network& network) {
      if (stages.empty() || stages.back().second.output_vars() != network.output_vars()) {
        stages.emplace_back(pass, network);
      }
    };
    Executable::make(trusted, recording);

    for (const auto& [pass, network] : stages) {
      if (!compare_outputs(run(network, reference_)).passed()) {
        const Divergence found = first_difference(trusted, network, reference_);
        return {.pass = pass, .node = found.node, .mismatch = found.mismatch};
      }
      trusted = fully_named(network);
    }
    CompileOptions kernels_only = options_;
    for (const Pass* pass : registered_passes()) kernels_only.disabled_passes.push_back(pass->name);
    return first_difference(trusted, trusted, kernels_only);
  }

  const Network& network_;
  CompileOptions options_;
  CompileOptions reference_;
  Tolerance tolerance_;
  std::vector<HostTensorND> inputs_;
  NamedTensors expected_;
};

}  // namespace

std::string Divergence::to_string() const {
  if (!pass.empty()) {
    return cat("the pass ", quote(pass), " changes the result, first at ", node, ": ", mismatch);
  }
  if (node.empty()) return "no pass or kernel differs by itself, which points at the memory plan";
  return cat("the algorithm ", quote(algorithm), " changes the result of ", node, ": ", mismatch);
}

CheckReport check_optimization(const Network& network, const NamedTensors& inputs,
                               const CompileOptions& options, const Tolerance& tolerance) {
  return entry_point([&] { return Checker(network, inputs, options, tolerance).check(); });
}

}  // namespace graft
