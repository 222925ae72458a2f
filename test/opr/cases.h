// `AutoOprChecker` cases whose references work on `Array`.
#pragma once

#include "graft/test/auto_opr_checker.h"
#include "test/opr/array.h"

namespace graft::test {

inline constexpr CheckerRunOptions twice{.second_derivatives = true};

/// Inputs as a case's two functions get them.
using Vars = const SymbolVarArray&;
using Numbers = const Arrays&;

template <size_t nr_inputs, size_t nr_outputs>
AutoOprChecker<nr_inputs, nr_outputs> check_all(const std::function<SymbolVarArray(Vars)>& build,
                                                const std::function<Arrays(Numbers)>& reference) {
  using Checker = AutoOprChecker<nr_inputs, nr_outputs>;
  return {[build](const typename Checker::SymInpArray& inputs) {
            const SymbolVarArray built = build({inputs.begin(), inputs.end()});
            typename Checker::SymOutArray outputs;
            for (size_t i = 0; i < nr_outputs; ++i) outputs[i] = built.at(i);
            return outputs;
          },
          [reference](typename Checker::NumOutArray& outputs,
                      const typename Checker::NumInpArray& inputs) {
            Arrays arrays;
            for (const auto& input : inputs) arrays.emplace_back(*input);
            arrays = reference(arrays);
            for (size_t i = 0; i < nr_outputs; ++i) {
              const HostTensorND exact = HostTensorND::of(arrays.at(i).shape, arrays[i].values);
              outputs[i] = exact.astype(outputs[i].dtype());
            }
          }};
}

/// A case with one output.
template <size_t nr_inputs>
AutoOprChecker<nr_inputs, 1> check(const std::function<SymbolVar(Vars)>& build,
                                   const std::function<Array(Numbers)>& reference) {
  return check_all<nr_inputs, 1>([build](Vars in) { return SymbolVarArray{build(in)}; },
                                 [reference](Numbers in) { return Arrays{reference(in)}; });
}

}  // namespace graft::test
