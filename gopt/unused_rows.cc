// Computing only the rows that are used. A classifier reads one token of its last layer, and a
// language model the last, while exporters write the products for all of them.
#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "graft/gopt/numbers.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/layer_norm.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/slice.h"

namespace graft::gopt {
namespace {

// A range, as Slice takes it, of an axis before the last, which is counted from the back.
struct Rows {
  int64_t axis;
  int64_t start;
  int64_t end;

  bool operator==(const Rows&) const = default;
};

// What a Slice, or a Gather of one index, reads.
std::optional<Rows> rows_picked(const OperatorNode& node) {
  const auto* gather = node.try_cast_final<opr::Gather>();
  if (gather == nullptr && !node.same_type<opr::Slice>()) return std::nullopt;
  const Shape& shape = node.input(0).type().shape;
  const auto start = single_integer(node, 1);
  const auto axis = gather != nullptr ? gather->param().axis : single_integer(node, 3, 0);
  if (!shape.has_rank() || !start || !axis) return std::nullopt;
  const int64_t from_back = normalize_axis(*axis, shape.rank()) - shape.rank();
  if (from_back == -1) return std::nullopt;
  if (gather != nullptr) {
    // An index that is out of range leaves no rows, so it is still refused.
    return Rows{from_back, *start, *start == -1 || *start == INT64_MAX ? INT64_MAX : *start + 1};
  }
  const auto end = single_integer(node, 2);
  if (!end || single_integer(node, 4, 1) != 1) return std::nullopt;
  return Rows{from_back, *start, *end};
}

bool is_projection(const OperatorNode& node) {
  const auto* plain = node.try_cast_final<opr::MatrixMul>();
  const auto* fused = node.try_cast_final<opr::MatrixMulBias>();
  if (plain == nullptr && fused == nullptr) return false;
  const HostTensorND* weights = node.input(1).constant();
  return weights != nullptr && weights->shape().ndim == 2 &&
         !(plain != nullptr ? plain->param().transpose_a : fused->param().transpose_a);
}

// The inputs whose same rows give those rows of the result, or none if the node mixes rows.
std::vector<size_t> row_inputs(const OperatorNode& node, int64_t axis) {
  const bool is_product = is_projection(node);
  const Traits traits = node.op().traits();
  const bool is_elementwise =
      traits.kind == Traits::Kind::Elementwise && traits.is_pure() && node.outputs().size() == 1;
  if (!is_product && !is_elementwise && !node.same_type<opr::LayerNorm>()) return {};
  const Shape& result = node.output().type().shape;
  std::vector<size_t> inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Shape& shape = node.input(i).type().shape;
    if (!shape.has_rank() || node.op().use(i) != Use::Data) return {};
    if ((is_product && i == 1) || shape.rank() + axis < 0) continue;
    if (shape[shape.rank() + axis] == result[result.rank() + axis]) {
      inputs.push_back(i);
    } else if (shape[shape.rank() + axis] != 1) {
      return {};
    }
  }
  return inputs;
}

class RowPruner {
 public:
  explicit RowPruner(Network& network) : rewriter_(network) {}

  void run() {
    for (const OperatorNode* node : std::views::reverse(rewriter_.nodes())) pass_demand(*node);
    const auto is_pruned = [&](const OperatorNode* node) {
      return is_projection(*node) && only_demand(node->output());
    };
    if (std::ranges::none_of(rewriter_.nodes(), is_pruned)) return;
    rewriter_.run([&](const OperatorNode& node) { return visit(node); });
  }

 private:
  struct Demand {
    Rows rows;
    size_t readers = 0;
  };

  // The rows of an old variable that all of its readers are content with.
  std::optional<Rows> only_demand(SymbolVar var) const {
    const auto found = demands_.find(var.node());
    if (found == demands_.end() || found->second.readers != rewriter_.nr_readers(var)) return {};
    return found->second.rows;
  }

  void demand(SymbolVar var, const Rows& rows) {
    Demand& known = demands_.try_emplace(var.node(), rows).first->second;
    if (known.rows == rows) ++known.readers;
  }

  void pass_demand(const OperatorNode& node) {
    if (rewriter_.nr_readers(node.output()) == 0) return;
    if (const std::optional<Rows> picked = rows_picked(node)) {
      demand(node.input(0), *picked);
    } else if (const std::optional<Rows> rows = only_demand(node.output())) {
      for (const size_t i : row_inputs(node, rows->axis)) demand(node.input(i), *rows);
    }
  }

  SymbolVar pruned(SymbolVar old_var) const {
    const auto found = pruned_.find(old_var.node());
    return found != pruned_.end() ? found->second : SymbolVar();
  }

  // The old nodes stay, for whatever needs their shapes.
  SymbolVarArray visit(const OperatorNode& node) {
    if (rewriter_.nr_readers(node.output()) == 0) return {};
    if (const std::optional<Rows> picked = rows_picked(node)) {
      const SymbolVar rows = pruned(node.input(0));
      if (!rows) return {};
      if (node.same_type<opr::Slice>()) return {rows};
      const SymbolVar index = rewriter_.get(node.input(1));
      const HostTensorND zero = HostTensorND::zeros(index.constant()->shape(), index.dtype());
      return {
          opr::Gather::make(rows, opr::ImmutableTensor::adopt(rows.graph(), zero), picked->axis)};
    }
    const std::optional<Rows> rows = only_demand(node.output());
    if (!rows) return {};
    const std::vector<size_t> reduced = row_inputs(node, rows->axis);
    // Before the first product, a slice saves no more than it costs.
    const auto is_pruned = [&](size_t i) { return static_cast<bool>(pruned(node.input(i))); };
    if (!is_projection(node) && std::ranges::none_of(reduced, is_pruned)) return {};
    SymbolVarArray inputs = rewriter_.get(node.inputs());
    for (const size_t i : reduced) {
      inputs[i] = is_pruned(i)
                      ? pruned(node.input(i))
                      : opr::Slice::make(inputs[i], {{rows->axis, rows->start, rows->end}});
    }
    if (!reduced.empty())
      pruned_[node.output().node()] = insert_node(node.shared_op(), inputs).output();
    return {};
  }

  Rewriter rewriter_;
  // Both by old variable.
  std::unordered_map<const VarNode*, Demand> demands_;
  std::unordered_map<const VarNode*, SymbolVar> pruned_;
};

void prune_rows(Network& network, const CompileOptions& /*options*/) {
  if (may_hold<opr::MatrixMul, opr::MatrixMulBias>(network)) RowPruner(network).run();
}

}  // namespace

// It comes after the epilogues, since sizes that were provably equal may not be once sliced.
GRAFT_REGISTER_PASS({"prune_rows", "Multiplies only the rows that a later slice keeps.", 2,
                     Pass::fusion + 33, prune_rows});

}  // namespace graft::gopt
