// A graph merges identical nodes as they are inserted, so little is left to find.
#include <set>

#include "graft/graph/operator.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"

namespace graft::gopt {
namespace {

void merge_duplicates(Network& network, const CompileOptions& /*options*/) {
  Rewriter rewriter(network);
  std::set<std::pair<size_t, size_t>> operand_pairs;
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    if (!node.op().traits().commutative || node.inputs().size() < 2) return {};
    SymbolVarArray inputs = rewriter.get(node.inputs());
    if (!operand_pairs.contains({inputs[1]->id(), inputs[0]->id()})) {
      operand_pairs.emplace(inputs[0]->id(), inputs[1]->id());
      return {};
    }
    std::swap(inputs[0], inputs[1]);
    return network.graph->insert(node.shared_op(), inputs).outputs();
  });
}

void remove_dead_nodes(Network& network, const CompileOptions& /*options*/) {
  if (network.nodes().size() < network.graph->nodes().size()) network = network.clone();
}

}  // namespace

GRAFT_REGISTER_PASS({"merge_duplicates",
                     "Merges nodes that differ only in the order of commutative operands.", 1,
                     Pass::simplification + 10, merge_duplicates});

GRAFT_REGISTER_PASS({"remove_dead_nodes", "Frees the nodes that no output needs.", 1, Pass::cleanup,
                     remove_dead_nodes});

}  // namespace graft::gopt
