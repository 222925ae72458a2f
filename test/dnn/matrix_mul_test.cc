#include "graft/dnn/matrix_mul.h"

#include <gtest/gtest.h>

#include <cmath>

#include "graft/dnn/error.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/literal_tensors.h"
#include "test/dnn/random_epilogue.h"

namespace graft {
namespace {

using dnn::Activation;
using dnn::MatrixMul;

KernelChecker exact(const MatrixMul::Param& param) {
  return KernelChecker::of<MatrixMul>(param).set_tolerance({});
}

TensorShape matrices(TensorShape batch, int64_t rows, int64_t columns, bool transposed = false) {
  batch.push_back(transposed ? columns : rows);
  batch.push_back(transposed ? rows : columns);
  return batch;
}

struct ProductSizes {
  int64_t m;
  int64_t n;
  int64_t k;
  TensorShape a_batch;
  TensorShape b_batch;
  TensorShape batch;
};

// Checks with random transposes and epilogue, and with b as a weight or not.
void check(const ProductSizes& s, Random& random) {
  const MatrixMul::Param param{coin(random), coin(random), random_epilogue(random)};
  const TensorShape c = matrices(s.batch, s.m, s.n);
  auto checker = KernelChecker::of<MatrixMul>(param);
  if (coin(random)) checker.set_lasting({1});
  checker.expect_algorithms({"onednn", "gemm"})
      .run(with_epilogue_inputs({matrices(s.a_batch, s.m, s.k, param.transpose_a),
                                 matrices(s.b_batch, s.k, s.n, param.transpose_b)},
                                param.epilogue, s.n, c),
           {c});
}

TEST(MatrixMulKernel, MultipliesWithEveryTransposition) {
  const HostTensorND a[] = {floats({2, 3}, {1, 2, 3, 4, 5, 6}), floats({3, 2}, {1, 4, 2, 5, 3, 6})};
  const HostTensorND b[] = {floats({3, 2}, {7, 8, 9, 10, 11, 12}),
                            floats({2, 3}, {7, 9, 11, 8, 10, 12})};
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      exact({transpose_a, transpose_b})
          .run_known({a[transpose_a], b[transpose_b]}, {floats({2, 2}, {58, 64, 139, 154})});
    }
  }
}

TEST(MatrixMulKernel, BroadcastsBatchAxes) {
  exact({}).run_known({floats({2, 1, 1, 2}, {1, 2, 3, 4}), floats({3, 2, 1}, {1, 0, 0, 1, 1, 1})},
                      {floats({2, 3, 1, 1}, {1, 2, 3, 3, 4, 7})});
}

TEST(MatrixMulKernel, ActivatesAfterBiasAndResidual) {
  exact({.epilogue = {true, true, Activation::Clip, 0, 6}})
      .run_known({floats({2, 1}, {1, 2}), floats({1, 2}, {3, 4}), floats({2}, {-5, 1}),
                  floats({2, 2}, {1, -1, 2, 0})},
                 {floats({2, 2}, {0, 4, 3, 6})});
}

TEST(MatrixMulKernel, KeepsNaNThroughRelu) {
  exact({.epilogue = {.activation = Activation::Relu}})
      .run_known({floats({2, 1}, {NAN, -1}), floats({1, 1}, {2})}, {floats({2, 1}, {NAN, 0})});
}

TEST(MatrixMulKernel, AnEmptySumLeavesTheEpilogue) {
  exact({.epilogue = {.has_bias = true}})
      .run_known({floats({2, 0}, {}), floats({0, 2}, {}), floats({2}, {3, 4})},
                 {floats({2, 2}, {3, 4, 3, 4})});
}

TEST(MatrixMulKernel, IntegersWrap) {
  exact({}).run_known({HostTensorND::of<int32_t>({2, 2}, {INT32_MAX, 1, -3, 2}),
                       HostTensorND::of<int32_t>({2, 1}, {2, 5})},
                      {HostTensorND::of<int32_t>({2, 1}, {3, 4})});
  constexpr int64_t odd = (int64_t{1} << 60) + 1;  // No double holds it.
  exact({}).run_known(
      {HostTensorND::of<int64_t>({1, 1}, {odd}), HostTensorND::of<int64_t>({1, 1}, {-3})},
      {HostTensorND::of<int64_t>({1, 1}, {-3 * odd})});
}

TEST(MatrixMulKernel, IntegersTakeNoActivation) {
  const TensorLayout matrix({2, 2}, DType::Int32);
  EXPECT_THROW(dnn::make_kernel<MatrixMul>({.epilogue = {.activation = Activation::Relu}},
                                           {{matrix, matrix}, {matrix}}),
               UnsupportedError);
}

TEST(MatrixMulKernel, AlgorithmsAgreeOnEveryActivation) {
  for (size_t i = 0; i < enum_names(Activation{}).size(); ++i) {
    KernelChecker::of<MatrixMul>({.epilogue = {true, false, static_cast<Activation>(i), 0.2F, 2}})
        .run({TensorShape{9, 3}, TensorShape{3, 37}, TensorShape{37}}, {TensorShape{9, 37}});
  }
}

