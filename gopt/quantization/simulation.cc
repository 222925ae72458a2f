#include "graft/gopt/quantization/simulation.h"

#include <algorithm>
#include <cmath>

#include "graft/gopt/product.h"
#include "graft/graph/evaluate.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/dynamic_quantize.h"
#include "graft/opr/fused_products.h"
#include "graft/opr/io.h"
#include "graft/opr/quantize.h"

namespace graft::gopt {
namespace {

using opr::FakeQuantize;
using opr::ImmutableTensor;

// Other runtimes add the bias to their 32-bit sums, as a count of the sums' steps.
constexpr double most_bias_steps = 1 << 30;

Range range_of(const SymbolVarArray& group, const Statistics& statistics,
               const QuantizeConfig& config) {
  Range all;
  for (const SymbolVar var : group) {
    const auto seen = statistics.ranges.find(var.node());
    if (seen == statistics.ranges.end()) continue;
    all = {std::min(all.low, seen->second.low), std::max(all.high, seen->second.high)};
  }
  if (all.low < all.high) return all;
  for (const SymbolVar var : group) {
    // The result of pooling or reshaping adds nothing to what is known of its input.
    const SymbolVarArray& sources = var.owner().inputs();
    if (!sources.empty() && std::ranges::count(group, sources[0]) > 0) continue;
    const Range assumed = assumed_range(var, config);
    if (all.low == all.high || assumed.low < all.low) all = assumed;
  }
  return all;
}

// Empty if the bias is computed.
std::vector<double> bias_of(const Product& product, const Layer& layer) {
  if (!product.bias) return std::vector<double>(layer.weights().constant()->shape(layer.axis));
  if (product.bias.constant() == nullptr) return {};
  std::vector<double> bias = product.bias.constant()->to_vector<double>();
  for (const double value : bias) {
    GRAFT_CHECK(std::isfinite(value), "expected a finite bias for ", *layer.node, ", got ", value);
  }
  return bias;
}

SymbolVar stored_as_integers(SymbolVar weights, const Grid& grid) {
  ComputingGraph& graph = weights.graph();
  const HostTensorND integers = round_to_grid(weights.constant()->transient(), grid);
  const auto zero = static_cast<double>(grid.zero_point);
  return opr::Dequantize::make(
      ImmutableTensor::adopt(graph, integers, weights.name()),
      ImmutableTensor::make(graph, grid.scales),
      ImmutableTensor::adopt(graph,
                             HostTensorND::full(grid.scales.shape(), zero, integers.dtype())),
      {.axis = grid.axis});
}

SymbolVar quantized_by_rows(SymbolVar x, const Grid& grid, int64_t depth) {
  GRAFT_CHECK(grid.high - grid.low == UINT8_MAX && grid.rounding == dnn::Rounding::Even,
              "dynamic quantization has 8 bits and takes ties to even");
  const auto [integers, scale, zero] = opr::DynamicQuantize::make(x, {.per_row = true});
  return opr::Dequantize::make(integers, scale, zero, {.axis = -1, .block_size = depth});
}

SymbolVar quantized(SymbolVar x, const Grid& grid) {
  const DType dtype = grid.low < 0 ? DType::Int8 : DType::Uint8;
  const SymbolVar scale = ImmutableTensor::make(x.graph(), grid.scales);
  const SymbolVar zero = ImmutableTensor::adopt(
      x.graph(),
      HostTensorND::full(grid.scales.shape(), static_cast<double>(grid.zero_point), dtype));
  if (grid.high - grid.low < UINT8_MAX) {
    GRAFT_CHECK(grid.scales.size() == 1, "expected one scale for an activation of under 8 bits");
    const auto value = [&](int64_t integer) {
      return static_cast<float>(integer - grid.zero_point) * grid.scales.ptr<float>()[0];
    };
    x = opr::clip(x, value(grid.low), value(grid.high));
  }
  const SymbolVar integers =
      opr::Quantize::make(x, scale, zero, {.axis = grid.axis, .rounding = grid.rounding});
  return opr::Dequantize::make(integers, scale, zero, {.axis = grid.axis});
}

// The size of the last axis of each tensor that a matrix product with constant weights reads. The
// tensor's own type may leave it open.
std::map<const VarNode*, int64_t> depths_of(const std::vector<const OperatorNode*>& nodes) {
  std::map<const VarNode*, int64_t> depths;
  for (const OperatorNode* node : nodes) {
    if (!is_any<opr::MatrixMul, opr::MatrixMulBias>(*node)) continue;
    const Product product(node->output());
    const opr::MatrixMulParam& flags = std::get<1>(product.param);
    const Shape& shape = product.weights.type().shape;
    if (flags.transpose_a || !shape.is_known()) continue;
    depths[product.x.node()] = shape[shape.rank() - (flags.transpose_b ? 1 : 2)].value();
  }
  return depths;
}

}  // namespace

Simulation::Simulation(Network network, const std::vector<Layer>& layers,
                       const Statistics& statistics, const QuantizeConfig& config)
    : network_(std::move(network)), statistics_(statistics), config_(config) {
  for (const Layer& layer : layers) layers_.emplace(layer.node, layer);
  if (config.dynamic) {
    for (const Layer& layer : layers) {
      if (layer.kind == Layer::Kind::Embedding) continue;
      placement_.reads.emplace(layer.node, 0);
      grids_.emplace(layer.input().node(), Grid());
    }
    return;
  }
  placement_ = place_quantization(network_, layers);
  for (const SymbolVarArray& group : placement_.groups) {
    const Grid grid = activation_grid(range_of(group, statistics, config), config);
    for (const SymbolVar var : group) grids_.emplace(var.node(), grid);
  }
}

Network Simulation::whole() const {
  Network result = network_;
  Rewriter rewriter(result);
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    SymbolVarArray inputs = rewriter.get(node.inputs());
    bool is_changed = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!placement_.reads.contains({&node, i})) continue;
      inputs[i] = FakeQuantize::make(inputs[i], grids_.at(node.input(i).node()));
      is_changed = true;
    }
    if (const auto layer = layers_.find(&node); layer != layers_.end()) {
      return {rounded(layer->second, inputs)};
    }
    return is_changed ? insert_node(node.shared_op(), inputs).outputs() : SymbolVarArray();
  });
  return result.clone();
}

