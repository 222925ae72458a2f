// One operator on inputs whose shapes are known: the planner's step, and constant folding's.
#pragma once

#include "graft/graph/operator.h"

namespace graft {

/// Throws unless the shape is known.
TensorLayout layout_of(const TensorType& type);

/// The facts of a tensor that is at hand. They point to it.
Facts facts_of(const HostTensorND& tensor);

/// What the shape rule gives for inputs of known shapes, with the tensor of each `Use::Value`.
std::vector<TensorLayout> infer_layouts(const Operator& op, std::span<const Facts* const> inputs);

/// Asks `op` how to run, and checks the answer. `problem` comes with all but its inputs.
Implementation bind_operator(const Operator& op, std::span<const Facts* const> inputs,
                             dnn::Problem& problem, const dnn::AlgorithmPolicy& policy);

/// True if `evaluate` takes this operator: it is pure, has inputs, and needs no graph to run.
bool can_evaluate(const Operator& op);

/// Runs `op` now. Every input has a known shape and, unless its use is `Use::Shape`, its tensor.
/// The results may share memory with the inputs.
std::vector<HostTensorND> evaluate(const Operator& op, std::span<const Facts* const> inputs,
                                   const dnn::AlgorithmPolicy& policy = {}, int threads = 1);
/// The same, for a caller that has `problem`'s outputs and threads already.
std::vector<HostTensorND> evaluate(const Operator& op, std::span<const Facts* const> inputs,
                                   dnn::Problem& problem, const dnn::AlgorithmPolicy& policy);

/// In a `catch` block: throws the exception on as an `Error` that names `node`.
[[noreturn]] void rethrow_naming(const OperatorNode& node);

}  // namespace graft
