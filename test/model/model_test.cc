#include "graft/model/model.h"

#include <cmath>
#include <thread>

#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/model/check.h"
#include "graft/model/formats.h"
#include "graft/model/inputs.h"
#include "graft/model/observer.h"
#include "graft/model/profile.h"
#include "graft/model/summary.h"
#include "graft/opr/add_update.h"
#include "graft/opr/convolution.h"
#include "graft/test/model/small_network.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/shared_models.h"

namespace graft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

NamedTensors small_inputs() { return {{"x", small_x()}, {"b", small_b()}}; }

std::vector<float> values(const HostTensorND& tensor) { return tensor.to_vector<float>(); }

class ModelFile : public testing::Test {
 protected:
  ModelFile() { write_network(small_network(), path); }

  ScratchFolder folder;
  std::filesystem::path path = folder / "small.graft";
};

TEST_F(ModelFile, OpensByContentFromAFileAFolderOrMemory) {
  const std::string bytes = read_file(path);
  const ScratchFolder other;
  other.write("notes.txt", "no model");
  other.write("empty", "");
  const auto misnamed = other.write("weights.bin", bytes);
  for (const auto& place : {path, folder.path(), misnamed, other.path()}) {
    EXPECT_THAT(values(Model::open(place).run(small_inputs())["y"]), ElementsAre(8, 6, 9)) << place;
  }
  auto copy = std::make_unique<std::string>(bytes);
  Model model = Model::open(std::as_bytes(std::span(*copy)));
  copy->assign(bytes.size(), '\0');
  EXPECT_THAT(values(model.run(small_inputs())[0]), ElementsAre(8, 6, 9));
  EXPECT_EQ(model.metadata().at("author"), "test");
  EXPECT_EQ(model.inputs().at(0).type.to_string(), "float32[batch, 2]");
  EXPECT_EQ(model.outputs().at(1).name, "root");
}

TEST_F(ModelFile, HoldsNoOperatorThatOnlyTheOptimizerMakes) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, {64}}, "x");
  const auto optimized = Executable::make(Network::of({opr::sqrt(opr::exp(x) + x) * x}));
  EXPECT_THAT([&] { write_network(optimized->network(), folder / "optimized.graft"); },
              fails_with<Error>("only the optimizer makes it"));
  EXPECT_FALSE(exists(folder / "optimized.graft"));
}

TEST_F(ModelFile, RefusesFoldersWithoutJustOneModel) {
  Model::open(path).save(folder / "other.GRAFT");
  EXPECT_THAT([&] { Model::open(folder.path()); }, fails_with("found 2, such as"));
  EXPECT_THAT([] { Model::open(ScratchFolder().path()); }, fails_with("found none"));
}

TEST_F(ModelFile, FeedsAndFetchesInnerTensors) {
  Model model = Model::open(path, {.inputs = {"product"}, .outputs = {"hidden", "y"}});
  ASSERT_EQ(model.inputs().size(), 2);
  const auto product = HostTensorND::of<float>({1, 3}, {-1, 5, 2});
  const NamedTensors outputs = model.run({{"product", product}, {"b", small_b()}});
  EXPECT_THAT(values(outputs[0]), ElementsAre(0, 5, 2));
  EXPECT_THAT(values(outputs[1]), ElementsAre(1, 9, 11));
  EXPECT_THAT([&] { Model::open(path, {.outputs = {"hiden"}}); },
              fails_with<Error>("did you mean 'hidden'?"));
}

TEST_F(ModelFile, FixesTheShapesAndTypesOfInputs) {
  Model model =
      Model::open(path, {.reading = {.shapes = {{"x", {1, 2}}}, .dtypes = {{"x", DType::Uint8}}}});
  EXPECT_EQ(model.outputs()[0].type.to_string(), "float32[1, 3]");
  EXPECT_THAT(values(model.run({{"x", small_x().astype(DType::Uint8)}, {"b", small_b()}})["y"]),
              ElementsAre(8, 6, 9));
  const ModelOptions other_rank{.reading = {.shapes = {{"x", {1, 2, 1}}}}};
  EXPECT_THAT([&] { Model::open(path, other_rank); }, fails_with<Error>("expected 2 sizes"));
}

