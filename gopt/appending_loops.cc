// Loops whose bodies only append to a carried value, as those that build a sequence do.

#include <algorithm>
#include <unordered_set>

#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/appending_loop.h"
#include "graft/opr/concat.h"

namespace graft::gopt {
namespace {

// What `after` has after all of `before`, or null if it is made in another way.
SymbolVar appended_part(SymbolVar before, SymbolVar after) {
  const auto* concat = after.owner().try_cast_final<opr::Concat>();
  const SymbolVarArray& parts = after.owner().inputs();
  if (concat == nullptr || concat->param().axis != 0 || parts.size() < 2 || parts[0] != before) {
    return {};
  }
  return parts.size() == 2 ? parts[1] : opr::Concat::make({parts.begin() + 1, parts.end()}, 0);
}

std::optional<opr::AppendingLoopParam> as_appending(const opr::LoopParam& loop) {
  const Network whole = loop.body.network().clone();
  Network body = whole;
  std::vector<int64_t> appended;
  for (int64_t i = 0; i < loop.nr_carried; ++i) {
    if (const SymbolVar part = appended_part(body.inputs[i + 1], body.outputs[i + 1].var)) {
      body.outputs[i + 1].var = part;
      appended.push_back(i);
    }
  }
  // A value that the body reads in any other way has to be there in every iteration.
  const std::vector<const OperatorNode*> nodes = topological_order(body.output_vars());
  const std::unordered_set<const OperatorNode*> needed(nodes.begin(), nodes.end());
  const auto is_read = [&](int64_t i) { return needed.contains(&body.inputs[i + 1].owner()); };
  for (const int64_t i : appended) {
    if (is_read(i)) body.outputs[i + 1] = whole.outputs[i + 1];
  }
  std::erase_if(appended, is_read);
  if (appended.empty()) return std::nullopt;
  return opr::AppendingLoopParam{{Subgraph(body), loop.nr_carried}, appended};
}

void append_in_loops(Network& network, const CompileOptions& /*options*/) {
  if (!may_hold<opr::Loop>(network)) return;
  Rewriter rewriter(network);
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    if (!node.same_type<opr::Loop>()) return {};
    const auto param = as_appending(node.cast_final_safe<opr::Loop>().param());
    if (!param) return {};
    const auto is_scalar = [&](int64_t i) {
      const Shape& shape = node.input(i + 2).type().shape;
      return shape.has_rank() && shape.rank() == 0;
    };
    // Joining scalars is an error only if the body runs.
    if (std::ranges::any_of(param->appended, is_scalar)) return {};
    return opr::AppendingLoop::make(rewriter.get(node.inputs()), *param);
  });
}

}  // namespace

GRAFT_REGISTER_PASS({"append_in_loops",
                     "Lets a loop append to a carried value, which its body would copy each time.",
                     1, Pass::simplification + 20, append_in_loops});

}  // namespace graft::gopt
