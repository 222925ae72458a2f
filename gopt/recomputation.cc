// Keeping the arena within `CompileOptions::activation_budget`, by computing results again instead
// of holding them. The nodes and kernels stay the same, and so do the bits.
//
// "graft/gopt/eviction.h" proposes orders for ever lower limits. It knows nothing of workspaces,
// overwriting or gaps in the arena, so the real planner judges each.
#include <algorithm>

#include "graft/gopt/eviction.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/planner.h"
#include "graft/graph/thread_count.h"
#include "graft/opr/alias.h"

namespace graft::gopt {
namespace {

// A network as it stands, planned for the shapes that its inputs were made with.
class Trial {
 public:
  Trial(const Network& network, CompileOptions options) {
    for (const Pass* pass : registered_passes()) options.disabled_passes.push_back(pass->name);
    executable_ = Executable::make(network, options);
    std::vector<HostTensorND> inputs;
    for (const SymbolVar input : this->network().inputs) {
      const TensorType& type = input->example().type;
      GRAFT_CHECK(type.shape.is_known(), "an activation budget needs the shape of the input ",
                  quote(input.name()), ", got ", type.shape);
      GRAFT_CHECK(!schedule()[input].is_value,
                  "an activation budget needs shapes that do not depend on ",
                  "data, but some depend on the input ", quote(input.name()));
      inputs.emplace_back(type.shape.known(), type.dtype);
    }
    std::vector<const HostTensorND*> pointers;
    for (const HostTensorND& input : inputs) pointers.push_back(&input);
    plan_ = plan_segment(*executable_, nullptr, pointers, thread_count(options.threads));
    if (plan_->boundary) {
      fail<UnsupportedError>(
          "an activation budget needs shapes that do not depend on data, but those of ",
          *schedule().nodes[plan_->boundary->position].node, " do");
    }
  }

  const Network& network() const { return executable_->network(); }
  const Schedule& schedule() const { return executable_->program().schedule; }
  size_t arena_bytes() const { return plan_->arena_bytes; }

  // A step for each node of the schedule, and a value for each variable.
  Workload workload() const {
    // Reading or writing a byte takes about as long as this many floating-point operations.
    constexpr double flops_per_byte = 6;
    std::vector<double> costs(network().graph->nodes().size());
    for (const Segment::StepInfo& info : plan_->infos) {
      if (info.node == nullptr) continue;
      costs[info.node->id()] += info.flops + flops_per_byte * static_cast<double>(info.bytes);
    }
    Workload result{.bytes = std::vector<size_t>(network().graph->nr_vars())};
    for (const Schedule::Node& entry : schedule().nodes) {
      const OperatorNode& node = *entry.node;
      Workload::Step& step = result.steps.emplace_back();
      for (size_t i = 0; entry.runs && i < node.inputs().size(); ++i) {
        if (node.op().use(i) == Use::Data) step.inputs.push_back(node.input(i)->id());
      }
      step.cost = costs[node.id()];
      step.is_repeatable = entry.traits.is_pure();
      step.is_view = step.cost == 0 && !step.inputs.empty();
      for (const SymbolVar output : node.outputs()) step.outputs.push_back(output->id());
    }
    for (const Segment::StepInfo& info : plan_->infos) {
      if (info.node == nullptr || info.node->op().traits().updates_parameter) continue;
      for (size_t i = 0; i < std::min(info.outputs.size(), info.node->outputs().size()); ++i) {
        const SymbolVar output = info.node->output(i);
        if (schedule()[output].outputs.empty())
          result.bytes[output->id()] = info.outputs[i].bytes();
      }
    }
    return result;
  }

 private:
  std::shared_ptr<const Executable> executable_;
  std::shared_ptr<const Segment> plan_;
};

// Builds a network whose nodes run in a given order, in which some come more than once.
class Reordering {
 public:
  explicit Reordering(const Trial& original)
      : original_(original),
        result_(original.network()),
        first_(result_.graph->nr_vars()),
        latest_(first_) {}

