#include "graft/opr/grad.h"

#include <cmath>

#include "graft/graph/comparison.h"
#include "graft/graph/network.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/add_update.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/convolution.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reduce.h"
#include "graft/opr/resize.h"
#include "graft/opr/set_gradient.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions grad_exemptions = {
    without_gradient("StopGradient", "hides its input from gradients"),
};

using namespace opr;
using Grad = GraphTest;

TEST_F(Grad, CanBeTakenAgainAndAgain) {
  const SymbolVar x = input({2}, {2, -3});
  SymbolVar y = x * x * x;
  for (const std::vector<double>& expected :
       {std::vector<double>{12, 27}, {12, -18}, {6, 6}, {0, 0}}) {
    y = grad(reduce_sum(y), x);
    EXPECT_TRUE(gives(y, {2}, expected));
  }
}

TEST_F(Grad, SumsOverPathsAndBroadcastAxes) {
  const SymbolVar a = input({2, 1}, {1, 2});
  const SymbolVar b = input({3}, {10, 20, 30});
  const SymbolVarArray grads = grad(reduce_sum(a * b + a), SymbolVarArray{a, b});
  EXPECT_TRUE(gives(grads[0], {2, 1}, {63, 63}));
  EXPECT_TRUE(gives(grads[1], {3}, {3, 3, 3}));
}

TEST_F(Grad, ReachesInnerVariablesAndGoesOnPastThem) {
  const SymbolVar x = input({1, 1}, {3});
  const SymbolVar inner = x * 2;
  const SymbolVar loss = inner * inner;
  const SymbolVarArray grads = grad(loss, {loss, inner, x});
  EXPECT_TRUE(gives(grads[0], {1, 1}, {1}));
  EXPECT_TRUE(gives(grads[1], {1, 1}, {12}));
  EXPECT_TRUE(gives(grads[2], {1, 1}, {24}));
}

TEST_F(Grad, IsZeroWhereNothingFlows) {
  const SymbolVar x = input({2}, {1.5, 2.5});
  const SymbolVar whole = Cast::make(Cast::make(x, DType::Int32), DType::Float32);
  EXPECT_TRUE(gives(grad(reduce_sum(whole), x), {2}, {0, 0}));
  EXPECT_TRUE(gives(grad(nr_elements(x, DType::Float32), x), {2}, {0, 0}));
  EXPECT_TRUE(gives(grad(reduce_sum(Split::make(x, 0, {1, 1})[1]), x), {2}, {0, 1}));
}

TEST_F(Grad, SeedsWeighSeveralOutputs) {
  const SymbolVar x = input({2}, {1, 2});
  const SymbolVarArray seeds = {input({2}, {10, 100}), input({}, {3})};
  EXPECT_TRUE(gives(grad({x * x, reduce_sum(x)}, seeds, {x})[0], {2}, {23, 403}));
}

TEST_F(Grad, TiesShare) {
  const SymbolVar x = input({3}, {5, 1, 5});
  EXPECT_TRUE(gives(grad(reduce_max(x), x), {3}, {0.5, 0, 0.5}));
  EXPECT_TRUE(gives(grad(reduce_sum(max(x, x)), x), {3}, {1, 1, 1}));
}

TEST_F(Grad, ZerosDoNotBecomeNan) {
  const SymbolVar x = input({2, 3}, {2, 0, 3, 0, 0, 4});
  EXPECT_TRUE(gives(grad(reduce_sum(reduce_prod(x, {1})), x), {2, 3}, {0, 6, 0, 0, 0, 0}));
  const SymbolVar zero = input({}, {0});
  EXPECT_TRUE(gives(grad(pow(zero, 0), zero), {}, {0}));
  EXPECT_TRUE(gives(grad(pow(0, zero + 2), zero), {}, {0}));
}

