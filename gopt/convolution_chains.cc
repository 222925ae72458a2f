// Joining the layers of an NHWC network that each read only the one before.
#include <unordered_map>

#include "graft/dnn/processor.h"
#include "graft/gopt/axis_order.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/convolution.h"
#include "graft/opr/convolution_chain.h"
#include "graft/opr/pooling.h"
#include "graft/opr/transpose.h"

namespace graft::gopt {
namespace {

using LayerChain = dnn::ConvolutionChain;

// A node as a layer, in the old graph.
struct Link {
  LayerChain::Layer layer;
  SymbolVar x;
  SymbolVarArray operands;
  int64_t filter_floats = 0;
  // How often the node reads x.
  size_t reads = 1;
};

bool is_float_image(SymbolVar var) {
  const Shape& shape = var.type().shape;
  return var.dtype() == DType::Float32 && shape.has_rank() && shape.rank() == 4 &&
         !(shape[1] == 1 && shape[2] == 1);
}

std::optional<Link> convolution_link(const OperatorNode& node, const dnn::ConvBias::Param& param) {
  const SymbolVar filter = node.input(1);
  if (param.conv.format != dnn::Format::NHWC || stored_weight(filter) == nullptr ||
      !filter.type().shape.is_known()) {
    return std::nullopt;
  }
  return Link{param, node.input(0), SymbolVarArray(node.inputs().begin() + 1, node.inputs().end()),
              filter.type().shape.nr_elements().value()};
}

// x * gate, or x * gate + x, as squeeze-and-excite ends.
std::optional<Link> gate_link(const OperatorNode& node, opr::Elemwise::Mode mode) {
  const bool adds_input = mode == opr::Elemwise::Mode::MulAdd;
  if (!adds_input && mode != opr::Elemwise::Mode::Mul) return std::nullopt;
  const Shape& shape = node.output().type().shape;
  for (const size_t i : {0, 1}) {
    const SymbolVar x = node.input(i);
    const SymbolVar gate = node.input(1 - i);
    if (x.type().shape == shape && gate.type().shape == Shape{shape[0], 1, 1, shape[3]} &&
        (!adds_input || node.input(2) == x)) {
      return Link{LayerChain::Gate{adds_input}, x, {gate}, 0, adds_input ? size_t{2} : 1};
    }
  }
  return std::nullopt;
}

std::optional<Link> link_of(const OperatorNode& node) {
  if (node.outputs().size() != 1 || !is_float_image(node.output())) return std::nullopt;
  if (const auto* op = node.try_cast_final<opr::ConvBias>()) {
    return convolution_link(node, op->param());
  }
  if (const auto* op = node.try_cast_final<opr::Convolution>()) {
    return convolution_link(node, {op->param()});
  }
  if (const auto* op = node.try_cast_final<opr::Elemwise>()) {
    return gate_link(node, op->param().mode);
  }
  const auto* pooling = node.try_cast_final<opr::Pooling>();
  if (pooling == nullptr || pooling->param().format != dnn::Format::NHWC) return std::nullopt;
  return Link{pooling->param(), node.input(0)};
}

// A layer reads its whole filter for each band, so the filter must be the smaller part. An image of
// unknown size is taken to be about as large as L2.
bool pays(SymbolVar image, int64_t filter_floats) {
  const Shape& shape = image.type().shape;
  const Dim floats = shape[1] * shape[2] * shape[3];
  const auto cache = static_cast<int64_t>(dnn::cache_sizes().l2 / sizeof(float));
  return filter_floats <= (floats.is_known() ? floats.value() : cache) / 2;
}

bool moves_channels_last(const OperatorNode& node) {
  const auto* transpose = node.try_cast_final<opr::Transpose>();
  return transpose != nullptr && transpose->param().order == channels_last_order(4);
}

class Chains {
 public:
  explicit Chains(Network& network) : rewriter_(network) {
    for (const OperatorNode* node : rewriter_.nodes()) {
      if (std::optional<Link> link = link_of(*node)) add(*node, std::move(*link));
    }
  }

  void run() {
    rewriter_.run([&](const OperatorNode& node) -> SymbolVarArray {
      const auto found = chains_.find(&node);
      if (found == chains_.end()) return {};
      const Pending& chain = found->second;
      if (chain.param.layers.size() == 1 && chain.param.format == dnn::Format::NHWC) return {};
      return {opr::ConvolutionChain::make(rewriter_.get(chain.inputs), chain.param)};
    });
  }

 private:
  struct Pending {
    LayerChain::Param param;
    SymbolVarArray inputs;
    // Of its last layer.
    int64_t filter_floats = 0;
  };

  // The chain that the link continues, or a new one.
  Pending take_chain(const Link& link) {
    if (!is_float_image(link.x) || rewriter_.nr_readers(link.x) != link.reads ||
        !pays(link.x, link.filter_floats)) {
      return {.inputs = {link.x}};
    }
    const OperatorNode& before = link.x.owner();
    if (moves_channels_last(before)) return {{.format = dnn::Format::NCHW}, {before.input(0)}};
    const auto found = chains_.find(&before);
    if (found == chains_.end() || found->second.param.layers.size() == LayerChain::most_layers ||
        !pays(link.x, found->second.filter_floats)) {
      return {.inputs = {link.x}};
    }
    return std::move(chains_.extract(found).mapped());
  }

  void add(const OperatorNode& node, Link link) {
    Pending chain = take_chain(link);
    chain.param.layers.push_back(std::move(link.layer));
    chain.inputs.insert(chain.inputs.end(), link.operands.begin(), link.operands.end());
    chain.filter_floats = link.filter_floats;
    chains_.emplace(&node, std::move(chain));
  }

  Rewriter rewriter_;
  // By their last nodes.
  std::unordered_map<const OperatorNode*, Pending> chains_;
};

void chain_convolutions(Network& network, const CompileOptions& options) {
  // A chain chooses its layers' algorithms by itself.
  const auto may_concern_layers = [](const std::string& name) {
    return name.find('/') == std::string::npos || name.starts_with("Convolution/") ||
           name.starts_with("Pooling/");
  };
  if (std::ranges::none_of(options.preferred_algorithms, may_concern_layers)) Chains(network).run();
}

}  // namespace

GRAFT_REGISTER_PASS({"chain_convolutions",
                     "Joins layers in a row, so that they run band by band in the cache.", 2,
                     Pass::layout + 35, chain_convolutions});

}  // namespace graft::gopt
