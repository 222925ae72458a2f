// What shape rules and value rules prove before a graph runs.
#include "graft/graph/tensor_generator.h"
#include "graft/opr/arg_reduce.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/convolution.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/resize.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;

class Inferred : public GraphTest {
 protected:
  SymbolVar image() { return declared({Dim::named("n"), 8, Dim::named("h"), Dim::named("w")}); }
};

std::string shape(SymbolVar var) { return var.type().shape.to_string(); }
std::string values(SymbolVar var) {
  return var->facts().values ? cat(*var->facts().values) : "nothing";
}

TEST_F(Inferred, ConvolutionKeepsSymbols) {
  const SymbolVar x = image();
  const SymbolVar filter = declared({8, 8, 3, 3});
  EXPECT_TRUE(Convolution::make(x, filter, {.pads = {1}}).type().shape == x.type().shape);
  EXPECT_EQ(shape(Convolution::make(x, filter)), "[n, 8, h-2, w-2]");
  EXPECT_EQ(shape(Convolution::make(x, filter, {.strides = {2}, .padding = dnn::Padding::SAME})),
            "[n, 8, (h+1)/2, (w+1)/2]");
  EXPECT_EQ(shape(Convolution::make(declared(Shape::unknown()), filter)), "[?, 8, ?, ?]");
  EXPECT_EQ(shape(ConvolutionBackwardData::make(declared({8, 3, 4, 4}), x, {},
                                                {.strides = {2}, .pads = {1}})),
            "[n, 3, 2*h, 2*w]");
}

TEST_F(Inferred, SameConvolutionWithDilationKeepsTheSize) {
  EXPECT_EQ(shape(Convolution::make(declared({1, 1, 22, 27}), declared({1, 1, 3, 3}),
                                    {.dilations = {2}, .padding = dnn::Padding::SAME})),
            "[1, 1, 22, 27]");
}

TEST_F(Inferred, PoolingHasAFormulaOnlyWhereItHoldsForEverySize) {
  const SymbolVar x = image();
  EXPECT_EQ(shape(Pooling::make(x, {.window = {3, 3}, .strides = {2}, .pads = {1}})),
            "[n, 8, (h+1)/2, (w+1)/2]");
  // A height of 1 gives one clipped window, so this is not h/2.
  const Pooling::Param halving{.window = {2, 2}, .strides = {2}};
  const Shape pooled = Pooling::make(x, halving).type().shape;
  EXPECT_FALSE(pooled[2] == x.type().shape[2] / 2);
  EXPECT_TRUE(pooled == Pooling::make(relu(x), halving).type().shape);
  EXPECT_EQ(shape(Pooling::make(declared({1, 1, 1, 4}), halving)), "[1, 1, 1, 2]");
  EXPECT_EQ(
      shape(Pooling::make(declared({1, 1, 9, 9}),
                          {.window = {4, 4}, .strides = {4}, .pads = {2}, .ceil_mode = true})),
      "[1, 1, 3, 3]");
  EXPECT_EQ(shape(global_pooling(x, Pooling::Mode::Average)), "[n, 8, 1, 1]");
}

TEST_F(Inferred, ResizeFollowsScalesAndSizes) {
  const SymbolVar x = image();
  EXPECT_EQ(shape(Resize::by_scales(x, {1, 1, 2, 3})), "[n, 8, 2*h, 3*w]");
  EXPECT_EQ(shape(Resize::make(declared({1, 8, 4, 4}), x.symshape())), "[n, 8, h, w]");
  EXPECT_EQ(shape(Resize::make(x, declared({2}), {.axes = {2, 3}})), "[n, 8, ?, ?]");
  EXPECT_EQ(shape(Resize::by_scales(declared({10, 5}), {0.7F, 0.5F})), "[7, 2]");
  const SymbolVar wide = declared({2, 4});
  EXPECT_EQ(shape(Resize::to_sizes(wide, {7, 8}, {.aspect = dnn::ResizeAspect::NotLarger})),
            "[4, 8]");
  EXPECT_EQ(shape(Resize::to_sizes(wide, {7, 8}, {.aspect = dnn::ResizeAspect::NotSmaller})),
            "[7, 14]");
}

