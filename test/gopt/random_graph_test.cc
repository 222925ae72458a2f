// Random graphs, rich in what the passes look for and in near misses.
#include "graft/graph/pass.h"
#include "graft/opr/concat.h"
#include "graft/opr/grad.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/pooling.h"
#include "graft/opr/reduce.h"
#include "graft/opr/slice.h"
#include "graft/opr/softmax.h"
#include "graft/opr/transpose.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

// Every tensor is [n, n, n, n], so that a mistaken axis gives wrong numbers rather than an error.
constexpr int64_t n = 4;

class RandomGraphs : public PassFixture {
 protected:
  SymbolVarArray build(uint64_t seed, bool smooth) {
    reset(seed);
    fuses_chains = true;
    const std::array<Shape, 4> declared = {Shape{n, n, n, n}, Shape{Dim(), n, n, n},
                                           Shape{Dim(), n, Dim(), Dim()}, Shape::unknown()};
    vars = {input({n, n, n, n}, declared[pick(4)])};
    for (int64_t count = random.integer(3, 12); count > 0; --count) {
      weights_are_parameters = pick(6) == 0;
      const SymbolVar x = pick(6) == 0 ? any() : vars.back();
      const int64_t kind = pick(smooth ? 3 : 4);
      vars.push_back(kind == 0   ? product(x)
                     : kind == 1 ? arithmetic(x)
                     : kind == 2 ? movement(x)
                                 : activation(x));
    }
    return pick(3) == 0 ? SymbolVarArray{vars.back(), any()} : SymbolVarArray{vars.back()};
  }

  int64_t pick(int64_t count) { return random.integer(0, count - 1); }

  SymbolVarArray vars;

 private:
  SymbolVar any() { return vars[pick(std::ssize(vars))]; }

  SymbolVar operand() {
    const std::array<TensorShape, 7> shapes = {TensorShape{}, {n, 1, 1},    {1, n, 1, 1}, {n},
                                               {n, 1},        {n, 1, 1, 1}, {n, n, n, n}};
    return weight(shapes[pick(7)], 0.5, 1.5);
  }

  dnn::Format format() { return pick(4) == 0 ? dnn::Format::NHWC : dnn::Format::NCHW; }

  SymbolVar product(SymbolVar x) {
    switch (pick(6)) {
      case 0:
        return opr::MatrixMul::make(x, weight({n, n}), {pick(2) == 0, pick(2) == 0});
      case 1:
        x = opr::Pad::make(x, {0, 0, 2, 1, 0, 0, 0, 1}, opr::Pad::Mode::Constant,
                           pick(3) == 0 ? 1 : 0);
        return opr::Convolution::make(x, weight({n, n, 3, 3}, -0.3, 0.3));
      case 2:
        return opr::Convolution::make(
            x, weight({3, 3, 1, n}),
            {format(), dnn::FilterFormat::HWIO, {}, {}, dnn::Padding::SAME, {}, n});
      default:
        return conv(x, n, n, 1 + 2 * pick(2));
    }
  }

  SymbolVar arithmetic(SymbolVar x) {
    switch (pick(9)) {
      case 0:
        return x * operand();
      case 1:
        return x / operand();
      case 2:
        return pick(2) == 0 ? x - operand() : operand() - x;
      case 3:
      case 4:
        return operand() + x;
      case 5:
      case 6:
        return x + any();
      default:
        return batch_norm(x, n, format());
    }
  }

  SymbolVar shuffled(SymbolVar x, int64_t rank) {
    std::vector<int64_t> order;
    for (int64_t axis = 0; axis < rank; ++axis) order.insert(order.begin() + pick(axis + 1), axis);
    return opr::Transpose::make(x, order);
  }

  SymbolVar movement(SymbolVar x) {
    const int64_t axis = pick(4);
    switch (pick(7)) {
      case 0:
        return shuffled(x, 4);
      case 1:
        return shuffled(x.reshape({-1, 2, 2, n, n}), 5).reshape({-1, n, n, n});
      case 2:
        return shuffled(x.reshape({-1, 2 * n, 2 * n}), 3).reshape({n, n, -1, n});
      case 3:
        return opr::Slice::make(opr::Concat::make({x, any()}, axis), {{axis, 2, 2 + n}});
      case 4:
        return x - 0.5 * opr::reduce_mean(x, {axis}, true);
      case 5:
        x = opr::Transpose::make(opr::Softmax::make(x, {1 + pick(2)}), {0, 2, 3, 1});
        return opr::sin(x.reshape({-1, n * n * (1 + 3 * pick(2))})).reshape({-1, n, n, n});
      default:
        return opr::Pooling::make(
            x, {.mode = dnn::PoolingMode::Average, .window = {3, 3}, .strides = {1}, .pads = {1}});
    }
  }

  SymbolVar activation(SymbolVar x) {
    switch (pick(5)) {
      case 0:
        return opr::min(opr::max(x, pick(2)), 1 + 5 * pick(2));
      case 1:
        return x * opr::clip(x + (3 - pick(2)), 0, 6) / 6;
      case 2:
        return (pick(2) == 0 ? x : any()) * opr::sigmoid(x);
      default:
        return opr::relu(x);
    }
  }
};

TEST_F(RandomGraphs, AgreeWithLevelZero) {
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    options.freeze_parameters = seed % 4 == 0;
    optimize(build(seed, false));
  }
}

TEST_F(RandomGraphs, AgreeWithLevelZeroWithoutAnyOnePass) {
  uint64_t seed = 1000;
  for (const Pass* pass : registered_passes()) {
    options.disabled_passes = {pass->name};
    for (int count = 0; count < 10 && !HasFailure(); ++count) {
      SCOPED_TRACE(cat("without ", pass->name, ", seed ", seed));
      optimize(build(seed++, false));
    }
  }
}

TEST_F(RandomGraphs, HaveTheGradientsOfLevelZero) {
  for (uint64_t seed = 2000; seed < 2100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    const SymbolVar y = build(seed, true)[0];
    optimize({y, grad(opr::reduce_sum(y * weight({n, n, n, n})), vars[0])});
  }
}

}  // namespace
}  // namespace graft
