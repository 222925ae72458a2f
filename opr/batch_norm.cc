#include "graft/opr/batch_norm.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/gradient_shape.h"
#include "graft/opr/reduce.h"

namespace graft::opr {
namespace {

using dnn::Format;

// Checks input `image` and the vectors that follow it. Gives its type and `nr_vectors` of theirs.
template <class Param>
std::vector<TensorType> infer_outputs(const Param& param, const Inference& inputs, size_t image,
                                      size_t nr_vectors) {
  const DType dtype = inputs.common_float_dtype();
  const Shape& x = inputs.shape(image);
  GRAFT_CHECK(param.epsilon >= 0, "expected an epsilon of at least 0, got ", param.epsilon);
  GRAFT_CHECK(!x.has_rank() || x.rank() >= 2, "expected an input of rank 2 or more, got ", x);
  Shape vector = {x.has_rank() ? x[dnn::channel_axis(param.format, x.rank())] : Dim()};
  for (size_t i = image + 1; i < inputs.nr_inputs(); ++i) {
    GRAFT_CHECK(!differ(vector, inputs.shape(i)), "expected input ", i, " to have the shape ",
                vector, ", for the channels of the ", param.format, " tensor ", x, ", got ",
                inputs.shape(i));
    vector = merge(vector, inputs.shape(i));
  }
  std::vector<TensorType> outputs(1 + nr_vectors, {dtype, vector});
  outputs[0].shape = x;
  return outputs;
}

// Moves a node whose first `nr_images` inputs and first output are images.
template <class Op>
void move_images(ChannelsLast& layout, typename Op::Param param, size_t nr_images) {
  const bool joins = layout.is_converted(0) || layout.is_converted(nr_images - 1);
  if (!joins || param.format != Format::NCHW) return;
  const OperatorNode& node = layout.node();
  for (size_t i = 0; i < nr_images; ++i) {
    if (!node.input(i).type().shape.has_rank()) return;
  }
  param.format = Format::NHWC;
  SymbolVarArray inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    inputs.push_back(i < nr_images ? layout.image(i, node.input(i).type().shape.rank())
                                   : layout.input(i));
  }
  layout.replace(insert_node(std::make_shared<Op>(param), inputs).outputs(), 1);
}

// The number of elements in each channel of `x`. It is float64, since float16 cannot count far.
SymbolVar nr_samples(SymbolVar x, SymbolVar vector) {
  return nr_elements(x, DType::Float64) / max(nr_elements(vector, DType::Float64), 1);
}

SymbolVar times(SymbolVar x, SymbolVar factor) { return x * Cast::make(factor, x.dtype()); }

// Null is zero.
SymbolVar plus(SymbolVar a, SymbolVar b) { return a && b ? a + b : (a ? a : b); }

// The part of the gradient for x that comes from the four outputs that are statistics, or null.
SymbolVar grad_from_statistics(const BatchNormTraining::Param& param, const GradQuery& query) {
  const SymbolVar x = query.input(0);
  const auto samples = [&] { return nr_samples(x, query.input(1)); };
  const auto spread = [&](SymbolVar vector) { return along_channels(vector, x, param.format); };
  const double share = 1.0 - param.momentum;
  SymbolVar of_mean = query.output_grad(3);
  SymbolVar of_variance = query.output_grad(4);
  if (const SymbolVar g = query.output_grad(1)) of_mean = plus(of_mean, g * share);
  if (const SymbolVar g = query.output_grad(2)) {
    of_variance =
        plus(of_variance,
             param.unbiased ? times(g, samples() / max(samples() - 1, 1) * share) : g * share);
  }
  SymbolVar total;
  if (of_mean) total = broadcast_like(spread(times(of_mean, 1 / samples())), x);
  if (!of_variance) return total;
  return plus(total, (x - spread(query.output(3))) * spread(times(of_variance, 2 / samples())));
}

}  // namespace

GRAFT_REGISTER_OPERATOR(BatchNorm);

SymbolVar BatchNorm::make(SymbolVar x, SymbolVar scale, SymbolVar bias, SymbolVar mean,
                          SymbolVar variance, const Param& param,
                          const OperatorNodeConfig& config) {
  return insert({x, scale, bias, mean, variance}, param, config).output();
}

std::vector<TensorType> BatchNorm::infer(const Inference& inputs) const {
  return infer_outputs(param(), inputs, 0, 0);
}

