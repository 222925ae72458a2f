// Runs the data sets of a case one after another in one process, and stores their outputs.
//
//   replay MODEL CASE RESULTS THREADS STREAMS [OUTPUT INPUT]...
//
// Data sets go to STREAMS contexts in turn. Each OUTPUT is fed back to its INPUT, both by place, so
// only a stream's first data set supplies that input.
#include <iostream>
#include <set>

#include "graft/graft.h"

namespace {

namespace fs = std::filesystem;
using graft::cat;

void replay(const std::vector<std::string>& words) {
  graft::Model model = graft::Model::open(words[0], {.compile = {.threads = std::stoi(words[3])}});
  std::set<size_t> carried;
  for (size_t i = 5; i < words.size(); i += 2) {
    model.context().feed_back(std::stoul(words[i]), std::stoul(words[i + 1]));
    carried.insert(std::stoul(words[i + 1]));
  }
  std::vector<graft::Context> streams;
  while (streams.size() < std::stoul(words[4])) streams.push_back(model.context().clone());
  GRAFT_CHECK(!streams.empty(), "expected at least one stream, got none");

  for (size_t run = 0;; ++run) {
    const fs::path data_set = cat("test_data_set_", run);
    if (!fs::exists(words[1] / data_set)) return;
    graft::Context& context = streams[run % streams.size()];
    for (size_t i = 0; i < model.inputs().size(); ++i) {
      if (run >= streams.size() && carried.contains(i)) continue;
      context.set_input(i, graft::load_tensor(words[1] / data_set / cat("input_", i, ".npy")));
    }
    context.run();
    const fs::path results = words[2] / data_set;
    fs::create_directories(results);
    for (size_t i = 0; i < model.outputs().size(); ++i) {
      graft::serialization::save_npy(context.output(i), results / cat("output_", i, ".npy"));
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6 || argc % 2 != 0) {
    std::cerr << "usage: replay MODEL CASE RESULTS THREADS STREAMS [OUTPUT INPUT]...\n";
    return 2;
  }
  try {
    replay({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "replay: " << error.what() << '\n';
    return 1;
  }
}
