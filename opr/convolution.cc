#include "graft/opr/convolution.h"

#include "graft/dnn/adjoints.h"
#include "graft/graph/registry.h"
#include "graft/opr/convolution_shape.h"
#include "graft/opr/epilogue.h"
#include "graft/opr/fused_products.h"

namespace graft::opr {
namespace {

using ConvParam = dnn::Convolution::Param;

// The rank of the node's images if they can move to NHWC, or else 0.
int rank_to_move(const ChannelsLast& layout, const ConvParam& param) {
  const Shape& shape = layout.node().output().type().shape;
  return param.format == dnn::Format::NCHW && shape.has_rank() ? shape.rank() : 0;
}

ConvParam in_nhwc(ConvParam param) {
  param.format = dnn::Format::NHWC;
  return param;
}

void check_output_grad(const ConvParam& param, const Shape& x, const Shape& filter,
                       const Shape& output_grad) {
  const Shape y = convolution_output_shape(param, x, filter);
  GRAFT_CHECK(!differ(y, output_grad), "expected an output gradient of shape ", y,
              " for the input ", x, " and the filter ", filter, ", got ", output_grad);
}

// From the filter and the image, or that of the last input if that `gives_shape`.
Shape transposed_shape(const ConvParam& param, const Inference& inputs, bool gives_shape) {
  const Shape& filter = inputs.shape(0);
  Shape x = convolution_input_shape(param, inputs.shape(1), filter);
  if (gives_shape) {
    const Shape& like = inputs.shape(inputs.nr_inputs() - 1);
    x = x.has_rank() ? like.with_rank(x.rank(), "the result") : like;
  }
  check_output_grad(param, x, filter, inputs.shape(1));
  return x;
}

// Of the first two inputs, one is the `image` and the other the filter.
template <class Op>
void move_with_epilogue(ChannelsLast& layout, const dnn::ConvBias::Param& param, size_t image) {
  const int rank = rank_to_move(layout, param.conv);
  if (rank == 0) return;
  const dnn::Epilogue& epilogue = param.epilogue;
  const auto input = [&](size_t i) { return i == image ? layout.image(i, rank) : layout.input(i); };
  layout.replace(
      Op::make(input(0), input(1),
               epilogue.has_bias ? layout.input(dnn::Epilogue::bias_input()) : SymbolVar(),
               epilogue.has_residual ? layout.image(epilogue.residual_input(), rank) : SymbolVar(),
               {in_nhwc(param.conv), epilogue}));
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Convolution);

SymbolVar Convolution::make(SymbolVar x, SymbolVar filter, const Param& param,
                            const OperatorNodeConfig& config) {
  return insert({x, filter}, param, config).output();
}

std::vector<TensorType> Convolution::infer(const Inference& inputs) const {
  return {{inputs.common_float_dtype(),
           convolution_output_shape(param(), inputs.shape(0), inputs.shape(1))}};
}

Implementation Convolution::bind(const Binder& binder) const {
  return binder.kernel<dnn::ConvBias>({param()});
}

std::optional<SymbolVar> Convolution::grad(const GradQuery& query) const {
  const SymbolVar x = query.input(0);
  const SymbolVar filter = query.input(1);
  return query.wrt == 0 ? ConvolutionBackwardData::make(filter, query.output_grad(), x, param())
                        : ConvolutionBackwardFilter::make(x, query.output_grad(), filter, param());
}

void Convolution::channels_last(ChannelsLast& layout) const {
  if (const int rank = rank_to_move(layout, param())) {
    layout.replace(make(layout.image(0, rank), layout.input(1), in_nhwc(param())));
  }
}

GRAFT_REGISTER_OPERATOR(ConvBias);

SymbolVar ConvBias::make(SymbolVar x, SymbolVar filter, SymbolVar bias, SymbolVar residual,
                         Param param, const OperatorNodeConfig& config) {
  const SymbolVarArray inputs = epilogue_inputs(x, filter, bias, residual, param.epilogue);
  return insert(inputs, param, config).output();
}

std::vector<TensorType> ConvBias::infer(const Inference& inputs) const {
  const Shape product = convolution_output_shape(param().conv, inputs.shape(0), inputs.shape(1));
  return {{inputs.common_float_dtype(),
           infer_epilogue(param().epilogue, inputs, product, param().conv.format)}};
}

Implementation ConvBias::bind(const Binder& binder) const {
  return binder.kernel<dnn::ConvBias>(param());
}

SymbolVarArray ConvBias::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar product = Convolution::make(inputs[0], inputs[1], param().conv);
  return {apply_epilogue(param().epilogue, inputs, product, param().conv.format)};
}

void ConvBias::channels_last(ChannelsLast& layout) const {
  move_with_epilogue<ConvBias>(layout, param(), 0);
}

GRAFT_REGISTER_OPERATOR(ConvolutionBackwardData);

SymbolVar ConvolutionBackwardData::make(SymbolVar filter, SymbolVar output_grad, SymbolVar like,
                                        const Param& param, const OperatorNodeConfig& config) {
  SymbolVarArray inputs = {filter, output_grad};
  if (like) inputs.push_back(like);
  return insert(inputs, param, config).output();
}

std::vector<TensorType> ConvolutionBackwardData::infer(const Inference& inputs) const {
  const Shape x = transposed_shape(param(), inputs, inputs.nr_inputs() > 2);
  return {{inputs.common_float_dtype(0, 2), x}};
}

Implementation ConvolutionBackwardData::bind(const Binder& binder) const {
  return binder.kernel<dnn::ConvolutionBackwardData>(param());
}

std::optional<SymbolVar> ConvolutionBackwardData::grad(const GradQuery& query) const {
  const SymbolVar filter = query.input(0);
  return query.wrt == 0
             ? ConvolutionBackwardFilter::make(query.output_grad(), query.input(1), filter, param())
             : Convolution::make(query.output_grad(), filter, param());
}

void ConvolutionBackwardData::channels_last(ChannelsLast& layout) const {
  if (const int rank = rank_to_move(layout, param())) {
    const SymbolVar like = layout.node().inputs().size() > 2 ? layout.image(2, rank) : SymbolVar();
    layout.replace(make(layout.input(0), layout.image(1, rank), like, in_nhwc(param())));
  }
}

GRAFT_REGISTER_OPERATOR(TransposedConvBias);

SymbolVar TransposedConvBias::make(SymbolVar filter, SymbolVar x, SymbolVar bias,
                                   SymbolVar residual, Param param,
                                   const OperatorNodeConfig& config) {
  const SymbolVarArray inputs = epilogue_inputs(filter, x, bias, residual, param.epilogue);
  return insert(inputs, param, config).output();
}

std::vector<TensorType> TransposedConvBias::infer(const Inference& inputs) const {
  const auto& [conv, epilogue] = param();
  const Shape product =
      transposed_shape(conv, inputs, epilogue.has_residual && inputs.nr_inputs() > 2);
  return {{inputs.common_float_dtype(), infer_epilogue(epilogue, inputs, product, conv.format)}};
}

Implementation TransposedConvBias::bind(const Binder& binder) const {
  return binder.kernel<dnn::TransposedConvBias>(param());
}

SymbolVarArray TransposedConvBias::decompose(const SymbolVarArray& inputs) const {
  const auto& [conv, epilogue] = param();
  const SymbolVar like = epilogue.has_residual ? inputs.back() : SymbolVar();
  const SymbolVar product = ConvolutionBackwardData::make(inputs[0], inputs[1], like, conv);
  return {apply_epilogue(epilogue, inputs, product, conv.format)};
}

void TransposedConvBias::channels_last(ChannelsLast& layout) const {
  move_with_epilogue<TransposedConvBias>(layout, param(), 1);
}

GRAFT_REGISTER_OPERATOR(ConvolutionBackwardFilter);

SymbolVar ConvolutionBackwardFilter::make(SymbolVar x, SymbolVar output_grad, SymbolVar like,
                                          const Param& param, const OperatorNodeConfig& config) {
  return insert({x, output_grad, like}, param, config).output();
}

std::vector<TensorType> ConvolutionBackwardFilter::infer(const Inference& inputs) const {
  check_output_grad(param(), inputs.shape(0), inputs.shape(2), inputs.shape(1));
  return {{inputs.common_float_dtype(0, 2), inputs.shape(2)}};
}

Implementation ConvolutionBackwardFilter::bind(const Binder& binder) const {
  return binder.kernel<dnn::ConvolutionBackwardFilter>(param());
}

std::optional<SymbolVar> ConvolutionBackwardFilter::grad(const GradQuery& query) const {
  const SymbolVar x = query.input(0);
  return query.wrt == 0
             ? ConvolutionBackwardData::make(query.output_grad(), query.input(1), x, param())
             : Convolution::make(x, query.output_grad(), param());
}

void ConvolutionBackwardFilter::channels_last(ChannelsLast& layout) const {
  if (const int rank = rank_to_move(layout, param())) {
    layout.replace(
        {make(layout.image(0, rank), layout.image(1, rank), layout.input(2), in_nhwc(param()))}, 0);
  }
}

}  // namespace graft::opr
