#include "graft/opr/reduce.h"

#include <cmath>

#include "graft/opr/arg_reduce.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/reshape.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions reduce_exemptions = {
    without_gradient("ArgReduce", "gives indices"),
};

using opr::Reduce;

// `kept` broadcasts to the shape of `x`.
Array reduced_to(const TensorShape& kept, Reduce::Mode mode, const Array& x) {
  Array y(kept);
  const auto count = static_cast<double>(x.values.size()) / static_cast<double>(y.values.size());
  if (mode == Reduce::Mode::Product) std::ranges::fill(y.values, 1);
  if (mode == Reduce::Mode::Max) std::ranges::fill(y.values, -INFINITY);
  if (mode == Reduce::Mode::Min) std::ranges::fill(y.values, INFINITY);
  for_each_index(x.shape, [&](const Index& i) {
    if (mode == Reduce::Mode::Sum) y[i] += x[i];
    if (mode == Reduce::Mode::Mean) y[i] += x[i] / count;
    if (mode == Reduce::Mode::Product) y[i] *= x[i];
    if (mode == Reduce::Mode::Max) y[i] = std::max(y[i], x[i]);
    if (mode == Reduce::Mode::Min) y[i] = std::min(y[i], x[i]);
    if (mode == Reduce::Mode::SumSquare) y[i] += x[i] * x[i];
  });
  return y;
}

Array reduced(const Reduce::Param& param, const Array& x) {
  TensorShape kept;
  TensorShape dropped;
  for (int axis = 0; axis < x.shape.ndim; ++axis) {
    const bool goes = param.axes.empty() || std::ranges::count(param.axes, axis) > 0 ||
                      std::ranges::count(param.axes, axis - x.shape.ndim) > 0;
    kept.push_back(goes ? 1 : x.shape[axis]);
    if (!goes) dropped.push_back(x.shape[axis]);
  }
  return reduced_to(kept, param.mode, x).reshaped(param.keep_dims ? kept : dropped);
}

AutoOprChecker<1, 1> check_reduce(const Reduce::Param& param) {
  return check<1>([=](Vars in) { return Reduce::make(in[0], param); },
                  [=](Numbers in) { return reduced(param, in[0]); });
}

TEST(Reduce, EveryModeReducesAnyAxes) {
  for (size_t index = 0; index < enum_names(Reduce::Mode()).size(); ++index) {
    const auto mode = static_cast<Reduce::Mode>(index);
    const bool keep_dims = index % 2 == 0;
    SCOPED_TRACE(cat(mode));
    check_reduce({mode, {}, keep_dims})
        .set_input_generator(0, generators::distinct(0.3))
        .run({{{2, 3}}}, twice)
        .run({TensorShape{}}, twice)
        .run({{{1, 5, 1}}}, twice);
    for (const Reduce::Param& param :
         {Reduce::Param{mode, {1}, keep_dims}, Reduce::Param{mode, {-1, 0}, !keep_dims}}) {
      check_reduce(param)
          .set_input_generator(0, generators::distinct(0.1))
          .run({{{2, 3, 4}}}, twice)
          .run({{{3, 1}}}, twice)
          .run({{{2, 2, 0, 3}}}, twice);
    }
  }
}

TEST(Reduce, AProductWithZerosHasTwoDerivatives) {
  check_reduce({Reduce::Mode::Product, {1}})
      .set_input_generator(0,
                           [](HostTensorND& x, Random& random) {
                             random.fill_uniform(x, 0.5, 2);
                             // Row r has r zeros.
                             for_each_index(x.shape(), [&](const Index& i) {
                               if (i[1] < i[0]) x.ptr<float>()[i[0] * x.shape(1) + i[1]] = 0;
                             });
                           })
      .run({{{4, 4}}}, twice)
      .run({{{3, 2}}}, twice)
      .run({{{2, 1}}}, twice);
}

using Reducing = GraphTest;

TEST_F(Reducing, NothingGivesTheIdentityAndNanPropagates) {
  const SymbolVar empty = input(HostTensorND::zeros({2, 0}));
  EXPECT_TRUE(gives(opr::reduce_sum(empty, {1}), {2}, {0, 0}));
  EXPECT_TRUE(gives(opr::reduce_prod(empty), {}, {1}));
  EXPECT_TRUE(gives(opr::reduce_min(empty), {}, {INFINITY}));
  EXPECT_TRUE(gives(opr::reduce_mean(empty), {}, {NAN}));
  EXPECT_TRUE(gives(opr::reduce_max(input({2}, {NAN, 42})), {}, {NAN}));
}

TEST(SumLike, UndoesBroadcasting) {
  check<2>([](Vars in) { return opr::SumLike::make(in[0], in[1]); },
           [](Numbers in) { return reduced_to(in[1].shape, Reduce::Mode::Sum, in[0]); })
      .run({{{2, 3, 4}, {3, 1}}}, twice)
      .run({{{2, 3}, {}}}, twice)
      .run({{{1, 3}, {3}}}, twice)
      .run({{{0, 3}, {1, 3}}}, twice);
}

TEST(Broadcast, RepeatsEitherSide) {
  check<2>([](Vars in) { return in[0].broadcast(in[1].symshape()); },
           [](Numbers in) {
             return Array(broadcast_shape(in[0].shape, in[1].shape),
                          [&](const Index& i) { return in[0][i]; });
           })
      .run({{{3, 1}, {2, 1, 4}}}, twice)
      .run({{{}, {2, 3}}}, twice)
      .run({{{2, 3}, {}}}, twice)
      .run({{{1, 3}, {0, 1}}}, twice);
}

Array extreme_places(const opr::ArgReduce::Param& param, const Array& x) {
  const double sign = param.largest ? 1 : -1;
  const Array places(with(x.shape, -2, 1), [&](const Index& i) {
    int64_t best = 0;
    for (int64_t k = 1; k < x.shape[x.shape.ndim - 2]; ++k) {
      const double gain = sign * (x[with(i, -2, k)] - x[with(i, -2, best)]);
      if (gain > 0 || (gain == 0 && param.last_on_ties)) best = k;
    }
    return static_cast<double>(best);
  });
  TensorShape dropped = with(x.shape, -2, x.shape[x.shape.ndim - 1]);
  dropped = TensorShape(std::span(dropped.begin(), dropped.ndim - 1));
  return param.keep_dims ? places : places.reshaped(dropped);
}

TEST(ArgReduce, FindsTheFirstOrTheLastExtreme) {
  for (const opr::ArgReduce::Param& param :
       {opr::ArgReduce::Param{-2, true, false, false}, {-2, false, true, true}}) {
    check<1>([&](Vars in) { return opr::ArgReduce::make(in[0], param); },
             [&](Numbers in) { return extreme_places(param, in[0]); })
        .set_input_dtype(0, DType::Int32)
        .set_input_generator(0, generators::uniform(-1, 1))
        .run({{{2, 6, 3}}})
        .run({{{1, 4}}})
        .run({{{3, 0}}});
  }
}

}  // namespace
}  // namespace graft::test
