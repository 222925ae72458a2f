// Batch normalization in a training step, where it cannot be folded into weights. It costs only
// passes over memory, so it takes in the residual, the clipping and the max pooling that follow it,
// forward and backward.
#include <algorithm>
#include <unordered_map>

#include "graft/dnn/window.h"
#include "graft/graph/node_queries.h"
#include "graft/graph/pass.h"
#include "graft/graph/pattern_rewrite.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/batch_norm.h"
#include "graft/opr/fused_batch_norm.h"
#include "graft/opr/pattern.h"
#include "graft/opr/pooling.h"

namespace graft::gopt {
namespace {

using Mode = opr::Elemwise::Mode;
using ClipParam = opr::BatchNormClip::Param;

bool is_float32(const OperatorNode& node) { return node.output().dtype() == DType::Float32; }

bool clips(const ClipParam& param) {
  return param.low != ClipParam().low || param.high != ClipParam().high;
}

// Apart from its statistics, a normalization can be fused, and repeated without updating them.
void split_statistics(Network& network) {
  Rewriter rewriter(network);
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    const auto* training = node.try_cast_final<opr::BatchNormTraining>();
    if (training == nullptr || !is_float32(node)) return {};
    const SymbolVarArray in = rewriter.get(node.inputs());
    SymbolVarArray outputs = opr::BatchStatistics::make({in[0], in[3], in[4]}, training->param());
    const SymbolVar y = opr::BatchNorm::make(in[0], in[1], in[2], outputs[2], outputs[3],
                                             {training->param().format, training->param().epsilon});
    outputs.insert(outputs.begin(), y);
    return outputs;
  });
}

Pattern unclipped_norm() {
  const auto is_open = [](const ClipParam& param) { return !clips(param); };
  return (is_op<opr::BatchNorm>() | is_op<opr::BatchNormClip>(is_open)).has_dtype(DType::Float32);
}

ClipParam param_of(const OperatorNode& norm) {
  const auto* plain = norm.try_cast_final<opr::BatchNorm>();
  return plain ? ClipParam{plain->param()} : norm.cast_final_safe<opr::BatchNormClip>().param();
}

Rule residual_rule() {
  const Pattern norm = is_op<opr::BatchNorm>().has_dtype(DType::Float32);
  const Pattern residual = wildcard();
  const auto replace = [=](Rewrite& found) {
    if (found[residual] == found[norm]) return found.decline("the result is added to itself");
    if (found[residual].type().shape != found[norm].type().shape) {
      return found.decline("the addend is not sure to have the shape ", found[norm].type().shape);
    }
    SymbolVarArray inputs = found[norm].owner().inputs();
    inputs.push_back(found[residual]);
    return opr::BatchNormClip::make(inputs, param_of(found[norm].owner()))[0];
  };
  return {"fuse_norm_residual", norm + residual, replace, true};
}

Rule clip_rule() {
  const Pattern norm = unclipped_norm();
  const auto replace = [=](Rewrite& found) {
    const auto& function = found.root().owner().cast_final_safe<opr::Elemwise>().param();
    ClipParam param = param_of(found[norm].owner());
    param.low = function.mode == Mode::Relu ? 0 : function.alpha;
    if (function.mode == Mode::Clip) param.high = function.beta;
    return opr::BatchNormClip::make(found[norm].owner().inputs(), param)[0];
  };
  return {"fuse_norm_clip", (is_op(Mode::Relu) | is_op(Mode::Clip))(norm), replace, true};
}

// True if `forward`, a `BatchNormClip`, is the normalization whose gradients `backward` computes.
bool belong_together(const OperatorNode& forward, const OperatorNode& backward) {
  const SymbolVarArray& in = forward.inputs();
  const dnn::BatchNorm::Param norm = param_of(forward).norm;
  const auto& param = backward.cast_final_safe<opr::BatchNormBackward>().param();
  return in.size() == 5 && norm.format == param.format && norm.epsilon == param.epsilon &&
         backward.inputs() == SymbolVarArray{backward.input(0), in[0], in[1], in[3], in[4]};
}

// The operands of `var` if it is this function of two, or else nulls.
std::pair<SymbolVar, SymbolVar> operands_of(Mode mode, SymbolVar var) {
  const auto* function = var ? var.owner().try_cast_final<opr::Elemwise>() : nullptr;
  if (function == nullptr || function->param().mode != mode) return {};
  return {var.owner().input(0), var.owner().input(1)};
}

bool is_number(SymbolVar var, float value) {
  const HostTensorND* constant = var.constant();
  return constant != nullptr && constant->size() == 1 && constant->to_vector<float>()[0] == value;
}

// The gradient of a `BatchNormClip`'s result, and that node. They come from the gradient before the
// clip, as the rules of ReLU and Clip write it: where `y - low` and `high - y` are positive.
std::pair<SymbolVar, const OperatorNode*> before_gate(SymbolVar gated) {
  auto [above, gradient] = operands_of(Mode::SwitchGt0, gated);
  const auto [minuend, low] = operands_of(Mode::Sub, above);
  const SymbolVar y = low ? minuend : above;
  if (!y || !y.owner().same_type<opr::BatchNormClip>()) return {};
  const ClipParam param = param_of(y.owner());
  if (low ? !is_number(low, param.low) : param.low != 0) return {};
  if (param.high != ClipParam().high) {
    const auto [below, inner] = operands_of(Mode::SwitchGt0, gradient);
    const auto [high, subtrahend] = operands_of(Mode::Sub, below);
    if (subtrahend != y || !is_number(high, param.high)) return {};
    gradient = inner;
  }
  if (gradient.type().shape != y.type().shape) return {};
  return {gradient, &y.owner()};
}

