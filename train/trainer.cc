#include "graft/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <numeric>

#include "graft/graph/entry_point.h"
#include "graft/graph/tensor_generator.h"
#include "graft/model/place_of.h"
#include "graft/train/batch_size.h"
#include "graft/train/checkpoint.h"
#include "graft/train/gradient_sums.h"
#include "graft/train/step_builder.h"

namespace graft::train {
namespace {

enum class Purpose : uint8_t { Whole, Accumulation, Update, Evaluation };

// Enough for full and short batches of each purpose.
constexpr size_t most_compiled = 6;

struct Compiled {
  Purpose purpose;
  BatchLayout layout;
  LabelRange range;
  Model model;
};

HostTensorND number(double value) { return HostTensorND::full({}, value); }
double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }
int64_t size_of_batch(const Batch& batch) { return batch.labels.shape(0); }

BatchLayout layout_of(const Batch& batch) {
  BatchLayout layout{{}, batch.labels.layout()};
  for (const NamedTensor& input : batch.inputs) layout.inputs.push_back(input.tensor.shape());
  return layout;
}

Batch piece_of(const Batch& batch, int64_t first, int64_t most) {
  const int64_t count = std::min(most, size_of_batch(batch) - first);
  Batch piece{{}, samples_of(batch.labels, first, count)};
  for (const auto& [name, tensor] : batch.inputs) {
    piece.inputs.add(name, samples_of(tensor, first, count));
  }
  return piece;
}

void check_input(const TensorInfo& input, const HostTensorND& tensor, int64_t nr_labels) {
  Shape wanted = input.type.shape;
  if (wanted.has_rank() && wanted.rank() > 0) wanted[0] = Dim::named("samples");
  GRAFT_CHECK(tensor.shape().ndim > 0 && !differ(wanted, tensor.shape()) &&
                  tensor.dtype() == input.type.dtype,
              "expected ", TensorType{input.type.dtype, wanted}, " for the input ",
              quote(input.name), ", got ", tensor.layout());
  GRAFT_CHECK(tensor.shape(0) == nr_labels, "expected a label for each of the ", tensor.shape(0),
              " samples of ", quote(input.name), ", got ", nr_labels);
}

}  // namespace

struct Trainer::State {
  State(const Network& network, TrainOptions given)
      : options(std::move(given)),
        model(network, options),
        inputs(inputs_of(model.network)),
        optimizer_state(make_optimizer_state(options.optimizer, model.weights)) {
    GRAFT_CHECK(options.micro_batch >= 0, "expected a micro-batch of at least 0 samples, got ",
                options.micro_batch);
  }

  Batch checked(const Batch& batch) const;
  int64_t piece_size(const Batch& batch);
  StepBuilder builder() const;
  CompileOptions compile_options(Purpose purpose) const;
  Compiled& compiled_for(Purpose purpose, const Batch& batch);
  NamedTensors inputs_for(const Batch& batch, int64_t first_sample) const;
  void add_controls(NamedTensors& tensors, double rate_share) const;
  float step_in_pieces(const Batch& batch, double rate_share);
  Checkpoint checkpoint(const Settings& settings) const;

  TrainOptions options;
  Trainable model;
  std::vector<TensorInfo> inputs;
  std::vector<std::vector<Parameter>> optimizer_state;
  int64_t nr_steps = 0;
  // These three are made when they are first needed.
  std::optional<bool> is_batch_size_free;
  std::unique_ptr<GradientSums> sums;
  std::unique_ptr<Model> update;
  // The latest first. Only that one keeps its arena.
  std::list<Compiled> compiled;
};

// The same batch, with its inputs in the model's order.
Batch Trainer::State::checked(const Batch& batch) const {
  GRAFT_CHECK(batch.labels.shape().ndim > 0, "expected a label for each sample, got ",
              batch.labels.layout());
  for (const NamedTensor& given : batch.inputs) place_of(given.name, inputs, "input");
  Batch ordered{{}, batch.labels};
  for (const TensorInfo& input : inputs) {
    GRAFT_CHECK(batch.inputs.contains(input.name), "expected ", input.type, " for the input ",
                quote(input.name), ", got nothing");
    check_input(input, batch.inputs[input.name], size_of_batch(batch));
    ordered.inputs.add(input.name, batch.inputs[input.name]);
  }
  return ordered;
}

