// A plug-in that loads, and whose pass is wrong.
#include "graft/graft.h"

using namespace graft;

namespace {

void run(Network& network, const CompileOptions& options) {
  const Pattern x = wildcard();
  const auto replace = [=](Rewrite& found) { return opr::sigmoid(found[x]); };
  rewrite(network, {"wrong", is_op("Softmax")(x), replace}, RewriteOptions::in_pass(options));
}

GRAFT_REGISTER_PASS({"softmax_to_sigmoid", "A wrong rewrite.", 2, Pass::fusion - 1, run});

// The command has no use of its own for `partition` or `HostTensorGenerator`.
void wrap(Network& network, const CompileOptions& /*options*/) {
  HostTensorGenerator<>()({1});
  partition(network, is_op("Convolution"), "wrapped");
}

GRAFT_REGISTER_PASS({"wrap_convolutions", "A harmless pass.", 2, Pass::inlining - 1, wrap});

}  // namespace