SymbolVar Simulation::alone(const Layer& layer) const {
  const ComputingGraph::Origin origin(*network_.graph, *layer.node);
  SymbolVarArray inputs = layer.node->inputs();
  if (layer.kind != Layer::Kind::Embedding) {
    inputs[0] = FakeQuantize::make(inputs[0], grids_.at(inputs[0].node()));
  }
  return rounded(layer, inputs);
}

// The layer on `inputs`, whose activations are rounded already.
SymbolVar Simulation::rounded(const Layer& layer, const SymbolVarArray& inputs) const {
  if (layer.kind == Layer::Kind::Embedding) {
    const SymbolVar table = FakeQuantize::make(inputs[0], weight_grid(layer, {}, config_));
    return insert_node(layer.node->shared_op(), {table, inputs[1]}).output();
  }
  Product product(insert_node(layer.node->shared_op(), inputs).output());
  std::vector<double> bias = bias_of(product, layer);
  const HostTensorND& input_scales = grids_.at(layer.input().node()).scales;
  std::vector<double> least_scales;
  if (!input_scales.empty()) {
    for (const double value : bias) {
      least_scales.push_back(std::abs(value) / input_scales.ptr<float>()[0] / most_bias_steps);
    }
  }
  const Grid grid = weight_grid(layer, least_scales, config_);
  product.weights = FakeQuantize::make(product.weights, grid);

  const auto means = statistics_.means.find(layer.node);
  const bool corrects = means != statistics_.means.end();
  if (bias.empty() || (!product.bias && !corrects)) return product.build();
  if (corrects) {
    std::ranges::transform(bias, rounding_shifts(layer, grid, means->second), bias.begin(),
                           std::minus());
  }
  // On the grid of the sums, a runtime that wants an integer bias gets the same one.
  for (size_t i = 0; i < least_scales.size(); ++i) {
    const double step =
        input_scales.ptr<float>()[0] * grid.scales.ptr<float>()[i % grid.scales.size()];
    bias[i] = std::rint(bias[i] / step) * step;
  }
  product.bias = ImmutableTensor::adopt(
      *network_.graph, HostTensorND::of<double>({bias.size()}, bias).astype(DType::Float32),
      cat(layer.weights().name(), "/bias"));
  return product.build();
}

Network realize(const Network& simulated) {
  Network network = simulated.clone();
  run_only(network, {"freeze_parameters"}, 0);
  Rewriter rewriter(network);
  const std::map<const VarNode*, int64_t> depths = depths_of(rewriter.nodes());
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    const auto* fake = node.try_cast_final<FakeQuantize>();
    if (fake == nullptr) return {};
    const SymbolVar x = rewriter.get(node.input(0));
    const Grid& grid = fake->param();
    try {
      if (!grid.scales.empty()) {
        return {x.constant() != nullptr ? stored_as_integers(x, grid) : quantized(x, grid)};
      }
      const auto depth = depths.find(node.output().node());
      GRAFT_CHECK(depth != depths.end(), "expected a matrix product to read it");
      return {quantized_by_rows(x, grid, depth->second)};
    } catch (...) {
      rethrow_naming(node);
    }
  });
  return network.clone();
}

}  // namespace graft::gopt
