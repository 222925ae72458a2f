// How the exact sums of an integer kernel become its output. Every step is one float32 operation,
// rounded by itself, so that all instruction sets give the same bits. Only the activations other
// than Relu, Clip and LeakyRelu may differ, as they do in float kernels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graft/dnn/activation.h"
#include "graft/dnn/dtype.h"

namespace graft::dnn {

constexpr bool is_8_bit(DType dtype) { return dtype == DType::Int8 || dtype == DType::Uint8; }
constexpr int32_t lowest_of_8_bit(DType dtype) { return dtype == DType::Int8 ? -128 : 0; }

/// Element `index` of a tensor of int8 or uint8.
inline int32_t byte_at(const void* bytes, int64_t index, DType dtype) {
  const int32_t sign = -lowest_of_8_bit(dtype);
  return (static_cast<const uint8_t*>(bytes)[index] ^ sign) - sign;
}

/// The steps from a real value v to an output element, in the order of the members.
struct Requantization {
  /// v = round(v), limited to [low, high], times `step`: a tensor that the graph had in 8 bits.
  bool rounds = false;
  float low = 0;
  float high = 0;
  float step = 1;
  /// v += (residual - residual_zero) * residual_scale. The residual is the last input, of the
  /// output's shape, in 8 bits or in float32.
  bool has_residual = false;
  int64_t residual_zero = 0;
  float residual_scale = 1;
  Activation activation = Activation::Identity;
  float alpha = 0;
  float beta = 0;
  /// Float32 stores v. An 8-bit type stores round(v * factor) + zero, limited to its range, with
  /// ties to even. It has no NaN, and stores a low value for one.
  DType dtype = DType::Float32;
  float factor = 1;
  int64_t zero = 0;

  void fields(auto&& field) {
    field("rounds", rounds);
    field("low", low);
    field("high", high);
    field("step", step);
    field("has_residual", has_residual);
    field("residual_zero", residual_zero);
    field("residual_scale", residual_scale);
    field("activation", activation);
    field("alpha", alpha);
    field("beta", beta);
    field("dtype", dtype);
    field("factor", factor);
    field("zero", zero);
  }

  /// The reference definition, for element `index` of the residual and of the output.
  void store(float v, const void* residual, DType residual_dtype, void* output,
             int64_t index) const;
};

/// What follows a product of integers: v = (sum + offset) * (scale * row scale) + bias, and then
/// the requantization. With the type Int32 the output is the bare sum.
///
/// The product's inputs are x, the weights, the zero point of x and those of the weights. Then come
/// those that are present of: the float32 scales, the int32 offsets and the float32 bias, with one
/// value for each output channel; the float32 row scales, one in all or one for each row of a
/// matrix; and the residual.
struct IntegerEpilogue {
  bool has_offsets = false;
  bool has_bias = false;
  bool has_row_scales = false;
  Requantization output;

  void fields(auto&& field) {
    field("has_offsets", has_offsets);
    field("has_bias", has_bias);
    field("has_row_scales", has_row_scales);
    output.fields(field);
  }

  static IntegerEpilogue bare() { return {.output = {.dtype = DType::Int32}}; }
  bool is_bare() const { return output.dtype == DType::Int32; }

  static constexpr size_t scales_input() { return 4; }
  static constexpr size_t offsets_input() { return 5; }
  size_t bias_input() const { return offsets_input() + (has_offsets ? 1 : 0); }
  size_t row_scales_input() const { return bias_input() + (has_bias ? 1 : 0); }
  size_t residual_input() const { return row_scales_input() + (has_row_scales ? 1 : 0); }
  size_t nr_inputs() const { return residual_input() + (output.has_residual ? 1 : 0); }
};

}  // namespace graft::dnn
