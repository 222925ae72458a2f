// From float operators between Quantize and Dequantize nodes to integer kernels. A product of two
// dequantized tensors becomes an integer product with a float result, which then takes in what
// follows it, node by node, until a Quantize makes its output 8-bit.
#include <numeric>

#include "graft/dnn/elemwise_table.h"
#include "graft/gopt/constants.h"
#include "graft/gopt/product.h"
#include "graft/gopt/requantized.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/elemwise.h"
#include "graft/opr/gather.h"
#include "graft/opr/pattern.h"
#include "graft/opr/pooling.h"
#include "graft/opr/quantize.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"

namespace graft::gopt {
namespace {

using opr::Dequantize;

bool has_grid(SymbolVar var) { return Grid::of(var.owner()).has_value(); }
bool is_dequantized(SymbolVar var) { return Grid::under(var).has_value(); }
Grid grid_of(SymbolVar var) { return Grid::of(var.owner()).value_or(Grid()); }

Pattern quantized(const Pattern& x) {
  return is_op<opr::Quantize>()(x, wildcard(), wildcard()).where(has_grid);
}
Pattern dequantized(const Pattern& x = wildcard()) {
  return is_op<Dequantize>()(x, wildcard(), wildcard()).where(has_grid);
}

// What gives `var`, on another first input.
SymbolVar with_input(SymbolVar var, SymbolVar first) {
  SymbolVarArray inputs = var.owner().inputs();
  inputs[0] = first;
  return insert_node(var.owner().shared_op(), inputs).output();
}

bool is_single(SymbolVar var) { return var.type().shape.nr_elements() == 1; }

bool has_one_scale(const OperatorNode& node) {
  return is_single(node.input(1)) && is_single(node.input(2));
}

// True if a Dequantize has one scale for each block of that size along the axis, where 0 means one
// for each place on it.
bool scales_along(const OperatorNode& node, int axis, const Dim& block_size = 0) {
  const Dequantize::Param& param = node.cast_final_safe<Dequantize>().param();
  const Shape& shape = node.output().type().shape;
  const Shape& scales = node.input(1).type().shape;
  const int rank = shape.has_rank() ? shape.rank() : 0;
  const bool is_that_axis =
      param.axis == axis || param.axis == (axis < 0 ? axis + rank : axis - rank);
  return is_that_axis && block_size == param.block_size && scales == node.input(2).type().shape &&
         (param.block_size > 0 || (scales.is_known() && !is_single(node.input(1))));
}

Rule round_trip_rule() {
  const Pattern bytes = wildcard();
  const Pattern real = dequantized(bytes);
  return {"cancel_round_trip", quantized(real), [=](Rewrite& found) {
            return grid_of(found.root()) == grid_of(found[real]) ? found[bytes] : SymbolVar();
          }};
}

SymbolVar move_bytes(Rewrite& found) {
  const OperatorNode& node = found.root().owner();
  const OperatorNode& real = node.input(0).owner();
  const auto moved = [&] {
    const SymbolVar bytes = with_input(found.root(), real.input(0));
    return node.same_type<opr::Gather>() ? bytes : folded(bytes);
  };
  if (has_one_scale(real)) return with_input(real.output(), moved());
  const auto* gather = node.try_cast_final<opr::Gather>();
  const Shape& table = real.output().type().shape;
  if (!gather || !table.is_known() || table.rank() != 2 || gather->param().axis % 2 != 0) return {};
  if (scales_along(real, 1)) {
    return Dequantize::make(moved(), real.input(1), real.input(2), {.axis = -1});
  }
  if (!scales_along(real, 0) || table[1] == 0) return {};
  const auto of_rows = [&](size_t input) {
    return with_input(found.root(), reshaped(real.input(input), {table[0].value(), 1}));
  };
  return Dequantize::make(moved(), of_rows(1), of_rows(2),
                          {.axis = -1, .block_size = table[1].value()});
}

// Moving bytes is cheaper than moving floats, and an embedding table is never dequantized whole.
Rule movement_rule() {
  const Pattern movement = is_op<opr::Reshape>() | is_op<opr::Squeeze>() | is_op<opr::Unsqueeze>() |
                           is_op<opr::Transpose>() | is_op<opr::Slice>() | is_op<opr::Gather>();
  const auto reads_bytes = [](SymbolVar var) {
    const OperatorNode& source = var.owner().input(0).owner();
    return source.same_type<Dequantize>() && dnn::is_8_bit(source.input(0).dtype());
  };
  return {"move_bytes", movement.where(reads_bytes), move_bytes};
}

// Rounding commutes with these, and before them it is free or can be fused.
Rule early_quantize_rule() {
  const Pattern maximum =
      is_op<opr::Pooling>([](const auto& param) { return param.mode == dnn::PoolingMode::Max; });
  const Pattern inner =
      maximum | is_op<opr::Concat>() | is_op<opr::Reshape>() | is_op<opr::Squeeze>();
  const auto replace = [=](Rewrite& found) {
    const OperatorNode& node = found[inner].owner();
    SymbolVarArray inputs = node.inputs();
    for (SymbolVar& input : inputs) {
      if (!is_floating(input.dtype())) continue;
      if (!is_dequantized(input) && !match(Requantized::pattern(), input)) return SymbolVar();
    }
    for (SymbolVar& input : inputs) {
      if (is_floating(input.dtype())) input = with_input(found.root(), input);
    }
    const ComputingGraph::Origin origin(found.root().graph(), node);
    return insert_node(node.shared_op(), inputs).output();
  };
  return {"quantize_early", quantized(inner), replace, true};
}

// Why the product of two Dequantize nodes cannot run on integers, or nothing.
std::string_view obstacle(Product& product) {
  const OperatorNode& x = product.x.owner();
  const OperatorNode& weights = product.weights.owner();
  const Shape& shape = product.weights.type().shape;
  if (!dnn::is_8_bit(x.input(0).dtype()) || !dnn::is_8_bit(weights.input(0).dtype()) ||
      product.original.dtype() != DType::Float32) {
    return "only 8 bits and float32 have kernels";
  }
  if (!shape.is_known() || shape.nr_elements() == 0) return "the weights have no fixed size";
  const dnn::Convolution::Param* conv = product.convolution();
  const auto* flags = std::get_if<opr::MatrixMulParam>(&product.param);
  if (flags && (flags->transpose_a || shape.rank() != 2)) return "it is not rows times one matrix";
  const bool outputs_first =
      conv ? conv->filter_format == dnn::FilterFormat::OIHW : flags->transpose_b;
  const int axis = outputs_first ? 0 : shape.rank() - 1;
  if (!has_one_scale(weights) && !scales_along(weights, axis)) {
    return "the weights' scales vary within a sum";
  }
  if (!has_one_scale(x) && (conv || !scales_along(x, -1, shape[1 - axis]))) {
    return "the input's scales vary within a sum";
  }
  return largest_sum(product.weights, shape[axis].value()) > INT32_MAX
             ? "its sums might not fit int32"
             : "";
}

SymbolVar lower_product(Rewrite& found) {
  Product product(found.root());
  if (const std::string_view reason = obstacle(product); !reason.empty()) {
    return found.decline(reason);
  }
  const SymbolVarArray& x = product.x.owner().inputs();
  SymbolVarArray w = product.weights.owner().inputs();
  const dnn::Convolution::Param* conv = product.convolution();
  if (!conv && std::get<opr::MatrixMulParam>(product.param).transpose_b) {
    w[0] = folded(opr::Transpose::make(w[0], {1, 0}));
  }
  Requantized fused(conv ? opr::IntegerConvolution::make(x[0], w[0], x[2], w[2], *conv)
                         : opr::IntegerMatrixMul::make(x[0], w[0], x[2], w[2]));
  if (x[1].constant() != nullptr && is_single(x[1])) {
    fused.scale_channels(x[1]);
  } else {
    fused.scale_rows(x[1]);
  }
  fused.scale_channels(w[1]);
  if (product.bias) fused.add_bias(product.bias);
  if (product.residual && !fused.add(product.residual)) {
    return found.decline("the residual is not sure to have the product's shape");
  }
  fused.activate(product.epilogue.activation, product.epilogue.alpha, product.epilogue.beta);
  return fused.build();
}

Rule product_rule() {
  const auto is_quantized = [](SymbolVar y) {
    return y.owner().input(0).owner().same_type<Dequantize>() &&
           y.owner().input(1).owner().same_type<Dequantize>();
  };
  return {"lower_product", Product::pattern().where(is_quantized), lower_product};
}

// The products that files spell in integers.
Rule sums_rule() {
  const Pattern sums =
      (is_op<opr::IntegerConvolution>() | is_op<opr::IntegerMatrixMul>()).where([](SymbolVar y) {
        return y.owner().input(1).type().shape.is_known();
      });
  const Pattern offsets = wildcard();
  const auto replace = [=](Rewrite& found) {
    Requantized fused(found[sums]);
    return !found[offsets] || fused.offset(found[offsets]) ? fused.build() : SymbolVar();
  };
  return {"lower_sums", is_op<opr::Cast>()(sums | (sums + offsets)).has_dtype(DType::Float32),
          replace, true};
}

// Rules by which what `source` matches takes in the node after it. `open` takes it apart.
std::vector<Rule> growth_rules(const Pattern& source, const Pattern& operand, bool is_fusion,
                               const std::function<std::optional<Requantized>(Rewrite&)>& open) {
  const auto rule = [=](const char* name, const Pattern& pattern, const auto& grow) {
    const auto replace = [=](Rewrite& found) {
      std::optional<Requantized> fused = open(found);
      if (fused && found[operand] != found[source] && grow(*fused, found)) return fused->build();
      return found.decline("the integer kernel has no place for it");
    };
    return Rule{name, pattern, replace, is_fusion};
  };
  const Pattern activation = is_op<opr::Elemwise>(
      [](const auto& param) { return dnn::as_activation(param.mode).has_value(); })(source);
  return {rule("requantize_sum", source + operand,
               [=](Requantized& fused, Rewrite& found) { return fused.add(found[operand]); }),
          rule("requantize_activation", activation,
               [=](Requantized& fused, Rewrite& found) {
                 const auto& [mode, alpha, beta] = found.param<opr::Elemwise>(activation);
                 return fused.activate(dnn::as_activation(mode).value_or(dnn::Activation()), alpha,
                                       beta);
               }),
          rule("requantize", quantized(source), [](Requantized& fused, Rewrite& found) {
            fused.quantize(grid_of(found.root()));
            return true;
          })};
}

std::vector<Rule> fusion_rules() {
  const Pattern reals = Requantized::pattern().has_dtype(DType::Float32);
  const Pattern bytes = Requantized::pattern();
  const Pattern rounded = dequantized(bytes);
  const Pattern operand = wildcard();
  std::vector<Rule> rules = growth_rules(reals | rounded, operand, true, [=](Rewrite& found) {
    std::optional<Requantized> fused(found[reals] ? found[reals] : found[bytes]);
    return found[reals] || fused->dequantize(grid_of(found[rounded])) ? fused : std::nullopt;
  });
  const auto scale = [=](Rewrite& found) {
    Requantized fused(found[reals]);
    return found[operand] != found[reals] && fused.multiply(found[operand]) ? fused.build()
                                                                            : SymbolVar();
  };
  rules.push_back({"requantize_factor", reals * operand, scale, true});
  return rules;
}

// A mean over all the spatial axes, as one window.
std::optional<dnn::Pooling::Param> as_pooling(const opr::ReduceParam& mean, const Shape& x) {
  if (!x.has_rank() || x.rank() < 3 || x.rank() > 5) return std::nullopt;
  std::vector<int64_t> axes = mean.axes;
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::ranges::sort(axes);
  for (const dnn::Format format : {dnn::Format::NCHW, dnn::Format::NHWC}) {
    std::vector<int64_t> spatial(x.rank() - 2);
    std::iota(spatial.begin(), spatial.end(), dnn::spatial_axis(format, 0));
    if (axes != spatial) continue;
    dnn::Pooling::Param pooling{.mode = dnn::PoolingMode::Average, .format = format};
    for (const int64_t axis : axes) {
      if (!x[axis].is_known() || x[axis] == 0) return std::nullopt;
      pooling.window.push_back(x[axis].value());
    }
    return pooling;
  }
  return std::nullopt;
}

Rule average_rule() {
  const Pattern x = dequantized();
  const Pattern pool = is_op<opr::Pooling>()(x);
  const Pattern mean = is_op<opr::Reduce>(
      [](const auto& param) { return param.mode == opr::Reduce::Mode::Mean; })(x);
  const auto replace = [=](Rewrite& found) {
    const opr::ReduceParam* reduce = found[mean] ? &found.param<opr::Reduce>(mean) : nullptr;
    const auto pooling =
        reduce ? as_pooling(*reduce, found[x].type().shape) : found.param<opr::Pooling>(pool);
    if (!pooling || !opr::QuantizedPooling::takes(*pooling)) return SymbolVar();
    const Grid grid = grid_of(found[x]);
    const SymbolVar y =
        opr::QuantizedPooling::make(found[x].owner().input(0), {*pooling, {grid.zero, grid.scale}});
    return reduce && !reduce->keep_dims ? opr::Squeeze::make(y, reduce->axes) : y;
  };
  return {"lower_average", pool | mean, replace};
}

void lower_quantized(Network& network, const CompileOptions& options) {
  if (!may_hold<Dequantize, opr::IntegerMatrixMul, opr::IntegerConvolution>(network)) return;
  const auto is_integer_node = [](const OperatorNode* node) {
    return is_any<Dequantize, opr::IntegerMatrixMul, opr::IntegerConvolution>(*node);
  };
  if (std::ranges::none_of(network.nodes(), is_integer_node)) return;
  std::vector<Rule> rules{round_trip_rule(), movement_rule(), early_quantize_rule(),
                          product_rule(),    sums_rule(),     average_rule()};
  std::ranges::move(fusion_rules(), std::back_inserter(rules));
  rewrite(network, rules, RewriteOptions::in_pass(options));
  // What no product could take in gets a kernel of its own.
  const Pattern x = dequantized();
  const auto open = [=](Rewrite& found) { return std::optional<Requantized>(found[x]); };
  std::ranges::move(growth_rules(x, dequantized(), false, open), std::back_inserter(rules));
  rewrite(network, rules, RewriteOptions::in_pass(options));
}

}  // namespace

GRAFT_REGISTER_PASS({"lower_quantized",
                     "Runs what lies between Dequantize and Quantize on integer kernels.", 2,
                     Pass::fusion + 5, lower_quantized});

}  // namespace graft::gopt
