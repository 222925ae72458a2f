#include "graft/tools/command/pass_log.h"

#include <algorithm>
#include <cctype>
#include <iostream>

#include "graft/graph/pass.h"
#include "graft/graph/suggestion.h"
#include "graft/graph/text_form.h"
#include "graft/serialization/file.h"
#include "graft/tools/command/report.h"

namespace graft::command {
namespace {

void log_decline(std::string_view rule, const OperatorNode& node, std::string_view reason) {
  std::cerr << cat("declined ", quote(rule), " at ", node, ": ", printable(reason), '\n');
}

}  // namespace

void PassLog::declare(CommandLine& line, CompileOptions& options) {
  const auto watch = [this, &options] {
    options.after_pass = [this](std::string_view pass, const Network& network) {
      after_pass(pass, network);
    };
  };
  line.option("--print-after", "PASS|all", "Print the graph to standard error as a pass leaves it",
              [this, watch](const std::string& value) {
                printed_.push_back(value);
                watch();
              });
  line.option("--dump-passes", "DIR", "Write the graph there as each pass leaves it, for diff",
              [this, watch](const std::string& value) {
                folder_ = value;
                watch();
              });
  line.flag(
      "--log-declined", [&options] { options.on_declined = log_decline; },
      "Say why each fusion or rewrite that matched was declined");
}

void PassLog::begin(const Network& network, const CompileOptions& options) const {
  std::vector<std::string> names = {"all"};
  for (const Pass* pass : registered_passes()) {
    names.push_back(pass->name);
    const bool runs = pass->level <= options.graph_opt_level &&
                      std::ranges::count(options.disabled_passes, pass->name) == 0;
    if (!runs && std::ranges::count(printed_, pass->name) > 0) {
      note(cat("the pass ", quote(pass->name), " does not run with these options"));
    }
  }
  for (const std::string& name : printed_) {
    GRAFT_CHECK(std::ranges::count(names, name) > 0, "there is no pass named ", quote(name),
                suggestion(name, names));
  }
  if (folder_.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) fail<FileError>("cannot create the folder ", quote(folder_), ": ", error.message());
  dump("start", text_form(network));
}

void PassLog::after_pass(std::string_view pass, const Network& network) const {
  if (std::ranges::count(printed_, pass) + std::ranges::count(printed_, "all") > 0) {
    std::cerr << cat("# after ", printable(pass), '\n', text_form(network));
  }
  if (!folder_.empty()) dump(pass, text_form(network));
}

void PassLog::dump(std::string_view stage, const std::string& text) const {
  std::string name = cat(nr_dumps_ < 10 ? "0" : "", nr_dumps_, '_', stage.substr(0, 100), ".txt");
  ++nr_dumps_;
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  const auto file = serialization::OutputFile::make_fs(std::filesystem::path(folder_) / name);
  file->write(text);
  file->commit();
}

}  // namespace graft::command