TEST(Model, NeedsEachInputOnEveryRunAndKeepsEarlierOutputs) {
  Model model(small_network());
  const NamedTensors first = model.run(small_inputs());
  const auto refusal = [&](const NamedTensors& inputs) {
    return [&, inputs] { model.run(inputs); };
  };
  EXPECT_THAT(refusal({{"x", small_x()}}), fails_with<Error>("input 'b', got nothing"));
  EXPECT_THAT(refusal({{"X", small_x()}}), fails_with<Error>("did you mean 'x'?"));
  EXPECT_THAT(refusal({{"x", small_x()}, {"x", small_x()}}), fails_with<Error>("got two"));
  const NamedTensors second = model.run({{"b", small_b()}, {"x", HostTensorND::zeros({1, 2})}});
  EXPECT_THAT(values(first["y"]), ElementsAre(8, 6, 9));
  EXPECT_THAT(values(second["y"]), ElementsAre(1, 4, 9));
  EXPECT_THAT([&] { first["rot"]; }, fails_with<Error>("did you mean 'root'?"));
}

TEST(Model, ClonesRunSideBySide) {
  const Model model(small_network());
  std::vector<std::jthread> threads;
  for (int64_t batch = 1; batch <= 3; ++batch) {
    threads.emplace_back([batch, own = model.clone()]() mutable {
      for (int i = 0; i < 50; ++i) {
        const auto y = own.run({{"x", HostTensorND::full({batch, 2}, i)}, {"b", small_b()}})["y"];
        EXPECT_EQ(y.ptr<float>()[3 * (batch - 1)], 4 * i + 1);
      }
    });
  }
}

TEST(Model, StopsAtTheFirstNan) {
  Model model(small_network());
  model.context().set_observer(stop_at_nan);
  EXPECT_THAT(values(model.run(small_inputs())["root"]), ElementsAre(1, 2, 3));
  const NamedTensors negative = {{"x", small_x()}, {"b", HostTensorND::of<float>({3}, {1, -1, 1})}};
  EXPECT_THAT([&] { model.run(negative); }, fails_with<Error>("'root', in 1 of the 3 elements"));
}

TEST(Inputs, PicturesTakeTheFormThatAnInputWants) {
  const ScratchFolder folder;
  const auto path = folder / "picture";
  serialization::save_png(HostTensorND::of<uint8_t>({3, 1, 2}, {10, 10, 20, 20, 200, 200}), path);
  std::string warning;
  const auto load = [&](DType dtype, const Shape& shape) {
    return load_input(path, {"x", {dtype, shape}}, {}, [&](const auto& text) { warning = text; });
  };
  const HostTensorND planar = load(DType::Float32, {Dim(), 3, Dim(), Dim()});
  EXPECT_EQ(planar.shape(), (TensorShape{1, 3, 1, 2}));
  EXPECT_FLOAT_EQ(planar.ptr<float>()[4], 200.0F / 255);
  EXPECT_EQ(warning, "");
  EXPECT_THAT(values(load(DType::Uint8, {1, 2, 1, 3})), ElementsAre(10, 20, 200, 10, 20, 200));
  EXPECT_THAT(warning, HasSubstr("from 2x1 to 1x2"));
  // 0.299 * 10 + 0.587 * 20 + 0.114 * 200 = 37.53
  EXPECT_THAT(values(load(DType::Uint8, {1, 1, 2})), ElementsAre(38, 38));
  EXPECT_THAT([&] { load(DType::Float32, {4, 4}); }, fails_with<Error>("got a picture"));
}

TEST(Inputs, InventedOnesFollowTheTypeAndTheSeed) {
  ComputingGraph graph;
  const SymbolVar image =
      opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {Dim(), 3, Dim(), 8}});
  EXPECT_EQ(seeded_input(image).shape(), (TensorShape{1, 3, 224, 8}));
  EXPECT_TRUE(seeded_input(image, 1).identical_to(seeded_input(image, 1)));
  EXPECT_FALSE(seeded_input(image, 1).identical_to(seeded_input(image, 2)));
  const SymbolVar ids = opr::Host2DeviceCopy::make(graph, TensorType{DType::Int64, {1, Dim()}});
  EXPECT_THAT(seeded_input(ids).to_vector<int>(),
              testing::AllOf(testing::Each(testing::AnyOf(0, 1)), testing::Contains(0),
                             testing::Contains(1)));
}

TEST(Summary, CountsNodesAndWeightsAndLeavesNanOut) {
  const NetworkSummary network = summarize(small_network());
  EXPECT_EQ(network.nr_nodes, 4);
  EXPECT_EQ(network.weight_bytes, 24);
  const TensorSummary tensor = summarize(HostTensorND::of<float>({5}, {NAN, -2, 4, 4, 0}));
  EXPECT_EQ(std::tuple(tensor.min, tensor.max, tensor.mean, tensor.argmax, tensor.nr_nans),
            std::tuple(-2, 4, 1.5, 2, 1));
}

