// Every scale here is a power of two, so level 0 is exact and ties must go the same way.
#include <gmock/gmock.h>

#include <cmath>

#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/dynamic_quantize.h"
#include "graft/opr/gather.h"
#include "graft/opr/integer_products.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pooling.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

using namespace opr;
using testing::HasSubstr;
using testing::Not;

class LowerQuantized : public PassFixture {
 protected:
  LowerQuantized() { options.disabled_passes = {"channels_last"}; }

  HostTensorND integers_in(const TensorShape& shape, int low, int high, DType dtype) {
    const HostTensorND reals = *weight(shape, low, high + 1).constant();
    std::vector<float> values = reals.to_vector<float>();
    for (float& value : values) value = std::floor(value);
    return HostTensorND::of(shape, values).astype(dtype);
  }
  SymbolVar constant(const HostTensorND& value) { return ImmutableTensor::make(*graph, value); }
  SymbolVar bytes(const TensorShape& shape) {
    return input_of(integers_in(shape, 0, 255, DType::Uint8));
  }
  SymbolVar powers(const TensorShape& shape, int exponent) {
    std::vector<float> values =
        integers_in(shape, exponent, exponent + 2, DType::Int32).to_vector<float>();
    for (float& value : values) value = std::exp2(value);
    return constant(HostTensorND::of(shape, values));
  }
  SymbolVar real(SymbolVar x, double scale = 0x1p-5, int zero = 100) {
    return Dequantize::make(x, scalar(*graph, scale), scalar(*graph, zero, x.dtype()));
  }
  SymbolVar rounded(SymbolVar x, double scale = 0x1p-5, int zero = 100,
                    DType dtype = DType::Uint8) {
    return Quantize::make(x, scalar(*graph, scale), scalar(*graph, zero, dtype));
  }
  SymbolVar round_trip(SymbolVar x, double scale = 0x1p-5, int zero = 100) {
    return real(rounded(x, scale, zero), scale, zero);
  }
  // With one scale for each place on `axis`.
  SymbolVar weights(const TensorShape& shape, int axis = 0) {
    const TensorShape count{shape[axis]};
    return Dequantize::make(constant(integers_in(shape, -128, 127, DType::Int8)),
                            powers(count, -12), constant(integers_in(count, -1, 1, DType::Int8)),
                            {.axis = axis});
  }
  SymbolVar bias(const TensorShape& shape) {
    return constant(integers_in(shape, -8, 8, DType::Float32)) / 4;
  }
  SymbolVar image() { return real(bytes({2, 4, 6, 6})); }
  SymbolVar convolved(SymbolVar x) {
    return Convolution::make(x, weights({4, 4, 3, 3}), {.pads = {1}});
  }
};

TEST_F(LowerQuantized, FusesAllThatFollowsAConvolution) {
  const SymbolVar x = image();
  const SymbolVar sum = convolved(x) + bias({4, 1, 1}) + x;
  EXPECT_EQ(optimize({rounded(relu(sum))}), "QuantizedConvolution");
  EXPECT_EQ(optimize({rounded(clip(sum, -0.3F, 1.2F), 0x1p-4, -7, DType::Int8)}),
            "QuantizedConvolution");
  EXPECT_EQ(optimize({rounded(Elemwise::make({sum}, {Elemwise::Mode::LeakyRelu, 0.25F}))}),
            "QuantizedConvolution");
  EXPECT_EQ(optimize({sigmoid(sum)}), "QuantizedConvolution");
}

TEST_F(LowerQuantized, TakesAConvolutionThatHasAnEpilogueAndKeepsItsName) {
  const SymbolVar x = image();
  const SymbolVar y = ConvBias::make(x, weights({4, 4, 1, 1}), bias({4}), x,
                                     {.epilogue = {.activation = dnn::Activation::Relu}}, "layer");
  EXPECT_EQ(optimize({rounded(y)}), "QuantizedConvolution");
  EXPECT_EQ(optimized.outputs[0].var.owner().name(), "layer");
}

TEST_F(LowerQuantized, KeepsTheRoundingBetweenAProductAndASum) {
  const SymbolVar x = image();
  const SymbolVar inner = round_trip(relu(convolved(x)), 0x1p-7, 30);
  EXPECT_EQ(optimize({rounded(relu(inner + x))}), "QuantizedConvolution");
  EXPECT_EQ(optimize({rounded(inner + x), rounded(inner, 0x1p-7, 30)}),
            "QuantizedConvolution QuantizedElemwise");
  // It is read with another zero point than it was written with.
  EXPECT_EQ(optimize({rounded(real(rounded(convolved(x)), 0x1p-5, 90) + x)}),
            "QuantizedConvolution QuantizedElemwise");
}