TEST_F(Inferred, DataMovementsKeepSymbols) {
  const SymbolVar x = image();
  EXPECT_EQ(shape(Concat::make({x, x}, -2)), "[n, 8, 2*h, w]");
  EXPECT_EQ(shape(Split::make(x, 1, {3, -1})[1]), "[n, 5, h, w]");
  EXPECT_EQ(shape(Split::make(x, {}, {.axis = 1, .count = 3})[2]), "[n, 2, h, w]");
  EXPECT_EQ(shape(Slice::make(x, {{.axis = 1, .start = -3}, {.axis = 2, .step = 2}})),
            "[n, 3, (h+1)/2, w]");
  EXPECT_EQ(shape(Slice::make(x, {{3, -1, INT64_MIN, -1}})), "[n, 8, h, w]");
  EXPECT_EQ(shape(Pad::make(x, {0, 0, 1, 2, 0, -1, 1, 3})), "[n, 7, h+2, w+5]");
  EXPECT_EQ(shape(Gather::make(x, declared({2, 5}, DType::Int32), 2)), "[n, 8, 2, 5, w]");
  EXPECT_EQ(shape(Transpose::make(x, {0, 2, -1, 1})), "[n, h, w, 8]");
  EXPECT_EQ(shape(Unsqueeze::make(x, {0, -1})), "[1, n, 8, h, w, 1]");
  EXPECT_EQ(shape(ArgReduce::make(x, {.axis = 1})), "[n, h, w]");
  EXPECT_EQ(shape(reduce_sum(x, {1, -1}, true)), "[n, 1, h, 1]");
}

TEST_F(Inferred, ProductsAndFunctionsBroadcastSymbols) {
  const SymbolVar x = image();
  EXPECT_TRUE((x * declared({8, 1, 1}) + x).type().shape == x.type().shape);
  EXPECT_EQ(shape(MatrixMul::make(x, declared({Dim(), 5}))), "[n, 8, h, 5]");
  EXPECT_EQ(shape(SoftmaxTransposeReshape2d::make(declared({Dim::named("n"), 2, 3, 4}))),
            "[n, 24]");
}

TEST_F(Inferred, IndicesAndComparisonsHaveTypesOfTheirOwn) {
  const SymbolVar x = image();
  EXPECT_EQ(ArgReduce::make(x, {}).dtype(), DType::Int64);
  EXPECT_EQ(x.symshape().dtype(), DType::Int64);
  EXPECT_EQ(Elemwise::make({x}, Elemwise::Mode::IsNan).dtype(), DType::Bool);
  EXPECT_EQ(where(x > 0, x, x).dtype(), DType::Float32);
}

TEST_F(Inferred, EqualNamesDoNotPromiseEqualSizes) {
  const SymbolVar a = declared({Dim::named("n")});
  const SymbolVar b = declared({Dim::named("n")});
  EXPECT_FALSE((a + b).type().shape == a.type().shape);
}

TEST_F(Inferred, SizesFlowThroughShapeGatherAndConcat) {
  const SymbolVar x = declared({Dim::named("n"), 8, 2, 2});
  const SymbolVar batch = Gather::make(x.symshape(), scalar(graph(), 0, DType::Int64));
  const SymbolVar sizes = Concat::make({Unsqueeze::make(batch, list({0})), list({-1})}, 0);
  EXPECT_EQ(values(sizes), "[n, -1]");
  EXPECT_EQ(shape(x.reshape(sizes)), "[n, 32]");
  EXPECT_EQ(shape(Reshape::make(x, TensorShape{0, -1, 4}, {.zero_copies = true})), "[n, 8, 4]");
}

TEST_F(Inferred, SizesFlowThroughSlicesCastsAndArithmetic) {
  const SymbolVar sizes = image().symshape();
  const SymbolVar space = Slice::make(sizes, {{.start = 2}});
  EXPECT_EQ(values(Slice::make(sizes, {{0, -1, INT64_MIN, -2}})), "[w, 8]");
  EXPECT_EQ(values(Gather::make(sizes, list({-1, 1, 0}))), "[w, 8, n]");
  EXPECT_EQ(values(Cast::make(space, DType::Int32) * 2 + 1), "[2*h+1, 2*w+1]");
  EXPECT_EQ(values(reduce_prod(Slice::make(sizes, {{.end = 2}}))), "[8*n]");
  EXPECT_EQ(shape(declared({1}).broadcast(space / 2)), "[h/2, w/2]");
}

TEST_F(Inferred, ValuesFollowMatrices) {
  const SymbolVar a = list({1, 2, 3, 4}).reshape({2, 2});
  const SymbolVar b = list({5, 6}).reshape({2, 1});
  EXPECT_EQ(values(Concat::make({a, b}, 1)), "[1, 2, 5, 3, 4, 6]");
  EXPECT_EQ(values(Gather::make(a, list({1}), 1)), "[2, 4]");
}

