#include "graft/serialization/onnx/export.h"

#include "graft/extension/custom_operator.h"
#include "graft/graph/tensor_generator.h"
#include "graft/graph/weight.h"
#include "graft/model/check.h"
#include "graft/model/formats.h"
#include "graft/opr/add_update.h"
#include "graft/opr/convolution.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reshape.h"
#include "graft/serialization/onnx/import.h"
#include "graft/serialization/onnx/parse.h"
#include "graft/test/model/small_network.h"
#include "graft/test/scratch_folder.h"

namespace graft {
namespace {

namespace fs = std::filesystem;
using serialization::export_onnx;
using serialization::OutputFile;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

std::vector<uint8_t> bytes_of(const Network& network) {
  std::vector<uint8_t> bytes;
  export_onnx(network, *OutputFile::make_vector_proxy(&bytes));
  return bytes;
}

Network through_onnx(const Network& network) {
  const std::vector<uint8_t> bytes = bytes_of(network);
  return serialization::import_onnx(std::as_bytes(std::span(bytes)));
}

// Each node of the file as its domain, its type and its number of inputs.
std::vector<std::string> onnx_nodes(const Network& network) {
  const std::vector<uint8_t> bytes = bytes_of(network);
  const auto model = serialization::onnx::parse_model(std::as_bytes(std::span(bytes)));
  std::vector<std::string> nodes;
  for (const auto& node : model.graph->nodes) {
    nodes.push_back(cat(node.domain, node.op_type, '/', node.inputs.size()));
  }
  return nodes;
}

std::vector<std::string> described(const std::vector<TensorInfo>& infos) {
  std::vector<std::string> lines;
  lines.reserve(infos.size());
  for (const auto& [name, type] : infos) lines.push_back(cat(name, ' ', type));
  return lines;
}

class OnnxExport : public testing::Test {
 protected:
  SymbolVar input(const Shape& shape) {
    return opr::Host2DeviceCopy::make(*graph, {DType::Float32, shape}, "x");
  }
  SymbolVar constant(const HostTensorND& value, const char* name = "") {
    return opr::ImmutableTensor::adopt(*graph, value, name);
  }

