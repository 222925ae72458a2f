#include "graft/opr/pooling.h"

#include <numeric>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/window.h"
#include "graft/graph/registry.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/channels.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/gradient_shape.h"
#include "graft/opr/io.h"
#include "graft/opr/pooling_shape.h"
#include "graft/opr/reduce.h"

namespace graft::opr {
namespace {

using dnn::Format;
using dnn::Padding;
using PoolParam = Pooling::Param;

int rank_of(const PoolParam& param) { return static_cast<int>(param.window.size()) + 2; }

Dim pooled_size(const PoolParam& param, int index, const Dim& size) {
  if (size.is_known()) return param.output_size(index, size.value());
  const dnn::WindowAxis axis = param.axis(index);
  if (param.padding == Padding::SAME || param.padding == Padding::SAME_LOWER) {
    return (size + (axis.stride - 1)) / axis.stride;
  }
  const bool is_explicit = param.padding == Padding::EXPLICIT;
  const int64_t slack = (is_explicit ? axis.pad_begin + axis.pad_end : 0) - axis.extent();
  const bool may_clip = axis.stride > 1 && slack < -1;
  const bool rounds_up = param.ceil_mode && is_explicit;
  if (!may_clip && !rounds_up) return (size + slack) / axis.stride + 1;
  // No one formula holds for every size, but equal windows on equal axes agree.
  return Dim::opaque(detail::hash_of(to_attributes(param)), size, index);
}

// Moves a node whose inputs and output are all images.
template <class Op>
void move_images(ChannelsLast& layout, PoolParam param) {
  const size_t count = layout.node().inputs().size();
  const bool joins = layout.is_converted(0) || layout.is_converted(count - 1);
  if (!joins || param.format != Format::NCHW) return;
  param.format = Format::NHWC;
  SymbolVarArray images;
  for (size_t i = 0; i < count; ++i) images.push_back(layout.image(i, rank_of(param)));
  layout.replace(insert_node(std::make_shared<Op>(param), images).output());
}

}  // namespace

Shape pooled_shape(const PoolParam& param, const TensorType& x) {
  GRAFT_CHECK(!param.window.empty() && param.window.size() <= 3,
              "expected a window with one to three sizes, got ", param.window);
  const bool is_byte = x.dtype == DType::Int8 || x.dtype == DType::Uint8;
  GRAFT_CHECK(is_floating(x.dtype) || (is_byte && param.mode == Pooling::Mode::Max),
              "expected floating-point numbers, or 8-bit integers for Max, got ", x);
  Shape shape = x.shape.with_rank(rank_of(param), cat("the input of a window of ", param.window));
  for (int i = 0; i < shape.rank() - 2; ++i) {
    Dim& size = shape[dnn::spatial_axis(param.format, i)];
    GRAFT_CHECK(size != 0, "expected spatial axes that are not empty, got ", x.shape);
    size = pooled_size(param, i, size);
  }
  return shape;
}

GRAFT_REGISTER_OPERATOR(Pooling);

SymbolVar Pooling::make(SymbolVar x, const Param& param, const OperatorNodeConfig& config) {
  return insert({x}, param, config).output();
}

std::vector<TensorType> Pooling::infer(const Inference& inputs) const {
  return {{inputs.dtype(0), pooled_shape(param(), inputs.type(0))}};
}

Implementation Pooling::bind(const Binder& binder) const {
  return binder.kernel<dnn::Pooling>(param());
}

std::optional<SymbolVar> Pooling::grad(const GradQuery& query) const {
  return PoolingBackward::make(query.output_grad(), query.input(0), param());
}

void Pooling::channels_last(ChannelsLast& layout) const { move_images<Pooling>(layout, param()); }

GRAFT_REGISTER_OPERATOR(PoolingBackward);

SymbolVar PoolingBackward::make(SymbolVar grad, SymbolVar x, const Param& param,
                                const OperatorNodeConfig& config) {
  return insert({grad, x}, param, config).output();
}

std::vector<TensorType> PoolingBackward::infer(const Inference& inputs) const {
  check_gradient_shape(pooled_shape(param(), inputs.type(1)), inputs.shape(0));
  return {{inputs.common_float_dtype(), inputs.shape(1).with_rank(rank_of(param()), "the input")}};
}

Implementation PoolingBackward::bind(const Binder& binder) const {
  return binder.kernel<dnn::PoolingBackward>(param());
}

std::optional<SymbolVar> PoolingBackward::grad(const GradQuery& query) const {
  if (query.wrt == 1) return SymbolVar();
  return param().mode == Pooling::Mode::Max
             ? MaxPoolingGather::make(query.output_grad(), query.input(1), param())
             : Pooling::make(query.output_grad(), param());
}

void PoolingBackward::channels_last(ChannelsLast& layout) const {
  move_images<PoolingBackward>(layout, param());
}

GRAFT_REGISTER_OPERATOR(MaxPoolingGather);

SymbolVar MaxPoolingGather::make(SymbolVar values, SymbolVar x, const Param& param,
                                 const OperatorNodeConfig& config) {
  return insert({values, x}, param, config).output();
}

std::vector<TensorType> MaxPoolingGather::infer(const Inference& inputs) const {
  GRAFT_CHECK(param().mode == Pooling::Mode::Max, "expected the mode Max, got ", param().mode);
  const DType dtype = is_floating(inputs.dtype(0)) ? inputs.common_dtype() : inputs.dtype(0);
  const Shape input = merge(inputs.shape(1), inputs.shape(0));
  return {{dtype, pooled_shape(param(), {inputs.dtype(1), input})}};
}

Implementation MaxPoolingGather::bind(const Binder& binder) const {
  return binder.kernel<dnn::MaxPoolingGather>(param());
}

std::optional<SymbolVar> MaxPoolingGather::grad(const GradQuery& query) const {
  if (query.wrt == 1) return SymbolVar();
  return PoolingBackward::make(query.output_grad(), query.input(1), param());
}

void MaxPoolingGather::channels_last(ChannelsLast& layout) const {
  move_images<MaxPoolingGather>(layout, param());
}

SymbolVar global_pooling(SymbolVar x, Pooling::Mode mode, Format format) {
  const Shape& example = x->example().type.shape;
  GRAFT_CHECK(!example.has_rank() || example.rank() >= 3,
              "global pooling: expected an input of rank 3 or more, got ", example);
  const auto pool = [&](SymbolVar image, int rank) {
    std::vector<int64_t> axes(rank - 2);
    std::iota(axes.begin(), axes.end(), dnn::spatial_axis(format, 0));
    return mode == Pooling::Mode::Max ? reduce_max(image, axes, true)
                                      : reduce_mean(image, axes, true);
  };
  if (x.type().shape.has_rank()) return pool(x, x.type().shape.rank());

  const bool channels_first = format == Format::NCHW;
  const SymbolVar batch = Gather::make(x.symshape(), integers(x.graph(), {0}));
  const SymbolVar channels =
      Gather::make(x.symshape(), integers(x.graph(), {channels_first ? 1 : -1}));
  const auto shape_with = [&](SymbolVar space) {
    return Concat::make(
        {batch, channels_first ? channels : space, channels_first ? space : channels}, 0);
  };
  const SymbolVar space = spatial_sizes(x, format);
  const SymbolVar lines = x.reshape(shape_with(reduce_prod(space, {0}, true)));
  return pool(lines, 3).reshape(shape_with(space * 0 + 1));
}

}  // namespace graft::opr
