#include "graft/gopt/quantization/layers.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "graft/dnn/locks.h"
#include "graft/gopt/product.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/graph/suggestion.h"
#include "graft/opr/gather.h"

namespace graft::gopt {
namespace {

// Smaller tables save little, and tend to hold coordinates rather than embeddings.
constexpr int64_t least_table_side = 32;

bool is_weight(SymbolVar var) {
  return var.constant() != nullptr && var.dtype() == DType::Float32 && !var.constant()->empty();
}

std::optional<Layer> as_embedding(const OperatorNode& node) {
  const auto* gather = node.try_cast_final<opr::Gather>();
  if (gather == nullptr || gather->param().axis != 0 || !is_weight(node.input(0))) return {};
  const TensorShape& shape = node.input(0).constant()->shape();
  if (shape.ndim != 2 || std::min(shape[0], shape[1]) < least_table_side) return {};
  return Layer{&node, Layer::Kind::Embedding};
}

std::optional<Layer> as_layer(const OperatorNode& node) {
  const dnn::ForkBarrier barrier;
  static const Pattern any_product = Product::pattern();
  if (!match(any_product, node.output())) return as_embedding(node);
  Product product(node.output());
  if (!is_weight(product.weights) || product.x.constant() != nullptr) return {};
  const int last = product.weights.constant()->shape().ndim - 1;
  if (const auto* conv = product.convolution()) {
    return Layer{&node, Layer::Kind::Convolution,
                 conv->filter_format == dnn::FilterFormat::OIHW ? 0 : last, conv->groups,
                 conv->format == dnn::Format::NCHW ? 1 : -1};
  }
  const opr::MatrixMulParam& flags = std::get<1>(product.param);
  if (last != 1 || flags.transpose_a) return {};
  return Layer{&node, Layer::Kind::Dense, flags.transpose_b ? 0 : 1};
}

void name_layers(Network& network) {
  const std::shared_ptr<ComputingGraph> target = ComputingGraph::make();
  Rewriter rewriter(network, target);
  std::set<std::string> taken;
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    if (!as_layer(node)) return {};
    const std::string stem = node.name().empty() ? node.output().name() : node.name();
    std::string name = stem;
    for (int count = 2; !taken.insert(name).second; ++count) name = cat(stem, '#', count);
    if (name == node.name()) return {};
    const ComputingGraph::Origin origin(*target, name);
    return rewriter.copy(node).outputs();
  });
}

bool is_called(const Layer& layer, const std::string& glob) {
  const auto matches = [&](const std::string& name) {
    return name == glob || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
  };
  return matches(layer.name()) || std::ranges::any_of(layer.node->output()->names(), matches) ||
         std::ranges::any_of(layer.weights()->names(), matches);
}

void check_skips(const std::vector<Layer>& layers, const QuantizeConfig& config) {
  const int64_t count = std::ranges::count(layers, Layer::Kind::Convolution, &Layer::kind);
  for (const int64_t index : config.skip_conv_layers) {
    GRAFT_CHECK(index >= 0 && index < count, "skip_conv_layers: there is no convolution ", index,
                " among the ", count, " to quantize, which count from 0");
  }
  std::vector<std::string> names(layers.size());
  std::ranges::transform(layers, names.begin(), &Layer::name);
  for (const std::string& glob : config.skip_names) {
    GRAFT_CHECK(std::ranges::any_of(layers, [&](const Layer& l) { return is_called(l, glob); }),
                "there is no layer named ", quote(glob), " to skip", suggestion(glob, names));
  }
}

}  // namespace

void run_only(Network& network, const std::vector<std::string>& passes, int threads) {
  CompileOptions options{.threads = threads, .freeze_parameters = true};
  for (const Pass* pass : registered_passes()) {
    if (std::ranges::count(passes, pass->name) == 0) options.disabled_passes.push_back(pass->name);
  }
  run_passes(network, options);
}

Network fold_into_layers(const Network& network, int threads) {
  Network folded = network.clone();
  // None of these fuses two layers, or depends on the processor.
  run_only(folded,
           {"inline_composites", "freeze_parameters", "fuse_matrix_transposes", "fold_constants",
            "simplify_control_flow", "simplify", "recognize_activations", "fuse_pads",
            "fold_batch_norm"},
           threads);
  name_layers(folded);
  return folded;
}

std::vector<Layer> find_layers(const Network& network, const QuantizeConfig& config) {
  const Layer::Kind left_out = config.dynamic ? Layer::Kind::Convolution : Layer::Kind::Embedding;
  std::vector<Layer> layers;
  for (const OperatorNode* node : network.nodes()) {
    const std::optional<Layer> layer = as_layer(*node);
    if (layer && layer->kind != left_out) layers.push_back(*layer);
  }
  GRAFT_CHECK(!layers.empty(), "there is nothing to quantize: expected a matrix product or ",
              config.dynamic ? "an embedding" : "a convolution",
              " with constant float32 weights, outside of If and Loop");
  return layers;
}

std::vector<Layer> without_skipped(const std::vector<Layer>& layers, const QuantizeConfig& config) {
  check_skips(layers, config);
  std::vector<Layer> kept;
  int64_t convolutions = 0;
  for (const Layer& layer : layers) {
    const bool is_listed = layer.kind == Layer::Kind::Convolution &&
                           std::ranges::count(config.skip_conv_layers, convolutions++) > 0;
    const bool is_named = std::ranges::any_of(
        config.skip_names, [&](const std::string& glob) { return is_called(layer, glob); });
    if (is_listed || is_named || (layer.kind == Layer::Kind::Dense && config.skip_dense_layer)) {
      continue;
    }
    kept.push_back(layer);
  }
  return kept;
}

}  // namespace graft::gopt
