#include "graft/viz/graphviz.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include "graft/dnn/error.h"
#include "graft/viz/dot_source.h"
#include "graft/viz/process.h"

namespace graft::viz {
namespace {

using End = ProcessResult::End;

std::string find_dot(const GraphvizOptions& options) {
  if (!options.program.empty()) return options.program;
  const char* chosen = std::getenv("GRAFT_DOT");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  // Volatile, so that the path is in the library once and whole, where packaging overwrites it.
  const char* const volatile built_with = GRAFT_ENVIRONMENT_DOT;
  return access(built_with, X_OK) == 0 ? built_with : "dot";
}

void check_success(const ProcessResult& result, const std::string& program,
                   const GraphvizOptions& options) {
  if (result.end == End::NotStarted) {
    fail<UnsupportedError>(
        "cannot run ", quote(program), " (", std::generic_category().message(result.code),
        "). SVG, PNG and PDF need Graphviz: install it ('apt install graphviz' or 'conda install "
        "graphviz'), or set GRAFT_DOT to the path of its 'dot'. DOT files need nothing");
  }
  GRAFT_CHECK(result.end != End::TimedOut, "Graphviz had not laid out the graph after ",
              options.time_limit.count(), " s. Draw a part of it, or draw it in the terminal");
  const std::string_view messages = result.messages;
  GRAFT_CHECK(result.end == End::Exited && result.code == 0 && !result.output.empty(),
              quote(program), " drew nothing and ended with ",
              result.end == End::Signalled ? "signal " : "status ", result.code,
              messages.empty() ? "" : ": ", printable(messages.substr(0, messages.find('\n'))));
}

}  // namespace

std::string GraphvizPlotter::render() const {
  std::string source = dot_source(graphs(), options_);
  if (options_.format == GraphvizOptions::Format::Dot) return source;

  constexpr std::array flags = {"-Tdot", "-Tsvg", "-Tpng", "-Tpdf"};
  const std::string program = find_dot(options_);
  ProcessResult result = run_process({program, flags.at(static_cast<size_t>(options_.format))},
                                     source, options_.time_limit);
  check_success(result, program, options_);
  std::istringstream messages(result.messages);
  for (std::string line; options_.warn && std::getline(messages, line);) {
    if (!line.empty()) options_.warn(printable(line));
  }
  return std::move(result.output);
}

GraphvizPlotter::GraphvizPlotter(GraphvizOptions options) : options_(std::move(options)) {}

}  // namespace graft::viz
