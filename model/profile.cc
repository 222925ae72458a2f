#include "graft/model/profile.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "graft/graph/entry_point.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/operator.h"
#include "graft/graph/weight.h"
#include "graft/model/observer.h"
#include "graft/model/scoped_observer.h"

namespace graft {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t fewest_runs = 5;

double to_ms(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

double quantile(std::vector<double>& samples, double share) {
  const auto place = samples.begin() + static_cast<ptrdiff_t>(share * samples.size());
  std::ranges::nth_element(samples, place);
  return *place;
}

template <class Run>
void repeat(double seconds, size_t most_runs, const Run& run) {
  const Clock::time_point start = Clock::now();
  for (size_t done = 0; done < most_runs; ++done) {
    if (done >= fewest_runs && !(to_ms(Clock::now() - start) < seconds * 1e3)) break;
    run();
  }
}

double weight_bytes_of(const OperatorNode& node) {
  double bytes = 0;
  for (const SymbolVar input : node.inputs()) {
    if (const auto weight = stored_weight(input)) bytes += weight->layout().bytes();
  }
  return bytes;
}

NodeCost describe(const StepReport& step) {
  NodeCost cost{{step.node.op().title(), std::string(step.algorithm)}};
  cost.name = step.node.name().empty() ? step.node.output().name() : step.node.name();
  for (const SymbolVar input : step.node.inputs()) cost.input_shapes.push_back(input.type().shape);
  if (!step.outputs.empty()) cost.output_shape = step.outputs.front().layout.shape();
  cost.weight_bytes = weight_bytes_of(step.node);
  cost.is_int8 = step.is_int8;
  cost.node = &step.node;
  return cost;
}

std::vector<Cost> by_operator(const std::vector<NodeCost>& nodes) {
  std::vector<Cost> sums;
  for (const Cost& node : nodes) {
    const auto sum = std::ranges::find_if(sums, [&](const Cost& other) {
      return other.op == node.op && other.algorithm == node.algorithm;
    });
    if (sum == sums.end()) {
      sums.push_back(node);
      continue;
    }
    ++sum->nr_nodes;
    for (const auto field : {&Cost::ms, &Cost::share, &Cost::flops, &Cost::bytes,
                             &Cost::arithmetic_ms, &Cost::memory_ms}) {
      (*sum).*field += node.*field;
    }
  }
  std::ranges::stable_sort(sums, std::greater(), &Cost::ms);
  return sums;
}

// Adds up the steps of each node in each run: a node in a loop has several, one in a branch maybe
// none.
class Recorder {
 public:
  void start_run() {
    ++nr_runs_;
    profile_.events.clear();
  }

  void record(const StepReport& step) {
    const auto [entry, is_new] = places_.try_emplace(&step.node, profile_.nodes.size());
    const size_t place = entry->second;
    if (is_new) {
      profile_.nodes.push_back(describe(step));
      samples_.emplace_back();
      nr_steps_.push_back(0);
    }
    samples_[place].resize(nr_runs_);
    samples_[place].back() += to_ms(step.duration);
    profile_.nodes[place].flops += step.flops;
    profile_.nodes[place].bytes += static_cast<double>(step.bytes);
    ++nr_steps_[place];
    if (profile_.events.empty()) first_start_ = step.start;
    profile_.events.push_back({place, to_ms(step.start - first_start_), to_ms(step.duration)});
  }

  Profile finish() {
    double total_ms = 0;
    for (size_t i = 0; i < samples_.size(); ++i) {
      NodeCost& node = profile_.nodes[i];
      samples_[i].resize(nr_runs_);
      node.ms = quantile(samples_[i], 0.5);
      node.flops /= static_cast<double>(nr_runs_);
      node.bytes /= static_cast<double>(nr_runs_);
      const double steps = static_cast<double>(nr_steps_[i]) / static_cast<double>(nr_runs_);
      node.weight_bytes = std::min(node.weight_bytes * steps, node.bytes);
      total_ms += node.ms;
    }
    for (NodeCost& node : profile_.nodes) node.share = total_ms > 0 ? node.ms / total_ms : 0;
    profile_.operators = by_operator(profile_.nodes);
    return std::move(profile_);
  }

 private:
  Profile profile_;
  size_t nr_runs_ = 0;
  Clock::time_point first_start_;
  std::unordered_map<const OperatorNode*, size_t> places_;
  // Both by place: the time in each run, and the steps in all of them.
  std::vector<std::vector<double>> samples_;
  std::vector<size_t> nr_steps_;
};

}  // namespace

void Profile::compare_with(const dnn::MachineLimits& limits) {
  entry_point([&] {
    // A node without arithmetic, such as the lookup of an embedding, reads no more than it writes.
    const auto weights_read = [](const NodeCost& node) {
      return std::min(node.weight_bytes,
                      node.flops > 0 ? INFINITY : node.bytes - node.weight_bytes);
    };
    double all_weights = 0;
    for (const NodeCost& node : nodes) all_weights += weights_read(node);
    for (NodeCost& node : nodes) {
      const double rate = node.is_int8 ? limits.int8_gops_per_second : limits.gflops_per_second;
      const double activations = node.bytes - node.weight_bytes;
      node.arithmetic_ms = node.flops / rate / 1e6;
      node.memory_ms = limits.reading_ms(activations, activations) +
                       limits.reading_ms(weights_read(node), all_weights);
    }
    operators = by_operator(nodes);
  });
}

Timing time_runs(Model& model, const NamedTensors& inputs, double seconds) {
  return entry_point([&]() -> Timing {
    constexpr size_t most_runs = size_t{1} << 24;  // Bounds the memory of the samples.
    model.run(inputs);
    std::vector<double> samples;
    repeat(seconds, most_runs, [&] {
      const Clock::time_point start = Clock::now();
      model.run(inputs);
      samples.push_back(to_ms(Clock::now() - start));
    });
    return {samples.size(), quantile(samples, 0.5), quantile(samples, 0), quantile(samples, 0.9)};
  });
}

Profile profile(Model& model, const NamedTensors& inputs, double seconds) {
  return entry_point([&] {
    model.run(inputs);
    Recorder recorder;
    const ScopedObserver observer(model.context(),
                                  [&](const StepReport& step) { recorder.record(step); });
    repeat(seconds, 1000, [&] {
      recorder.start_run();
      model.context().run();
    });
    return recorder.finish();
  });
}

}  // namespace graft