TEST_F(Inferred, ValuesNeverDisagreeWithTheKernels) {
  // Division truncates toward zero, and a narrow type wraps.
  EXPECT_NE(values(list({-3}) / 2), "[-2]");
  EXPECT_EQ(values(Cast::make(list({int64_t{1} << 32}), DType::Int32)), "nothing");
}

// A random operator on axis 2 of a tensor of rank 3.
SymbolVar random_layer(uint64_t seed, SymbolVar x, SymbolVar filter) {
  Random random(seed);
  const std::vector<int64_t> strides = {random.integer(1, 3)};
  const std::vector<int64_t> pads = {random.integer(0, 2), random.integer(0, 2)};
  const auto padding = static_cast<dnn::Padding>(random.integer(0, 3));
  const int64_t size = random.integer(1, 4);
  switch (seed % 5) {
    case 0:
      return Convolution::make(
          x, filter, {.strides = strides, .dilations = {size}, .padding = padding, .pads = pads});
    case 1:
      return Pooling::make(x, {.window = {size},
                               .strides = strides,
                               .padding = padding,
                               .pads = pads,
                               .ceil_mode = seed % 3 == 0});
    case 2:
      return Slice::make(x, {{2, pads[0] - 1, pads[1] == 0 ? size : INT64_MAX, strides[0]}});
    case 3:
      return Split::make(x, {}, {.axis = 2, .count = size})[random.integer(0, size - 1)];
    default:
      return Resize::by_scales(x, {static_cast<float>(size) / 2}, {.axes = {2}});
  }
}

// `size` at the value `n` of `symbol`, if it is provably (symbol * a + b) / c for small a, b and c.
std::optional<int64_t> substituted(const Dim& size, const Dim& symbol, int64_t n) {
  for (const int64_t a : {1, 2}) {
    for (int64_t b = -4; b <= 6; ++b) {
      for (const int64_t c : {1, 2, 3, 4}) {
        if (size == (symbol * a + b) / c) return (n * a + b) / c;
      }
    }
  }
  return std::nullopt;
}

TEST_F(Inferred, AFormulaHoldsForEverySizeThatTheOperatorTakes) {
  const SymbolVar x = declared({1, 1, Dim::named("h")});
  const SymbolVar filter = declared({1, 1, 2});
  int nr_compared = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const SymbolVar y = random_layer(seed, x, filter);
    for (int64_t h = 0; h < 8; ++h) {
      const auto predicted = substituted(y.type().shape[2], x.type().shape[2], h);
      SymbolVar actual;
      const auto make = [&] { actual = random_layer(seed, declared({1, 1, h}), filter); };
      if (!predicted || fails_with(make, {})) continue;
      ASSERT_EQ(actual.shape()[2], *predicted) << cat(y.owner().op().attributes(), " at ", h);
      ++nr_compared;
    }
  }
  EXPECT_GT(nr_compared, 1000);
}

TEST_F(Inferred, AnUnknownRankPassesThrough) {
  const SymbolVar x = declared(Shape::unknown());
  const SymbolVar vector = declared({3});
  const SymbolVarArray same = {Softmax::make(x), BatchNorm::make(x, vector, vector, vector, vector),
                               Cast::make(x, DType::Int8), x * 2 + x};
  for (const SymbolVar y : same) {
    EXPECT_TRUE(y.type().shape == x.type().shape);
  }
  const SymbolVarArray unranked = {
      Concat::make({x, x}, 1),    Split::make(x, 0, {1, 2})[1], Slice::make(x, {{.start = 1}}),
      Gather::make(x, list({0})), Pad::make(x, {1, 1}),         Resize::by_scales(x, {2}),
      ArgReduce::make(x, {}),     reduce_sum(x, {0}),           MatrixMul::make(x, x)};
  for (const SymbolVar y : unranked) {
    EXPECT_EQ(shape(y), "[...]");
  }
  EXPECT_EQ(shape(Concat::make({x, declared({2, 3})}, 0)), "[?, 3]");
  EXPECT_EQ(shape(Pooling::make(x, {.window = {2}})), "[?, ?, ?]");
}

TEST_F(Inferred, TheBoundTensorGivesAnExampleShapeAndPromisesNothing) {
  const SymbolVar x = input(HostTensorND::zeros({2, 3, 4}));
  const SymbolVar y = Slice::make(x.reshape(x.symshape()), {{.axis = -1, .start = 1}});
  EXPECT_EQ(y.shape().to_string(), "[2, 3, 3]");
  EXPECT_EQ(shape(y), "[...]");
}

}  // namespace
}  // namespace graft::test