  Network build(const std::vector<size_t>& order) {
    result_.graph = ComputingGraph::make();
    for (const OperatorNode* node : original_.network().nodes()) {
      if (node->op().source() != nullptr) add(*node);
    }
    for (const size_t position : order) add(*original_.schedule().nodes[position].node);
    for (SymbolVar& input : result_.inputs) input = first_[input->id()];
    for (NamedVar& output : result_.outputs) output.var = first_[output.var->id()];
    return result_;
  }

 private:
  void add(const OperatorNode& node) {
    ComputingGraph& graph = *result_.graph;
    const bool is_repeat = static_cast<bool>(first_[node.output()->id()]);
    const ComputingGraph::Origin origin(
        graph, is_repeat && !node.name().empty() ? cat(node.name(), "/again") : node.name());
    SymbolVarArray inputs;
    for (const SymbolVar input : node.inputs()) inputs.push_back(latest_[input->id()]);
    const size_t count = graph.nodes().size();
    const OperatorNode* added = &graph.insert(node.shared_op(), inputs);
    if (SymbolVar* operand =
            is_repeat && added->id() < count ? operand_to_alias(node, inputs) : nullptr) {
      *operand = opr::Alias::make(*operand, {static_cast<int64_t>(count)});
      added = &graph.insert(node.shared_op(), inputs);
    }
    for (const SymbolVar old : node.outputs()) {
      const SymbolVar output = latest_[old->id()] = added->output(old->index());
      if (is_repeat) continue;
      first_[old->id()] = output;
      for (const std::string& name : old->names()) output->add_name(name);
    }
  }

  // No weight if possible: behind an alias, it would be packed on every run.
  static SymbolVar* operand_to_alias(const OperatorNode& node, SymbolVarArray& inputs) {
    SymbolVar* found = nullptr;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.op().use(i) != Use::Data) continue;
      found = &inputs[i];
      if (stored_weight(*found) == nullptr) break;
    }
    return found;
  }

  const Trial& original_;
  Network result_;
  // By the id of an original variable.
  SymbolVarArray first_;
  SymbolVarArray latest_;
};

// The limits worth trying, falling. They do not depend on the budget, so the least arena that they
// give can be asked for. Those far above the budget come last.
std::vector<size_t> limits_to_try(const Workload& workload, size_t arena_bytes, size_t budget) {
  const size_t least = std::max(std::ranges::max(workload.bytes), arena_bytes / 100);
  std::vector<size_t> limits;
  for (size_t limit = arena_bytes; limit > least; limit -= limit / 32 + 1) limits.push_back(limit);
  std::ranges::stable_partition(limits, [&](size_t limit) { return limit <= budget + budget / 8; });
  return limits;
}

// Rounded up.
std::string in_mib(size_t bytes) {
  const size_t tenths = (bytes * 10 + (1 << 20) - 1) >> 20;
  return cat(bytes, " bytes (", tenths / 10, ".", tenths % 10, " MiB)");
}

void recompute(Network& network, const CompileOptions& options) {
  constexpr double most_slowdown = 4;
  const size_t budget = options.activation_budget;
  if (budget == 0) return;
  const Trial original(network, options);
  size_t least = original.arena_bytes();
  if (least <= budget) return;
  const Workload workload = original.workload();
  for (const size_t limit : limits_to_try(workload, original.arena_bytes(), budget)) {
    const auto order = order_within(workload, limit, most_slowdown);
    if (!order) continue;
    Network reordered = Reordering(original).build(*order);
    least = std::min(least, Trial(reordered, options).arena_bytes());
    if (least > budget) continue;
    network = std::move(reordered);
    return;
  }
  fail("the activation budget of ", in_mib(budget), " cannot be met: a run takes ",
       in_mib(original.arena_bytes()), ", and with recomputation no less than ", in_mib(least));
}

}  // namespace

GRAFT_REGISTER_PASS({"recompute",
                     "Computes results again instead of holding them, if there is an "
                     "activation budget to keep to.",
                     1, Pass::cleanup - 1, recompute});

}  // namespace graft::gopt
