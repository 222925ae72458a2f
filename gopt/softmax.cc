#include "graft/opr/softmax.h"

#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/reshape.h"
#include "graft/opr/transpose.h"

namespace graft::gopt {
namespace {

void fuse_softmax(Network& network, const CompileOptions& options) {
  const Pattern x = wildcard();
  const Pattern softmax = is_op<opr::Softmax>(
      [](const auto& param) { return !param.log && (param.axis == 1 || param.axis == -3); })(x);
  const Pattern moved = is_op<opr::Transpose>(
      [](const auto& param) { return param.order == std::vector<int64_t>{0, 2, 3, 1}; })(softmax);
  const auto replace = [=](Rewrite& found) {
    const Shape& image = found[moved].type().shape;
    const Shape& rows = found.root().type().shape;
    const Dim length = Shape{image[1], image[2], image[3]}.nr_elements();
    const bool has_length = length.is_known() && length != 0;
    if (!rows.has_rank() || rows.rank() != 2 ||
        (rows[0] != image[0] && !(has_length && rows[1] == length))) {
      return found.decline("the shape ", rows, " is not sure to have one row for each image of ",
                           image);
    }
    const SymbolVar fused = opr::SoftmaxTransposeReshape2d::make(found[x]);
    if (rows == Shape{image[0], length}) return fused;
    // The reshape costs nothing, and still refuses an input of another size.
    return insert_node(found.root().owner().shared_op(), {fused, found.new_inputs()[1]}).output();
  };
  const Rule rule{"fuse_softmax", is_op<opr::Reshape>()(moved, wildcard()), replace, true};
  rewrite(network, rule, RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"fuse_softmax",
                     "Fuses a softmax over channels with the transpose and reshape after it.", 2,
                     Pass::fusion + 40, fuse_softmax});

}  // namespace graft::gopt
