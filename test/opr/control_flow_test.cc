#include "graft/opr/control_flow.h"

#include "graft/opr/appending_loop.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/grad.h"
#include "graft/opr/guard.h"
#include "graft/opr/io.h"
#include "graft/opr/random.h"
#include "graft/opr/reduce.h"
#include "graft/test/operator_coverage.h"
#include "test/opr/cases.h"
#include "test/opr/fixture.h"

namespace graft::test {
namespace {

const Exemptions control_flow_exemptions = {
    without_gradient("BitCast", "is not continuous"),
};

using ControlFlow = GraphTest;

SymbolVar truth(ComputingGraph& graph) { return opr::scalar(graph, 1, DType::Bool); }

// Appends the iteration's number to a vector until that is as long as `limit`, and collects its
// sum.
SymbolVarArray append_until(SymbolVar count, SymbolVar start, SymbolVar limit) {
  const Subgraph body = opr::make_subgraph(
      {{DType::Int64, {}}, {DType::Float32, {Dim()}}, {DType::Float32, {}}}, [](Vars in) {
        const SymbolVar number = opr::Cast::make(in[0], DType::Float32).flatten();
        const SymbolVar longer = opr::Concat::make({in[1], number}, 0);
        return SymbolVarArray{opr::nr_elements(longer, DType::Float32) < in[2], longer,
                              opr::reduce_sum(longer)};
      });
  return opr::Loop::make(count, truth(count.graph()), {start, limit}, {body, 1});
}

TEST(If, GivesTheValuesAndGradientsOfTheBranchTaken) {
  const auto build = [](Vars in) {
    return opr::If::make(
        opr::nr_elements(in[0], DType::Int64) > 3, in,
        [](Vars x) { return SymbolVarArray{x[0] * x[1] * x[1]}; },
        [](Vars x) { return SymbolVarArray{x[0] * x[0]}; })[0];
  };
  const auto reference = [](Numbers in) {
    return Array(in[0].shape, [&](const Index& i) {
      return in[0][i] * (in[0].values.size() > 3 ? in[1][i] * in[1][i] : in[0][i]);
    });
  };
  check<2>(build, reference)
      .run({TensorShape{2, 3}, {3}}, twice)
      .run({TensorShape{1, 2}, {2}}, twice)
      .run({TensorShape{}, {}})
      .run({TensorShape{5}, {1}});
}

TEST(Loop, CarriesAValueFromEachIterationToTheNext) {
  const auto build = [](Vars in) {
    const TensorType any{in[0].dtype(), Shape::unknown()};
    const Subgraph body = opr::make_subgraph({{DType::Int64, {}}, any, any}, [](Vars x) {
      return SymbolVarArray{truth(x[0].graph()), x[1] * x[2] + 1};
    });
    ComputingGraph& graph = in[0].graph();
    return opr::Loop::make(opr::scalar(graph, 3, DType::Int64), truth(graph), in, {body, 1})[0];
  };
  const auto reference = [](Numbers in) {
    return Array(in[0].shape, [&](const Index& i) {
      return ((in[0][i] * in[1][i] + 1) * in[1][i] + 1) * in[1][i] + 1;
    });
  };
  check<2>(build, reference)
      .run({TensorShape{2, 3}, {3}}, twice)
      .run({TensorShape{0, 2}, {2}})
      .run({TensorShape{}, {}});
}

TEST(AppendingLoop, PutsWhatEachIterationGivesAfterTheStart) {
  const auto build = [](Vars in) {
    const TensorType rows{in[0].dtype(), Shape::of_rank(2)};
    const Subgraph body = opr::make_subgraph({{DType::Int64, {}}, rows, rows}, [](Vars x) {
      return SymbolVarArray{truth(x[0].graph()), x[2], x[2] * 2};
    });
    ComputingGraph& graph = in[0].graph();
    return opr::AppendingLoop::make(
        {opr::scalar(graph, 3, DType::Int64), truth(graph), in[0], in[1]}, {{body, 2}, {0}})[0];
  };
  const auto reference = [](Numbers in) {
    Array all({in[0].shape[0] + 3 * in[1].shape[0], in[0].shape[1]});
    all.values = in[0].values;
    for (const double factor : {1, 2, 4}) {
      for (const double value : in[1].values) all.values.push_back(value * factor);
    }
    return all;
  };
  check<2>(build, reference)
      .run({TensorShape{1, 3}, {2, 3}})
      .run({TensorShape{0, 2}, {1, 2}})
      .run({TensorShape{2, 1}, {0, 1}});
}

TEST(Guard, PassesItsTensorOn) {
  const auto build = [](Vars in) {
    const SymbolVar count = opr::nr_elements(in[0], DType::Int64);
    return opr::Guard::make(in[0], count, count.make_scalar(0), count.make_scalar(6),
                            {"the count"});
  };
  check<1>(build, [](Numbers in) { return in[0]; })
      .run({TensorShape{2, 3}})
      .run({TensorShape{0, 2}})
      .run({TensorShape{}});
}

TEST_F(ControlFlow, AGuardEndsARunWhoseValueIsOutOfRange) {
  const SymbolVar x = input({2}, {1, 2});
  const SymbolVar sum = opr::Cast::make(opr::reduce_sum(x), DType::Int64);
  const auto within = [&](int low, int high) {
    return opr::Guard::make(x, sum, sum.make_scalar(low), sum.make_scalar(high), {"the sum"});
  };
  EXPECT_TRUE(gives(within(3, 3), {2}, {1, 2}));
  EXPECT_ERROR(value_of(within(4, 9)), "expected the sum to be from 4 to 9, got 3");
  EXPECT_ERROR(value_of(within(2, 2)), "expected the sum to be 2, got 3");
  EXPECT_ERROR(opr::Guard::make(x, x, sum, sum, {}), "input 1 to be one integer");
}

TEST_F(ControlFlow, ALoopEndsByItsCountOrItsCondition) {
  const SymbolVar start = input({1}, {10});
  const auto run = [&](int count) {
    return append_until(opr::scalar(graph(), count, DType::Int64), start, start.make_scalar(4));
  };
  EXPECT_TRUE(gives(run(100)[0], {4}, {10, 0, 1, 2}));
  EXPECT_TRUE(gives(run(100)[1], {3}, {10, 11, 13}));
  EXPECT_TRUE(gives(run(2)[0], {3}, {10, 0, 1}));
  EXPECT_TRUE(gives(run(0)[0], {1}, {10}));
  EXPECT_TRUE(gives(run(0)[1], {0}, {}));
}

TEST_F(ControlFlow, ALoopsGradientFollowsTheIterationsThatRan) {
  const SymbolVar start = input({2}, {3, 5});
  for (const auto& [count, iterations] : {std::pair{0, 0.0}, {1, 1}, {100, 3}}) {
    const SymbolVarArray outputs =
        append_until(opr::scalar(graph(), count, DType::Int64), start, start.make_scalar(5));
    // The carried vector grows, and each iteration collects its sum.
    const SymbolVar loss = opr::reduce_sum(outputs[0] * outputs[0]) + opr::reduce_sum(outputs[1]);
    EXPECT_TRUE(gives(grad(loss, start), {2}, {6 + iterations, 10 + iterations}));
  }
}

TEST_F(ControlFlow, AnInputWithoutAGradientDoesNotSpoilTheOthers) {
  const SymbolVar x = input({2}, {1, 2});
  const SymbolVar y = input({2}, {3, 4});
  const auto product = [](Vars in) {
    return SymbolVarArray{in[0] * opr::BitCast::make(in[1], DType::Float32)};
  };
  const SymbolVar loss =
      opr::reduce_sum(opr::If::make(truth(graph()), {x, y}, product, product)[0]);
  EXPECT_TRUE(gives(grad(loss, x), {2}, {3, 4}));
  EXPECT_ERROR(grad(loss, y), "If", "BitCast", "no gradient rule");
}

TEST_F(ControlFlow, ABodyThatDrawsRandomNumbersHasNoGradient) {
  const SymbolVar x = input({2}, {1, 2});
  const auto noisy = [](Vars in) {
    return SymbolVarArray{in[0] * opr::RandomTensor::make(in[0].symshape())};
  };
  EXPECT_ERROR(grad(opr::reduce_sum(opr::If::make(truth(graph()), {x}, noisy, noisy)[0]), x), "If",
               "random numbers");
}

TEST_F(ControlFlow, OnlyTheBranchTakenMustSuitTheShapes) {
  const SymbolVar x = input({3}, {1, 2, 3});
  const auto square = [](Vars in) { return SymbolVarArray{in[0].reshape({2, 2})}; };
  const auto negate = [](Vars in) { return SymbolVarArray{-in[0]}; };
  const SymbolVar is_small = opr::reduce_sum(x) < 5;
  EXPECT_TRUE(gives(opr::If::make(is_small, {x}, square, negate)[0], {3}, {-1, -2, -3}));
  EXPECT_ERROR(value_of(opr::If::make(is_small, {x}, negate, square, "choice")[0]), "If 'choice'",
               "cannot reshape [3]");
}

TEST_F(ControlFlow, BodiesThatDoNotFitAreRefused) {
  const SymbolVar x = declared({2});
  const auto same = [](Vars in) { return in; };
  const auto compare = [](Vars in) { return SymbolVarArray{in[0] > 0}; };
  const auto outside = [&](Vars /*in*/) { return SymbolVarArray{x}; };
  EXPECT_ERROR(opr::If::make(x > 0, {x}, same, same), "the condition to be one bool");
  EXPECT_ERROR(opr::If::make(truth(graph()), {x}, same, compare), "one type for output 0");
  EXPECT_ERROR(opr::If::make(truth(graph()), {x}, same, outside), "pass it as an input");
  const Subgraph body = opr::make_subgraph({{DType::Int64, {}}}, compare);
  EXPECT_ERROR(opr::Loop::make(list({1}), truth(graph()), {}, {body, 1}), "cannot carry 1");
  EXPECT_ERROR(opr::Loop::make(list({1}), truth(graph()), {x}, {body, 0}), "a body with 2 inputs");
}

}  // namespace
}  // namespace graft::test
