#include "graft/model/drawing.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "graft/graph/entry_point.h"
#include "graft/graph/operator.h"
#include "graft/model/extension_check.h"
#include "graft/model/folder.h"
#include "graft/serialization/file.h"
#include "graft/viz/hdf5.h"
#include "graft/viz/terminal.h"

namespace graft {
namespace {

// Unlike printf, whatever the caller's locale is.
std::string with_decimals(double value, int count) {
  std::array<char, 512> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed, count).ptr};
}

std::string time_text(const Cost& cost) {
  return cat(with_decimals(cost.ms, 3), " ms (", with_decimals(cost.share * 100, 1), "%)");
}

using PlotterMaker = std::function<std::unique_ptr<viz::Plotter>(viz::GraphvizOptions options)>;

PlotterMaker plotter_maker(const std::filesystem::path& path) {
  using Format = viz::GraphvizOptions::Format;
  const std::string extension = extension_of(path);
  if (extension == ".txt") {
    return [](const auto&) { return std::make_unique<viz::TerminalPlotter>(); };
  }
  if (extension == ".h5" || extension == ".hdf5") {
    return [](const auto&) { return viz::make_hdf5_plotter(); };
  }
  const std::map<std::string, Format> formats = {{".dot", Format::Dot},
                                                 {".gv", Format::Dot},
                                                 {".svg", Format::Svg},
                                                 {".png", Format::Png},
                                                 {".pdf", Format::Pdf}};
  GRAFT_CHECK(formats.contains(extension),
              "expected a picture's name to end in .txt, .dot, .svg, .png, .pdf or .h5, got ",
              quote(path.native()));
  return [format = formats.at(extension)](viz::GraphvizOptions options) {
    options.format = format;
    return std::make_unique<viz::GraphvizPlotter>(std::move(options));
  };
}

}  // namespace

void check_drawing_extension(const std::filesystem::path& path) { plotter_maker(path); }

std::unique_ptr<viz::Plotter> plotter_for(const std::filesystem::path& path,
                                          viz::GraphvizOptions options) {
  return plotter_maker(path)(std::move(options));
}

void draw(const Network& network, const std::filesystem::path& path, const viz::Parser& parser,
          const viz::GraphvizOptions& options) {
  entry_point([&] {
    const std::unique_ptr<viz::Plotter> plotter = plotter_for(path, options);
    // A bad path is known before the wait, and an interrupted wait leaves no temporary file.
    std::error_code unknown;
    if (!std::filesystem::is_fifo(path, unknown)) serialization::OutputFile::make_fs(path);
    viz::plot(network, *plotter, parser);
    const std::string bytes = plotter->render();
    const auto file = serialization::OutputFile::make_fs(path);
    file->write(bytes);
    file->commit();
  });
}

ProfileParser::ProfileParser(const Profile& profile, Options options) : DefaultParser(options) {
  for (const NodeCost& cost : profile.nodes) {
    costs_.emplace(cost.node, cost);
    slowest_ms_ = std::max(slowest_ms_, cost.ms);
  }
}

viz::Parsed ProfileParser::parse(const OperatorNode& node, viz::Scope& scope) const {
  viz::Parsed parsed = DefaultParser::parse(node, scope);
  if (!parsed.node || node.op().source() != nullptr) return parsed;
  // Views and shape arithmetic run no kernel.
  parsed.node->heat = 0;
  if (const auto found = costs_.find(&node); found != costs_.end()) {
    const Cost& cost = found->second;
    if (slowest_ms_ > 0) parsed.node->heat = cost.ms / slowest_ms_;
    const std::string algorithm = cost.algorithm.empty() ? "" : "algorithm=" + cost.algorithm;
    parsed.node->detail.insert(0, cat("time=", time_text(cost), '\n', algorithm, '\n'));
  }
  return parsed;
}

}  // namespace graft
