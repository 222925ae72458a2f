// Trainers, and their data. graft.Trainer lets one thread at a time in here.
#include "graft/python/bindings.h"
#include "graft/python/keywords.h"
#include "graft/python/named_arrays.h"
#include "graft/python/returned_variable.h"
#include "graft/train/fit.h"

namespace graft::python {
namespace {

using train::Dataset;
using train::Trainer;

Trainer& trainer_of(nb::handle trainer) { return *unwrap<Trainer>(trainer, "Trainer"); }

train::Optimizer take_optimizer(Keywords& keywords) {
  constexpr std::array<std::string_view, 3> rules = {"sgd", "adam", "adamw"};
  train::Optimizer optimizer;
  keywords.take("optimizer", optimizer.rule, rules);
  keywords.take("learning_rate", optimizer.learning_rate);
  keywords.take("weight_decay", optimizer.weight_decay);
  keywords.take("clip_norm", optimizer.clip_norm);
  keywords.take("momentum", optimizer.momentum);
  keywords.take("nesterov", optimizer.nesterov);
  keywords.take("beta1", optimizer.beta1);
  keywords.take("beta2", optimizer.beta2);
  keywords.take("epsilon", optimizer.epsilon);
  return optimizer;
}

nb::object new_trainer(const Network& network, nb::handle loss, nb::handle given) {
  constexpr std::array<std::string_view, 4> losses = {"cross_entropy", "binary_cross_entropy",
                                                      "mse", "l1"};
  Keywords keywords(given);
  train::TrainOptions options{.optimizer = take_optimizer(keywords),
                              .compile = take_compile_options(keywords),
                              .warn = warn};
  keywords.take("loss", options.loss, losses);
  if (!loss.is_none()) {
    options.custom_loss = [build = share(loss)](SymbolVar output, SymbolVar labels) {
      return with_python([&] {
        const nb::object result = call(build.get(), output, labels);
        if (result.is_none()) fail_type("the loss as a graft.Var", result);
        return returned_variable(result, output.graph());
      });
    };
  }
  keywords.take("classes", options.classes);
  keywords.take("trained", options.trained);
  keywords.take("frozen", options.frozen);
  keywords.take("frozen_statistics", options.frozen_statistics);
  keywords.take("micro_batch", options.micro_batch);
  keywords.take("seed", options.seed);
  keywords.finish();
  const Network own = network.clone();
  return make_handle("Trainer",
                     without_gil([&] { return std::make_shared<Trainer>(own, options); }));
}

float take_step(nb::handle trainer, nb::handle inputs, const HostTensorND& labels, double share) {
  Trainer& own = trainer_of(trainer);
  const train::Batch batch{to_named_tensors(inputs, inputs_of(own.network())), labels};
  return without_gil([&] { return own.step(batch, share); });
}

// Without labels, `inputs` is a folder with a subfolder of pictures for each class.
Dataset dataset_of(nb::handle trainer, nb::handle inputs, nb::handle labels,
                   const serialization::PictureOptions& picture) {
  const std::vector<TensorInfo> infos = inputs_of(trainer_of(trainer).network());
  if (!labels.is_none()) return {to_samples(inputs, infos, picture), to_tensor(labels)};
  if (nb::hasattr(inputs, "keys")) fail_type("labels for the samples", labels);
  GRAFT_CHECK(infos.size() == 1, "a folder of pictures feeds one input, but the model has ",
              infos.size());
  Dataset data =
      Dataset::of_folder(from_python<std::filesystem::path>(inputs), infos[0], picture,
                         from_python<std::vector<std::string>>(trainer.attr("class_names")));
  trainer.attr("class_names") = data.class_names();
  return data;
}

nb::object score_of(const train::Score& score) {
  return call(package_attribute("Score"), score.loss, score.accuracy);
}

nb::object progress_of(const train::Progress& progress) {
  return call(package_attribute("Progress"), progress.epoch, progress.step, progress.nr_steps,
              progress.ends_epoch, progress.loss,
              progress.validation ? score_of(*progress.validation) : nb::none(), progress.seconds,
              progress.seconds_left);
}

train::FitOptions take_fit_options(Keywords& keywords) {
  train::FitOptions options;
  keywords.take("epochs", options.epochs);
  keywords.take("batch_size", options.batch_size);
  keywords.take("warmup", options.warmup);
  keywords.take("decay", options.decay);
  keywords.take("shuffle", options.shuffle);
  keywords.take("checkpoint", options.checkpoint);
  keywords.take("checkpoint_seconds", options.checkpoint_seconds);
  keywords.take("resume", options.resume);
  if (const nb::object function = keywords.take("on_progress"); !function.is_none()) {
    options.on_progress = [tell = share(function)](const train::Progress& progress) {
      with_python([&] { call(tell.get(), progress_of(progress)); });
    };
  }
  return options;
}

nb::object fit_trainer(nb::handle trainer, nb::handle inputs, nb::handle labels, nb::handle given) {
  Trainer& own = trainer_of(trainer);
  Keywords keywords(given);
  train::FitOptions options = take_fit_options(keywords);
  const serialization::PictureOptions picture = take_picture_options(keywords);
  const nb::object validation = keywords.take("validation");
  keywords.finish();
  Dataset data = dataset_of(trainer, inputs, labels, picture);
  if (nb::isinstance<nb::tuple>(validation)) {
    options.validation = dataset_of(trainer, validation[0], validation[1], picture);
  } else if (nb::hasattr(validation, "__float__")) {
    options.validation = data.split_off(from_python<double>(validation));
  } else if (!validation.is_none()) {
    options.validation = dataset_of(trainer, validation, nb::none(), picture);
  }
  return progress_of(without_gil([&] { return train::fit(own, data, options); }));
}

nb::object evaluate_trainer(nb::handle trainer, nb::handle inputs, nb::handle labels,
                            int64_t batch_size, nb::handle given) {
  Trainer& own = trainer_of(trainer);
  Keywords keywords(given);
  const serialization::PictureOptions picture = take_picture_options(keywords);
  keywords.finish();
  const Dataset data = dataset_of(trainer, inputs, labels, picture);
  return score_of(without_gil([&] { return train::evaluate(own, data, batch_size); }));
}

nb::dict copy_weights(nb::handle trainer) {
  NamedTensors copies;
  for (const auto& [name, tensor] : trainer_of(trainer).weights()) copies.add(name, tensor.clone());
  return from_named_tensors(copies, Access::Writable);
}

}  // namespace

void bind_training(Module& module) {
  using Path = std::filesystem::path;
  module.def("new_trainer", new_trainer);
  module.def("step", take_step);
  module.def("fit", fit_trainer);
  module.def("evaluate", evaluate_trainer);
  module.def("nr_steps", [](nb::handle trainer) { return trainer_of(trainer).nr_steps(); });
  module.def("weights", copy_weights);
  module.def("trainer_network",
             [](nb::handle trainer) { return trainer_of(trainer).network().clone(); });
  module.def("trained", [](nb::handle trainer) { return trainer_of(trainer).trained(); });
  module.def("save_checkpoint", [](nb::handle trainer, const Path& path) {
    const Trainer& own = trainer_of(trainer);
    without_gil([&] { own.save_checkpoint(path); });
  });
  module.def("load_checkpoint", [](nb::handle trainer, const Path& path) {
    Trainer& own = trainer_of(trainer);
    without_gil([&] { own.load_checkpoint(path); });
  });
}

}  // namespace graft::python
