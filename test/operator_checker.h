// The part of `AutoOprChecker` that does not depend on the numbers of inputs and outputs.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "graft/graph/node.h"
#include "graft/test/input_generators.h"

namespace graft {

/// Errors are |a - b| / max(1, min(|a|, |b|)). A 16-bit float is allowed one rounding more.
struct CheckerRunOptions {
  double outputs_max_err = 1e-5;
  /// The step of the central differences.
  double numdiff_eps = 1e-2;
  double numdiff_max_err = 1e-3;
  /// The most terms, each of a size near 1, that are summed for one output. Outputs may then be off
  /// by one float32 epsilon more for each term.
  size_t sum_length = 0;
  /// Also checks the gradients' own gradients, for the inputs and for the outputs' gradients.
  bool second_derivatives = false;
  /// Lets outputs be NaN or infinite where the reference is. Otherwise that fails the test.
  bool allow_non_finite = false;
};

namespace detail {

/// The names of the operators in the graphs of this process's finished `AutoOprChecker` cases.
/// Nodes that only a gradient or an unchecked output needs do not count.
std::set<std::string> checked_operators();

class OperatorChecker {
 public:
  using Inputs = std::vector<std::shared_ptr<HostTensorND>>;

  struct Input {
    DType dtype;
    generators::Generator generator = generators::by_type;
    bool allow_grad = true;
  };
  struct Output {
    bool allow_grad = true;
    bool allow_check = true;
  };
  struct Case {
    std::function<SymbolVarArray(const SymbolVarArray&)> build;
    std::function<void(std::vector<HostTensorND>&, const Inputs&)> reference;
    std::vector<Input> inputs;
    std::vector<Output> outputs;
    std::function<void(const Inputs&)> coordinator;
    bool check_grad = true;
  };

  explicit OperatorChecker(Case description);
  OperatorChecker(const OperatorChecker&) = delete;
  OperatorChecker& operator=(const OperatorChecker&) = delete;
  ~OperatorChecker();

  /// For changing how values are made, which may happen between runs.
  Case& values();
  /// For changing what the graph is made from. The next run builds it afresh.
  Case& structure();

  void run(std::span<const TensorShape> shapes, const CheckerRunOptions& options);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace detail
}  // namespace graft
