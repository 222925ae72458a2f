// The options that every subcommand takes, and the network and inputs that they describe.
#pragma once

#include "graft/model/inputs.h"
#include "graft/model/model.h"
#include "graft/tools/command/command_line.h"
#include "graft/tools/command/pass_log.h"

namespace graft::command {

inline constexpr const char* model_help =
    "A .graft, ONNX or Paddle file, or the folder that holds one";

/// A network, cut as the options ask, and the file of each input that has one.
struct OpenedNetwork {
  Network network;
  std::map<std::string, std::string> files;
};

/// What to do about an input that has no file.
enum class Missing : uint8_t { Fail, Invent };

class CommonOptions {
 public:
  void declare(CommandLine& line);

  OpenedNetwork open(const std::string& path) const;
  NamedTensors inputs(const OpenedNetwork& opened, Missing missing) const;

  /// Runs once, with `observer` if given. Warns of each `--algorithm` that no kernel used.
  NamedTensors first_run(Model& model, const NamedTensors& inputs,
                         void (*observer)(const StepReport&) = nullptr) const;

  bool watches_passes() const { return compile_.after_pass || compile_.on_declined; }
  bool chooses_tensors() const {
    return !named_files_.empty() || !unnamed_files_.empty() || !outputs_.empty();
  }
  bool json() const { return json_; }
  const serialization::PictureOptions& picture() const { return picture_; }
  const CompileOptions& compile() const { return compile_; }

 private:
  void declare_tensors(CommandLine& line);
  void declare_pictures(CommandLine& line);
  void declare_compilation(CommandLine& line);

  std::map<std::string, std::string> named_files_;
  std::vector<std::string> unnamed_files_;
  std::vector<std::string> outputs_;
  serialization::ImportOptions reading_;
  serialization::PictureOptions picture_;
  CompileOptions compile_;
  PassLog pass_log_;
  bool json_ = false;
};

}  // namespace graft::command
