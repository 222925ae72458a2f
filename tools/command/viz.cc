#include <iostream>

#include "graft/graph/warning.h"
#include "graft/model/drawing.h"
#include "graft/model/extension_check.h"
#include "graft/tools/command/common_options.h"
#include "graft/tools/command/report.h"
#include "graft/viz/terminal.h"

namespace graft::command {
namespace {

void declare_attribute(CommandLine& line, const std::string& name, const std::string& help,
                       viz::GraphvizAttributes& attributes) {
  line.option(name, "NAME=VALUE", help, [&attributes](const std::string& value) {
    const size_t at = value.find('=');
    GRAFT_CHECK(at != std::string::npos && at > 0, "expected NAME=VALUE, got ", quote(value));
    attributes[value.substr(0, at)] = value.substr(at + 1);
  });
}

class Viz final : public Subcommand {
  void declare(CommandLine& line) override {
    line.argument("MODEL", path_, model_help);
    line.option("-o", "FILE", "Write .txt, .dot, .svg, .png, .pdf, or .h5 for Netron", target_);
    line.require([this] {
      if (!target_.empty()) check_drawing_extension(target_);
    });
    line.flag("--optimized", shows_optimized_, "Draw the graph as it runs");
    line.flag("--profile", profiles_, "Run the optimized graph, and shade its nodes by time");
    line.amount("--seconds", "S", "How long --profile times runs (default 0.5)", seconds_);
    line.flag("--weight-nodes", shows_weight_nodes_, "Draw weights as nodes of their own");
    declare_attribute(line, "--graph-attr", "For Graphviz, such as rankdir=LR",
                      graphviz_.graph_attr);
    declare_attribute(line, "--node-attr", "For Graphviz's nodes", graphviz_.node_attr);
    declare_attribute(line, "--edge-attr", "For Graphviz's edges", graphviz_.edge_attr);
    common_.declare(line, {});
  }

  void show(const Network& network, const viz::Parser& parser) const {
    if (!target_.empty()) {
      draw(network, target_, parser, graphviz_);
      if (common_.json()) print_json({{"path", target_}});
      return;
    }
    viz::TerminalPlotter plotter;
    viz::plot(network, plotter, parser);
    if (common_.json()) return print_json({{"text", plotter.render()}});
    std::cout << plotter.render();
  }

  int run() override {
    graphviz_.warn = print_warning;
    const viz::DefaultParser::Options parsing{.fold_weights = !shows_weight_nodes_};
    const OpenedNetwork opened = common_.open(path_);
    if (!shows_optimized_ && !profiles_) {
      show(opened.network, viz::DefaultParser(parsing));
      return 0;
    }
    Model model(opened.network, common_.compile());
    const Network& optimized = model.context().executable()->network();
    if (profiles_) {
      const NamedTensors inputs = common_.inputs(opened, Missing::Invent);
      common_.first_run(model, inputs);
      show(optimized, ProfileParser(profile(model, inputs, seconds_), parsing));
    } else {
      show(optimized, viz::DefaultParser(parsing));
    }
    return 0;
  }

  CommonOptions common_;
  std::string path_;
  std::string target_;
  viz::GraphvizOptions graphviz_;
  double seconds_ = 0.5;
  bool shows_optimized_ = false;
  bool profiles_ = false;
  bool shows_weight_nodes_ = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_viz() { return std::make_unique<Viz>(); }

}  // namespace graft::command
