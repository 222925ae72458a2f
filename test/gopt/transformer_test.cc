// Attention, projections and layer normalization, as exporters write them.
#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>

#include "graft/graph/context.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

using namespace opr;
using testing::HasSubstr;
using testing::Not;
using Axes = std::vector<int64_t>;

class Transformer : public PassFixture {
 protected:
  SymbolVar tokens(int64_t width = 12) { return input({2, 7, width}, Shape{Dim(), Dim(), width}); }
  SymbolVar linear(SymbolVar x, int64_t outputs = 12) {
    return MatrixMul::make(x, weight({12, outputs})) + weight({outputs});
  }
  SymbolVar reshape(SymbolVar x, const Axes& sizes) {
    return Reshape::make(x, integers(*graph, sizes), {.zero_copies = true});
  }
  SymbolVar heads(SymbolVar x, const Axes& order = {0, 2, 1, 3}) {
    return Transpose::make(reshape(x, {0, 0, 3, 4}), order);
  }
  static SymbolVar scores(SymbolVar q, SymbolVar k) {
    return MatrixMul::make(q, Transpose::make(k, {0, 1, 3, 2}));
  }
  static SymbolVar mix(SymbolVar masked, SymbolVar v) {
    return Transpose::make(MatrixMul::make(Softmax::make(masked), v), {0, 2, 1, 3});
  }
  SymbolVar flags(const TensorShape& shape) {
    HostTensorND values(shape, DType::Bool);
    for (size_t i = 0; i < values.size(); ++i) values.ptr<bool>()[i] = i % 3 == 0 && i > 7;
    return input_of(values);
  }
  static SymbolVar normalized(SymbolVar x, const Axes& axes = {-1}) {
    const SymbolVar centred = x - reduce_mean(x, axes, true);
    return centred / sqrt(reduce_mean(pow(centred, 2), axes, true) + 1e-5);
  }
};

TEST_F(Transformer, BertsAttentionReadsOneMergedProjection) {
  const SymbolVar x = tokens();
  const SymbolVar q = heads(linear(x));
  const SymbolVar k = heads(MatrixMul::make(x, weight({12, 12})), {0, 2, 3, 1});
  const SymbolVar y = mix(MatrixMul::make(q, k) / 2 + input({2, 1, 1, 7}), heads(linear(x)));
  EXPECT_EQ(optimize({y}), "MatrixMulBias Reshape Attention");
}

TEST_F(Transformer, Gpt2sAttentionReadsItsSplitInPlace) {
  const SymbolVarArray parts = Split::make(tokens(36), {}, {.axis = 2, .count = 3});
  const SymbolVar scaled = scores(heads(parts[0]), heads(parts[1])) * 0.5;
  const SymbolVar causal = where(flags({7, 7}), scaled, scaled.make_scalar(-FLT_MAX));
  EXPECT_EQ(optimize({mix(causal + input({2, 1, 1, 7}), heads(parts[2]))}), "Reshape Attention");
}

TEST_F(Transformer, PackedHeadsAreReadInPlaceHoweverTheyAreSelected) {
  const SymbolVar packed = Transpose::make(input({2, 7, 3, 2, 4}), {2, 0, 3, 1, 4});
  const SymbolVar q =
      Gather::make(packed, ImmutableTensor::make(*graph, HostTensorND::of<int64_t>({}, {0})));
  const SymbolVar k = Squeeze::make(Slice::make(packed, {{0, 1, 2}}), Axes{0});
  const SymbolVar v = Squeeze::make(Split::make(packed, {}, {.count = 3})[2], Axes{0});
  EXPECT_EQ(optimize({mix(scores(q * 0.5, k), v)}), "Attention");
}

TEST_F(Transformer, DynamosAttentionKeepsItsZerosForFullyMaskedRows) {
  const auto repeated = [&](SymbolVar x) {
    return Unsqueeze::make(x, Axes{2}).broadcast({2, 2, 3, 7, 4}).reshape({2, 6, 7, 4});
  };
  const SymbolVar flat = repeated(input({2, 2, 7, 4})).reshape({-1, 7, 4});
  const SymbolVar k = Transpose::make(flat, {0, 2, 1}).reshape({2, 6, 4, 7});
  const SymbolVar product = MatrixMul::make(input({2, 6, 5, 4}) * 0.7, k * 0.7);
  const SymbolVar p = Softmax::make(where(flags({5, 7}), product, k.make_scalar(-INFINITY)));
  const SymbolVar safe = where(Elemwise::make({p}, Elemwise::Mode::IsNan), p.make_scalar(0), p);
  EXPECT_EQ(optimize({MatrixMul::make(safe, repeated(input({2, 2, 7, 4})))}), "Attention");
}

TEST_F(Transformer, AMaskMayFillWhereItIsTrueOrEnlargeTheBatch) {
  const SymbolVar product = scores(input({1, 3, 1, 4}), input({1, 3, 7, 4}));
  const SymbolVar masked = where(flags({2, 1, 5, 7}), product.make_scalar(-3), product);
  EXPECT_EQ(optimize({mix(masked, input({1, 3, 7, 2}))}), "Not Attention");
}

