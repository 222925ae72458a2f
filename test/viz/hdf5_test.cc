#include "graft/viz/hdf5.h"

#include <hdf5.h>

#include <nlohmann/json.hpp>

#include "graft/test/scratch_folder.h"
#include "graft/test/viz/sample_networks.h"

namespace graft::viz {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;

// A picture, read back with the HDF5 library.
class Picture {
 public:
  explicit Picture(std::string bytes) : bytes_(std::move(bytes)) {
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    file_ = H5Fopen(folder_.write("picture.h5", bytes_).c_str(), H5F_ACC_RDONLY, access);
    H5Pclose(access);
  }
  explicit Picture(const Network& network) : Picture(rendered(network, *make_hdf5_plotter())) {}
  ~Picture() { H5Fclose(file_); }

  const std::string& bytes() const { return bytes_; }
  Json config() const { return Json::parse(strings("/", "model_config").at(0))["config"]; }

  std::vector<std::string> strings(const std::string& group, const std::string& name) const {
    const hid_t attribute =
        H5Aopen_by_name(file_, group.c_str(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT);
    GRAFT_CHECK(attribute >= 0, "no attribute ", name);
    const hid_t space = H5Aget_space(attribute);
    const hid_t type = H5Aget_type(attribute);
    std::vector<char*> pointers(H5Sget_simple_extent_npoints(space));
    if (pointers.empty()) return {};
    H5Aread(attribute, type, pointers.data());
    std::vector<std::string> result(pointers.begin(), pointers.end());
    H5Treclaim(type, space, H5P_DEFAULT, pointers.data());
    return result;
  }

  std::vector<double> numbers(const std::string& path) const {
    const hid_t dataset = H5Dopen2(file_, path.c_str(), H5P_DEFAULT);
    GRAFT_CHECK(dataset >= 0, "no dataset ", path);
    std::vector<double> values(H5Sget_simple_extent_npoints(H5Dget_space(dataset)));
    H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
    return values;
  }

 private:
  ScratchFolder folder_;
  std::string bytes_;
  hid_t file_;
};

Picture picture_of(const std::vector<VizNode>& nodes) {
  const std::unique_ptr<Plotter> plotter = make_hdf5_plotter();
  VizGraph& graph = plotter->create_graph("g");
  for (const VizNode& node : nodes) graph.node(node);
  return Picture(plotter->render());
}

TEST(Hdf5Plotter, WritesAKerasModelWithOneListOfInputsForEachLayer) {
  const Json config = Picture(residual_block()).config();
  EXPECT_EQ(config["input_layers"], Json::parse(R"([["x", 0, 0]])"));
  EXPECT_EQ(config["output_layers"], Json::parse(R"([["y", 0, 0]])"));
  const Json& layers = config["layers"];
  ASSERT_EQ(layers.size(), 4);
  EXPECT_EQ(layers[0]["class_name"], "InputLayer");
  EXPECT_EQ(layers[0]["inbound_nodes"], Json::array());
  EXPECT_EQ(layers[0]["config"]["batch_input_shape"], Json::parse(R"(["batch", 2, 8, 8])"));
  EXPECT_EQ(layers[2]["class_name"], "Add");
  EXPECT_EQ(layers[2]["config"]["m"], 3);
  EXPECT_EQ(layers[2]["inbound_nodes"], Json::parse(R"([[["conv", 0, 0, {}], ["x", 0, 0, {}]]])"));
}

TEST(Hdf5Plotter, StoresWeightsInTheGroupOfTheirLayersName) {
  const Picture picture(residual_block("/block/conv"));
  const std::string group = "model_weights/∕block∕conv";
  EXPECT_EQ(picture.config()["layers"][1]["config"]["name"], "∕block∕conv");
  EXPECT_EQ(picture.config()["layers"][1]["config"]["source_name"], "/block/conv");
  EXPECT_THAT(picture.strings("model_weights", "layer_names"), ElementsAre("∕block∕conv"));
  EXPECT_THAT(picture.strings(group, "weight_names"), ElementsAre("filter:w"));
  EXPECT_THAT(picture.numbers(group + "/filter:w"), ElementsAre(1, 2, 3, 4));
}

TEST(Hdf5Plotter, UsesTheOldestFormatAndListsLayersEvenIfNoneHasWeights) {
  const Picture picture(nested(1));
  EXPECT_EQ(picture.bytes().substr(0, 9), std::string("\x89HDF\r\n\x1a\n\0", 9));
  EXPECT_THAT(picture.strings("model_weights", "layer_names"), ElementsAre());
  EXPECT_EQ(picture.config()["layers"][5]["name"], "first.body: Add");
  EXPECT_EQ(picture.bytes(), Picture(nested(1)).bytes());
}

TEST(Hdf5Plotter, StoresEveryElementTypeAndEmptyAndRankZeroTensors) {
  VizNode node{.name = "n"};
  for (size_t i = 0; i < enum_names(DType()).size(); ++i) {
    node.weights.push_back({cat(i), "", "", HostTensorND::full({}, 1, static_cast<DType>(i))});
  }
  node.weights.push_back({"empty", "", "", HostTensorND()});
  const Picture picture = picture_of({node});
  for (size_t i = 0; i < enum_names(DType()).size(); ++i) {
    EXPECT_THAT(picture.numbers(cat("model_weights/n/", i, ':')), ElementsAre(1)) << i;
  }
  EXPECT_THAT(picture.numbers("model_weights/n/empty:"), ElementsAre());
}

TEST(Hdf5Plotter, SplitsALongListOfLayersAndStoresASharedWeightOnce) {
  const HostTensorND megabyte = HostTensorND::zeros({1 << 18});
  std::vector<VizNode> nodes(4100, {.name = "n", .weights = {{"w", "", "", megabyte}}});
  for (size_t i = 0; i < nodes.size(); ++i) nodes[i].identity = cat(i);
  const Picture picture = picture_of(nodes);
  EXPECT_EQ(picture.strings("model_weights", "layer_names0").size() +
                picture.strings("model_weights", "layer_names1").size(),
            nodes.size());
  EXPECT_EQ(picture.numbers("model_weights/n#4100/w:").size(), megabyte.size());
  EXPECT_LT(picture.bytes().size(), 20 << 20);
}

TEST(Hdf5Plotter, KeepsHostileNamesTextAndUnique) {
  for (const auto& [name, shown] : hostile_names) {
    const Picture picture(all_named(name));
    const Json layers = picture.config()["layers"];
    EXPECT_EQ(layers[0]["name"], shown);
    EXPECT_EQ(layers[2]["name"], shown + "#2");
    EXPECT_EQ(layers[1]["config"]["source_name"], shown);
    EXPECT_THAT(picture.strings("model_weights", "layer_names"), ElementsAre(layers[1]["name"]));
  }
}

TEST(Hdf5Plotter, AvoidsWordsThatNetronOrHdf5Reserve) {
  const Picture picture = picture_of(
      {{"0", "Sequential", "name=a\nactivation=relu\nfree text", ".", {}, {}, {VizWeight()}}});
  const Json layer = picture.config()["layers"][0];
  EXPECT_EQ(layer["class_name"], "Sequential_");
  EXPECT_EQ(layer["config"], Json::parse(R"({"name": "._", "source_name": ".", "name_": "a",
                                             "activation_": "relu", "detail": "free text"})"));
}

}  // namespace
}  // namespace graft::viz
