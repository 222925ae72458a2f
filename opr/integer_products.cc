#include "graft/opr/integer_products.h"

#include "graft/dnn/integer_matrix_mul.h"
#include "graft/graph/registry.h"
#include "graft/graph/transient_operators.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/channels.h"
#include "graft/opr/convolution_shape.h"
#include "graft/opr/requantization.h"

namespace graft::opr {
namespace {

using dnn::Format;
using dnn::IntegerEpilogue;

// What a product's shape rule finds.
struct Sums {
  Shape shape;
  Dim channels;
  // The shape of an input that has a value for each row. For a convolution, there is only one.
  Shape rows;
};

void check_for_rows(const Inference& inputs, size_t input, const Sums& sums,
                    std::string_view what) {
  const Shape& shape = inputs.shape(input);
  GRAFT_CHECK(!differ(shape.nr_elements(), 1) || !differ(shape, sums.rows), "expected ", what,
              " with one element or of shape ", sums.rows, ", got ", shape);
}

Sums checked(const Inference& inputs, const Sums& sums) {
  for (size_t i = 0; i < 2; ++i) {
    const DType dtype = inputs.dtype(i);
    GRAFT_CHECK(dnn::is_8_bit(dtype) && inputs.dtype(i + 2) == dtype,
                "expected an operand and a zero point of one 8-bit type, got ", dtype, " and ",
                inputs.dtype(i + 2));
  }
  check_for_rows(inputs, 2, sums, "the first operand's zero point");
  const Dim zeros = inputs.shape(3).nr_elements();
  GRAFT_CHECK(!differ(zeros, 1) || !differ(zeros, sums.channels), "expected 1 or ", sums.channels,
              " zero points for the second operand, got ", zeros);
  return sums;
}

Sums matrix_sums(const Inference& inputs) {
  const Shape b = inputs.shape(1).with_rank(2, "b");
  Sums sums{inputs.shape(0), b[1], inputs.shape(0)};
  if (!sums.shape.has_rank()) return checked(inputs, {Shape::unknown(), b[1], Shape::unknown()});
  const int last = normalize_axis(-1, sums.shape.rank());
  GRAFT_CHECK(!differ(sums.shape[last], b[0]), "cannot multiply ", sums.shape, " by ", b);
  sums.shape[last] = b[1];
  sums.rows[last] = 1;
  return checked(inputs, sums);
}

Sums convolution_sums(const dnn::Convolution::Param& param, const Inference& inputs) {
  const Shape shape = convolution_output_shape(param, inputs.shape(0), inputs.shape(1));
  const Dim channels = shape.has_rank() ? shape[channel_axis(param.format, shape.rank())] : Dim();
  return checked(inputs, {shape, channels, Shape{}});
}

TensorType infer_epilogue(const IntegerEpilogue& epilogue, const Inference& inputs,
                          const Sums& sums) {
  TensorType result =
      infer_requantization(epilogue.output, inputs, epilogue.nr_inputs(), sums.shape);
  const auto check_channels = [&](size_t input, DType dtype, std::string_view what) {
    GRAFT_CHECK(inputs.dtype(input) == dtype && !differ(inputs.shape(input), Shape{sums.channels}),
                "expected ", what, " of ", TensorType{dtype, {sums.channels}}, ", got ",
                inputs.type(input));
  };
  check_channels(IntegerEpilogue::scales_input(), DType::Float32, "scales");
  if (epilogue.has_offsets)
    check_channels(IntegerEpilogue::offsets_input(), DType::Int32, "offsets");
  if (epilogue.has_bias) check_channels(epilogue.bias_input(), DType::Float32, "a bias");
  if (epilogue.has_row_scales) {
    const size_t input = epilogue.row_scales_input();
    GRAFT_CHECK(inputs.dtype(input) == DType::Float32, "expected row scales of float32, got ",
                inputs.type(input));
    check_for_rows(inputs, input, sums, "row scales");
  }
  return result;
}

SymbolVar apply_epilogue(const IntegerEpilogue& epilogue, const SymbolVarArray& inputs,
                         SymbolVar sums, Format format) {
  const auto by_channel = [&](size_t input) { return along_channels(inputs[input], sums, format); };
  SymbolVar scales = by_channel(IntegerEpilogue::scales_input());
  if (epilogue.has_row_scales) {
    const SymbolVar rows = inputs[epilogue.row_scales_input()];
    scales = scales * (rows.type().shape.nr_elements() == 1 ? rows.reshape(TensorShape{}) : rows);
  }
  if (epilogue.has_offsets) sums = sums + by_channel(IntegerEpilogue::offsets_input());
  SymbolVar values = Cast::make(sums, DType::Float32) * scales;
  if (epilogue.has_bias) values = values + by_channel(epilogue.bias_input());
  return apply_requantization(epilogue.output, inputs, values);
}

// The node's inputs for NHWC, to which `format` changes; or none if it cannot move.
SymbolVarArray move_images(ChannelsLast& layout, Format& format, bool has_residual) {
  const Shape& shape = layout.node().output().type().shape;
  if (std::exchange(format, Format::NHWC) != Format::NCHW || !shape.has_rank()) return {};
  SymbolVarArray inputs(layout.node().inputs().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_image = i == 0 || (has_residual && i + 1 == inputs.size());
    inputs[i] = is_image ? layout.image(i, shape.rank()) : layout.input(i);
  }
  return inputs;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(IntegerMatrixMul);

SymbolVar IntegerMatrixMul::make(SymbolVar a, SymbolVar b, SymbolVar a_zero_point,
                                 SymbolVar b_zero_point, const OperatorNodeConfig& config) {
  return insert({a, b, a_zero_point, b_zero_point}, {}, config).output();
}

std::vector<TensorType> IntegerMatrixMul::infer(const Inference& inputs) const {
  return {{DType::Int32, matrix_sums(inputs).shape}};
}

Implementation IntegerMatrixMul::bind(const Binder& binder) const {
  return binder.kernel<dnn::IntegerMatrixMul>(IntegerEpilogue::bare());
}

GRAFT_REGISTER_OPERATOR(IntegerConvolution);

SymbolVar IntegerConvolution::make(SymbolVar x, SymbolVar filter, SymbolVar x_zero_point,
                                   SymbolVar filter_zero_point, const Param& param,
                                   const OperatorNodeConfig& config) {
  return insert({x, filter, x_zero_point, filter_zero_point}, param, config).output();
}

std::vector<TensorType> IntegerConvolution::infer(const Inference& inputs) const {
  return {{DType::Int32, convolution_sums(param(), inputs).shape}};
}

Implementation IntegerConvolution::bind(const Binder& binder) const {
  return binder.kernel<dnn::IntegerConvolution>({param(), IntegerEpilogue::bare()});
}

void IntegerConvolution::channels_last(ChannelsLast& layout) const {
  Param moved = param();
  const SymbolVarArray inputs = move_images(layout, moved.format, false);
  if (!inputs.empty()) layout.replace(insert(inputs, moved, {}).output());
}

GRAFT_REGISTER_TRANSIENT_OPERATOR(QuantizedMatrixMul);

SymbolVar QuantizedMatrixMul::make(const SymbolVarArray& inputs, const Param& param,
                                   const OperatorNodeConfig& config) {
  return insert(inputs, param, config).output();
}

std::vector<TensorType> QuantizedMatrixMul::infer(const Inference& inputs) const {
  return {infer_epilogue(param(), inputs, matrix_sums(inputs))};
}

Implementation QuantizedMatrixMul::bind(const Binder& binder) const {
  return binder.kernel<dnn::IntegerMatrixMul>(param());
}

SymbolVarArray QuantizedMatrixMul::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar sums = IntegerMatrixMul::make(inputs[0], inputs[1], inputs[2], inputs[3]);
  return {apply_epilogue(param(), inputs, sums, Format::NHWC)};
}

GRAFT_REGISTER_TRANSIENT_OPERATOR(QuantizedConvolution);

SymbolVar QuantizedConvolution::make(const SymbolVarArray& inputs, const Param& param,
                                     const OperatorNodeConfig& config) {
  return insert(inputs, param, config).output();
}

std::vector<TensorType> QuantizedConvolution::infer(const Inference& inputs) const {
  return {infer_epilogue(param().epilogue, inputs, convolution_sums(param().conv, inputs))};
}

Implementation QuantizedConvolution::bind(const Binder& binder) const {
  return binder.kernel<dnn::IntegerConvolution>(param());
}

SymbolVarArray QuantizedConvolution::decompose(const SymbolVarArray& inputs) const {
  const SymbolVar sums =
      IntegerConvolution::make(inputs[0], inputs[1], inputs[2], inputs[3], param().conv);
  return {apply_epilogue(param().epilogue, inputs, sums, param().conv.format)};
}

void QuantizedConvolution::channels_last(ChannelsLast& layout) const {
  Param moved = param();
  const SymbolVarArray inputs =
      move_images(layout, moved.conv.format, moved.epilogue.output.has_residual);
  if (!inputs.empty()) layout.replace(make(inputs, moved));
}

}  // namespace graft::opr
