#include <nlohmann/json.hpp>

#include "graft/model/drawing.h"
#include "graft/model/formats.h"
#include "graft/test/program.h"
#include "graft/test/viz/sample_networks.h"
#include "graft/viz/terminal.h"

namespace graft::viz {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(Draw, LeavesTheOldFileWhenItFails) {
  const ScratchFolder folder;
  const fs::path path = folder.write("m.svg", "old");
  EXPECT_THROW(draw(residual_block(), path, DefaultParser(), {.program = folder / "no-dot"}),
               UnsupportedError);
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST(ProfileParser, ShadesEachNodeAgainstTheSlowest) {
  const Network network = residual_block();
  Profile costs;
  for (const OperatorNode* node : network.nodes()) {
    if (node->name() != "conv" && node->name() != "sum") continue;
    const double ms = node->name() == "conv" ? 4 : 1;
    costs.nodes.push_back({{.ms = ms, .share = ms / 5}});
    costs.nodes.back().node = node;
  }
  TerminalPlotter plotter;
  plot(network, plotter, ProfileParser(costs));
  const std::vector<VizNode>& nodes = plotter.graphs()[0].nodes();
  EXPECT_EQ(nodes[0].heat, std::nullopt);
  EXPECT_EQ(nodes[1].heat, 1);
  EXPECT_EQ(nodes[2].heat, 0.25);
  EXPECT_THAT(nodes[2].detail_lines(), testing::ElementsAre("time=1.000 ms (20.0%)", "m=3"));
}

class VizCommand : public testing::Test {
 protected:
  VizCommand() { write_network(residual_block(), folder / "m.graft"); }

  Outcome viz(std::vector<std::string> words, const char* program = "GRAFT") const {
    words.insert(words.begin(), {"viz", "m.graft"});
    return run_program(program, folder.path(), words);
  }

  ScratchFolder folder;
};

TEST_F(VizCommand, DrawsInTheTerminal) {
  EXPECT_THAT(viz({}).out, HasSubstr("├─● a: Convolution 'conv'"));
  EXPECT_THAT(viz({"--weight-nodes"}).out, HasSubstr("Constant 'w'"));
  EXPECT_EQ(nlohmann::json::parse(viz({"--json"}).out)["text"], viz({}).out);
}

TEST_F(VizCommand, WritesEachFormatWithNoVariablesSet) {
  const std::map<std::string, std::string> starts = {
      {"m.txt", "● Output"},    {"m.dot", "digraph"}, {"m.svg", "<?xml"},
      {"a $b;.PNG", "\x89PNG"}, {"m.pdf", "%PDF"},    {"m.h5", "\x89HDF"}};
  for (const auto& [name, start] : starts) {
    const Outcome outcome = viz({"-o", name});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(read_file(folder / name), StartsWith(start));
  }
  EXPECT_EQ(folder.entry_count(), starts.size() + 1);
}

TEST_F(VizCommand, PassesAttributesToGraphviz) {
  viz({"-o", "m.dot", "--graph-attr", "label=a=b", "--node-attr", "shape=oval", "--edge-attr",
       "color=teal"});
  for (const char* piece : {R"("label"="a=b")", R"("shape"="oval")", R"("color"="teal")"}) {
    EXPECT_THAT(read_file(folder / "m.dot"), HasSubstr(piece));
  }
}

TEST_F(VizCommand, DrawsTheGraphAsItRuns) {
  write_network(nested(1), folder / "m.graft");
  EXPECT_THAT(viz({}).out, HasSubstr("block 'first'"));
  const std::string optimized = viz({"--optimized"}).out;
  EXPECT_THAT(optimized, HasSubstr("Input 'x'"));
  EXPECT_THAT(optimized, Not(HasSubstr("block")));
}

TEST_F(VizCommand, ProfileAddsTimes) {
  EXPECT_THAT(viz({"--profile", "--seconds", "0"}).out,
              testing::ContainsRegex("Conv[^\n]*time=[0-9.]+ ms[^\n]*algorithm="));
}

TEST_F(VizCommand, RefusesBadTargetsAndOptions) {
  const auto expect = [&](const std::vector<std::string>& words, int status, const char* message) {
    const Outcome outcome = viz(words);
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  };
  expect({"-o", "m.jpg"}, 2, ".pdf or .h5, got 'm.jpg'");
  expect({"-o", "nowhere/m.svg"}, 1, "its folder does not exist");
  expect({"--graph-attr", "LR"}, 2, "expected NAME=VALUE");
  EXPECT_EQ(folder.entry_count(), 1);
}

TEST_F(VizCommand, AMovedCopyFindsTheHdf5ModuleBesideItselfAndRunsWithoutIt) {
  create_directories(folder / "moved/bin");
  copy_file(fs::path(std::getenv("GRAFT")), folder / "moved/bin/graft");
  setenv("MOVED_GRAFT", (folder / "moved/bin/graft").c_str(), 1);
  EXPECT_EQ(viz({"-o", "m.dot"}, "MOVED_GRAFT").status, 0);
  const Outcome outcome = viz({"-o", "m.h5"}, "MOVED_GRAFT");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("moved/lib/graft/libgraft_hdf5.so"));

  create_directories(folder / "moved/lib/graft");
  copy_file(fs::path(std::getenv("HDF5_MODULE")), folder / "moved/lib/graft/libgraft_hdf5.so");
  EXPECT_EQ(viz({"-o", "m.h5"}, "MOVED_GRAFT").status, 0);
  EXPECT_THAT(read_file(folder / "m.h5"), StartsWith("\x89HDF"));
}

TEST_F(VizCommand, DoesNotLinkHdf5) {
  // A linked library's name is in the program's dynamic section.
  const auto links_hdf5 = [](const char* variable) {
    return read_file(std::getenv(variable)).find("libhdf5.so") != std::string::npos;
  };
  EXPECT_FALSE(links_hdf5("GRAFT"));
  EXPECT_TRUE(links_hdf5("HDF5_MODULE"));
}

}  // namespace
}  // namespace graft::viz
