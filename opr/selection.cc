#include "graft/opr/selection.h"

#include "graft/dnn/selection_lists.h"
#include "graft/graph/registry.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/integer_lists.h"
#include "graft/opr/scatter.h"

namespace graft::opr {
namespace {

void fill(HostTensorND& output, const TensorShape& shape, const std::vector<int64_t>& values) {
  std::ranges::copy(values, output.resize(shape, DType::Int64).ptr<int64_t>());
}

}  // namespace

GRAFT_REGISTER_OPERATOR(TopK);

SymbolVarArray TopK::make(SymbolVar x, SymbolVar k, const Param& param,
                          const OperatorNodeConfig& config) {
  return insert({x, k}, param, config).outputs();
}

std::vector<TensorType> TopK::infer(const Inference& inputs) const {
  const Dim k = single_integer(inputs, 1, "k");
  Shape shape = inputs.shape(0).has_rank() ? inputs.shape(0) : Shape::unknown();
  if (shape.has_rank()) {
    Dim& size = shape[normalize_axis(param().axis, shape.rank())];
    GRAFT_CHECK(
        !k.is_known() || (k.value() >= 0 && (!size.is_known() || k.value() <= size.value())),
        "expected a k from 0 to ", size, ", got ", k);
    size = k;
  }
  return {{inputs.dtype(0), shape}, {DType::Int64, shape}};
}

Implementation TopK::bind(const Binder& binder) const { return binder.kernel<dnn::TopK>(param()); }

std::optional<SymbolVar> TopK::grad(const GradQuery& query) const {
  return ScatterElements::make(zeros_like(query.input(0)), query.output(1), query.output_grad(0),
                               {param().axis, ScatterElements::Mode::Add});
}

GRAFT_REGISTER_OPERATOR(NonZero);

SymbolVar NonZero::make(SymbolVar x, const OperatorNodeConfig& config) {
  return insert({x}, {}, config).output();
}

std::vector<TensorType> NonZero::infer(const Inference& inputs) const {
  const Shape& shape = inputs.shape(0);
  return {{DType::Int64, {shape.has_rank() ? Dim(std::max(shape.rank(), 1)) : Dim(), Dim()}}};
}

Implementation NonZero::bind(const Binder& /*binder*/) const {
  return DynamicKernel{[](const DynamicKernel::Args& args) {
    const HostTensorND mask = args.inputs[0].astype(DType::Bool);
    const std::vector<int64_t> coordinates = dnn::true_coordinates(mask.view());
    const int rank = std::max(mask.shape().ndim, 1);
    fill(args.outputs[0], {rank, coordinates.size() / rank}, coordinates);
  }};
}

GRAFT_REGISTER_OPERATOR(Unique);

SymbolVarArray Unique::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).outputs();
}

std::vector<TensorType> Unique::infer(const Inference& inputs) const {
  const Shape& shape = inputs.shape(0);
  GRAFT_CHECK(!shape.has_rank() || shape.rank() > 0, "expected an input with an axis, got ", shape);
  const TensorType list{DType::Int64, Shape::of_rank(1)};
  return {list, {DType::Int64, {shape.has_rank() ? shape[0] : Dim()}}, list};
}

Implementation Unique::bind(const Binder& /*binder*/) const {
  return DynamicKernel{[sorted = param().sorted](const DynamicKernel::Args& args) {
    const DType dtype = args.inputs[0].dtype();
    const HostTensorND x = args.inputs[0].astype(is_half(dtype) ? DType::Float32 : dtype);
    const auto [firsts, inverse, counts] = dnn::distinct_rows(x.view(), sorted);
    fill(args.outputs[0], {firsts.size()}, firsts);
    fill(args.outputs[1], {inverse.size()}, inverse);
    fill(args.outputs[2], {counts.size()}, counts);
  }};
}

GRAFT_REGISTER_OPERATOR(NonMaxSuppression);

SymbolVar NonMaxSuppression::make(SymbolVar boxes, SymbolVar scores, SymbolVar most_per_class,
                                  SymbolVar overlap, SymbolVar score,
                                  const OperatorNodeConfig& config) {
  return insert({boxes, scores, most_per_class, overlap, score}, {}, config).output();
}

std::vector<TensorType> NonMaxSuppression::infer(const Inference& inputs) const {
  inputs.common_float_dtype(0, 2);
  const Shape scores = inputs.shape(1).with_rank(3, "the scores");
  const Shape boxes{scores[0], scores[2], 4};
  GRAFT_CHECK(!differ(inputs.shape(0), boxes), "expected boxes of shape ", boxes, ", got ",
              inputs.shape(0));
  for (size_t i = 2; i < 5; ++i) expect_one_element(inputs, i, "a limit");
  return {{DType::Int64, {Dim(), 3}}};
}

Implementation NonMaxSuppression::bind(const Binder& binder) const {
  return DynamicKernel{[threads = binder.problem().threads](const DynamicKernel::Args& args) {
    const dnn::Suppression limits{args.inputs[2].to_vector<int64_t>()[0],
                                  args.inputs[3].to_vector<float>()[0],
                                  args.inputs[4].to_vector<float>()[0]};
    const std::vector<int64_t> kept =
        dnn::suppress_boxes(args.inputs[0].astype(DType::Float32).view(),
                            args.inputs[1].astype(DType::Float32).view(), limits, threads);
    fill(args.outputs[0], {kept.size() / 3, 3}, kept);
  }};
}

}  // namespace graft::opr
