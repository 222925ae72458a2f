#include "graft/opr/requantization.h"

#include "graft/dnn/elemwise_table.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/opr/quantize.h"

namespace graft::opr {

void check_zero_point(int64_t zero, DType dtype, std::string_view what) {
  GRAFT_CHECK(dnn::is_8_bit(dtype), "expected ", what, " in 8-bit integers, got ", dtype);
  const int64_t lowest = dnn::lowest_of_8_bit(dtype);
  GRAFT_CHECK(zero >= lowest && zero <= lowest + 255, "expected a zero point of ", dtype, " for ",
              what, ", got ", zero);
}

TensorType infer_requantization(const dnn::Requantization& steps, const Inference& inputs,
                                size_t nr_inputs, const Shape& shape) {
  GRAFT_CHECK(inputs.nr_inputs() == nr_inputs, "expected ", nr_inputs, " inputs, got ",
              inputs.nr_inputs());
  if (steps.dtype != DType::Float32) check_zero_point(steps.zero, steps.dtype, "the output");
  GRAFT_CHECK(steps.low <= steps.high, "expected limits in order, got ", steps.low, " and ",
              steps.high);
  if (!steps.has_residual) return {steps.dtype, shape};
  const TensorType& residual = inputs.type(nr_inputs - 1);
  GRAFT_CHECK((residual.dtype == DType::Float32 || dnn::is_8_bit(residual.dtype)) &&
                  !differ(residual.shape, shape),
              "expected a residual of shape ", shape, " in float32 or 8 bits, got ", residual);
  return {steps.dtype, merge(shape, residual.shape)};
}

SymbolVar apply_requantization(const dnn::Requantization& steps, const SymbolVarArray& inputs,
                               SymbolVar values) {
  SymbolVar v = values;
  if (steps.rounds) {
    v = clip(Elemwise::make({v}, Elemwise::Mode::Round), steps.low, steps.high) * steps.step;
  }
  if (steps.has_residual) {
    v = v + (Cast::make(inputs.back(), v.dtype()) - steps.residual_zero) * steps.residual_scale;
  }
  if (steps.activation != dnn::Activation::Identity) {
    v = Elemwise::make({v}, {dnn::mode_of(steps.activation), steps.alpha, steps.beta});
  }
  if (steps.dtype == DType::Float32) return v;
  return Quantize::make(v * steps.factor, v.make_scalar(1),
                        scalar(v.graph(), static_cast<double>(steps.zero), steps.dtype));
}

}  // namespace graft::opr
