// Runs graft, as worker.py tells it to.
//
//   worker MODEL THREADS
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <iostream>
#include <optional>
#include <thread>

#include "graft/graft.h"

namespace {

namespace fs = std::filesystem;
using graft::cat;

template <class Work>
void print_milliseconds(const Work& work, int nr_runs = 1) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const auto duration = std::chrono::steady_clock::now() - start;
  std::cout << std::chrono::duration<double, std::milli>(duration).count() / nr_runs << ' ';
}

class Commands {
 public:
  Commands(fs::path path, int threads) : path_(std::move(path)), threads_(threads) {}

  void obey(std::string_view command, const std::string& argument) {
    if (command == "load") return load(argument);
    if (command == "open") return print_milliseconds([&] { open(); });
    GRAFT_CHECK(model_, "expected a model to be open for ", command);
    if (command == "time") return time(std::stoi(argument));
    if (command == "stream") return print_milliseconds([&] { stream(std::stoi(argument)); });
    if (command == "fork") return time_in_child(std::stoi(argument));
    if (command == "share") return share(std::stoi(argument));
    GRAFT_CHECK(command == "save", "unknown command ", command);
    save(argument);
  }

 private:
  void load(const fs::path& folder) {
    tensors_.clear();
    const auto next = [&] { return folder / cat("input_", tensors_.size(), ".npy"); };
    while (fs::exists(next())) tensors_.push_back(graft::load_tensor(next()));
    if (model_) name_inputs();
  }

  void name_inputs() {
    inputs_ = {};
    for (const auto& input : model_->inputs()) inputs_.add(input.name, tensors_.at(inputs_.size()));
  }

  void open() {
    model_ = graft::Model::open(path_, {.compile = {.threads = threads_}});
    name_inputs();
    model_->run(inputs_);
  }

  void time(int runs) {
    for (int i = 0; i < runs; ++i) print_milliseconds([&] { model_->run(inputs_); });
  }

  void time_in_child(int runs) {
    const pid_t child = fork();
    if (child == 0) {
      time(runs);
      std::cout.flush();
      _exit(0);
    }
    int status = -1;
    GRAFT_CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0,
                "the child failed");
  }

  void share(int runs) {
    std::vector<graft::Model> clones;
    while (clones.size() < 8) clones.emplace_back(model_->clone()).run(inputs_);
    std::atomic<int> left = runs;
    const auto serve = [&](graft::Model* model) {
      while (left-- > 0) model->run(inputs_);
    };
    print_milliseconds(
        [&] {
          std::vector<std::jthread> callers;
          for (graft::Model& clone : clones) callers.emplace_back(serve, &clone);
        },
        runs);
  }

  void stream(int steps) {
    model_->set_inputs(inputs_);
    for (size_t i = 0; i < inputs_.size(); ++i) model_->context().feed_back(i, i);
    for (int i = 0; i < steps; ++i) model_->context().run();
  }

  void save(const fs::path& folder) {
    for (size_t i = 0; i < model_->outputs().size(); ++i) {
      const fs::path file = folder / cat("output_", i, ".npy");
      graft::serialization::save_npy(model_->context().output(i), file);
    }
  }

  fs::path path_;
  int threads_;
  std::optional<graft::Model> model_;
  std::vector<graft::HostTensorND> tensors_;
  graft::NamedTensors inputs_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: worker MODEL THREADS\n";
    return 2;
  }
  try {
    Commands commands(argv[1], std::stoi(argv[2]));
    for (std::string line; std::getline(std::cin, line);) {
      const size_t space = line.find(' ');
      commands.obey(line.substr(0, space), line.substr(space + 1));
      std::cout << '\n' << std::flush;
    }
  } catch (const std::exception& error) {
    std::cerr << "worker: " << error.what() << '\n';
    return 1;
  }
}
