// Checks an operator's values and gradients against a plain function, in a GoogleTest test.
//
//   using Checker = AutoOprChecker<1, 1>;
//   auto build = [](const Checker::SymInpArray& in) -> Checker::SymOutArray { return {-in[0]}; };
//   auto reference = [](Checker::NumOutArray& out, const Checker::NumInpArray& in) {
//     float* y = out[0].resize(in[0]->shape()).ptr<float>();
//     for (size_t i = 0; i < in[0]->size(); ++i) y[i] = -in[0]->ptr<float>()[i];
//   };
//   Checker{build, reference}.run({TensorShape{1}}).run({TensorShape{2, 3}}).run({TensorShape{}});
#pragma once

#include <algorithm>
#include <array>

#include "graft/test/operator_checker.h"

namespace graft {

/// Each `run` makes seeded inputs of the given shapes, and fails the current test unless
///  - the outputs at level 0 agree with the reference in type, shape and value;
///  - the gradients of a randomly weighted sum of them agree with central differences, taken in
///    float64 if the operators allow, and those of twice that loss are twice as large;
///  - both are the same bit for bit after a dump and load, and within 1e-4 of the largest element
///    when optimized, whether or not the shapes are known at compile time.
///
/// Memory is poisoned throughout. Every second run reuses the functions of the one before, so the
/// graph must suit the shapes of both. Parameters are put back after each execution. Fewer than
/// three runs fail the test, and after a failure the remaining runs do nothing.
template <size_t nr_inputs, size_t nr_outputs, class Element = float>
class AutoOprChecker {
 public:
  using SymInpArray = std::array<SymbolVar, nr_inputs>;
  using SymOutArray = std::array<SymbolVar, nr_outputs>;
  using NumInpArray = std::array<std::shared_ptr<HostTensorND>, nr_inputs>;
  using NumOutArray = std::array<HostTensorND, nr_outputs>;
  using ShapeInpArray = std::array<TensorShape, nr_inputs>;
  using RunOptions = CheckerRunOptions;

  using GraphMaker = std::function<SymOutArray(const SymInpArray&)>;
  /// Gets empty tensors of the outputs' types, to resize and fill.
  using FwdNumeric = std::function<void(NumOutArray&, const NumInpArray&)>;
  /// Fills a tensor that has its shape and type already.
  using InputGenerator = std::function<void(HostTensorND&)>;
  /// Changes the generated inputs together, their shapes too if need be.
  using InputCoordinator = std::function<void(const NumInpArray&)>;

  AutoOprChecker(GraphMaker build, FwdNumeric reference)
      : checker_({.build =
                      [build = std::move(build)](const SymbolVarArray& inputs) {
                        const SymOutArray outputs = build(to_array<nr_inputs>(inputs));
                        return SymbolVarArray(outputs.begin(), outputs.end());
                      },
                  .reference =
                      [reference = std::move(reference)](std::vector<HostTensorND>& outputs,
                                                         const Core::Inputs& inputs) {
                        NumOutArray filled = to_array<nr_outputs>(outputs);
                        reference(filled, to_array<nr_inputs>(inputs));
                        outputs.assign(filled.begin(), filled.end());
                      },
                  .inputs = std::vector<Core::Input>(nr_inputs, {dtype_of<Element>}),
                  .outputs = std::vector<Core::Output>(nr_outputs),
                  .coordinator = nullptr}) {}

  AutoOprChecker& run(const ShapeInpArray& shapes, const RunOptions& options = {}) {
    checker_.run(shapes, options);
    return *this;
  }

  /// "graft/test/input_generators.h" has some that avoid kinks and ties.
  AutoOprChecker& set_input_generator(size_t input, generators::Generator generator) {
    checker_.values().inputs.at(input).generator = std::move(generator);
    return *this;
  }
  AutoOprChecker& set_input_generator(size_t input, const InputGenerator& generator) {
    return set_input_generator(input, [=](HostTensorND& tensor, Random&) { generator(tensor); });
  }
  AutoOprChecker& set_input_coordinator(const InputCoordinator& coordinator) {
    checker_.values().coordinator = [=](const Core::Inputs& inputs) {
      coordinator(to_array<nr_inputs>(inputs));
    };
    return *this;
  }
  AutoOprChecker& set_input_dtype(size_t input, DType dtype) {
    checker_.structure().inputs.at(input).dtype = dtype;
    return *this;
  }

  /// Only floating-point inputs and outputs ever take part in gradients.
  AutoOprChecker& set_input_allow_grad(size_t input, bool allowed) {
    checker_.structure().inputs.at(input).allow_grad = allowed;
    return *this;
  }
  AutoOprChecker& set_output_allow_grad(size_t output, bool allowed) {
    checker_.structure().outputs.at(output).allow_grad = allowed;
    return *this;
  }
  /// If false, the output's elements are compared with nothing, and the reference may leave it out.
  AutoOprChecker& set_output_allow_check(size_t output, bool allowed) {
    checker_.structure().outputs.at(output).allow_check = allowed;
    return *this;
  }
  AutoOprChecker& disable_grad_check() {
    checker_.structure().check_grad = false;
    return *this;
  }

 private:
  using Core = detail::OperatorChecker;

  template <size_t size, class T>
  static std::array<T, size> to_array(const std::vector<T>& elements) {
    std::array<T, size> array;
    std::ranges::copy(elements, array.begin());
    return array;
  }

  Core checker_;
};

}  // namespace graft
