#include "graft/opr/grad.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graft/graph/entry_point.h"
#include "graft/graph/error_context.h"
#include "graft/graph/graph.h"
#include "graft/graph/node_queries.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/dynamic_quantize.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"

namespace graft {
namespace {

using VarSet = std::unordered_set<const VarNode*>;

VarSet set_of(const SymbolVarArray& vars) {
  VarSet set;
  for (const SymbolVar var : vars) set.insert(var.node());
  return set;
}

bool is_read(const OperatorNode& node, size_t input) { return node.op().use(input) != Use::Shape; }

// Whether the node's integer outputs stand for its floating-point input, as others' do not.
bool encodes_floats(const OperatorNode& node) {
  return is_any<opr::Quantize, opr::DynamicQuantize, opr::BitCast>(node);
}

// Rules are not asked about the inputs that shape rules read. Where the result depends on such an
// input in a way that is not known here, there is no rule, rather than a gradient of zero.
std::optional<SymbolVar> gradient_for_value(const GradQuery& query) {
  if (const auto* resize = query.node.try_cast_final<opr::Resize>()) {
    if (resize->param().mode == dnn::ResizeMode::Nearest) return SymbolVar();
  }
  if (!query.node.same_type<opr::Range>()) return std::nullopt;
  if (query.wrt == 1) return SymbolVar();
  SymbolVar terms = query.output_grad();
  if (query.wrt == 2) {
    terms =
        terms * opr::Cast::make(opr::arange(opr::nr_elements(terms, DType::Int64)), terms.dtype());
  }
  return opr::reshape_like(opr::reduce_sum(terms), query.input(query.wrt));
}

std::optional<SymbolVar> gradient_by_rule(const GradQuery& query) {
  const Operator& op = query.node.op();
  return op.use(query.wrt) == Use::Data ? op.grad(query) : gradient_for_value(query);
}

// The nodes that gradients can reach from `outputs` without passing `leaves`, inputs first.
std::vector<const OperatorNode*> reachable(const SymbolVarArray& outputs, const VarSet& leaves) {
  std::vector<const OperatorNode*> nodes;
  std::unordered_set<const OperatorNode*> seen;
  const auto add = [&](SymbolVar var) {
    if (!leaves.contains(var.node()) && seen.insert(&var.owner()).second) {
      nodes.push_back(&var.owner());
    }
  };
  for (const SymbolVar output : outputs) add(output);
  for (size_t done = 0; done < nodes.size();) {
    const OperatorNode& node = *nodes[done++];
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (is_read(node, i) && node.input(i).dtype() != DType::Bool) add(node.input(i));
    }
  }
  std::ranges::sort(nodes, {}, &OperatorNode::id);
  return nodes;
}

class Backpropagation {
 public:
  // Null seeds are zero. The walk does not go past `leaves`.
  Backpropagation(const SymbolVarArray& outputs, std::span<const SymbolVar> seeds,
                  const SymbolVarArray& wrts, const SymbolVarArray& leaves)
      : leaves_(set_of(leaves)), wanted_(set_of(wrts)) {
    const std::vector<const OperatorNode*> nodes = reachable(outputs, leaves_);
    for (const OperatorNode* node : nodes) mark_outputs(*node);
    for (size_t i = 0; i < outputs.size(); ++i) accumulate(outputs[i], seeds[i]);
    for (size_t i = nodes.size(); i-- > 0;) pass_through(*nodes[i]);
  }

  // Null if nothing flows to `var`.
  SymbolVar gradient(SymbolVar var) const {
    const auto found = gradients_.find(var.node());
    return found == gradients_.end() ? SymbolVar() : found->second;
  }

 private:
  std::vector<size_t> wanted_inputs(const OperatorNode& node) const {
    std::vector<size_t> indices;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (is_read(node, i) && wanted_.contains(node.input(i).node())) indices.push_back(i);
    }
    return indices;
  }

