#include "graft/opr/quantized_elemwise.h"

#include "graft/graph/transient_operators.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/pooling.h"
#include "graft/opr/pooling_shape.h"
#include "graft/opr/requantization.h"

namespace graft::opr {

GRAFT_REGISTER_TRANSIENT_OPERATOR(QuantizedElemwise);

SymbolVar QuantizedElemwise::make(const SymbolVarArray& inputs, const Param& param,
                                  const OperatorNodeConfig& config) {
  return insert(inputs, param, config).output();
}

std::vector<TensorType> QuantizedElemwise::infer(const Inference& inputs) const {
  check_zero_point(param().x_zero, inputs.dtype(0), "x");
  const dnn::Requantization& output = param().output;
  return {infer_requantization(output, inputs, output.has_residual ? 2 : 1, inputs.shape(0))};
}

Implementation QuantizedElemwise::bind(const Binder& binder) const {
  return binder.kernel<dnn::QuantizedElemwise>(param());
}

SymbolVarArray QuantizedElemwise::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar steps = Cast::make(inputs[0], DType::Float32) - param().x_zero;
  return {apply_requantization(param().output, inputs, steps * param().x_scale)};
}

void QuantizedElemwise::channels_last(ChannelsLast& layout) const {
  SymbolVarArray inputs(layout.node().inputs().size());
  if (!layout.is_converted(0) && !layout.is_converted(inputs.size() - 1)) return;
  const int rank = layout.node().output().type().shape.rank();
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = layout.image(i, rank);
  layout.replace(make(inputs, param()));
}

GRAFT_REGISTER_TRANSIENT_OPERATOR(QuantizedPooling);

SymbolVar QuantizedPooling::make(SymbolVar x, const Param& param,
                                 const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

bool QuantizedPooling::takes(const dnn::Pooling::Param& pooling) {
  double taps = 1;
  for (const int64_t size : pooling.window) taps *= static_cast<double>(size);
  return pooling.mode != dnn::PoolingMode::Max && taps <= dnn::QuantizedPooling::most_taps;
}

std::vector<TensorType> QuantizedPooling::infer(const Inference& inputs) const {
  const auto& [pooling, then] = param();
  check_zero_point(then.x_zero, inputs.dtype(0), "x");
  GRAFT_CHECK(takes(pooling) && !then.output.has_residual, "expected an average of at most ",
              dnn::QuantizedPooling::most_taps, " values and no residual, got ", pooling.mode,
              " of ", pooling.window);
  const Shape shape = pooled_shape(pooling, {DType::Float32, inputs.shape(0)});
  return {infer_requantization(then.output, inputs, 1, shape)};
}

Implementation QuantizedPooling::bind(const Binder& binder) const {
  return binder.kernel<dnn::QuantizedPooling>(param());
}

SymbolVarArray QuantizedPooling::decompose(const SymbolVarArray& inputs) const {
  const auto& [pooling, then] = param();
  const SymbolVar means =
      Pooling::make(Cast::make(inputs[0], DType::Float32) - then.x_zero, pooling);
  return {apply_requantization(then.output, inputs, means * then.x_scale)};
}

void QuantizedPooling::channels_last(ChannelsLast& layout) const {
  Param moved = param();
  if (std::exchange(moved.pooling.format, dnn::Format::NHWC) != dnn::Format::NCHW) return;
  layout.replace(make(layout.image(0, layout.node().output().type().shape.rank()), moved));
}

}  // namespace graft::opr
