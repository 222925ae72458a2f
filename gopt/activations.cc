// Recognizing activation functions in the forms that exporters write.
#include <numbers>

#include "graft/gopt/numbers.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/pattern.h"

namespace graft::gopt {
namespace {

using Mode = opr::Elemwise::Mode;
using Param = opr::Elemwise::Param;

// Replaces `pattern` by the function of `x` that `param` gives, if it gives one.
Rule recognize(std::string name, const Pattern& x, const Pattern& pattern,
               std::function<std::optional<Param>(const Match&)> param) {
  const auto replace = [x, param = std::move(param)](Rewrite& found) {
    // The functions' constants are floats, which would not do for float64.
    if (found.root().dtype() != DType::Float32) return SymbolVar();
    if (found.root().type().shape != found[x].type().shape) {
      return found.decline("a constant may change the shape");
    }
    const std::optional<Param> function = param(found);
    return function ? opr::Elemwise::make({found[x]}, *function) : SymbolVar();
  };
  return {std::move(name), pattern, replace, true};
}

Rule recognize(std::string name, const Pattern& x, const Pattern& pattern, Param param) {
  return recognize(std::move(name), x, pattern, [param](const Match&) { return param; });
}

Pattern sixth_of(const Pattern& x) { return (x / 6) | (x * (1.0 / 6)); }

// Half of `x * gate`, with the products in any order.
Pattern half_product(const Pattern& x, const Pattern& gate) {
  return ((x * gate) * 0.5) | ((x * gate) / 2) | ((x * 0.5) * gate) | (x * (gate * 0.5));
}

std::vector<Rule> clip_rules() {
  const Pattern x = wildcard();
  const Pattern low = is_number();
  const Pattern high = is_number();
  const Pattern slope = is_number();
  const Pattern min = is_op(Mode::Min);
  const Pattern max = is_op(Mode::Max);
  const Pattern limited = min(max(x, low) | is_op(Mode::Relu)(x), high) | max(min(x, high), low) |
                          is_op(Mode::Relu)(min(x, high));
  const auto clip = [=](const Match& found) -> std::optional<Param> {
    const Param param{Mode::Clip, found[low] ? number(found[low]) : 0, number(found[high])};
    return param.alpha <= param.beta ? std::optional(param) : std::nullopt;
  };
  const auto leaky = [=](const Match& found) {
    return Param{Mode::LeakyRelu, number(found[slope])};
  };
  return {recognize("clip", x, limited, clip), recognize("relu", x, max(x, 0), Param{Mode::Relu}),
          recognize("leaky_relu", x, is_op(Mode::Prelu)(x, slope), leaky)};
}

std::vector<Rule> gate_rules() {
  const Pattern x = wildcard();
  const Pattern ramp = is_op<opr::Elemwise>([](const Param& param) {
    return param.mode == Mode::Clip && param.alpha == 0 && param.beta == 6;
  })(x + 3);
  const Pattern gate = is_op(Mode::HardSigmoid)(x);
  const auto gated = [=](const Match& found) {
    const Param& param = found.param<opr::Elemwise>(gate);
    return Param{Mode::HardSwish, param.alpha, param.beta};
  };
  const Pattern scaled = (x / std::numbers::sqrt2) | (x * (1 / std::numbers::sqrt2));
  const Pattern cubic = (is_op(Mode::Pow)(x, 3) | ((x * x) * x)) * 0.044715;
  const Pattern tanh = is_op(Mode::Tanh)((x + cubic) * std::sqrt(2 / std::numbers::pi));
  return {
      recognize("hard_sigmoid", x, sixth_of(ramp), Param{Mode::HardSigmoid, 1.0F / 6, 0.5F}),
      recognize("hard_swish", x, sixth_of(x * ramp), Param{Mode::HardSwish, 1.0F / 6, 0.5F}),
      recognize("hard_swish", x, x * gate, gated),
      recognize("silu", x, x * is_op(Mode::Sigmoid)(x), Param{Mode::Silu}),
      recognize("gelu", x, half_product(x, is_op(Mode::Erf)(scaled) + 1), Param{Mode::Gelu}),
      recognize("gelu_tanh", x, half_product(x, tanh + 1), Param{Mode::GeluTanh}),
  };
}

void recognize_activations(Network& network, const CompileOptions& options) {
  std::vector<Rule> rules = clip_rules();
  std::ranges::move(gate_rules(), std::back_inserter(rules));
  rewrite(network, rules, RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"recognize_activations",
                     "Makes one node of a clip, hard-swish, SiLU or GELU that is written out.", 2,
                     Pass::fusion, recognize_activations});

}  // namespace graft::gopt