  // The node that turned a wanted variable into integers that `node` reads, or null.
  const OperatorNode* encoder_before(const OperatorNode& node) const {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const auto found = encoders_.find(node.input(i).node());
      if (found != encoders_.end() && is_read(node, i)) return found->second;
    }
    return nullptr;
  }

  void mark_outputs(const OperatorNode& node) {
    const OperatorNode* encoder = encoder_before(node);
    if (encoder == nullptr && wanted_inputs(node).empty()) return;
    if (encoder == nullptr && encodes_floats(node)) encoder = &node;
    for (const SymbolVar output : node.outputs()) {
      if (is_floating(output.dtype())) wanted_.insert(output.node());
      if (is_integer(output.dtype()) && encoder != nullptr) encoders_[output.node()] = encoder;
    }
  }

  void accumulate(SymbolVar var, SymbolVar part) {
    if (!part) return;
    const TensorType& expected = var->example().type;
    const TensorType& actual = part->example().type;
    GRAFT_CHECK(expected.dtype == actual.dtype && !differ(expected.shape, actual.shape),
                "expected the gradient for ", quote(var.name()), " to be ", expected, ", got ",
                actual);
    SymbolVar& sum = gradients_[var.node()];
    sum = sum ? sum + part : part;
  }

  void pass_through(const OperatorNode& node) {
    SymbolVarArray seeds;
    for (const SymbolVar output : node.outputs()) {
      seeds.push_back(leaves_.contains(output.node()) ? SymbolVar() : gradient(output));
    }
    if (std::ranges::all_of(seeds, std::logical_not())) return;
    if (const OperatorNode* encoder = encoder_before(node)) {
      fail<UnsupportedError>("the gradient of ", *encoder,
                             ": the operator has no gradient rule, since it gives integers");
    }
    const ComputingGraph::Origin origin(*node.owner_graph(),
                                        node.name().empty() ? "" : cat(node.name(), "/grad"));
    try {
      SymbolVarArray without_rule;
      VarSet lacking;
      SymbolVarArray memo;
      std::vector<std::pair<SymbolVar, SymbolVar>> parts;
      for (const size_t i : wanted_inputs(node)) {
        if (const std::optional<SymbolVar> part = gradient_by_rule({node, i, seeds, memo})) {
          parts.emplace_back(node.input(i), *part);
        } else if (lacking.insert(node.input(i).node()).second) {
          without_rule.push_back(node.input(i));
        }
      }
      // The decomposition covers every input that a variable fills.
      for (const auto& [input, part] : parts) {
        if (!lacking.contains(input.node())) accumulate(input, part);
      }
      if (!without_rule.empty()) pass_through_decomposition(node, seeds, without_rule);
    } catch (...) {
      rethrow_at(cat("the gradient of ", node));
    }
  }

  void pass_through_decomposition(const OperatorNode& node, const SymbolVarArray& seeds,
                                  const SymbolVarArray& wrts) {
    // A second copy of a node with state would give other results than the first.
    const SymbolVarArray outputs =
        node.op().traits().is_pure() ? node.op().decompose(node.inputs()) : SymbolVarArray();
    if (outputs.size() != seeds.size()) {
      fail<UnsupportedError>("the operator has no gradient rule for its input ",
                             quote(wrts[0].name()));
    }
    const Backpropagation inner(outputs, seeds, wrts, node.inputs());
    for (const SymbolVar wrt : wrts) accumulate(wrt, inner.gradient(wrt));
  }

  VarSet leaves_;
  // The variables asked for, and all the floating-point ones that depend on them.
  VarSet wanted_;
  // Integers that stand for wanted variables, and the nodes that made them so.
  std::unordered_map<const VarNode*, const OperatorNode*> encoders_;
  std::unordered_map<const VarNode*, SymbolVar> gradients_;
};

}  // namespace

SymbolVarArray grad(const SymbolVarArray& outputs, const SymbolVarArray& seeds,
                    const SymbolVarArray& wrts) {
  return entry_point([&] {
    GRAFT_CHECK(outputs.size() == seeds.size(), "expected a seed for each of ", outputs.size(),
                " outputs, got ", seeds.size());
    for (const SymbolVarArray* vars : {&outputs, &seeds, &wrts}) {
      for (const SymbolVar var : *vars) {
        GRAFT_CHECK(is_floating(var.dtype()), "gradients need floating-point tensors, but ",
                    quote(var.name()), " is ", var.dtype());
        GRAFT_CHECK(outputs.empty() || &var.graph() == &outputs[0].graph(), quote(var.name()),
                    " belongs to another graph than ", quote(outputs[0].name()));
      }
    }
    const Backpropagation result(outputs, seeds, wrts, {});
    SymbolVarArray gradients;
    for (const SymbolVar wrt : wrts) {
      const SymbolVar gradient = result.gradient(wrt);
      gradients.push_back(gradient ? gradient : opr::zeros_like(wrt));
    }
    return gradients;
  });
}

SymbolVarArray grad(SymbolVar loss, const SymbolVarArray& wrts) {
  const Shape& shape = loss->example().type.shape;
  GRAFT_CHECK(!differ(shape.nr_elements(), 1), "expected a loss with one element, got ", shape,
              "; reduce it, or give a seed");
  const SymbolVar one = loss.make_scalar(1);
  return grad({opr::reshape_like(loss, one)}, {one}, wrts);
}

SymbolVar grad(SymbolVar loss, SymbolVar wrt) { return grad(loss, SymbolVarArray{wrt})[0]; }

}  // namespace graft