TEST_F(LowerQuantized, AddsAnInt32BiasToTheSumsUnlessTheyWouldWrap) {
  const SymbolVar w = real(constant(HostTensorND::full({8, 3}, 127, DType::Int8)), 0x1p-6, 0);
  const SymbolVar product = MatrixMul::make(real(bytes({5, 8}), 0x1p-5, 0), w);
  const auto has_offsets = [&](int32_t steps, double scale) {
    const SymbolVar addend = real(constant(HostTensorND::full({3}, steps, DType::Int32)), scale, 0);
    EXPECT_EQ(optimize({product + addend}), "QuantizedMatrixMul");
    return optimized.outputs[0]
        .var.owner()
        .cast_final_safe<QuantizedMatrixMul>()
        .param()
        .has_offsets;
  };
  EXPECT_TRUE(has_offsets(1234, 0x1p-11));
  EXPECT_FALSE(has_offsets(1234, 0x1p-10));
  EXPECT_FALSE(has_offsets(INT32_MAX - 5, 0x1p-11));
}

TEST_F(LowerQuantized, LeavesWhatIsNeededElsewhereOrDoesNotFit) {
  const SymbolVar y = convolved(image());
  EXPECT_EQ(optimize({y, rounded(y)}), "QuantizedConvolution Quantize");
  EXPECT_EQ(optimize({y + bias({6})}), "QuantizedConvolution Add");
  EXPECT_EQ(optimize({relu(y) + bias({4, 1, 1})}), "QuantizedConvolution Add");
  EXPECT_EQ(optimize({(y + bias({4, 1, 1})) * 2}), "QuantizedConvolution Mul");
  EXPECT_EQ(optimize({Quantize::make(y, scalar(*graph, 0x1p-5), scalar(*graph, 9, DType::Uint8),
                                     {.rounding = dnn::Rounding::Upward})}),
            "QuantizedConvolution Quantize");
}

TEST_F(LowerQuantized, LeavesProductsWhoseScalesVaryWithinASum) {
  const auto stays = [&](SymbolVar y, const char* reason) {
    EXPECT_THAT(optimize({y}), Not(HasSubstr("Quantized")));
    EXPECT_THAT(declined, HasSubstr(reason));
  };
  stays(Convolution::make(image(), weights({4, 4, 1, 1}, 1)), "weights' scales");
  stays(MatrixMul::make(real(bytes({3, 4})), weights({4, 4}, 0)), "weights' scales");
  stays(MatrixMul::make(weights({4, 4}, 1), weights({4, 4}, 1)), "input's scales");
  stays(MatrixMul::make(real(bytes({4, 4})), weights({4, 4}, 1), {.transpose_a = true}),
        "one matrix");
  stays(MatrixMul::make(real(bytes({1, 40000})), weights({40000, 2}, 1)), "int32");
}

TEST_F(LowerQuantized, MultipliesByEitherLayoutOfAMatrix) {
  const SymbolVar x = real(bytes({2, 5, 12}));
  EXPECT_EQ(optimize({rounded(MatrixMul::make(x, weights({12, 7}, 1)) + bias({7}))}),
            "QuantizedMatrixMul");
  EXPECT_EQ(optimize({MatrixMul::make(x, weights({7, 12}), {.transpose_b = true})}),
            "QuantizedMatrixMul");
}

TEST_F(LowerQuantized, TakesDynamicScalesOfATensorOrOfEachRow) {
  const SymbolVar x = input({2, 5, 12}, Shape{Dim(), Dim(), 12});
  for (const bool per_row : {false, true}) {
    const auto [q, scale, zero] = DynamicQuantize::make(x, {per_row});
    const SymbolVar a =
        Dequantize::make(q, scale, zero, {.axis = -1, .block_size = per_row ? 12 : 0});
    EXPECT_EQ(optimize({relu(MatrixMul::make(a, weights({12, 12}, 1)) + bias({12}) + x)}),
              "DynamicQuantize QuantizedMatrixMul");
  }
}

