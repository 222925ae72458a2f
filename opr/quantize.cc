#include "graft/opr/quantize.h"

#include "graft/graph/registry.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"

namespace graft::opr {
namespace {

void check_narrow_float(const Inference& inputs, size_t input) {
  GRAFT_CHECK(is_floating(inputs.dtype(input)) && inputs.dtype(input) != DType::Float64,
              "expected floats of at most 32 bits, got ", inputs.type(input));
}

void check_scales(const dnn::Quantize::Param& param, const Inference& inputs, size_t most_bytes) {
  check_narrow_float(inputs, 1);
  GRAFT_CHECK(is_integer(inputs.dtype(2)) && size_of(inputs.dtype(2)) <= most_bytes,
              "expected a zero point of at most ", 8 * most_bytes, "-bit integers, got ",
              inputs.type(2));
  GRAFT_CHECK(param.block_size >= 0, "expected a block size of 0 or more, got ", param.block_size);
  const Shape& x = inputs.shape(0);
  const Shape& scale = inputs.shape(1);
  const Dim count = scale.nr_elements();
  const bool is_single = !differ(count, 1) && !differ(inputs.shape(2).nr_elements(), 1);
  GRAFT_CHECK(is_single || !differ(scale, inputs.shape(2)),
              "expected a zero point of the scale's shape ", scale, ", got ", inputs.shape(2));
  if (is_single || !x.has_rank()) return;
  const int axis = normalize_axis(param.axis, x.rank());
  Shape expected{x[axis]};
  if (param.block_size > 0) {
    expected = x;
    expected[axis] = (x[axis] + (param.block_size - 1)) / param.block_size;
  }
  GRAFT_CHECK(!differ(scale, expected), "expected one scale or ", expected, " for ", x, ", got ",
              scale);
}

// Scales or zero points as `dtype`, in a shape that broadcasts against `x`.
SymbolVar spread(const dnn::Quantize::Param& param, SymbolVar x, SymbolVar given, DType dtype) {
  const SymbolVar values = Cast::make(given, dtype);
  if (values.type().shape.nr_elements() == 1) return values.reshape(TensorShape{});
  const SymbolVar sizes = Slice::make(x.symshape(), {{.start = param.axis}});
  if (param.block_size > 0) {
    return Gather::make(values, arange(Slice::make(sizes, {{.end = 1}})) / param.block_size,
                        param.axis);
  }
  const SymbolVar ones = Slice::make(sizes, {{.start = 1}}) * 0 + 1;
  return values.reshape(Concat::make({integers(x.graph(), {-1}), ones}, 0));
}

// With one scale, the layout makes no difference.
void follow_layout(ChannelsLast& layout) {
  const OperatorNode& node = layout.node();
  if (!layout.is_converted(0) || node.input(1).type().shape.nr_elements() != 1) return;
  const SymbolVar image = layout.image(0, node.input(0).type().shape.rank());
  layout.replace(insert_node(node.shared_op(), {image, layout.input(1), layout.input(2)}).output());
}

}  // namespace

SymbolVar round(SymbolVar x, dnn::Rounding rounding) {
  const SymbolVar even = Elemwise::make({x}, Elemwise::Mode::Round);
  return rounding == dnn::Rounding::Even ? even : where(equal(x - even, 0.5), even + 1, even);
}

GRAFT_REGISTER_OPERATOR(Quantize);

SymbolVar Quantize::make(SymbolVar x, SymbolVar scale, SymbolVar zero_point, const Param& param,
                         const OperatorNodeConfig& config) {
  return insert({x, scale, zero_point}, param, config).output();
}

std::vector<TensorType> Quantize::infer(const Inference& inputs) const {
  check_narrow_float(inputs, 0);
  check_scales(param(), inputs, 2);
  return {{inputs.dtype(2), inputs.shape(0)}};
}

Implementation Quantize::bind(const Binder& binder) const {
  return binder.kernel<dnn::Quantize>(param());
}

SymbolVarArray Quantize::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar x = Cast::make(inputs[0], DType::Float32);
  const SymbolVar steps = round(x / spread(param(), x, inputs[1], x.dtype()), param().rounding);
  return {reshape_like(
      Cast::make(steps + spread(param(), x, inputs[2], x.dtype()), inputs[2].dtype()), x)};
}

void Quantize::channels_last(ChannelsLast& layout) const { follow_layout(layout); }

GRAFT_REGISTER_OPERATOR(Dequantize);

SymbolVar Dequantize::make(SymbolVar x, SymbolVar scale, SymbolVar zero_point, const Param& param,
                           const OperatorNodeConfig& config) {
  return insert({x, scale, zero_point}, param, config).output();
}

std::vector<TensorType> Dequantize::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(0) == inputs.dtype(2), "expected a zero point of ", inputs.dtype(0),
              ", got ", inputs.type(2));
  check_scales(param(), inputs, 4);
  return {{inputs.dtype(1), inputs.shape(0)}};
}

Implementation Dequantize::bind(const Binder& binder) const {
  return binder.kernel<dnn::Dequantize>(param());
}

SymbolVarArray Dequantize::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar x = Cast::make(inputs[0], DType::Int64);
  const SymbolVar steps = Cast::make(x - spread(param(), x, inputs[2], x.dtype()), DType::Float32);
  return {reshape_like(
      Cast::make(steps * spread(param(), x, inputs[1], steps.dtype()), inputs[1].dtype()), x)};
}

void Dequantize::channels_last(ChannelsLast& layout) const { follow_layout(layout); }

}  // namespace graft::opr
