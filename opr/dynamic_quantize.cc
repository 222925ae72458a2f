#include "graft/opr/dynamic_quantize.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reduce.h"

namespace graft::opr {

GRAFT_REGISTER_OPERATOR(DynamicQuantize);

std::array<SymbolVar, 3> DynamicQuantize::make(SymbolVar x, const Param& param,
                                               const OperatorNodeConfig& config) {
  const SymbolVarArray outputs = insert({x}, param, config).outputs();
  return {outputs[0], outputs[1], outputs[2]};
}

std::vector<TensorType> DynamicQuantize::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) == DType::Float32, "expected float32, got ", inputs.type(0));
  Shape ranges = param().per_row ? inputs.shape(0) : Shape{};
  if (param().per_row && ranges.has_rank()) ranges[normalize_axis(-1, ranges.rank())] = 1;
  return {{DType::Uint8, inputs.shape(0)}, {DType::Float32, ranges}, {DType::Uint8, ranges}};
}

Implementation DynamicQuantize::bind(const Binder& binder) const {
  return binder.kernel<dnn::DynamicQuantize>(param());
}

SymbolVarArray DynamicQuantize::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar x = inputs[0];
  const bool per_row = param().per_row;
  const std::vector<int64_t> axes(per_row ? 1 : 0, -1);
  const SymbolVar low = min(reduce_min(x, axes, per_row), 0);
  const SymbolVar span = max(reduce_max(x, axes, per_row), 0) - low;
  const SymbolVar scale = where(equal(span, 0), x.make_scalar(1), span / 255);
  const auto to_bytes = [&](SymbolVar steps) {
    return Quantize::make(steps, x.make_scalar(1), scalar(x.graph(), 0, DType::Uint8));
  };
  const SymbolVar zero = to_bytes(-low / scale);
  if (!per_row) return {Quantize::make(x, scale, zero), scale, zero};
  const SymbolVar steps = Elemwise::make({x / scale}, Elemwise::Mode::Round);
  return {to_bytes(steps + Cast::make(zero, DType::Float32)), scale, zero};
}

void DynamicQuantize::channels_last(ChannelsLast& layout) const {
  if (param().per_row || !layout.is_converted(0)) return;
  const SymbolVar image = layout.image(0, layout.node().input(0).type().shape.rank());
  layout.replace(insert({image}, param(), {}).outputs(), 1);
}

}  // namespace graft::opr