TEST(Profile, AccountsForEachKernel) {
  Model model(small_network(), {.graph_opt_level = 0});
  const Profile costs = profile(model, small_inputs(), 0);
  ASSERT_EQ(costs.nodes.size(), 4);
  EXPECT_EQ(costs.events.size(), 4);
  EXPECT_EQ(costs.nodes[0].name, "dense");
  EXPECT_EQ(costs.nodes[0].algorithm, "reference");
  EXPECT_EQ(costs.nodes[0].flops, 2 * 2 * 3);
  double shares = 0;
  for (const Cost& cost : costs.operators) shares += cost.share;
  EXPECT_NEAR(shares, 1, 1e-9);
}

TEST(Profile, HoldsEachNodeAgainstTheNearerLimit) {
  const dnn::MachineLimits limits = {"", 100, 400, {{"L2", 1e6, 50}, {"memory", INFINITY, 10}}};
  const auto node = [](const char* op, double flops, double bytes, double weight_bytes) {
    NodeCost cost{{.op = op, .ms = 2, .flops = flops, .bytes = bytes}};
    cost.weight_bytes = weight_bytes;
    return cost;
  };
  Profile costs;
  costs.nodes = {node("Product", 1e8, 7e5, 6e5), node("Product", 1e8, 6e5, 6e5),
                 node("Lookup", 0, 1e9 + 2e6, 1e9)};
  costs.nodes[1].is_int8 = true;
  costs.compare_with(limits);
  EXPECT_DOUBLE_EQ(costs.nodes[0].arithmetic_ms, 1);
  EXPECT_DOUBLE_EQ(costs.nodes[0].memory_ms, 0.002 + 0.06);
  EXPECT_DOUBLE_EQ(costs.nodes[1].share_of_limit(), 0.25 / 2);
  EXPECT_DOUBLE_EQ(costs.nodes[2].share_of_limit(), (0.2 + 0.2) / 2);
  EXPECT_DOUBLE_EQ(costs.operators[0].share_of_limit(), 1.25 / 4);
}

// Takes the absolute value for "hidden", in a network that asks for that.
void sabotage(Network& network, const CompileOptions& /*options*/) {
  if (!network.metadata.contains("sabotage")) return;
  const SymbolVar hidden = network.find("hidden");
  Rewriter rewriter(network);
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    if (node.output() != hidden) return {};
    return {opr::abs(rewriter.get(node.input(0)))};
  });
}
GRAFT_REGISTER_PASS({"sabotage", "Is wrong.", 1, Pass::simplification, sabotage});

// The same fault in a pass that also folds a scale into weights.
void fold_and_sabotage(Network& network, const CompileOptions& options) {
  if (!network.metadata.contains("late sabotage")) return;
  for (const Pass* pass : registered_passes()) {
    if (pass->name == "fold_batch_norm") pass->run(network, options);
  }
  network.metadata["sabotage"] = "";
  sabotage(network, options);
}
GRAFT_REGISTER_PASS({"late_sabotage", "Is wrong.", 2, Pass::fusion, fold_and_sabotage});

TEST(CheckOptimization, NamesThePassAndTheNodeOfAWrongRewrite) {
  Network network = small_network();
  EXPECT_TRUE(check_optimization(network, small_inputs()).passed());
  network.metadata["sabotage"] = "";
  const CheckReport report = check_optimization(network, small_inputs());
  EXPECT_FALSE(report.passed());
  ASSERT_TRUE(report.divergence);
  EXPECT_EQ(report.divergence->pass, "sabotage");
  EXPECT_THAT(report.divergence->node, HasSubstr("'hidden'"));
  EXPECT_THAT(report.divergence->mismatch, HasSubstr("[0, 2] expected 0, got 5"));
}

// Its reference gives 0, and its fast algorithm 1.
struct Faulty final : OperatorOf<Faulty> {
  static constexpr Signature signature{"Faulty", "x", "Has a wrong kernel."};

  struct Operation {
    static constexpr std::string_view name = "Faulty";
    using Param = NoParam;

    template <int Value>
    static dnn::Algorithm<Param> giving(std::string_view algorithm) {
      return {
          algorithm,
          [](const Param&, const dnn::Problem&) {
            return Value == 0 ? dnn::Priority::Reference : dnn::Priority::Normal;
          },
          [](const Param&, const dnn::Problem&) {
            return dnn::Kernel{[](const auto& args) { *args.template output<float>(0) = Value; }};
          }};
    }
    static std::span<const dnn::Algorithm<Param>> algorithms() {
      static const std::array all = {giving<0>("reference"), giving<1>("hasty")};
      return all;
    }
  };

  std::vector<TensorType> infer(const Inference& /*inputs*/) const override { return {{}}; }
  Implementation bind(const Binder& binder) const override { return binder.kernel<Operation>({}); }
};

