// Threads that each import, run and export a model. CI runs these under ThreadSanitizer too.
#include <gtest/gtest.h>

#include "graft/model/formats.h"
#include "graft/model/model.h"
#include "graft/serialization/npy.h"
#include "graft/test/scratch_folder.h"
#include "graft/test/server/served_network.h"
#include "test/server/all_threads.h"

namespace graft::server {
namespace {

// Nothing is imported or exported beforehand, so the threads meet at the tables' first use.
TEST(Importing, OnnxFromManyThreadsGivesEachTheSameBits) {
  const ScratchFolder folder;
  std::vector<HostTensorND> results(nr_threads);
  on_all_threads([&](int thread) {
    const auto path = folder / cat(thread, ".onnx");
    write_network(served_network(), path);
    results[thread] = answer(Model::open(path).context(), request(5));
  });
  const HostTensorND alone = answer(Model::open(folder / "0.onnx").context(), request(5));
  for (const HostTensorND& y : results) EXPECT_TRUE(y.identical_to(alone));
}

HostTensorND result_of_paddle_case(int number) {
  const std::filesystem::path folder =
      cat("test/serialization/paddle/cases/convolutions-nchw-", number % 2 ? "json" : "legacy");
  Model model = Model::open(folder);
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    model.context().set_input(i, serialization::load_npy(folder / cat("input_", i, ".npy")));
  }
  model.context().run();
  return model.context().output(0);
}

TEST(Importing, PaddleFromManyThreadsGivesEachTheSameBits) {
  std::vector<HostTensorND> results(nr_threads);
  on_all_threads([&](int thread) { results[thread] = result_of_paddle_case(thread); });
  const std::array alone = {result_of_paddle_case(0), result_of_paddle_case(1)};
  for (int i = 0; i < nr_threads; ++i) EXPECT_TRUE(results[i].identical_to(alone[i % 2]));
}

}  // namespace
}  // namespace graft::server
