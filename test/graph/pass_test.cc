#include "graft/graph/pass.h"

#include <gtest/gtest.h>

#include "graft/opr/arithmetic.h"
#include "graft/opr/composite.h"
#include "graft/opr/io.h"

namespace graft {
namespace {

// The passes act only on networks that ask, since other tests compile in this program too.
void negate(Network& network, const CompileOptions& /*options*/) {
  if (network.metadata.contains("negate")) network.outputs[0].var = -network.outputs[0].var;
}

void object(Network& network, const CompileOptions& /*options*/) {
  if (network.metadata.contains("object")) throw std::runtime_error("no");
}

GRAFT_REGISTER_PASS({"a_late_pass", "Throws.", 1, Pass::cleanup, object});
GRAFT_REGISTER_PASS({"negate", "Negates.", 2, Pass::folding, negate});

Network asking_for(const std::string& request) {
  const auto graph = ComputingGraph::make();
  const SymbolVar x = opr::Host2DeviceCopy::make(*graph, TensorType{});
  return {graph, {x}, {{"y", opr::sin(x)}}, {{request, ""}}};
}

// The passes that ran, or the error.
std::string outcome(Network network, CompileOptions options) {
  std::vector<std::string> names;
  options.disabled_passes.emplace_back("inline_composites");
  options.after_pass = [&](std::string_view name, const Network&) { names.emplace_back(name); };
  try {
    run_passes(network, options);
  } catch (const Error& error) {
    return error.what();
  }
  return cat(names);
}

TEST(Passes, RunInOrderUnlessDisabledOrAboveTheLevel) {
  const Network network = asking_for("nothing");
  EXPECT_EQ(outcome(network, {}), "[negate, a_late_pass]");
  EXPECT_EQ(outcome(network, {.graph_opt_level = 1}), "[a_late_pass]");
  EXPECT_EQ(outcome(network, {.graph_opt_level = 0}), "[]");
  EXPECT_EQ(outcome(network, {.disabled_passes = {"a_late_pass"}}), "[negate]");
}

TEST(Passes, ErrorsNameThePass) {
  EXPECT_EQ(outcome(asking_for("object"), {}), "pass 'a_late_pass': no");
  EXPECT_EQ(outcome(asking_for("nothing"), {.disabled_passes = {"negat"}}),
            "there is no pass named 'negat'; did you mean 'negate'?");
  EXPECT_THROW(register_pass({.name = "negate", .run = negate}), Error);
}

TEST(Passes, EnterSubgraphs) {
  Network network = asking_for("nothing");
  const Subgraph body(asking_for("negate"));
  network.outputs[0].var = opr::Composite::make(network.inputs, {"part", body})[0];
  run_passes(network, {.disabled_passes = {"inline_composites"}});
  const auto& composite = network.outputs[0].var.owner().cast_final_safe<opr::Composite>();
  EXPECT_EQ(composite.param().body.network().outputs[0].var.owner().op().title(), "Negate");
}

}  // namespace
}  // namespace graft
