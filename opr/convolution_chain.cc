#include "graft/opr/convolution_chain.h"

#include "graft/graph/facts.h"
#include "graft/graph/inference.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/convolution.h"
#include "graft/opr/pooling.h"
#include "graft/opr/transpose.h"

namespace graft::opr {
namespace {

using LayerChain = dnn::ConvolutionChain;

// The shape after each kind of layer, whose operands follow the image in `inputs`.
Shape shape_after(const ConvBias::Param& layer, const Inference& inputs) {
  GRAFT_CHECK(layer.conv.format == dnn::Format::NHWC, "expected NHWC convolutions");
  const ConvBias op(layer);
  return static_cast<const Operator&>(op).infer(inputs)[0].shape;
}

Shape shape_after(const Pooling::Param& layer, const Inference& inputs) {
  GRAFT_CHECK(layer.format == dnn::Format::NHWC, "expected NHWC poolings");
  const Pooling op(layer);
  return static_cast<const Operator&>(op).infer(inputs)[0].shape;
}

Shape shape_after(const LayerChain::Gate& /*layer*/, const Inference& inputs) {
  const Shape& x = inputs.shape(0);
  const Shape wanted{x[0], 1, 1, x[3]};
  GRAFT_CHECK(!differ(inputs.shape(1), wanted), "expected a gate of shape ", wanted, ", got ",
              inputs.shape(1));
  return x;
}

SymbolVar apply(const ConvBias::Param& layer, SymbolVar x, std::span<const SymbolVar> operands) {
  return ConvBias::make(x, operands[0], layer.epilogue.has_bias ? operands[1] : SymbolVar(),
                        layer.epilogue.has_residual ? operands.back() : SymbolVar(), layer);
}

SymbolVar apply(const Pooling::Param& layer, SymbolVar x, std::span<const SymbolVar> /*operands*/) {
  return Pooling::make(x, layer);
}

SymbolVar apply(const LayerChain::Gate& layer, SymbolVar x, std::span<const SymbolVar> operands) {
  return layer.adds_input ? x * operands[0] + x : x * operands[0];
}

}  // namespace

GRAFT_REGISTER_TRANSIENT_OPERATOR(ConvolutionChain);

SymbolVar ConvolutionChain::make(const SymbolVarArray& inputs, const Param& param,
                                 const OperatorNodeConfig& config) {
  return insert(inputs, param, config).output();
}

std::vector<TensorType> ConvolutionChain::infer(const Inference& inputs) const {
  const std::vector<LayerChain::Layer>& layers = param().layers;
  GRAFT_CHECK(!layers.empty() && layers.size() <= LayerChain::most_layers, "expected 1 to ",
              LayerChain::most_layers, " layers");
  size_t count = 1;
  for (const LayerChain::Layer& layer : layers) count += LayerChain::nr_operands(layer);
  GRAFT_CHECK(inputs.nr_inputs() == count, "expected ", count, " inputs, got ", inputs.nr_inputs());
  const DType dtype = inputs.common_float_dtype();
  Shape shape = inputs.shape(0).with_rank(4, "the image");
  if (param().format == dnn::Format::NCHW) shape = Shape{shape[0], shape[2], shape[3], shape[1]};
  size_t input = 1;
  for (const LayerChain::Layer& layer : layers) {
    std::vector<Facts> facts(1 + LayerChain::nr_operands(layer));
    facts[0].type = {dtype, shape};
    for (size_t i = 1; i < facts.size(); ++i) facts[i].type = inputs.type(input++);
    const std::vector<const Facts*> own = pointers_to(facts);
    shape = std::visit([&](const auto& kind) { return shape_after(kind, Inference(own)); }, layer);
  }
  return {{dtype, shape}};
}

Implementation ConvolutionChain::bind(const Binder& binder) const {
  return binder.kernel<LayerChain>(param());
}

SymbolVarArray ConvolutionChain::decompose(const SymbolVarArray& inputs) const {
  SymbolVar x = inputs[0];
  if (param().format == dnn::Format::NCHW) x = Transpose::make(x, {0, 2, 3, 1});
  std::span rest = std::span(inputs).subspan(1);
  for (const LayerChain::Layer& layer : param().layers) {
    const size_t count = LayerChain::nr_operands(layer);
    x = std::visit([&](const auto& kind) { return opr::apply(kind, x, rest.first(count)); }, layer);
    rest = rest.subspan(count);
  }
  return {x};
}

}  // namespace graft::opr
