// What operators mean where ONNX's test data is silent: at early opsets, and on varying sizes.
#include <cmath>

#include "test/serialization/onnx/model_builder.h"

namespace graft::onnx_test {
namespace {

// One node on `x` and constants. It is checked with fixed sizes, and with sizes that vary.
struct Case {
  int64_t opset;
  std::string type;
  Fields attributes;
  HostTensorND x;
  Tensors constants;

  Network build(bool is_fixed) const {
    Names sizes;
    for (const int64_t size : x.shape()) sizes.push_back(is_fixed ? cat(size) : "n");
    Fields graph = input("x", sizes, element_type(x.dtype())) + output("y");
    Names inputs = {"x"};
    for (const HostTensorND& constant : constants) {
      inputs.push_back(cat('c', inputs.size()));
      graph += initializer(inputs.back(), constant);
    }
    return import_model(model(graph + node(type, inputs, {"y"}, attributes), opset));
  }

  void gives(const HostTensorND& expected) const {
    SCOPED_TRACE(cat(type, " at opset ", opset));
    for (const bool is_fixed : {true, false}) expect_result(build(is_fixed), {x}, expected);
  }
};

TEST(OnnxSemantics, SoftmaxBeforeOpset13RunsOverAllLaterAxes) {
  const HostTensorND zeros = HostTensorND::zeros({2, 3, 4});
  Case{12, "Softmax", int_attribute("axis", 1), zeros}.gives(
      HostTensorND::full({2, 3, 4}, 1.0 / 12));
  Case{13, "Softmax", int_attribute("axis", 1), zeros}.gives(
      HostTensorND::full({2, 3, 4}, 1.0 / 3));
  Case{1, "LogSoftmax", {}, zeros}.gives(HostTensorND::full({2, 3, 4}, -std::log(12)));
}

TEST(OnnxSemantics, TheOpsetCanBeOverridden) {
  const Fields bytes =
      model(input("x", {"1", "2", "4"}) + node("Softmax", {"x"}, {"y"}) + output("y"), 13);
  expect_result(import_model(bytes, {.opset = 11}), {HostTensorND::zeros({1, 2, 4})},
                HostTensorND::full({1, 2, 4}, 0.125));
}

TEST(OnnxSemantics, BroadcastingBeforeOpset7FollowsItsAxis) {
  const Fields by_rows = int_attribute("broadcast", 1) + int_attribute("axis", 0);
  Case{6, "Add", by_rows, ramp({2, 2}), {floats({2}, {10, 20})}}.gives(
      floats({2, 2}, {10, 11, 22, 23}));
  Case{7, "Add", {}, ramp({2, 2}), {floats({2}, {10, 20})}}.gives(floats({2, 2}, {10, 21, 12, 23}));
  const Case late{7, "Add", by_rows, ramp({2, 2}), {ramp({2})}};
  EXPECT_THAT([&] { late.build(true); }, fails_with<UnsupportedError>("Add with axis=0"));
}

TEST(OnnxSemantics, ListsWereAttributesAtEarlyOpsets) {
  const HostTensorND x = ramp({2, 2});
  Case{1, "Reshape", ints_attribute("shape", {0, 1, -1}) + ints_attribute("consumed_inputs", {0}),
       x}
      .gives(ramp({2, 1, 2}));
  Case{9, "Slice", ints_attribute("starts", {1}) + ints_attribute("ends", {9}), x}.gives(
      ramp({1, 2}, 2));
  Case{1, "Pad", ints_attribute("paddings", {0, 1, 0, 0}) + float_attribute("value", 7), x}.gives(
      floats({2, 3}, {7, 0, 1, 7, 2, 3}));
  Case{11, "ReduceSum", ints_attribute("axes", {-1}), x}.gives(floats({2, 1}, {1, 5}));
  Case{6, "Clip", float_attribute("max", 2), x}.gives(floats({2, 2}, {0, 1, 2, 2}));
  Case{1, "Cast", text_attribute("to", "INT64"), ramp({2})}.gives(list({0, 1}));
  Case{1, "Tile", {}, ramp({1, 2}), {floats({}, {2}), floats({}, {1})}}.gives(
      floats({1, 4}, {0, 1, 0, 1}));
}

TEST(OnnxSemantics, PoolingWithCeilModeClipsAndDropsWindows) {
  const auto window = [](int64_t kernel, int64_t stride, int64_t pad) {
    return ints_attribute("kernel_shape", {kernel, kernel}) +
           ints_attribute("strides", {stride, stride}) +
           ints_attribute("pads", {pad, pad, pad, pad}) + int_attribute("ceil_mode", 1);
  };
  Case{19, "AveragePool", window(3, 2, 1) + int_attribute("count_include_pad", 1),
       ramp({1, 1, 4, 4}, 1)}
      .gives(floats({1, 1, 3, 3}, {14.0F / 9, 30.0F / 9, 2, 57.0F / 9, 11, 6, 4.5F, 7.5F, 4}));
  Case{12, "MaxPool", window(4, 4, 2), ramp({1, 1, 9, 9})}.gives(
      floats({1, 1, 3, 3}, {10, 14, 17, 46, 50, 53, 73, 77, 80}));
  const Case sums{18, "LpPool", window(2, 2, 0) + int_attribute("p", 1), ramp({1, 1, 3, 3})};
  expect_result(sums.build(true), {sums.x}, floats({1, 1, 2, 2}, {8, 7, 13, 8}));
}

TEST(OnnxSemantics, SamePaddingAllowsForDilation) {
  const Case same{11,
                  "Conv",
                  text_attribute("auto_pad", "SAME_UPPER") + ints_attribute("dilations", {2, 2}),
                  ramp({1, 1, 22, 27}),
                  {floats({1, 1, 3, 3}, {0, 0, 0, 0, 1, 0, 0, 0, 0})}};
  same.gives(same.x);
}

TEST(OnnxSemantics, OutputPaddingOfConvTransposeTakesTheBias) {
  const Fields stride = ints_attribute("strides", {2}) + ints_attribute("output_padding", {1});
  const Tensors weights = {floats({1, 1, 2}, {1, 10}), floats({1}, {100})};
  Case{11, "ConvTranspose", stride, ramp({1, 1, 2}, 1), weights}.gives(
      floats({1, 1, 5}, {101, 110, 102, 120, 100}));
  Case{11, "ConvTranspose", stride + ints_attribute("pads", {1, 1}), ramp({1, 1, 2}, 1), weights}
      .gives(floats({1, 1, 3}, {110, 102, 120}));
}

TEST(OnnxSemantics, ResizeRoundsAsItsOpsetSays) {
  const HostTensorND none = floats({0}, {});
  Case{11,
       "Resize",
       text_attribute("nearest_mode", "round_prefer_ceil"),
       ramp({20}),
       {none, none, list({6})}}
      .gives(floats({6}, {1, 5, 8, 11, 15, 18}));
  Case{10, "Resize", {}, ramp({1, 4}, 1), {floats({2}, {2, 0.6F})}}.gives(
      floats({2, 2}, {1, 3, 1, 3}));
  Case{9, "Upsample", text_attribute("mode", "linear"), ramp({2}), {floats({1}, {2})}}.gives(
      floats({4}, {0, 0.5F, 1, 1}));
}

TEST(OnnxSemantics, CompositionsWorkOnSizesThatVary) {
  Case{13, "Flatten", int_attribute("axis", -1), ramp({2, 3, 2})}.gives(ramp({6, 2}));
  Case{13, "Flatten", {}, ramp({0, 3, 2})}.gives(ramp({0, 6}));
  Case{13, "Tile", {}, ramp({1, 2}), {list({2, 2})}}.gives(
      floats({2, 4}, {0, 1, 0, 1, 0, 1, 0, 1}));
  const Fields block = int_attribute("blocksize", 2);
  const HostTensorND spread = floats({1, 1, 2, 4}, {0, 2, 1, 3, 4, 6, 5, 7});
  Case{13, "DepthToSpace", block, ramp({1, 4, 1, 2})}.gives(spread);
  Case{13, "SpaceToDepth", block, spread}.gives(ramp({1, 4, 1, 2}));
  Case{15, "Shape", int_attribute("start", -2), ramp({1, 2, 3})}.gives(list({2, 3}));
  const Fields norm = int_attribute("num_groups", 1) + float_attribute("epsilon", 0);
  Case{18, "GroupNormalization", norm, ramp({1, 2, 1}), {floats({1}, {3}), floats({1}, {1})}}.gives(
      floats({1, 2, 1}, {-2, 4}));
  Case{21, "GroupNormalization", norm, ramp({1, 2, 1}), {ramp({2}, 2), ramp({2})}}.gives(
      floats({1, 2, 1}, {-2, 4}));
}

TEST(OnnxSemantics, EinsumContractsSumsAndTakesDiagonals) {
  const auto einsum = [](const std::string& equation, const HostTensorND& x,
                         const Tensors& others = {}) {
    return Case{12, "Einsum", text_attribute("equation", equation), x, others};
  };
  const HostTensorND square = ramp({2, 2}, 1);
  einsum("ii", square).gives(floats({}, {5}));
  einsum("ba", square).gives(floats({2, 2}, {1, 3, 2, 4}));
  einsum("i,j->ji", ramp({2}, 1), {ramp({3})}).gives(floats({3, 2}, {0, 0, 1, 2, 2, 4}));
  einsum("ij, jk, kl -> il", square, {square, square}).gives(floats({2, 2}, {37, 54, 81, 118}));
  einsum("...i,...i->...", ramp({2, 1, 2}), {square}).gives(floats({2, 2}, {2, 4, 8, 18}));
  einsum("ij,kj->k", square, {square}).gives(floats({2}, {16, 36}));
  for (const char* wrong : {"i", "ij,k", "ij->ii", "ij->k", "i.j", "......"}) {
    EXPECT_THAT([&] { einsum(wrong, square).build(true); },
                fails_with<Error>("Einsum 'y': expected"))
        << wrong;
  }
}

TEST(OnnxSemantics, AnIndexPastItsAxisDoesNotReachTheNextRow) {
  const Case elements{13,
                      "GatherElements",
                      int_attribute("axis", 1),
                      ramp({2, 2}),
                      {list({2, 0}).reshaped({2, 1})}};
  EXPECT_THROW(run(elements.build(true), {elements.x}), Error);
  const Case points{13, "GatherND", {}, ramp({2, 2}), {list({0, 2})}};
  EXPECT_THROW(run(points.build(true), {points.x}), Error);
}

TEST(OnnxSemantics, CountingOperatorsTakeConstantBounds) {
  const auto number = [](int64_t value) { return list({value}).reshaped({}); };
  const auto expect = [](const Case& given, const HostTensorND& expected) {
    expect_result(given.build(true), {given.x}, expected);
  };
  expect({14, "CumSum", {}, ramp({1, 5}, 1), {number(-1)}}, floats({1, 5}, {1, 3, 6, 10, 15}));
  const Fields backward = int_attribute("exclusive", 1) + int_attribute("reverse", 1);
  expect({26, "CumProd", backward, ramp({4}, 1), {number(0)}}, floats({4}, {24, 12, 4, 1}));
  const Tensors depth_and_values = {number(3), list({7, 9})};
  expect({11, "OneHot", {}, floats({2}, {-1, 0}), depth_and_values},
         list({7, 7, 9, 9, 7, 7}).reshaped({2, 3}));
  expect({9, "OneHot", int_attribute("axis", 0), floats({2}, {-1, 0}), depth_and_values},
         list({7, 9, 7, 7, 7, 7}).reshaped({3, 2}));

  const Fields bounds = initializer("a", number(10)) + initializer("b", number(3)) +
                        initializer("c", number(-3)) + node("Neg", {"c"}, {"three"}) +
                        node("Add", {"three", "three"}, {"six"}) + output("y");
  const auto made = [&](const Fields& maker) { return import_model(model(bounds + maker)); };
  expect_result(made(node("Range", {"a", "b", "c"}, {"y"})), {}, list({10, 7, 4}));
  expect_result(made(node("Range", {"a", "b", "three"}, {"y"})), {}, list({}));
  expect_result(made(node("HannWindow", {"six"}, {"y"})), {},
                floats({6}, {0, 0.25F, 0.75F, 1, 0.75F, 0.25F}));
  expect_result(made(node("BlackmanWindow", {"three"}, {"y"}, int_attribute("periodic", 0))), {},
                floats({3}, {0, 1, 0}));
  expect_result(made(node("HammingWindow", {"three"}, {"y"}, int_attribute("periodic", 0))), {},
                floats({3}, {2.0F / 23, 1, 2.0F / 23}));
}

TEST(OnnxSemantics, BatchNormalizationStaysOneNode) {
  const Case norm{
      6,
      "BatchNormalization",
      float_attribute("epsilon", 0),
      ramp({1, 2, 1}, 4),
      {floats({2}, {2, 3}), floats({2}, {1, 0}), floats({2}, {0, 2}), floats({2}, {4, 9})}};
  norm.gives(floats({1, 2, 1}, {5, 3}));
  EXPECT_EQ(norm.build(true).outputs[0].var.owner().type_name(), "BatchNorm");
}

TEST(OnnxSemantics, AWindowLargerThanItsInputIsClippedInAPoolAndAnErrorInAConvolution) {
  Case{12, "MaxPool", ints_attribute("kernel_shape", {2, 2}) + ints_attribute("strides", {2, 2}),
       ramp({1, 1, 1, 4})}
      .gives(floats({1, 1, 1, 2}, {1, 3}));
  const Case real{11, "Conv", {}, ramp({1, 1, 2, 2}), {ramp({1, 1, 1, 3})}};
  const Case integer{
      10, "ConvInteger", {}, real.x.astype(DType::Uint8), {real.constants[0].astype(DType::Int8)}};
  for (const bool is_fixed : {true, false}) {
    EXPECT_THROW(run(real.build(is_fixed), {real.x}), Error);
    EXPECT_THROW(run(integer.build(is_fixed), {integer.x}), Error);
  }
}

TEST(OnnxSemantics, IntegerDivisionByZeroIsAnError) {
  for (const char* type : {"Div", "Mod"}) {
    const Case division{14, type, {}, list({1, 2}), {list({1, 0})}};
    EXPECT_THAT([&] { run(division.build(true), {division.x}); }, fails_with<Error>("zero"));
  }
}

TEST(OnnxSemantics, ReluAndMinKeepNaN) {
  const HostTensorND x = floats({2}, {NAN, 1});
  Case{14, "Relu", {}, x}.gives(x);
  Case{13, "Min", {}, x, {floats({2}, {0, NAN})}}.gives(floats({2}, {NAN, NAN}));
}

TEST(OnnxSemantics, IntegerProductsDoNotSaturate) {
  Case{10,
       "MatMulInteger",
       {},
       HostTensorND::full({1, 2}, 255, DType::Uint8),
       {HostTensorND::full({2, 1}, 127, DType::Int8)}}
      .gives(HostTensorND::full({1, 1}, 64770, DType::Int32));
}

TEST(OnnxSemantics, IntegerConvolutionsAgreeWithRealOnes) {
  const HostTensorND x = ramp({2, 4, 4, 5});
  const auto zero = [](double value, DType dtype) { return HostTensorND::full({}, value, dtype); };
  for (const auto& [groups, padding] :
       {std::pair{1, "SAME_UPPER"}, {2, "SAME_LOWER"}, {4, "VALID"}}) {
    const Fields window = int_attribute("group", groups) + text_attribute("auto_pad", padding) +
                          ints_attribute("strides", {1, 2}) + ints_attribute("dilations", {1, 2});
    const TensorShape filter{4, 4 / groups, 2, 2};
    const Case real{11, "Conv", window, ramp(x.shape(), -9), {ramp(filter, -23)}};
    Case{10,
         "ConvInteger",
         window,
         x.astype(DType::Uint8),
         {ramp(filter, -20).astype(DType::Int8), zero(9, DType::Uint8), zero(3, DType::Int8)}}
        .gives(run(real.build(true), {real.x}, 0)[0].astype(DType::Int32));
  }
}

TEST(OnnxSemantics, DropoutStaysInTheNetworkAndDropsNothing) {
  const Case dropout{10, "Dropout", float_attribute("ratio", 0.9F), ramp({2, 3})};
  dropout.gives(dropout.x);
  EXPECT_EQ(dropout.build(true).outputs[0].var.owner().type_name(), "Dropout");
}

TEST(OnnxSemantics, DrawsOfCertainEventsAreCertain) {
  Case{15, "Bernoulli", {}, floats({4}, {0, 1, 1, 0})}.gives(floats({4}, {0, 1, 1, 0}));
  Case{7, "Multinomial", int_attribute("sample_size", 2),
       floats({2, 3}, {-INFINITY, -INFINITY, 1, 5, -1e3F, -1e3F})}
      .gives(HostTensorND::of<int32_t>({2, 2}, {2, 2, 0, 0}));
}

TEST(OnnxSemantics, PlacesAreCountedOnSizesThatVary) {
  Case{14, "Trilu", {}, ramp({2, 2}, 1)}.gives(floats({2, 2}, {1, 2, 0, 4}));
  Case{13, "Hardmax", {}, ramp({2, 2})}.gives(floats({2, 2}, {0, 1, 0, 1}));
  Case{9, "EyeLike", {}, ramp({2, 3})}.gives(floats({2, 3}, {1, 0, 0, 0, 1, 0}));
  Case{13, "GatherND", {}, ramp({2, 3}), {list({1, -1})}}.gives(floats({}, {5}));
  Case{13, "ScatterND", {}, ramp({2, 2}), {list({-1}), floats({2}, {8, 9})}}.gives(
      floats({2, 2}, {0, 1, 8, 9}));
  Case{10, "ReverseSequence", {}, ramp({2, 2}), {list({2, 1})}}.gives(floats({2, 2}, {2, 1, 0, 3}));
}

TEST(OnnxSemantics, Float16DoesNotOverflowInsideAnOperator) {
  const auto half = [](const TensorShape& shape, double value) {
    return HostTensorND::full(shape, value, DType::Float16);
  };
  Case{13, "Gemm", float_attribute("alpha", 0.001F), half({1, 4}, 200), {half({4, 1}, 200)}}.gives(
      half({1, 1}, 160));
  Case{13, "Mean", {}, half({1}, 30000), {half({1}, 30000), half({1}, 30000)}}.gives(
      half({1}, 30000));
  Case{13, "GlobalLpPool", {}, half({1, 1, 2, 2}, 300)}.gives(half({1, 1, 1, 1}, 600));
  Case{13, "LpPool", ints_attribute("kernel_shape", {2, 2}), half({1, 1, 2, 2}, 300)}.gives(
      half({1, 1, 1, 1}, 600));
}

TEST(OnnxSemantics, EdgeValuesFollowNumPy) {
  Case{13, "MatMul", {}, ramp({4, 0}), {ramp({0, 4})}}.gives(HostTensorND::zeros({4, 4}));
  Case{13, "MatMul", {}, ramp({3}), {ramp({3})}}.gives(floats({}, {5}));
  Case{13, "ReduceMax", {}, floats({2}, {NAN, 42})}.gives(floats({1}, {NAN}));
  Case{13, "ReduceLogSumExp", ints_attribute("axes", {1}),
       floats({2, 2}, {1e4F, -1e4F, -INFINITY, -INFINITY})}
      .gives(floats({2, 1}, {1e4F, -INFINITY}));
  Case{13, "Gather", {}, ramp({5}, 1), {list({-1, -3, 0})}}.gives(floats({3}, {5, 3, 1}));
  const Case outside{13, "Gather", {}, ramp({5}), {list({5})}};
  EXPECT_THROW(run(outside.build(false), {outside.x}), Error);
}

}  // namespace
}  // namespace graft::onnx_test
