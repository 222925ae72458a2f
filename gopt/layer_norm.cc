// Recognizing layer and RMS normalization where they are written out, and fusing a sum into them.
#include "graft/opr/layer_norm.h"

#include "graft/gopt/constants.h"
#include "graft/gopt/numbers.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/add_layer_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/pattern.h"
#include "graft/opr/reduce.h"

namespace graft::gopt {
namespace {

using Mode = opr::Elemwise::Mode;

// The length of the rows of `x`, as far as it is known.
Dim row_length(SymbolVar x) {
  const Shape& shape = x.type().shape;
  return shape.has_rank() && shape.rank() > 0 ? shape.dims().back() : Dim();
}

Pattern row_mean(const Pattern& x) {
  return is_op<opr::Reduce>()(x).where([](SymbolVar mean) {
    const auto& param = mean.owner().cast_final_safe<opr::Reduce>().param();
    const Shape& shape = mean.type().shape;
    return param.mode == opr::Reduce::Mode::Mean && param.keep_dims && param.axes.size() == 1 &&
           (param.axes[0] == -1 || (shape.has_rank() && param.axes[0] == shape.rank() - 1));
  });
}

Rule normalization_rule() {
  const Pattern x = wildcard();
  const Pattern epsilon = is_number();
  const Pattern centred = x - row_mean(x);
  const Pattern y = centred | x;
  // A float32 exponent has a 16-bit base converted, and the power converted back.
  const Pattern wide = is_op<opr::Cast>()(y).has_dtype(DType::Float32);
  const Pattern wide_square = is_op<opr::Cast>()(is_op(Mode::Pow)(wide, 2));
  const Pattern variance = row_mean(is_op(Mode::Pow)(y, 2) | (y * y) | wide_square) + epsilon;
  const Pattern deviation = is_op(Mode::Sqrt)(variance) | is_op(Mode::Pow)(variance, 0.5);
  const Pattern inverse = is_op(Mode::Reciprocal)(deviation) | (Pattern(1) / deviation) |
                          is_op(Mode::Pow)(variance, -0.5);
  const auto replace = [=](Rewrite& found) {
    // Epsilon is a float, which would not do for float64. In float16, the squares of values above
    // 256 would overflow between the nodes, and the one node computes in float32.
    const DType dtype = found.root().dtype();
    if (dtype != DType::Float32 && !is_half(dtype)) return SymbolVar();
    if (found.root().type().shape != found[x].type().shape) {
      return found.decline("a constant may change the shape");
    }
    return opr::LayerNorm::make(found[x], {}, {},
                                {number(found[epsilon]), static_cast<bool>(found[centred])});
  };
  return {"layer_norm", (y / deviation) | (y * inverse), replace, true};
}

// The scale, and then the bias.
Rule affine_rule() {
  const Pattern x = wildcard();
  const Pattern scale = wildcard();
  const Pattern operand = wildcard();
  const Pattern bare = is_op<opr::LayerNorm>()(x);
  const Pattern scaled = is_op<opr::LayerNorm>()(x, scale);
  const auto replace = [=](Rewrite& found) {
    const Shape& shape = found[operand].type().shape;
    const Dim length = row_length(found[x]);
    if (!shape.is_known() || row_length(found[operand]) != length ||
        shape.nr_elements() != length || shape.rank() > found[x].type().shape.rank()) {
      return found.decline("the operand of shape ", shape, " is not sure to be one row");
    }
    const SymbolVar row = reshaped(found[operand], {length.value()});
    return found[bare] ? opr::LayerNorm::make(found[x], row, {}, found.param<opr::LayerNorm>(bare))
                       : opr::LayerNorm::make(found[x], found[scale], row,
                                              found.param<opr::LayerNorm>(scaled));
  };
  return {"fuse_layer_norm_affine", (bare * operand) | (scaled + operand), replace, true};
}

void recognize_layer_norms(Network& network, const CompileOptions& options) {
  rewrite(network, {normalization_rule(), affine_rule()}, RewriteOptions::in_pass(options));
}

void fuse_layer_norm_sums(Network& network, const CompileOptions& options) {
  const Pattern a = wildcard();
  const Pattern b = wildcard();
  const Pattern scale = wildcard();
  const Pattern bias = wildcard();
  const Pattern norm = is_op<opr::LayerNorm>();
  const Pattern sum = a + b;
  const auto replace = [=](Rewrite& found) {
    if (found.root().dtype() != DType::Float32) return SymbolVar();
    if (row_length(found[a]) != row_length(found[b])) {
      return found.decline("the terms are not sure to have rows of one length");
    }
    return opr::AddLayerNorm::make(found[a], found[b], found[scale], found[bias],
                                   found.root().owner().cast_final_safe<opr::LayerNorm>().param());
  };
  const Rule rule{"fuse_layer_norm_sum", norm(sum, scale, bias) | norm(sum, scale) | norm(sum),
                  replace, true};
  rewrite(network, rule, RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"recognize_layer_norms",
                     "Makes one node of a layer or RMS normalization that is written out.", 2,
                     Pass::fusion + 2, recognize_layer_norms});

// It takes the sums that no epilogue could.
GRAFT_REGISTER_PASS({"fuse_layer_norm_sums", "Lets a layer normalization add a residual.", 2,
                     Pass::layout + 40, fuse_layer_norm_sums});

}  // namespace graft::gopt
