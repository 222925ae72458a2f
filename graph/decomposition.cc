#include "graft/graph/decomposition.h"

#include <algorithm>

#include "graft/graph/evaluate.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"

namespace graft {
namespace {

constexpr int max_depth = 2 * Subgraph::max_depth;

bool is_composite(const OperatorNode& node) { return node.op().traits().composite; }

}  // namespace

void decompose_nodes(Network& network, bool all) {
  if (!all && std::ranges::none_of(network.graph->nodes(), is_composite)) return;
  for (int depth = 0;; ++depth) {
    Rewriter rewriter(network);
    const bool changed = rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
      if (!all && !is_composite(node)) return {};
      try {
        SymbolVarArray outputs = node.op().decompose(rewriter.get(node.inputs()));
        GRAFT_CHECK(!outputs.empty() || !is_composite(node),
                    "the operator is composite, but has no decomposition");
        GRAFT_CHECK(outputs.empty() || depth < max_depth, "its decomposition never ends");
        return outputs;
      } catch (...) {
        rethrow_naming(node);
      }
    });
    if (!changed) return;
  }
}

GRAFT_REGISTER_PASS({"inline_composites",
                     "Opens composite nodes, so that the later passes see what is inside.", 1,
                     Pass::inlining,
                     [](Network& network, const CompileOptions&) { decompose_nodes(network); }});

}  // namespace graft
