#include "graft/dnn/integer_convolution.h"

#include "graft/dnn/channels_last.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/integer_depthwise.h"
#include "graft/dnn/integer_gemm.h"
#include "graft/dnn/integer_winograd.h"

namespace graft::dnn {
namespace {

ConvGeometry geometry_of(const Convolution::Param& param, const Problem& problem) {
  return {param, problem.inputs[0], problem.inputs[1], problem.outputs[0]};
}

Kernel bind_reference(const IntegerConvolution::Param& param, const Problem& problem) {
  return IntegerProduct(geometry_of(param.conv, problem), param.epilogue, problem).reference();
}

template <Kernel (*Bind)(const IntegerProduct&)>
Kernel bind_in_nhwc(const IntegerConvolution::Param& param, const Problem& problem) {
  const auto bind = [&](const Problem& moved) {
    Convolution::Param conv = param.conv;
    conv.format = Format::NHWC;
    return Bind({geometry_of(conv, moved), param.epilogue, moved});
  };
  if (param.conv.format == Format::NHWC) return bind(problem);
  std::vector<size_t> images{0, problem.inputs.size()};
  if (param.epilogue.output.has_residual) images.push_back(param.epilogue.residual_input());
  return with_channels_last(problem, images, bind);
}

template <bool UsesDot>
Kernel bind_gemm(const IntegerProduct& product) {
  return bind_integer_gemm(product, UsesDot);
}

}  // namespace

std::span<const Algorithm<IntegerConvolution::Param>> IntegerConvolution::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference>, bind_reference},
      {"gemm", claim<Priority::Normal>, bind_in_nhwc<bind_gemm<false>>},
      {"dot",
       [](const Param&, const Problem&) {
         return has_integer_dot() ? Priority::High : Priority::Low;
       },
       bind_in_nhwc<bind_gemm<true>>},
      {"depthwise",
       [](const Param& param, const Problem& problem) {
         return integer_depthwise_priority(geometry_of(param.conv, problem));
       },
       bind_in_nhwc<bind_integer_depthwise>},
      {"winograd",
       [](const Param& param, const Problem& problem) {
         return integer_winograd_priority(geometry_of(param.conv, problem));
       },
       bind_in_nhwc<bind_integer_winograd>},
  };
  return list;
}

}  // namespace graft::dnn