TEST_F(Grad, AFusedNodeCountsARepeatedInputOnceForEachUse) {
  const SymbolVar x = input({1, 1}, {3});
  EXPECT_TRUE(gives(grad(MatrixMulBias::make(x, x, {}, x), x), {1, 1}, {7}));
  // The residual is the very node that the decomposition builds.
  const SymbolVar twice = MatrixMulBias::make(x, x, {}, MatrixMul::make(x, x));
  EXPECT_TRUE(gives(grad(twice, x), {1, 1}, {12}));
}

TEST_F(Grad, OfAConvolutionIsItsTwoBackwardNodes) {
  const SymbolVar x = declared({1, 2, 4, 4});
  const SymbolVar filter = declared({3, 2, 3, 3});
  const SymbolVar loss = reduce_sum(Convolution::make(x, filter, {}, "conv"));
  EXPECT_TRUE(grad(loss, x).owner().same_type<ConvolutionBackwardData>());
  EXPECT_TRUE(grad(loss, filter).owner().same_type<ConvolutionBackwardFilter>());
  EXPECT_EQ(grad(loss, filter).owner().name(), "conv/grad");
}

TEST_F(Grad, BuildsNothingForInputsThatWereNotAskedAbout) {
  const SymbolVar filter = declared({3, 2, 3, 3});
  grad(reduce_sum(Convolution::make(declared({1, 2, 4, 4}), filter)), filter);
  EXPECT_TRUE(std::ranges::none_of(graph().nodes(), [](const OperatorNode& node) {
    return node.same_type<ConvolutionBackwardData>();
  }));
}

// The second derivative of a few layers, for their input.
SymbolVar curvature(SymbolVar x, SymbolVar filter, SymbolVar vector) {
  const SymbolVar padded = Pad::make(Concat::make({x, sin(x)}, 1), {0, 0, 1, 0, 0, 0, 0, 1});
  const SymbolVar features = ConvBias::make(padded, filter, vector);
  const auto norm = BatchNormTraining::make(features, vector, vector, vector, vector);
  const SymbolVar loss = reduce_sum(global_pooling(tanh(norm.y), Pooling::Mode::Average)) +
                         reduce_mean(norm.running_variance * norm.batch_mean);
  return grad(reduce_sum(grad(loss, x) * x), x);
}

// Rules take shortcuts where shapes are known, which they are not in the operators' own cases.
TEST_F(Grad, IsTheSameWhetherOrNotShapesAreKnown) {
  HostTensorGenerator<double> generate(0, 1, 5);
  SymbolVarArray known;
  SymbolVarArray unknown;
  for (const TensorShape& shape : {TensorShape{2, 1, 3, 4}, {3, 2, 2, 2}, {3}}) {
    const HostTensorND value = *generate(shape);
    known.push_back(SharedDeviceTensor::make(graph(), value));
    unknown.push_back(input(value));
  }
  const Comparison comparison =
      compare(value_of(curvature(unknown[0], unknown[1], unknown[2])),
              value_of(curvature(known[0], known[1], known[2])), {.of_largest = 1e-10});
  EXPECT_EQ(comparison.mismatch.value_or(""), "");
  EXPECT_GT(comparison.largest_expected, 0);
}

TEST_F(Grad, WalksALongChain) {
  const SymbolVar x = declared({});
  SymbolVar y = x;
  for (int i = 0; i < 100000; ++i) y = -y;
  // The seed, and one negation for each of the chain's.
  EXPECT_EQ(topological_order({grad(y, x)}).size(), 100001);
}

TEST_F(Grad, ReachesTheStartAndTheStepOfARange) {
  const SymbolVarArray bounds = {input({}, {1}), input({}, {7.5}), input({}, {2})};
  const SymbolVar numbers = Range::make(bounds[0], bounds[1], bounds[2]);
  const SymbolVarArray grads = grad(reduce_sum(numbers * numbers), bounds);
  EXPECT_TRUE(gives(grads[0], {}, {2 * (1 + 3 + 5 + 7)}));
  EXPECT_TRUE(gives(grads[1], {}, {0}));
  EXPECT_TRUE(gives(grads[2], {}, {2 * (3 + 2 * 5 + 3 * 7)}));
}

