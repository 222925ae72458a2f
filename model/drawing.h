// The short path to a picture.
//
//   draw(read_network("model.onnx"), "model.svg");
#pragma once

#include <filesystem>
#include <unordered_map>

#include "graft/model/profile.h"
#include "graft/viz/graphviz.h"
#include "graft/viz/parser.h"

namespace graft {

/// The plotter for a file's extension: .txt for the terminal's tree, .dot, .svg, .png or .pdf for
/// Graphviz with the other `options`, and .h5 for Netron. Throws on any other.
std::unique_ptr<viz::Plotter> plotter_for(const std::filesystem::path& path,
                                          viz::GraphvizOptions options = {});

/// Writes a picture in the format that the extension names. A failure leaves `path` as it was.
void draw(const Network& network, const std::filesystem::path& path,
          const viz::Parser& parser = viz::DefaultParser(),
          const viz::GraphvizOptions& options = {});

/// Adds each node's time, share and algorithm, and shades it by its time against the slowest's. It
/// is for the network that was profiled, `model.context().executable()->network()`.
class ProfileParser : public viz::DefaultParser {
 public:
  explicit ProfileParser(const Profile& profile, Options options = {});

  viz::Parsed parse(const OperatorNode& node, viz::Scope& scope) const override;

 private:
  std::unordered_map<const OperatorNode*, Cost> costs_;
  double slowest_ms_ = 0;
};

}  // namespace graft
