#include "graft/serialization/importing/operands.h"

#include <algorithm>
#include <deque>
#include <map>

#include "graft/graph/evaluate.h"
#include "graft/graph/facts.h"
#include "graft/opr/cast.h"

namespace graft::serialization {
namespace {

constexpr size_t most_evaluated_nodes = 64;

std::optional<HostTensorND> value_at_hand(SymbolVar var) {
  if (var.constant() != nullptr) return *var.constant();
  const Values& values = var->facts().values;
  if (!values || !std::ranges::all_of(*values, &Dim::is_known)) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Dim& value : *values) numbers.push_back(value.value());
  return HostTensorND::of(var.type().shape.known(), numbers).astype(var.dtype());
}

bool is_small(SymbolVar var) {
  const Dim count = var.type().shape.nr_elements();
  return var.type().shape.is_known() && count.is_known() && count.value() <= max_tracked_values;
}

// Recurses no deeper than its budget of nodes.
class Evaluator {
 public:
  std::optional<HostTensorND> value_of(SymbolVar var) {
    if (auto value = value_at_hand(var)) return value;
    const OperatorNode& node = var.owner();
    if (!results_.contains(&node) && !run(node)) return std::nullopt;
    return results_[&node][var->index()];
  }

 private:
  bool run(const OperatorNode& node) {
    if (++visited_ > most_evaluated_nodes || !can_evaluate(node.op()) ||
        !std::ranges::all_of(node.outputs(), is_small)) {
      return false;
    }
    std::deque<HostTensorND> tensors;
    std::vector<Facts> facts;
    for (const SymbolVar input : node.inputs()) {
      const std::optional<HostTensorND> value = value_of(input);
      if (!value) return false;
      facts.push_back(facts_of(tensors.emplace_back(*value)));
    }
    results_[&node] = evaluate(node.op(), pointers_to(facts));
    return true;
  }

  std::map<const OperatorNode*, std::vector<HostTensorND>> results_;
  size_t visited_ = 0;
};

}  // namespace

std::optional<HostTensorND> known_value(SymbolVar var) { return Evaluator().value_of(var); }

void expect_rank(SymbolVar x, int rank, std::string_view what) {
  x.type().shape.with_rank(rank, what);
}

bool is_absent(SymbolVar var) { return !var || var.type().shape.nr_elements() == 0; }

SymbolVar widened(SymbolVar x) {
  return is_half(x.dtype()) ? opr::Cast::make(x, DType::Float32) : x;
}

}  // namespace graft::serialization
