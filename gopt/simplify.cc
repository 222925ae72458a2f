// Removing nodes that change nothing. Every rule here is exact.
#include <algorithm>
#include <cmath>

#include "graft/gopt/movement.h"
#include "graft/graph/pass.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/pad.h"
#include "graft/opr/pattern.h"
#include "graft/opr/slice.h"

namespace graft::gopt {
namespace {

// Adding +0 turns -0 into +0, and so does subtracting -0.
Pattern is_zero(bool negative) {
  return is_constant(0.0).where([negative](SymbolVar zero) {
    return !is_floating(zero.dtype()) ||
           std::signbit(zero.constant()->to_vector<double>()[0]) == negative;
  });
}

Pattern is_list_of(int64_t value) {
  return is_constant([value](const HostTensorND& list) {
    return std::ranges::all_of(list.to_vector<int64_t>(), [&](int64_t v) { return v == value; });
  });
}

// Each of these is the identity if it keeps the shape.
Rule identity_rule() {
  const Pattern x = wildcard();
  const auto any = wildcard;
  const Pattern slice = is_op<opr::Slice>();
  const Pattern pad = is_op<opr::Pad>();
  const Pattern pattern = (x * 1) | (x / 1) | is_op(opr::Elemwise::Mode::Pow)(x, 1) |
                          (x + is_zero(true)) | (x - is_zero(false)) | slice(x, any(), any()) |
                          slice(x, any(), any(), any()) |
                          slice(x, any(), any(), any(), is_list_of(1)) |
                          pad(x, is_list_of(0), any()) | pad(x, is_list_of(0), any(), any()) |
                          is_op<opr::Broadcast>()(x, any()) | is_op<opr::Concat>()(x) |
                          is_op<opr::Split>([](const auto& param) { return param.count == 1; })(x);
  return {"remove_identity", pattern, [x](Rewrite& found) {
            return found[x].type().shape == found.root().type().shape ? found[x] : SymbolVar();
          }};
}

bool keeps_every_value(DType from, DType to) {
  return (is_floating(from) && is_floating(to) && size_of(to) > size_of(from)) ||
         (from == DType::Int32 && to == DType::Int64);
}

Rule cast_rule() {
  const Pattern x = wildcard();
  const Pattern widened = is_op<opr::Cast>()(x).where([](SymbolVar wide) {
    return keeps_every_value(wide.owner().input(0).dtype(), wide.dtype());
  });
  return {"merge_casts", is_op<opr::Cast>()(widened | x),
          [x](Rewrite& found) { return opr::Cast::make(found[x], found.root().dtype()); }};
}

void simplify(Network& network, const CompileOptions& options) {
  std::vector<Rule> rules = movement_rules();
  rules.push_back(identity_rule());
  rules.push_back(cast_rule());
  rewrite(network, rules, RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"simplify", "Removes identities, and merges transposes, reshapes and casts.",
                     1, Pass::simplification, simplify});

}  // namespace graft::gopt
