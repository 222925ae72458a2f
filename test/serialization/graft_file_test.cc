#include <cstring>

#include "graft/graph/tensor_generator.h"
#include "graft/opr/add_update.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/test/scratch_folder.h"
#include "test/serialization/graft_sample.h"

namespace graft::serialization {
namespace {

using testing::ElementsAre;

SymbolVar input(ComputingGraph& graph, const char* name) {
  return opr::Host2DeviceCopy::make(graph, {DType::Float32, {2}}, name);
}

// Everything about each node but its attributes, in the order of execution.
std::vector<std::string> outline(const Network& network) {
  std::vector<std::string> lines;
  for (const OperatorNode* node : network.nodes()) {
    lines.push_back(cat(node->op().title(), ' ', quote(node->name())));
    for (const SymbolVar var : node->inputs()) lines.back() += cat(" from ", var->names());
    for (const SymbolVar var : node->outputs()) lines.back() += cat(" to ", var->names());
  }
  return lines;
}

void expect_the_sample(const Network& loaded) {
  const Network sample = sample_network();
  EXPECT_EQ(outline(loaded), outline(sample));
  EXPECT_EQ(loaded.metadata, sample.metadata);
  EXPECT_EQ(loaded.inputs.at(0).type().to_string(), "float32[batch, 2]");
  EXPECT_EQ(loaded.outputs.at(0).name, "y");
  EXPECT_EQ(loaded.outputs.at(1).name, "also y");
  EXPECT_TRUE(loaded.find("w").owner().same_type<opr::SharedDeviceTensor>());
  EXPECT_TRUE(identical(loaded.find("second").owner().op().attributes(),
                        sample.find("second").owner().op().attributes()));
  EXPECT_THAT(run_on(loaded, HostTensorND::of<float>({2, 2}, {1, 0, 1, 1})),
              ElementsAre(25, 47, 31, 55));
}

TEST(GraftFile, KeepsNamesAttributesMetadataAndResults) {
  expect_the_sample(from_bytes(to_bytes(sample_network())));
}

TEST(GraftFile, ReadsAStoredFileOfVersion1) {
  expect_the_sample(load_graft("test/serialization/data/version_1.graft"));
}

TEST(GraftFile, SavingWhatWasLoadedGivesTheSameBytes) {
  const std::vector<uint8_t> bytes = to_bytes(sample_network());
  EXPECT_EQ(to_bytes(from_bytes(bytes)), bytes);
}

TEST(GraftFile, KeepsTheOrderOfInputsUnusedOnesAndDiscardedOutputs) {
  const auto graph = ComputingGraph::make();
  const SymbolVar a = input(*graph, "a");
  const SymbolVar unused = input(*graph, "unused");
  const SymbolVar b = input(*graph, "b");
  const SymbolVar w = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({2}));
  const Network loaded = from_bytes(to_bytes(
      {graph, {b, unused, a}, {{"y", a - b}, {"step", opr::AddUpdate::make(w, a), true}}}));
  ASSERT_EQ(loaded.inputs.size(), 3);
  EXPECT_EQ(cat(loaded.inputs[0].name(), loaded.inputs[1].name(), loaded.inputs[2].name()),
            "bunuseda");
  EXPECT_FALSE(loaded.outputs[0].discarded);
  EXPECT_TRUE(loaded.outputs[1].discarded);
}

TEST(GraftFile, AnUnnamedInputOrParameterKeepsTheNameThatItWentBy) {
  const auto graph = ComputingGraph::make();
  input(*graph, "dropped");
  const SymbolVar x = input(*graph, "");
  const SymbolVar w = opr::SharedDeviceTensor::make(*graph, HostTensorND::zeros({2}));
  const Network loaded = from_bytes(to_bytes({graph, {x}, {{"y", x + w}}}));
  EXPECT_EQ(loaded.inputs.at(0).name(), x.name());
  EXPECT_TRUE(loaded.find(w.name()).owner().same_type<opr::SharedDeviceTensor>());
}

TEST(GraftFile, KeepsAnOrderOfNodesThatDiffersFromTheirMaking) {
  ComputingGraph graph;
  const SymbolVar x = input(graph, "x");
  const SymbolVar replaced = opr::exp(x);
  const SymbolVar later = opr::sin(x).rename("later");
  SymbolVar earlier;
  {
    const ComputingGraph::Origin origin(graph, replaced.owner());
    earlier = opr::cos(x).rename("earlier");
  }
  const Network loaded = from_bytes(to_bytes(Network::of({later + earlier})));
  EXPECT_EQ(loaded.nodes().at(1)->output().name(), "earlier");
  EXPECT_EQ(loaded.nodes().at(2)->output().name(), "later");
}

TEST(GraftFile, MapsTensorsOfEveryTypeAndSizeAt64Bytes) {
  ComputingGraph graph;
  Random random(1);
  SymbolVarArray constants;
  for (size_t type = 0; type < enum_names(DType{}).size(); ++type) {
    for (const TensorShape& shape : {TensorShape{}, TensorShape{3, 0}, TensorShape{5, 7}}) {
      HostTensorND value(shape, static_cast<DType>(type));
      random.fill_uniform(value, 0, 100);
      constants.push_back(opr::ImmutableTensor::make(graph, value));
    }
  }
  constants.push_back(opr::ImmutableTensor::make(graph, *HostTensorGenerator<>{}({700, 1000})));
  const ScratchFolder folder;
  save_graft(Network::of(constants), folder / "constants.graft");

  auto file = InputFile::make_fs(folder / "constants.graft");
  const std::span<const std::byte> mapped = file->bytes();
  const Network loaded = load_graft(*file);
  file.reset();
  for (size_t i = 0; i < constants.size(); ++i) {
    const HostTensorND& value = *loaded.outputs[i].var.constant();
    EXPECT_TRUE(value.identical_to(*constants[i].constant())) << value.to_string();
    const ptrdiff_t offset = static_cast<const std::byte*>(value.raw_ptr()) - mapped.data();
    EXPECT_TRUE(offset > 0 && offset <= std::ssize(mapped) && offset % 64 == 0) << offset;
  }
}

TEST(GraftFile, DoesNotDependOnBorrowedOrMisalignedMemory) {
  const std::vector<uint8_t> bytes = to_bytes(sample_network());
  const auto buffer = std::make_shared<std::vector<uint8_t>>(bytes.size() + 1);
  uint8_t* start = buffer->data() + 1;
  std::memcpy(start, bytes.data(), bytes.size());
  const Network borrowed = load_graft(*InputFile::make_mem_proxy(start, bytes.size()));
  const Network shared = load_graft(*InputFile::make_mem_proxy({buffer, start}, bytes.size()));
  std::ranges::fill(*buffer, 0);
  expect_the_sample(borrowed);
  expect_the_sample(shared);
}

TEST(GraftFile, ALoadedParameterCanChangeAndBeSavedOverItsOwnFile) {
  const ScratchFolder folder;
  const auto path = folder / "model.graft";
  save_graft(sample_network(), path);
  const Network loaded = load_graft(path);
  loaded.find("w").owner().op().source()->weight->assign(HostTensorND::zeros({2, 2}));
  expect_the_sample(load_graft(path));

  save_graft(loaded, path);
  const HostTensorND ones = HostTensorND::full({1, 2}, 1);
  EXPECT_THAT(run_on(load_graft(path), ones), ElementsAre(23, 43));
  EXPECT_THAT(run_on(loaded, ones), ElementsAre(23, 43));
}

TEST(GraftFile, StoresSharedMemoryOnceAndKeepsEqualWeightsApart) {
  ComputingGraph graph;
  const HostTensorND value = HostTensorND::zeros({1000});
  const Network network = Network::of({opr::ImmutableTensor::adopt(graph, value, "tied"),
                                       opr::ImmutableTensor::adopt(graph, value, "tied too"),
                                       opr::SharedDeviceTensor::make(graph, value),
                                       opr::SharedDeviceTensor::make(graph, value)});
  std::vector<uint8_t> bytes;
  const SaveSummary summary = save_graft(network, *OutputFile::make_vector_proxy(&bytes));
  EXPECT_EQ(summary.tensor_value_bytes, 3 * 4000);
  EXPECT_EQ(summary.tot_bytes, bytes.size());
  EXPECT_EQ(from_bytes(bytes).nodes().size(), 4);
}

TEST(GraftFile, AParameterInASubgraphStaysTheOneOutsideIt) {
  ComputingGraph graph;
  const SymbolVar w = opr::SharedDeviceTensor::make(graph, HostTensorND::zeros({2}), "w");
  const SymbolVar y = EveryKind::insert({w}, {.body = Subgraph(Network::of({w}))}, {}).output();
  const Network loaded = from_bytes(to_bytes(Network::of({y})));
  const Subgraph& body = loaded.outputs[0].var.owner().cast_final_safe<EveryKind>().param().body;
  EXPECT_EQ(body.network().find("w").owner().op().source()->weight,
            loaded.find("w").owner().op().source()->weight);
}

// Each level uses the one below it twice.
Network nested(int depth) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = input(*graph, "x");
  const EveryKindParam param{.body = depth > 0 ? Subgraph(nested(depth - 1)) : Subgraph()};
  const SymbolVar once = EveryKind::insert({x}, param, {}).output();
  return {graph, {x}, {{"y", EveryKind::insert({once}, param, {}).output()}}};
}