void fuse_gates(Network& network) {
  Rewriter rewriter(network);
  rewriter.run([&](const OperatorNode& node) -> SymbolVarArray {
    const auto* backward = node.try_cast_final<opr::BatchNormBackward>();
    if (backward == nullptr || rewriter.nr_readers(node.input(0)) > 1) return {};
    const auto [gradient, forward] = before_gate(node.input(0));
    if (!gradient || !belong_together(*forward, node)) return {};
    SymbolVarArray inputs = forward->inputs();
    inputs.insert(inputs.begin(), gradient);
    return opr::BatchNormClipBackward::make(
        rewriter.get(inputs), {param_of(*forward), backward->param().batch_statistics});
  });
}

// True for max pooling that the fast kernels take, in which every window holds an element.
bool is_movable(const opr::Pooling::Param& param) {
  int64_t taps = 1;
  for (int i = 0; i < std::ssize(param.window); ++i) {
    const dnn::WindowAxis axis = param.axis(i);
    if (axis.dilation > 1 || std::max(axis.pad_begin, axis.pad_end) >= axis.kernel) return false;
    taps *= std::min(axis.kernel, dnn::SignedMaxPooling::most_taps + 1);
  }
  return param.mode == dnn::PoolingMode::Max && param.format == dnn::Format::NHWC &&
         taps <= dnn::SignedMaxPooling::most_taps;
}

// Normalizing and clipping keep the order within a channel, or reverse it. So pooling can come
// first, and the large normalized image is never made, nor is its gradient.
class EarlyPooling {
 public:
  explicit EarlyPooling(Network& network) : rewriter_(network) {
    std::unordered_map<const VarNode*, const OperatorNode*> poolings;
    for (const OperatorNode* node : rewriter_.nodes()) {
      if (node->same_type<opr::Pooling>()) poolings[node->input(0).node()] = node;
      if (!node->same_type<opr::BatchNormClipBackward>()) continue;
      const OperatorNode& spread = node->input(0).owner();
      if (!spread.same_type<opr::PoolingBackward>()) continue;
      const auto pooling = poolings.find(spread.input(1).node());
      if (pooling == poolings.end() || !suit(*pooling->second, spread, *node)) continue;
      poolings_[node] = poolings_[pooling->second] = pooling->second;
    }
  }

  void run() {
    rewriter_.run([&](const OperatorNode& node) -> SymbolVarArray {
      const auto found = poolings_.find(&node);
      if (found == poolings_.end()) return {};
      const auto& window = found->second->cast_final_safe<opr::Pooling>().param();
      const OperatorNode& norm = found->second->input(0).owner();
      const ClipParam param = param_of(norm);
      const SymbolVarArray in = rewriter_.get(norm.inputs());
      const SymbolVar chosen = opr::SignedMaxPooling::make({in[0], in[1]}, window)[0];
      if (&node == found->second) {
        return opr::BatchNormClip::make({chosen, in[1], in[2], in[3], in[4]}, param);
      }
      const SymbolVar g = rewriter_.get(node.input(0).owner().input(0));
      SymbolVarArray grads =
          opr::BatchNormClipBackward::make({g, chosen, in[1], in[2], in[3], in[4]}, {param, false});
      grads[0] = opr::PooledBatchNormBackward::make(
          {grads[0], in[0], in[1], in[3], in[4], grads[1], grads[2]},
          {window, param.norm.epsilon})[0];
      return grads;
    });
  }

 private:
  bool suit(const OperatorNode& pooling, const OperatorNode& spread,
            const OperatorNode& backward) const {
    const SymbolVar y = pooling.input(0);
    const auto& param = backward.cast_final_safe<opr::BatchNormClipBackward>().param();
    return y.owner().same_type<opr::BatchNormClip>() && param.batch_statistics &&
           param.forward.norm.format == dnn::Format::NHWC &&
           identical(y.owner().op().attributes(), to_attributes(param.forward)) &&
           std::ranges::equal(y.owner().inputs(), std::span(backward.inputs()).subspan(1)) &&
           identical(pooling.op().attributes(), spread.op().attributes()) &&
           is_movable(pooling.cast_final_safe<opr::Pooling>().param()) &&
           rewriter_.nr_readers(y) == 2 && rewriter_.nr_readers(spread.output()) == 1;
  }

  Rewriter rewriter_;
  // For each pooling that moves, and for the gradient of its normalization: that pooling.
  std::unordered_map<const OperatorNode*, const OperatorNode*> poolings_;
};

void fuse_training_norms(Network& network, const CompileOptions& options) {
  if (!may_hold<opr::BatchNormTraining, opr::BatchNormBackward>(network)) return;
  split_statistics(network);
  rewrite(network, {residual_rule(), clip_rule()}, RewriteOptions::in_pass(options));
  fuse_gates(network);
  EarlyPooling(network).run();
}

}  // namespace

GRAFT_REGISTER_PASS({"fuse_training_norms",
                     "Fuses batch normalization with a residual, a clip and max pooling, "
                     "and their gradients likewise.",
                     2, Pass::layout + 10, fuse_training_norms});

}  // namespace graft::gopt
