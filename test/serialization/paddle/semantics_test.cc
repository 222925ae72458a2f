// What the exported cases cannot show: old forms of operators, refusals, and the interface.
#include "graft/opr/grad.h"
#include "graft/opr/reduce.h"
#include "test/serialization/paddle/program_builder.h"

namespace graft::paddle_test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

HostTensorND counting(const TensorShape& shape) {
  HostTensorND tensor(shape);
  for (size_t i = 0; i < tensor.size(); ++i) tensor.ptr<float>()[i] = static_cast<float>(i);
  return tensor;
}

ProgramBuilder one_operator(const std::string& type, const Sizes& sizes,
                            const Attributes& attributes) {
  return ProgramBuilder()
      .input("x", sizes)
      .add(type, {{"X", "x"}}, {{"Out", "y"}}, attributes)
      .output("y");
}

// The filter is [O, I, H, W] = [1, 2, 1, 2].
ProgramBuilder convolution(const Sizes& sizes, const Attributes& attributes) {
  return ProgramBuilder()
      .input("x", sizes)
      .weight("w", {1, 2, 1, 2}, {1, 10, 100, 1000})
      .add("conv2d", {{"Input", "x"}, {"Filter", "w"}}, {{"Output", "y"}}, attributes)
      .output("y");
}

TEST(PaddleSemantics, AFilterStaysOihwUnderNhwc) {
  const Network network = convolution({1, 1, 2, 2}, {{"data_format", "NHWC"s}}).import();
  EXPECT_THAT(run(network, {counting({1, 1, 2, 2})})[0].to_vector<float>(),
              ElementsAre(0 + 2 * 10 + 1 * 100 + 3 * 1000));
}

TEST(PaddleSemantics, AnImportedNetworkCanBeDifferentiated) {
  Network network = convolution({1, 1, 2, 2}, {{"data_format", "NHWC"s}}).import();
  network.outputs = {
      {"gradient", grad(opr::reduce_sum(network.outputs[0].var), network.find("w"))}};
  EXPECT_THAT(run(network, {counting({1, 1, 2, 2})})[0].to_vector<float>(),
              ElementsAre(0, 2, 1, 3));
}

TEST(PaddleSemantics, AnImagesDeclaredSizeIsAHintWhereItsBatchIsOpen) {
  const auto shape = [](const ProgramBuilder& builder) {
    return builder.import().inputs[0].type().shape;
  };
  EXPECT_EQ(shape(convolution({1, 2, 4, 4}, {})), (Shape{1, 2, 4, 4}));
  EXPECT_EQ(shape(convolution({-1, 4, 4, 2}, {{"data_format", "NHWC"s}}))[3], 2);
  EXPECT_EQ(run(convolution({-1, 2, 4, 4}, {}).import(), {counting({3, 2, 5, 7})})[0].shape(),
            (TensorShape{3, 1, 5, 6}));
}

TEST(PaddleSemantics, OptionsFixShapesAndChangeTypes) {
  const ProgramBuilder builder = convolution({-1, 2, 4, 4}, {});
  const Network network =
      builder.import({.shapes = {{"x", {1, 2, 3, 3}}}, .dtypes = {{"x", DType::Uint8}}});
  EXPECT_EQ(cat(network.inputs[0].type()), "uint8[1, 2, 3, 3]");
  EXPECT_EQ(cat(network.outputs[0].var.type()), "float32[1, 1, 3, 2]");
  EXPECT_THAT([&] { builder.import({.shapes = {{"z", {1}}}}); },
              fails_with<Error>("no input named 'z'"));
}

TEST(PaddleSemantics, InputsComeInTheOrderOfTheirColumns) {
  const Network network = ProgramBuilder().input("b", {1}).input("a", {1}).output("a").import();
  EXPECT_EQ(network.inputs[0].name(), "b");
  EXPECT_EQ(network.inputs[1].name(), "a");
}

TEST(PaddleSemantics, TensorsOverrideAttributes) {
  ProgramBuilder builder;
  builder.input("x", {6}).input("sizes", {2}, 2).input("factor", {1}).weight("p", {1}, {0.75F});
  builder.add("reshape2", {{"X", "x"}, {"Shape", "sizes"}}, {{"Out", "y"}},
              {{"shape", Sizes{-1, -1}}});
  builder.add("scale", {{"X", "y"}, {"ScaleTensor", "factor"}}, {{"Out", "y"}}, {{"scale", 9.0F}});
  builder.add("dropout", {{"X", "y"}}, {{"Out", "y"}}, {{"dropout_prob", Variable{"p"}}})
      .output("y");
  const HostTensorND y =
      run(builder.import(), {counting({6}), HostTensorND::of<int32_t>({2}, {3, 2}),
                             HostTensorND::of<float>({1}, {8})})[0];
  EXPECT_EQ(y.shape(), (TensorShape{3, 2}));
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(0, 2, 4, 6, 8, 10));
}

TEST(PaddleSemantics, AnElementwiseAxisPlacesTheSmallerOperand) {
  ProgramBuilder builder;
  builder.input("x", {2, 2}).weight("w", {2}, {10, 20});
  builder.add("elementwise_sub", {{"X", "w"}, {"Y", "x"}}, {{"Out", "y"}}, {{"axis", 0}})
      .output("y");
  EXPECT_THAT(run(builder.import(), {counting({2, 2})})[0].to_vector<float>(),
              ElementsAre(10, 9, 18, 17));
}