TEST_F(Transformer, AttentionDeclinesNearMisses) {
  const SymbolVar x = input({2, 3, 4, 4});
  const SymbolVar product = scores(x, x);
  const SymbolVar p = Softmax::make(product);
  EXPECT_THAT(optimize({MatrixMul::make(p, x), p}), Not(HasSubstr("Attention")));
  for (const Softmax::Param param : {Softmax::Param{.axis = 2}, Softmax::Param{.log = true}}) {
    EXPECT_THAT(optimize({MatrixMul::make(Softmax::make(product, param), x)}),
                Not(HasSubstr("Attention")));
  }
  EXPECT_THAT(optimize({MatrixMul::make(p, x, {.transpose_a = true})}),
              Not(HasSubstr("Attention")));
}

TEST_F(Transformer, ASoftmaxBetweenTwoLayersIsNoAttention) {
  const SymbolVar hidden = Softmax::make(MatrixMul::make(input({3, 8}), weight({8, 6})), {-1});
  EXPECT_EQ(optimize({MatrixMul::make(hidden, weight({6, 4}))}), "MatrixMul Softmax MatrixMul");
}

TEST_F(Transformer, AttentionLeavesMovesThatOnlyLookLikeItsOwn) {
  const SymbolVar x = input({2, 4, 4, 4});
  const auto tiled = [&](SymbolVar y) {
    return Unsqueeze::make(y, Axes{1}).broadcast({2, 2, 2, 4, 4}).reshape({2, 4, 4, 4});
  };
  EXPECT_THAT(optimize({mix(scores(x, tiled(input({2, 2, 4, 4}))), tiled(input({2, 2, 4, 4})))}),
              HasSubstr("Broadcast"));
  const SymbolVar scrambled =
      Transpose::make(x.reshape({4, 8, 4}), {0, 2, 1}).reshape({2, 4, 4, 4});
  EXPECT_THAT(optimize({mix(MatrixMul::make(x, scrambled), x)}), HasSubstr("Transpose"));
  const SymbolVar askew = heads(Slice::make(tokens(36), {{2, 4, 16}}));
  EXPECT_THAT(optimize({mix(scores(askew, askew), askew)}), HasSubstr("Slice"));
  EXPECT_EQ(
      optimize({Transpose::make(MatrixMul::make(Softmax::make(scores(x, x)), x), {0, 1, 3, 2})}),
      "Attention Transpose");
}

TEST_F(Transformer, HeadsMayRegroupTheRowsOfAProjection) {
  const SymbolVarArray parts = Split::make(input({14, 24}), {}, {.axis = 1, .count = 2});
  const auto regrouped = [](SymbolVar x) {
    return Transpose::make(x.reshape({2, 7, 3, 4}), {0, 2, 1, 3});
  };
  const SymbolVar k = regrouped(parts[1]);
  EXPECT_THAT(optimize({mix(scores(regrouped(parts[0]), k), k)}), Not(HasSubstr("Split")));
}

TEST_F(Transformer, ProjectionsMergeUnlessAWeightWouldBeHeldTwice) {
  const SymbolVar x = tokens();
  const SymbolVar shared = weight({5, 12});
  const SymbolVar a = MatrixMul::make(x, shared, {.transpose_b = true});
  const SymbolVar b = MatrixMul::make(x, weight({9, 12}), {.transpose_b = true});
  EXPECT_EQ(optimize({a, b}), "MatrixMul Slice Slice");
  EXPECT_EQ(optimize({a, b, MatrixMul::make(tokens(), shared, {.transpose_b = true})}),
            "MatrixMul MatrixMul MatrixMul");
  EXPECT_EQ(optimize({a, relu(b)}), "MatrixMul MatrixMulBias");
}

TEST_F(Transformer, ATiedEmbeddingIsReadFromItsPackedCopy) {
  const SymbolVar table = weight({300, 70});
  const SymbolVar ids = input_of(HostTensorND::of<int64_t>({3}, {299, 0, -7}));
  const SymbolVar rows = Gather::make(table, ids);
  EXPECT_EQ(optimize({MatrixMul::make(rows, table, {.transpose_b = true})}),
            "TiedGather MatrixMul");
  EXPECT_EQ(optimize({rows, MatrixMul::make(input({2, 300}), table)}), "Gather MatrixMul");
}

