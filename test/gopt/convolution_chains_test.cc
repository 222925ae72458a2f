#include "graft/opr/pooling.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

using opr::relu;

class Chains : public PassFixture {
 protected:
  SymbolVar depthwise(SymbolVar image, int64_t channels) {
    return opr::Convolution::make(image, weight({channels, 1, 3, 3}),
                                  {.pads = {1}, .groups = channels});
  }
  SymbolVar transposed(SymbolVar like = {}, int64_t groups = 1) {
    return opr::ConvolutionBackwardData::make(weight({4, 6 / groups, 2, 2}), small, like,
                                              {.strides = {2}, .groups = groups});
  }

  SymbolVar x = input({2, 4, 12, 10}, Shape{Dim(), 4, Dim(), Dim()});
  SymbolVar small = input({1, 4, 3, 3});
};

TEST_F(Chains, TakeInTheFirstTranspositionAndAPooling) {
  const SymbolVar y = conv(relu(depthwise(relu(conv(x, 4, 8)), 8)), 8, 5, 1);
  EXPECT_EQ(optimize({opr::Pooling::make(y, {.window = {2, 2}, .strides = {2}})}),
            "ConvolutionChain Transpose");
}

TEST_F(Chains, EndWhereAnImageIsReadTwiceOrIsAnOutput) {
  const SymbolVar first = conv(x, 4, 4);
  const SymbolVar inner = relu(conv(first, 4, 12, 1));
  const SymbolVar y = first + conv(relu(depthwise(inner, 12)), 12, 4, 1);
  EXPECT_EQ(optimize({y}), "ConvolutionChain ConvolutionChain Transpose");
  EXPECT_EQ(optimize({y, inner}), "ConvolutionChain ConvBias Transpose ConvolutionChain Transpose");
}

TEST_F(Chains, ScaleTheInputOfAConvolutionByAGate) {
  const SymbolVar image = relu(conv(x, 4, 8));
  const SymbolVar mean = opr::global_pooling(image, opr::Pooling::Mode::Average);
  const SymbolVar gate = opr::sigmoid(conv(relu(conv(mean, 8, 2, 1)), 2, 8, 1));
  const std::string fused =
      "ConvolutionChain ReduceMean ConvBias ConvBias ConvolutionChain Transpose";
  EXPECT_EQ(optimize({conv(image * gate, 8, 3, 1)}), fused);
  EXPECT_EQ(optimize({conv(image + gate * image, 8, 3, 1)}), fused);
  EXPECT_EQ(optimize({conv(image * conv(image, 8, 1), 8, 3, 1)}),
            "ConvolutionChain Convolution Mul Convolution Transpose");
}

TEST_F(Chains, LeaveOutFiltersThatOutweighTheirImagesOrAreComputed) {
  EXPECT_EQ(optimize({conv(conv(small, 4, 8), 8, 8)}),
            "Transpose Convolution Convolution Transpose");
  EXPECT_EQ(optimize({opr::Convolution::make(conv(x, 4, 3), input({2, 3, 1, 1}))}),
            "ConvolutionChain Convolution Transpose");
}

TEST_F(Chains, AreCutAtTheirLongest) {
  SymbolVar y = x;
  for (int i = 0; i < 30; ++i) y = conv(y, 4, 4, 1);
  EXPECT_EQ(optimize({y}), "ConvolutionChain ConvolutionChain Transpose");
}

TEST_F(Chains, GiveWayToAPreferredAlgorithm) {
  options.preferred_algorithms = {"Convolution/gemm"};
  EXPECT_EQ(optimize({conv(conv(x, 4, 8), 8, 8)}), "Transpose Convolution Convolution Transpose");
}

using TransposedEpilogues = Chains;

TEST_F(TransposedEpilogues, TakeABiasAResidualAndAnActivation) {
  const SymbolVar residual = input({1, 6, 6, 6});
  EXPECT_EQ(optimize({relu(transposed() + weight({6, 1, 1}))}),
            "Transpose TransposedConvBias Transpose");
  options.disabled_passes = {"channels_last"};
  EXPECT_EQ(optimize({relu(residual + (transposed() + weight({1, 6, 1, 1})))}),
            "TransposedConvBias");
  const SymbolVar larger = input({1, 6, 7, 7});
  EXPECT_EQ(optimize({transposed(larger) + larger}), "TransposedConvBias");
}

TEST_F(TransposedEpilogues, LeaveNearMisses) {
  options.disabled_passes = {"channels_last"};
  EXPECT_EQ(optimize({transposed() + weight({6})}), "ConvolutionBackwardData Add");
  EXPECT_EQ(optimize({relu(transposed()) + weight({6, 1, 1})}), "TransposedConvBias Add");
  EXPECT_EQ(optimize({relu(transposed(input({1, 6, 7, 7})))}), "ConvolutionBackwardData Relu");
  EXPECT_EQ(optimize({relu(transposed({}, 2))}), "ConvolutionBackwardData Relu");
}

}  // namespace
}  // namespace graft
