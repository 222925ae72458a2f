// Ranges, running totals, gathers and scatters of elements, and choosing elements by value.
#include <cmath>
#include <map>
#include <numeric>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "graft/opr/scatter.h"
#include "graft/opr/selection.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions indexing_exemptions = {
    without_gradient("NonMaxSuppression", "gives indices"),
    without_gradient("NonZero", "gives indices"),
    without_gradient("Range",
                     "changes its length with its inputs; grad_test.cc checks its gradient"),
    without_gradient("Unique", "gives indices"),
};

using namespace opr;
using Shapes = std::array<TensorShape, 1>;
using Indexing = GraphTest;

// Normal values, of which every third is 0.
void with_zeros(HostTensorND& tensor, Random& random) {
  generators::by_type(tensor, random);
  std::vector<double> values = tensor.to_vector<double>();
  for (size_t i = 1; i < values.size(); i += 3) values[i] = 0;
  tensor.copy_from(HostTensorND::of(tensor.shape(), values).astype(tensor.dtype()));
}

TEST(Range, CountsInSteps) {
  check<1>(
      [](Vars in) {
        const SymbolVar size = nr_elements(in[0], DType::Int64);
        return Range::make(size, size.make_scalar(0), size.make_scalar(-2));
      },
      [](Numbers in) {
        const int64_t size = std::ssize(in[0].values);
        return Array({(size + 1) / 2}, [&](const Index& i) { return size - 2 * i[0]; });
      })
      .disable_grad_check()
      .run(Shapes{{{5}}})
      .run(Shapes{{{2, 100}}})
      .run(Shapes{{{0}}});
}

TEST_F(Indexing, RangesKeepSymbolsAndRefuseWhatCannotBeCounted) {
  const SymbolVar x = declared({Dim::named("n")});
  EXPECT_EQ(arange(x.symshape()).type().shape, x.type().shape);
  const auto real = [&](double value) { return scalar(graph(), value); };
  EXPECT_TRUE(gives(Range::make(real(1), real(2), real(0.375)), {3}, {1, 1.375, 1.75}));
  EXPECT_ERROR(Range::make(list({0}), list({3}), list({0})), "a step other than 0");
  EXPECT_ERROR(Range::make(list({INT64_MIN}), list({INT64_MAX}), list({1})), "can be counted");
  EXPECT_ERROR(Range::make(real(0), real(NAN), real(1)), "can be counted");
}

TEST(Cumulate, AddsOrMultipliesWhatCameBefore) {
  for (int bits = 0; bits < 8; ++bits) {
    const Cumulate::Param param{(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0};
    const auto reference = [&](Numbers in) {
      return Array(in[0].shape, [&](const Index& i) {
        double total = param.product ? 1 : 0;
        for (int64_t k = 0; k < in[0].shape[1]; ++k) {
          if (k == i[1] ? param.exclusive : (k > i[1]) != param.reverse) continue;
          total = param.product ? total * in[0][with(i, 1, k)] : total + in[0][with(i, 1, k)];
        }
        return total;
      });
    };
    check<1>([&](Vars in) { return Cumulate::make(in[0], integers(in[0].graph(), {1}), param); },
             reference)
        .set_input_generator(0, with_zeros)
        .run(Shapes{{{2, 5}}})
        .run(Shapes{{{1, 2, 67}}})
        .run(Shapes{{{3, 0}}});
  }
}

Index place_of(const Array& indices, const Index& i, int64_t size) {
  return with(i, 1, (static_cast<int64_t>(indices[i]) + size) % size);
}

TEST(GatherElements, ReplacesOneCoordinateOfEachPlace) {
  check<2>([](Vars in) { return GatherElements::make(in[0], in[1], 1); },
           [](Numbers in) {
             return Array(in[1].shape, [&](const Index& i) {
               return in[0][place_of(in[1], i, in[0].shape[1])];
             });
           })
      .set_input_dtype(1, DType::Int32)
      .set_input_generator(1, generators::uniform(-3, 2))
      .run({TensorShape{2, 3}, TensorShape{2, 5}}, twice)
      .run({TensorShape{3, 4, 3}, TensorShape{2, 2, 2}})
      .run({TensorShape{2, 3}, TensorShape{2, 0}});
}

TEST(ScatterElements, CombinesUpdatesInOrder) {
  using Mode = ScatterElements::Mode;
  const std::map<Mode, double (*)(double, double)> combinations = {
      {Mode::Replace, [](double, double b) { return b; }},
      {Mode::Add, [](double a, double b) { return a + b; }},
      {Mode::Multiply, [](double a, double b) { return a * b; }},
      {Mode::Max, [](double a, double b) { return std::max(a, b); }},
      {Mode::Min, [](double a, double b) { return std::min(a, b); }}};
  for (const auto& entry : combinations) {
    const bool multiplies = entry.first == Mode::Multiply;
    check<3>([&](Vars in) { return ScatterElements::make(in[0], in[1], in[2], {1, entry.first}); },
             [&](Numbers in) {
               Array y = in[0];
               for_each_index(in[2].shape, [&](const Index& i) {
                 double& target = y[place_of(in[1], i, y.shape[1])];
                 target = entry.second(target, in[2][i]);
               });
               return y;
             })
        .set_input_dtype(1, DType::Int64)
        .set_input_generator(1, generators::uniform(-3, 2))
        .set_input_generator(2, multiplies ? with_zeros : generators::distinct())
        .set_input_coordinator([](const auto& in) { generators::separate(*in[0], *in[2]); })
        .run({TensorShape{2, 3}, TensorShape{2, 5}, TensorShape{2, 5}})
        .run({TensorShape{3, 4, 3}, TensorShape{3, 1}, TensorShape{2, 3, 2}})
        .run({TensorShape{2, 3}, TensorShape{2, 0}, TensorShape{2, 0}});
  }
}

TEST_F(Indexing, PlacesOutsideTheDataAreErrors) {
  const SymbolVar x = input({2}, {1, 2});
  EXPECT_ERROR(value_of(GatherElements::make(x, list({2}))), "index 2 is out of range");
  EXPECT_ERROR(value_of(ScatterElements::make(x, list({0, -3}), x)), "index -3 is out of range");
  EXPECT_ERROR(GatherElements::make(declared({2, 2}), declared({2, 3}, DType::Int64)), "fit into");
  EXPECT_ERROR(TopK::make(declared({2}), list({3})), "a k from 0 to 2, got 3");
}

TEST(TopK, GivesTheBestInOrder) {
  for (const bool largest : {true, false}) {
    const auto reference = [&](Numbers in) {
      const Array indices(with(in[0].shape, 0, 2), [&](const Index& i) {
        std::vector<int64_t> order(in[0].shape[0]);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, {},
                          [&](int64_t k) { return in[0][with(i, 0, k)] * (largest ? -1 : 1); });
        return order[i[0]];
      });
      const auto value = [&](const Index& i) {
        return in[0][with(i, 0, static_cast<int64_t>(indices[i]))];
      };
      return Arrays{Array(indices.shape, value), indices};
    };
    check_all<1, 2>(
        [&](Vars in) { return TopK::make(in[0], integers(in[0].graph(), {2}), {0, largest}); },
        reference)
        .set_input_generator(0, generators::distinct())
        .run(Shapes{{{2}}})
        .run(Shapes{{{5, 3}}})
        .run(Shapes{{{200}}});
  }
}

