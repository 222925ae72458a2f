// The `graft` command. docs/command.md is its manual.

#include <algorithm>
#include <array>
#include <iostream>

#include "graft/extension/plugin.h"
#include "graft/graph/suggestion.h"
#include "graft/tools/command/command_line.h"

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
  stream << "\n'graft COMMAND --help' lists a command's options.\n";
}

const Entry& find_subcommand(const std::string& name) {
  const auto* const found = std::ranges::find(subcommands, name, &Entry::name);
  if (found != subcommands.end()) return *found;
  std::vector<std::string> names(subcommands.size());
  std::ranges::transform(subcommands, names.begin(), &Entry::name);
  fail<UsageError>("unknown command ", quote(name), suggestion(name, names));
}

int dispatch(std::vector<std::string> words) {
  if (words.empty()) {
    print_usage(std::cerr);
    return 2;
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
  std::vector<std::string> plugins;
  line.option("--plugin", "LIBRARY",
              "Load operators, ONNX converters and passes from a shared library", plugins);
  if (!line.parse(std::span(words).subspan(1))) return 0;
  for (const std::string& path : plugins) load_plugin(path);
  return subcommand->run();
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
