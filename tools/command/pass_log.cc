#include "graft/tools/command/pass_log.h"

#include <algorithm>
#include <cctype>
#include <iostream>

#include "graft/graph/pass.h"
#include "graft/graph/suggestion.h"
#include "graft/graph/text_form.h"
#include "graft/serialization/file.h"
#include "graft/tools/command/output_folder.h"
#include "graft/tools/command/report.h"

namespace graft::command {
namespace {

void log_decline(std::string_view rule, const OperatorNode& node, std::string_view reason) {
  std::cerr << cat("declined ", quote(rule), " at ", node, ": ", printable(reason), '\n');
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass* pass : registered_passes()) names.push_back(pass->name);
  return names;
}

void expect_pass(const std::string& name) {
  const std::vector<std::string> names = pass_names();
  GRAFT_CHECK(std::ranges::count(names, name) > 0, "there is no pass named ", quote(name),
              suggestion(name, names));
}

constexpr std::string_view first_stage = "start";

// What follows the number in the name of a stage's file.
std::string dump_suffix(std::string_view stage) {
  std::string suffix = cat('_', stage.substr(0, 100), ".txt");
  std::ranges::replace_if(
      suffix, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '_');
  return suffix;
}

bool names_dump(const std::string& name) {
  const size_t digits = name.find_first_not_of("0123456789");
  if (digits < 2 || digits == std::string::npos) return false;
  const auto is_its = [&](std::string_view stage) {
    return name.substr(digits) == dump_suffix(stage);
  };
  return is_its(first_stage) || std::ranges::any_of(pass_names(), is_its);
}

}  // namespace

void PassLog::declare(CommandLine& line, CompileOptions& options) {
  const auto watch = [this, &options] {
    options.after_pass = [this](std::string_view pass, const Network& network) {
      after_pass(pass, network);
    };
  };
  line.option("--disable-pass", "PASS", "Leave out a pass; 'graft list passes' names them",
              options.disabled_passes);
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
  line.require([this, &options] {
    for (const std::string& name : options.disabled_passes) expect_pass(name);
    for (const std::string& name : printed_) {
      if (name != "all") expect_pass(name);
    }
  });
}

void PassLog::begin(const Network& network, const CompileOptions& options) const {
  for (const Pass* pass : registered_passes()) {
    const bool runs = pass->level <= options.graph_opt_level &&
                      std::ranges::count(options.disabled_passes, pass->name) == 0;
    if (!runs && std::ranges::count(printed_, pass->name) > 0) {
      note(cat("the pass ", quote(pass->name), " does not run with these options"));
    }
  }
  if (folder_.empty()) return;
  if (nr_dumps_ == 0) prepare_folder(folder_, names_dump);
  dump(first_stage, text_form(network));
}

void PassLog::after_pass(std::string_view pass, const Network& network) const {
  if (std::ranges::count(printed_, pass) + std::ranges::count(printed_, "all") > 0) {
    std::cerr << cat("# after ", printable(pass), '\n', text_form(network));
  }
  if (!folder_.empty()) dump(pass, text_form(network));
}

void PassLog::dump(std::string_view stage, const std::string& text) const {
  const std::string name = cat(nr_dumps_ < 10 ? "0" : "", nr_dumps_, dump_suffix(stage));
  ++nr_dumps_;
  const auto file = serialization::OutputFile::make_fs(std::filesystem::path(folder_) / name);
  file->write(text);
  file->commit();
}

}  // namespace graft::command
