// Moving images to NHWC. Each node that moves is followed by a transpose back, which dies unless a
// node outside the region reads it.
#include "graft/graph/channels_last.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "graft/gopt/axis_order.h"
#include "graft/gopt/constants.h"
#include "graft/gopt/movement.h"
#include "graft/graph/pass.h"
#include "graft/graph/rewriter.h"
#include "graft/opr/reshape.h"
#include "graft/opr/transpose.h"

namespace graft::gopt {
namespace {

SymbolVar to_channels_last(SymbolVar x, int rank) {
  const Shape& shape = x.type().shape;
  if (shape.has_rank() && shape.rank() < rank) {
    std::vector<int64_t> leading(rank - shape.rank());
    std::iota(leading.begin(), leading.end(), 0);
    x = folded(opr::Unsqueeze::make(x, leading));
  }
  return folded(opr::Transpose::make(x, channels_last_order(rank)));
}

SymbolVar to_channels_first(SymbolVar image, int rank) {
  std::vector<int64_t> order(rank);
  for (int axis = 0; axis < rank; ++axis) order[axis] = ChannelsLast::moved_axis(axis, rank);
  return opr::Transpose::make(image, order);
}

class Regions final : public ChannelsLast {
 public:
  explicit Regions(Network& network) : rewriter_(network) {}

  bool run() {
    return rewriter_.run([&](const OperatorNode& node) {
      node_ = &node;
      undoes_transposes_ = undoes_transposes_ || leaves_with_channels_last(node);
      node.op().channels_last(*this);
      if (ends_a_shuffle(node)) {
        const SymbolVar shuffled = rewriter_.copy(node).output();
        converted_[node.output().node()] = to_channels_last(shuffled, shuffled.type().shape.rank());
      }
      return std::exchange(results_, {});
    });
  }

  // True if the graph itself moved the channels of an image in a region to the end.
  bool undoes_transposes() const { return undoes_transposes_; }

 private:
  bool leaves_with_channels_last(const OperatorNode& node) const {
    const auto* transpose = node.try_cast_final<opr::Transpose>();
    if (transpose == nullptr || !is_converted(0)) return false;
    const std::vector<int64_t>& order = transpose->param().order;
    return order.size() > 3 && order == channels_last_order(static_cast<int>(order.size()));
  }

  // A pixel shuffle or a channel shuffle splits the axes of an image, permutes them and merges them
  // again. The region goes on behind it, and its transpose merges with those on either side.
  bool ends_a_shuffle(const OperatorNode& node) const {
    if (!node.same_type<opr::Reshape>()) return false;
    const OperatorNode& middle = node.input(0).owner();
    const auto* transpose = middle.try_cast_final<opr::Transpose>();
    if (transpose == nullptr || !middle.input(0).owner().same_type<opr::Reshape>()) return false;
    const SymbolVar image = middle.input(0).owner().input(0);
    const Shape& before = image.type().shape;
    const Shape& after = node.output().type().shape;
    const std::vector<int64_t>& order = transpose->param().order;
    return converted_.contains(image.node()) && before.has_rank() && after.has_rank() &&
           after.rank() == before.rank() && std::ssize(order) > before.rank() && order[0] == 0;
  }

  const OperatorNode& node() const override { return *node_; }

  bool is_converted(size_t input) const override {
    const SymbolVar var = node_->input(input);
    return converted_.contains(var.node()) && var.type().shape.has_rank();
  }

  SymbolVar image(size_t index, int rank) override {
    const SymbolVar var = node_->input(index);
    if (is_converted(index) && var.type().shape.rank() == rank) return converted_.at(var.node());
    SymbolVar& moved = entries_[{var->id(), rank}];
    if (!moved) moved = to_channels_last(input(index), rank);
    return moved;
  }

  SymbolVar input(size_t index) override { return rewriter_.get(node_->input(index)); }

  void replace(const SymbolVarArray& outputs, size_t nr_images) override {
    GRAFT_CHECK(outputs.size() == node_->outputs().size() && nr_images <= outputs.size(),
                "expected ", node_->outputs().size(), " variables to replace ", *node_, ", got ",
                outputs.size(), " with ", nr_images, " images");
    results_ = outputs;
    for (size_t i = 0; i < nr_images; ++i) {
      const Shape& shape = outputs[i].type().shape;
      const int rank = (shape.has_rank() ? shape : node_->output(i).type().shape).rank();
      converted_[node_->output(i).node()] = outputs[i];
      results_[i] = to_channels_first(outputs[i], rank);
    }
  }

  Rewriter rewriter_;
  const OperatorNode* node_ = nullptr;
  SymbolVarArray results_;
  bool undoes_transposes_ = false;
  // By old variable: what a region has computed, and what has been transposed to enter one.
  std::unordered_map<const VarNode*, SymbolVar> converted_;
  std::map<std::pair<size_t, int>, SymbolVar> entries_;
};

// Exports from TensorFlow put transposes around each convolution, which hid its neighbours.
void fuse_again(Network& network, const CompileOptions& options) {
  for (const Pass* pass : registered_passes()) {
    if (pass->order < Pass::fusion || pass->order >= Pass::layout) continue;
    if (std::ranges::count(options.disabled_passes, pass->name) == 0) pass->run(network, options);
  }
}

void channels_last(Network& network, const CompileOptions& options) {
  Regions regions(network);
  if (!regions.run()) return;
  rewrite(network, movement_rules(), RewriteOptions::in_pass(options));
  if (regions.undoes_transposes()) fuse_again(network, options);
}

}  // namespace

GRAFT_REGISTER_PASS({"channels_last",
                     "Moves regions of images to NHWC, and cancels the transposes between.", 2,
                     Pass::layout, channels_last});

}  // namespace graft::gopt
