#include <cmath>

#include <numbers>

#include "graft/opr/concat.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

using opr::Pad;
using opr::Transpose;

class Fusion : public PassFixture {
 protected:
  Fusion() { options.disabled_passes = {"channels_last"}; }
  bool logged(const char* text) const { return declined.find(text) != std::string::npos; }

  SymbolVar x = input({2, 4, 6, 6}, Shape{Dim(), 4, Dim(), Dim()});
};

TEST_F(Fusion, AResidualBlockBecomesTwoNodes) {
  const auto block = [&] {
    const SymbolVar inner = opr::relu(batch_norm(conv(x, 4, 5), 5));
    return opr::relu(x + batch_norm(conv(inner, 5, 4), 4));
  };
  EXPECT_EQ(optimize({block()}), "ConvBias ConvBias");
  weights_are_parameters = true;
  EXPECT_EQ(optimize({block()}), "Convolution BatchNorm Relu Convolution BatchNorm Add Relu");
  EXPECT_TRUE(logged("fold_batch_norm: the statistics, the scale or the bias are not constant"));
  options.freeze_parameters = true;
  EXPECT_EQ(optimize({block()}), "ConvBias ConvBias");
}

TEST_F(Fusion, ArithmeticOnChannelsFoldsAndALoneBatchNormIsOneMulAdd) {
  const SymbolVar y = (conv(x, 4, 3) + weight({3, 1, 1})) * weight({1, 3, 1, 1}) / 4 - 1;
  EXPECT_EQ(optimize({y}), "ConvBias");
  EXPECT_EQ(optimize({batch_norm(opr::relu(conv(x, 4, 3)), 3)}), "ConvBias MulAdd");
}

TEST_F(Fusion, AnExtremeScaleStaysOutOfTheWeights) {
  const SymbolVar y = opr::Convolution::make(x * 1e-20, weight({2, 4, 1, 1}, 1e20, 2e20));
  optimize({y * 1e20});
  EXPECT_TRUE(std::isfinite(results[0].ptr<float>()[0]));
}

TEST_F(Fusion, ABatchNormFoldsIntoATransposedConvolution) {
  const auto transposed = [&](int64_t groups) {
    return opr::ConvolutionBackwardData::make(weight({4, 6 / groups, 2, 2}), x, {},
                                              {.strides = {2, 2}, .groups = groups});
  };
  EXPECT_EQ(optimize({batch_norm(transposed(1), 6)}), "TransposedConvBias");
  EXPECT_EQ(optimize({batch_norm(transposed(1) + weight({6, 1, 1}), 6)}), "TransposedConvBias");
  EXPECT_EQ(optimize({batch_norm(transposed(1) + weight({12}), 6)}),
            "ConvolutionBackwardData Add MulAdd");
  EXPECT_EQ(optimize({batch_norm(transposed(2), 6)}), "ConvolutionBackwardData MulAdd");
}

TEST_F(Fusion, AScaleAndShiftFoldsIntoTheNextConvolutionUnlessThatPads) {
  const SymbolVar y = opr::relu(conv(x, 4, 3)) * weight({1}) + weight({1});
  EXPECT_EQ(optimize({opr::Convolution::make(y, weight({5, 3, 2, 2})) + weight({5, 1, 1})}),
            "ConvBias ConvBias");
  EXPECT_EQ(optimize({conv(y, 3, 5)}), "ConvBias MulAdd Convolution");
}

TEST_F(Fusion, AShiftThatUndoesALargeOffsetStaysBeforeTheConvolution) {
  HostTensorND pressures({1, 4, 3, 3});
  random.fill_uniform(pressures, 101324, 101326);
  const SymbolVar centred = input_of(pressures) * 0.125 + -101325.0 / 8;
  optimize({opr::Convolution::make(centred, weight({2, 4, 1, 1}))});
  EXPECT_NE(declined.find("the shift is large"), std::string::npos);
}

TEST_F(Fusion, AGatedResidualIsOneMulAdd) {
  EXPECT_EQ(optimize({x + input({2, 4, 1, 1}) * x}), "MulAdd");
}

TEST_F(Fusion, OnlyAValueForEachChannelIsABias) {
  const SymbolVar y = conv(input({1, 4, 4, 4}), 4, 4);
  EXPECT_EQ(optimize({y + weight({1, 4, 4, 4})}), "ConvBias");
  const auto& fused = optimized.outputs[0].var.owner().cast_final_safe<opr::ConvBias>();
  EXPECT_FALSE(fused.param().epilogue.has_bias);
  EXPECT_EQ(optimize({y + weight({4})}), "Convolution Add");
  EXPECT_EQ(optimize({y * weight({4, 1, 1, 1})}), "Convolution Mul");
  EXPECT_EQ(optimize({y + weight({1, 1, 4, 1, 1})}), "Convolution Add");
  EXPECT_EQ(optimize({y + y}), "Convolution Add");
}

