// Fusing what follows a transposed convolution into it.
#include "graft/dnn/elemwise_table.h"
#include "graft/gopt/constants.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/convolution.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/pattern.h"

namespace graft::gopt {
namespace {

// A node of either transposed operator, taken apart.
struct Transposed {
  // Those that have fast kernels with an epilogue.
  static Pattern pattern() {
    const auto suits = [](const dnn::Convolution::Param& param) {
      return param.groups == 1 ||
             std::ranges::all_of(param.strides, [](int64_t stride) { return stride == 1; });
    };
    return (is_op<opr::ConvolutionBackwardData>(suits) | is_op<opr::TransposedConvBias>())
        .where([](SymbolVar y) {
          const Shape& shape = y.type().shape;
          return y.dtype() == DType::Float32 && shape.has_rank() && shape.rank() <= 4;
        });
  }

  explicit Transposed(SymbolVar result) : node(result.owner()) {
    if (const auto* bare = node.try_cast_final<opr::ConvolutionBackwardData>()) {
      param.conv = bare->param();
      has_given_shape = node.inputs().size() > 2;
      return;
    }
    param = node.cast_final_safe<opr::TransposedConvBias>().param();
    if (param.epilogue.has_bias) bias = node.input(dnn::Epilogue::bias_input());
    if (param.epilogue.has_residual) residual = node.input(param.epilogue.residual_input());
  }

  // True if `operand` has one value for each channel, or just one where that is the only channel.
  bool is_bias(SymbolVar operand) const {
    const Shape& shape = operand.type().shape;
    const Shape& result = node.output().type().shape;
    const int axis = dnn::channel_axis(param.conv.format, result.rank());
    if (!shape.is_known() || shape.rank() > result.rank()) return false;
    const int own_axis = axis - (result.rank() - shape.rank());
    return shape.nr_elements() == result[axis] &&
           (result[axis] == 1 || (own_axis >= 0 && shape[own_axis] == result[axis]));
  }

  SymbolVar build(Rewrite& found) const {
    if (has_given_shape && !residual) return found.decline("only a residual can give the shape");
    const ComputingGraph::Origin origin(node.output().graph(), node);
    return opr::TransposedConvBias::make(node.input(0), node.input(1), bias, residual, param);
  }

  const OperatorNode& node;
  dnn::ConvBias::Param param;
  SymbolVar bias;
  SymbolVar residual;
  bool has_given_shape = false;
};

Rule transposed_addend_rule() {
  const Pattern product = Transposed::pattern();
  const Pattern addend = wildcard();
  const auto replace = [=](Rewrite& found) {
    Transposed fused(found[product]);
    const SymbolVar other = found[addend];
    const Shape& shape = other.type().shape;
    if (fused.param.epilogue.activation != dnn::Activation::Identity || other == found[product]) {
      return found.decline("the sum comes after the activation, or doubles the result");
    }
    if (!fused.bias && fused.is_bias(other)) {
      fused.bias = reshaped(other, TensorShape{shape.nr_elements().value()});
    } else if (!fused.residual && shape == found[product].type().shape) {
      fused.residual = other;
    } else {
      return found.decline("the addend of shape ", shape, " is not a first bias or residual");
    }
    return fused.build(found);
  };
  return {"fuse_transposed_addend", product + addend, replace, true};
}

Rule transposed_activation_rule() {
  const Pattern product = Transposed::pattern();
  const Pattern activation = is_op<opr::Elemwise>(
      [](const auto& param) { return dnn::as_activation(param.mode).has_value(); })(product);
  const auto replace = [=](Rewrite& found) {
    Transposed fused(found[product]);
    dnn::Epilogue& epilogue = fused.param.epilogue;
    if (epilogue.activation != dnn::Activation::Identity) {
      return found.decline("the convolution has an activation already");
    }
    const auto [mode, alpha, beta] = found.param<opr::Elemwise>(activation);
    epilogue = {.activation = dnn::as_activation(mode).value_or(epilogue.activation),
                .alpha = alpha,
                .beta = beta};
    return fused.build(found);
  };
  return {"fuse_transposed_activation", activation, replace, true};
}

void fuse_transposed_epilogues(Network& network, const CompileOptions& options) {
  rewrite(network, {transposed_addend_rule(), transposed_activation_rule()},
          RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"fuse_transposed_epilogues",
                     "Fuses a bias, a residual and an activation into a transposed convolution.", 2,
                     Pass::fusion + 31, fuse_transposed_epilogues});

}  // namespace graft::gopt
