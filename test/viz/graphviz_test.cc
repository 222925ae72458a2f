#include "graft/viz/graphviz.h"

#include <cmath>

#include "graft/test/scratch_folder.h"
#include "graft/test/viz/sample_networks.h"

namespace graft::viz {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Format = GraphvizOptions::Format;

std::string drawn(const Network& network, GraphvizOptions options) {
  return rendered(network, GraphvizPlotter(std::move(options)));
}

// The content of each element <text>, as a browser shows it.
std::vector<std::string> texts_of(const std::string& svg) {
  const std::map<std::string, char> entities = {{"&lt;", '<'},   {"&gt;", '>'},   {"&amp;", '&'},
                                                {"&quot;", '"'}, {"&#39;", '\''}, {"&#45;", '-'},
                                                {"&#160;", ' '}};
  std::vector<std::string> texts;
  for (size_t at = svg.find("<text"); at != svg.npos; at = svg.find("<text", at)) {
    std::string& text = texts.emplace_back();
    for (at = svg.find('>', at) + 1; svg[at] != '<';) {
      const size_t length = svg[at] == '&' ? svg.find(';', at) + 1 - at : 1;
      text += length > 1 ? entities.at(svg.substr(at, length)) : svg[at];
      at += length;
    }
  }
  return texts;
}

std::string script(const ScratchFolder& folder, const std::string& name, const std::string& body) {
  const std::filesystem::path path = folder.write(name, "#!/bin/sh\n" + body + '\n');
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

TEST(GraphvizPlotter, WritesEachFormatWithoutWarnings) {
  const std::map<Format, std::string> starts = {{Format::Dot, "digraph {"},
                                                {Format::Svg, "<?xml"},
                                                {Format::Png, "\x89PNG"},
                                                {Format::Pdf, "%PDF"}};
  const auto warn = [](const std::string& line) {
    EXPECT_THAT(line, StartsWith("Fontconfig"));  // That depends on the machine.
  };
  for (const auto& [format, start] : starts) {
    EXPECT_THAT(drawn(nested(2), {.format = format, .warn = warn}), StartsWith(start));
  }
}

TEST(GraphvizPlotter, ShowsTitlesNamesWeightsAttributesAndShapes) {
  EXPECT_THAT(
      texts_of(drawn(residual_block(), {.format = Format::Svg})),
      testing::IsSupersetOf({"x", "Convolution", "conv", "2×2×1×1", "m=3", "y", "  batch×2×8×8 "}));
}

TEST(GraphvizPlotter, FramesSubgraphs) {
  const std::string svg = drawn(nested(1), {.format = Format::Svg});
  EXPECT_THAT(svg, HasSubstr("class=\"cluster\""));
  EXPECT_THAT(texts_of(svg), testing::IsSupersetOf({"first.body", "Add"}));
}

TEST(GraphvizPlotter, KeepsHostileNamesText) {
  GraphvizPlotter plotter({.format = Format::Svg});
  for (const auto& [name, shown] : hostile_names) {
    plot(all_named(name), plotter, DefaultParser(), name);
  }
  const std::string svg = plotter.render();
  EXPECT_THAT(svg, Not(HasSubstr("<script")));
  // The frame, the input, the operator and the output.
  for (const auto& [name, shown] : hostile_names) {
    EXPECT_THAT(texts_of(svg), Contains(shown).Times(4));
  }
}

TEST(GraphvizPlotter, KeepsTheCallersAttributesText) {
  const auto plain = [](const VizNode& node) { return GraphvizAttributes{{"label", node.name}}; };
  GraphvizPlotter plotter({.format = Format::Svg, .get_node_attr = plain});
  for (const auto& [name, shown] : hostile_names) plot(all_named(shown), plotter);
  const std::vector<std::string> texts = texts_of(plotter.render());
  for (const auto& [name, shown] : hostile_names) EXPECT_THAT(texts, Contains(shown).Times(3));
}

TEST(GraphvizPlotter, DrawsANodeWithoutText) {
  GraphvizPlotter plotter({.format = Format::Svg});
  plotter.create_graph("").node({.weights = {{}}});
  plotter.create_graph("empty");
  EXPECT_THAT(plotter.render(), HasSubstr("class=\"node\""));
}

TEST(GraphvizPlotter, LetsAttributesWinOverTheStyleAndTheCallbackOverThose) {
  const auto mark_sum = [](const VizNode& node) {
    return node.name == "sum" ? GraphvizAttributes{{"fillcolor", "#000003"}} : GraphvizAttributes{};
  };
  const std::string svg = drawn(residual_block(), {.format = Format::Svg,
                                                   .graph_attr = {{"bgcolor", "#000001"}},
                                                   .node_attr = {{"fillcolor", "#000002"}},
                                                   .edge_attr = {{"color", "#000004"}},
                                                   .get_node_attr = mark_sum});
  const auto count = [&](const std::string& piece) {
    size_t found = 0;
    for (size_t at = svg.find(piece); at != svg.npos; at = svg.find(piece, at + 1)) ++found;
    return found;
  };
  EXPECT_EQ(count("fill=\"#000001\""), 1);
  EXPECT_EQ(count("fill=\"#000002\""), 3);
  EXPECT_EQ(count("fill=\"#000003\""), 1);
  EXPECT_EQ(count("<path fill=\"none\" stroke=\"#000004\""), 4);
}

TEST(GraphvizPlotter, ShadesByHeatFromWhite) {
  const auto fill_at = [](double heat) {
    GraphvizPlotter plotter;
    plotter.create_graph("g").node({.heat = heat});
    const std::string dot = plotter.render();
    return dot.substr(dot.find('#', dot.find("fillcolor")), 7);
  };
  EXPECT_EQ(fill_at(0), "#ffffff");
  EXPECT_LT(fill_at(0.5), fill_at(0));
  EXPECT_LT(fill_at(1), fill_at(0.5));
  EXPECT_EQ(fill_at(9), fill_at(1));
  EXPECT_EQ(fill_at(std::nan("")), fill_at(0));
}

TEST(GraphvizPlotter, SaysWhatToInstallWhereThereIsNoDot) {
  const ScratchFolder folder;
  GraphvizOptions options{.format = Format::Png, .program = folder / "dot"};
  EXPECT_THAT([&] { drawn(residual_block(), options); },
              fails_with<UnsupportedError>("apt install graphviz"));
  options.format = Format::Dot;
  EXPECT_THAT(drawn(residual_block(), options), StartsWith("digraph"));
}

TEST(GraphvizPlotter, RunsDotWithoutAShellAndPassesOnItsWarnings) {
  const ScratchFolder folder;
  std::vector<std::string> warnings;
  EXPECT_EQ(drawn(residual_block(),
                  {.format = Format::Pdf,
                   .program = script(folder, "my $dot; x", "echo \"$@\"; echo careful >&2"),
                   .warn = [&](const std::string& line) { warnings.push_back(line); }}),
            "-Tpdf\n");
  EXPECT_THAT(warnings, testing::ElementsAre("careful"));
}

TEST(GraphvizPlotter, ReportsADotThatFailsOrNeverEnds) {
  const ScratchFolder folder;
  const auto with = [&](const std::string& body, double seconds) {
    return [=, program = script(folder, "dot", body)] {
      drawn(residual_block(), {.format = Format::Svg,
                               .program = program,
                               .time_limit = std::chrono::duration<double>(seconds)});
    };
  };
  EXPECT_THAT(with("echo half; echo broken >&2; exit 3", 60),
              fails_with<Error>("status 3: broken"));
  EXPECT_THAT(with("kill -KILL $$", 60), fails_with<Error>("signal 9"));
  EXPECT_THAT(with("true", 60), fails_with<Error>("drew nothing"));
  EXPECT_THAT(with("exec sleep 600", 0.05), fails_with<Error>("after 0.05 s"));
}

}  // namespace
}  // namespace graft::viz
