// Attention, and the other fused kernels of transformers.
#include "graft/dnn/attention.h"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "graft/dnn/add_layer_norm.h"
#include "graft/dnn/matrix_mul.h"
#include "graft/dnn/tied_gather.h"
#include "graft/test/kernel_checker.h"
#include "test/dnn/literal_tensors.h"
#include "test/dnn/random_epilogue.h"

namespace graft {
namespace {

using dnn::Attention;

constexpr auto flags = HostTensorND::of<bool>;

KernelChecker checker(const Attention::Param& param) {
  return KernelChecker::of<Attention>(param).expect_algorithms({"blocks"});
}

// [2, heads, rows, columns], stored in one of the orders that models use.
TensorLayout stored(Random& random, int64_t heads, int64_t rows, int64_t columns, int orders = 3) {
  switch (random.integer(0, orders - 1)) {
    case 0:
      return TensorShape{2, heads, rows, columns};
    case 1:
      return TensorLayout({2, rows, heads, columns}).permuted(std::array<int64_t, 4>{0, 2, 1, 3});
    default:
      return TensorLayout({2, heads, columns, rows}).permuted(std::array<int64_t, 4>{0, 1, 3, 2});
  }
}

TEST(AttentionKernel, WeighsValuesByTheSoftmaxOfScaledScores) {
  // The scores are 0 and log(3), so the weights are 1/4 and 3/4.
  checker({.scale = 0.5})
      .run_known({floats({1, 2}, {2, 0}), floats({2, 2}, {0, 7, std::log(3.0F), 9}),
                  floats({2, 1}, {4, 8})},
                 {floats({1, 1}, {7})});
}

TEST(AttentionKernel, GivesFullyMaskedRowsWhatTheFormulaGives) {
  const HostTensorND q = floats({2, 1}, {1, 2});
  const HostTensorND k = floats({3, 1}, {1, 2, 3});
  const HostTensorND v = floats({3, 1}, {3, 6, 12});
  const HostTensorND first_only = flags({2, 3}, {true, false, false, false, false, false});
  const auto results = [](float second) { return std::vector{floats({2, 1}, {3, second})}; };
  checker({}).run_known({q, k, v, first_only}, results(NAN));
  checker({.zero_nan = true}).run_known({q, k, v, first_only}, results(0));
  checker({.fill = -FLT_MAX}).run_known({q, k, v, first_only}, results(7));
  checker({}).run_known(
      {q, k, v, floats({2, 3}, {0, -FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX})}, results(7));
}

TEST(AttentionKernel, AlgorithmsAgreeOnRaggedSizes) {
  Random random(1);
  for (int i = 0; i < 50; ++i) {
    const int64_t heads = random.integer(1, 3);
    const int64_t m = random.integer(1, i % 3 == 0 ? 4 : 60);
    const int64_t n = random.integer(1, 80);
    const int64_t d = random.integer(1, 40);
    const int64_t e = random.integer(1, 40);
    std::vector inputs = {stored(random, heads, m, d), stored(random, heads, n, d),
                          stored(random, heads, n, e)};
    if (coin(random)) inputs[1].stride[1] = inputs[2].stride[1] = 0;
    for (int masks = i % 4; masks > 0; --masks) {
      const TensorShape own{coin(random) ? 2 : 1, coin(random) ? heads : 1, coin(random) ? m : 1,
                            random.integer(0, 3) > 0 ? n : 1};
      const TensorLayout mask(own, coin(random) ? DType::Bool : DType::Float32);
      inputs.push_back(mask.broadcast_to({2, heads, m, n}));
    }
    checker({.scale = 0.3F, .fill = coin(random) ? -INFINITY : -2.0F, .zero_nan = coin(random)})
        .run(inputs, {stored(random, heads, m, e, 2)});
  }
}

TEST(AttentionKernel, AlgorithmsAgreeUnderCausalMasks) {
  for (const auto& [m, n] : {std::pair{100, 100}, {3, 41}, {30, 700}}) {
    const auto causal = [m, n](HostTensorND& mask, Random& /*random*/) {
      for (int i = 0; i < m * n; ++i) {
        const bool is_seen = i % n <= i / n + (n - m) / 2;
        if (mask.dtype() == DType::Bool) {
          mask.ptr<bool>()[i] = is_seen;
        } else {
          mask.ptr<float>()[i] = is_seen ? 0 : -FLT_MAX;
        }
      }
    };
    for (const DType dtype : {DType::Float32, DType::Bool}) {
      checker({.scale = 0.25F})
          .set_generator(3, causal)
          .run({TensorShape{m, 16}, TensorShape{n, 16}, TensorShape{n, 24}, {{m, n}, dtype}},
               {TensorShape{m, 24}});
    }
  }
}

TEST(TiedGatherKernel, GivesTheRowsExactlyFromTheProductsOwnFormat) {
  for (const auto& [rows, depth] : {std::pair{37, 11}, {2, 300}, {300, 803}}) {
    const TensorLayout table({rows, depth});
    const TensorLayout indices({9}, DType::Int64);
    const TensorLayout picked({9, depth});
    KernelChecker::of<dnn::TiedGather>()
        .set_lasting({0})
        .set_generator(1, [n = rows](HostTensorND& x, Random& r) { r.fill_uniform(x, -n, n - 1); })
        .set_tolerance({})
        .expect_algorithms({"gemm", "paired"})
        .run({table, indices}, {picked});
    const auto lookup = dnn::make_kernel<dnn::TiedGather>({}, {{table, indices}, {picked}, 1, {0}});
    const auto product = dnn::make_kernel<dnn::MatrixMul>(
        {.transpose_b = true}, {{picked, table}, {TensorShape{9, rows}}, 1, {1}});
    EXPECT_EQ(lookup.packings.at(0).format, product.packings.at(0).format);
  }
}

TEST(AddLayerNormKernel, AlgorithmsAgreeWithEitherTermBroadcast) {
  Random random(2);
  for (int i = 0; i < 12; ++i) {
    const int64_t size = random.integer(2, 150);
    const TensorShape full{3, 5, size};
    std::vector<TensorLayout> inputs = {i % 4 == 1 ? TensorShape{5, size} : full,
                                        i % 4 == 2 ? TensorShape{3, 1, size} : full};
    inputs.resize(2 + i % 3, TensorShape{size});
    KernelChecker::of<dnn::AddLayerNorm>({.centred = coin(random)})
        .expect_algorithms({"simd"})
        .run(inputs, {full});
  }
}

}  // namespace
}  // namespace graft
