#include <cmath>
#include <numeric>

#include "graft/examples/softmax_story/rules.h"
#include "graft/test/serialization/onnx/model_builder.h"
#include "graft/testing.h"

namespace graft {
namespace {

using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;
using onnx_test::floats;
using testing::HasSubstr;

auto fails(const std::string& text) { return fails_with<Error>(text); }

void affine_kernel(const KernelCall& call) {
  const auto x = call.input<float>(0);
  const auto y = call.output<float>();
  const auto factor = call.attribute<float>("factor");
  for (int64_t i = 0; i < x.size(); ++i) {
    y[i] = factor * x[i] + (call.nr_inputs() > 1 ? call.input<float>(1)[i] : 0);
  }
}

const CustomOperator affine =
    OperatorDefinition("test.affine")
        .argument("x")
        .argument("shift?")
        .attribute("factor", 1.0)
        .type_relation(relations::all_same())
        .kernel(affine_kernel)
        .gradient([](const GradientQuery& query) {
          return query.output_grad() * (query.wrt == 0 ? query.attribute<double>("factor") : 1);
        })
        .fusion_kind(Traits::Kind::Elementwise)
        .onnx_node("org.test", "Affine")
        .define();

const CustomOperator product_and_total =
    OperatorDefinition("test.product_and_total")
        .argument("a")
        .argument("b")
        .composition([](const SymbolVarArray& in, const AttributeReader&) {
          return SymbolVarArray{in[0] * in[1], opr::reduce_sum(in[0], {-1})};
        })
        .define();

OperatorDefinition unary(const std::string& name) {
  OperatorDefinition definition(name);
  definition.argument("x").type_relation(relations::same_as_input());
  return definition;
}

class Custom : public testing::Test {
 protected:
  SymbolVar input(const Shape& shape, DType dtype = DType::Float32) {
    return opr::Host2DeviceCopy::make(graph, TensorType{dtype, shape}, cat("x", graph.nr_vars()));
  }
  static HostTensorND run(SymbolVar y, const onnx_test::Tensors& inputs, int level = 2) {
    return onnx_test::run(Network::of({y}), inputs, level)[0];
  }

