// Teaches a classifier that was trained on ImageNet new classes, on pictures of 64 by 64. Both
// folders have a subfolder of pictures for each class.
//
//   fine_tune MODEL TRAINING_FOLDER VALIDATION_FOLDER OUT

#include <iostream>

#include "graft/graft.h"

int main(int argc, char** argv) try {
  using namespace graft;
  GRAFT_CHECK(argc == 5, "usage: fine_tune MODEL TRAINING_FOLDER VALIDATION_FOLDER OUT");
  check_writable(argv[4]);

  const Network pretrained = read_network(argv[1]);
  const TensorInfo input{pretrained.inputs.at(0).name(), {DType::Float32, {1, 3, 64, 64}}};
  const Network network =
      with_input_types(pretrained, {.shapes = {{input.name, input.type.shape}}, .warn = nullptr});

  const serialization::PictureOptions imagenet{.mean = {0.485, 0.456, 0.406},
                                               .std = {0.229, 0.224, 0.225}};
  const auto data = train::Dataset::of_folder(argv[2], input, imagenet);
  const auto validation = train::Dataset::of_folder(argv[3], input, imagenet, data.class_names());

  train::Trainer trainer(network, {.classes = std::ssize(data.class_names())});
  const auto report = [](const train::Progress& progress) {
    if (!progress.validation) return;
    std::cout << cat("epoch ", progress.epoch, ": loss ", progress.loss, ", accuracy ",
                     progress.validation->accuracy.value_or(0), '\n');
  };
  train::fit(trainer, data, {.epochs = 2, .validation = validation, .on_progress = report});
  write_network(trainer.trained(), argv[4]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
