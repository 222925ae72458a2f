// The passes that make constants: freezing and folding.
#include "graft/gopt/constants.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graft/graph/evaluate.h"
#include "graft/graph/facts.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/thread_count.h"
#include "graft/opr/io.h"

namespace graft::gopt {
namespace {

// A result of up to this many elements is worth keeping, however small its inputs are.
constexpr size_t always_folded_elements = size_t{1} << 16;
constexpr size_t smallest_deferred_elements = 4096;

bool can_fold(const Operator& op) { return can_evaluate(op) && !op.traits().never_folded; }

// The name of the largest weight that `node` reads.
std::string weight_name(const OperatorNode& node) {
  SymbolVar largest;
  for (const SymbolVar input : node.inputs()) {
    if (input.constant() == nullptr) continue;
    if (!largest || input.constant()->size() > largest.constant()->size()) largest = input;
  }
  return largest && !largest->names().empty() ? largest.name() : std::string();
}

std::optional<HostTensorND> known_values(SymbolVar var) {
  const Values& values = var->facts().values;
  if (!values || !std::ranges::all_of(*values, &Dim::is_known)) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Dim& value : *values) numbers.push_back(value.value());
  return HostTensorND::of<int64_t>(var.type().shape.known(), numbers).astype(var.dtype());
}

// A large result stays out of the graph until a node that does not fold reads it, so that the
// steps of a long computation are freed one by one.
class Folder {
 public:
  Folder(Network& network, int threads)
      : graph_(*network.graph), rewriter_(network), threads_(threads) {
    for (const NamedVar& output : network.outputs) outputs_.insert(output.var.node());
    for (const OperatorNode* node : rewriter_.nodes()) {
      if (const HostTensorND* value = node->output().constant()) all_elements_ += value->size();
    }
  }

  void run() {
    rewriter_.run([&](const OperatorNode& node) { return visit(node); });
  }

 private:
  struct Pending {
    HostTensorND value;
    std::string name;
    size_t nr_readers = 0;
    SymbolVar constant;
  };

  SymbolVarArray visit(const OperatorNode& node) {
    if (node.inputs().empty()) return without_name(node.output());
    const bool runs = std::ranges::any_of(
        node.outputs(), [&](SymbolVar var) { return rewriter_.nr_readers(var) > 0; });
    const OperatorNode* copy = node.op().traits().is_pure() ? &rewriter_.copy(node) : nullptr;
    std::vector<HostTensorND> values;
    if (runs && copy != nullptr) values = compute(node, *copy);

    SymbolVarArray inputs = rewriter_.get(node.inputs());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Use use = node.op().use(i);
      const auto found = pending_.find(node.input(i).node());
      if (found == pending_.end() || use == Use::Shape || (use == Use::Data && !runs)) continue;
      if (values.empty()) inputs[i] = constant_of(found->second);
      if (--found->second.nr_readers == 0) pending_.erase(found);
    }
    if (!values.empty()) return keep(node, *copy, values);
    return inputs == node.inputs() ? node.outputs()
                                   : graph_.insert(node.shared_op(), inputs).outputs();
  }

  // Exporters name every list of sizes. Nameless, equal ones merge, and so does the arithmetic on
  // shapes that each layer repeats.
  SymbolVarArray without_name(SymbolVar source) {
    const HostTensorND* value = source.constant();
    if (value == nullptr || is_floating(value->dtype()) || value->size() > max_tracked_values) {
      return {};
    }
    return {opr::ImmutableTensor::adopt(graph_, *value)};
  }

