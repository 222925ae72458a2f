// Folding batch normalization, and any other constant scale and shift of each channel, into the
// weights and the bias of the product before it.
#include "graft/opr/batch_norm.h"

#include <algorithm>
#include <cmath>

#include "graft/gopt/constants.h"
#include "graft/gopt/product.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/io.h"
#include "graft/opr/pattern.h"

namespace graft::gopt {
namespace {

using Mode = opr::Elemwise::Mode;

// x * scale + shift, with one value for each channel.
struct Affine {
  std::vector<double> scale;
  std::vector<double> shift;

  // Otherwise, weights that are scaled in advance might overflow or vanish.
  bool is_moderate() const {
    const auto scales = [](double x) {
      return x == 0 || (std::abs(x) > 1e-12 && std::abs(x) < 1e12);
    };
    const auto shifts = [](double x) { return std::abs(x) < 1e30; };
    return std::ranges::all_of(scale, scales) && std::ranges::all_of(shift, shifts);
  }
};

// In 16 bits, scaled weights would lose too much.
bool is_precise(SymbolVar var) {
  return var.dtype() == DType::Float32 || var.dtype() == DType::Float64;
}

std::vector<double> values_of(SymbolVar constant) {
  return constant.constant()->to_vector<double>();
}

// `values` along the axis that is `axis` (-1, -2...) from the back, in the type of `like`.
SymbolVar along_axis(const std::vector<double>& values, int axis, SymbolVar like) {
  TensorShape shape{values.size()};
  while (shape.ndim < -axis) shape.push_back(1);
  const HostTensorND tensor = HostTensorND::of<double>(shape, values).astype(like.dtype());
  return opr::ImmutableTensor::adopt(like.graph(), tensor);
}

std::optional<Affine> affine_of_batch_norm(const OperatorNode& node) {
  if (!std::ranges::all_of(std::span(node.inputs()).subspan(1), &SymbolVar::constant)) return {};
  Affine affine{values_of(node.input(1)), values_of(node.input(2))};
  const std::vector<double> mean = values_of(node.input(3));
  const std::vector<double> variance = values_of(node.input(4));
  const double epsilon = node.cast_final_safe<opr::BatchNorm>().param().epsilon;
  for (size_t i = 0; i < mean.size(); ++i) {
    affine.scale[i] /= std::sqrt(variance[i] + epsilon);
    affine.shift[i] -= mean[i] * affine.scale[i];
  }
  return affine;
}

// The weights' axis of output channels, from the back.
int output_axis(const Product& product) {
  if (const auto* conv = std::get_if<0>(&product.param)) {
    const bool is_first = conv->filter_format == dnn::FilterFormat::OIHW;
    return is_first ? -product.weights.type().shape.rank() : -1;
  }
  return std::get<1>(product.param).transpose_b ? -2 : -1;
}

SymbolVar fold_into(Product product, Affine affine, Rewrite& found, int threads) {
  if (product.residual || product.epilogue.activation != dnn::Activation::Identity) {
    return found.decline("the product has a residual or an activation");
  }
  if (!product.weights.constant() || (product.bias && !product.bias.constant())) {
    return found.decline("the product's weights are not constant");
  }
  if (product.bias) {
    const std::vector<double> bias = values_of(product.bias);
    for (size_t i = 0; i < bias.size(); ++i) affine.shift[i] += bias[i] * affine.scale[i];
  }
  if (!affine.is_moderate()) return found.decline("the scale or the shift is extreme");
  if (std::ranges::any_of(affine.scale, [](double value) { return value != 1; })) {
    const SymbolVar scale = along_axis(affine.scale, output_axis(product), product.weights);
    product.weights = folded(product.weights * scale, threads);
  }
  const bool shifts = std::ranges::any_of(affine.shift, [](double value) { return value != 0; });
  product.bias = shifts ? along_axis(affine.shift, -1, product.weights) : SymbolVar();
  return product.build();
}

// The channel axis of a batch normalization, from the back.
int normalized_axis(SymbolVar y) {
  const int rank = y.type().shape.rank();
  return dnn::channel_axis(y.owner().cast_final_safe<opr::BatchNorm>().param().format, rank) - rank;
}

Pattern batch_norm_of(const Pattern& x) {
  return is_op<opr::BatchNorm>()(x, wildcard(), wildcard(), wildcard(), wildcard())
      .where([](SymbolVar y) { return is_precise(y) && y.type().shape.has_rank(); });
}

Rule batch_norm_rule(int threads) {
  const Pattern product = Product::pattern();
  const auto replace = [=](Rewrite& found) {
    const Product before(found[product]);
    const std::optional<Affine> affine = affine_of_batch_norm(found.root().owner());
    if (!affine) return found.decline("the statistics, the scale or the bias are not constant");
    if (normalized_axis(found.root()) != before.channel_axis()) {
      return found.decline("the normalized axis is not that of the product's channels");
    }
    return fold_into(before, *affine, found, threads);
  };
  return {"fold_batch_norm", batch_norm_of(product), replace, true};
}

// A transposed convolution has no bias of its own, so the shift stays a sum.
Rule transposed_rule(int threads) {
  const Pattern filter = is_constant();
  const Pattern bias = is_constant();
  const Pattern transposed = is_op<opr::ConvolutionBackwardData>([](const auto& param) {
    return param.groups == 1 && param.filter_format == dnn::FilterFormat::OIHW;
  })(filter, wildcard());
  const auto replace = [=](Rewrite& found) {
    std::optional<Affine> affine = affine_of_batch_norm(found.root().owner());
    const auto& param = found.param<opr::ConvolutionBackwardData>(transposed);
    const int rank = found[filter].type().shape.rank();
    const int axis = dnn::channel_axis(param.format, rank) - rank;
    if (!affine || found.root().type().shape.rank() != rank ||
        normalized_axis(found.root()) != axis) {
      return found.decline("the normalization is not a constant one of the product's channels");
    }
    if (found[bias]) {
      const Shape& shape = found[bias].type().shape;
      const size_t count = affine->scale.size();
      if (shape.rank() < -axis || shape[shape.rank() + axis] != count ||
          shape.nr_elements() != count) {
        return found.decline("the constant of shape ", shape, " is not one value for each channel");
      }
      const std::vector<double> values = values_of(found[bias]);
      for (size_t i = 0; i < count; ++i) affine->shift[i] += values[i] * affine->scale[i];
    }
    if (!affine->is_moderate() || found[filter].type().shape[1] != affine->scale.size()) {
      return found.decline("the scale or the shift does not suit the filter");
    }
    const SymbolVar scaled =
        folded(found[filter] * along_axis(affine->scale, 1 - rank, found[filter]), threads);
    const SymbolVar y =
        opr::ConvolutionBackwardData::make(scaled, found[transposed].owner().input(1), {}, param);
    return y + along_axis(affine->shift, axis, y);
  };
  return {"fold_batch_norm_into_transposed", batch_norm_of((transposed + bias) | transposed),
          replace, true};
}

// A scale and shift of all that enters a convolution, where no padding would miss the shift.
Rule input_arithmetic_rule(int threads) {
  const Pattern x = wildcard();
  const Pattern factor = is_constant([](const HostTensorND& value) { return value.size() == 1; });
  const Pattern addend = is_constant([](const HostTensorND& value) { return value.size() == 1; });
  const Pattern product = is_op<opr::Convolution>([](const auto& param) {
    return param.filter_format == dnn::FilterFormat::OIHW &&
           param.padding == dnn::Padding::EXPLICIT &&
           std::ranges::all_of(param.pads, [](int64_t pad) { return pad == 0; });
  })((x * factor) + addend, is_constant());
  const auto replace = [=](Rewrite& found) {
    Product fused(found.root());
    if (!is_precise(fused.x) || found[x].type().shape != fused.x.type().shape) return SymbolVar();
    const std::vector<double> weights = values_of(fused.weights);
    const size_t count = fused.weights.constant()->shape(0);
    const double addend_value = values_of(found[addend])[0];
    // A large shift undoes an offset in the data, and would then cancel only after the sums.
    constexpr double largest_shift = 8;
    if (std::abs(addend_value) > largest_shift) return found.decline("the shift is large");
    Affine affine{values_of(found[factor]), std::vector<double>(count)};
    for (size_t i = 0; i < weights.size(); ++i)
      affine.shift[i / (weights.size() / count)] += weights[i] * addend_value;
    if (!affine.is_moderate()) return found.decline("the scale or the shift is extreme");
    fused.x = found[x];
    fused.weights = folded(fused.weights * along_axis(affine.scale, -1, fused.weights), threads);
    fused.bias = along_axis(affine.shift, -1, fused.weights);
    return fused.build();
  };
  return {"fold_input_arithmetic", product, replace, true};
}

Rule arithmetic_rule(int threads) {
  const Pattern product = Product::pattern().where(is_precise);
  const Pattern factor = is_constant();
  const Pattern divisor = is_constant();
  const Pattern addend = is_constant();
  const Pattern subtrahend = is_constant();
  const auto replace = [=](Rewrite& found) {
    Product before(found[product]);
    if (!before.convolution() && (found[factor] || found[divisor])) {
      return found.decline("scaling the result costs less than copying the matrix");
    }
    for (const Pattern& part : {factor, divisor, addend, subtrahend}) {
      if (!found[part] || before.is_per_channel(found[part])) continue;
      return found.decline("the constant of shape ", found[part].type().shape,
                           " is not one value for each channel");
    }
    // Only weights that are there bound the number of channels.
    if (before.weights.constant() == nullptr || before.weights.constant()->empty()) {
      return found.decline("the product's weights are not constant");
    }
    const auto values = [&](const Pattern& part, double otherwise) {
      return found[part] ? values_of(before.channel_values(found[part]))
                         : std::vector<double>(before.channels().value(), otherwise);
    };
    Affine affine{values(factor, 1), values(addend, 0)};
    std::ranges::transform(affine.scale, values(divisor, 1), affine.scale.begin(), std::divides());
    std::ranges::transform(affine.shift, values(subtrahend, 0), affine.shift.begin(), std::minus());
    return fold_into(before, affine, found, threads);
  };
  const Pattern pattern = (product * factor) | (product / divisor) | (product + addend) |
                          (product - subtrahend) | is_op(Mode::MulAdd)(product, factor, addend);
  return {"fold_channel_arithmetic", pattern, replace, true};
}

SymbolVar as_scale_and_shift(Rewrite& found) {
  const std::optional<Affine> affine = affine_of_batch_norm(found.root().owner());
  if (!affine || !affine->is_moderate()) return {};
  const SymbolVar x = found.new_inputs()[0];
  const int axis = normalized_axis(found.root());
  // Broadcasting would accept one channel where the normalization reports an error.
  if (!x.type().shape.has_rank() || !x.type().shape[x.type().shape.rank() + axis].is_known()) {
    return {};
  }
  return opr::Elemwise::make(
      {x, along_axis(affine->scale, axis, x), along_axis(affine->shift, axis, x)}, Mode::MulAdd);
}

void fold_batch_norm(Network& network, const CompileOptions& options) {
  const Rule lone{"lone_batch_norm", batch_norm_of(wildcard()), as_scale_and_shift};
  rewrite(network,
          {batch_norm_rule(options.threads), transposed_rule(options.threads),
           input_arithmetic_rule(options.threads), arithmetic_rule(options.threads), lone},
          RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"fold_batch_norm",
                     "Folds a constant scale and shift of each channel into the weights.", 2,
                     Pass::fusion + 20, fold_batch_norm});

}  // namespace graft::gopt
