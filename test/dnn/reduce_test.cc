#include "graft/dnn/reduce.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graft/dnn/error.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/random_layout.h"

namespace graft {
namespace {

using Reduction = dnn::Reduce::Mode;

const std::vector<dnn::Reduce::Mode> modes = {Reduction::Sum,     Reduction::Mean,
                                              Reduction::Product, Reduction::Max,
                                              Reduction::Min,     Reduction::SumSquare};

KernelChecker reduce(dnn::Reduce::Mode mode) { return KernelChecker::of<dnn::Reduce>({mode}); }

// Values near 1 keep long products finite, and sums from cancelling.
KernelChecker reduce_near_one(dnn::Reduce::Mode mode) {
  return reduce(mode).expect_algorithms({"simd"}).set_generator(
      0, [](HostTensorND& x, Random& random) { random.fill_uniform(x, 0.95, 1.05); });
}

TEST(ReduceKernel, EveryModeGivesKnownValuesOnEveryType) {
  const HostTensorND x = HostTensorND::of<float>({2, 3}, {1, 2, 6, 5, 4, 0});
  // The results of the two rows, then of the three columns.
  const std::vector<std::pair<std::vector<float>, std::vector<float>>> results = {
      {{9, 9}, {6, 6, 6}}, {{3, 3}, {3, 3, 3}}, {{12, 0}, {5, 8, 0}},
      {{6, 5}, {5, 4, 6}}, {{1, 0}, {1, 2, 0}}, {{41, 41}, {26, 20, 36}}};
  for (const DType dtype : all_dtypes()) {
    for (size_t i = 0; i < modes.size(); ++i) {
      if (dtype == DType::Bool && modes[i] != Reduction::Max && modes[i] != Reduction::Min)
        continue;
      reduce(modes[i])
          .set_tolerance({})
          .run_known({x.astype(dtype)}, {list(results[i].first).reshaped({2, 1}).astype(dtype)})
          .run_known({x.astype(dtype)}, {list(results[i].second).reshaped({1, 3}).astype(dtype)});
    }
  }
}

TEST(ReduceKernel, NanPropagatesFromAnyPlace) {
  for (const dnn::Reduce::Mode mode : {Reduction::Max, Reduction::Min}) {
    reduce(mode).run_known({list({NAN, 42})}, {list({NAN})});
    HostTensorND x = HostTensorND::full({75, 75}, 42);
    for (int i = 0; i < 75; ++i) x.ptr<float>()[i * 76] = NAN;
    reduce(mode).run_known({x}, {HostTensorND::full({75, 1}, NAN)});
    reduce(mode).run_known({x}, {HostTensorND::full({1, 75}, NAN)});
  }
}

TEST(ReduceKernel, ReducingNothingGivesTheIdentity) {
  const std::vector<float> identities = {0, NAN, 1, -INFINITY, INFINITY, 0};
  for (size_t i = 0; i < modes.size(); ++i) {
    for (const DType dtype : {DType::Float32, DType::Int32}) {
      reduce(modes[i]).run_known({HostTensorND({2, 0, 3}, dtype)},
                                 {HostTensorND::full({2, 1, 3}, identities[i], dtype)});
    }
  }
}

TEST(ReduceKernel, LongSumsStayAccurate) {
  // One float accumulator would be off by 0.2% here.
  const HostTensorND tenths = HostTensorND::full({1 << 18, 2}, 0.1);
  reduce(Reduction::Mean)
      .set_tolerance({.relative = 2e-6})
      .run_known({tenths}, {HostTensorND::full({1, 1}, 0.1)})
      .run_known({tenths}, {HostTensorND::full({1, 2}, 0.1)});
}

TEST(ReduceKernel, RandomAxesAgreeWithTheReference) {
  Random random(5);
  for (int round = 0; round < 150; ++round) {
    const TensorShape shape = ragged_shape(random);
    reduce_near_one(pick(random, modes)).run({shape}, {with_unit_axes(random, shape)});
  }
}

TEST(ReduceKernel, ThreadsShareOutResultsOrTheReducedAxis) {
  const std::vector<std::pair<TensorShape, TensorShape>> cases = {
      {{1, 1100, 7, 7}, {1, 1100, 1, 1}},
      {{1, 7, 7, 1100}, {1, 1, 1, 1100}},
      {{2, 2000, 19}, {2, 1, 19}},
      {{5, 9, 35, 35}, {1, 9, 1, 1}},
      {{2, 30001}, {2, 1}},
      {{3, 20001}, {1, 20001}},
      {{50001}, {50001}},
      {{}, {}}};
  for (const auto& [from, to] : cases) {
    for (const dnn::Reduce::Mode mode : {Reduction::Mean, Reduction::SumSquare})
      reduce_near_one(mode).run({from}, {to});
  }
}

KernelChecker arg_reduce(const dnn::ArgReduce::Param& param) {
  return KernelChecker::of<dnn::ArgReduce>(param);
}

TEST(ArgReduceKernel, TiesGoToTheFirstOrLastAndNanWins) {
  for (const DType dtype : {DType::Float32, DType::Float16, DType::Int8}) {
    const HostTensorND x = list({1, 3, 3, -2, -2, 0}).astype(dtype);
    arg_reduce({0, true, false}).run_known({x}, {list<int64_t>({1})});
    arg_reduce({0, true, true}).run_known({x}, {list<int64_t>({2})});
    arg_reduce({0, false, false}).run_known({x}, {list<int64_t>({3})});
    arg_reduce({0, false, true}).run_known({x}, {list<int64_t>({4})});
  }
  const HostTensorND x = list({INFINITY, NAN, -INFINITY, NAN, 0});
  arg_reduce({0, true, false}).run_known({x}, {list<int64_t>({1})});
  arg_reduce({0, false, true}).run_known({x}, {list<int64_t>({3})});
}

TEST(ArgReduceKernel, RandomAxesAgreeWithTheReference) {
  const auto with_ties = [](HostTensorND& x, Random& random) {
    const std::vector<float> rare = {NAN, INFINITY, -INFINITY};
    for (float& value : std::span(x.ptr<float>(), x.size())) {
      const int64_t n = random.integer(-20, 20);
      value = n % 16 == 0 && random.integer(0, 2) == 0 ? pick(random, rare) : static_cast<float>(n);
    }
  };
  Random random(6);
  for (int round = 0; round < 100; ++round) {
    const TensorShape shape = round < 4 ? TensorShape{37, 35, 41} : ragged_shape(random);
    const int64_t axis = round % shape.ndim;
    TensorLayout result(shape, DType::Int64);
    result[axis] = 1;
    arg_reduce({axis, random.integer(0, 1) == 0, random.integer(0, 1) == 0})
        .set_generator(0, with_ties)
        .expect_algorithms({"simd"})
        .run({shape}, {{result.shape(), DType::Int64}});
  }
}

TEST(ArgReduceKernel, AnEmptyAxisIsAnError) {
  EXPECT_THROW(arg_reduce({}).run({TensorShape{0}}, {{{1}, DType::Int64}}), Error);
}

}  // namespace
}  // namespace graft
