// The operators that read or change a shape and leave the elements where they are.
#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

/// A tensor's shape, as a rank-1 int64 tensor. The tensor itself is not computed for it.
class GetVarShape final : public OperatorOf<GetVarShape> {
 public:
  static constexpr Signature signature{"GetVarShape", "x", "The shape of a tensor."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, const OperatorNodeConfig& config = {});

 private:
  Use use(size_t /*input*/) const override { return Use::Shape; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
};

/// Internal. What the operators below share: input 0 in another shape, which the other inputs
/// describe.
template <class Op, class Param = NoParam>
class ReshapingOperator : public OperatorOf<Op, Param> {
 public:
  using OperatorOf<Op, Param>::OperatorOf;

 private:
  Traits traits() const final { return {Traits::Kind::Movement}; }
  Use use(size_t input) const final { return input == 0 ? Use::Data : Use::Value; }
  Values infer_values(const Inference& inputs) const final { return inputs.values(0); }
  Implementation bind(const Binder& /*binder*/) const final { return View{}; }
  std::optional<SymbolVar> grad(const GradQuery& query) const final;
};

struct ReshapeParam {
  /// A size of 0 then stands for the input's size on that axis, as in ONNX.
  bool zero_copies = false;

  void fields(auto&& field) { field("zero_copies", zero_copies); }
};

/// The same elements in another shape, of which one size may be -1 for "what is left".
class Reshape final : public ReshapingOperator<Reshape, ReshapeParam> {
 public:
  static constexpr Signature signature{"Reshape", "x, shape", "The elements in another shape."};
  using ReshapingOperator::ReshapingOperator;

  static SymbolVar make(SymbolVar x, SymbolVar shape, const Param& param = {},
                        const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar x, const TensorShape& shape, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
};

/// Drops `axes`, which must have size 1, or without them every axis that has.
class Squeeze final : public ReshapingOperator<Squeeze> {
 public:
  static constexpr Signature signature{"Squeeze", "x, axes?", "Drops axes of size 1."};
  using ReshapingOperator::ReshapingOperator;

  /// `axes` may be null.
  static SymbolVar make(SymbolVar x, SymbolVar axes, const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar x, const std::vector<int64_t>& axes,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
};

/// Adds axes of size 1, at places that `axes` counts in the result.
class Unsqueeze final : public ReshapingOperator<Unsqueeze> {
 public:
  static constexpr Signature signature{"Unsqueeze", "x, axes", "Adds axes of size 1."};
  using ReshapingOperator::ReshapingOperator;

  static SymbolVar make(SymbolVar x, SymbolVar axes, const OperatorNodeConfig& config = {});
  static SymbolVar make(SymbolVar x, const std::vector<int64_t>& axes,
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
};

/// `x` in the shape of `like`, or itself where the shapes are sure to be equal.
SymbolVar reshape_like(SymbolVar x, SymbolVar like);

template <class Op, class Param>
std::optional<SymbolVar> ReshapingOperator<Op, Param>::grad(const GradQuery& query) const {
  return reshape_like(query.output_grad(), query.input(0));
}

}  // namespace graft::opr
