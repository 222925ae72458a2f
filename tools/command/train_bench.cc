#include "graft/tools/command/train_bench.h"

#include "graft/graph/tensor_generator.h"
#include "graft/train/batch_size.h"

namespace graft::command {
namespace {

// Classes lie along the last axis of a sequence's scores, and along the second of all others.
HostTensorND seeded_labels(const Network& network, const CompileOptions& options,
                           const NamedTensors& inputs) {
  std::vector<TensorShape> shapes;
  for (const NamedTensor& input : inputs) shapes.push_back(input.tensor.shape());
  TensorShape shape = train::output_shape(train::with_shapes(network, shapes), options);
  GRAFT_CHECK(shape.ndim >= 2 && shape.total_nr_elems() > 0,
              "expected scores for each sample in the first output, got the shape ", shape);
  const int64_t nr_classes = std::exchange(shape[shape.ndim == 3 ? 2 : 1], 1);
  HostTensorND labels(shape, DType::Int64);
  Random random(0);
  for (int64_t& label : std::span(labels.ptr<int64_t>(), labels.size())) {
    label = random.integer(0, nr_classes - 1);
  }
  return labels;
}

}  // namespace

void TrainBench::declare(CommandLine& line) {
  line.flag("--train", is_asked_for_,
            "Time a step of forward, cross-entropy, backward and SGD with momentum");
  line.option("--labels", "FILE", "For --train: class indices (default: seeded ones)",
              labels_path_);
  line.amount("--learning-rate", "X", "For --train (default 0.01)", learning_rate_);
  line.require([this] {
    GRAFT_CHECK(is_asked_for_ || (!learning_rate_ && labels_path_.empty()),
                "--labels and --learning-rate need --train");
  });
}

Model& TrainBench::compile(const Network& network, const CompileOptions& options,
                           NamedTensors& inputs) {
  train::Trainer& trainer = trainer_.emplace(
      network, train::TrainOptions{.optimizer = {.rule = train::Optimizer::Rule::Sgd,
                                                 .learning_rate = learning_rate_.value_or(0.01)},
                                   .compile = options});
  for (const auto& [name, tensor] : inputs) {
    GRAFT_CHECK(tensor.shape().ndim > 0, "expected samples along the first axis of ", quote(name),
                ", got ", tensor.layout());
  }
  const HostTensorND labels =
      labels_path_.empty() ? seeded_labels(network, options, inputs) : load_tensor(labels_path_);
  const auto [step, all_inputs] = trainer.compiled_step({inputs, labels});
  inputs = all_inputs;
  return step;
}

std::vector<float> TrainBench::first_losses(Model& step) {
  constexpr size_t count = 4;
  std::vector<float> losses;
  for (;; step.context().run()) {
    losses.push_back(*step.context().output(0).ptr<float>());
    if (losses.size() == count) return losses;
  }
}

}  // namespace graft::command
