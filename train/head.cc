#include "graft/train/head.h"

#include <algorithm>
#include <cmath>

#include "graft/graph/node_queries.h"
#include "graft/graph/tensor_generator.h"
#include "graft/opr/convolution.h"
#include "graft/opr/elemwise.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reshape.h"
#include "graft/train/rebuild.h"
#include "graft/train/weights.h"

namespace graft::train {
namespace {

constexpr int64_t most_elements = int64_t{1} << 31;

class HeadReplacer {
 public:
  HeadReplacer(const Network& network, int64_t nr_classes, uint64_t seed)
      : network_(network),
        is_activation_(find_activations(network)),
        nr_classes_(nr_classes),
        random_(seed) {
    for (head_ = &network.outputs.front().var.owner(); !is_layer(*head_);) {
      tail_.push_back(head_);
      head_ = &only_activation(*head_).owner();
    }
  }

  NewHead run() {
    const auto build = [&](ComputingGraph& /*graph*/, const OperatorNode& node,
                           SymbolVarArray& inputs) {
      if (&node == head_) inputs[1] = fresh_weight(inputs[0].graph());
      if (std::ranges::count(tail_, &node) > 0) adapt(node, inputs);
      return SymbolVarArray();
    };
    Network result = rebuild(network_, build).clone();
    result.metadata.erase("classes");
    return {result, names_};
  }

 private:
  bool is_layer(const OperatorNode& node) const {
    return is_any<opr::MatrixMul, opr::Convolution>(node) && !is_activation_[node.input(1)->id()];
  }

  SymbolVar only_activation(const OperatorNode& node) const {
    SymbolVar found;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const SymbolVar input = node.input(i);
      if (node.op().use(i) != Use::Data || !is_activation_[input->id()]) continue;
      GRAFT_CHECK(!found || found == input, "the output joins several layers, at ", node);
      found = input;
    }
    GRAFT_CHECK(found, "no matrix product or convolution leads to the output");
    return found;
  }

  int class_axis(int rank) const {
    if (const auto* op = head_->try_cast_final<opr::Convolution>()) {
      GRAFT_CHECK(op->param().groups == 1, "the last layer, ", *head_, ", has groups");
      return op->param().filter_format == dnn::FilterFormat::OIHW ? 0 : rank - 1;
    }
    return head_->cast_final_safe<opr::MatrixMul>().param().transpose_b ? rank - 2 : rank - 1;
  }

  // It keeps the stored tensor's name, unless something else reads that too, as with tied weights.
  SymbolVar replacement(ComputingGraph& graph, SymbolVar old_var, const HostTensorND& value) {
    SymbolVar stored = old_var;
    while (!stored.owner().inputs().empty()) stored = stored.owner().input(0);
    int64_t nr_readers = 0;
    for (const OperatorNode* node : network_.nodes()) {
      nr_readers += std::ranges::count(node->inputs(), stored);
    }
    names_.push_back(cat(stored.name(), nr_readers > 1 ? ".head" : ""));
    return opr::ImmutableTensor::adopt(graph, value.astype(old_var.dtype()), names_.back())
        .rename(names_.back());
  }

  SymbolVar fresh_weight(ComputingGraph& graph) {
    const SymbolVar old_var = head_->input(1);
    TensorShape shape = old_var.type().shape.known();
    const int axis = class_axis(shape.ndim);
    old_classes_ = std::exchange(shape[axis], 1);
    const auto nr_inputs = std::max<int64_t>(shape.product(0, shape.ndim), 1);
    GRAFT_CHECK(nr_classes_ > 0 && nr_classes_ <= most_elements / nr_inputs, "expected from 1 to ",
                most_elements / nr_inputs, " classes");
    shape[axis] = nr_classes_;
    HostTensorND value(shape);
    const double bound = 1 / std::sqrt(nr_inputs);
    random_.fill_uniform(value, -bound, bound);
    return replacement(graph, old_var, value);
  }

  // False if no size is the old number of classes.
  bool set_classes(std::span<int64_t> sizes) const {
    const auto found = std::find(sizes.rbegin(), sizes.rend(), old_classes_);
    if (found != sizes.rend()) *found = nr_classes_;
    return found != sizes.rend();
  }

  SymbolVar fresh_bias(ComputingGraph& graph, SymbolVar old_var) {
    TensorShape shape = old_var.type().shape.known();
    std::span sizes(shape.dims.data(), shape.ndim);
    // With a single class, the sizes do not tell which axis counts them.
    const auto* op = head_->try_cast_final<opr::Convolution>();
    const int pixel_axes = head_->input(1).type().shape.rank() - 2;
    if (op != nullptr && op->param().format == dnn::Format::NCHW && shape.ndim > pixel_axes) {
      sizes = sizes.first(shape.ndim - pixel_axes);
    }
    set_classes(sizes);
    return replacement(graph, old_var, HostTensorND::zeros(shape));
  }

  void adapt(const OperatorNode& node, SymbolVarArray& inputs) {
    ComputingGraph& graph = inputs[0].graph();
    if (node.same_type<opr::Reshape>()) {
      auto target = unchanged_integers(node.input(1), inputs[1]);
      if (target && !target->empty() && set_classes(std::span(*target).subspan(1))) {
        inputs[1] = opr::integers(graph, *target);
      }
      return;
    }
    const auto* op = node.try_cast_final<opr::Elemwise>();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = node.input(i).type().shape;
      if (node.op().use(i) != Use::Data || is_activation_[node.input(i)->id()] ||
          !shape.is_known() || shape.rank() == 0 || differ(shape.nr_elements(), old_classes_)) {
        continue;
      }
      const bool is_bias = op != nullptr && op->param().mode == opr::Elemwise::Mode::Add;
      GRAFT_CHECK(is_bias || old_classes_ == 1, node, " has a value for each of the old classes");
      if (is_bias) inputs[i] = fresh_bias(graph, node.input(i));
    }
  }

  const Network& network_;
  std::vector<bool> is_activation_;
  int64_t nr_classes_;
  int64_t old_classes_ = 0;
  Random random_;
  const OperatorNode* head_ = nullptr;
  // The nodes between the head and the output.
  std::vector<const OperatorNode*> tail_;
  std::vector<std::string> names_;
};

}  // namespace

NewHead replace_head(const Network& network, int64_t nr_classes, uint64_t seed) {
  try {
    return HeadReplacer(network, nr_classes, seed).run();
  } catch (Error& error) {
    error.add_context(cat("cannot give the model a head for ", nr_classes, " classes"));
    throw;
  }
}

}  // namespace graft::train
