// The bytes of a model: stored tensors, external data, and files that are damaged or foreign.
#include <random>

#include "graft/serialization/onnx/tensor.h"
#include "graft/serialization/recognition.h"
#include "test/serialization/onnx/model_builder.h"

namespace graft::onnx_test {
namespace {

namespace fs = std::filesystem;
using serialization::import_onnx;
using serialization::InputFile;

bool looks_like_onnx(const std::string& bytes) {
  return serialization::looks_like_onnx(std::as_bytes(std::span(bytes)));
}

HostTensorND load(const Fields& bytes) {
  return serialization::load_onnx_tensor(*InputFile::make_mem_proxy(bytes.data(), bytes.size()));
}

std::string raw(const HostTensorND& tensor) {
  return {static_cast<const char*>(tensor.raw_ptr()), tensor.bytes()};
}

const HostTensorND weight = floats({2}, {1.5F, -2});

Fields external_model(const std::map<std::string, std::string>& entries) {
  Fields tensor = tensor_header("w", Float, {2}) + number_field(14, 1);
  for (const auto& [key, value] : entries)
    tensor += bytes_field(13, bytes_field(1, key) + bytes_field(2, value));
  return model(initializer(tensor) + output("w"));
}

bool holds_weight(const Network& network) {
  return network.find("w").constant()->identical_to(weight);
}

TEST(OnnxTensor, ReadsEveryWayOfStoringElements) {
  EXPECT_TRUE(load(tensor_proto("", weight)).identical_to(weight));
  const Fields header = tensor_header("", Float, {2});
  EXPECT_TRUE(load(header + bytes_field(4, raw(weight))).identical_to(weight));
  const std::string unpacked = '\x25' + raw(weight).substr(0, 4) + '\x25' + raw(weight).substr(4);
  EXPECT_TRUE(load(header + unpacked).identical_to(weight));
  EXPECT_TRUE(load(tensor_header("", Int64, {2}) + number_field(7, -5) + number_field(7, INT64_MAX))
                  .identical_to(list({-5, INT64_MAX})));
  EXPECT_EQ(load(tensor_header("", Half, {}) + number_field(5, 0xc000)).to_vector<float>()[0], -2);
  EXPECT_EQ(raw(load(tensor_header("", Bool, {2}) + bytes_field(9, {"\x07\0", 2}))),
            std::string("\1\0", 2));
  EXPECT_EQ(load(tensor_header("", Float, {3, 0})).shape(), (TensorShape{3, 0}));
}

TEST(OnnxTensor, RefusesElementsThatDoNotFitTheShape) {
  const std::pair<Fields, std::string> cases[] = {
      {tensor_header("", Float, {3}) + bytes_field(9, raw(weight)),
       "expected 12 bytes for float32[3], got 8"},
      {tensor_header("", Float, {int64_t{1} << 40}), "got 0"},
      {tensor_header("", Float, {-2}), "-2"},
      {tensor_header("", Float, {INT64_MAX, INT64_MAX}), "cannot read"},
      {tensor_header("", Int32, {2}) + number_field(5, 1), "got 1 integers"},
      {model(output("y")), "is not an ONNX tensor: it is an ONNX model"}};
  for (const auto& [bytes, message] : cases) EXPECT_THAT([&] { load(bytes); }, fails_with(message));
  EXPECT_THAT([] { load(tensor_header("", String, {1})); },
              fails_with<UnsupportedError>("element type STRING"));
}

TEST(OnnxFile, ASparseInitializerIsFilledIn) {
  const auto with = [](const HostTensorND& indices) {
    return import_model(
        model(output("w") + bytes_field(15, bytes_field(1, tensor_proto("w", weight)) +
                                                bytes_field(2, tensor_proto("", indices)) +
                                                number_field(3, 2) + number_field(3, 2))));
  };
  expect_result(with(list({1, 2})), {}, floats({2, 2}, {0, 1.5F, -2, 0}));
  expect_result(with(list({0, 1, 1, 1}).reshaped({2, 2})), {}, floats({2, 2}, {0, 1.5F, 0, -2}));
  EXPECT_THAT([&] { with(list({1, 4})); },
              fails_with("expected sparse indices within [2, 2], got [4]"));
}

TEST(OnnxFile, AlignedWeightsAreViewsAndOutliveTheFile) {
  const ScratchFolder folder;
  const HostTensorND large = ramp({5000});
  int views = 0;
  for (size_t shift = 0; shift < 4; ++shift) {
    const Fields bytes =
        bytes_field(2, std::string(shift, 'p')) + model(initializer("w", large) + output("w"));
    auto file = InputFile::make_fs(folder.write(cat(shift, ".onnx"), bytes));
    const Network network = import_onnx(*file);
    const HostTensorND& value = *network.find("w").constant();
    views += value.raw_ptr() == file->bytes().data() + bytes.find(raw(large)) ? 1 : 0;
    EXPECT_EQ(file->text(), bytes);
    file.reset();
    EXPECT_TRUE(value.identical_to(large));
  }
  EXPECT_EQ(views, 1);
}

TEST(OnnxFile, WeightsFromBorrowedMemoryAreCopied) {
  for (size_t shift = 0; shift < 4; ++shift) {
    Fields bytes =
        bytes_field(2, std::string(shift, 'p')) + model(initializer("w", weight) + output("w"));
    const Network network = import_model(bytes);
    std::ranges::fill(bytes, '\0');
    EXPECT_TRUE(holds_weight(network));
  }
}

TEST(OnnxFile, ExternalDataIsFoundBesideTheModelOrItsLink) {
  const ScratchFolder folder;
  const Fields bytes =
      external_model({{"location", "data/w.bin"}, {"offset", "3"}, {"length", "8"}});
  folder.write("plain/data/w.bin", "abc" + raw(weight));
  EXPECT_TRUE(holds_weight(import_onnx(folder.write("plain/model.onnx", bytes))));

  fs::create_directories(folder / "snapshot/data");
  fs::create_symlink(folder.write("blobs/1", bytes), folder / "snapshot/model.onnx");
  fs::create_symlink(folder.write("blobs/2", "abc" + raw(weight)), folder / "snapshot/data/w.bin");
  EXPECT_TRUE(holds_weight(import_onnx(folder / "snapshot/model.onnx")));
  EXPECT_THAT([&] { import_model(bytes); }, fails_with("a model in memory cannot reach"));
}

TEST(OnnxFile, ExternalDataMustLieInAFileUnderTheModelsFolder) {
  const ScratchFolder folder;
  const fs::path outside = folder.write("model-2/w.bin", raw(weight));
  folder.write("model/w.bin", raw(weight));
  folder.write("model/pointer", "version https://git-lfs.github.com/spec/v1\n");
  fs::create_symlink(outside, folder / "model/link");
  const std::pair<std::map<std::string, std::string>, std::string> cases[] = {
      {{{"location", "../model-2/w.bin"}}, "under the model's folder"},
      {{{"location", outside}}, "under the model's folder"},
      {{{"location", "link"}}, "which leads to"},
      {{{"location", "missing"}}, "it does not exist"},
      {{{"location", "pointer"}}, "Git LFS pointer"},
      {{{"offset", "0"}}, "has no location"},
      {{{"location", "w.bin"}, {"offset", "1"}}, "is cut short"},
      {{{"location", "w.bin"}, {"offset", "18446744073709551615"}}, "is cut short"},
      {{{"location", "w.bin"}, {"offset", "-4"}}, "expected a number as the offset"},
      {{{"location", "w.bin"}, {"length", "4"}}, "expected 8 bytes of external data"}};
  for (const auto& [entries, message] : cases) {
    const fs::path path = folder.write("model/model.onnx", external_model(entries));
    EXPECT_THAT([&] { import_onnx(path); }, fails_with(message));
  }
}

TEST(OnnxFile, ForeignFilesAreCalledWhatTheyAre) {
  const std::pair<std::string, std::string> cases[] = {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "a Git LFS pointer"},
      {"PK\x03\x04 and more", "a ZIP archive"},
      {"\x89PNG\r\n", "a PNG picture"},
      {"<!DOCTYPE html><html>", "a web page"},
      {"hello, world\n", "text"},
      {tensor_proto("t", weight), "an ONNX tensor"}};
  for (const auto& [bytes, kind] : cases) {
    EXPECT_FALSE(looks_like_onnx(bytes));
    EXPECT_THAT([&] { import_model(bytes); }, fails_with("is not an ONNX model: it is " + kind));
  }
  EXPECT_FALSE(looks_like_onnx(""));
}

const Fields small_graph = input("x", {"1", "1", "n", "4"}) + initializer("w", ramp({2, 1, 3, 3})) +
                           initializer("s", list({0, -1})) +
                           node("Conv", {"x", "w"}, {"c"}, ints_attribute("pads", {1, 1, 1, 1})) +
                           node("MaxPool", {"c"}, {"p"}, ints_attribute("kernel_shape", {2, 2})) +
                           node("Reshape", {"p", "s"}, {"r"}) +
                           node("Softmax", {"r"}, {"y"}, int_attribute("axis", 1)) + output("y");

TEST(OnnxFile, ACutFileIsRecognizedAndCalledCut) {
  const Fields bytes = number_field(1, 8) + bytes_field(2, "maker") + bytes_field(7, small_graph);
  for (size_t size = 2; size < bytes.size(); ++size) {
    EXPECT_TRUE(looks_like_onnx(bytes.substr(0, size)));
    EXPECT_THAT([&] { import_model(bytes.substr(0, size)); }, fails_with("cut short")) << size;
  }
}

TEST(OnnxFile, DamagedBytesGiveANetworkOrAnError) {
  std::mt19937 random(1);
  int errors = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    Fields bytes = model(small_graph);
    for (int i = 0; i <= trial % 3; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      Names warnings;
      EXPECT_FALSE(import_model(bytes, {}, &warnings).outputs.empty());
    } catch (const Error& error) {
      EXPECT_EQ(std::string_view(error.what()).find_first_of("\x1b\n"), std::string::npos);
      ++errors;
    }
  }
  EXPECT_GT(errors, 0);
}

}  // namespace
}  // namespace graft::onnx_test
