#include "graft/model/quantize_measures.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graft/graph/error_context.h"
#include "graft/model/profile.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/reduce.h"

namespace graft {
namespace {

using gopt::Layer;

constexpr double infinity = std::numeric_limits<double>::infinity();

std::span<const float> floats_of(const HostTensorND& tensor) {
  return {tensor.ptr<float>(), tensor.size()};
}

void check_sample(const NamedTensors& inputs) {
  for (const auto& [name, tensor] : inputs) {
    if (!is_floating(tensor.dtype())) continue;
    const HostTensorND floats = tensor.astype(DType::Float32);
    const std::span<const float> values = floats_of(floats);
    const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
    GRAFT_CHECK(bad == values.end(), "expected finite numbers for the input ", quote(name),
                ", got ", *bad, " at element ", bad - values.begin());
  }
  const auto is_empty = [](const NamedTensor& input) { return input.tensor.empty(); };
  GRAFT_CHECK(inputs.size() == 0 || !std::ranges::all_of(inputs, is_empty), "the input ",
              quote(inputs.begin()->name), " is empty: its shape is ", inputs[0].shape());
}

class ChannelMeans {
 public:
  void add(const HostTensorND& x, int axis) {
    if (x.empty()) return;
    const TensorShape& shape = x.shape();
    axis = normalize_axis(axis, shape.ndim);
    const int64_t inner = shape.product(axis + 1, shape.ndim);
    sums_.resize(shape[axis]);
    const std::span<const float> values = floats_of(x);
    for (auto run = values.begin(); run != values.end();) {
      for (double& sum : sums_) {
        sum += std::reduce(run, run + inner, 0.0);
        run += inner;
      }
    }
    count_ += x.size() / sums_.size();
  }

  /// Empty if there were no elements.
  std::vector<double> means() const {
    std::vector<double> result = sums_;
    for (double& mean : result) mean /= static_cast<double>(count_);
    return result;
  }

 private:
  std::vector<double> sums_;
  size_t count_ = 0;
};

// The sums of the squares of a tensor and of its errors.
struct Energy {
  double signal = 0;
  double noise = 0;

  void add(const HostTensorND& expected, const HostTensorND& actual) {
    if (expected.shape() != actual.shape()) {
      noise = infinity;
      return;
    }
    const std::vector<double> exact = expected.to_vector<double>();
    const std::vector<double> rounded = actual.to_vector<double>();
    for (size_t i = 0; i < exact.size(); ++i) {
      // Such as the logarithm of a probability of 0.
      if (!std::isfinite(exact[i])) continue;
      signal += exact[i] * exact[i];
      noise += (rounded[i] - exact[i]) * (rounded[i] - exact[i]);
    }
  }

