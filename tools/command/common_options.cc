#include "graft/tools/command/common_options.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graft/dnn/thread_pool.h"
#include "graft/model/formats.h"
#include "graft/model/observer.h"
#include "graft/model/place_of.h"
#include "graft/model/scoped_observer.h"
#include "graft/tools/command/report.h"
#include "graft/tools/command/values.h"

namespace graft::command {

void CommonOptions::declare(CommandLine& line) {
  declare_tensors(line);
  declare_pictures(line);
  declare_compilation(line);
  line.flag("--json", json_, "Print one JSON object");
}

void CommonOptions::declare_tensors(CommandLine& line) {
  line.option("--input", "[NAME=]FILE",
              "A .npy, .pb, PNG or JPEG file. Without names, files fill the inputs in order. An "
              "inner tensor's name cuts the graph there",
              [this](const std::string& value) {
                const auto [name, file] = split_named_file(value);
                GRAFT_CHECK(!file.empty(), "expected NAME=FILE, got ", quote(value));
                if (name.empty()) return unnamed_files_.push_back(file);
                GRAFT_CHECK(named_files_.emplace(name, file).second, "expected one file for ",
                            quote(name), ", got two");
              });
  line.option("--output", "NAME", "Any named tensor, in place of the model's outputs", outputs_);
  line.option("--shape", "NAME=1x3x224x224", "Fix an input's shape",
              [this](const std::string& value) {
                const size_t at = value.rfind('=');
                GRAFT_CHECK(at != std::string::npos && at > 0, "expected NAME=1x3x224x224, got ",
                            quote(value));
                reading_.shapes[value.substr(0, at)] = parse_shape(value.substr(at + 1));
              });
}

void CommonOptions::declare_pictures(CommandLine& line) {
  line.option("--white", "X", "The value of white in pictures (default 1)",
              [this](const std::string& value) { picture_.white = parse_amount(value); });
  line.option("--mean", "X[,X,X]", "Subtract this from a picture's channels",
              [this](const std::string& value) { picture_.mean = parse_numbers(value); });
  line.option("--std", "X[,X,X]", "Then divide them by this", [this](const std::string& value) {
    picture_.std = parse_numbers(value);
    GRAFT_CHECK(std::ranges::count(picture_.std, 0) == 0, "expected numbers other than 0, got ",
                quote(value));
  });
  line.flag("--bgr", picture_.bgr, "Put a picture's blue channel first");
}

void CommonOptions::declare_compilation(CommandLine& line) {
  line.option("--threads", "N", "How many threads to use (default: all processors)",
              [this](const std::string& value) {
                compile_.threads = static_cast<int>(parse_integer(value, 0, dnn::max_threads));
              });
  line.option("--opt-level", "0|1|2", "0 runs the graph as written, 2 fuses it (default 2)",
              [this](const std::string& value) {
                compile_.graph_opt_level = static_cast<int>(parse_integer(value, 0, 2));
              });
  line.option("--algorithm", "NAME", "Prefer an algorithm: onednn, or Convolution/onednn",
              compile_.preferred_algorithms);
  line.flag("--fast-run", compile_.fast_run, "Choose algorithms by timing them");
  line.option("--fast-run-cache", "FILE", "The same, keeping the choices in this file",
              [this](const std::string& value) {
                GRAFT_CHECK(!value.empty(), "expected a file, got an empty name");
                compile_.fast_run = true;
                compile_.fast_run_cache = value;
              });
  line.option("--disable-pass", "NAME", "Leave out a pass", compile_.disabled_passes);
  line.option("--activation-budget", "MIB",
              "In training, recompute activations to keep them below this",
              [this](const std::string& value) {
                const double mib = std::min(parse_amount(value), 1e12);
                compile_.activation_budget = static_cast<size_t>(std::ceil(mib * (1 << 20)));
              });
  pass_log_.declare(line, compile_);
}

OpenedNetwork CommonOptions::open(const std::string& path) const {
  const Network whole = read_network(path, reading_);
  const std::vector<TensorInfo> own = inputs_of(whole);
  std::vector<std::string> inner;
  for (const auto& [name, file] : named_files_) {
    if (std::ranges::count(own, name, &TensorInfo::name) > 0) continue;
    try {
      // Another name of an input is no inner tensor.
      if (std::ranges::count(whole.inputs, whole.find(name)) > 0) place_of(name, own, "input");
    } catch (const Error& error) {
      std::string names;
      for (const TensorInfo& input : own)
        names += cat(names.empty() ? "" : ", ", quote(input.name));
      fail("--input: ", error.what(), " (the model's inputs: ", names, ')');
    }
    inner.push_back(name);
  }

  // Asking for other outputs does not change which input an unnamed file fills.
  OpenedNetwork opened{cut(whole, inner, outputs_), named_files_};
  auto next = unnamed_files_.begin();
  const std::vector<TensorInfo> fillable = inputs_of(cut(whole, inner, {}));
  for (const TensorInfo& input : fillable) {
    if (next != unnamed_files_.end() && opened.files.emplace(input.name, *next).second) ++next;
  }
  GRAFT_CHECK(next == unnamed_files_.end(), "expected a file for each of the model's ",
              fillable.size(), " inputs, got ", quote(*next), " too");
  pass_log_.begin(opened.network, compile_);
  return opened;
}

NamedTensors CommonOptions::inputs(const OpenedNetwork& opened, Missing missing) const {
  NamedTensors tensors;
  for (const SymbolVar input : opened.network.inputs) {
    const std::string name = input.name();
    if (const auto file = opened.files.find(name); file != opened.files.end()) {
      tensors.add(name, load_input(file->second, {name, input.type()}, picture_));
      continue;
    }
    GRAFT_CHECK(missing == Missing::Invent, "expected ", input.type(), " for the input ",
                quote(name), ", got nothing: give it with --input");
    const HostTensorND tensor = seeded_input(input, tensors.size());
    if (!input.type().shape.is_known()) {
      note(
          cat("taking ", tensor.shape(), " for the input ", quote(name), "; --shape sets another"));
    }
    tensors.add(name, tensor);
  }
  return tensors;
}

NamedTensors CommonOptions::first_run(Model& model, const NamedTensors& inputs,
                                      void (*observer)(const StepReport&)) const {
  std::set<std::string> used;
  const ScopedObserver watching(model.context(), [&](const StepReport& step) {
    used.emplace(step.algorithm);
    if (observer != nullptr) observer(step);
  });
  NamedTensors outputs = model.run(inputs);
  for (const std::string& wanted : compile_.preferred_algorithms) {
    if (used.contains(wanted.substr(wanted.find('/') + 1))) continue;
    serialization::print_warning(
        cat("no kernel ran with the algorithm ", quote(wanted), "; they ran with ", used));
  }
  return outputs;
}

}  // namespace graft::command
