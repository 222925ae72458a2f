#include "graft/graft.h"
#include "graft/test/scratch_folder.h"

using namespace graft;

TEST(Docs, SavesAndLoadsAGraph) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder / "model.graft";
  auto graph = ComputingGraph::make();
  auto x = opr::Host2DeviceCopy::make(*graph, std::make_shared<HostTensorND>(), "x");
  auto y = (x * x).rename("y");

  using namespace graft::serialization;
  GraphDumper::make(OutputFile::make_fs(path))->dump({y});

  auto loaded = GraphLoader::make(InputFile::make_fs(path))->load();
  loaded.tensor_map.at("x")->copy_from(HostTensorND::of<float>({3}, {1, 2, 3}));
  HostTensorND host_y;
  loaded.graph_compile({make_callback_copy(loaded.output_var_map.at("y"), host_y)})->execute();
  EXPECT_THAT(host_y.to_vector<float>(), testing::ElementsAre(1, 4, 9));

  Network network = load_graft(path);
  network.metadata["licence"] = "Apache-2.0";
  save_graft(network, path);
  EXPECT_EQ(load_graft(path).metadata.at("licence"), "Apache-2.0");
}
