// Branches, loops, sequences and optionals.
#include "graft/graph/context.h"
#include "test/serialization/onnx/model_builder.h"

namespace graft::onnx_test {
namespace {

HostTensorND number(int64_t value) { return HostTensorND::of<int64_t>({}, {value}); }
HostTensorND truth(bool value) { return HostTensorND::full({}, value, DType::Bool); }

Fields branch(const std::string& condition, const Names& outputs, const Fields& a,
              const Fields& b) {
  return node("If", {condition}, outputs,
              graph_attribute("then_branch", a) + graph_attribute("else_branch", b));
}

// A loop's body, whose iteration is "i", which carries `carried` and hands its condition on.
Fields body(const Names& carried, const Fields& rest) {
  Fields fields = input("i", {}, Int64) + input("go", {}, Bool);
  for (const std::string& name : carried) fields += bytes_field(11, bytes_field(1, name));
  return graph_attribute("body", fields + output("go") + rest);
}

const Fields x_and_n = input("x", {"length"}) + input("n", {}, Int64);
const HostTensorND flow_sample = floats({3}, {1, 2, 3});

// "list" is [x[:1], x[:2], ..., x[:n]].
const Fields prefixes =
    x_and_n + initializer("zero", list({0})) + initializer("one", list({1})) +
    node("SequenceEmpty", {}, {"empty"}) +
    node("Loop", {"n", "", "empty"}, {"list"},
         body({"s"}, node("Add", {"i", "one"}, {"end"}) +
                         node("Slice", {"x", "zero", "end"}, {"part"}) +
                         node("SequenceInsert", {"s", "part"}, {"t"}) + output("t")));

Fields joined(const std::string& sequence, int64_t axis = 0, bool stacks = false) {
  return node("ConcatFromSequence", {sequence}, {"y"},
              int_attribute("axis", axis) + int_attribute("new_axis", stacks)) +
         output("y");
}

auto running(const Network& network, const Tensors& inputs) {
  return [=] { run(network, inputs); };
}

TEST(OnnxIf, BranchesSeeDifferentOuterValuesAndGiveDifferentShapes) {
  const Network network = import_model(
      model(input("c", {}, Bool) + input("x", {"3"}) + initializer("w", ramp({2, 1}, 10)) +
            node("Neg", {"x"}, {"minus"}) +
            branch("c", {"y"}, node("Add", {"x", "w"}, {"a"}) + output("a"), output("minus")) +
            output("y")));
  expect_result(network, {truth(true), flow_sample}, floats({2, 3}, {11, 12, 13, 12, 13, 14}));
  expect_result(network, {truth(false), flow_sample}, floats({3}, {-1, -2, -3}));
}

TEST(OnnxIf, ConvertersInABranchSeeOuterConstants) {
  const Network network = import_model(
      model(input("c", {}, Bool) + input("x", {"1", "3"}) + initializer("axes", list({1})) +
            branch("c", {"y"}, node("ReduceSum", {"x", "axes"}, {"a"}) + output("a"), output("x")) +
            output("y")));
  expect_result(network, {truth(true), flow_sample.reshaped({1, 3})}, floats({1, 1}, {6}));
}

TEST(OnnxIf, ABranchThatCannotRunFailsOnlyWhenItIsTaken) {
  const Network network = import_model(
      model(input("c", {}, Bool) + input("x", {"3"}) + initializer("square", list({2, 2})) +
            branch("c", {"y"}, node("Reshape", {"x", "square"}, {"a"}) + output("a"), output("x")) +
            output("y")));
  expect_result(network, {truth(false), flow_sample}, flow_sample);
  EXPECT_THAT(running(network, {truth(true), flow_sample}),
              fails_with<Error>("cannot reshape [3]"));
}

TEST(OnnxLoop, WithoutIterationsAScanOutputHasTheShapeThatOneWouldHaveHad) {
  const Network network =
      import_model(model(x_and_n +
                         node("Loop", {"n", "", "x"}, {"last", "y"},
                              body({"a"}, node("Neg", {"a"}, {"b"}) + output("b") + output("b"))) +
                         output("y")));
  expect_result(network, {flow_sample, number(0)}, HostTensorND::zeros({0, 3}));
}

TEST(OnnxLoop, ACarriedValueMayGrowAndANestedLoopSeesEveryLevel) {
  const Fields inner =
      body({"b"}, node("Concat", {"b", "x"}, {"c"}, int_attribute("axis", 0)) + output("c"));
  const Network network = import_model(
      model(input("x", {"1"}) + input("n", {}, Int64) +
            node("Loop", {"n", "", "x"}, {"y"},
                 body({"a"}, node("Loop", {"i", "", "a"}, {"d"}, inner) + output("d"))) +
            output("y")));
  for (const int64_t n : {0, 1, 4}) {
    expect_result(network, {floats({1}, {7}), number(n)},
                  HostTensorND::full({1 + n * (n - 1) / 2}, 7));
  }
}

TEST(OnnxLoop, WithoutACountItEndsByItsCondition) {
  const Fields doubling = input("i", {"1"}, Int64) + input("go", {"1"}, Bool) + input("a", {}) +
                          node("Add", {"a", "a"}, {"b"}) + node("Less", {"b", "limit"}, {"more"}) +
                          output("more") + output("b") + output("i");
  const auto with = [&](const std::string& condition) {
    return model(
        input("c", {}, Bool) + input("limit", {}) + initializer("one", floats({}, {1})) +
        node("Loop", {"", condition, "one"}, {"last", "y"}, graph_attribute("body", doubling)) +
        output("y"));
  };
  const Network network = import_model(with("c"));
  expect_result(network, {truth(true), floats({}, {7})}, list({0, 1, 2}).reshaped({3, 1}));
  expect_result(network, {truth(false), floats({}, {7})}, list({}).reshaped({0, 1}));
  EXPECT_THAT([&] { import_model(with("")); }, fails_with<Error>("a loop without end"));
}

TEST(OnnxLoop, NestingCannotMultiplyTheImportWithoutBound) {
  Fields nested = node("Concat", {"a", "x"}, {"b"}, int_attribute("axis", 0));
  for (int depth = 0; depth < 30; ++depth) {
    nested += output("b");
    nested = node("Loop", {"n", "", "x"}, {"b"}, body({"a"}, nested));
  }
  const Fields bytes = model(input("x", {"1"}) + input("n", {}, Int64) + nested + output("b"));
  EXPECT_THAT([&] { import_model(bytes); }, fails_with("translated more than 100 times"));
}

TEST(OnnxLoop, PlansOfBodiesCountTowardTheOneBudget) {
  const Network network = import_model(model(prefixes + joined("list")));
  for (const size_t budget : {size_t{100'000}, size_t{100'000'000}}) {
    Context context(Executable::make(network, {.plan_cache_bytes = budget}));
    context.set_input("x", ramp({200}));
    context.set_input("n", number(200));
    context.run();
    EXPECT_LE(context.executable()->plan_cache_bytes(), budget);
    EXPECT_GT(context.executable()->plan_cache_bytes(), std::min<size_t>(budget / 2, 500'000));
    context.trim();
    EXPECT_EQ(context.executable()->plan_cache_bytes(), 0);
  }
}

TEST(OnnxControlFlow, WhatIsUnsupportedInsideIsCountedOnce) {
  const Fields frob = node("Frob", {"x"}, {"a"}) + output("a");
  const Fields leak = node("Relu", {"b"}, {"e"}, int_attribute("leak", 3)) + output("e");
  const Fields bytes = model(x_and_n + input("c", {}, Bool) + branch("c", {"t"}, frob, frob) +
                             node("Loop", {"n", "", "t"}, {"y"}, body({"b"}, leak)) +
                             node("SequenceConstruct", {"x"}, {"s"}) + output("y") + output("s"));
  EXPECT_THAT([&] { import_model(bytes); },
              fails_with<UnsupportedError>(
                  "Frob (2 uses), Relu with leak=3 (1 use), sequence as an output (1 use)"));
}

const Fields running_sum =
    graph_attribute("body", input("s", {}) + input("a", {}) + input("b", {}) +
                                node("Sum", {"s", "a", "b"}, {"t"}) + output("t") + output("t"));

TEST(OnnxScan, FollowsItsAxesAndDirections) {
  const Network network = import_model(model(
      input("x", {"2", "n"}) + input("z", {"m", "1"}) + initializer("s0", floats({2}, {0, 0})) +
      node("Scan", {"s0", "x", "z"}, {"last", "y"},
           running_sum + int_attribute("num_scan_inputs", 2) +
               ints_attribute("scan_input_axes", {-1, 0}) +
               ints_attribute("scan_input_directions", {1, 0}) +
               ints_attribute("scan_output_axes", {1}) +
               ints_attribute("scan_output_directions", {1})) +
      output("y")));
  expect_result(network, {ramp({2, 3}), floats({3, 1}, {10, 20, 30})},
                floats({2, 3}, {63, 33, 12, 72, 39, 15}));
  expect_result(network, {ramp({2, 0}), ramp({0, 1})}, ramp({2, 0}));
  EXPECT_THAT(running(network, {ramp({2, 3}), ramp({4, 1})}),
              fails_with<Error>("length to be 3, got 4"));
}

TEST(OnnxScan, AtOpset8EachRowHasItsLength) {
  const Network network =
      import_model(model(input("x", {"2", "3"}) + input("lengths", {"2"}, Int64) +
                             initializer("s0", floats({2}, {0, 100})) +
                             node("Scan", {"lengths", "s0", "x", "x"}, {"last", "y"},
                                  running_sum + int_attribute("num_scan_inputs", 2) +
                                      ints_attribute("directions", {0, 1})) +
                             output("y"),
                         8));
  expect_result(network, {ramp({2, 3}), list({3, 2})}, floats({2, 3}, {2, 4, 6, 107, 114, 0}));
}

TEST(OnnxSequence, ALoopAppendsTensorsOfAnyShape) {
  const Network network = import_model(model(prefixes + joined("list")));
  expect_result(network, {flow_sample, number(3)}, floats({6}, {1, 1, 2, 1, 2, 3}));
  expect_result(network, {flow_sample, number(1)}, floats({1}, {1}));
  EXPECT_THAT(running(network, {flow_sample, number(0)}),
              fails_with<Error>("nothing can be a position in the sequence"));
}

TEST(OnnxSequence, JoinsTensorsOfDifferentLengthsAlongAnyAxis) {
  const auto rejoining = [](int64_t split_axis, int64_t axis, bool stacks) {
    return import_model(
        model(input("x", {"a", "b", "c"}) + input("parts", {"k"}, Int64) +
              node("SplitToSequence", {"x", "parts"}, {"s"}, int_attribute("axis", split_axis)) +
              joined("s", axis, stacks)));
  };
  const HostTensorND cube = ramp({5, 5, 5});
  for (const int64_t axis : {0, 1, -1}) {
    expect_result(rejoining(axis, axis, false), {cube, list({0, 2, 0, 0, 1, 2, 0})}, cube);
  }
  expect_result(rejoining(1, 1, false), {ramp({0, 3, 2}), list({1, 2})}, ramp({0, 3, 2}));
  expect_result(rejoining(0, -1, true), {ramp({2, 1, 3}), list({1, 1})},
                floats({1, 1, 3, 2}, {0, 3, 1, 4, 2, 5}));
  for (const bool stacks : {false, true}) {
    EXPECT_THAT(running(rejoining(0, 1, stacks), {cube, list({2, 3})}),
                fails_with<Error>("must share"));
  }
}

TEST(OnnxSequence, PositionsCountFromBothEndsAndAreChecked) {
  const auto with = [](const Fields& rest) {
    return import_model(model(prefixes + input("p", {}, Int64) + rest));
  };
  const auto at = [](int64_t position) {
    return Tensors{flow_sample, number(2), number(position)};
  };
  const Network reading = with(node("SequenceAt", {"list", "p"}, {"y"}) + output("y"));
  const Network erasing = with(node("SequenceErase", {"list", "p"}, {"r"}) + joined("r"));
  const Network inserting = with(node("SequenceInsert", {"list", "x", "p"}, {"r"}) + joined("r"));
  expect_result(reading, at(1), floats({2}, {1, 2}));
  expect_result(reading, at(-2), floats({1}, {1}));
  expect_result(erasing, at(0), floats({2}, {1, 2}));
  expect_result(erasing, at(-1), floats({1}, {1}));
  expect_result(inserting, at(-1), floats({6}, {1, 1, 2, 3, 1, 2}));
  expect_result(inserting, at(2), floats({6}, {1, 1, 2, 1, 2, 3}));
  for (const Network* network : {&reading, &erasing, &inserting}) {
    for (const int64_t position : {-4, -3, network == &inserting ? 3 : 2}) {
      EXPECT_THAT(running(*network, at(position)), fails_with<Error>("sequence to be from -2 to"));
    }
  }
}

TEST(OnnxSequence, ItemsMayDifferInRank) {
  const Network network = import_model(model(x_and_n + initializer("w", ramp({2, 2})) +
                                             initializer("v", floats({}, {9})) +
                                             node("SequenceConstruct", {"x", "w", "v"}, {"s"}) +
                                             node("SequenceAt", {"s", "n"}, {"y"}) + output("y")));
  expect_result(network, {flow_sample, number(0)}, flow_sample);
  expect_result(network, {flow_sample, number(1)}, ramp({2, 2}));
  expect_result(network, {flow_sample, number(2)}, floats({}, {9}));
}

TEST(OnnxSequence, SplitsAlongASizeThatVaries) {
  const Fields x = input("x", {"2", "n"});
  const Fields along = int_attribute("axis", 1);
  const Network columns = import_model(
      model(x + node("SplitToSequence", {"x"}, {"s"}, along + int_attribute("keepdims", 0)) +
            joined("s", 0, true)));
  expect_result(columns, {ramp({2, 3})}, floats({3, 2}, {0, 3, 1, 4, 2, 5}));
  const Network pairs = import_model(model(x + initializer("two", number(2)) +
                                           node("SplitToSequence", {"x", "two"}, {"s"}, along) +
                                           node("SequenceErase", {"s"}, {"t"}) + joined("t", -1)));
  expect_result(pairs, {ramp({2, 3})}, floats({2, 2}, {0, 1, 3, 4}));
  expect_result(pairs, {ramp({2, 4})}, floats({2, 2}, {0, 1, 4, 5}));
}

TEST(OnnxSequence, MapsABodyOverItemsAndTensors) {
  const Fields scale = input("a", {"k"}) + input("b", {"1"}, Int64) + node("Shape", {"a"}, {"c"}) +
                       node("Add", {"c", "b"}, {"d"}) + output("d");
  const Network network = import_model(
      model(prefixes + node("SequenceMap", {"list", "one"}, {"m"}, graph_attribute("body", scale)) +
            joined("m")));
  expect_result(network, {flow_sample, number(3)}, list({2, 3, 4}));
}

TEST(OnnxSequence, IsNoTensor) {
  const Fields start = x_and_n + node("SequenceConstruct", {"x"}, {"s"});
  const std::pair<Fields, std::string> cases[] = {
      {node("Relu", {"s"}, {"y"}), "expected a tensor as input 0, got one of the kind sequence"},
      {node("SequenceLength", {"x"}, {"y"}), "expected a sequence as input 0"},
      {node("SequenceInsert", {"s", "n"}, {"y"}), "expected a tensor of float32"},
      {initializer("p", number(1)) + node("SequenceAt", {"s", "p"}, {"y"}), "of 1 tensors, got 1"},
      {input("c", {}, Bool) + branch("c", {"y"}, output("s"), output("x")), "output 0: expected"}};
  for (const auto& [nodes, message] : cases) {
    const Fields bytes = model(start + nodes + output("y"));
    EXPECT_THAT([&] { import_model(bytes); }, fails_with<Error>(message));
  }
}

TEST(OnnxOptional, ALoopFillsAnEmptyOne) {
  const Fields step = node("OptionalHasElement", {"o"}, {"has"}) +
                      branch("has", {"sum"},
                             node("OptionalGetElement", {"o"}, {"e"}) +
                                 node("Add", {"e", "x"}, {"f"}) + output("f"),
                             output("x")) +
                      node("Optional", {"sum"}, {"next"}) + output("next");
  const Network network =
      import_model(model(x_and_n + node("Optional", {}, {"none"}) +
                         node("Loop", {"n", "", "none"}, {"last"}, body({"o"}, step)) +
                         node("OptionalGetElement", {"last"}, {"y"}, named("get")) + output("y")));
  expect_result(network, {flow_sample, number(3)}, floats({3}, {3, 6, 9}));
  EXPECT_THAT(
      running(network, {flow_sample, number(0)}),
      fails_with<Error>("'get': expected the optional's number of elements to be 1, got 0"));
}

}  // namespace
}  // namespace graft::onnx_test
