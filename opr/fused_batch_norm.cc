#include "graft/opr/fused_batch_norm.h"

#include "graft/graph/facts.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/gradient_shape.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"

namespace graft::opr {
namespace {

using Mode = Elemwise::Mode;

// Checks that the inputs (image, last) are vectors for the channels of that image. Gives the types
// of the image and of such a vector.
std::pair<TensorType, TensorType> image_and_vector(const Inference& inputs, size_t image,
                                                   size_t last, const BatchNorm::Param& param) {
  inputs.common_float_dtype();
  TensorType vector = inputs.type(image + 1);
  for (size_t i = image + 1; i < last; ++i) {
    vector = infer_types(BatchNormTraining({param.format, param.epsilon}),
                         {inputs.type(image), inputs.type(i), vector, vector, vector})[1];
  }
  return {inputs.type(image), vector};
}

TensorType pooled_type(const TensorType& x, const Pooling::Param& param) {
  return infer_types(MaxPoolingGather(param), {x, x})[0];
}

SymbolVar times_sign(SymbolVar x, SymbolVar scale, dnn::Format format) {
  return x * along_channels(Elemwise::make({scale}, Mode::Sign), x, format);
}

}  // namespace

GRAFT_REGISTER_TRANSIENT_OPERATOR(BatchStatistics);

std::vector<TensorType> BatchStatistics::infer(const Inference& inputs) const {
  const TensorType vector = image_and_vector(inputs, 0, 3, {param().format}).second;
  return {vector, vector, vector, vector};
}

SymbolVarArray BatchStatistics::decompose(const SymbolVarArray& in) const {
  // No statistic depends on the scale or the bias.
  const auto all = BatchNormTraining::make(in[0], in[1], in[1], in[1], in[2], param());
  return {all.running_mean, all.running_variance, all.batch_mean, all.batch_variance};
}

GRAFT_REGISTER_TRANSIENT_OPERATOR(BatchNormClip);

std::vector<TensorType> BatchNormClip::infer(const Inference& inputs) const {
  TensorType y = image_and_vector(inputs, 0, 5, param().norm).first;
  if (inputs.nr_inputs() > 5) y.shape = merge(y.shape, inputs.shape(5));
  return {y};
}

SymbolVarArray BatchNormClip::decompose(const SymbolVarArray& in) const {
  SymbolVar y = BatchNorm::make(in[0], in[1], in[2], in[3], in[4], param().norm);
  if (in.size() > 5) y = y + in[5];
  return {Elemwise::make({y}, {Mode::Clip, param().low, param().high})};
}

GRAFT_REGISTER_TRANSIENT_OPERATOR(BatchNormClipBackward);

std::vector<TensorType> BatchNormClipBackward::infer(const Inference& inputs) const {
  check_gradient_shape(inputs.shape(1), inputs.shape(0));
  const auto [x, vector] = image_and_vector(inputs, 1, 6, param().forward.norm);
  return {x, vector, vector};
}

SymbolVarArray BatchNormClipBackward::decompose(const SymbolVarArray& in) const {
  const auto& [norm, low, high] = param().forward;
  const SymbolVar y = BatchNorm::make(in[1], in[2], in[3], in[4], in[5], norm);
  const SymbolVar zero = y.make_scalar(0);
  return BatchNormBackward::make(where(y > low, where(y < high, in[0], zero), zero), in[1], in[2],
                                 in[4], in[5],
                                 {norm.format, norm.epsilon, param().batch_statistics});
}

GRAFT_REGISTER_TRANSIENT_OPERATOR(SignedMaxPooling);

std::vector<TensorType> SignedMaxPooling::infer(const Inference& inputs) const {
  return {pooled_type(image_and_vector(inputs, 0, 2, {param().format}).first, param())};
}

SymbolVarArray SignedMaxPooling::decompose(const SymbolVarArray& in) const {
  return {MaxPoolingGather::make(in[0], times_sign(in[0], in[1], param().format), param())};
}

GRAFT_REGISTER_TRANSIENT_OPERATOR(PooledBatchNormBackward);

std::vector<TensorType> PooledBatchNormBackward::infer(const Inference& inputs) const {
  const auto& [pooling, epsilon] = param();
  const TensorType x = image_and_vector(inputs, 1, 7, {pooling.format, epsilon}).first;
  check_gradient_shape(pooled_type(x, pooling).shape, inputs.shape(0));
  return {x};
}

SymbolVarArray PooledBatchNormBackward::decompose(const SymbolVarArray& in) const {
  const dnn::Format format = param().pooling.format;
  const SymbolVar x = in[1];
  const SymbolVar scale = in[2];
  const SymbolVar share = nr_elements(scale, DType::Float64) / nr_elements(x, DType::Float64);
  const SymbolVar factor = scale / sqrt(in[4] + param().epsilon) * Cast::make(share, x.dtype());
  return {
      PoolingBackward::make(in[0], times_sign(x, scale, format), param().pooling) -
      BatchNorm::make(x, in[5] * factor, in[6] * factor, in[3], in[4], {format, param().epsilon})};
}

}  // namespace graft::opr
