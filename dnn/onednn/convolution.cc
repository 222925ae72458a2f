#include "graft/dnn/onednn/convolution.h"

#include "graft/dnn/convolution_geometry.h"
#include "graft/dnn/onednn/product.h"

namespace graft::dnn::onednn {
namespace {

void append_axis(TensorLayout& layout, int64_t size, int64_t stride) {
  layout.stride[layout.ndim] = stride;
  layout.push_back(size);
}

// Appends the spatial axes, whose innermost has `stride`.
void append_spatial_axes(TensorLayout& layout, const ConvGeometry& g, int64_t ConvAxis::* size,
                         int64_t stride) {
  for (int i = 3 - g.rank; i < 3; ++i) {
    int64_t inner = stride;
    for (int j = i + 1; j < 3; ++j) inner *= g.axes[j].*size;
    append_axis(layout, g.axes[i].*size, inner);
  }
}

Descriptor describe_image(const ConvGeometry& g, int64_t channels, int64_t ConvAxis::* size,
                          const ImageStrides& strides) {
  TensorLayout layout;
  append_axis(layout, g.batch, strides.image);
  append_axis(layout, channels, strides.channel);
  append_spatial_axes(layout, g, size, strides.pixel);
  return Descriptor::of(layout);
}

TensorLayout filter_layout(const ConvGeometry& g) {
  const FilterStrides strides = g.filter_strides();
  TensorLayout layout;
  if (g.groups > 1) append_axis(layout, g.groups, g.group_outputs * strides.output);
  append_axis(layout, g.group_outputs, strides.output);
  append_axis(layout, g.group_inputs, strides.input);
  append_spatial_axes(layout, g, &ConvAxis::kernel, strides.tap);
  return layout;
}

// A convolution in oneDNN's terms: axes in NCHW order whatever the memory's, dilations from 0.
struct Operands {
  explicit Operands(const ConvGeometry& g)
      : x(describe_image(g, g.input_channels(), &ConvAxis::input, g.x_strides())),
        y(describe_image(g, g.output_channels(), &ConvAxis::output, g.y_strides())),
        filter(Descriptor::of(filter_layout(g))),
        any_filter(Descriptor::any(filter_layout(g))) {
    for (int i = 0; i < g.rank; ++i) {
      const ConvAxis& axis = g.axes[3 - g.rank + i];
      strides[i] = axis.stride;
      dilations[i] = axis.dilation - 1;
      pads_begin[i] = axis.pad_begin;
      pads_end[i] = axis.pad_end;
    }
  }

  Descriptor x;
  Descriptor y;
  Descriptor filter;
  Descriptor any_filter;
  dnnl_dims_t strides{};
  dnnl_dims_t dilations{};
  dnnl_dims_t pads_begin{};
  dnnl_dims_t pads_end{};
};

}  // namespace

Kernel bind_convolution(const ConvBias::Param& param, const Problem& problem) {
  const ConvGeometry g = ConvGeometry::of_forward(param, problem);
  const Operands o(g);
  const Descriptor bias = Descriptor::of(TensorShape{g.output_channels()});
  const Primitive primitive(problem.threads, [&](const Request& request) {
    return dnnl_convolution_forward_primitive_desc_create(
        request.result, request.engine, dnnl_forward_inference, dnnl_convolution_direct, o.x.get(),
        o.any_filter.get(), param.epilogue.has_bias ? bias.get() : nullptr, o.y.get(), o.strides,
        o.dilations, o.pads_begin, o.pads_end, request.attr);
  });
  Kernel kernel = product_kernel(primitive, param.epilogue, problem, g.flops());
  kernel.packings = {reordering(1, o.filter, primitive.descriptor(DNNL_ARG_WEIGHTS))};
  return kernel;
}

Kernel bind_backward_data(const Convolution::Param& param, const Problem& problem) {
  const ConvGeometry g = ConvGeometry::of_backward_data(param, problem);
  const Operands o(g);
  const Primitive primitive(problem.threads, [&](const Request& request) {
    return dnnl_convolution_backward_data_primitive_desc_create(
        request.result, request.engine, dnnl_convolution_direct, o.x.get(), o.any_filter.get(),
        o.y.get(), o.strides, o.dilations, o.pads_begin, o.pads_end, nullptr, request.attr);
  });
  const auto run = [primitive](const KernelArgs& args) {
    primitive.run({{DNNL_ARG_WEIGHTS, args.inputs[0]},
                   {DNNL_ARG_DIFF_DST, args.inputs[1]},
                   {DNNL_ARG_DIFF_SRC, args.outputs[0]}},
                  args.workspace);
  };
  return {.run = run,
          .workspace_bytes = primitive.workspace_bytes(),
          .packings = {reordering(0, o.filter, primitive.descriptor(DNNL_ARG_WEIGHTS))},
          .flops = g.flops(),
          .held_bytes = Primitive::held_bytes};
}

Kernel bind_backward_filter(const Convolution::Param& param, const Problem& problem) {
  const ConvGeometry g = ConvGeometry::of_backward_filter(param, problem);
  const Operands o(g);
  const Primitive primitive(problem.threads, [&](const Request& request) {
    return dnnl_convolution_backward_weights_primitive_desc_create(
        request.result, request.engine, dnnl_convolution_direct, o.x.get(), o.any_filter.get(),
        nullptr, o.y.get(), o.strides, o.dilations, o.pads_begin, o.pads_end, nullptr,
        request.attr);
  });
  // The gradient arrives in the primitive's own format, at the start of the workspace.
  const Descriptor blocked = primitive.descriptor(DNNL_ARG_DIFF_WEIGHTS);
  const Primitive unpack = Primitive::reorder(problem.threads, blocked, o.filter);
  const size_t scratch = align_up(blocked.bytes());
  const auto run = [=](const KernelArgs& args) {
    primitive.run({{DNNL_ARG_SRC, args.inputs[0]},
                   {DNNL_ARG_DIFF_DST, args.inputs[1]},
                   {DNNL_ARG_DIFF_WEIGHTS, args.workspace}},
                  args.workspace + scratch);
    unpack.run({{DNNL_ARG_FROM, args.workspace}, {DNNL_ARG_TO, args.outputs[0]}},
               args.workspace + scratch);
  };
  return {
      .run = run,
      .workspace_bytes = scratch + std::max(primitive.workspace_bytes(), unpack.workspace_bytes()),
      .flops = g.flops(),
      .held_bytes = 2 * Primitive::held_bytes};
}

}  // namespace graft::dnn::onednn