Implementation BatchNorm::bind(const Binder& binder) const {
  return binder.kernel<dnn::BatchNorm>(param());
}

std::optional<SymbolVar> BatchNorm::grad(const GradQuery& query) const {
  const SymbolVar scale = query.input(1);
  const SymbolVar variance = query.input(4);
  const SymbolVarArray grads =
      BatchNormBackward::make(query.output_grad(), query.input(0), scale, query.input(3), variance,
                              {param().format, param().epsilon, false});
  if (query.wrt < 3) return grads[query.wrt];
  const SymbolVar padded = variance + param().epsilon;
  return query.wrt == 3 ? -grads[2] * scale / sqrt(padded) : grads[1] * scale / (padded * -2);
}

void BatchNorm::channels_last(ChannelsLast& layout) const {
  move_images<BatchNorm>(layout, param(), 1);
}

GRAFT_REGISTER_OPERATOR(BatchNormTraining);

BatchNormTraining::Outputs BatchNormTraining::make(SymbolVar x, SymbolVar scale, SymbolVar bias,
                                                   SymbolVar running_mean,
                                                   SymbolVar running_variance, const Param& param,
                                                   const OperatorNodeConfig& config) {
  const SymbolVarArray all =
      insert({x, scale, bias, running_mean, running_variance}, param, config).outputs();
  return {all[0], all[1], all[2], all[3], all[4]};
}

std::vector<TensorType> BatchNormTraining::infer(const Inference& inputs) const {
  return infer_outputs(param(), inputs, 0, 4);
}

Implementation BatchNormTraining::bind(const Binder& binder) const {
  return binder.kernel<dnn::BatchNormTraining>(param());
}

std::optional<SymbolVar> BatchNormTraining::grad(const GradQuery& query) const {
  if (query.wrt >= 3) {
    const SymbolVar of_new = query.output_grad(query.wrt - 2);
    return of_new ? of_new * param().momentum : SymbolVar();
  }
  SymbolVar from_y;
  if (const SymbolVar g = query.output_grad()) {
    from_y = BatchNormBackward::make(g, query.input(0), query.input(1), query.output(3),
                                     query.output(4), {param().format, param().epsilon})[query.wrt];
  }
  return query.wrt == 0 ? plus(from_y, grad_from_statistics(param(), query)) : from_y;
}

void BatchNormTraining::channels_last(ChannelsLast& layout) const {
  move_images<BatchNormTraining>(layout, param(), 1);
}

GRAFT_REGISTER_OPERATOR(BatchNormBackward);

SymbolVarArray BatchNormBackward::make(SymbolVar grad, SymbolVar x, SymbolVar scale, SymbolVar mean,
                                       SymbolVar variance, const Param& param,
                                       const OperatorNodeConfig& config) {
  return insert({grad, x, scale, mean, variance}, param, config).outputs();
}

std::vector<TensorType> BatchNormBackward::infer(const Inference& inputs) const {
  check_gradient_shape(inputs.shape(1), inputs.shape(0));
  return infer_outputs(param(), inputs, 1, 2);
}

Implementation BatchNormBackward::bind(const Binder& binder) const {
  return binder.kernel<dnn::BatchNormBackward>(param());
}

SymbolVarArray BatchNormBackward::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar g = inputs[0];
  const SymbolVar x = inputs[1];
  const SymbolVar scale = inputs[2];
  const auto spread = [&](SymbolVar vector) { return along_channels(vector, x, param().format); };
  const SymbolVar deviation = sqrt(inputs[4] + param().epsilon);
  const SymbolVar normal = (x - spread(inputs[3])) / spread(deviation);
  const SymbolVar of_scale = sum_by_channel(g * normal, scale, param().format);
  const SymbolVar of_bias = sum_by_channel(g, scale, param().format);
  SymbolVar centred = g;
  if (param().batch_statistics) {
    const SymbolVar share = 1 / nr_samples(x, scale);
    centred = g - spread(times(of_bias, share)) - normal * spread(times(of_scale, share));
  }
  return {centred * spread(scale / deviation), of_scale, of_bias};
}

void BatchNormBackward::channels_last(ChannelsLast& layout) const {
  move_images<BatchNormBackward>(layout, param(), 2);
}

}  // namespace graft::opr
