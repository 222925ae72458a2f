#include "graft/opr/resize.h"

#include <bit>
#include <cmath>

#include "graft/dnn/adjoints.h"
#include "graft/graph/registry.h"
#include "graft/opr/adjoints.h"
#include "graft/opr/gradient_shape.h"
#include "graft/opr/io.h"

namespace graft::opr {
namespace {

using Options = dnn::ResizeOptions;

// Far above any size that can be allocated, and far below overflow.
constexpr double largest_size = 0x1p48;

int64_t whole_size(double size) {
  GRAFT_CHECK(size <= largest_size, "expected a result of at most ", largest_size,
              " elements on an axis, got ", size);
  return static_cast<int64_t>(size);
}

// A float32 scale multiplies in float32, as in ONNX: 10 times 0.7 is then 7 rather than 6.
Dim scaled_size(const Dim& size, double scale, DType dtype) {
  GRAFT_CHECK(scale > 0 && scale <= largest_size, "expected a scale above 0 and at most ",
              largest_size, ", got ", scale);
  const bool is_whole = scale == std::floor(scale);
  const bool is_exact = is_whole || dtype == DType::Float64;
  if (!size.is_known()) {
    return is_whole ? size * static_cast<int64_t>(scale)
                    : Dim::opaque(std::bit_cast<uint64_t>(scale), size, is_exact);
  }
  const double product = static_cast<double>(size.value()) * scale;
  return whole_size(is_exact || product > largest_size ? product : static_cast<float>(product));
}

// The one scale that makes `axes` of `input` touch `bounds` from inside or from outside.
double common_scale(Options::Aspect aspect, const std::vector<int>& axes, const TensorShape& input,
                    const std::vector<int64_t>& bounds) {
  std::vector<double> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    GRAFT_CHECK(input[axes[i]] > 0 && bounds[i] >= 0, "cannot keep the aspect ratio of ", input,
                " for the sizes ", bounds);
    ratios.push_back(static_cast<double>(bounds[i]) / static_cast<double>(input[axes[i]]));
  }
  if (ratios.empty()) return 1;
  return aspect == Options::Aspect::NotLarger ? std::ranges::min(ratios) : std::ranges::max(ratios);
}

// The new size of each of `axes` of input `source`, by the target in the next input.
std::vector<Dim> new_sizes(const Options& options, const std::vector<int>& axes,
                           const Inference& inputs, size_t source) {
  const Shape& input = inputs.shape(source);
  const size_t target = source + 1;
  std::vector<Dim> sizes(axes.size());
  if (is_floating(inputs.dtype(target))) {
    if (inputs.tensor(target) == nullptr) return sizes;
    const std::vector<double> scales = inputs.tensor(target)->to_vector<double>();
    for (size_t i = 0; i < axes.size(); ++i) {
      sizes[i] = scaled_size(input[axes[i]], scales[i], inputs.dtype(target));
    }
    return sizes;
  }
  if (options.aspect == Options::Aspect::Stretch) return inputs.values(target).value_or(sizes);
  const auto bounds = inputs.integers(target);
  if (!bounds || !input.is_known()) return sizes;
  const double scale = common_scale(options.aspect, axes, input.known(), *bounds);
  for (size_t i = 0; i < axes.size(); ++i) {
    sizes[i] = whole_size(std::round(static_cast<double>(input[axes[i]].value()) * scale));
  }
  return sizes;
}

Shape resized_shape(const Options& options, const Inference& inputs, size_t source) {
  const Shape& input = inputs.shape(source);
  const TensorType& target = inputs.type(source + 1);
  GRAFT_CHECK(target.dtype != DType::Bool && !differ(target.shape, Shape::of_rank(1)),
              "expected a list of sizes or scales, got ", target);
  if (!input.has_rank()) return Shape::unknown();
  const std::vector<int> axes = options.resized_axes(input.rank());
  GRAFT_CHECK(!differ(target.shape, {axes.size()}), "expected ", axes.size(),
              " sizes or scales for ", input, ", got ", target);
  const std::vector<Dim> sizes = new_sizes(options, axes, inputs, source);
  Shape shape = input;
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  GRAFT_CHECK(input.nr_elements() != 0 || !differ(shape.nr_elements(), 0),
              "expected elements to resample to ", shape, ", got ", input);
  return shape;
}

dnn::Resize::Param kernel_param(Options options, const Binder& binder, size_t source) {
  if (binder.nr_inputs() > source + 2) options.region = binder.value(source + 2).to_vector<float>();
  const HostTensorND& target = binder.value(source + 1);
  if (is_floating(target.dtype())) return {options, target.to_vector<double>()};
  if (options.aspect == Options::Aspect::Stretch) return {options};
  const TensorShape& input = binder.input(source);
  const std::vector<int> axes = options.resized_axes(input.ndim);
  const double scale = common_scale(options.aspect, axes, input, target.to_vector<int64_t>());
  return {options, std::vector<double>(axes.size(), scale)};
}

// A node of `Op` on `inputs`, followed by those of `node` from its target on.
template <class Op>
SymbolVar with_target_of(const OperatorNode& node, size_t target, SymbolVarArray inputs,
                         const Options& options) {
  inputs.insert(inputs.end(), node.inputs().begin() + target, node.inputs().end());
  return insert_node(std::make_shared<Op>(options), inputs).output();
}

// The target keeps its order, and the axes that it speaks of move.
Options with_channels_last(Options options, int rank) {
  const std::vector<int> axes = options.resized_axes(rank);
  options.axes.clear();
  for (const int axis : axes) options.axes.push_back(ChannelsLast::moved_axis(axis, rank));
  return options;
}

}  // namespace

