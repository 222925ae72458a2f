// For custom-operators.md, patterns.md and looking-inside.md.
#include "graft/test/scratch_folder.h"
#include "graft/testing.h"

using namespace graft;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

const CustomOperator mix =
    OperatorDefinition("example.mix")
        .description("Blends two tensors.")
        .argument("a")
        .argument("b")
        .attribute("share", 0.5)
        .composition([](const SymbolVarArray& in, const AttributeReader& node) {
          return SymbolVarArray{in[0] + (in[1] - in[0]) * node.attribute<double>("share")};
        })
        .define();

const CustomOperator running_sum =
    OperatorDefinition("example.running_sum")
        .argument("x")
        .type_relation(relations::same_as_input())
        .stateful([](const KernelSetup& setup) { return setup.input_layout(0).bytes(); })
        .kernel([](const KernelCall& call) {
          const TypedView x = call.input<float>(0);
          const TypedView y = call.output<float>();
          const std::span sums = call.state<float>();
          for (int64_t i = 0; i < x.size(); ++i) y[i] = sums[i] += x[i];
        })
        .define();

const CustomOperator positives =
    OperatorDefinition("example.positives")
        .argument("x")
        .shape_relation([](const TypeQuery&) { return std::vector{Shape{Dim()}}; })
        .dynamic_kernel([](const KernelCall& call) {
          const TypedView x = call.input<float>(0);
          const auto is_positive = [](float value) { return value > 0; };
          call.resize_output(0, {std::ranges::count_if(x, is_positive)});
          std::ranges::copy_if(x, call.output<float>().begin(), is_positive);
        })
        .define();

class Extending : public testing::Test {
 protected:
  ComputingGraph graph;
  SymbolVar input = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {2}}, "x");
  NamedTensors inputs = {{"x", HostTensorND::of<float>({2}, {4, -8})}};
};

TEST_F(Extending, UsesOperators) {
  const SymbolVar a = input;
  const SymbolVar b = input * 3;
  const SymbolVar y = mix({a, b}, {{"share", 0.25}});

  Model model(Network::of({positives({running_sum({y})})}));
  EXPECT_THAT(model.run(inputs)[0].to_vector<float>(), ElementsAre(6));
  EXPECT_THAT(model.run(inputs)[0].to_vector<float>(), ElementsAre(12));
}

TEST_F(Extending, ChecksAnOperator) {
  using Checker = AutoOprChecker<2, 1>;
  const auto build = [](const Checker::SymInpArray& in) -> Checker::SymOutArray {
    return {mix({in[0], in[1]})};
  };
  const auto reference = [](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
    float* y = out[0].resize(in[0]->shape()).ptr<float>();
    for (size_t i = 0; i < out[0].size(); ++i) {
      y[i] = (in[0]->ptr<float>()[i] + in[1]->ptr<float>()[i]) / 2;
    }
  };
  Checker checker{build, reference};
  for (const TensorShape& shape : {TensorShape{1}, {2, 3}, {0, 4}}) checker.run({shape, shape});
}

TEST_F(Extending, MatchesAndPartitions) {
  const SymbolVar y = opr::sigmoid(input) * input;
  Network network = Network::of({y.rename("y")});

  const Pattern x = wildcard();
  const Pattern swish = x * is_op("Sigmoid")(x);
  const std::optional<Match> found = match(swish, y);
  ASSERT_TRUE(found);
  EXPECT_EQ((*found)[x], input);

  partition(network, swish, "my_swish");
  EXPECT_THAT(text_form(network), HasSubstr("%1: float32[2] = my_swish(%0)"));
}

TEST_F(Extending, LooksInside) {
  const ScratchFolder folder;
  const auto path = folder / "model.graft";
  write_network(Network::of({opr::sqrt((input * 2).rename("doubled")).rename("y")}), path);

  Model inner = Model::open(path, {.outputs = {"doubled"}});
  const HostTensorND doubled = inner.run(inputs)["doubled"];
  EXPECT_THAT(doubled.to_vector<float>(), ElementsAre(8, -16));

  Model model = Model::open(path);
  model.context().set_observer(stop_at_nan);
  EXPECT_THAT([&] { model.run(inputs); }, fails_with<Error>("Sqrt"));

  std::string log;
  CompileOptions options;
  options.after_pass = [&](std::string_view pass, const Network& network) {
    log += cat("# after ", pass, '\n', text_form(network));
  };
  options.on_declined = [&](std::string_view rule, const OperatorNode& node, std::string_view why) {
    log += cat(rule, " declined ", node, ": ", why, '\n');
  };
  const Model compiled(read_network(path), options);
  EXPECT_THAT(log, HasSubstr("# after fuse_softmax"));
}

}  // namespace
