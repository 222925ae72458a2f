// Attention, and the other fused operators of transformers.
#include "graft/opr/attention.h"

#include <cmath>

#include "graft/opr/add_layer_norm.h"
#include "graft/opr/io.h"
#include "graft/opr/tied_gather.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

using namespace opr;

// For [batch, heads, rows, columns]. `masked` changes a score, given its index.
Array attend(const Array& q, const Array& k, const Array& v, double scale, int64_t group,
             const std::function<double(double, const Index&)>& masked) {
  const int64_t batch = std::max(q.shape[0], k.shape[0]);
  return Array({batch, q.shape[1], q.shape[2], v.shape[3]}, [&](const Index& i) {
    double total = 0;
    double sum = 0;
    for (int64_t j = 0; j < k.shape[2]; ++j) {
      double score = 0;
      for (int64_t l = 0; l < q.shape[3]; ++l) {
        score += q[with(i, 3, l)] * k[{i[0], i[1] / group, j, l}];
      }
      const double weight = std::exp(masked(score * scale, with(i, 3, j)));
      total += weight;
      sum += weight * v[{i[0], i[1] / group, j, i[3]}];
    }
    return k.shape[2] == 0 ? 0 : sum / total;
  });
}

TEST(Attention, AppliesMasksInTurnToGroupedHeads) {
  const auto build = [](Vars in) {
    return Attention::make(in[0], in[1], in[2], {in[3], in[4]},
                           {.scale = 0.5, .fill = -1, .zero_nan = true, .group = 2});
  };
  const auto reference = [](Numbers in) {
    return attend(in[0], in[1], in[2], 0.5, 2, [&](double score, const Index& i) {
      return (in[3][i] != 0 ? score : -1) + in[4][i];
    });
  };
  using S = TensorShape;
  check<5>(build, reference)
      .set_input_dtype(3, DType::Bool)
      .run({S{2, 4, 3, 2}, S{2, 2, 5, 2}, S{2, 2, 5, 3}, S{3, 5}, S{2, 1, 1, 5}})
      .run({S{1, 2, 6, 3}, S{2, 1, 4, 3}, S{2, 1, 4, 2}, S{6, 1}, S{1, 2, 6, 4}})
      .run({S{1, 6, 1, 9}, S{1, 3, 2, 9}, S{1, 3, 2, 1}, S{2}, S{}})
      .run({S{1, 2, 0, 3}, S{1, 1, 2, 3}, S{1, 1, 2, 2}, S{2}, S{2}});
}

TEST(Attention, ReadsPartsOfOneTensorAndTransposesItsResult) {
  const std::vector<int64_t> order = {2, 0, 3, 1, 4};
  const auto build = [&](Vars in) {
    return Attention::make(in[0], in[0], in[0], {},
                           {.queries = {order, 0},
                            .keys = {order, 1},
                            .values = {order, 2},
                            .output_order = {0, 2, 1, 3}});
  };
  const auto reference = [](Numbers in) {
    const TensorShape& s = in[0].shape;
    const auto part = [&](int64_t index) {
      return Array({s[0], s[3], s[1], s[4]},
                   [&](const Index& i) { return in[0][{i[0], i[2], index, i[1], i[3]}]; });
    };
    return attend(part(0), part(1), part(2), 1, 1, [](double score, const Index&) { return score; })
        .transposed({0, 2, 1, 3});
  };
  check<1>(build, reference)
      .run({TensorShape{1, 2, 3, 2, 2}}, twice)
      .run({TensorShape{2, 5, 3, 3, 4}})
      .run({TensorShape{1, 1, 4, 1, 9}});
}

TEST(Attention, RefusesOperandsThatDoNotFit) {
  const auto graph = ComputingGraph::make();
  const auto input = [&](const Shape& shape, DType dtype = DType::Float32) {
    return Host2DeviceCopy::make(*graph, TensorType{dtype, shape});
  };
  const SymbolVar x = input({2, 3, 4});
  EXPECT_THROW(Attention::make(x, input({2, 3, 5}), x), Error);
  EXPECT_THROW(Attention::make(x, x, input({2, 5, 4})), Error);
  EXPECT_THROW(Attention::make(input({4}), x, x), Error);
  EXPECT_THROW(Attention::make(x, x, x, {input({3, 4})}), Error);
  EXPECT_THROW(Attention::make(x, x, x, {input({3, 3}, DType::Int32)}), Error);
  EXPECT_THROW(Attention::make(x, x, x, {}, {.group = 0}), Error);
  EXPECT_THROW(Attention::make(x, x, x, {}, {.keys = {{0, 0, 2}}}), Error);
  EXPECT_THROW(Attention::make(x, x, x, {}, {.keys = {{}, 2}}), Error);
  EXPECT_THROW(Attention::make(x, x, x, {}, {.output_order = {0, 2, 1}}), Error);
}

TEST(TiedGather, PicksRows) {
  const auto reference = [](Numbers in) {
    return Array({in[1].shape[0], in[0].shape[1]}, [&](const Index& i) {
      return in[0][{static_cast<int64_t>(in[1][{i[0]}]), i[1]}];
    });
  };
  check<2>([](Vars in) { return TiedGather::make(in[0], in[1]); }, reference)
      .set_input_dtype(1, DType::Int32)
      .set_input_generator(1, [](HostTensorND& x, Random& random) { random.fill_uniform(x, 0, 3); })
      .run({TensorShape{4, 5}, TensorShape{6}})
      .run({TensorShape{9, 1}, TensorShape{2}})
      .run({TensorShape{4, 3}, TensorShape{0}});
}

TEST(AddLayerNorm, NormalizesTheSum) {
  const auto reference = [](Numbers in) {
    return Array(broadcast_shape(in[0].shape, in[1].shape), [&](const Index& i) {
      const auto size = static_cast<double>(in[2].shape[0]);
      const auto x = [&](int64_t k) { return in[0][with(i, -1, k)] + in[1][with(i, -1, k)]; };
      double mean = 0;
      double variance = 0;
      for (int64_t k = 0; k < in[2].shape[0]; ++k) mean += x(k) / size;
      for (int64_t k = 0; k < in[2].shape[0]; ++k) variance += std::pow(x(k) - mean, 2) / size;
      return (x(i[i.ndim - 1]) - mean) / std::sqrt(variance + 0.125) * in[2][i];
    });
  };
  check<3>([](Vars in) { return AddLayerNorm::make(in[0], in[1], in[2], {}, {0.125}); }, reference)
      .run({TensorShape{2, 5}, TensorShape{2, 5}, TensorShape{5}})
      .run({TensorShape{2, 1, 37}, TensorShape{3, 37}, TensorShape{37}})
      .run({TensorShape{0, 3}, TensorShape{3}, TensorShape{3}});
}

}  // namespace
}  // namespace graft::test