  ComputingGraph graph;
};

TEST_F(Custom, AKernelWithAGradientRulePassesTheChecker) {
  using Checker = AutoOprChecker<2, 1>;
  const auto build = [](const Checker::SymInpArray& in) -> Checker::SymOutArray {
    return {affine({in[0], in[1]}, {{"factor", 3}})};
  };
  const auto reference = [](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
    float* y = out[0].resize(in[0]->shape()).ptr<float>();
    for (size_t i = 0; i < out[0].size(); ++i)
      y[i] = 3 * in[0]->ptr<float>()[i] + in[1]->ptr<float>()[i];
  };
  Checker checker{build, reference};
  for (const TensorShape& shape : {TensorShape{5}, {2, 3}, {}, {0, 2}}) checker.run({shape, shape});
}

TEST_F(Custom, ACompositionGetsItsTypesAndGradientForFree) {
  using Checker = AutoOprChecker<2, 2>;
  const auto build = [](const Checker::SymInpArray& in) -> Checker::SymOutArray {
    const SymbolVarArray out = product_and_total.make({in[0], in[1]});
    return {out[0], out[1]};
  };
  const auto reference = [](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
    const float* a = in[0]->ptr<float>();
    float* y = out[0].resize(in[0]->shape()).ptr<float>();
    for (size_t i = 0; i < out[0].size(); ++i) y[i] = a[i] * in[1]->ptr<float>()[i];
    *out[1].resize({}).ptr<float>() = std::accumulate(a, a + in[0]->size(), 0.0F);
  };
  Checker checker{build, reference};
  for (const int size : {1, 4, 7}) checker.run({TensorShape{size}, TensorShape{size}});
}

TEST_F(Custom, ACompositionKeepsItsInputsSymbolsAndBorrowsNoOthers) {
  const SymbolVar other = input({Dim(), 3});
  const SymbolVar x = input({Dim(), 3});
  const SymbolVarArray out = product_and_total.make({x, x.make_scalar(2)});
  EXPECT_EQ(out[0].type().shape, x.type().shape);
  EXPECT_EQ(out[1].type().shape, Shape{x.type().shape[0]});
  EXPECT_NE(out[1].type().shape[0], other.type().shape[0]);
}

TEST_F(Custom, TheExamplesOperatorPassesTheChecker) {
  using Checker = AutoOprChecker<1, 1>;
  const auto build = [](const Checker::SymInpArray& in) -> Checker::SymOutArray {
    return {apply_operator("example.softmax_transpose_reshape2d", {in[0]})[0]};
  };
  const auto reference = [](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
    const TypedView<const float> x(in[0]->view());
    float* y = out[0].resize({x.shape(0), x.shape().product(1, 4)}).ptr<float>();
    for (int n = 0; n < x.shape(0); ++n) {
      for (int h = 0; h < x.shape(2); ++h) {
        for (int w = 0; w < x.shape(3); ++w) {
          double sum = 0;
          for (int c = 0; c < x.shape(1); ++c) sum += std::exp(x(n, c, h, w));
          for (int c = 0; c < x.shape(1); ++c)
            *y++ = static_cast<float>(std::exp(x(n, c, h, w)) / sum);
        }
      }
    }
  };
  Checker{build, reference}
      .run({TensorShape{1, 8, 1, 1}})
      .run({TensorShape{2, 3, 2, 4}})
      .run({TensorShape{3, 1, 2, 1}});
}

TEST_F(Custom, TheExamplesRewriteDeclinesWhereItWouldBeWrong) {
  const auto is_rewritten = [&](const Shape& shape, const TensorShape& row, const TensorShape& flat,
                                int axis = 3) {
    Network network =
        Network::of({opr::Softmax::make(input(shape).reshape(row), {axis}).reshape(flat)});
    return rewrite(network, examples::softmax_over_channels());
  };
  EXPECT_TRUE(is_rewritten({1, 8, 1, 1}, {1, 1, 1, 8}, {1, 8}));
  EXPECT_TRUE(is_rewritten({1, 5, 1, 1}, {1, 1, 1, -1}, {1, -1}, -1));
  EXPECT_FALSE(is_rewritten({1, 4, 2, 1}, {1, 1, 1, 8}, {1, 8}));
  EXPECT_FALSE(is_rewritten({Dim(), 8, 1, 1}, {1, 1, 1, -1}, {1, -1}));
  EXPECT_FALSE(is_rewritten(Shape::unknown(), {1, 1, 1, 8}, {1, 8}));
  EXPECT_FALSE(is_rewritten({1, 8, 1, 1}, {1, 1, 2, 4}, {1, 8}));
  EXPECT_FALSE(is_rewritten({1, 8, 1, 1}, {1, 1, 1, 8}, {2, 4}));
  EXPECT_FALSE(is_rewritten({1, 8, 1, 1}, {1, 1, 1, 8}, {1, 8}, 1));
}

TEST_F(Custom, IsMergedMatchedAndPrintedByItsAttributes) {
  const SymbolVar x = input({2});
  const SymbolVar y = affine({x}, {{"factor", 2}});
  EXPECT_EQ(y, affine({x}, {{"factor", 2.0}}));
  EXPECT_NE(y, affine({x}));
  EXPECT_TRUE(match(affine.pattern()(is_var()).has_attr("factor", 2), y));
  EXPECT_FALSE(match(affine.pattern().has_attr("factor", 1), y));
  EXPECT_THAT(text_form(Network::of({y})), HasSubstr("test.affine(%0) {factor=2}"));
}

TEST_F(Custom, AShapeRelationWaitsForRanksAndValues) {
  const CustomOperator first =
      OperatorDefinition("test.first")
          .argument("count", Use::Value)
          .argument("like", Use::Shape)
          .argument("x")
          .shape_relation(
              [](const TypeQuery& query) {
                return std::vector{Shape{query.integers(0)->at(0) + query.shape(1).rank()}};
              },
              {DType::Float32})
          .kernel([](const KernelCall& call) {
            std::copy_n(call.input<float>(2).data(),
                        call.input<int64_t>(0)[0] + call.input_layout(1).ndim,
                        call.output<float>().data());
          })
          .define();
  const SymbolVar count = input({1}, DType::Int64);
  const SymbolVar x = input(Shape::unknown());
  const SymbolVar y = first({count, x, x});
  EXPECT_EQ(y.type().to_string(), "float32[...]");
  EXPECT_EQ(run(y, {onnx_test::list({2}), floats({4}, {5, 6, 7, 8})}).to_vector<float>(),
            (Floats{5, 6, 7}));
}

TEST_F(Custom, ReadyMadeRelationsCheckAndBroadcast) {
  const CustomOperator any = OperatorDefinition("test.any")
                                 .argument("parts...")
                                 .type_relation(relations::broadcast(DType::Bool))
                                 .kernel([](const KernelCall&) {})
                                 .commutative()
                                 .define();
  const SymbolVar a = input({2, 1});
  const SymbolVar b = input({3});
  EXPECT_EQ(any({a, b, b}).type().to_string(), "bool[2, 3]");
  EXPECT_TRUE(match(any.pattern()(is_expr(b), is_expr(a)), any({a, b})));
  EXPECT_THAT([&] { any({b, input({4})}); }, fails("test.any"));
  EXPECT_THAT([&] { any({b, input({3}, DType::Int32)}); }, fails("int32"));
  EXPECT_THAT([&] { affine({a, b}); }, fails("test.affine"));
}

TEST_F(Custom, ADynamicKernelSizesItsOutputOnEachRun) {
  const CustomOperator positives =
      OperatorDefinition("test.positives")
          .argument("x")
          .shape_relation([](const TypeQuery&) { return std::vector{Shape{Dim()}}; })
          .dynamic_kernel([](const KernelCall& call) {
            const auto x = call.input<float>(0);
            const auto is_positive = [](float value) { return value > 0; };
            call.resize_output(0, {std::ranges::count_if(x, is_positive)});
            std::ranges::copy_if(x, call.output<float>().data(), is_positive);
          })
          .define();
  Model model(Network::of({positives({input({3})}) * 2}));
  const auto result = [&](const Floats& x) {
    return model.run({{"x0", floats({3}, x)}})[0].to_vector<float>();
  };
  EXPECT_EQ(result({1, -2, 3}), (Floats{2, 6}));
  EXPECT_EQ(result({0, 0, 0}), Floats{});
  EXPECT_EQ(result({1, 2, 3}), (Floats{2, 4, 6}));
}

TEST_F(Custom, StateBelongsToAContextAndItsNodesAreNeitherMergedNorFolded) {
  const auto bytes = [](const KernelSetup& setup) { return setup.input_layout(0).bytes(); };
  const CustomOperator total = unary("test.total")
                                   .stateful(bytes)
                                   .workspace(bytes)
                                   .flops([](const KernelSetup&) { return 7; })
                                   .kernel([](const KernelCall& call) {
                                     call.workspace<float>()[0] = call.input<float>(0)[0];
                                     call.output<float>()[0] = call.state<float>()[0] +=
                                         call.workspace<float>()[0];
                                   })
                                   .define();
  const SymbolVar two = opr::scalar(graph, 2);
  EXPECT_NE(total({two}), total({two}));
  Model model(Network::of({total({two})}), {.poison_memory = true});
  for (const float sum : {2, 4, 6}) EXPECT_EQ(model.run({})[0].to_vector<float>(), Floats{sum});
  EXPECT_EQ(model.context().statistics().flops, 7);
  model.context().reset_state();
  EXPECT_EQ(model.run({})[0].to_vector<float>(), Floats{2});
}

TEST_F(Custom, AnElementwiseKernelStaysInsideAChannelsLastRegion) {
  HostTensorGenerator<> random;
  const auto conv = [&](SymbolVar x) {
    return opr::Convolution::make(x, opr::ImmutableTensor::make(graph, *random({16, 16, 3, 3})));
  };
  const Network network =
      Network::of({conv(affine({conv(input({1, 16, 9, 9}))}, {{"factor", 2}}))});
  EXPECT_THAT(text_form(Executable::make(network)->network()),
              HasSubstr("[1, 7, 7, 16] = test.affine"));
  EXPECT_TRUE(check_optimization(network, {{"x0", *random({1, 16, 9, 9})}}).passed());
}

TEST_F(Custom, StandsForAnOnnxNode) {
  using namespace onnx_test;
  const auto with = [](const Names& inputs, const Fields& attributes, const char* type = "Affine") {
    const Fields opset = bytes_field(8, bytes_field(1, "org.test") + number_field(2, 1));
    return import_model(opset +
                        model(onnx_test::input("x", {"2"}) + output("y") +
                              node(type, inputs, {"y"}, in_domain("org.test") + attributes)));
  };
  expect_result(with({"x", "x"}, float_attribute("factor", 4)), {floats({2}, {1, 2})},
                floats({2}, {5, 10}));
  expect_result(with({"x"}, ""), {floats({2}, {1, 2})}, floats({2}, {1, 2}));
  EXPECT_THAT([&] { with({"x"}, int_attribute("gain", 4)); }, fails("gain"));
  EXPECT_THAT([&] { with({"x", "x", "x"}, ""); }, fails("Affine"));
  EXPECT_THAT([&] { with({"x"}, "", "Absent"); }, fails("--plugin"));
}

TEST_F(Custom, AWrongUseNamesTheOperator) {
  const SymbolVar x = input({2});
  EXPECT_THAT([&] { affine({x, x, x}); },
              fails("test.affine: expected the inputs (x, shift?), got 3"));
  EXPECT_THAT([&] { affine({}); }, fails("test.affine: expected the inputs"));
  EXPECT_THAT([&] { affine({x}, {{"factr", 1}}); },
              fails("test.affine: there is no attribute 'factr'; did you mean 'factor'"));
  EXPECT_THAT([&] { affine({x}, {{"factor", "two"}}); }, fails("'factor' to be a number"));
  EXPECT_THAT([&] { affine({x}, {{"factor", 1}, {"factor", 2}}); }, fails("got two"));
  EXPECT_THAT([&] { apply_operator("test.afine", {x}); }, fails("did you mean 'test.affine'"));
  EXPECT_THAT(
      [&] { run(affine({input({}, DType::Int32)}), {HostTensorND::zeros({}, DType::Int32)}); },
      fails("test.affine"));

  const CustomOperator strict = unary("test.strict")
                                    .kernel(affine_kernel)
                                    .input_dtypes({DType::Float32})
                                    .required_attribute("factors", std::vector<double>())
                                    .define();
  const Attributes factors = {{"factors", Ints{1, 2}}};
  EXPECT_THAT([&] { strict({x}); },
              fails("test.strict: expected a value for the attribute 'factors'"));
  EXPECT_THAT([&] { strict({input({2}, DType::Int8)}, factors); },
              fails("one of [float32], got int8[2]"));
  EXPECT_THAT([&] { grad(opr::reduce_sum(strict({x}, factors)), x); },
              fails("test.strict: the operator has no gradient"));
  EXPECT_THAT(text_form(Network::of({strict({x}, factors)})), HasSubstr("{factors=[1, 2]}"));
}

TEST_F(Custom, AnUnsoundDefinitionIsRefusedWhole) {
  const auto expect_refusal = [](const OperatorDefinition& definition, const std::string& text) {
    EXPECT_THAT([&] { definition.define(); }, fails(text));
  };
  const auto sound = [] { return std::move(unary("test.bad").kernel(affine_kernel)); };
  expect_refusal(unary("test.affine").kernel(affine_kernel), "'test.affine' is registered already");
  expect_refusal(unary("test.bad"), "'test.bad': expected a kernel or a composition");
  expect_refusal(OperatorDefinition("test.bad").kernel(affine_kernel), "expected an argument");
  expect_refusal(OperatorDefinition("test.bad").argument("x").kernel(affine_kernel), "relation");
  expect_refusal(sound().argument("x"), "two arguments named 'x'");
  expect_refusal(sound().argument("a, b"), "one argument");
  expect_refusal(sound().argument("a?").argument("b"), "at the end");
  expect_refusal(sound().attribute("a", 1).attribute("a", 2), "two attributes named 'a'");
  expect_refusal(sound().onnx_node("org.test", "Affine"), "has a converter already");
  EXPECT_EQ(find_operator("test.bad"), nullptr);
}

TEST_F(Custom, WhateverItsFunctionsThrowNamesTheOperator) {
  const std::vector<std::function<void()>> throwers = {[] { fail("no"); },
                                                       [] { throw std::runtime_error("no"); },
                                                       [] { throw "no"; }, [] { throw 42; }};
  const SymbolVar x = input({});
  for (size_t i = 0; i < throwers.size(); ++i) {
    const auto thrower = throwers[i];
    const std::string name = cat("test.thrower", i);
    const CustomOperator op =
        unary(name)
            .kernel([=](const KernelCall&) { dnn::parallel(2, [&](int) { thrower(); }); })
            .gradient([=](const GradientQuery&) { return thrower(), SymbolVar(); })
            .define();
    EXPECT_THAT([&] { run(op({x}), {floats({}, {1})}); }, fails(name));
    EXPECT_THAT([&] { run(op({x.make_scalar(1)}), {}); }, fails(name));
    EXPECT_THAT([&] { grad(op({x}), x); }, fails(name));
    const CustomOperator untyped =
        unary(name + "b")
            .kernel(affine_kernel)
            .type_relation([=](const TypeQuery&) { return thrower(), std::vector<TensorType>(); })
            .define();
    EXPECT_THAT([&] { untyped({x}); }, fails(name));
  }
}

TEST_F(Custom, ACompositionOfItselfIsAnError) {
  const CustomOperator endless =
      OperatorDefinition("test.endless")
          .argument("x")
          .composition([](const SymbolVarArray& in, const AttributeReader&) {
            return apply_operator("test.endless", in);
          })
          .define();
  EXPECT_THAT([&] { endless({input({1})}); }, fails("test.endless: its composition never ends"));
}

}  // namespace
}  // namespace graft