TEST_F(Fusion, AnAddendThatMayBroadcastIsNoResidual) {
  const SymbolVar other = input({2, 4, 1, 1}, Shape{Dim(), 4, Dim(), Dim()});
  EXPECT_EQ(optimize({conv(x, 4, 4) + other}), "Convolution Add");
}

TEST_F(Fusion, AnInnerTensorThatIsAnOutputIsReturnedToo) {
  const SymbolVar y = conv(x, 4, 3) + weight({3, 1, 1});
  EXPECT_EQ(optimize({opr::relu(y), y}), "ConvBias Relu");
  EXPECT_TRUE(logged("is needed elsewhere"));
}

TEST_F(Fusion, AMatrixProductTakesAParameterBiasAResidualAndAnActivation) {
  weights_are_parameters = true;
  const SymbolVar a = input({2, 5, 5});
  const SymbolVar product = opr::MatrixMul::make(a, weight({5, 5}));
  EXPECT_EQ(optimize({opr::tanh(product + weight({5}) + a)}), "MatrixMulBias");
  EXPECT_EQ(optimize({product + weight({5, 1})}), "MatrixMul Add");
}

TEST_F(Fusion, BatchNormFoldsIntoAMatrixProductOnlyAlongItsColumns) {
  const SymbolVar w = weight({5, 5});
  EXPECT_EQ(optimize({batch_norm(opr::MatrixMul::make(input({2, 5}), w, {false, true}), 5)}),
            "MatrixMulBias");
  EXPECT_EQ(optimize({batch_norm(opr::MatrixMul::make(input({2, 5, 5}), w), 5)}),
            "MatrixMul MulAdd");
}

TEST_F(Fusion, WrittenOutActivationsAreRecognized) {
  const SymbolVar ramp = opr::min(opr::max(x + 3, 0), 6);
  const SymbolVar erf = opr::Elemwise::make({x / std::numbers::sqrt2}, opr::Elemwise::Mode::Erf);
  const SymbolVar tanh = opr::tanh(0.7978845608 * (x + 0.044715 * opr::pow(x, 3)));
  EXPECT_EQ(optimize({ramp}), "Add Clip");
  EXPECT_EQ(optimize({x * ramp / 6}), "HardSwish");
  EXPECT_EQ(optimize({ramp / 6 * x}), "HardSwish");
  EXPECT_EQ(optimize({opr::sigmoid(x) * x}), "Silu");
  EXPECT_EQ(optimize({x * (erf + 1) * 0.5}), "Gelu");
  EXPECT_EQ(optimize({0.5 * x * (1 + tanh)}), "GeluTanh");
  EXPECT_EQ(optimize({x * ramp / 5}), "Add Clip Mul Div");
  EXPECT_EQ(optimize({opr::max(opr::min(x, 1), 2)}), "Min Max");
}

TEST_F(Fusion, OnlyABorderOfZerosJoinsAConvolution) {
  const std::vector<int64_t> border = {0, 0, 1, 2, 0, 0, 0, 1};
  EXPECT_EQ(optimize({conv(Pad::make(x, border), 4, 3)}), "Convolution");
  EXPECT_EQ(optimize({conv(Pad::make(x, border, Pad::Mode::Constant, 1), 4, 3)}),
            "Pad Convolution");
  EXPECT_EQ(optimize({conv(Pad::make(x, border, Pad::Mode::Edge), 4, 3)}), "Pad Convolution");
  EXPECT_EQ(optimize({conv(Pad::make(x, {0, 1, 0, 0, 0, 0, 0, 0}), 5, 3)}), "Pad Convolution");
  EXPECT_EQ(optimize({conv(Pad::make(x, {0, 0, -1, 0, 0, 0, 0, 0}), 4, 3)}), "Pad Convolution");
}

TEST_F(Fusion, ZerosBeforeAMaxPoolStay) {
  const SymbolVar padded =
      Pad::make(input_of(HostTensorND::full({1, 1, 2, 2}, -1)), {0, 0, 1, 1, 0, 0, 1, 1});
  optimize({opr::Pooling::make(padded, {.window = {2, 2}, .strides = {1}})});
  EXPECT_EQ(results[0].to_vector<float>(), (std::vector<float>{0, 0, 0, 0, -1, 0, 0, 0, 0}));
}

TEST_F(Fusion, SoftmaxFusesOnlyIntoOneRowForEachImage) {
  const auto head = [&](int64_t axis, const TensorShape& shape) {
    const SymbolVar moved = Transpose::make(opr::Softmax::make(x, {axis}), {0, 2, 3, 1});
    return opr::Reshape::make(moved, shape, {.zero_copies = true});
  };
  EXPECT_EQ(optimize({head(1, {0, -1})}), "SoftmaxTransposeReshape2d");
  EXPECT_EQ(optimize({head(1, {1, -1})}), "Softmax Transpose Reshape");
  EXPECT_EQ(optimize({head(2, {0, -1})}), "Softmax Transpose Reshape");
}