  std::shared_ptr<ComputingGraph> graph = ComputingGraph::make();
  ScratchFolder folder;
};

TEST_F(OnnxExport, ConformanceCasesStillPass) {
  const std::string remaining = read_file("test/conformance/remaining_cases.txt");
  const fs::path root = std::getenv("ONNX_TEST_DATA");
  int count = 0;
  for (const char* suite : {"node", "simple", "pytorch-converted", "pytorch-operator"}) {
    for (const fs::path& path : fs::directory_iterator(root / suite)) {
      const std::string name = suite / path.filename();
      if (remaining.find(name + '\n') != std::string::npos) continue;
      try {
        Model model(through_onnx(read_network(path, {.warn = [](const std::string&) {}})));
        EXPECT_TRUE(check_case(model, path, {.absolute = 1e-6, .relative = 1e-3}).passed()) << name;
      } catch (const Error& error) {
        ADD_FAILURE() << name << ": " << error.what();
      }
      ++count;
    }
  }
  EXPECT_GE(count, 1500);
}

TEST_F(OnnxExport, KeepsNamesSizesAndMetadata) {
  Model(small_network()).save(folder / "m.onnx");
  Model model = Model::open(folder / "m.onnx", {.outputs = {"y", "product", "hidden", "w"}});
  EXPECT_THAT(described(model.inputs()), ElementsAre("x float32[batch, 2]", "b float32[3]"));
  EXPECT_EQ(model.metadata().at("author"), "test");
  EXPECT_EQ(model.network().find("product").owner().name(), "dense");
  const NamedTensors outputs = model.run({{"x", small_x()}, {"b", small_b()}});
  EXPECT_THAT(outputs["y"].to_vector<float>(), ElementsAre(8, 6, 9));
  EXPECT_THAT(outputs["product"].to_vector<float>(), ElementsAre(7, 2, -5));
}

TEST_F(OnnxExport, OutputsMayBeInputsWeightsAndEachOther) {
  const SymbolVar x = input({1});
  const SymbolVar w = constant(HostTensorND::full({1}, 5), "w");
  const SymbolVar y = (x + w).rename("w");
  Model model(through_onnx({graph, {x}, {{"x", x}, {"a", x}, {"b", w}, {"c", y}, {"d", y}}}));
  const NamedTensors outputs = model.run({{"x", HostTensorND::full({1}, 2)}});
  for (const auto& [name, value] : {std::pair{"x", 2}, {"a", 2}, {"b", 5}, {"c", 7}, {"d", 7}}) {
    EXPECT_THAT(outputs[name].to_vector<float>(), ElementsAre(value)) << name;
  }
}

TEST_F(OnnxExport, AParameterHasItsPresentValue) {
  const SymbolVar x =
      opr::Host2DeviceCopy::make(*graph, std::make_shared<HostTensorND>(TensorShape{4, 1}), "x");
  const SymbolVar w = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({2}), "w");
  w.owner().cast_final_safe<opr::SharedDeviceTensor>().weight().assign(small_x().reshaped({2}));
  const Network imported = through_onnx(Network::of({x * w}));
  EXPECT_THAT(imported.find("w").constant()->to_vector<float>(), ElementsAre(1, 2));
  EXPECT_THAT(described(inputs_of(imported)), ElementsAre("x float32[?, ?]"));
}

TEST_F(OnnxExport, BiasesGoInsideQuantizedProducts) {
  const SymbolVar scale = opr::scalar(*graph, 0.5);
  const SymbolVar zero = opr::scalar(*graph, 0, DType::Int8);
  const auto rounded = [&](SymbolVar x) {
    return opr::Dequantize::make(opr::Quantize::make(x, scale, zero), scale, zero);
  };
  const auto weight = [&](const TensorShape& shape) {
    return opr::Dequantize::make(constant(HostTensorND::zeros(shape, DType::Int8)), scale, zero);
  };
  const SymbolVar bias = constant(HostTensorND::zeros({4}));
  const SymbolVar image =
      opr::ConvBias::make(rounded(input({1, 3, 1, 1})), weight({4, 3, 1, 1}), bias);
  const SymbolVar y = opr::MatrixMul::make(rounded(image).reshape({1, 4}), weight({4, 4})) + bias;
  EXPECT_THAT(onnx_nodes(Network::of({y})),
              UnorderedElementsAre("QuantizeLinear/3", "DequantizeLinear/3", "DequantizeLinear/3",
                                   "Conv/3", "QuantizeLinear/3", "DequantizeLinear/3", "Reshape/2",
                                   "DequantizeLinear/3", "Gemm/3"));
}

TEST_F(OnnxExport, AnAddendThatIsNoBiasStaysOutside) {
  const SymbolVar product =
      opr::Convolution::make(input({1, 2, 2, 2}), constant(HostTensorND::zeros({2, 2, 1, 1})));
  const auto plus = [&](const TensorShape& shape) {
    return product + constant(HostTensorND::zeros(shape));
  };
  for (const TensorShape& shape : {TensorShape{2}, {2, 1, 1, 1}, {1, 2, 2, 2}, {1, 1, 2, 1, 1}}) {
    EXPECT_THAT(onnx_nodes(Network::of({plus(shape)})), ElementsAre("Conv/2", "Add/2"))
        << cat(shape);
  }
  EXPECT_THAT(onnx_nodes(Network::of({plus({2, 1, 1}), product})), ElementsAre("Conv/2", "Add/2"));
}

TEST_F(OnnxExport, ACustomOperatorIsItsOnnxNodeOrItsComposition) {
  const auto scaling = [](const char* name) {
    OperatorDefinition definition(name);
    definition.argument("x")
        .attribute("factor", 1.0)
        .composition([](const SymbolVarArray& in, const AttributeReader& node) {
          return SymbolVarArray{in[0] * node.attribute<double>("factor")};
        });
    return definition;
  };
  const CustomOperator named = scaling("test.named").onnx_node("test.", "Scale").define();
  const CustomOperator plain = scaling("test.plain").define();
  const Network network =
      Network::of({plain({named({input({1})}, {{"factor", 3.0}})}, {{"factor", 5.0}})});
  EXPECT_THAT(onnx_nodes(network), ElementsAre("test.Scale/1", "Mul/2"));
  EXPECT_THAT(
      Model(through_onnx(network)).run({{"x", HostTensorND::full({1}, 2)}})[0].to_vector<float>(),
      ElementsAre(30));
}

TEST_F(OnnxExport, ARefusalNamesTheNodeAndLeavesTheFileAlone) {
  const SymbolVar w = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({2}));
  const Network network = Network::of({opr::AddUpdate::make(w, input({2}), {}, "step")});
  const fs::path path = folder.write("m.onnx", "earlier");
  EXPECT_THAT([&] { export_onnx(network, path); },
              fails_with<UnsupportedError>("AddUpdate 'step'"));
  EXPECT_EQ(read_file(path), "earlier");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST_F(OnnxExport, ExternalDataHoldsTheLargeWeights) {
  HostTensorGenerator<> generate;
  const HostTensorND a = *generate({1001});
  const HostTensorND b = *generate({1001});
  const Network network = Network::of({input({1001}) * constant(a, "a") + constant(b, "b") + 1});
  write_network(network, folder / "m.onnx", {.external_data = true});
  EXPECT_LT(fs::file_size(folder / "m.onnx"), 1000);
  // The model is written over the files that it is mapped from.
  write_network(read_network(folder / "m.onnx"), folder / "m.onnx", {.external_data = true});
  const Network imported = read_network(folder / "m.onnx");
  EXPECT_TRUE(imported.find("a").constant()->identical_to(a));
  EXPECT_TRUE(imported.find("b").constant()->identical_to(b));
  EXPECT_EQ(folder.entry_count(), 2);
}

TEST_F(OnnxExport, OnePieceCannotPass2GiB) {
  const HostTensorND huge = HostTensorND::deferred(
      TensorLayout({1 << 29}, DType::Float32), {},
      [](const auto& /*sources*/) -> HostTensorND { fail("the elements were read"); });
  const Network network = Network::of({input({1}) + constant(huge, "huge")});
  EXPECT_THAT([&] { bytes_of(network); }, fails_with<UnsupportedError>("2147483647 bytes"));
  // To a path, it goes on to write them as external data.
  EXPECT_THAT([&] { export_onnx(network, folder / "m.onnx"); }, fails_with<Error>("were read"));
  EXPECT_EQ(folder.entry_count(), 0);
}

TEST_F(OnnxExport, WalksALongChain) {
  SymbolVar y = input({});
  for (int i = 0; i < 50000; ++i) y = -y;
  EXPECT_EQ(onnx_nodes(Network::of({y})).size(), 50000);
}

}  // namespace
}  // namespace graft
