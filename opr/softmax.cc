#include "graft/opr/softmax.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/reduce.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"

namespace graft::opr {
namespace {

// One row for each image. Both sizes are spelled out, since -1 is ambiguous for an empty batch.
SymbolVar as_rows(SymbolVar images) {
  const SymbolVar shape = images.symshape();
  const SymbolVar batch = Slice::make(shape, {{.end = 1}});
  const SymbolVar width = reduce_prod(Slice::make(shape, {{.start = 1}}), {0}, true);
  return images.reshape(Concat::make({batch, width}, 0));
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Softmax);

SymbolVar Softmax::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

std::vector<TensorType> Softmax::infer(const Inference& inputs) const {
  const Shape& shape = inputs.shape(0);
  if (shape.has_rank()) normalize_axis(param().axis, shape.rank());
  return {{inputs.common_float_dtype(), shape}};
}

Implementation Softmax::bind(const Binder& binder) const {
  return binder.kernel<dnn::Softmax>(param());
}

std::optional<SymbolVar> Softmax::grad(const GradQuery& query) const {
  const SymbolVar y = query.output();
  const SymbolVar g = query.output_grad();
  if (param().log) return g - exp(y) * reduce_sum(g, {param().axis}, true);
  return y * (g - reduce_sum(g * y, {param().axis}, true));
}

void Softmax::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0)) return;
  const int rank = layout.node().input(0).type().shape.rank();
  const int64_t axis = ChannelsLast::moved_axis(normalize_axis(param().axis, rank), rank);
  layout.replace(make(layout.image(0, rank), {axis, param().log}));
}

GRAFT_REGISTER_OPERATOR(SoftmaxTransposeReshape2d);

SymbolVar SoftmaxTransposeReshape2d::make(SymbolVar x, const Param& param,
                                          const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

std::vector<TensorType> SoftmaxTransposeReshape2d::infer(const Inference& inputs) const {
  const Shape x = inputs.shape(0).with_rank(4, "the input");
  return {{inputs.common_float_dtype(), {x[0], Shape{x[2], x[3], x[1]}.nr_elements()}}};
}

Implementation SoftmaxTransposeReshape2d::bind(const Binder& binder) const {
  return binder.kernel<dnn::SoftmaxTransposeReshape2d>(param());
}

SymbolVarArray SoftmaxTransposeReshape2d::decompose(const SymbolVarArray& inputs) const {
  return {as_rows(Transpose::make(Softmax::make(inputs[0], {.axis = 1}), {0, 2, 3, 1}))};
}

void SoftmaxTransposeReshape2d::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0)) return;
  layout.replace({as_rows(Softmax::make(layout.image(0, 4), {.axis = 3}))}, 0);
}

}  // namespace graft::opr