// How many samples go through the model at once.
int64_t Trainer::State::piece_size(const Batch& batch) {
  const int64_t size = size_of_batch(batch);
  GRAFT_CHECK(size > 0, "expected a batch with samples, got an empty one");
  const int64_t wanted = options.micro_batch > 0 ? std::min(options.micro_batch, size) : size;
  const int64_t fixed = fixed_batch_size(model.network);
  if (fixed == 0 || (wanted == fixed && size % fixed == 0 && fixed > 1)) return wanted;
  if (!is_batch_size_free) {
    is_batch_size_free =
        takes_any_batch_size(model.network, layout_of(batch).inputs, options.compile);
    if (!*is_batch_size_free && options.warn && size > fixed) {
      options.warn(cat("the model only works on batches of ", fixed,
                       ", so larger ones go through in pieces",
                       fixed == 1 && !model.statistics.empty() ? ", with frozen statistics" : ""));
    }
  }
  if (*is_batch_size_free) return wanted;
  GRAFT_CHECK(size % fixed == 0, "the model only works on batches of ", fixed,
              ": expected a multiple of that, got ", size, " samples");
  return fixed;
}

StepBuilder Trainer::State::builder() const {
  StepBuilder result{options, model, optimizer_state, model.statistics};
  if (is_batch_size_free == false && fixed_batch_size(model.network) == 1) result.statistics = {};
  if (sums != nullptr) result.sums = sums->parameters();
  return result;
}

CompileOptions Trainer::State::compile_options(Purpose purpose) const {
  CompileOptions result = options.compile;
  // It would freeze the weights wherever another network updates them.
  result.freeze_parameters = false;
  if (purpose == Purpose::Update || purpose == Purpose::Evaluation) result.activation_budget = 0;
  return result;
}

Compiled& Trainer::State::compiled_for(Purpose purpose, const Batch& batch) {
  const BatchLayout layout = layout_of(batch);
  const auto found = std::ranges::find_if(compiled, [&](const Compiled& entry) {
    return entry.purpose == purpose && entry.layout == layout;
  });
  if (!compiled.empty() && found != compiled.begin()) compiled.front().model.context().trim();
  if (found != compiled.end()) {
    compiled.splice(compiled.begin(), compiled, found);
  } else {
    const Step step = purpose == Purpose::Whole          ? builder().whole(layout)
                      : purpose == Purpose::Accumulation ? builder().accumulation(layout)
                                                         : builder().evaluation(layout);
    compiled.push_front(
        {purpose, layout, step.range, Model(step.network, compile_options(purpose))});
    if (compiled.size() > most_compiled) compiled.pop_back();
  }
  return compiled.front();
}

// Random numbers follow from the seed, the step and a sample's place in the whole batch.
NamedTensors Trainer::State::inputs_for(const Batch& batch, int64_t first_sample) const {
  NamedTensors tensors = batch.inputs;
  tensors.add(input::labels, batch.labels);
  const auto key = static_cast<int64_t>(Random(Random(options.seed).bits() + nr_steps).bits());
  tensors.add(input::key, HostTensorND::of<int64_t>({2}, {key, first_sample}));
  return tensors;
}

void Trainer::State::add_controls(NamedTensors& tensors, double rate_share) const {
  tensors.add(input::learning_rate, number(options.optimizer.learning_rate * rate_share));
  tensors.add(input::step, HostTensorND::of<int64_t>({}, {nr_steps + 1}));
}

float Trainer::State::step_in_pieces(const Batch& batch, double rate_share) {
  const int64_t size = size_of_batch(batch);
  int64_t before = 0;
  int64_t total = size;
  if (Group* group = options.group.get()) {
    std::vector<float> sizes(group->size());
    sizes.at(group->rank()) = static_cast<float>(size);
    group->sum(sizes);
    before = std::llround(std::accumulate(sizes.begin(), sizes.begin() + group->rank(), 0.));
    total = std::llround(std::accumulate(sizes.begin(), sizes.end(), 0.));
    GRAFT_CHECK(total > 0, "expected a batch with samples, got only empty shards");
  }
  if (sums == nullptr) sums = std::make_unique<GradientSums>(model);
  sums->clear();
  double loss = 0;
  const int64_t most = size > 0 ? piece_size(batch) : 1;
  for (int64_t first = 0; first < size; first += most) {
    const Batch piece = piece_of(batch, first, most);
    Compiled& function = compiled_for(Purpose::Accumulation, piece);
    if (first == 0) function.range.check(batch.labels);
    const double share = ratio(size_of_batch(piece), total);
    NamedTensors tensors = inputs_for(piece, before + first);
    tensors.add(input::share, number(share));
    loss += share * *function.model.run(tensors)[0].ptr<float>();
  }
  if (options.group != nullptr) {
    loss = sums->reduce(*options.group, static_cast<float>(loss),
                        static_cast<float>(ratio(size, total)));
  }
  if (update == nullptr) {
    update = std::make_unique<Model>(builder().update().network, compile_options(Purpose::Update));
  }
  NamedTensors tensors = {{input::loss, number(loss)}};
  add_controls(tensors, rate_share);
  return *update->run(tensors)[0].ptr<float>();
}

