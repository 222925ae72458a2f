// What an operator is given when it must say how its node runs.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "graft/dnn/kernel.h"
#include "graft/graph/tensor.h"

namespace graft {

/// No work: each output is a contiguous range of input 0's memory, from this offset in bytes.
struct View {
  std::vector<size_t> offsets = {0};
};

class Context;

/// The work of a node whose outputs' shapes depend on data. What follows it in the graph is planned
/// once it has run. `run` may be called from several threads at once.
struct DynamicKernel {
  struct Args {
    /// The inputs whose use is `Use::Data`, valid during the call.
    std::span<const HostTensorND> inputs;
    /// As the last run left them. The kernel resizes and fills them.
    std::span<HostTensorND> outputs;
    /// A context for each subgraph among the operator's attributes, in their order.
    std::span<Context> subgraphs;
  };

  std::function<void(const Args&)> run;
};

/// A kernel that only moves parts into a whole or out of it, described so that the planner can
/// leave the parts inside the whole instead. The whole and every part have `rows` rows.
struct Partition {
  enum class Kind : uint8_t {
    /// The output is the whole, and the kernel's inputs are its parts.
    Join,
    /// Input 0 is the whole, and the outputs are parts of it.
    Split,
  };

  Kind kind = Kind::Join;
  size_t rows = 1;
  /// Where each part starts in a row of the whole, in bytes.
  std::vector<size_t> offsets;
  /// Runs where no part can stay in place.
  dnn::Kernel kernel;
};

/// How a node runs.
using Implementation = std::variant<dnn::Kernel, View, DynamicKernel, Partition>;

/// One node in one plan. Its shape rule has accepted the inputs.
class Binder {
 public:
  /// Internal.
  struct Input {
    const TensorLayout* layout;
    const HostTensorND* value;
  };

  /// Internal.
  Binder(std::span<const Input> inputs, const dnn::Problem& problem,
         const dnn::AlgorithmPolicy& policy)
      : inputs_(inputs), problem_(problem), policy_(policy) {}

  /// The kernel's operands: the inputs whose use is `Use::Data`, in order, and the outputs unless
  /// their shapes depend on data.
  const dnn::Problem& problem() const { return problem_; }

  /// These count all of the node's inputs. `value` is for those whose use is `Use::Value`.
  size_t nr_inputs() const { return inputs_.size(); }
  const TensorLayout& input(size_t index) const { return *inputs_[index].layout; }
  const HostTensorND& value(size_t index) const { return *inputs_[index].value; }
  const TensorLayout& output(size_t index = 0) const { return problem_.outputs[index]; }

  /// The best kernel of the operation `Op` that the user's options allow.
  template <class Op>
  dnn::Kernel kernel(const typename Op::Param& param) const {
    return kernel<Op>(param, problem_);
  }
  /// The same, for the same memory seen through other layouts.
  template <class Op>
  dnn::Kernel kernel(const typename Op::Param& param, const dnn::Problem& problem) const {
    return dnn::make_kernel<Op>(param, problem, policy_);
  }

 private:
  std::span<const Input> inputs_;
  const dnn::Problem& problem_;
  const dnn::AlgorithmPolicy& policy_;
};

}  // namespace graft