GRAFT_REGISTER_OPERATOR(Resize);

SymbolVar Resize::make(SymbolVar x, SymbolVar target, const Param& param,
                       const OperatorNodeConfig& config) {
  return insert({x, target}, param, config).output();
}

SymbolVar Resize::in_region(SymbolVar x, SymbolVar target, SymbolVar region, const Param& param,
                            const OperatorNodeConfig& config) {
  return insert({x, target, region}, param, config).output();
}

SymbolVar Resize::to_sizes(SymbolVar x, const std::vector<int64_t>& sizes, const Param& param,
                           const OperatorNodeConfig& config) {
  return make(x, integers(x.graph(), sizes), param, config);
}

SymbolVar Resize::by_scales(SymbolVar x, const std::vector<float>& scales, const Param& param,
                            const OperatorNodeConfig& config) {
  const HostTensorND target = HostTensorND::of<float>({scales.size()}, scales);
  return make(x, ImmutableTensor::adopt(x.graph(), target), param, config);
}

std::vector<TensorType> Resize::infer(const Inference& inputs) const {
  return {{inputs.dtype(0), resized_shape(param(), inputs, 0)}};
}

Implementation Resize::bind(const Binder& binder) const {
  return binder.kernel<dnn::Resize>(kernel_param(param(), binder, 0));
}

std::optional<SymbolVar> Resize::grad(const GradQuery& query) const {
  return with_target_of<ResizeBackward>(query.node, 1, {query.output_grad(), query.input(0)},
                                        param());
}

void Resize::channels_last(ChannelsLast& layout) const {
  if (!layout.is_converted(0) || layout.node().inputs().size() > 2) return;
  const int rank = layout.node().input(0).type().shape.rank();
  layout.replace(make(layout.image(0, rank), layout.input(1), with_channels_last(param(), rank)));
}

GRAFT_REGISTER_OPERATOR(ResizeBackward);

SymbolVar ResizeBackward::make(SymbolVar grad, SymbolVar like, SymbolVar target, const Param& param,
                               const OperatorNodeConfig& config) {
  return insert({grad, like, target}, param, config).output();
}

std::vector<TensorType> ResizeBackward::infer(const Inference& inputs) const {
  check_gradient_shape(resized_shape(param(), inputs, 1), inputs.shape(0));
  return {{inputs.common_float_dtype(0, 1), inputs.shape(1)}};
}

Implementation ResizeBackward::bind(const Binder& binder) const {
  return binder.kernel<dnn::ResizeBackward>(kernel_param(param(), binder, 1));
}

std::optional<SymbolVar> ResizeBackward::grad(const GradQuery& query) const {
  Param linear = param();
  linear.extrapolation_value = 0;
  return with_target_of<Resize>(query.node, 2, {query.output_grad()}, linear);
}

void ResizeBackward::channels_last(ChannelsLast& layout) const {
  if (layout.node().inputs().size() > 3) return;
  if (!layout.is_converted(0) || !layout.node().input(1).type().shape.has_rank()) return;
  const int rank = layout.node().input(0).type().shape.rank();
  layout.replace(make(layout.image(0, rank), layout.image(1, rank), layout.input(2),
                      with_channels_last(param(), rank)));
}

}  // namespace graft::opr
