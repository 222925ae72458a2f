// The code of docs/embedding.md.
#include <atomic>

#include "graft/graft.h"
#include "graft/test/scratch_folder.h"

namespace graft {
namespace {

using namespace std::chrono_literals;

TEST(Embedding, AScopeLimitsLoadingAndRunning) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder / "model.graft";
  ComputingGraph graph;
  const SymbolVar input = opr::Host2DeviceCopy::make(graph, TensorType{DType::Float32, {1}}, "x");
  write_network(Network::of({input + 1}), path);
  const HostTensorND x = HostTensorND::full({1}, 2);
  std::atomic<bool> client_has_left = false;
  NamedTensors outputs;

  const MemoryLimit memory(64 << 20);
  const LimitScope scope({.memory = memory,
                          .deadline = std::chrono::steady_clock::now() + 30s,
                          .should_stop = [&] { return client_has_left.load(); }});
  Model model = Model::open(path);
  outputs = model.run({{"x", x}});

  EXPECT_EQ(*outputs[0].ptr<float>(), 3);
  EXPECT_GT(memory.used(), 0);
  client_has_left = true;
  EXPECT_THROW(model.run({{"x", x}}), CancelledError);
}

}  // namespace
}  // namespace graft
