// The two rewrites as a pass, so that the plug-in applies them to any model.
#include "graft/examples/softmax_story/rules.h"

using namespace graft;

namespace {

void fuse(Network& network, const CompileOptions& options) {
  rewrite(network, {examples::softmax_over_channels(), examples::fuse_into_custom_operator()},
          RewriteOptions::in_pass(options));
}

GRAFT_REGISTER_PASS({.name = "example.fuse_softmax",
                     .description = "Makes one node of a softmax between two reshapes.",
                     .order = Pass::simplification - 1,
                     .run = fuse});

}  // namespace
