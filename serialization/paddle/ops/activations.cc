// The activations that have parameters or are compositions.
#include <cfloat>

#include "graft/opr/arithmetic.h"
#include "graft/opr/channels.h"
#include "graft/opr/io.h"
#include "graft/opr/random.h"
#include "graft/opr/reduce.h"
#include "graft/opr/softmax.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using Mode = opr::Elemwise::Mode;

SymbolVar apply(Mode mode, SymbolVar x, double alpha = 0, double beta = 0) {
  return opr::Elemwise::make({x}, {mode, static_cast<float>(alpha), static_cast<float>(beta)});
}

// From 20 on, the function and its input are the same float32.
SymbolVar softplus(SymbolVar x, double beta, double threshold) {
  const SymbolVar scaled = beta == 1 ? x : x * beta;
  SymbolVar y = apply(Mode::Softplus, scaled);
  if (beta != 1) y = y / beta;
  return threshold >= 20 && x.dtype() != DType::Float64 ? y : opr::where(scaled > threshold, x, y);
}

SymbolVar prelu(Node& node) {
  enum class Slopes : uint8_t { One, ByChannel, ByElement };
  const auto slopes = node.choice<Slopes>(
      "mode",
      {{"all", Slopes::One}, {"channel", Slopes::ByChannel}, {"element", Slopes::ByElement}});
  const dnn::Format format = node.format();
  const SymbolVar x = node.input();
  SymbolVar alpha = node.input("Alpha");
  if (slopes == Slopes::One) alpha = alpha.reshape(TensorShape{});
  if (slopes == Slopes::ByChannel) alpha = opr::along_channels(alpha.flatten(), x, format);
  return opr::Elemwise::make({x, alpha}, Mode::Prelu);
}

SymbolVar clip(Node& node) {
  const SymbolVar x = node.input();
  if (x.dtype() == DType::Float32 && node.is_constant("min") && node.is_constant("max")) {
    const auto bound = [&](const char* name, double otherwise) {
      return std::clamp<double>(node.real(name, otherwise), -FLT_MAX, FLT_MAX);
    };
    return apply(Mode::Clip, x, bound("min", -FLT_MAX), bound("max", FLT_MAX));
  }
  return opr::min(opr::max(x, node.number("min", x.dtype())), node.number("max", x.dtype()));
}

SymbolVar celu(Node& node) {
  const double alpha = node.real("alpha", 1);
  const SymbolVar x = node.input();
  return opr::where(x > 0, x, apply(Mode::Expm1, opr::min(x, 0) / alpha) * alpha);
}

SymbolVar maxout(Node& node) {
  const SymbolVar x = node.input();
  const int64_t groups = node.integer("groups");
  GRAFT_CHECK(groups >= 1, "expected at least 1 group, got ", groups);
  const int axis = normalize_axis(node.integer("axis", 1), node.rank(x));
  return opr::reduce_max(reshape_to(x, {sizes_of(x, 0, axis), size_of_axis(x, axis) / groups,
                                        groups, sizes_of(x, axis + 1)}),
                         {axis + 1});
}

SymbolVar dropout(Node& node) {
  const bool scales = node.choice<bool>(
      "dropout_implementation",
      {{"downgrade_in_infer", true}, {"downscale_in_infer", true}, {"upscale_in_train", false}});
  const double probability = node.real("dropout_prob", 0.5);
  node.optional_input("Seed");
  if (!node.flag("is_test", true) && probability != 0) node.refuse("is_test");
  const SymbolVar x = node.input();
  const auto seed = static_cast<uint32_t>(x.graph().nodes().size());
  const SymbolVar y = opr::Dropout::make(x, opr::scalar(x.graph(), probability), {.seed = seed})[0];
  return scales ? y * (1 - probability) : y;
}

}  // namespace

void add_activations(ConverterTable& table) {
  table.add("brelu", [](Node& node) {
    return apply(Mode::Clip, node.input(), node.real("t_min", 0), node.real("t_max", 24));
  });
  table.add("celu", celu);
  table.add("clip", clip);
  table.add("dropout", dropout);
  table.add("elu",
            [](Node& node) { return apply(Mode::Elu, node.input(), node.real("alpha", 1)); });
  table.add("gelu", [](Node& node) {
    return apply(node.flag("approximate") ? Mode::GeluTanh : Mode::Gelu, node.input());
  });
  table.add("hard_shrink", [](Node& node) {
    const SymbolVar x = node.input();
    return opr::where(opr::abs(x) <= node.real("threshold", 0.5), x.make_scalar(0), x);
  });
  table.add("hard_sigmoid", [](Node& node) {
    return apply(Mode::HardSigmoid, node.input(), node.real("slope", 0.2),
                 node.real("offset", 0.5));
  });
  table.add("hard_swish",
            [](Node& node) { return apply(Mode::HardSwish, node.input(), 1.0 / 6, 0.5); });
  table.add("leaky_relu", [](Node& node) {
    return apply(Mode::LeakyRelu, node.input(), node.real("alpha", 0.02));
  });
  table.add("log_softmax", [](Node& node) {
    return opr::Softmax::make(node.input(), {node.integer("axis", -1), true});
  });
  table.add("logsigmoid", [](Node& node) { return -apply(Mode::Softplus, -node.input()); });
  table.add("maxout", maxout);
  table.add("mish", [](Node& node) {
    return node.input() * opr::tanh(softplus(node.input(), 1, node.real("threshold", 20)));
  });
  table.add("prelu", prelu);
  table.add("relu6", [](Node& node) { return opr::clip(node.input(), 0, 6); });
  table.add("rrelu", [](Node& node) {
    if (!node.flag("is_test", true)) node.refuse("is_test");
    return apply(Mode::LeakyRelu, node.input(), (node.real("lower") + node.real("upper")) / 2);
  });
  table.add("selu", [](Node& node) {
    return apply(Mode::Elu, node.input(), node.real("alpha")) * node.real("scale");
  });
  table.add("softmax", [](Node& node) {
    return opr::Softmax::make(node.input(), {node.integer("axis", -1)});
  });
  table.add("softplus", [](Node& node) {
    return softplus(node.input(), node.real("beta", 1), node.real("threshold", 20));
  });
  table.add("softshrink", [](Node& node) {
    const double bound = node.real("lambda", 0.5);
    return node.input() - apply(Mode::Clip, node.input(), -bound, bound);
  });
  table.add("softsign", [](Node& node) { return node.input() / (opr::abs(node.input()) + 1); });
  table.add("stanh", [](Node& node) {
    return opr::tanh(node.input() * node.real("scale_a")) * node.real("scale_b");
  });
  table.add("tanh_shrink", [](Node& node) { return node.input() - opr::tanh(node.input()); });
  table.add("thresholded_relu", [](Node& node) {
    const SymbolVar x = node.input();
    return opr::where(x > node.real("threshold", 1), x, node.number("value", x.dtype(), 0));
  });
}

}  // namespace graft::serialization::paddle