TEST_F(Indexing, TopKPutsNaNFirstAndKeepsTheOrderOfTies) {
  EXPECT_TRUE(
      gives(TopK::make(input({5}, {-0.0F, -1, NAN, 0, 3}), list({5}))[1], {5}, {2, 4, 0, 3, 1}));
}

TEST(NonZero, ListsCoordinatesByAxis) {
  check<1>([](Vars in) { return NonZero::make(in[0]); },
           [](Numbers in) {
             std::vector<Index> found;
             for_each_index(in[0].shape, [&](const Index& i) {
               if (in[0][i] != 0) found.push_back(i);
             });
             return Array({in[0].shape.ndim, found.size()},
                          [&](const Index& i) { return found[i[1]][i[0]]; });
           })
      .set_input_generator(0, with_zeros)
      .disable_grad_check()
      .run(Shapes{{{7}}})
      .run(Shapes{{{2, 4, 3}}})
      .run(Shapes{{{0, 2}}});
}

TEST(Unique, FindsFirstPlacesAndCounts) {
  for (const bool sorted : {true, false}) {
    const auto reference = [&](Numbers in) {
      const std::vector<double>& x = in[0].values;
      const auto find = [](const auto& list, double value) {
        return std::ranges::find(list, value) - list.begin();
      };
      std::vector<double> kinds;
      for (const double value : x) {
        if (std::ranges::count(kinds, value) == 0) kinds.push_back(value);
      }
      if (sorted) std::ranges::sort(kinds);
      return Arrays{Array({kinds.size()}, [&](const Index& i) { return find(x, kinds[i[0]]); }),
                    Array({x.size()}, [&](const Index& i) { return find(kinds, x[i[0]]); }),
                    Array({kinds.size()},
                          [&](const Index& i) { return std::ranges::count(x, kinds[i[0]]); })};
    };
    check_all<1, 3>([&](Vars in) { return Unique::make(in[0], {sorted}); }, reference)
        .set_input_dtype(0, DType::Int32)
        .set_input_generator(0, generators::uniform(-4, 4))
        .disable_grad_check()
        .run(Shapes{{{6}}})
        .run(Shapes{{{40}}})
        .run(Shapes{{{0}}});
  }
}

// Of three boxes in a row, the middle one overlaps each of the others by a third.
TEST(NonMaxSuppression, DropsBoxesThatOverlapBetterOnes) {
  const HostTensorND boxes =
      HostTensorND::of<float>({1, 3, 4}, {0, 0, 1, 2, 1, 3, 0, 1, 0, 2, 1, 4});
  const auto build = [&](Vars in) {
    ComputingGraph& graph = in[0].graph();
    return NonMaxSuppression::make(ImmutableTensor::make(graph, boxes), in[0], integers(graph, {3}),
                                   scalar(graph, 0.3), scalar(graph, -INFINITY));
  };
  const auto reference = [](Numbers in) {
    std::vector<double> kept;
    for (int64_t c = 0; c < in[0].shape[1]; ++c) {
      const double* scores = &in[0].values[3 * c];
      const auto best = static_cast<double>(std::max_element(scores, scores + 3) - scores);
      kept.insert(kept.end(), {0, static_cast<double>(c), best});
      if (best != 1) kept.insert(kept.end(), {0, static_cast<double>(c), 2 - best});
    }
    return Array(HostTensorND::of({kept.size() / 3, 3}, kept));
  };
  check<1>(build, reference)
      .disable_grad_check()
      .run(Shapes{{{1, 1, 3}}})
      .run(Shapes{{{1, 20, 3}}})
      .run(Shapes{{{1, 0, 3}}});
}

}  // namespace
}  // namespace graft::test
