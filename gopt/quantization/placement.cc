#include "graft/gopt/quantization/placement.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "graft/dnn/elemwise_table.h"
#include "graft/gopt/product.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/concat.h"
#include "graft/opr/elemwise.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"

namespace graft::gopt {
namespace {

// What an integer kernel could do with a tensor that it computes.
enum class Stage : uint8_t {
  // No integer kernel computes it.
  Float,
  // It can add a residual, and do what `Sum` can.
  Convolved,
  // It can apply an activation, and do what `Finished` can.
  Sum,
  // It can round it to 8 bits.
  Finished,
};

// True if each element of the result is one of input 0.
bool selects_elements(const OperatorNode& node) {
  if (const auto* pooling = node.try_cast_final<opr::Pooling>()) {
    return pooling->param().mode == opr::Pooling::Mode::Max;
  }
  return is_any<opr::Reshape, opr::Squeeze, opr::Unsqueeze, opr::Transpose, opr::Slice>(node);
}

bool is_activation(const OperatorNode& node) {
  const auto* elemwise = node.try_cast_final<opr::Elemwise>();
  return elemwise != nullptr && dnn::as_activation(elemwise->param().mode).has_value();
}

bool is_sum_of_equals(const OperatorNode& node) {
  const auto* elemwise = node.try_cast_final<opr::Elemwise>();
  return elemwise != nullptr && elemwise->param().mode == opr::Elemwise::Mode::Add &&
         !differ(node.input(0).type().shape, node.input(1).type().shape);
}

class Placer {
 public:
  Placer(Network network, const std::vector<Layer>& layers)
      : network_(std::move(network)),
        walk_(network_),
        stages_(network_.graph->nr_vars()),
        is_wanted_(stages_.size()),
        leaders_(stages_.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (const Layer& layer : layers) layers_.emplace(layer.node, layer.kind);
  }

  Placement run() {
    for (const OperatorNode* node : walk_.nodes()) stages_[node->output()->id()] = stage_of(*node);
    for (const OperatorNode* node : std::views::reverse(walk_.nodes())) choose_reads(*node);
    std::map<size_t, SymbolVarArray> groups;
    for (const auto& [id, var] : quantized_) groups[leader(id)].push_back(var);
    for (auto& [id, group] : groups) placement_.groups.push_back(std::move(group));
    return std::move(placement_);
  }

 private:
  Stage stage(SymbolVar var) const { return stages_[var->id()]; }
  bool is_integer(SymbolVar var) const { return stage(var) != Stage::Float; }
  bool has_one_reader(SymbolVar var) const { return walk_.nr_readers(var) == 1; }

  // The operand of a sum whose kernel would take the other as its residual.
  std::optional<size_t> fused_operand(const OperatorNode& sum) const {
    for (const size_t i : {0, 1}) {
      if (stage(sum.input(i)) == Stage::Convolved && has_one_reader(sum.input(i))) return i;
    }
    return std::nullopt;
  }

  Stage stage_of(const OperatorNode& node) const {
    if (const auto layer = layers_.find(&node); layer != layers_.end()) {
      const Product product(node.output());
      if (product.epilogue.activation != dnn::Activation::Identity) return Stage::Finished;
      // The residual stream of a transformer has outliers that 8 bits do not hold.
      const bool takes_residual = layer->second == Layer::Kind::Convolution && !product.residual;
      return takes_residual ? Stage::Convolved : Stage::Sum;
    }
    if (node.inputs().empty()) return Stage::Float;
    const SymbolVar x = node.input(0);
    const bool reads_integers =
        std::ranges::all_of(node.inputs(), [&](SymbolVar var) { return is_integer(var); });
    if (is_sum_of_equals(node)) {
      return fused_operand(node) || reads_integers ? Stage::Sum : Stage::Float;
    }
    if (is_activation(node) || selects_elements(node) || node.same_type<opr::Pooling>()) {
      return is_integer(x) ? Stage::Finished : Stage::Float;
    }
    return node.same_type<opr::Concat>() && reads_integers ? Stage::Finished : Stage::Float;
  }

  void choose_reads(const OperatorNode& node) {
    const SymbolVar y = node.output();
    if (!is_integer(y)) return;
    if (layers_.contains(&node)) {
      read(node, 0);
      const Product product(y);
      if (product.residual && is_integer(product.residual)) {
        read(node, product.epilogue.residual_input());
      }
    } else if (const auto fused = is_sum_of_equals(node) ? fused_operand(node) : std::nullopt) {
      if (is_integer(node.input(1 - *fused))) read(node, 1 - *fused);
    } else if (is_wanted_[y->id()]) {
      carry_integers(node);
    }
  }

  // For a node between layers, whose result some reader wants as integers.
  void carry_integers(const OperatorNode& node) {
    const SymbolVar x = node.input(0);
    if (is_activation(node) && stage(x) != Stage::Finished && has_one_reader(x)) {
      is_wanted_[x->id()] = true;
    } else if (selects_elements(node)) {
      read(node, 0);
      share_scale(x, node.output());
    } else {
      for (size_t i = 0; i < node.inputs().size(); ++i) {
        read(node, i);
        // It would only be rounded again.
        if (node.same_type<opr::Concat>() && has_one_reader(node.input(i))) {
          share_scale(node.input(i), node.output());
        }
      }
    }
  }

  void read(const OperatorNode& node, size_t input) {
    const SymbolVar var = node.input(input);
    placement_.reads.emplace(&node, input);
    quantized_.emplace(var->id(), var);
    is_wanted_[var->id()] = true;
  }

  size_t leader(size_t id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }
  void share_scale(SymbolVar a, SymbolVar b) { leaders_[leader(a->id())] = leader(b->id()); }

  Network network_;
  Rewriter walk_;
  std::map<const OperatorNode*, Layer::Kind> layers_;
  // All by `VarNode::id`.
  std::vector<Stage> stages_;
  std::vector<bool> is_wanted_;
  std::vector<size_t> leaders_;
  std::map<size_t, SymbolVar> quantized_;
  Placement placement_;
};

}  // namespace

Placement place_quantization(const Network& network, const std::vector<Layer>& layers) {
  return Placer(network, layers).run();
}

}  // namespace graft::gopt
