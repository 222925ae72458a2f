#pragma once

#include "graft/graph/operator.h"

namespace graft::opr {

struct CastParam {
  DType dtype = DType::Float32;

  void fields(auto&& field) { field("dtype", dtype); }
};

/// Converts elements to another type, rounding floats to nearest. A float becomes an integer by
/// truncation, saturating at the type's limits, with NaN as 0. Integers wrap. Anything but zero
/// becomes true.
class Cast final : public OperatorOf<Cast, CastParam> {
 public:
  static constexpr Signature signature{"Cast", "x", "Converts elements to another type."};
  using OperatorOf::OperatorOf;

  /// Returns `x` itself if it has the type already.
  static SymbolVar make(SymbolVar x, DType dtype, const OperatorNodeConfig& config = {});

 private:
  Traits traits() const override { return {Traits::Kind::Elementwise}; }
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Values infer_values(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
  void channels_last(ChannelsLast& layout) const override;
  bool write_formula(Formula& formula) const override;
};

/// The same bits as another type of their size, which cannot be bool. Nothing is copied.
class BitCast final : public OperatorOf<BitCast, CastParam> {
 public:
  static constexpr Signature signature{"BitCast", "x", "Reads the bits as another type."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, DType dtype, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& /*binder*/) const override;
};

/// MegEngine's name.
using TypeCvt = Cast;

}  // namespace graft::opr
