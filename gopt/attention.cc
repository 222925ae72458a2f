// Recognizing attention, in the forms that exporters write.
#include "graft/opr/attention.h"

#include <cmath>

#include "graft/gopt/attention_operands.h"
#include "graft/gopt/axis_order.h"
#include "graft/gopt/numbers.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pattern.h"
#include "graft/opr/softmax.h"

namespace graft::gopt {
namespace {

using Mode = opr::Elemwise::Mode;

bool has_rank(SymbolVar x) { return x.type().shape.has_rank(); }

// One mask on the scores.
struct MaskPattern {
  explicit MaskPattern(const Pattern& scores)
      : filled(is_op(Mode::Where)(mask, fill, scores)),
        pattern((scores + mask) | is_op(Mode::Where)(mask, scores, fill) | filled) {}

  Pattern mask = wildcard().where(has_rank);
  Pattern fill = is_number();
  Pattern filled;
  Pattern pattern;
};

// Adds what `masks` matched to a node's inputs. False if they have different fills.
bool take_masks(const Match& found, const std::vector<MaskPattern>& masks, SymbolVarArray& inputs,
                float& fill) {
  bool has_fill = false;
  for (const MaskPattern& one : masks) {
    const SymbolVar mask = found[one.mask];
    if (const SymbolVar constant = found[one.fill]) {
      const float value = number(constant);
      if (has_fill && value != fill) return false;
      has_fill = true;
      fill = value;
    }
    inputs.push_back(found[one.filled] ? opr::Elemwise::make({mask}, Mode::Not) : mask);
  }
  return true;
}

bool is_over_last_axis(SymbolVar softmax) {
  const auto& param = softmax.owner().cast_final_safe<opr::Softmax>().param();
  return !param.log && has_rank(softmax) &&
         (param.axis == -1 || param.axis == softmax.type().shape.rank() - 1);
}

// One pattern for every count of masks would be too large.
Rule attention_rule(size_t nr_masks, bool zero_nan) {
  const Pattern q = wildcard().where(has_rank);
  const Pattern k = wildcard().where(has_rank);
  const Pattern v = wildcard().where(has_rank);
  const Pattern factor = is_number();
  const Pattern divisor = is_number();
  const Pattern product = is_op<opr::MatrixMul>()(q, k);
  Pattern scores = (product * factor) | (product / divisor) | product;
  std::vector<MaskPattern> masks;
  while (masks.size() < nr_masks) scores = masks.emplace_back(scores).pattern;
  const Pattern softmax = is_op<opr::Softmax>()(scores).where(is_over_last_axis);
  const Pattern guarded = is_op(Mode::Where)(is_op(Mode::IsNan)(softmax), 0.0, softmax);
  const Pattern mixed = is_op<opr::MatrixMul>([](const auto& param) { return !param.transpose_a; })(
      zero_nan ? guarded : softmax, v);
  const auto replace = [=](Rewrite& found) {
    if (found.root().dtype() != DType::Float32) return SymbolVar();
    opr::Attention::Param param{.zero_nan = zero_nan};
    if (found[factor]) param.scale = number(found[factor]);
    if (found[divisor]) param.scale = 1 / number(found[divisor]);
    if (found[k].constant() != nullptr && found[v].constant() != nullptr) {
      return found.decline("the keys and values are weights, which products pack only once");
    }
    if (!std::isnormal(param.scale)) return found.decline("the scale is ", param.scale);
    const auto& flags = found.param<opr::MatrixMul>(product);
    if (flags.transpose_a) param.queries.order = matrix_transposition(found[q]);
    if (!flags.transpose_b) param.keys.order = matrix_transposition(found[k]);
    if (found.param<opr::MatrixMul>(mixed).transpose_b) {
      param.values.order = matrix_transposition(found[v]);
    }
    SymbolVarArray inputs;
    if (!take_masks(found, masks, inputs, param.fill)) {
      return found.decline("the masks fill with different values");
    }
    const SymbolVar fused = opr::Attention::make(found[q], found[k], found[v], inputs, param);
    const bool keeps_rank =
        has_rank(found.root()) && fused.type().shape.rank() == found.root().type().shape.rank();
    return keeps_rank ? fused : found.decline("a constant changes the rank");
  };
  return {"fuse_attention", mixed, replace, true};
}

void fuse_attention(Network& network, const CompileOptions& options) {
  if (!may_hold<opr::Softmax, opr::Attention>(network)) return;
  std::vector<Rule> rules = attention_operand_rules();
  for (size_t nr_masks = 0; nr_masks <= opr::Attention::most_masks; ++nr_masks) {
    for (const bool zero_nan : {false, true}) rules.push_back(attention_rule(nr_masks, zero_nan));
  }
  rewrite(network, rules, RewriteOptions::in_pass(options));
}

}  // namespace

// It comes before the epilogues, which would take the mask for a residual.
GRAFT_REGISTER_PASS({"fuse_attention",
                     "Makes one node of attention, with its masks and transposes.", 2,
                     Pass::fusion + 5, fuse_attention});

}  // namespace graft::gopt
