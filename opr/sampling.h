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

}  // namespace graft::opr
