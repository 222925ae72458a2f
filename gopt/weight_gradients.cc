// The gradient of a matrix that multiplies a whole batch is written as a product for each member,
// and their sum. One product over all the rows does the same without a copy of the matrix for each.
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reduce.h"

namespace graft::gopt {
namespace {

// True for operands whose axes are the same but for the last, which is known and not empty.
bool share_rows(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return false;
  const int last = a.rank() - 1;
  for (int axis = 0; axis < last; ++axis) {
    if (a[axis] != b[axis]) return false;
  }
  return a[last].is_known() && b[last].is_known() && a[last] != 0 && b[last] != 0;
}

SymbolVar as_matrix(SymbolVar x) {
  return x.reshape(opr::integers(x.graph(), {-1, x.type().shape.dims().back().value()}));
}

void merge_batch_sums(Network& network, const CompileOptions& options) {
  const Pattern a = wildcard();
  const Pattern b = wildcard();
  const Pattern product = is_op<opr::MatrixMul>(
      [](const auto& param) { return param.transpose_a && !param.transpose_b; })(a, b);
  const auto replace = [=](Rewrite& found) {
    const Shape& left = found[a].type().shape;
    const Shape& right = found[b].type().shape;
    if (!share_rows(left, right) ||
        found.root().type().shape != Shape{left.dims().back(), right.dims().back()}) {
      return found.decline("the sum is not sure to run over just a batch that both operands have");
    }
    return opr::MatrixMul::make(as_matrix(found[a]), as_matrix(found[b]), {.transpose_a = true});
  };
  rewrite(network,
          Rule{"merge_batch_sum", is_op<opr::SumLike>()(product, wildcard()), replace, true},
          RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"merge_batch_sums",
                     "Makes one product of a batch of products that are summed, as a "
                     "weight's gradient is.",
                     2, Pass::fusion + 5, merge_batch_sums});

}  // namespace graft::gopt