TEST(MatrixMulKernel, AlgorithmsAgreeOnRaggedSizes) {
  Random random(1);
  for (int i = 0; i < 60; ++i) {
    check({random.integer(1, i % 3 == 0 ? 3 : 50), random.integer(1, 150), random.integer(1, 70)},
          random);
  }
}

TEST(MatrixMulKernel, AlgorithmsAgreeBeyondOneCacheBlock) {
  Random random(2);
  for (const ProductSizes& sizes : {ProductSizes{1, 300, 1100},
                                    {20, 70, 4500},
                                    {700, 40, 300},
                                    {30, 900, 130},
                                    {2000, 9, 20}}) {
    check(sizes, random);
    check(sizes, random);
  }
}

TEST(MatrixMulKernel, AlgorithmsAgreeOnFewRowsOrColumns) {
  Random random(4);
  for (int i = 0; i < 12; ++i) {
    const int64_t few = i % 4 + 1;
    const int64_t many = random.integer(1, 300);
    const int64_t k = random.integer(1, 300);
    const MatrixMul::Param param{false, coin(random), random_epilogue(random)};
    const TensorShape c{3, few, many};
    KernelChecker::of<MatrixMul>(param)
        .expect_algorithms({"few_rows"})
        .run(with_epilogue_inputs(
                 {TensorShape{3, few, k}, matrices({3}, k, many, param.transpose_b)},
                 param.epilogue, many, c),
             {c});
    check({many, few, k}, random);
  }
}

TEST(MatrixMulKernel, PairedProductsTakeRaggedSizes) {
  Random random(5);
  for (int i = 0; i < 24; ++i) {
    const int64_t m = i == 0 ? 450 : random.integer(1, i % 3 == 0 ? 1 : 23);
    const int64_t n = random.integer(1, m == 1 ? 400 : 70);
    const int64_t k = random.integer(1, i % 2 == 0 ? 900 : 20);
    const MatrixMul::Param param{coin(random), coin(random), random_epilogue(random)};
    KernelChecker::of<MatrixMul>(param)
        .set_lasting({1})
        .expect_algorithms({"paired"})
        .run(with_epilogue_inputs(
                 {matrices({}, m, k, param.transpose_a), matrices({}, k, n, param.transpose_b)},
                 param.epilogue, n, {m, n}),
             {TensorShape{m, n}});
  }
}

// Every term of a sum has the size of its row times its column, while the factors differ wildly.
TEST(MatrixMulKernel, KeepsEachElementAccurateWhateverTheScales) {
  constexpr int64_t m = 7;
  constexpr int64_t n = 21;
  constexpr int64_t k = 403;
  constexpr float row_sizes[m] = {1, 1e-20F, 1e20F, 0, 3e4F, 1e-3F, 1};
  Random random(6);
  HostTensorND a({m, k});
  HostTensorND b({k, n});
  random.fill_uniform(a, 0, 1);
  random.fill_uniform(b, 0.5, 1);
  for (int64_t l = 0; l < k; ++l) {
    const auto size = static_cast<float>(std::pow(10, random.integer(-6, 6)));
    for (int64_t i = 0; i < m; ++i) a.ptr<float>()[i * k + l] *= size * row_sizes[i];
    for (int64_t j = 0; j < n; ++j) {
      const float column_size =
          j == 4 || l == 9 ? 0 : std::pow(10.0F, static_cast<float>(j % 7 - 3));
      b.ptr<float>()[l * n + j] *= column_size / size;
    }
  }
  KernelChecker::of<MatrixMul>()
      .set_lasting({1})
      .set_generator(0, [&](HostTensorND& values, Random&) { values.copy_from(a); })
      .set_generator(1, [&](HostTensorND& values, Random&) { values.copy_from(b); })
      .set_tolerance({.relative = 1e-5})
      .expect_algorithms({"paired"})
      .run({a.layout(), b.layout()}, {TensorShape{m, n}});
}

TEST(MatrixMulKernel, NaNSpoilsOnlyItsRowOrColumn) {
  exact({})
      .set_lasting({1})
      .expect_algorithms({"paired"})
      .run_known({floats({2, 2}, {NAN, 1, 2, 3}), floats({2, 2}, {4, NAN, 5, 6})},
                 {floats({2, 2}, {NAN, NAN, 23, NAN})});
}

TEST(MatrixMulKernel, AlgorithmsAgreeOnBatches) {
  Random random(3);
  for (int i = 0; i < 5; ++i) {
    const int64_t m = random.integer(1, 40);
    const int64_t n = random.integer(1, 70);
    const int64_t k = random.integer(1, 40);
    check({m, n, k, {5}, {5}, {5}}, random);
    check({m, n, k, {2, 3}, {}, {2, 3}}, random);
    check({m, n, k, {}, {4}, {4}}, random);
    check({m, n, k, {2, 1}, {1, 3}, {2, 3}}, random);
    check({m, n, k, {3}, {1, 1}, {1, 3}}, random);
  }
}

}  // namespace
}  // namespace graft