  double relative_error() const {
    const double error = noise == 0 ? 0 : std::sqrt(noise / signal);
    return std::isnan(error) ? infinity : error;
  }
};

}  // namespace

std::optional<double> QuantizeMeasures::Times::of(const std::string& name) const {
  const auto found = node_ms.find(name);
  return found == node_ms.end() ? std::nullopt : std::optional(found->second);
}

void QuantizeMeasures::for_samples(std::string_view stage, size_t most, const Visit& visit) const {
  const size_t count = std::min(calibration_.size, most);
  for (size_t done = 0; done < count; ++done) {
    const size_t index = count == calibration_.size ? done : done * calibration_.size / count;
    try {
      const NamedTensors inputs = calibration_.inputs(index);
      check_sample(inputs);
      visit(inputs);
    } catch (...) {
      rethrow_at(cat("calibration sample ", index));
    }
    if (config_.on_progress) config_.on_progress(stage, done + 1, count);
  }
}

Network QuantizeMeasures::with_outputs(const SymbolVarArray& vars) const {
  Network network{network_.graph, network_.inputs};
  for (const SymbolVar var : vars)
    network.outputs.push_back({cat('#', network.outputs.size()), var});
  return network;
}

gopt::Statistics QuantizeMeasures::calibrate(const std::vector<Layer>& layers) const {
  SymbolVarArray vars;
  for (const SymbolVarArray& group : place_quantization(network_, layers).groups) {
    vars.insert(vars.end(), group.begin(), group.end());
  }
  // An error then names the first tensor that is not finite.
  std::ranges::sort(vars, {}, [](SymbolVar var) { return var->id(); });
  std::map<const VarNode*, size_t> places;
  for (const SymbolVar var : vars) places.emplace(var.node(), places.size());
  std::vector<gopt::Distribution> distributions(vars.size(), gopt::Distribution(config_));
  std::vector<ChannelMeans> means(config_.bias_correction ? layers.size() : 0);

  Model model(with_outputs(vars), {.threads = config_.threads});
  for_samples("calibrating", SIZE_MAX, [&](const NamedTensors& inputs) {
    const NamedTensors seen = model.run(inputs);
    for (size_t i = 0; i < vars.size(); ++i) {
      GRAFT_CHECK(distributions[i].add(floats_of(seen[i])), "the tensor ", quote(vars[i].name()),
                  " is not finite, so it has no range");
    }
    for (size_t i = 0; i < means.size(); ++i) {
      means[i].add(seen[places.at(layers[i].input().node())], layers[i].input_axis);
    }
  });

  gopt::Statistics statistics;
  for (const auto& [var, i] : places) statistics.ranges[var] = distributions[i].range();
  for (size_t i = 0; i < means.size(); ++i) {
    std::vector<double> found = means[i].means();
    if (!found.empty()) statistics.means[layers[i].node] = std::move(found);
  }
  return statistics;
}

void QuantizeMeasures::check_samples() const {
  if (!calibration_.inputs) return;
  // It computes nothing, but knows which tensors the inputs take.
  Model model(with_outputs(network_.inputs), {.graph_opt_level = 0});
  for_samples("checking the samples", SIZE_MAX,
              [&](const NamedTensors& inputs) { model.set_inputs(inputs); });
}

std::vector<double> QuantizeMeasures::signal_to_noise(const SymbolVarArray& exact,
                                                      const SymbolVarArray& rounded) const {
  if (exact.empty()) return {};
  SymbolVarArray sums;
  for (size_t i = 0; i < exact.size(); ++i) {
    // Each pair then runs right after its layer, and its tensors do not pile up.
    const ComputingGraph::Origin origin(*network_.graph, exact[i].owner());
    const SymbolVar noise = rounded[i] - exact[i];
    sums.push_back(opr::reduce_sum(exact[i] * exact[i]));
    sums.push_back(opr::reduce_sum(noise * noise));
  }
  Model model(with_outputs(sums), {.threads = config_.threads});
  std::vector<Energy> energies(exact.size());
  for_samples("measuring the layers", config_.measured_samples, [&](const NamedTensors& inputs) {
    const NamedTensors seen = model.run(inputs);
    for (size_t i = 0; i < energies.size(); ++i) {
      energies[i].signal += floats_of(seen[2 * i])[0];
      energies[i].noise += floats_of(seen[2 * i + 1])[0];
    }
  });
  std::vector<double> decibels;
  for (const Energy& energy : energies)
    decibels.push_back(-20 * std::log10(energy.relative_error()));
  return decibels;
}

std::optional<double> QuantizeMeasures::error(const Network& quantized) {
  if (expected_.empty()) {
    Model model(network_, {.threads = config_.threads});
    for_samples("running in float", config_.measured_samples,
                [&](const NamedTensors& inputs) { expected_.push_back(model.run(inputs)); });
  }
  Model model(quantized, {.threads = config_.threads});
  std::map<size_t, Energy> energies;
  auto expected = expected_.begin();
  for_samples("measuring the error", config_.measured_samples, [&](const NamedTensors& inputs) {
    const NamedTensors actual = model.run(inputs);
    for (size_t i = 0; i < actual.size(); ++i) {
      if (is_floating(actual[i].dtype())) energies[i].add((*expected)[i], actual[i]);
    }
    ++expected;
  });
  std::optional<double> worst;
  for (const auto& [i, energy] : energies)
    worst = std::max(worst.value_or(0), energy.relative_error());
  return worst;
}

std::array<QuantizeMeasures::Times, 2> QuantizeMeasures::times(
    const Network& a, const Network& b, const std::vector<std::string>& disabled_passes) const {
  // The least of a few short rounds sees through a machine's changes of pace.
  constexpr size_t rounds = 3;
  constexpr double seconds = 0.05;
  const NamedTensors inputs = calibration_.inputs(0);
  const CompileOptions options{.threads = config_.threads, .disabled_passes = disabled_passes};
  std::array models = {Model(a, options), Model(b, options)};
  std::array<Times, 2> times;
  for (size_t step = 0; step < 2 * rounds; ++step) {
    std::map<std::string, double> sums;
    for (const NodeCost& node : profile(models[step % 2], inputs, seconds).nodes) {
      sums[node.name] += node.ms;
    }
    for (const auto& [name, ms] : sums) {
      double& least = times[step % 2].node_ms.try_emplace(name, ms).first->second;
      least = std::min(least, ms);
    }
    if (config_.on_progress)
      config_.on_progress(disabled_passes.empty() ? "timing the models" : "timing the layers",
                          step + 1, 2 * rounds);
  }
  for (Times& model : times) {
    for (const auto& [name, ms] : model.node_ms) model.total_ms += ms;
  }
  return times;
}

}  // namespace graft