TEST(CheckOptimization, NamesTheAlgorithmOfAWrongKernel) {
  Network network = small_network();
  SymbolVar& y = network.outputs[0].var;
  y = y + insert_node(std::make_shared<Faulty>(), {y}, "suspect").output();
  const CheckReport report = check_optimization(network, small_inputs());
  ASSERT_TRUE(report.divergence);
  EXPECT_THAT(report.divergence->to_string(),
              HasSubstr("the algorithm 'hasty' changes the result of Faulty 'suspect'"));
}

TEST(CheckOptimization, DoesNotBlameAWeightThatAPassScaled) {
  ComputingGraph graph;
  const SymbolVar x = opr::Host2DeviceCopy::make(graph, {DType::Float32, {1, 1, 1, 1}}, "x");
  const SymbolVar w = opr::ImmutableTensor::make(graph, HostTensorND::full({1, 1, 1, 1}, 3), "w");
  Network network = Network::of({opr::relu(opr::Convolution::make(x, w) * 2 + x).rename("hidden")});
  network.metadata["late sabotage"] = "";
  const CheckReport report =
      check_optimization(network, {{"x", HostTensorND::full({1, 1, 1, 1}, -1)}});
  ASSERT_TRUE(report.divergence);
  EXPECT_THAT(report.divergence->node, HasSubstr("'hidden'"));
}

TEST(CheckOptimization, RefusesInputsThatGiveOnlyNaN) {
  ComputingGraph graph;
  const Network network =
      Network::of({opr::sqrt(opr::Host2DeviceCopy::make(graph, TensorType{}, "x"))});
  const NamedTensors inputs = {{"x", HostTensorND::full({}, -1)}};
  EXPECT_THAT([&] { check_optimization(network, inputs); }, fails_with<Error>("all NaN"));
}

TEST(Model, AShapeErrorHasTheAxesOfTheGraphAsWritten) {
  ComputingGraph graph;
  const SymbolVar x =
      opr::Host2DeviceCopy::make(graph, {DType::Float32, {1, 1, Dim(), Dim()}}, "x");
  const auto conv = [&](int64_t size) {
    return opr::Convolution::make(
        x, opr::ImmutableTensor::make(graph, HostTensorND::zeros({4, 1, size, size})));
  };
  Model model(Network::of({conv(1) * conv(2)}));
  const NamedTensors inputs = {{"x", HostTensorND::zeros({1, 1, 5, 6})}};
  EXPECT_THAT([&] { model.run(inputs); },
              fails_with<Error>("[1, 4, 4, 5] (with 'x' float32[1, 1, 5, 6])"));
}

TEST(CheckOptimization, LeavesParametersAsTheyWere) {
  ComputingGraph graph;
  const SymbolVar count = opr::SharedDeviceTensor::make(graph, HostTensorND::full({}, 5));
  const Network network = Network::of({opr::AddUpdate::make(count, count.make_scalar(1))});
  EXPECT_TRUE(check_optimization(network, {}).passed());
  EXPECT_THAT(values(Model(network).run({})[0]), ElementsAre(6));
}

class SharedOnnxModel : public testing::TestWithParam<const char*> {};

// onnx-ppocr-v2-cls has the weights of this model, and so its outputs.
constexpr const char* paddle_twin = "paddle-ppocr-v2-cls";

TEST_P(SharedOnnxModel, AgreesWithLevel0AndStoredOutputsFromOnnxAndFromGraft) {
  const auto folder = shared_model(GetParam());
  if (!exists(folder)) GTEST_SKIP() << folder << " is absent";
  const auto stored = folder.filename() == "onnx-ppocr-v2-cls" ? shared_model(paddle_twin) : folder;
  const ScratchFolder scratch;
  Model imported = Model::open(folder);
  imported.save(scratch / "model.graft");
  Model loaded = Model::open(scratch.path());

  NamedTensors inputs;
  for (const SymbolVar input : imported.network().inputs)
    inputs.add(input.name(), seeded_input(input));
  const NamedTensors expected = Model(imported.network(), {.graph_opt_level = 0}).run(inputs);
  for (Model* model : {&imported, &loaded}) {
    const NamedTensors actual = model->run(inputs);
    for (const auto& [name, tensor] : expected) {
      EXPECT_EQ(compare(tensor, actual[name], {.of_largest = 1e-4}).mismatch, std::nullopt) << name;
    }
    if (!is_case(stored)) continue;
    for (const OutputCheck& output : check_case(*model, stored, {.of_largest = 1e-4}).outputs) {
      EXPECT_EQ(output.comparison.mismatch, std::nullopt) << output.data_set;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, SharedOnnxModel,
                         testing::Values("onnx-mnist-8", "onnx-ppocr-v2-cls",
                                         "onnx-super-resolution-10", "onnx-ultraface-rfb-320",
                                         "onnx-yunet"));

}  // namespace
}  // namespace graft
