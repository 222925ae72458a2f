#include "graft/dnn/kernel.h"

#include <algorithm>

#include "graft/dnn/error.h"
#include "graft/dnn/inline_packing.h"
#include "graft/dnn/locks.h"
#include "graft/dnn/widening.h"

namespace graft::dnn {
namespace {

bool is_empty(const TensorLayout& layout) { return layout.total_nr_elems() == 0; }

template <class Predicate>
bool any_operand(const Problem& problem, const Predicate& predicate) {
  return std::ranges::any_of(problem.inputs, predicate) ||
         std::ranges::any_of(problem.outputs, predicate);
}

}  // namespace

bool Problem::is_lasting(size_t input) const {
  return std::ranges::find(lasting_inputs, input) != lasting_inputs.end();
}

bool Problem::has_only(DType dtype) const {
  return !any_operand(*this, [&](const TensorLayout& layout) { return layout.dtype != dtype; });
}

std::vector<size_t> Operation::ranked(const Problem& problem) const {
  std::vector<Priority> priorities(any_operand(problem, is_empty) ? 1 : algorithms_.size());
  std::vector<size_t> order;
  const ForkBarrier barrier;
  for (size_t i = 0; i < priorities.size(); ++i) {
    priorities[i] = priority_(i, problem);
    if (priorities[i] != Priority::NotApplicable) order.push_back(i);
  }
  std::ranges::sort(order, [&](size_t a, size_t b) {
    return priorities[a] != priorities[b] ? priorities[a] > priorities[b] : a < b;
  });
  return order;
}

bool Operation::needs_widening(const Problem& problem) const {
  return any_operand(problem, [](const TensorLayout& layout) { return is_half(layout.dtype); }) &&
         priority_(0, problem) == Priority::NotApplicable;
}

std::vector<std::string_view> Operation::applicable(const Problem& problem) const {
  std::vector<std::string_view> names;
  for (const size_t i : ranked(needs_widening(problem) ? widened(problem) : problem)) {
    names.push_back(algorithms_[i]);
  }
  return names;
}

Kernel Operation::bind(const Problem& problem, const AlgorithmPolicy& policy) const {
  if (needs_widening(problem)) return with_conversions(bind(widened(problem), policy), problem);

  const std::vector<size_t> order = ranked(problem);
  if (order.empty()) {
    fail<UnsupportedError>("no ", name_, " kernel computes ", problem.outputs, " from ",
                           problem.inputs);
  }
  const auto choose = [&] {
    if (policy.reference_only) return order.back();
    for (const std::string& wanted : policy.preferred) {
      for (const size_t i : order) {
        if (wanted == algorithms_[i] || wanted == cat(name_, '/', algorithms_[i])) return i;
      }
    }
    // The last is the reference.
    if (!policy.choose || order.size() < 3) return order.front();
    const std::string_view wanted = policy.choose(*this, problem);
    const auto named = std::ranges::find(order, wanted, [&](size_t i) { return algorithms_[i]; });
    return named != order.end() ? *named : order.front();
  };
  const size_t chosen = choose();
  // oneDNN locks a cache of its own, and sets up much on first use.
  const ForkBarrier barrier;
  // So that no algorithm has to think about producing nothing.
  Kernel kernel = std::ranges::all_of(problem.outputs, is_empty)
                      ? Kernel{.run = [](const KernelArgs&) {}}
                      : bind_(chosen, problem);
  kernel.algorithm = algorithms_[chosen];
  return kernel;
}

Kernel with_inline_packing(Kernel kernel, size_t nr_inputs) {
  if (kernel.packings.empty()) return kernel;
  const size_t table_offset = align_up(kernel.workspace_bytes);
  const size_t first_offset = table_offset + align_up(nr_inputs * sizeof(void*));
  kernel.workspace_bytes = first_offset;
  for (const Packing& packing : kernel.packings) {
    kernel.workspace_bytes += align_up(packing.bytes);
    if (packing.input == 0) kernel.input_row = 0;
  }
  kernel.run = [=, run = std::move(kernel.run),
                packings = std::exchange(kernel.packings, {})](KernelArgs args) {
    auto* inputs = reinterpret_cast<const void**>(args.workspace + table_offset);
    std::copy_n(args.inputs, nr_inputs, inputs);
    std::byte* packed = args.workspace + first_offset;
    for (const Packing& packing : packings) {
      packing.pack(args.inputs[packing.input], packed);
      inputs[packing.input] = packed;
      packed += align_up(packing.bytes);
    }
    args.inputs = inputs;
    run(args);
  };
  return kernel;
}

}  // namespace graft::dnn
