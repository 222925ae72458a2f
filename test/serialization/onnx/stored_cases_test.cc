// Models that come with their outputs: ONNX's own test data, and the shared real models.
#include <set>

#include "graft/graph/tensor_generator.h"
#include "graft/serialization/npy.h"
#include "graft/serialization/onnx/tensor.h"
#include "test/serialization/onnx/model_builder.h"

namespace graft::onnx_test {
namespace {

namespace fs = std::filesystem;
using serialization::import_onnx;

Tensors load_tensors(const fs::path& folder, std::string_view prefix) {
  for (Tensors tensors;;) {
    const std::string stem = folder / cat(prefix, '_', tensors.size());
    if (fs::exists(stem + ".pb")) {
      tensors.push_back(serialization::load_onnx_tensor(stem + ".pb"));
    } else if (fs::exists(stem + ".npy")) {
      tensors.push_back(serialization::load_npy(stem + ".npy"));
    } else {
      return tensors;
    }
  }
}

void expect_agreement(const Tensors& expected, const Tensors& actual, const Tolerance& tolerance) {
  ASSERT_EQ(expected.size(), actual.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(compare(expected[i], actual[i], tolerance).mismatch, std::nullopt) << "output " << i;
  }
}

void expect_stored_outputs(const Network& network, const fs::path& folder,
                           const Tolerance& tolerance) {
  ASSERT_TRUE(fs::exists(folder / "test_data_set_0"));
  for (int set = 0; fs::exists(folder / cat("test_data_set_", set)); ++set) {
    const fs::path data = folder / cat("test_data_set_", set);
    for (const int level : {0, 2}) {
      SCOPED_TRACE(cat(folder.filename().native(), ", set ", set, ", level ", level));
      const Tensors inputs = load_tensors(data, "input");
      EXPECT_NO_THROW(
          expect_agreement(load_tensors(data, "output"), run(network, inputs, level), tolerance));
    }
  }
}

// test/conformance says which cases must be imported, and checks them without the trip.
TEST(OnnxTestData, WhatIsImportedGivesTheSameResultsFromGraftFiles) {
  int nr_imported = 0;
  for (const char* suite : {"node", "simple", "pytorch-converted", "pytorch-operator"}) {
    const fs::path root = fs::path(std::getenv("ONNX_TEST_DATA")) / suite;
    for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(root), {})) {
      SCOPED_TRACE(folder.filename().native());
      Network network;
      try {
        network = import_onnx(folder / "model.onnx", {.warn = nullptr});
      } catch (const UnsupportedError&) {
        continue;
      }
      const Tensors inputs = load_tensors(folder / "test_data_set_0", "input");
      expect_agreement(run(network, inputs), run(reloaded(network), inputs), {});
      ++nr_imported;
    }
  }
  EXPECT_GT(nr_imported, 1500);
}

class OnnxRealModel : public testing::Test {
 protected:
  void SetUp() override {
    const char* shared = std::getenv("GRAFT_SHARED");
    if (shared == nullptr || !fs::exists(fs::path(shared) / "models")) {
      GTEST_SKIP() << "GRAFT_SHARED does not name a folder with the shared models";
    }
    models = fs::path(shared) / "models";
  }

  static constexpr Tolerance tolerance{.of_largest = 1e-4};
  fs::path models;
};

TEST_F(OnnxRealModel, MnistGivesItsStoredOutputs) {
  expect_stored_outputs(import_onnx(models / "onnx-mnist-8/model.onnx"), models / "onnx-mnist-8",
                        tolerance);
}

TEST_F(OnnxRealModel, SuperResolutionGivesItsStoredOutput) {
  const fs::path data = models / "onnx-super-resolution-10/test_data_set_0";
  const Network network = import_onnx(models / "onnx-super-resolution-10/model.onnx");
  EXPECT_EQ(network.inputs.size(), 1);
  expect_agreement(load_tensors(data, "output"), run(network, load_tensors(data, "input")),
                   tolerance);
}

TEST_F(OnnxRealModel, TextClassifierAgreesWithPaddleAtTwoSizes) {
  expect_stored_outputs(import_onnx(models / "onnx-ppocr-v2-cls/cls.onnx"),
                        models / "paddle-ppocr-v2-cls", tolerance);
}

TEST_F(OnnxRealModel, FaceDetectorsAgreeBetweenLevels) {
  const std::pair<const char*, TensorShape> cases[] = {
      {"onnx-ultraface-rfb-320/version-RFB-320.onnx", {1, 3, 240, 320}},
      {"onnx-yunet/yunet_n_dynamic.onnx", {2, 3, 64, 96}}};
  for (const auto& [path, shape] : cases) {
    const Network network = import_onnx(models / path);
    const Tensors inputs = {*HostTensorGenerator<>{}(shape)};
    expect_agreement(run(network, inputs, 0), run(network, inputs, 2), tolerance);
  }
}

}  // namespace
}  // namespace graft::onnx_test
