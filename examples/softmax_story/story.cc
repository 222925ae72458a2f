// Imports a model, rewrites it, fuses three nodes into a custom operator, and shows that the
// numbers stay the same. Then it quantizes the convolution before that operator.
//
//   story examples/softmax_story/model.onnx OUTPUT_FOLDER
#include <iostream>

#include "graft/examples/softmax_story/rules.h"

using namespace graft;

namespace {

Network rewritten(const Network& network, const Rule& rule) {
  Network result = network.clone();
  const auto log = [](std::string_view, const OperatorNode& node, std::string_view reason) {
    std::cerr << cat("declined at ", node, ": ", reason, '\n');
  };
  GRAFT_CHECK(rewrite(result, rule, {.on_declined = log}), quote(rule.name), " changed nothing");
  return result;
}

HostTensorND scores_of(const Network& network, const HostTensorND& image) {
  Model model(network, {.disabled_passes = {"fuse_softmax"}});
  return model.run({{network.inputs[0].name(), image}})[0];
}

// The custom operator has no int8 kernel, so it stays in float.
void quantize_convolution(const Network& network, const HostTensorND& image) {
  const auto sample = [&](size_t run) {
    return NamedTensors{{network.inputs[0].name(), seeded_input(network.inputs[0], run + 1)}};
  };
  const Network quantized = quantize(network, {}, {.size = 16, .inputs = sample}).network;
  std::cout << "\n5. With the convolution in int8\n" << text_form(quantized);

  const HostTensorND scores = scores_of(quantized, image);
  const Comparison comparison = compare(scores_of(network, image), scores, {.absolute = 0.01});
  GRAFT_CHECK(!comparison.mismatch, "int8 is too far from float: ", *comparison.mismatch);
  std::cout << cat("\n6. Its scores, at most ", static_cast<float>(comparison.largest_error),
                   " from those in float\n", scores.to_vector<float>(), '\n');
}

void tell(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const Network imported = read_network(path);
  std::cout << "1. Imported\n" << text_form(imported);

  const Network moved = rewritten(imported, examples::softmax_over_channels());
  std::cout << "\n2. With the softmax over channels\n" << text_form(moved);

  const Network fused = rewritten(moved, examples::fuse_into_custom_operator());
  std::cout << "\n3. Fused into the custom operator\n" << text_form(fused);

  std::cout << "\n4. The scores of the three\n";
  const HostTensorND image = seeded_input(imported.inputs[0]);
  const HostTensorND expected = scores_of(imported, image);
  for (const Network* network : {&imported, &moved, &fused}) {
    const HostTensorND scores = scores_of(*network, image);
    std::cout << cat(scores.to_vector<float>(), '\n');
    const Comparison comparison = compare(expected, scores, {.relative = 1e-5});
    GRAFT_CHECK(!comparison.mismatch, "the scores changed: ", *comparison.mismatch);
  }
  quantize_convolution(fused, image);

  std::filesystem::create_directories(folder);
  draw(imported, folder / "before.svg");
  draw(fused, folder / "after.svg");
  write_network(fused, folder / "fused.graft");
  serialization::save_npy(image, folder / "image.npy");
  std::cout << "\nWrote before.svg, after.svg, fused.graft and image.npy. In that folder, try\n"
               "  graft run fused.graft --input image.npy --plugin PATH/libsoftmax_plugin.so\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: story MODEL OUTPUT_FOLDER\n";
    return 2;
  }
  try {
    tell(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
