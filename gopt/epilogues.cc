// Fusing what comes before and after a convolution or a matrix product into it.
#include "graft/dnn/elemwise_table.h"
#include "graft/dnn/window.h"
#include "graft/gopt/constants.h"
#include "graft/gopt/product.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/integer_lists.h"
#include "graft/opr/pad.h"
#include "graft/opr/pattern.h"

namespace graft::gopt {
namespace {

Rule addend_rule() {
  const Pattern product = Product::pattern();
  const Pattern addend = wildcard();
  const auto replace = [=](Rewrite& found) {
    Product fused(found[product]);
    const SymbolVar other = found[addend];
    if (fused.epilogue.activation != dnn::Activation::Identity) {
      return found.decline("the sum comes after the activation");
    }
    if (other == fused.original) return found.decline("the product is added to itself");
    const bool is_bias = fused.is_per_channel(other);
    if (is_bias && !fused.bias) {
      fused.bias = fused.channel_values(other);
    } else if (is_bias && fused.bias.constant() && other.constant()) {
      fused.bias = folded(fused.bias + fused.channel_values(other));
    } else if (other.type().shape != fused.original.type().shape) {
      return found.decline("the addend of shape ", other.type().shape,
                           " is not sure to be a first bias or to have the product's shape ",
                           fused.original.type().shape);
    } else if (fused.residual) {
      return found.decline("the product has a residual already");
    } else {
      fused.residual = other;
    }
    return fused.build();
  };
  return {"fuse_addend", product + addend, replace, true};
}

Rule activation_rule() {
  const Pattern product = Product::pattern();
  const Pattern activation = is_op<opr::Elemwise>(
      [](const auto& param) { return dnn::as_activation(param.mode).has_value(); })(product);
  const auto replace = [=](Rewrite& found) {
    Product fused(found[product]);
    if (fused.epilogue.activation != dnn::Activation::Identity) {
      return found.decline("the product has an activation already");
    }
    const auto& param = found.param<opr::Elemwise>(activation);
    fused.epilogue.activation = dnn::as_activation(param.mode).value_or(dnn::Activation::Identity);
    fused.epilogue.alpha = param.alpha;
    fused.epilogue.beta = param.beta;
    return fused.build();
  };
  return {"fuse_activation", activation, replace, true};
}

// The residual squeeze-and-excite block, x + x * gate, in one pass over x.
Rule gated_sum_rule() {
  const Pattern x = wildcard();
  const Pattern gate = wildcard();
  const auto replace = [=](Rewrite& found) {
    if (found.root().dtype() != DType::Float32) return SymbolVar();
    return opr::Elemwise::make({found[x], found[gate], found[x]}, opr::Elemwise::Mode::MulAdd);
  };
  return {"fuse_gated_sum", x + (x * gate), replace, true};
}

// A scale and shift that an activation keeps from being folded, in one pass.
Rule late_arithmetic_rule() {
  const Pattern product = is_op<opr::ConvBias>();
  const Pattern factor = is_constant();
  const Pattern addend = is_constant();
  const auto replace = [=](Rewrite& found) {
    if (found.root().dtype() != DType::Float32) return SymbolVar();
    return opr::Elemwise::make({found[product], found[factor], found[addend]},
                               opr::Elemwise::Mode::MulAdd);
  };
  return {"fuse_late_arithmetic", (product * factor) + addend, replace, true};
}

// The starts and then the ends of all `rank` axes, if they are known.
std::optional<std::vector<int64_t>> pads_of(const OperatorNode& pad, int rank) {
  const HostTensorND* listed = pad.input(1).constant();
  if (listed == nullptr) return std::nullopt;
  const std::vector<int64_t> sizes = listed->to_vector<int64_t>();
  const auto axes = opr::IntegerLists(pad).axes(3, sizes.size() / 2, rank);
  if (!axes) return std::nullopt;
  std::vector<int64_t> pads(2 * static_cast<size_t>(rank));
  for (size_t i = 0; i < axes->size(); ++i) {
    pads[(*axes)[i]] = sizes[i];
    pads[(*axes)[i] + rank] = sizes[i + axes->size()];
  }
  return pads;
}

SymbolVar absorb_pad(Rewrite& found) {
  Product fused(found.root());
  dnn::Convolution::Param& conv = *fused.convolution();
  const OperatorNode& pad = fused.x.owner();
  if (pad.cast_final_safe<opr::Pad>().param().mode != opr::Pad::Mode::Constant ||
      !match(0.0, pad.input(2))) {
    return found.decline("the padding is not sure to be zeros");
  }
  if (conv.padding == dnn::Padding::VALID) {
    conv.pads.clear();
  } else if (conv.padding != dnn::Padding::EXPLICIT) {
    return found.decline("the convolution's own padding is ", conv.padding);
  }
  const int rank = fused.original.type().shape.rank();
  const auto pads = pads_of(pad, rank);
  if (!pads) return found.decline("the pads are not constant");
  const int channels = dnn::channel_axis(conv.format, rank);
  for (int i = 0; i < 2 * rank; ++i) {
    const bool is_spatial = i % rank != 0 && i % rank != channels;
    if (is_spatial ? (*pads)[i] < 0 || (*pads)[i] > INT16_MAX : (*pads)[i] != 0) {
      return found.decline("the pads ", *pads, " are more than a border around each image");
    }
  }
  const int nr_spatial = rank - 2;
  std::vector<int64_t> sums(2 * static_cast<size_t>(nr_spatial));
  for (int i = 0; i < nr_spatial; ++i) {
    const dnn::WindowAxis own = dnn::window_axis(i, nr_spatial, 1, {}, {}, conv.pads);
    const int axis = dnn::spatial_axis(conv.format, i);
    sums[i] = own.pad_begin + (*pads)[axis];
    sums[i + nr_spatial] = own.pad_end + (*pads)[axis + rank];
  }
  conv.padding = dnn::Padding::EXPLICIT;
  conv.pads = std::move(sums);
  fused.x = pad.input(0);
  return fused.build();
}

void fuse_pads(Network& network, const CompileOptions& options) {
  const Pattern padded =
      (is_op<opr::Convolution>() | is_op<opr::ConvBias>()).where([](SymbolVar y) {
        return y.type().shape.has_rank() && y.owner().input(0).owner().same_type<opr::Pad>();
      });
  rewrite(network, Rule{"fuse_pad", padded, absorb_pad}, RewriteOptions::in_pass(options));
}

void fuse_epilogues(Network& network, const CompileOptions& options) {
  rewrite(network, {addend_rule(), activation_rule(), gated_sum_rule(), late_arithmetic_rule()},
          RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"fuse_pads", "Makes a border of zeros part of the convolution after it.", 2,
                     Pass::fusion + 10, fuse_pads});

GRAFT_REGISTER_PASS({"fuse_epilogues",
                     "Fuses a bias, a residual and an activation into a convolution or a product.",
                     2, Pass::fusion + 30, fuse_epilogues});

}  // namespace graft::gopt