using Layout = PassFixture;

TEST_F(Layout, ARegionHasATransposeAtEachEnd) {
  options.disabled_passes = {"chain_convolutions"};
  const SymbolVar x = conv(input({1, 3, 6, 6}, Shape::unknown()), 3, 4);
  const SymbolVar both = opr::Concat::make({x, opr::sin(x) * weight({4, 1, 1})}, 1);
  const SymbolVar pooled = opr::Pooling::make(both, {.window = {2, 2}});
  EXPECT_EQ(optimize({conv(pooled, 8, 2)}),
            "Transpose Convolution Sin Mul Concat MaxPool Convolution Transpose");
}

TEST_F(Layout, ADetectionHeadLosesItsTranspose) {
  const SymbolVar y = Transpose::make(conv(input({1, 3, 5, 4}), 3, 6), {0, 2, 3, 1});
  EXPECT_EQ(optimize({y.reshape({1, -1, 2})}), "Transpose Convolution Reshape");
}

TEST_F(Layout, ShufflesKeepOneTranspose) {
  const SymbolVar y = conv(input({2, 3, 5, 4}, Shape{Dim(), 3, 5, 4}), 3, 8);
  const SymbolVar pixels = Transpose::make(y.reshape({-1, 2, 2, 2, 5, 4}), {0, 1, 4, 2, 5, 3});
  EXPECT_EQ(optimize({pixels.reshape({-1, 2, 10, 8})}),
            "Transpose Convolution Reshape Transpose Reshape");
  const SymbolVar groups = Transpose::make(y.reshape({-1, 2, 4, 5, 4}), {0, 2, 1, 3, 4});
  EXPECT_EQ(optimize({conv(groups.reshape({-1, 8, 5, 4}), 8, 2)}),
            "Transpose Convolution Reshape Transpose Reshape Convolution Transpose");
}

TEST_F(Layout, APixelShuffleOfUnknownSizeKeepsOneTranspose) {
  const SymbolVar y = conv(input({2, 3, 5, 4}, Shape{Dim(), 3, Dim(), Dim()}), 3, 4);
  const SymbolVar two = opr::Slice::make(input({2}).symshape(), {{0, 0, 1}});
  const SymbolVar shape = opr::Concat::make({opr::Slice::make(y.symshape(), {{0, 0, 1}}), two, two,
                                             opr::Slice::make(y.symshape(), {{0, 2, 4}})},
                                            0);
  const std::string titles = optimize({Transpose::make(y.reshape(shape), {0, 3, 1, 4, 2})});
  EXPECT_EQ(titles.find("Transpose", 1), titles.rfind("Transpose")) << titles;
}

TEST_F(Layout, ARegionGoesOnBehindAChannelShuffle) {
  const SymbolVar groups = conv(input({1, 3, 5, 4}), 3, 8).reshape({1, 2, 4, 5, 4});
  const SymbolVar shuffled = Transpose::make(groups, {0, 2, 1, 3, 4}).reshape({1, 8, 5, 4});
  const SymbolVarArray halves = opr::Split::make(shuffled, 1, {4, 4});
  const SymbolVar joined = opr::Concat::make({halves[0], conv(halves[1], 4, 4)}, 1);
  EXPECT_EQ(optimize({joined}),
            "Transpose Convolution Reshape Transpose Reshape Split Convolution Concat Transpose");
}

TEST_F(Layout, TransposesAroundEachConvolutionHideNoFusion) {
  const auto layer = [&](SymbolVar image) {
    image = Transpose::make(Pad::make(image, {0, 1, 1, 0, 0, 1, 1, 0}), {0, 3, 1, 2});
    image = Transpose::make(opr::Convolution::make(image, weight({4, 4, 3, 3})), {0, 2, 3, 1});
    return image * weight({4}) + weight({4});
  };
  const SymbolVar image = input({1, 6, 5, 4});
  const SymbolVar y = opr::relu(layer(image));
  EXPECT_EQ(optimize({opr::relu(layer(y) + y)}), "ConvBias ConvBias");
}

TEST_F(Layout, ANetworkWithItsChannelsLastIsUntouched) {
  const SymbolVar y = opr::Convolution::make(input({1, 5, 5, 3}), weight({3, 3, 3, 4}),
                                             {dnn::Format::NHWC, dnn::FilterFormat::HWIO});
  EXPECT_EQ(optimize({opr::sin(batch_norm(y, 4, dnn::Format::NHWC))}), "ConvBias Sin");
}

}  // namespace
}  // namespace graft
