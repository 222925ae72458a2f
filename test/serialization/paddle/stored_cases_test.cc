// Models that come with Paddle's outputs: our own small ones, and the shared ones.
#include <set>

#include "graft/graph/tensor_generator.h"
#include "graft/model/check.h"
#include "graft/model/formats.h"
#include "graft/model/inputs.h"
#include "graft/serialization/paddle/program.h"
#include "test/serialization/paddle/program_builder.h"
#include "test/shared_models.h"

namespace graft::paddle_test {
namespace {

namespace fs = std::filesystem;
using serialization::import_paddle;
using serialization::InputFile;
using Tensors = std::vector<HostTensorND>;

std::set<fs::path> entries_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), {}};
}

Network through_file(const Network& network, const std::string& name) {
  const ScratchFolder folder;
  write_network(network, folder / name);
  return read_network(folder / name);
}

// The file lists the rank, the sizes and the elements of each.
Tensors unpack(const fs::path& file) {
  const std::vector<float> packed = load_tensor(file).to_vector<float>();
  Tensors tensors;
  for (auto next = packed.begin(); next != packed.end();) {
    TensorShape shape;
    for (auto rank = static_cast<int>(*next++); rank > 0; --rank)
      shape.push_back(static_cast<int64_t>(*next++));
    const auto first = std::exchange(next, next + static_cast<int64_t>(shape.total_nr_elems()));
    tensors.push_back(HostTensorND::of<float>(shape, {first, next}));
  }
  return tensors;
}

void expect_agreement(const Tensors& expected, const Tensors& actual, const Tolerance& tolerance) {
  ASSERT_EQ(expected.size(), actual.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(compare(expected[i], actual[i].astype(DType::Float32), tolerance).mismatch,
              std::nullopt)
        << "output " << i;
  }
}

TEST(PaddleLayers, AgreeWithPaddleInBothFormatsAndLayouts) {
  const std::set<fs::path> folders = entries_in(own_case(""));
  EXPECT_EQ(folders.size(), 28);
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder.filename());
    const Network network = import_paddle(folder);
    Tensors inputs;
    while (inputs.size() < network.inputs.size())
      inputs.push_back(load_tensor(folder / cat("input_", inputs.size(), ".npy")));
    const Tensors expected = unpack(folder / "outputs.npy");
    const Tolerance tolerance{.absolute = 1e-5, .relative = 1e-5};
    expect_agreement(expected, run(network, inputs, 0), tolerance);
    for (const char* name : {"model.graft", "model.onnx"}) {
      SCOPED_TRACE(name);
      expect_agreement(expected, run(through_file(network, name), inputs), tolerance);
    }
  }
}

TEST(PaddleLayers, NhwcImagesAreNeverTransposed) {
  for (const char* name : {"convolutions-nhwc-json", "pooling-nhwc-json", "pooling-nhwc-legacy"}) {
    EXPECT_FALSE(optimized_types(import_paddle(own_case(name))).contains("Transpose")) << name;
  }
}

class PaddleSharedModels : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(shared_model("paddle-cases")))
      GTEST_SKIP() << "GRAFT_SHARED does not name a folder with the shared models";
  }

  static void expect_stored_outputs(const fs::path& folder, double tolerance) {
    SCOPED_TRACE(folder.filename());
    const Network network = read_network(folder);
    for (const auto& [variant, level] : {std::pair(network, 0),
                                         {network, 2},
                                         {through_file(network, "model.graft"), 2},
                                         {through_file(network, "model.onnx"), 2}}) {
      Model model(variant, {.graph_opt_level = level});
      for (const OutputCheck& output : check_case(model, folder, {tolerance, tolerance}).outputs) {
        EXPECT_EQ(output.comparison.mismatch, std::nullopt) << "at level " << level;
      }
    }
  }
};

TEST_F(PaddleSharedModels, SmallCasesGiveTheirStoredOutputs) {
  int count = 0;
  for (const fs::path& folder : entries_in(shared_model("paddle-cases"))) {
    if (!is_case(folder)) continue;
    expect_stored_outputs(folder, 1e-5);
    ++count;
  }
  EXPECT_EQ(count, 54);
}

TEST_F(PaddleSharedModels, RealModelsGiveTheirStoredOutputs) {
  for (const char* name :
       {"ppocr-v2-cls", "ppocr-v3-det", "mtcnn-pnet", "mtcnn-rnet", "mtcnn-onet"}) {
    expect_stored_outputs(shared_model(cat("paddle-", name).c_str()), 1e-4);
  }
}

TEST_F(PaddleSharedModels, TheAngleClassifierIsTheSameFromOnnx) {
  const Network paddle = read_network(shared_model("paddle-ppocr-v2-cls"));
  const Network onnx = read_network(shared_model("onnx-ppocr-v2-cls"));
  const Tensors inputs = {*HostTensorGenerator<>{}({2, 3, 48, 192})};
  expect_agreement(run(onnx, inputs), run(paddle, inputs), {.absolute = 1e-6});
  EXPECT_EQ(optimized_types(paddle)["ConvBias"], optimized_types(onnx)["ConvBias"]);
}

TEST_F(PaddleSharedModels, AnNhwcResidualNetworkTransposesOnlyItsNchwInput) {
  for (const char* format : {"legacy", "pir"}) {
    const fs::path cases = shared_model("paddle-cases");
    EXPECT_EQ(optimized_types(import_paddle(cases / cat("resnet-nhwc-", format)))["Transpose"], 1);
    auto types = optimized_types(import_paddle(cases / cat("conv-bn-relu-residual-nhwc-", format)));
    types.erase("ImmutableTensor");
    EXPECT_EQ(types, (std::map<std::string, int>{{"ConvBias", 2}, {"Host2DeviceCopy", 1}}));
  }
}

// Small and positive, so that they serve as variances too.
std::string invented_weights(const InputFile& file) {
  namespace paddle = serialization::paddle;
  const paddle::Program program = file.path().extension() == ".json"
                                      ? paddle::parse_json_program(file.bytes())
                                      : paddle::parse_legacy_program(file.bytes());
  std::string bytes;
  for (const auto& [name, declared] : program.weights) {
    const TensorShape shape = declared.shape.known();
    const float element = shape.ndim > 1 ? 1.0F / static_cast<float>(shape.total_nr_elems()) : 0.5F;
    bytes +=
        record({shape.begin(), shape.end()}, std::vector<float>(shape.total_nr_elems(), element));
  }
  return bytes;
}

TEST_F(PaddleSharedModels, ProgramsWithoutWeightsAreSupportedAndRunWithInventedOnes) {
  std::set<fs::path> programs = entries_in(shared_model("paddle-graphs-only"));
  std::erase_if(programs, [](const fs::path& path) { return !path.has_extension(); });
  EXPECT_EQ(programs.size(), 6);
  for (const fs::path& path : programs) {
    SCOPED_TRACE(path.filename());
    const auto file = InputFile::make_fs(path);
    EXPECT_THAT(serialization::unsupported_paddle_operators(*file), testing::IsEmpty());
    const Network network = import_paddle(file->bytes(), bytes_of(invented_weights(*file)));
    const bool reads_text = path.stem().native().ends_with("rec");
    const Tensors inputs = {*HostTensorGenerator<>{}({1, 3, reads_text ? 48 : 32, 64})};
    expect_agreement(run(network, inputs, 0), run(network, inputs), {.of_largest = 1e-4});
  }
}

}  // namespace
}  // namespace graft::paddle_test
