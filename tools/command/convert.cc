#include "graft/model/formats.h"
#include "graft/tools/command/common_options.h"
#include "graft/tools/command/report.h"

namespace graft::command {
namespace {

class Convert final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    declare_target(line, target_);
    line.flag("--external-data", options_.external_data,
              "Put an ONNX model's weights into OUT.data, as happens anyway above 2 GiB");
    common_.declare(line, {.reads_pictures = false, .compiles = false});
  }

  int run() override {
    write_network(common_.open(path_).network, target_, options_);
    if (common_.json()) print_json({{"path", target_}});
    return 0;
  }

  CommonOptions common_;
  std::string path_;
  std::string target_;
  serialization::ExportOptions options_;
};

}  // namespace

std::unique_ptr<Subcommand> make_convert() { return std::make_unique<Convert>(); }

}  // namespace graft::command
