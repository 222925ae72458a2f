#include "graft/dnn/convolution.h"

#include "graft/dnn/convolution_depthwise.h"
#include "graft/dnn/convolution_filter_gradient.h"
#include "graft/dnn/convolution_gemm.h"
#include "graft/dnn/convolution_reference.h"
#include "graft/dnn/convolution_winograd.h"
#include "graft/dnn/onednn/convolution.h"

namespace graft::dnn {
namespace {

template <class Param>
Priority reference_priority(const Param& /*param*/, const Problem& problem) {
  const bool applies = problem.has_only(DType::Float32) || problem.has_only(DType::Float64);
  return applies ? Priority::Reference : Priority::NotApplicable;
}

template <class Param>
Priority onednn_priority(const Param& /*param*/, const Problem& problem) {
  return problem.has_only(DType::Float32) ? Priority::Low : Priority::NotApplicable;
}

// One of our own algorithms, for the problems that `describe` can state as a planar convolution.
template <class Param, auto describe, auto priority, auto bind, auto... options>
constexpr Algorithm<Param> planar(std::string_view name) {
  return {name,
          [](const Param& param, const Problem& problem) {
            const std::optional<PlanarConvolution> conv = describe(param, problem);
            return conv ? priority(*conv, options...) : Priority::NotApplicable;
          },
          [](const Param& param, const Problem& problem) {
            return bind(*describe(param, problem), options...);
          }};
}

// The same algorithms serve the convolution and its data gradient.
template <class Param, auto describe>
constexpr auto forward_algorithms(Kernel (*reference)(const Param&, const Problem&),
                                  Kernel (*onednn)(const Param&, const Problem&)) {
  return std::to_array<Algorithm<Param>>({
      {"reference", reference_priority, reference},
      {"onednn", onednn_priority, onednn},
      planar<Param, describe, gemm_convolution_priority, bind_gemm_convolution>("gemm"),
      planar<Param, describe, depthwise_priority, bind_depthwise>("depthwise"),
      planar<Param, describe, winograd_priority, bind_winograd, 2>("winograd2"),
      planar<Param, describe, winograd_priority, bind_winograd, 4>("winograd4"),
  });
}

}  // namespace

std::span<const Algorithm<ConvBias::Param>> ConvBias::algorithms() {
  static constexpr auto list = forward_algorithms<Param, PlanarConvolution::of_forward>(
      bind_reference_convolution, onednn::bind_convolution);
  return list;
}

std::span<const Algorithm<Convolution::Param>> ConvolutionBackwardData::algorithms() {
  static constexpr auto list = forward_algorithms<Param, PlanarConvolution::of_backward_data>(
      bind_reference_backward_data, onednn::bind_backward_data);
  return list;
}

std::span<const Algorithm<Convolution::Param>> ConvolutionBackwardFilter::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_priority, bind_reference_backward_filter},
      {"onednn", onednn_priority, onednn::bind_backward_filter},
      planar<Param, PlanarConvolution::of_backward_filter, gemm_filter_gradient_priority,
             bind_gemm_filter_gradient>("gemm"),
  };
  return list;
}

}  // namespace graft::dnn