TEST_F(Transformer, OnlyTheRowsThatAreUsedAreMultiplied) {
  const SymbolVar x = tokens();
  const SymbolVar middle = linear(x) + x;
  const SymbolVar y = normalized(linear(relu(linear(normalized(middle)))) + middle);
  const auto token = [&](int64_t index) {
    return Gather::make(y, ImmutableTensor::make(*graph, HostTensorND::of<int64_t>({}, {index})),
                        1);
  };
  const std::string layer = "MatrixMulBias LayerNorm MatrixMulBias MatrixMulBias LayerNorm";
  EXPECT_EQ(optimize({token(0)}), "Slice " + layer + " Gather");
  EXPECT_EQ(optimize({token(-1)}), "Slice " + layer + " Gather");
  EXPECT_EQ(optimize({Slice::make(y, {{1, -3}})}), "Slice " + layer);
  EXPECT_EQ(optimize({Slice::make(y, {{2, -3}})}), layer + " Slice");
  EXPECT_EQ(optimize({Slice::make(y, {{.axis = 1, .step = 2}})}), layer + " Slice");
  EXPECT_EQ(optimize({token(0), token(1)}), layer + " Gather Gather");
  EXPECT_THAT(optimize({token(2), middle}), testing::StartsWith("MatrixMulBias LayerNorm Slice"));
}

TEST_F(Transformer, ReshapesAroundAProductLetItsEpilogueThrough) {
  const SymbolVar x = input({1, 7, 12}, Shape{1, Dim(), 12});
  const SymbolVar y = linear(x.reshape({-1, 12}));
  EXPECT_EQ(optimize({Elemwise::make({y.reshape({1, -1, 12}) + x}, Elemwise::Mode::GeluTanh)}),
            "MatrixMulBias");
  EXPECT_EQ(optimize({relu(y.reshape({1, -1, 6}))}), "Reshape MatrixMulBias Reshape Relu");
}

TEST_F(Transformer, AReshapeThatCopiesTheNumberOfColumnsStaysAfterItsProduct) {
  const SymbolVar y = linear(input({4, 4, 12}).reshape({-1, 12}), 4);
  EXPECT_EQ(optimize({relu(reshape(y, {-1, 0, 4}))}), "Reshape MatrixMulBias Reshape Relu");
  EXPECT_EQ(optimize({relu(reshape(y, {4, 0, -1}))}), "Reshape MatrixMulBias Reshape Relu");
  EXPECT_EQ(optimize({relu(reshape(y, {0, 1, 4}))}), "Reshape MatrixMulBias");
}

TEST_F(Transformer, LayerAndRmsNormalizationAreRecognized) {
  const SymbolVar x = tokens();
  EXPECT_EQ(optimize({normalized(x) * weight({12}) + weight({1, 1, 12})}), "LayerNorm");
  const SymbolVar deviation = sqrt(reduce_mean(x * x, {2}, true) + 1e-6);
  EXPECT_EQ(optimize({weight({12}) * (x * (1 / deviation))}), "LayerNorm");
  EXPECT_EQ(optimize({normalized(x + input({7, 12})) * weight({12})}), "AddLayerNorm");
}

TEST_F(Transformer, ANormalizationInFloat16DoesNotOverflowInItsSquares) {
  const HostTensorND row = HostTensorND::of<float>({1, 4}, {1000, -1000, 5000, 3000});
  const SymbolVar x = Host2DeviceCopy::make(*graph, {DType::Float16, {Dim(), 4}});
  const SymbolVar widely = Cast::make(pow(Cast::make(x, DType::Float32), 2), DType::Float16);
  const SymbolVar narrowly = pow(x, 2);
  for (const SymbolVar squares : {narrowly, widely}) {
    const SymbolVar y = x / sqrt(reduce_mean(squares, {-1}, true) + 1e-5);
    Context context(Executable::make(Network::of({y}), {}));
    context.set_input(size_t{0}, row.astype(DType::Float16));
    context.run();
    EXPECT_THAT(context.output(0).to_vector<float>(),
                testing::Pointwise(testing::FloatNear(1e-3F), {1 / 3.F, -1 / 3.F, 5 / 3.F, 1.F}));
  }
}

// The mask becomes the residual of a product by weights, and so stays out of the paired sums.
TEST_F(Transformer, AMaskOfInfinitiesOnProductsByWeightsHidesOnlyItsKeys) {
  HostTensorND mask = HostTensorND::zeros({9, 40});
  for (size_t i = 0; i < mask.size(); i += 3) mask.ptr<float>()[i] = -INFINITY;
  options.preferred_algorithms = {"MatrixMul/paired"};
  const SymbolVar masked = MatrixMul::make(input({9, 900}), weight({900, 40})) + input_of(mask);
  EXPECT_EQ(optimize({MatrixMul::make(Softmax::make(masked), weight({40, 8}))}),
            "MatrixMulBias Softmax MatrixMul");
  EXPECT_THAT(results[0].to_vector<float>(), testing::Each(testing::FloatNear(0, 1)));
}

TEST_F(Transformer, LayerNormalizationDeclinesNearMisses) {
  const SymbolVar x = input({2, 12, 12});
  EXPECT_THAT(optimize({normalized(x, {1})}), Not(HasSubstr("LayerNorm")));
  EXPECT_EQ(optimize({normalized(x) * weight({12, 1})}), "LayerNorm Mul");
  EXPECT_EQ(optimize({normalized(x + input({12, 1}))}), "Add LayerNorm");
  const SymbolVar sum = x + input({12});
  EXPECT_EQ(optimize({normalized(sum), sum}), "Add LayerNorm");
}

}  // namespace
}  // namespace graft
