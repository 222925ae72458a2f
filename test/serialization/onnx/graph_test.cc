// The structure of a model: its interface, names, order, scopes and what it may get wrong.
#include "graft/opr/arithmetic.h"
#include "graft/serialization/onnx/converter.h"
#include "test/serialization/onnx/model_builder.h"

namespace graft::onnx_test {
namespace {

using serialization::ImportOptions;
using serialization::OnnxNode;
using testing::ElementsAre;
using testing::HasSubstr;

Fields x_to_y(const Fields& nodes, int64_t opset = 17) {
  return model(input("x", {"2"}) + nodes + output("y"), opset);
}

auto importing(const Fields& bytes, const ImportOptions& options = {}) {
  return [=] { import_model(bytes, options); };
}

const Fields relu = node("Relu", {"x"}, {"y"});
const HostTensorND sample = floats({2}, {-1, 2});

TEST(OnnxGraph, KeepsNamesSymbolsAndMetadata) {
  const Network network = import_model(
      model(input("x", {"batch", "-1", "3"}) + node("Neg", {"x"}, {"inner"}, named("first")) +
            node("Identity", {"inner"}, {"y"}) + output("y") + output("x")) +
      bytes_field(2, "maker") + bytes_field(14, bytes_field(1, "labels") + bytes_field(2, "a,b")));
  EXPECT_EQ(network.inputs[0].type().to_string(), "float32[batch, ?, 3]");
  EXPECT_EQ(network.find("inner").owner().name(), "first");
  EXPECT_EQ(network.outputs[0].name, "y");
  EXPECT_EQ(network.outputs[1].var, network.inputs[0]);
  EXPECT_EQ(network.metadata.at("labels"), "a,b");
  EXPECT_EQ(network.metadata.at("onnx.producer_name"), "maker");
  EXPECT_EQ(network.metadata.at("onnx.opset"), "17");
}

TEST(OnnxGraph, WeightsAreKnownByNameAndNeverMerged) {
  const Network network =
      import_model(x_to_y(input("w", {"2"}) + initializer("w", sample) +
                          node("Constant", {}, {"c"}, tensor_attribute("value", sample)) +
                          node("Constant", {}, {"d"}, tensor_attribute("value", sample)) +
                          node("Sum", {"x", "w", "c", "d"}, {"y"})));
  EXPECT_EQ(network.inputs.size(), 1);
  EXPECT_NE(network.find("w"), network.find("c"));
  EXPECT_NE(network.find("c"), network.find("d"));
  expect_result(network, {sample}, floats({2}, {-4, 8}));
}

TEST(OnnxGraph, ACopyOfAStoredVectorIsAWeightOfItsOwn) {
  const Network network =
      import_model(x_to_y(initializer("w", sample) + node("Identity", {"w"}, {"v"}) +
                          node("Sum", {"x", "w", "v"}, {"y"})));
  EXPECT_NE(network.find("w"), network.find("v"));
  expect_result(network, {sample}, floats({2}, {-3, 6}));
}

TEST(OnnxGraph, ACopyOfAStoredMatrixIsOneTooUnlessPyTorchFoldedIt) {
  const Network network = import_model(x_to_y(
      initializer("w", ramp({2, 2})) + node("Identity", {"w"}, {"v"}) +
      node("Identity", {"w"}, {"onnx::Sum_3"}) + node("Sum", {"x", "v", "onnx::Sum_3"}, {"y"})));
  EXPECT_NE(network.find("w"), network.find("v"));
  EXPECT_EQ(network.find("w"), network.find("onnx::Sum_3"));
}

TEST(OnnxGraph, OptionsFixShapesAndTypes) {
  const Fields bytes = model(input("x", {"n", "2"}) + relu + output("y"));
  const Network network =
      import_model(bytes, {.shapes = {{"x", {1, 2}}}, .dtypes = {{"x", DType::Int32}}});
  EXPECT_EQ(network.inputs[0].type().to_string(), "int32[1, 2]");
  expect_result(network, {HostTensorND::of<int32_t>({1, 2}, {-3, 4})}, floats({1, 2}, {0, 4}));
  EXPECT_THAT(importing(bytes, {.shapes = {{"X", {1, 2}}}}),
              fails_with<Error>("no input named 'X'"));
  EXPECT_THAT(importing(bytes, {.dtypes = {{"y", DType::Bool}}}),
              fails_with<Error>("no input named 'y'"));
  EXPECT_THAT(importing(bytes, {.shapes = {{"x", {2}}}}),
              fails_with<Error>("input 'x': expected a shape like [n, 2], got [2]"));
  EXPECT_THAT(importing(bytes, {.opset = 0}), fails_with<Error>("expected an opset of 1 or more"));
}

// Sums of ones that were kept in 16 bits would stop growing at 2,048, or at 256.
TEST(OnnxGraph, SixteenBitModelsSumInFloat32) {
  for (const ElementType type : {Half, BFloat16}) {
    const Network network = import_model(
        model(input("x", {"1", "n", "1"}) + node("Cast", {"x"}, {"h"}, int_attribute("to", type)) +
                  node("Transpose", {"h"}, {"row"}, ints_attribute("perm", {0, 2, 1})) +
                  node("MatMul", {"row", "h"}, {"a"}) + node("Conv", {"h", "h"}, {"b"}) +
                  node("ReduceSum", {"h"}, {"c"}) + node("Sum", {"a", "b", "c"}, {"d"}) +
                  node("Cast", {"d"}, {"y"}, int_attribute("to", Float)) + output("y"),
              22));
    expect_result(network, {HostTensorND::full({1, 4096, 1}, 1)}, floats({1, 1, 1}, {3 * 4096}));
  }
}

TEST(OnnxGraph, ReluAfterASymmetricQuantizedLayerLeavesNothingNegative) {
  const Fields quantized = initializer("w", floats({2, 2}, {1, 0, 0, 1})) +
                           initializer("step", floats({}, {0.5})) +
                           initializer(tensor_header("zero", Int8, {}) + number_field(5, 0)) +
                           node("MatMul", {"x", "w"}, {"a"}) + node("Relu", {"a"}, {"b"}) +
                           node("QuantizeLinear", {"b", "step", "zero"}, {"c"}) +
                           node("DequantizeLinear", {"c", "step", "zero"}, {"y"});
  expect_result(import_model(x_to_y(quantized)), {sample}, floats({2}, {0, 2}));
}

TEST(OnnxGraph, HarmlessFaultsOnlyWarn) {
  const Fields graph = input("x", {"2"}) + relu + output("y");
  const std::pair<Fields, std::string> cases[] = {
      {x_to_y(node("Relu", {"t"}, {"y"}) + node("Identity", {"x"}, {"t"})), "out of order"},
      {x_to_y(relu, 99), "opset 99 is newer"},
      {number_field(1, 3) + bytes_field(7, graph), "declares no opset"},
      {model(input("x", {"2"}) + relu + output("y", {"7", "7"})),
       "declared as [7, 7] and is really [2]"},
      {model(graph + input("x", {"2"})), "the input 'x' is listed twice"},
      {model(graph + initializer("w", sample) + initializer("w", sample)), "'w' is stored twice"}};
  for (const auto& [bytes, warning] : cases) {
    Names warnings;
    expect_result(import_model(bytes, {}, &warnings), {sample}, floats({2}, {0, 2}));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(warning)));
  }
}

