// Runs a model with one input on a .npy, .pb, PNG or JPEG file: run_file MODEL INPUT

#include <iostream>

#include "graft/graft.h"

int main(int argc, char** argv) try {
  GRAFT_CHECK(argc == 3, "usage: run_file MODEL INPUT");

  graft::Model model = graft::Model::open(argv[1]);
  const graft::TensorInfo& input = model.inputs().at(0);
  const graft::HostTensorND x = graft::load_input(argv[2], input);
  const graft::NamedTensors outputs = model.run({{input.name, x}});
  for (const auto& [name, y] : outputs) std::cout << graft::cat(graft::quote(name), ": ", y, '\n');
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
