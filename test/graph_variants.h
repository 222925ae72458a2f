// The copies of a network that `AutoOprChecker` compares. Inputs and outputs keep their order.
#pragma once

#include "graft/graph/network.h"

namespace graft::detail {

/// With float64 for every floating-point type. Throws if an operator refuses that.
Network in_float64(const Network& network);

/// With inputs that take only the shapes of `inputs`.
Network with_fixed_shapes(const Network& network, std::span<const HostTensorND> inputs);

/// With inputs that take any sizes at those ranks.
Network with_fixed_ranks(const Network& network, std::span<const HostTensorND> inputs);

/// No file holds a transient operator, so one of those is only made again from its attributes.
Network dumped_and_loaded(const Network& network);

/// The gradients of a weighted sum of some outputs, followed by those of twice that sum. Its inputs
/// are the network's, and then a tensor of weights for each of those outputs.
Network differentiated(const Network& network, std::span<const size_t> outputs,
                       std::span<const size_t> inputs);

/// Hears of what `AutoOprChecker` has found right, and may throw to fail the case.
class CaseAuditor {
 public:
  virtual ~CaseAuditor() = default;

  /// A case's graph or its gradients gave `outputs`. Those without a title may be anything.
  virtual void ran(const Network& network, const std::vector<HostTensorND>& inputs,
                   const std::vector<HostTensorND>& outputs,
                   std::span<const std::string> titles) = 0;
  /// The gradients of `outputs` for `wrts` agree with central differences.
  virtual void differentiated(const SymbolVarArray& outputs, const SymbolVarArray& wrts) = 0;

  /// Null unless the program has set it.
  static inline CaseAuditor* installed = nullptr;
};

/// If it is set, it hears of each run of a case that has passed: its graph with only the checked
/// outputs, the inputs, and what the case's reference made of them.
inline std::function<void(const Network& network, const std::vector<HostTensorND>& inputs,
                          const std::vector<HostTensorND>& expected)>
    reference_listener;

}  // namespace graft::detail
