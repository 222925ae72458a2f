#include "graft/gopt/product.h"

#include "graft/gopt/constants.h"
#include "graft/opr/fused_products.h"

namespace graft::gopt {

Pattern Product::pattern() {
  const Pattern any = is_op<opr::Convolution>() | is_op<opr::ConvBias>() | is_op<opr::MatrixMul>() |
                      is_op<opr::MatrixMulBias>();
  return any.where([](SymbolVar var) { return is_floating(var.dtype()); });
}

Product::Product(SymbolVar result)
    : original(result), x(result.owner().input(0)), weights(result.owner().input(1)) {
  const OperatorNode& node = result.owner();
  if (const auto* conv = node.try_cast_final<opr::Convolution>()) {
    param = conv->param();
  } else if (const auto* conv_bias = node.try_cast_final<opr::ConvBias>()) {
    param = conv_bias->param().conv;
    epilogue = conv_bias->param().epilogue;
  } else if (const auto* plain = node.try_cast_final<opr::MatrixMul>()) {
    param = plain->param();
  } else {
    const auto& fused = node.cast_final_safe<opr::MatrixMulBias>().param();
    param = opr::MatrixMulParam{fused.transpose_a, fused.transpose_b};
    epilogue = fused.epilogue;
  }
  if (epilogue.has_bias) bias = node.input(dnn::Epilogue::bias_input());
  if (epilogue.has_residual) residual = node.input(epilogue.residual_input());
}

SymbolVar Product::build() const {
  const ComputingGraph::Origin origin(original.graph(), original.owner());
  const bool is_bare = !bias && !residual && epilogue.activation == dnn::Activation::Identity;
  if (const auto* conv = std::get_if<0>(&param)) {
    return is_bare ? opr::Convolution::make(x, weights, *conv)
                   : opr::ConvBias::make(x, weights, bias, residual, {*conv, epilogue});
  }
  const opr::MatrixMulParam& flags = std::get<1>(param);
  return is_bare ? opr::MatrixMul::make(x, weights, flags)
                 : opr::MatrixMulBias::make(x, weights, bias, residual,
                                            {flags.transpose_a, flags.transpose_b, epilogue});
}

int Product::channel_axis() const {
  const auto* conv = std::get_if<0>(&param);
  return conv && conv->format == dnn::Format::NCHW ? 1 - original.type().shape.rank() : -1;
}

Dim Product::channels() const {
  const Shape& shape = original.type().shape;
  if (shape.has_rank()) return shape[shape.rank() + channel_axis()];
  const auto* flags = std::get_if<1>(&param);
  const Shape& b = weights.type().shape;
  return flags && b.has_rank() ? b[b.rank() - (flags->transpose_b ? 2 : 1)] : Dim();
}

bool Product::is_per_channel(SymbolVar operand) const {
  const Shape& shape = operand.type().shape;
  const Shape& result = original.type().shape;
  const Dim count = channels();
  // A matrix product has at least two axes, even where their number is not known.
  if (!count.is_known() || !shape.is_known()) return false;
  if (shape.rank() > (result.has_rank() ? result.rank() : 2)) return false;
  for (int i = 0; i < shape.rank(); ++i) {
    if (shape[i] != 1 && (i - shape.rank() != channel_axis() || shape[i] != count)) return false;
  }
  return true;
}

SymbolVar Product::channel_values(SymbolVar operand) const {
  const TensorShape all{channels().value()};
  const TensorShape given{operand.type().shape.nr_elements().value()};
  const SymbolVar values = reshaped(operand, given);
  return given == all ? values : folded(values.broadcast(all));
}

}  // namespace graft::gopt