Checkpoint Trainer::State::checkpoint(const Settings& settings) const {
  Checkpoint result{model.weights, settings};
  std::ranges::copy(model.statistics, std::back_inserter(result.tensors));
  for (const auto& state : optimizer_state) {
    std::ranges::copy(state, std::back_inserter(result.tensors));
  }
  constexpr std::array rules = {"sgd", "adam", "adamw"};
  result.settings["optimizer"] = rules.at(static_cast<size_t>(options.optimizer.rule));
  constexpr std::array losses = {"cross-entropy", "binary-cross-entropy", "mse", "l1"};
  result.settings["loss"] =
      options.custom_loss ? "custom" : losses.at(static_cast<size_t>(options.loss));
  return result;
}

Trainer::Trainer(const Network& network, TrainOptions options)
    : state_(entry_point([&] { return std::make_unique<State>(network, std::move(options)); })) {}
Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

float Trainer::step(const Batch& batch, double rate_share) {
  return entry_point([&] {
    GRAFT_CHECK(rate_share >= 0 && std::isfinite(rate_share),
                "expected a share of the learning rate that is finite and at least 0, got ",
                rate_share);
    const Batch ordered = state_->checked(batch);
    float loss = 0;
    if (state_->options.group == nullptr && state_->piece_size(ordered) == size_of_batch(ordered)) {
      Compiled& function = state_->compiled_for(Purpose::Whole, ordered);
      function.range.check(ordered.labels);
      NamedTensors tensors = state_->inputs_for(ordered, 0);
      state_->add_controls(tensors, rate_share);
      loss = *function.model.run(tensors)[0].ptr<float>();
    } else {
      loss = state_->step_in_pieces(ordered, rate_share);
    }
    if (std::isfinite(loss)) ++state_->nr_steps;
    return loss;
  });
}

Score Trainer::evaluate(const Batch& batch) {
  return entry_point([&] {
    const Batch ordered = state_->checked(batch);
    const int64_t most = state_->piece_size(ordered);
    Score score;
    for (int64_t first = 0; first < size_of_batch(ordered); first += most) {
      Batch piece = piece_of(ordered, first, most);
      Compiled& function = state_->compiled_for(Purpose::Evaluation, piece);
      if (first == 0) function.range.check(ordered.labels);
      piece.inputs.add(input::labels, piece.labels);
      const NamedTensors results = function.model.run(piece.inputs);
      const double share = ratio(size_of_batch(piece), size_of_batch(ordered));
      score.loss += share * *results[0].ptr<float>();
      if (results.size() > 1) {
        score.accuracy = score.accuracy.value_or(0) + share * *results[1].ptr<float>();
      }
    }
    return score;
  });
}

void Trainer::check(const Batch& example, const HostTensorND& labels) {
  entry_point([&] {
    const Batch ordered = state_->checked(example);
    const Batch piece = piece_of(ordered, 0, state_->piece_size(ordered));
    GRAFT_CHECK(labels.shape().ndim > 0, "expected a label for each sample, got ", labels.layout());
    state_->builder().evaluation(layout_of(piece)).range.check(labels);
  });
}

int64_t Trainer::nr_steps() const { return state_->nr_steps; }
const TrainOptions& Trainer::options() const { return state_->options; }
const Network& Trainer::network() const { return state_->model.network; }

NamedTensors Trainer::weights() const {
  NamedTensors tensors;
  for (const auto& [name, weight] : state_->model.weights) tensors.add(name, weight->value());
  return tensors;
}

Network Trainer::trained() const {
  return entry_point([&] {
    check_finite(state_->model.weights);
    check_finite(state_->model.statistics);
    return with_constant_weights(network());
  });
}

void Trainer::save_checkpoint(const std::filesystem::path& path, const Settings& settings) const {
  entry_point(
      [&] { state_->checkpoint(settings).save(path, {state_->nr_steps, state_->options.seed}); });
}

void Trainer::load_checkpoint(const std::filesystem::path& path, const Settings& settings) {
  entry_point([&] {
    const Position position = state_->checkpoint(settings).load(path);
    state_->nr_steps = position.nr_steps;
    state_->options.seed = position.seed;
  });
}

std::pair<Model&, NamedTensors> Trainer::compiled_step(const Batch& batch) {
  return entry_point([&]() -> std::pair<Model&, NamedTensors> {
    const Batch ordered = state_->checked(batch);
    const int64_t most = state_->piece_size(ordered);
    GRAFT_CHECK(most == size_of_batch(ordered), "expected a batch that goes through at once, of ",
                most, " samples, got ", size_of_batch(ordered));
    Compiled& function = state_->compiled_for(Purpose::Whole, ordered);
    function.range.check(ordered.labels);
    NamedTensors tensors = state_->inputs_for(ordered, 0);
    state_->add_controls(tensors, 1);
    return {function.model, tensors};
  });
}

}  // namespace graft::train