TEST_F(LowerQuantized, FusesProductsThatAreSpelledInIntegers) {
  const auto [q, scale, zero] = DynamicQuantize::make(input({3, 8}));
  const SymbolVar none = scalar(*graph, 0, DType::Int8);
  const SymbolVar sums =
      IntegerMatrixMul::make(q, constant(integers_in({8, 5}, -128, 127, DType::Int8)), zero, none);
  EXPECT_EQ(optimize({Cast::make(sums, DType::Float32) * (scale * powers({5}, -8)) + bias({5})}),
            "DynamicQuantize QuantizedMatrixMul");
  const SymbolVar images =
      IntegerConvolution::make(bytes({1, 3, 5, 5}),
                               constant(integers_in({4, 3, 2, 2}, -128, 127, DType::Int8)),
                               scalar(*graph, 128, DType::Uint8), none) +
      constant(integers_in({4, 1, 1}, -999, 999, DType::Int32));
  EXPECT_EQ(optimize({rounded(Cast::make(images, DType::Float32) * powers({4, 1, 1}, -10), 1)}),
            "QuantizedConvolution");
}

TEST_F(LowerQuantized, PoolsAddsAndJoinsBytes) {
  const SymbolVar x = image();
  const SymbolVar other = real(bytes({2, 4, 6, 6}), 0x1p-4, 7);
  const SymbolVar maxima = Pooling::make(x, {.window = {2, 2}});
  EXPECT_EQ(optimize({rounded(maxima)}), "MaxPool");
  EXPECT_EQ(optimize({rounded(maxima, 0x1p-4)}), "QuantizedElemwise MaxPool");
  EXPECT_EQ(
      optimize({rounded(Pooling::make(x, {.mode = Pooling::Mode::Average, .window = {2, 2}}))}),
      "QuantizedPooling");
  EXPECT_EQ(optimize({rounded(reduce_mean(real(bytes({2, 3, 4, 8})), {-1, 2}), 0x1p-7)}),
            "QuantizedPooling Squeeze");
  EXPECT_THAT(optimize({reduce_mean(x, {1, 3})}), Not(HasSubstr("Quantized")));
  EXPECT_EQ(optimize({rounded(relu(x + other))}), "QuantizedElemwise");
  EXPECT_EQ(optimize({rounded(Concat::make({x, other}, 1))}), "QuantizedElemwise Concat");
  EXPECT_EQ(optimize({rounded(Concat::make({x, round_trip(convolved(x), 0x1p-6)}, 1))}),
            "QuantizedConvolution Concat");
  EXPECT_EQ(optimize({rounded(x.reshape({2, 144}))}), "Reshape");
}

TEST_F(LowerQuantized, ReluOnSymmetricBytesGivesNothingNegative) {
  const SymbolVar y = real(rounded(convolved(image()), 0x1p-5, 0, DType::Int8), 0x1p-5, 0);
  EXPECT_EQ(optimize({rounded(relu(y), 0x1p-5, 0, DType::Int8)}), "QuantizedConvolution");
  EXPECT_EQ(std::ranges::min(results[0].to_vector<int32_t>()), 0);
}

TEST_F(LowerQuantized, GathersFromATableOfBytes) {
  const SymbolVar ids = input_of(integers_in({2, 3}, -9, 8, DType::Int64));
  const SymbolVar whole = real(constant(integers_in({9, 5}, 0, 255, DType::Uint8)));
  for (const SymbolVar table : {whole, weights({9, 5}, 0), weights({9, 5}, 1)}) {
    EXPECT_THAT(optimize({Gather::make(table, ids)}), testing::EndsWith("Gather Dequantize"));
  }
}

TEST_F(LowerQuantized, StaysInBytesAndInNhwcBetweenLayers) {
  options.disabled_passes = {};
  const SymbolVar first = round_trip(relu(convolved(round_trip(input({2, 4, 9, 9})))));
  const SymbolVar pooled = round_trip(Pooling::make(first, {.window = {2, 2}}));
  const SymbolVar block = round_trip(round_trip(convolved(pooled)) + pooled);
  EXPECT_EQ(optimize({round_trip(reduce_mean(block, {2, 3}))}),
            "Quantize Transpose QuantizedConvolution MaxPool QuantizedConvolution QuantizedPooling "
            "Transpose Squeeze Dequantize");
}

}  // namespace
}  // namespace graft
