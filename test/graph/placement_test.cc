// Parts that stay inside their concatenation or their split.
#include "graft/graph/tensor_generator.h"
#include "graft/opr/concat.h"
#include "graft/opr/slice.h"
#include "graft/test/graph/probe_operators.h"

namespace graft::probe {
namespace {

/// x + 1, with a pitch on either side.
struct Increment final : OperatorOf<Increment> {
  static constexpr Signature signature{"Increment", "x", ""};
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
  Implementation bind(const Binder& binder) const override {
    const TensorLayout& layout = binder.output();
    const int64_t row = layout[layout.ndim - 1];
    const auto run = [row, rows = layout.product(0, layout.ndim - 1)](const dnn::KernelArgs& args) {
      for (int64_t i = 0; i < rows; ++i) {
        const float* from = args.input<float>(0) + i * std::max(args.input_pitch, row);
        float* to = args.output<float>(0) + i * std::max(args.output_pitch, row);
        for (int64_t j = 0; j < row; ++j) to[j] = from[j] + 1;
      }
    };
    return dnn::Kernel{.run = run, .overwritable_inputs = {0}, .input_row = row, .output_row = row};
  }
};

SymbolVar increment(SymbolVar x) { return apply<Increment>({x}); }

class Placement : public testing::Test {
 protected:
  // The titles of the steps. `x` is [[1, 2], [3, 4]].
  std::string run(const SymbolVarArray& outputs) {
    Context context = context_of(outputs, {.graph_opt_level = 1, .poison_memory = true});
    std::string steps;
    context.set_observer([&](const StepReport& step) {
      steps += (steps.empty() ? "" : " ") + step.node.op().title();
      const float* first = step.outputs[0].ptr<float>();
      observed.emplace_back(first, first + step.outputs[0].layout.total_nr_elems());
    });
    context.set_input(0, HostTensorND::of<float>({2, 2}, {1, 2, 3, 4}));
    context.run();
    result = context.output(0).to_vector<float>();
    return steps;
  }

  ComputingGraph graph;
  SymbolVar x = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {2, 2}});
  Floats result;
  std::vector<Floats> observed;
};

TEST_F(Placement, AnyKernelWritesIntoAContiguousPart) {
  EXPECT_EQ(run({opr::Concat::make({-x, x * x}, 0)}), "Negate Mul");
  EXPECT_EQ(result, (Floats{-1, -2, -3, -4, 1, 4, 9, 16}));
}

TEST_F(Placement, AKernelThatTakesAPitchWritesIntoItsColumns) {
  const SymbolVar a = increment(x);
  EXPECT_EQ(run({opr::Concat::make({a, increment(a)}, 1)}), "Increment Increment");
  EXPECT_EQ(result, (Floats{2, 3, 3, 4, 4, 5, 5, 6}));
  EXPECT_EQ(observed, (std::vector<Floats>{{2, 3, 4, 5}, {3, 4, 5, 6}}));
}

TEST_F(Placement, OnlyThePartsThatCannotStayAreCopied) {
  const SymbolVar a = increment(x);
  EXPECT_EQ(run({opr::Concat::make({a, -x, a}, 1)}), "Increment Negate Concat Concat");
  EXPECT_EQ(result, (Floats{2, 3, -1, -2, 2, 3, 4, 5, -3, -4, 4, 5}));
}

TEST_F(Placement, ConcatenationsNest) {
  const SymbolVar inner = opr::Concat::make({increment(x), increment(increment(x))}, 1);
  EXPECT_EQ(run({opr::Concat::make({increment(inner), inner}, 1)}),
            "Increment Increment Increment");
  EXPECT_EQ(result, (Floats{3, 4, 4, 5, 2, 3, 3, 4, 5, 6, 6, 7, 4, 5, 5, 6}));
}

TEST_F(Placement, ColumnsAreCopiedOnlyForAReaderThatTakesNoPitch) {
  const SymbolVarArray parts = opr::Split::make(x, 1, {1, 1});
  EXPECT_EQ(run({increment(parts[1])}), "Increment");
  EXPECT_EQ(result, (Floats{3, 5}));
  EXPECT_EQ(run({increment(opr::Slice::make(x, {{1, 0, 1}}))}), "Increment");
  EXPECT_EQ(result, (Floats{2, 4}));
  EXPECT_EQ(run({parts[1] * parts[1]}), "Split Mul");
  EXPECT_EQ(result, (Floats{4, 16}));
}

// Every tensor has the shape [rows, 2, columns].
SymbolVar random_node(Random& random, SymbolVar a, SymbolVar b) {
  const TensorShape shape = a.shape();
  const int64_t axis = random.integer(0, 2) == 0 ? 0 : 2;
  const int64_t cut = random.integer(1, shape[axis]);
  switch (random.integer(0, 11)) {
    case 0:
      return 1 - a;
    case 1:
      return a.reshape({-1, shape[2]}).reshape({shape[0], 2, -1});
    case 2:
      return increment(a.reshape({shape[0], -1})).reshape(shape);
    case 3:
      return opr::Slice::make(a, {{axis, cut - 1, shape[axis]}});
    case 4:
      return opr::Split::make(a, axis, {cut, shape[axis] - cut})[0];
    case 5:
      // Ends the segment, with whatever is alive.
      return opr::Slice::make(apply<Positives>({opr::abs(a.flatten()) + 1}), {{0, 0, 1}})
                 .reshape({1, 1, 1}) -
             a;
    case 6:
    case 7:
    case 8:
      if (shape.total_nr_elems() > 400 || shape[2 - axis] != b.shape()[2 - axis]) break;
      return opr::Concat::make({b, a}, axis);
    default:
      break;
  }
  return increment(a);
}

TEST(PlacementProperty, RandomPartsKeepTheValuesOfLevelZero) {
  Random random(5);
  for (int round = 0; round < 500; ++round) {
    ComputingGraph graph;
    HostTensorND input({random.integer(1, 3), 2, random.integer(1, 5)});
    for (size_t i = 0; i < input.size(); ++i) input.ptr<float>()[i] = static_cast<float>(10 * i);
    SymbolVarArray all = {opr::Host2DeviceCopy::make(graph, {DType::Float32, input.shape()})};
    const auto recent = [&](int64_t reach) {
      return all[random.integer(std::max<int64_t>(0, std::ssize(all) - 1 - reach),
                                std::ssize(all) - 1)];
    };
    for (int i = 0; i < 20; ++i) all.push_back(random_node(random, recent(2), recent(5)));
    const SymbolVarArray outputs = {all.back(), recent(3), recent(20)};
    Context plain = context_of(outputs, {.graph_opt_level = 0});
    Context fast = context_of(outputs, {.graph_opt_level = 1, .poison_memory = round % 2 == 0});
    for (Context* context : {&plain, &fast, &fast}) {
      context->set_input(0, input);
      context->run();
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      ASSERT_EQ(fast.output(i).to_vector<float>(), plain.output(i).to_vector<float>())
          << "round " << round;
    }
  }
}

}  // namespace
}  // namespace graft::probe