TEST(GraftFile, StoresASubgraphOnceHoweverOftenItIsUsed) {
  const Network network = nested(8);
  std::vector<uint8_t> bytes;
  EXPECT_EQ(save_graft(network, *OutputFile::make_vector_proxy(&bytes)).nr_opr, 9 * 3);
  EXPECT_TRUE(Subgraph(from_bytes(bytes)) == Subgraph(network));
}

TEST(GraftFile, RefusesSubgraphsThatStandForBillionsOfNodes) {
  EXPECT_THAT([] { from_bytes(to_bytes(nested(30))); },
              fails_with<UnsupportedError>("counting each use of a subgraph"));
}

TEST(GraftFile, HoldsAChainOf100000Nodes) {
  ComputingGraph graph;
  SymbolVar y = input(graph, "x");
  for (int i = 0; i < 100'000; ++i) y = -y;
  EXPECT_EQ(from_bytes(to_bytes(Network::of({y}))).graph->nodes().size(), 100'001);
}

class Unregistered final : public OperatorOf<Unregistered> {
 public:
  static constexpr Signature signature{"test.Unregistered", "x", ""};
  std::vector<TensorType> infer(const Inference& inputs) const override { return {inputs.type(0)}; }
};

TEST(GraftFile, LeavesNoFileOfANetworkThatCouldNotBeLoaded) {
  const ScratchFolder folder;
  const auto graph = ComputingGraph::make();
  const SymbolVar x = input(*graph, "x");
  const auto saving = [&](const Network& network) {
    return [&folder, network] { save_graft(network, folder / "model.graft"); };
  };
  const SymbolVar custom = insert_node(std::make_shared<Unregistered>(), {x}, "mine").output();
  EXPECT_THAT(saving(Network::of({custom})),
              fails_with<Error>("test.Unregistered 'mine': its operator is not registered"));
  EXPECT_THAT(saving({graph, {}, {{"y", -x}}}), fails_with<Error>("'x' once among the network's"));
  EXPECT_THAT(saving({graph, {x, x}, {{"y", -x}}}), fails_with<Error>("got it 2 times"));
  EXPECT_THAT(saving({graph, {x, -x}, {{"y", -x}}}), fails_with<Error>("nowhere among"));
  EXPECT_THAT(saving({graph, {x}, {}}), fails_with<Error>("at least one output"));
  EXPECT_EQ(folder.entry_count(), 0);
}

}  // namespace
}  // namespace graft::serialization