TEST(PaddleSemantics, SqueezeKeepsAnAxisThatIsNotOneWhenTheNetworkRuns) {
  const Network network = one_operator("squeeze2", {2, -1, -1}, {{"axes", Sizes{1, 2}}}).import();
  EXPECT_EQ(run(network, {counting({2, 1, 1})})[0].shape(), TensorShape{2});
  EXPECT_EQ(run(network, {counting({2, 3, 1})})[0].shape(), (TensorShape{2, 3}));
}

TEST(PaddleSemantics, UnsqueezeInsertsItsAxesInTurn) {
  EXPECT_EQ(one_operator("unsqueeze2", {2, 3}, {{"axes", Sizes{1, 1, 0}}})
                .import()
                .outputs[0]
                .var.shape(),
            (TensorShape{1, 2, 1, 1, 3}));
}

TEST(PaddleSemantics, AFillValueIsExactWhereItIsText) {
  ProgramBuilder builder;
  builder.add("fill_constant", {}, {{"Out", "y"}},
              {{"dtype", 3}, {"value", 0.0F}, {"str_value", "9007199254740993"s}});
  EXPECT_THAT(run(builder.output("y").import(), {})[0].to_vector<int64_t>(),
              ElementsAre(9007199254740993));
}

// In float32, 11 * (1 / 1.1) rounds up to 10.
TEST(PaddleSemantics, TheNearestElementIsFoundInFloat32) {
  const Network network =
      one_operator("nearest_interp_v2", {1, 1, 1, 11}, {{"scale", 1.1F}, {"align_corners", false}})
          .import();
  EXPECT_THAT(run(network, {counting({1, 1, 1, 11})})[0].to_vector<float>(),
              ElementsAre(0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
}

TEST(PaddleRefusals, OneErrorListsAllThatIsMissing) {
  ProgramBuilder builder = convolution({1, 2, 4, 4}, {});
  builder.add("yolo_box", {{"X", "y"}}, {{"Boxes", "a"}})
      .add("yolo_box", {{"X", "y"}}, {{"Boxes", "b"}});
  builder.add("pool2d", {{"X", "a"}}, {{"Out", "c"}}, {{"padding_algorithm", "FULL"s}});
  builder.add("cast", {{"X", "c"}}, {{"Out", "d"}}, {{"out_dtype", 23}})
      .add("roi\nalign", {{"X", "d"}}, {});
  EXPECT_THAT([&] { builder.import(); },
              fails_with<UnsupportedError>(
                  "pool2d with padding_algorithm='FULL' (1 use), " + printable("roi\nalign") +
                  " (1 use), the element type complex64 (1 use), yolo_box (2 uses)"));
}

TEST(PaddleRefusals, UnknownOperatorsAreListedWithoutTheWeights) {
  const std::string program = convolution({1, 2, 4, 4}, {}).add("yolo_box", {}, {}).program();
  const auto file = serialization::InputFile::make_mem_proxy(program.data(), program.size());
  EXPECT_THAT(serialization::unsupported_paddle_operators(*file), ElementsAre("yolo_box"));
  EXPECT_THAT([&] { serialization::import_paddle(*file); },
              fails_with<UnsupportedError>("yolo_box"));
}

TEST(PaddleRefusals, AnotherLayoutIsNamed) {
  for (const char* type : {"conv2d", "depthwise_conv2d", "conv2d_transpose", "batch_norm", "pool2d",
                           "nearest_interp_v2", "prelu"}) {
    EXPECT_THAT([&] { one_operator(type, {1, 1, 1, 1}, {{"data_layout", "CHWN"s}}).import(); },
                fails_with<UnsupportedError>(cat(type, " with data_format='CHWN'")));
  }
}

TEST(PaddleRefusals, AnInputThatWouldBeIgnoredIsRefused) {
  ProgramBuilder builder = convolution({1, 2, 4, 4}, {});
  builder.add("conv2d", {{"Input", "x"}, {"Filter", "w"}, {"ResidualData", "y"}},
              {{"Output", "z"}});
  EXPECT_THAT([&] { builder.import(); },
              fails_with<UnsupportedError>("conv2d with the input ResidualData"));
}

TEST(PaddleRefusals, AnIdOutOfRangeIsAnError) {
  const Network network = ProgramBuilder()
                              .input("ids", {-1}, 3)
                              .weight("w", {3, 1}, {10, 11, 12})
                              .add("lookup_table_v2", {{"Ids", "ids"}, {"W", "w"}}, {{"Out", "y"}})
                              .output("y")
                              .import();
  const auto look_up = [&](const Sizes& ids) {
    return run(network, {HostTensorND::of<int64_t>({ids.size()}, ids)})[0].to_vector<float>();
  };
  EXPECT_THAT(look_up({2, 0}), testing::ElementsAre(12, 10));
  EXPECT_THAT(look_up({}), testing::IsEmpty());
  EXPECT_THAT([&] { look_up({1, -2}); }, fails_with<Error>("each id to be from 0 to 2, got -2"));
  EXPECT_THAT([&] { look_up({3}); }, fails_with<Error>("got 3"));
}

TEST(PaddleRefusals, AFaultNamesItsOperator) {
  EXPECT_THAT([] { convolution({1, 2, 4, 4}, {{"strides", Sizes{0, 1}}}).import(); },
              fails_with<Error>("conv2d 'y': expected 2 sizes from 1"));
  EXPECT_THAT(
      [] { ProgramBuilder().add("relu", {{"X", "a"}}, {{"Out", "b"}}).output("b").import(); },
      fails_with("relu 'b': nothing defines the tensor 'a'"));
}

}  // namespace
}  // namespace graft::paddle_test