TEST_F(Grad, IsAnErrorAndNotZeroWhereNoRuleLeads) {
  const SymbolVar x = input({2}, {1, 2});
  const SymbolVar scale = input({1}, {2});
  const SymbolVar zero = scalar(graph(), 0, DType::Uint8);
  const SymbolVar bytes = Quantize::make(x, x.make_scalar(1), zero, {}, "to bytes").flatten();
  const SymbolVar loss = reduce_sum(Dequantize::make(bytes, scale, zero) + x);
  EXPECT_ERROR(grad(loss, x), "Quantize 'to bytes'", "no gradient rule");
  EXPECT_TRUE(gives(grad(loss, scale), {1}, {3}));
  const SymbolVar resized = Resize::make(x, scale.rename("factor"), {.mode = Resize::Mode::Linear});
  EXPECT_ERROR(grad(reduce_sum(resized), scale), "Resize", "no gradient rule", "'factor'");
}

TEST(StopGradient, KeepsTheValue) {
  check<1>([](Vars in) { return stop_gradient(in[0]); }, [](Numbers in) { return in[0]; })
      .disable_grad_check()
      .run({TensorShape{2, 3}})
      .run({TensorShape{0}})
      .run({TensorShape{}});
}

TEST_F(Grad, StopsWhereItIsTold) {
  const SymbolVar x = input({2}, {2, -3});
  const SymbolVar slope = grad(reduce_sum(x * x * stop_gradient(x)), x);
  EXPECT_TRUE(gives(slope, {2}, {8, 18}));
  EXPECT_TRUE(gives(grad(reduce_sum(slope), x), {2}, {4, -6}));
  const SymbolVar without_rule = BitCast::make(x, DType::Float32);
  EXPECT_TRUE(gives(grad(reduce_sum(x * stop_gradient(without_rule)), x), {2}, {2, -3}));
}

TEST(SetGradient, DifferentiatesAValueByTheGivenRule) {
  const auto build = [](Vars in) {
    return SetGradient::make(stop_gradient(in[0] * sin(in[1])), in, [](Vars x) {
      return SymbolVarArray{x[0] * sin(x[2]), x[0] * x[1] * cos(x[2])};
    });
  };
  const auto reference = [](Numbers in) {
    return Array(in[0].shape, [&](const Index& i) { return in[0][i] * std::sin(in[1][i]); });
  };
  check<2>(build, reference)
      .run({TensorShape{2, 3}, {2, 3}}, twice)
      .run({TensorShape{0}, {0}})
      .run({TensorShape{}, {}});
}

TEST_F(Grad, TakesARuleInPlaceOfTheNodesOwn) {
  const SymbolVar x = input({2}, {2, -3});
  const auto reversed = [](Vars in) { return SymbolVarArray{-in[0]}; };
  EXPECT_TRUE(gives(grad(reduce_sum(SetGradient::make(x, {x}, reversed) * x), x), {2}, {0, 0}));
  EXPECT_ERROR(SetGradient::make(x, {x, x}, reversed), "2 gradients", "got 1");
  EXPECT_ERROR(SetGradient::make(x, {input({1}, {1})}, reversed), "float32[1]", "float32[2]");
}

TEST_F(Grad, SaysWhatIsWrong) {
  const SymbolVar x = input({2}, {1, 2});
  const SymbolVar whole = declared({}, DType::Int32);
  EXPECT_ERROR(grad(x * x, x), "one element", "[2]");
  EXPECT_ERROR(grad(reduce_sum(x), whole), "floating-point", "int32");
  EXPECT_ERROR(grad({x * x}, {input({3}, {1, 2, 3})}, {x}), "float32[2]", "float32[3]");
  const SymbolVar parameter = SharedDeviceTensor::make(graph(), HostTensorND::zeros({2}));
  EXPECT_ERROR(grad(reduce_sum(AddUpdate::make(parameter, x, {}, "step")), x), "AddUpdate 'step'",
               "no gradient rule");
}

}  // namespace
}  // namespace graft::test
