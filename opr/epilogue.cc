#include "graft/opr/epilogue.h"

#include "graft/dnn/elemwise_table.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/channels.h"

namespace graft::opr {

SymbolVarArray epilogue_inputs(SymbolVar a, SymbolVar b, SymbolVar bias, SymbolVar residual,
                               dnn::Epilogue& epilogue) {
  epilogue.has_bias = static_cast<bool>(bias);
  epilogue.has_residual = static_cast<bool>(residual);
  SymbolVarArray inputs = {a, b};
  if (bias) inputs.push_back(bias);
  if (residual) inputs.push_back(residual);
  return inputs;
}

Shape infer_epilogue(const dnn::Epilogue& epilogue, const Inference& inputs, const Shape& product,
                     dnn::Format format) {
  GRAFT_CHECK(inputs.nr_inputs() == epilogue.nr_inputs(), "expected ", epilogue.nr_inputs(),
              " inputs, got ", inputs.nr_inputs());
  GRAFT_CHECK(epilogue.activation == dnn::Activation::Identity || is_floating(inputs.dtype(0)),
              "an activation needs floating-point inputs, got ", inputs.dtype(0));
  if (epilogue.has_bias) {
    const Shape bias = inputs.shape(dnn::Epilogue::bias_input()).with_rank(1, "the bias");
    const Dim channels =
        product.has_rank() ? product[dnn::channel_axis(format, product.rank())] : Dim();
    GRAFT_CHECK(!differ(bias[0], channels), "expected a bias of shape [", channels, "], got ",
                bias);
  }
  if (!epilogue.has_residual) return product;
  const Shape& residual = inputs.shape(epilogue.residual_input());
  GRAFT_CHECK(!differ(residual, product), "expected a residual of shape ", product, ", got ",
              residual);
  return merge(product, residual);
}

SymbolVar apply_epilogue(const dnn::Epilogue& epilogue, const SymbolVarArray& inputs,
                         SymbolVar product, dnn::Format format) {
  SymbolVar y = product;
  if (epilogue.has_bias) y = y + along_channels(inputs[dnn::Epilogue::bias_input()], y, format);
  if (epilogue.has_residual) y = y + inputs[epilogue.residual_input()];
  if (epilogue.activation == dnn::Activation::Identity) return y;
  return Elemwise::make({y}, {dnn::mode_of(epilogue.activation), epilogue.alpha, epilogue.beta});
}

}  // namespace graft::opr
