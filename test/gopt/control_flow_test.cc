#include "graft/opr/control_flow.h"

#include "graft/opr/appending_loop.h"
#include "graft/opr/concat.h"
#include "graft/opr/io.h"
#include "graft/opr/reduce.h"
#include "test/gopt/pass_fixture.h"

namespace graft {
namespace {

using ControlFlowPass = PassFixture;
using Vars = const SymbolVarArray&;

SymbolVarArray scale_and_negate(Vars in) { return {in[0] * opr::exp(in[1]), -in[0]}; }
SymbolVarArray shift_and_sine(Vars in) { return {in[0] + in[1], opr::sin(in[0])}; }

TEST_F(ControlFlowPass, TakesABranchThatAKnownShapeDecides) {
  const SymbolVar x = input({2, 3});
  const SymbolVar is_large = opr::nr_elements(x, DType::Int64) > 4;
  EXPECT_EQ(
      optimize({opr::If::make(is_large, {x, weight({3})}, scale_and_negate, shift_and_sine)[0]}),
      "Mul");
}

TEST_F(ControlFlowPass, FoldsCapturedConstantsAndDropsUnusedOutputs) {
  const SymbolVar x = input({2, 3});
  optimize({opr::If::make(opr::reduce_sum(x) > 0, {x, weight({3})}, scale_and_negate,
                          shift_and_sine)[0]});
  const OperatorNode& node = optimized.outputs[0].var.owner();
  EXPECT_EQ(node.inputs().size(), 2U);
  EXPECT_EQ(node.outputs().size(), 1U);
  EXPECT_EQ(node.cast_final_safe<opr::If>().param().then_branch.to_string(), "{2 nodes}");
}

TEST_F(ControlFlowPass, KeepsAConstantThatALoopCarries) {
  const TensorType vector{DType::Float32, {3}};
  const Subgraph body =
      opr::make_subgraph({{DType::Int64, {}}, vector, vector, vector},
                         [](Vars in) { return SymbolVarArray{in[0] < 2, in[1] * in[2] + in[3]}; });
  optimize(opr::Loop::make(opr::integers(*graph, {9}), opr::scalar(*graph, 1, DType::Bool),
                           {weight({3}), weight({3}), input({3})}, {body, 1}));
  EXPECT_EQ(optimized.outputs[0].var.owner().inputs().size(), 4U);
}

TEST_F(ControlFlowPass, ALoopAppendsOnlyToWhatItsBodyDoesNotRead) {
  const auto appended = [&](int count, const std::function<SymbolVar(Vars)>& second) {
    const TensorType any{DType::Float32, Shape::of_rank(2)};
    const Subgraph body = opr::make_subgraph({{DType::Int64, {}}, any, any, any}, [&](Vars in) {
      return SymbolVarArray{in[0] < 9, opr::Concat::make({in[1], in[3], -in[3]}, 0), second(in),
                            in[3] + 1, in[0]};
    });
    optimize(opr::Loop::make(opr::integers(*graph, {count}), opr::scalar(*graph, 1, DType::Bool),
                             {input({1, 2}), input({2, 2}), input({2, 2})}, {body, 3}));
    const auto* loop = optimized.outputs[0].var.owner().try_cast_final<opr::AppendingLoop>();
    reset(1);
    return loop != nullptr ? cat(loop->param().appended) : "none";
  };
  const auto at_end = [](Vars in) { return opr::Concat::make({in[2], in[3]}, 0); };
  EXPECT_EQ(appended(5, at_end), "[0, 1]");
  EXPECT_EQ(appended(0, at_end), "[0, 1]");
  EXPECT_EQ(appended(3, [](Vars in) { return opr::Concat::make({in[3], in[2]}, 0); }), "[0]");
  EXPECT_EQ(appended(3, [](Vars in) { return opr::Concat::make({in[2], in[3]}, 1); }), "[0]");
  EXPECT_EQ(appended(3, [](Vars in) { return opr::Concat::make({in[2], -in[2]}, 0); }), "[0]");
  EXPECT_EQ(appended(3, [](Vars in) { return opr::Concat::make({in[2], in[1]}, 0); }), "[1]");
  EXPECT_EQ(appended(3, [](Vars in) { return in[2] + opr::nr_elements(in[1], DType::Float32); }),
            "none");
}

}  // namespace
}  // namespace graft
