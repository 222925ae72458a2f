// The options that every subcommand takes, and the network and inputs that they describe.
#pragma once

#include "graft/model/inputs.h"
#include "graft/model/model.h"
#include "graft/tools/command/command_line.h"
#include "graft/tools/command/input_files.h"
#include "graft/tools/command/pass_log.h"

namespace graft::command {

inline constexpr const char* model_help =
    "A .graft, ONNX or Paddle file, or the folder that holds one";

/// A network, cut as the options ask, and the file of each input that has one.
struct OpenedNetwork {
  Network network;
  FilesByName files;
  /// Empty unless `--input` is given exactly once.
  std::string sole_given_input;
};

/// What to do about an input that has no file.
enum class Missing : uint8_t { Fail, Invent };

/// Declares the argument OUT, a model to write.
void declare_target(CommandLine& line, std::string& path);

class CommonOptions {
 public:
  /// What a subcommand does, which decides the options that it has.
  struct Work {
    bool reads_pictures = true;
    bool compiles = true;
    bool differentiates = false;
  };

  void declare(CommandLine& line, Work work);

  OpenedNetwork open(const std::string& path) const;
  NamedTensors inputs(const OpenedNetwork& opened, Missing missing) const;

  /// Calls `runs`, with `observer` if given. Warns of each `--algorithm` that no kernel used.
  void watch_algorithms(Model& model, const std::function<void()>& runs,
                        void (*observer)(const StepReport&) = nullptr) const;
  /// The same for one run.
  NamedTensors first_run(Model& model, const NamedTensors& inputs,
                         void (*observer)(const StepReport&) = nullptr) const;

  bool watches_passes() const { return compile_.after_pass || compile_.on_declined; }
  bool chooses_tensors() const { return !files_.empty() || !outputs_.empty(); }
  bool json() const { return json_; }
  const serialization::PictureOptions& picture() const { return picture_; }
  const CompileOptions& compile() const { return compile_; }

 private:
  void declare_tensors(CommandLine& line);
  void declare_pictures(CommandLine& line);
  void declare_compilation(CommandLine& line, Work work);
  Network read(const std::string& path) const;

  InputFiles files_;
  std::vector<TensorShape> unnamed_shapes_;
  std::vector<std::string> outputs_;
  serialization::ImportOptions reading_;
  serialization::PictureOptions picture_;
  CompileOptions compile_;
  PassLog pass_log_;
  bool json_ = false;
};

}  // namespace graft::command
