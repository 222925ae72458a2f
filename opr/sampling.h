// Reading images at places that other tensors give.
#pragma once

#include "graft/dnn/grid_sample.h"
#include "graft/dnn/region_pooling.h"
#include "graft/graph/operator.h"

namespace graft::opr {

/// Interpolates images at the points of a grid, as `dnn::GridSample` says.
class GridSample final : public OperatorOf<GridSample, dnn::GridSample::Param> {
 public:
  static constexpr Signature signature{"GridSample", "x, grid", "Interpolates images at points."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar grid, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// Both gradients of a `GridSample`.
class GridSampleBackward final : public OperatorOf<GridSampleBackward, dnn::GridSample::Param> {
 public:
  static constexpr Signature signature{"GridSampleBackward", "x, grid, grad",
                                       "The gradients of GridSample."};
  using OperatorOf::OperatorOf;

  static SymbolVarArray make(SymbolVar x, SymbolVar grid, SymbolVar grad, const Param& param,
                             const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  SymbolVarArray decompose(const SymbolVarArray& inputs) const override;
};

/// Pools regions of images to one size, as `dnn::RegionPooling` says. Only `x` has a gradient.
class RegionPooling final : public OperatorOf<RegionPooling, dnn::RegionPooling::Param> {
 public:
  static constexpr Signature signature{"RegionPooling", "x, regions, images",
                                       "Pools regions of images to one size."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar regions, SymbolVar images, const Param& param = {},
                        const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// The gradient of a `RegionPooling`.
class RegionPoolingBackward final
    : public OperatorOf<RegionPoolingBackward, dnn::RegionPooling::Param> {
 public:
  static constexpr Signature signature{"RegionPoolingBackward", "x, regions, images, grad",
                                       "The gradient of RegionPooling."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar regions, SymbolVar images, SymbolVar grad,
                        const Param& param, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

/// The adjoint of `RegionPoolingBackward`, as `dnn::RegionPoolingGather` says.
class RegionPoolingGather final
    : public OperatorOf<RegionPoolingGather, dnn::RegionPooling::Param> {
 public:
  static constexpr Signature signature{
      "RegionPoolingGather", "x, regions, images, values",
      "Pools one tensor at the places that another's pooling reads."};
  using OperatorOf::OperatorOf;

  static SymbolVar make(SymbolVar x, SymbolVar regions, SymbolVar images, SymbolVar values,
                        const Param& param, const OperatorNodeConfig& config = {});

 private:
  std::vector<TensorType> infer(const Inference& inputs) const override;
  Implementation bind(const Binder& binder) const override;
  std::optional<SymbolVar> grad(const GradQuery& query) const override;
};

}  // namespace graft::opr