  // The node's outputs, or nothing if it does not fold.
  std::vector<HostTensorND> compute(const OperatorNode& node, const OperatorNode& copy) const {
    if (copy.outputs().size() == 1) {
      if (std::optional<HostTensorND> value = known_values(copy.output())) return {*value};
    }
    if (!can_fold(node.op())) return {};
    std::vector<Facts> facts;
    size_t elements_read = 0;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const auto found = pending_.find(node.input(i).node());
      const Facts& known = copy.input(i)->facts();
      const HostTensorND* value = found != pending_.end() ? &found->second.value : known.tensor;
      const bool needs_value = node.op().use(i) != Use::Shape;
      if (needs_value ? value == nullptr : !known.type.shape.is_known()) return {};
      facts.push_back(needs_value ? facts_of(*value) : known);
      if (needs_value) elements_read += value->size();
    }
    const std::vector<const Facts*> given = pointers_to(facts);
    const size_t limit = std::max(always_folded_elements, std::min(elements_read, all_elements_));
    try {
      for (const TensorLayout& layout : infer_layouts(node.op(), given)) {
        if (layout.total_nr_elems() > limit) return {};
      }
      return evaluate(node.op(), given, {}, threads_);
    } catch (const AbortedError&) {
      rethrow_naming(node);
    } catch (const std::bad_alloc&) {
      rethrow_naming(node);
    } catch (...) {
      // The run reports it, if it ever comes to this node.
      return {};
    }
  }

  SymbolVarArray keep(const OperatorNode& node, const OperatorNode& copy,
                      const std::vector<HostTensorND>& values) {
    SymbolVarArray results = copy.outputs();
    for (size_t i = 0; i < results.size(); ++i) {
      const SymbolVar old_var = node.output(i);
      const bool is_small = values[i].size() <= max_tracked_values;
      Pending result{values[i], "", rewriter_.nr_readers(old_var)};
      if (!is_small) result.name = old_var->names().empty() ? weight_name(copy) : old_var.name();
      if (is_small || outputs_.contains(old_var.node())) {
        results[i] = constant_of(result);
      } else if (result.nr_readers > 0) {
        pending_[old_var.node()] = std::move(result);
      }
    }
    return results;
  }

  SymbolVar constant_of(Pending& result) {
    if (!result.constant) {
      const ComputingGraph::Origin origin(graph_, result.name);
      result.constant = opr::ImmutableTensor::adopt(graph_, result.value, result.name);
    }
    return result.constant;
  }

  ComputingGraph& graph_;
  Rewriter rewriter_;
  int threads_;
  size_t all_elements_ = 0;
  std::unordered_set<const VarNode*> outputs_;
  // By old variable.
  std::unordered_map<const VarNode*, Pending> pending_;
};

void freeze_parameters(Network& network, const CompileOptions& options) {
  if (!options.freeze_parameters) return;
  Rewriter rewriter(network);
  std::unordered_set<const OperatorNode*> updated;
  for (const OperatorNode* node : rewriter.nodes()) {
    if (!node->op().traits().updates_parameter) continue;
    for (size_t i = 0; i < node->outputs().size(); ++i) updated.insert(&node->input(i).owner());
  }
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    const Source* source = node.op().source();
    if (!source || source->kind != Source::Kind::Parameter || updated.contains(&node)) return {};
    // A copy, since the parameter may change afterwards.
    return {opr::ImmutableTensor::make(*network.graph, source->weight->value(), node.name())};
  });
}

}  // namespace

void fold_constants(Network& network, const CompileOptions& options) {
  Folder(network, thread_count(options.threads)).run();
}

GRAFT_REGISTER_PASS({"freeze_parameters",
                     "Makes constants of the parameters that nothing updates, if asked to.", 1,
                     Pass::folding, freeze_parameters});

GRAFT_REGISTER_PASS({"fold_constants",
                     "Computes what depends only on constants and on known shapes.", 1,
                     Pass::folding + 20, fold_constants});

SymbolVar folded(SymbolVar var, int threads) {
  const OperatorNode& node = var.owner();
  std::vector<HostTensorND> sources;
  for (const SymbolVar input : node.inputs()) {
    if (input.constant() == nullptr) return var;
    sources.push_back(*input.constant());
  }
  if (!can_fold(node.op())) return var;
  const auto compute = [op = node.shared_op(), index = var->index(),
                        threads](const std::vector<HostTensorND>& inputs) {
    std::vector<Facts> facts;
    std::ranges::transform(inputs, std::back_inserter(facts), facts_of);
    return evaluate(*op, pointers_to(facts), {}, thread_count(threads))[index];
  };
  // Most large results are filters, which are needed only while they are packed.
  const TensorLayout layout(var.type().shape.known(), var.dtype());
  return opr::ImmutableTensor::adopt(var.graph(),
                                     layout.total_nr_elems() > smallest_deferred_elements
                                         ? HostTensorND::deferred(layout, sources, compute)
                                         : compute(sources),
                                     weight_name(node));
}

SymbolVar reshaped(SymbolVar x, const TensorShape& shape) {
  return x.type().shape == Shape(shape) ? x : folded(x.reshape(shape));
}

}  // namespace graft::gopt
