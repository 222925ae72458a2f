// Checks every fast algorithm of an operation against its reference.
//
//   KernelChecker::of<dnn::Add>({.m = 3}).expect_algorithms({"eigen"}).run({s, s}, {s});
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graft/dnn/kernel.h"
#include "graft/graph/comparison.h"
#include "graft/test/input_generators.h"

namespace graft {

/// Each `run` tries every applicable algorithm on every instruction set that the processor has, on
/// one thread and on three, and in place where the kernel offers that. Tensors sit at element
/// alignment between guard bytes; outputs and workspaces start out poisoned. A difference, a write
/// outside the outputs, or a second run with other bits fails the current GoogleTest test.
class KernelChecker {
 public:
  using Generator = generators::Generator;

  explicit KernelChecker(dnn::Operation operation) : operation_(std::move(operation)) {}
  template <class Op>
  static KernelChecker of(const typename Op::Param& param = {}) {
    return KernelChecker(dnn::Operation::of<Op>(param));
  }

  /// The default is normal for floats, and uniform within ±100 for integers.
  KernelChecker& set_generator(size_t input, Generator generator);
  /// Inputs that kernels may treat as weights.
  KernelChecker& set_lasting(std::vector<size_t> inputs);
  /// The default is 1e-4 of the largest output, and one rounding more for 16-bit floats.
  KernelChecker& set_tolerance(const Tolerance& tolerance);
  /// Fails a run to which one of these does not apply, so that a test cannot pass by checking
  /// nothing.
  KernelChecker& expect_algorithms(std::vector<std::string> names);

  /// Layouts may have strides. A `TensorShape` is a contiguous float32 layout.
  KernelChecker& run(const std::vector<TensorLayout>& inputs,
                     const std::vector<TensorLayout>& outputs);

  /// Like `run` on given inputs, and every algorithm, the reference too, must give `expected`.
  KernelChecker& run_known(const std::vector<HostTensorND>& inputs,
                           const std::vector<HostTensorND>& expected);

 private:
  void check_algorithms(dnn::Problem problem, const std::vector<HostTensorND>& inputs,
                        const std::vector<HostTensorND>& expected) const;
  void check_kernel(const dnn::Kernel& kernel, const dnn::Problem& problem,
                    const std::vector<HostTensorND>& inputs,
                    const std::vector<HostTensorND>& expected) const;

  dnn::Operation operation_;
  std::map<size_t, Generator> generators_;
  std::vector<size_t> lasting_;
  std::vector<std::string> expected_algorithms_;
  std::optional<Tolerance> tolerance_;
  Random random_{1};
};

}  // namespace graft
