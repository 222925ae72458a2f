#include "graft/tools/command/common_options.h"

#include <algorithm>
#include <set>

#include "graft/dnn/convolution.h"
#include "graft/dnn/matrix_mul.h"
#include "graft/dnn/thread_pool.h"
#include "graft/graph/suggestion.h"
#include "graft/graph/warning.h"
#include "graft/model/array_conversion.h"
#include "graft/model/extension_check.h"
#include "graft/model/formats.h"
#include "graft/model/observer.h"
#include "graft/model/place_of.h"
#include "graft/model/scoped_observer.h"
#include "graft/serialization/recognition.h"
#include "graft/tools/command/report.h"

namespace graft::command {

namespace {

// For suggestions: those that ran, and the many of the two operations that have a real choice.
std::vector<std::string> known_algorithms(const std::set<std::string>& used) {
  std::set<std::string> names = used;
  const auto add = [&](std::string_view operation, const auto& algorithms) {
    for (const auto& algorithm : algorithms) {
      names.emplace(algorithm.name);
      names.insert(cat(operation, '/', algorithm.name));
    }
  };
  add(dnn::ConvBias::name, dnn::ConvBias::algorithms());
  add(dnn::MatrixMul::name, dnn::MatrixMul::algorithms());
  return {names.begin(), names.end()};
}

// Among several files, a mean is meant for the pictures, and not for sizes or masks beside them.
serialization::PictureOptions if_pixels(const std::string& path,
                                        const serialization::PictureOptions& picture) {
  if (!normalizes(picture)) return picture;
  const auto file = serialization::InputFile::make_fs(path);
  std::error_code ignored;
  GRAFT_CHECK(std::filesystem::is_regular_file(path, ignored),
              "expected a regular file for each of several inputs with --mean or --std, got ",
              file->name(), ", which can be read only once");
  if (is_picture(*file) || load_tensor(path).dtype() == DType::Uint8) return picture;
  print_warning(cat(file->name(),
                    " is one of several files and holds no pixels, so --mean and "
                    "--std do not apply to it"));
  return {};
}

}  // namespace

void declare_target(CommandLine& line, std::string& path) {
  line.argument("OUT", path, "The file to write, whose name ends in .graft or .onnx");
  line.require([&path] { check_model_extension(path); });
}

void CommonOptions::declare(CommandLine& line, Work work) {
  line.section("OPTIONS");
  line.flag("--json", json_, "Print one JSON object");
  declare_tensors(line);
  if (work.reads_pictures) declare_pictures(line);
  declare_compilation(line, work);
}

void CommonOptions::declare_tensors(CommandLine& line) {
  line.section("INPUTS AND OUTPUTS");
  line.option("--input", "[NAME=]FILE",
              "A .npy, .pb, PNG or JPEG file. Without names, files fill the inputs in order. An "
              "inner tensor's name cuts the graph there",
              [this](const std::string& value) { files_.add(value); });
  line.option("--output", "NAME", "Any named tensor, in place of the model's outputs", outputs_);
  line.option("--shape", "[NAME=]1x3x224x224",
              "Fix an input's shape. Without names, shapes go to the inputs in order",
              [this](const std::string& value) {
                const size_t at = value.rfind('=');
                if (at == std::string::npos) return unnamed_shapes_.push_back(parse_shape(value));
                GRAFT_CHECK(at > 0, "expected NAME=1x3x224x224, got ", quote(value));
                reading_.shapes[value.substr(0, at)] = parse_shape(value.substr(at + 1));
              });
}

void CommonOptions::declare_pictures(CommandLine& line) {
  line.section("PICTURES");
  line.amount("--white", "X", "The value of white (default 1)", picture_.white);
  line.option("--mean", "X[,X,X]", "Subtract this from the channels",
              [this](const std::string& value) { picture_.mean = parse_numbers(value); });
  line.option("--std", "X[,X,X]", "Then divide them by this", [this](const std::string& value) {
    picture_.std = parse_numbers(value);
    GRAFT_CHECK(std::ranges::count(picture_.std, 0) == 0, "expected numbers other than 0, got ",
                quote(value));
  });
  line.flag("--bgr", picture_.bgr, "Put the blue channel first");
}

void CommonOptions::declare_compilation(CommandLine& line, Work work) {
  line.section("COMPILATION");
  line.count("--threads", "How many threads to use (default: all processors)", compile_.threads, 0,
             dnn::max_threads);
  line.count("--opt-level", "0 runs the graph as written, 1 simplifies it, 2 fuses it (default 2)",
             compile_.graph_opt_level, 0, 2);
  if (!work.compiles) return;
  line.option("--algorithm", "NAME", "Prefer an algorithm: onednn, or Convolution/onednn",
              compile_.preferred_algorithms);
  line.flag("--fast-run", compile_.fast_run, "Choose algorithms by timing them");
  line.option("--fast-run-cache", "FILE", "The same, keeping the choices in this file",
              [this](const std::string& value) { compile_.fast_run_cache = value; });
  if (work.differentiates) {
    line.option(
        "--activation-budget", "MIB", "Recompute activations to keep them below this",
        [this](const std::string& value) { compile_.activation_budget = parse_mebibytes(value); });
  }
  pass_log_.declare(line, compile_);
}

// Importers take shapes by name, so a shape without one costs a first look at the model.
Network CommonOptions::read(const std::string& path) const {
  if (unnamed_shapes_.empty()) return read_network(path, reading_);
  serialization::ImportOptions options = reading_;
  options.warn = nullptr;
  auto next = unnamed_shapes_.begin();
  for (const TensorInfo& input : inputs_of(read_network(path, options))) {
    if (next != unnamed_shapes_.end() && options.shapes.emplace(input.name, *next).second) ++next;
  }
  GRAFT_CHECK(next == unnamed_shapes_.end(), "--shape: no input is left for ", *next);
  options.warn = reading_.warn;
  return read_network(path, options);
}

OpenedNetwork CommonOptions::open(const std::string& path) const {
  const Network whole = read(path);
  const std::vector<TensorInfo> own = inputs_of(whole);
  std::vector<std::string> inner;
  for (const auto& [name, file] : files_.named()) {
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
  OpenedNetwork opened{cut(whole, inner, outputs_),
                       files_.filling(inputs_of(cut(whole, inner, {})))};
  if (opened.files.size() == 1) opened.sole_given_input = opened.files.begin()->first;
  pass_log_.begin(opened.network, compile_);
  return opened;
}

NamedTensors CommonOptions::inputs(const OpenedNetwork& opened, Missing missing) const {
  NamedTensors tensors;
  for (const SymbolVar input : opened.network.inputs) {
    const std::string name = input.name();
    if (const auto file = opened.files.find(name); file != opened.files.end()) {
      const bool is_sole = name == opened.sole_given_input;
      tensors.add(name, load_input(file->second, {name, input.type()},
                                   is_sole ? picture_ : if_pixels(file->second, picture_)));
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
  NamedTensors outputs;
  watch_algorithms(model, [&] { outputs = model.run(inputs); }, observer);
  return outputs;
}

void CommonOptions::watch_algorithms(Model& model, const std::function<void()>& runs,
                                     void (*observer)(const StepReport&)) const {
  if (observer == nullptr && compile_.preferred_algorithms.empty()) return runs();
  std::set<std::string> used;
  const ScopedObserver watching(model.context(), [&](const StepReport& step) {
    used.emplace(step.algorithm);
    if (observer != nullptr) observer(step);
  });
  runs();
  for (const std::string& wanted : compile_.preferred_algorithms) {
    if (used.contains(wanted.substr(wanted.find('/') + 1))) continue;
    const std::vector<std::string> known = known_algorithms(used);
    print_warning(cat("no kernel ran with the algorithm ", quote(wanted), "; they ran with ", used,
                      std::ranges::count(known, wanted) > 0 ? "" : suggestion(wanted, known)));
  }
}

}  // namespace graft::command