TEST(OnnxGraph, BrokenStructureIsAnError) {
  const std::pair<Fields, std::string> cases[] = {
      {x_to_y(relu + initializer("", sample)), "initializer 0 has no name"},
      {x_to_y(node("Relu", {"z"}, {"y"}, named("r"))), "Relu 'r': nothing defines the tensor 'z'"},
      {x_to_y({}), "nothing defines the tensor 'y'"},
      {x_to_y(node("Abs", {"a"}, {"y"}) + node("Neg", {"a"}, {"a"})), "cycle: Neg 'a'"},
      {x_to_y(relu + relu), "'y' is defined twice"},
      {x_to_y(node("Constant", {}, {"x"}, int_attribute("value_int", 1)) + relu),
       "'x' is defined twice"},
      {model(input("x", {"2"})), "no outputs"},
      {x_to_y(node("Add", {"x"}, {"y"})), "Add 'y': expected input 1 at opset 17, got none"},
      {x_to_y(node("Relu", {"x", "x"}, {"y"})), "expected no input 1"},
      {x_to_y(node("Relu", {"x"}, {"y", "z"})), "expected no output 1, got 'z'"},
      {x_to_y(node("Softmax", {"x"}, {"y"}, text_attribute("axis", "last"))),
       "expected an integer as the attribute 'axis', got 'last'"},
      {x_to_y(initializer("w", ramp({3})) + node("Add", {"x", "w"}, {"y"}, named("sum"))),
       "Add 'sum': "}};
  for (const auto& [bytes, message] : cases)
    EXPECT_THAT(importing(bytes), fails_with<Error>(message));
}

