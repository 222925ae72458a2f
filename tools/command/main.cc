// The `graft` command. docs/command.md is its manual.

#include <algorithm>
#include <array>
#include <iostream>

#include "graft/extension/plugin.h"
#include "graft/graph/resource_limits.h"
#include "graft/graph/suggestion.h"
#include "graft/tools/command/command_line.h"
#include "graft/version.h"

namespace graft::command {
namespace {

struct Entry {
  std::string_view name;
  std::string_view description;
  std::unique_ptr<Subcommand> (*make)();
};

constexpr std::array subcommands = {
    Entry{"run", "Run a model, and print or write its outputs", make_run},
    Entry{"bench", "Time a model, as a whole or by operator", make_bench},
    Entry{"check", "Compare with stored outputs, or optimized with level 0", make_check},
    Entry{"inspect", "Show inputs, outputs, operators, weights, FLOPs and memory", make_inspect},
    Entry{"convert", "Write a model as .graft or ONNX", make_convert},
    Entry{"train", "Train or fine-tune a model on arrays or pictures", make_train},
    Entry{"quantize", "Write an int8 model, and report on its layers", make_quantize},
    Entry{"viz", "Draw a model in the terminal, with Graphviz or for Netron", make_viz},
    Entry{"grad", "Print or write the gradients of a model's first output", make_grad},
    Entry{"list", "List the passes, the operators or the ONNX operators", make_list},
};

void print_usage(std::ostream& stream) {
  stream << "usage: graft COMMAND MODEL [OPTIONS]\n\n";
  for (const Entry& entry : subcommands) {
    stream << "  " << entry.name << std::string(10 - entry.name.size(), ' ') << entry.description
           << '\n';
  }
  stream << "\n'graft COMMAND --help' lists a command's options, and 'graft --version' prints the "
            "version.\n";
}

const Entry& find_subcommand(const std::string& name) {
  const auto* const found = std::ranges::find(subcommands, name, &Entry::name);
  if (found != subcommands.end()) return *found;
  std::vector<std::string> names(subcommands.size());
  std::ranges::transform(subcommands, names.begin(), &Entry::name);
  if (name.starts_with('-')) {
    fail<UsageError>("expected a command before ", quote(name),
                     suggestion(name, std::array<std::string, 2>{"--help", "--version"}));
  }
  fail<UsageError>("unknown command ", quote(name), suggestion(name, names));
}

// What holds for the whole process, whatever the subcommand.
class ProcessOptions {
 public:
  void declare(CommandLine& line) {
    line.section("PROCESS");
    line.option("--plugin", "LIBRARY",
                "Load operators, ONNX converters and passes from a shared library", plugins_);
    line.option(
        "--memory-limit", "MIB", "Fail rather than take more for graphs, plans and tensors",
        [this](const std::string& text) { limits_.memory = MemoryLimit(parse_mebibytes(text)); });
    line.option("--timeout", "S", "Fail once the command has taken so many seconds",
                [this](const std::string& text) {
                  using Clock = std::chrono::steady_clock;
                  const std::chrono::duration<double> seconds(parse_amount(text, 1e9));
                  GRAFT_CHECK(seconds.count() > 0, "expected a time above 0, got ", quote(text));
                  limits_.deadline = Clock::now() + std::chrono::ceil<Clock::duration>(seconds);
                });
  }

  int run(Subcommand& subcommand, const CommandLine& line) const {
    for (const std::string& path : plugins_) load_plugin(path);
    line.check_requirements();
    const LimitScope scope(limits_);
    return subcommand.run();
  }

 private:
  std::vector<std::string> plugins_;
  ResourceLimits limits_;
};

int dispatch(std::vector<std::string> words) {
  if (words.empty()) {
    print_usage(std::cerr);
    return 2;
  }
  if (words[0] == "--version") {
    std::cout << "graft " << version << '\n';
    return 0;
  }
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    if (words.size() == 1) {
      print_usage(std::cout);
      return 0;
    }
    words = {words[1], "--help"};
  }
  const Entry& entry = find_subcommand(words[0]);
  const std::unique_ptr<Subcommand> subcommand = entry.make();
  CommandLine line(cat("graft ", entry.name), std::string(entry.description));
  subcommand->declare(line);
  ProcessOptions process;
  process.declare(line);
  return line.parse(std::span(words).subspan(1)) ? process.run(*subcommand, line) : 0;
}

int report_failure(std::string_view message, int status) {
  std::cerr << "graft: " << message << '\n';
  return status;
}

}  // namespace
}  // namespace graft::command

int main(int argc, char** argv) {
  using graft::command::report_failure;
  try {
    const int status = graft::command::dispatch({argv + std::min(argc, 1), argv + argc});
    return std::cout.flush() ? status : report_failure("cannot write to standard output", 1);
  } catch (const graft::command::UsageError& error) {
    return report_failure(error.what(), 2);
  } catch (const graft::Error& error) {
    return report_failure(error.what(), 1);
  } catch (const std::bad_alloc&) {
    return report_failure("out of memory", 1);
  } catch (const std::exception& error) {
    return report_failure(graft::printable(error.what()), 1);
  }
}
