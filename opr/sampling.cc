#include "graft/opr/sampling.h"

#include "graft/dnn/adjoints.h"
#include "graft/graph/registry.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/gradient_shape.h"

namespace graft::opr {
namespace {

TensorType sampled_type(const Inference& inputs) {
  const DType dtype = inputs.common_float_dtype();
  const Shape& known = inputs.shape(inputs.shape(0).has_rank() ? 0 : 1);
  if (!known.has_rank()) return {dtype, Shape::unknown()};
  const int rank = known.rank();
  GRAFT_CHECK(rank >= 3 && rank <= 5, "expected 1 to 3 spatial axes, got ", known);
  const Shape x = inputs.shape(0).with_rank(rank, "the input");
  const Shape grid = inputs.shape(1).with_rank(rank, "the grid");
  GRAFT_CHECK(!differ(grid[0], x[0]) && !differ(grid[rank - 1], rank - 2),
              "expected a grid of shape [", x[0], ", ..., ", rank - 2, "], got ", grid);
  Shape shape{merge(x[0], grid[0]), x[1]};
  for (int axis = 1; axis < rank - 1; ++axis) shape.push_back(grid[axis]);
  return {dtype, shape};
}

TensorType pooled_type(const RegionPooling::Param& param, const Inference& inputs) {
  GRAFT_CHECK(param.height > 0 && param.width > 0 && param.samples >= 0,
              "expected a positive size and no negative number of samples, got ", param.height,
              " by ", param.width, " with ", param.samples);
  const Shape x = inputs.shape(0).with_rank(4, "the input");
  const Shape regions = inputs.shape(1).with_rank(2, "the regions");
  GRAFT_CHECK(!differ(regions[1], 4), "expected four numbers for each region, got ", regions);
  GRAFT_CHECK(inputs.dtype(2) == DType::Int64 && !differ(inputs.shape(2), {regions[0]}),
              "expected an int64 image for each of ", regions[0], " regions, got ", inputs.type(2));
  return {inputs.common_float_dtype(0, 2), {regions[0], x[1], param.height, param.width}};
}

// For the two operators that are linear in their last input, and adjoint to one another. Which
// pixels are the largest stays the same under a small change of x.
template <class Adjoint>
std::optional<SymbolVar> linear_grad(const GradQuery& query, const RegionPooling::Param& param) {
  if (query.wrt == 0) return SymbolVar();
  if (query.wrt == 1) return std::nullopt;
  return Adjoint::make(query.input(0), query.input(1), query.input(2), query.output_grad(), param);
}

}  // namespace

GRAFT_REGISTER_OPERATOR(GridSample);

SymbolVar GridSample::make(SymbolVar x, SymbolVar grid, const Param& param,
                           const OperatorNodeConfig& config) {
  return insert({x, grid}, param, config).output();
}

std::vector<TensorType> GridSample::infer(const Inference& inputs) const {
  return {sampled_type(inputs)};
}

Implementation GridSample::bind(const Binder& binder) const {
  return binder.kernel<dnn::GridSample>(param());
}

std::optional<SymbolVar> GridSample::grad(const GradQuery& query) const {
  return GridSampleBackward::make(query.input(0), query.input(1), query.output_grad(),
                                  param())[query.wrt];
}

GRAFT_REGISTER_OPERATOR(GridSampleBackward);

SymbolVarArray GridSampleBackward::make(SymbolVar x, SymbolVar grid, SymbolVar grad,
                                        const Param& param, const OperatorNodeConfig& config) {
  return insert({x, grid, grad}, param, config).outputs();
}

std::vector<TensorType> GridSampleBackward::infer(const Inference& inputs) const {
  check_gradient_shape(sampled_type(inputs).shape, inputs.shape(2));
  return {inputs.type(0), inputs.type(1)};
}

Implementation GridSampleBackward::bind(const Binder& binder) const {
  return binder.kernel<dnn::GridSampleBackward>(param());
}

GRAFT_REGISTER_OPERATOR(RegionPooling);

SymbolVar RegionPooling::make(SymbolVar x, SymbolVar regions, SymbolVar images, const Param& param,
                              const OperatorNodeConfig& config) {
  return insert({x, regions, images}, param, config).output();
}

std::vector<TensorType> RegionPooling::infer(const Inference& inputs) const {
  return {pooled_type(param(), inputs)};
}

Implementation RegionPooling::bind(const Binder& binder) const {
  return binder.kernel<dnn::RegionPooling>(param());
}

std::optional<SymbolVar> RegionPooling::grad(const GradQuery& query) const {
  if (query.wrt != 0) return std::nullopt;
  return RegionPoolingBackward::make(query.input(0), query.input(1), query.input(2),
                                     query.output_grad(), param());
}

GRAFT_REGISTER_OPERATOR(RegionPoolingBackward);

SymbolVar RegionPoolingBackward::make(SymbolVar x, SymbolVar regions, SymbolVar images,
                                      SymbolVar grad, const Param& param,
                                      const OperatorNodeConfig& config) {
  return insert({x, regions, images, grad}, param, config).output();
}

std::vector<TensorType> RegionPoolingBackward::infer(const Inference& inputs) const {
  const TensorType pooled = pooled_type(param(), inputs);
  GRAFT_CHECK(inputs.dtype(3) == pooled.dtype, "expected a gradient of ", pooled.dtype, ", got ",
              inputs.type(3));
  check_gradient_shape(pooled.shape, inputs.shape(3));
  return {inputs.type(0)};
}

Implementation RegionPoolingBackward::bind(const Binder& binder) const {
  return binder.kernel<dnn::RegionPoolingBackward>(param());
}

std::optional<SymbolVar> RegionPoolingBackward::grad(const GradQuery& query) const {
  return linear_grad<RegionPoolingGather>(query, param());
}

GRAFT_REGISTER_OPERATOR(RegionPoolingGather);

SymbolVar RegionPoolingGather::make(SymbolVar x, SymbolVar regions, SymbolVar images,
                                    SymbolVar values, const Param& param,
                                    const OperatorNodeConfig& config) {
  return insert({x, regions, images, values}, param, config).output();
}

std::vector<TensorType> RegionPoolingGather::infer(const Inference& inputs) const {
  GRAFT_CHECK(inputs.dtype(3) == inputs.dtype(0) && !differ(inputs.shape(3), inputs.shape(0)),
              "expected values of ", inputs.type(0), ", got ", inputs.type(3));
  return {pooled_type(param(), inputs)};
}

Implementation RegionPoolingGather::bind(const Binder& binder) const {
  return binder.kernel<dnn::RegionPoolingGather>(param());
}

std::optional<SymbolVar> RegionPoolingGather::grad(const GradQuery& query) const {
  return linear_grad<RegionPoolingBackward>(query, param());
}

}  // namespace graft::opr
