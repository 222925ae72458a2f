#include <cmath>

#include "graft/opr/add_update.h"
#include "graft/opr/cast.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

using opr::Cast;
using opr::Transpose;
using Folding = PassFixture;
using Simplify = PassFixture;

TEST_F(Folding, ComputesConstantsAndKeepsAWeightsName) {
  const SymbolVar w = weight({10, 20}).rename("w");
  EXPECT_EQ(optimize({input({20, 10}) * Transpose::make(opr::sin(w) * 2, {1, 0})}), "Mul");
  const SymbolVar named = weight({10, 20}).rename("v");
  optimize({input({200}) * named.flatten()});
  EXPECT_EQ(optimized.find("v").constant()->raw_ptr(), named.constant()->raw_ptr());
}

TEST_F(Folding, FoldsTheKnownPartOfAShape) {
  const SymbolVar x = input({2, 3}, Shape{Dim(), 3});
  const auto times_size = [&](int64_t axis) {
    return x * Cast::make(opr::Slice::make(x.symshape(), {{0, axis, axis + 1}}), DType::Float32);
  };
  EXPECT_EQ(optimize({times_size(1)}), "Mul");
  EXPECT_EQ(optimize({times_size(0)}), "GetVarShape Slice Cast Mul");
}

TEST_F(Folding, LeavesAHugeBroadcastToTheRun) {
  EXPECT_EQ(optimize({weight({1}).broadcast({512, 512})}), "Broadcast");
  EXPECT_EQ(optimize({weight({1}).broadcast({16, 16})}), "");
}

TEST_F(Folding, FreezesOnlyWhenAskedAndOnlyWhatNothingUpdates) {
  weights_are_parameters = true;
  const SymbolVar w = weight({3});
  EXPECT_EQ(optimize({opr::sin(w)}), "Sin");
  options.freeze_parameters = true;
  EXPECT_EQ(optimize({opr::sin(w)}), "");
  EXPECT_EQ(optimize({opr::sin(w), opr::AddUpdate::make(w, w.make_scalar(0))}), "Sin AddUpdate");
}

TEST_F(Simplify, RemovesIdentities) {
  const SymbolVar x = input({2, 3}, Shape{Dim(), 3});
  SymbolVar y = Transpose::make(Transpose::make(opr::pow(x * 1 / 1 - 0, 1), {1, 0}), {1, 0});
  y = opr::Slice::make(y.flatten().reshape({-1, 3}), {{.axis = 1}}) + -0.0;
  EXPECT_EQ(optimize({opr::sin(Cast::make(Cast::make(y, DType::Float64), DType::Float32))}), "Sin");
}

TEST_F(Simplify, KeepsWhatOnlyLooksLikeAnIdentity) {
  const SymbolVar x = input_of(HostTensorND::of<float>({2}, {-0.0F, 1}));
  EXPECT_EQ(optimize({x + 0}), "Add");
  EXPECT_FALSE(std::signbit(results[0].ptr<float>()[0]));
  EXPECT_EQ(optimize({x * opr::ImmutableTensor::make(*graph, HostTensorND::full({1, 1}, 1))}),
            "Mul");
  EXPECT_EQ(optimize({opr::Slice::make(x, {{0, -1, INT64_MIN, -1}})}), "Slice");
}

TEST_F(Simplify, AReshapeThatMayRefuseItsInputStays) {
  EXPECT_EQ(optimize({input({6}, Shape{Dim()}).reshape({2, 3}).reshape({-1, 1})}),
            "Reshape Reshape");
}

TEST_F(Simplify, ASymbolicSizeMayTurnOutToBeZeroOrMinusOne) {
  const SymbolVar x = input({7}, Shape{Dim()});
  const SymbolVar zero = input({0}, Shape{Dim()}).symshape();
  const SymbolVar copied = opr::Reshape::make(x, zero, {.zero_copies = true});
  optimize({copied.symshape() - zero, x.reshape(zero - 1).symshape() - zero});
  EXPECT_EQ(results[0].to_vector<int>(), std::vector{7});
  EXPECT_EQ(results[1].to_vector<int>(), std::vector{7});
}

TEST_F(Simplify, ASymbolicQuotientMayBeNegative) {
  const SymbolVar quotient = 6 / (input({3}, Shape{Dim()}).symshape() - 5);
  optimize({(2 * quotient + 1) / 2 - quotient});
  EXPECT_EQ(results[0].to_vector<int>(), std::vector{1});
}

TEST_F(Simplify, LossyCastsDoNotMerge) {
  const SymbolVar x = input_of(HostTensorND::of<float>({2}, {-0.2F, 0.1F}));
  EXPECT_EQ(optimize({Cast::make(Cast::make(x, DType::Int32), DType::Bool)}), "Cast Cast");
  EXPECT_EQ(results[0].to_vector<int32_t>(), (std::vector<int32_t>{0, 0}));
  const SymbolVar narrow = Cast::make(Cast::make(x, DType::Float64), DType::Float16);
  EXPECT_EQ(optimize({Cast::make(narrow, DType::Int32)}), "Cast Cast");
}

TEST_F(Simplify, AnIdentityTransposeBeforeAProductIsNotATranspose) {
  const SymbolVar a = input({3, 3});
  EXPECT_EQ(optimize({opr::MatrixMul::make(Transpose::make(a, {0, 1}), a)}), "MatrixMul");
  const SymbolVar w = weight({3, 3});
  EXPECT_EQ(
      optimize({opr::MatrixMul::make(Transpose::make(a, {1, 0}), Transpose::make(w, {1, 0}))}),
      "MatrixMul");
  EXPECT_EQ(optimized.outputs[0].var.owner().input(1).constant(), w.constant());
  const SymbolVar cube = input({3, 3, 3});
  EXPECT_EQ(optimize({opr::MatrixMul::make(Transpose::make(cube, {2, 0, 1}), a)}),
            "Transpose MatrixMul");
}

TEST_F(Simplify, MergesSwappedOperandsOnlyWhereTheyCommute) {
  const SymbolVar a = input({2});
  const SymbolVar b = input({2});
  EXPECT_EQ(optimize({a * b, b * a}), "Mul");
  EXPECT_EQ(optimize({a - b, b - a}), "Sub Sub");
}

using SharedArithmetic = PassFixture;

TEST_F(SharedArithmetic, NamedListsOfSizesMergeButWeightsDoNot) {
  const SymbolVar x = input({2, 3}, Shape{Dim(), Dim()});
  const auto named = [&](const HostTensorND& value, const char* name) {
    return opr::ImmutableTensor::make(*graph, value, name);
  };
  const HostTensorND list = HostTensorND::of<int64_t>({1}, {-1});
  EXPECT_EQ(optimize({x.reshape(named(list, "a")) - x.reshape(named(list, "b"))}), "Reshape Sub");
  const HostTensorND scale = HostTensorND::full({3}, 2);
  EXPECT_EQ(optimize({x / named(scale, "c"), x / named(scale, "d")}), "Div Div");
}

}  // namespace
}  // namespace graft