TEST(OnnxGraph, OneErrorListsEverythingUnsupported) {
  const Fields bytes = x_to_y(
      input("s", {}, String) + node("Frob", {"x"}, {"a"}) + node("Frob", {"a"}, {"b"}) +
      node("Odd\x1b", {"b"}, {"c"},
           in_domain("local") + graph_attribute("body", node("Inner", {}, {"i"}))) +
      node("Gelu", {"c"}, {"d"}, text_attribute("approximate", "cubic")) +
      node("Relu", {"d"}, {"e"}, int_attribute("leak", 3)) + node("Reshape", {"e", "e"}, {"f"}) +
      node("Cast", {"f"}, {"y"}, int_attribute("to", Float8)));
  EXPECT_THAT(importing(bytes),
              fails_with<UnsupportedError>("graft does not support Frob (2 uses), Gelu with "
                                           "approximate='cubic' (1 use), Inner (1 use), "
                                           "Relu with leak=3 (1 use), element type FLOAT8E4M3FN (1 "
                                           "use), element type STRING (1 use), "
                                           "local." +
                                           printable("Odd\x1b") + " (1 use)"));
}

TEST(OnnxGraph, ARegisteredConverterStandsForANodeOfAnyDomain) {
  const auto scale = [](OnnxNode& node) {
    return SymbolVarArray{node.input(0) * node.real("factor") + node.opset()};
  };
  serialization::register_onnx_converter("local", "Scale", scale);
  const Fields call =
      node("Scale", {"x"}, {"y"}, in_domain("local") + float_attribute("factor", 10));
  expect_result(import_model(x_to_y(call)), {sample}, floats({2}, {-7, 23}));
  EXPECT_THAT(serialization::supported_onnx_operators(),
              testing::Contains(testing::Pair("local", "Scale")));
  EXPECT_THAT([&] { serialization::register_onnx_converter("local", "Scale", scale); },
              fails_with<Error>("'Scale' of the domain 'local' has a converter already"));
}

TEST(OnnxGraph, FunctionsAreExpandedWithTheirCallersAttributes) {
  const Fields leak =
      function("Leak",
               {node_proto("LeakyRelu", {"a"}, {"t"}, reference_attribute("alpha", "slope")),
                node_proto("Add", {"t", "t"}, {"b"})},
               bytes_field(6, "slope"));
  const Network network =
      import_model(x_to_y(node("Leak", {"x"}, {"t"},
                               in_domain("local") + named("one") + float_attribute("slope", 3)) +
                          node("Leak", {"t"}, {"y"}, in_domain("local"))) +
                   leak);
  expect_result(network, {sample}, floats({2}, {-0.12F, 8}));
  EXPECT_NE(network.find("one/t"), network.find("t"));
}

TEST(OnnxGraph, FunctionsCannotExpandWithoutBound) {
  const auto call = [](int level, const std::string& from, const std::string& to) {
    return node_proto(cat('F', level), {from}, {to}, in_domain("local"));
  };
  const Fields start = x_to_y(bytes_field(1, call(0, "x", "y")));
  EXPECT_THAT(importing(start + function("F0", {call(0, "a", "b")})),
              fails_with("'F0' calls itself"));
  Fields doubling;
  for (int i = 0; i < 60; ++i)
    doubling += function(cat('F', i), {call(i + 1, "a", "t"), call(i + 1, "t", "b")});
  EXPECT_THAT(importing(start + doubling), fails_with("expand to more than"));
}

TEST(OnnxGraph, ASubgraphSeesTensorsThatAreStoredAfterIt) {
  const Fields branches =
      graph_attribute("then_branch", node("Neg", {"late"}, {"t"}) + output("t")) +
      graph_attribute("else_branch", output("x"));
  const auto with = [&](bool condition) {
    Names warnings;
    return import_model(x_to_y(initializer("c", HostTensorND::full({}, condition, DType::Bool)) +
                               node("If", {"c"}, {"y"}, branches) + node("Abs", {"x"}, {"late"})),
                        {}, &warnings);
  };
  expect_result(with(true), {sample}, floats({2}, {-1, -2}));
  expect_result(with(false), {sample}, sample);
}

TEST(OnnxGraph, DeepNestingIsAnErrorAndALongChainIsNot) {
  Fields nested = relu;
  for (int i = 0; i < 500; ++i) nested = node("If", {"x"}, {"y"}, graph_attribute("g", nested));
  EXPECT_THAT(importing(x_to_y(nested)), fails_with("nested more than"));

  constexpr int length = 100'000;
  Fields chain = input("0", {"2"}) + output(cat(length));
  for (int i = length; i > 0; --i)
    chain += node(i > length / 2 ? "Identity" : "Neg", {cat(i - 1)}, {cat(i)});
  Names warnings;
  const Network network = import_model(model(chain), {}, &warnings);
  EXPECT_EQ(network.nodes().size(), length / 2 + 1);
}

}  // namespace
}  // namespace graft::onnx_test
