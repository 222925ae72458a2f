#include "graft/dnn/convolution.h"

#include <utility>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/channels_last.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/convolution_algorithms.h"
#include "graft/dnn/convolution_depthwise.h"
#include "graft/dnn/convolution_depthwise_gradients.h"
#include "graft/dnn/convolution_filter_gradient.h"
#include "graft/dnn/convolution_gemm.h"
#include "graft/dnn/convolution_merged_phases.h"
#include "graft/dnn/convolution_paired.h"
#include "graft/dnn/convolution_phases.h"
#include "graft/dnn/convolution_reference.h"
#include "graft/dnn/convolution_row_winograd.h"
#include "graft/dnn/convolution_winograd.h"
#include "graft/dnn/onednn/convolution.h"

namespace graft::dnn {
namespace {

template <class Param>
Priority reference_priority(const Param& /*param*/, const Problem& problem) {
  const bool applies = problem.has_only(DType::Float32) || problem.has_only(DType::Float64);
  return priority_if(applies, Priority::Reference);
}

Format& format_of(Convolution::Param& param) { return param.format; }
Format& format_of(ConvBias::Param& param) { return param.conv.format; }

// Calls `bind` for NHWC, the only format that has fast kernels, ours or oneDNN's.
template <class Op, class Bind>
Kernel bind_as_nhwc(typename Op::Param param, const Problem& problem, const Bind& bind) {
  if (std::exchange(format_of(param), Format::NHWC) == Format::NHWC) return bind(param, problem);
  std::vector<size_t> images = {0, problem.inputs.size()};
  if constexpr (std::same_as<typename Op::Param, ConvBias::Param>) {
    if (std::same_as<Op, TransposedConvBias>) images[0] = 1;
    if (param.epilogue.has_residual) images.push_back(param.epilogue.residual_input());
  } else {
    images = {1, std::same_as<Op, ConvolutionBackwardData> ? size_t{2} : size_t{0}};
  }
  return with_channels_last(problem, images,
                            [&](const Problem& moved) { return bind(param, moved); });
}

template <class Op, auto bind>
constexpr Algorithm<typename Op::Param> onednn_algorithm{
    "onednn", on_float32<Priority::Low>,
    [](const typename Op::Param& param, const Problem& problem) {
      return bind_as_nhwc<Op>(param, problem, bind);
    }};

// The best NHWC algorithm, between transpositions.
template <class Op>
constexpr Algorithm<typename Op::Param> transposing_algorithm{
    "via_nhwc",
    [](const typename Op::Param& param, const Problem& problem) {
      typename Op::Param copy = param;
      const bool applies = format_of(copy) == Format::NCHW && problem.has_only(DType::Float32);
      return priority_if(applies, Priority::Normal);
    },
    [](const typename Op::Param& param, const Problem& problem) {
      return bind_as_nhwc<Op>(param, problem, [](const auto& nhwc, const Problem& moved) {
        return make_kernel<Op>(nhwc, moved);
      });
    }};

constexpr const PlanarAlgorithm* convolutions[] = {
    &gemm_convolution,        &paired_convolution,      &depthwise_convolution,
    &winograd2_convolution,   &winograd4_convolution,   &winograd6_convolution,
    &winograd5x5_convolution, &row_winograd_convolution};
constexpr const PlanarAlgorithm* filter_gradients[] = {
    &gemm_filter_gradient, &depthwise_3x3_filter_gradient, &depthwise_filter_gradient,
    &winograd_filter_gradient};

// Our own algorithms, for the problems that `describe` can state as a planar convolution.
template <class Param, auto describe, const auto& rivals>
struct Planar {
  template <const PlanarAlgorithm& own>
  static constexpr Algorithm<Param> algorithm(std::string_view name) {
    return {name,
            [](const Param& param, const Problem& problem) {
              const std::optional<PlanarConvolution> conv = describe(param, problem);
              if (!conv || own.time(*conv) == PlanarAlgorithm::never)
                return Priority::NotApplicable;
              return fastest(rivals, *conv) == &own ? Priority::High : Priority::Low;
            },
            [](const Param& param, const Problem& problem) {
              return own.bind(describe(param, problem).value());
            }};
  }
};

// The same algorithms serve the convolution and its data gradient.
template <class Op, auto describe, class Param, class... Others>
constexpr auto forward_algorithms(Kernel (*reference)(const Param&, const Problem&),
                                  Others... others) {
  using Own = Planar<Param, describe, convolutions>;
  return std::to_array<Algorithm<Param>>({
      {"reference", reference_priority, reference},
      transposing_algorithm<Op>,
      Own::template algorithm<gemm_convolution>("gemm"),
      Own::template algorithm<paired_convolution>("paired"),
      Own::template algorithm<depthwise_convolution>("depthwise"),
      Own::template algorithm<winograd2_convolution>("winograd2"),
      Own::template algorithm<winograd4_convolution>("winograd4"),
      Own::template algorithm<winograd6_convolution>("winograd6"),
      Own::template algorithm<winograd5x5_convolution>("winograd5x5"),
      Own::template algorithm<row_winograd_convolution>("row_winograd"),
      {"winograd4_streamed",
       [](const Param& param, const Problem& problem) {
         const std::optional<PlanarConvolution> conv = describe(param, problem);
         if (!conv) return Priority::NotApplicable;
         const PlanarAlgorithm* best = fastest(convolutions, *conv);
         const bool is_wanted = best == &winograd2_convolution || best == &winograd4_convolution ||
                                best == &winograd6_convolution;
         return std::min(streamed_winograd_priority(*conv),
                         is_wanted ? Priority::Highest : Priority::Low);
       },
       [](const Param& param, const Problem& problem) {
         return bind_streamed_winograd(describe(param, problem).value());
       }},
      others...,
  });
}

template <class Param>
std::optional<PlanarConvolution> only_phase(const Param& param, const Problem& problem) {
  const auto forward = PlanarConvolution::of_transposed({param}, problem);
  return forward ? single_phase(*forward) : std::nullopt;
}

template <class Param, auto priority, auto bind>
constexpr Algorithm<Param> strided_algorithm(std::string_view name) {
  return {name,
          [](const Param& param, const Problem& problem) {
            const auto forward = PlanarConvolution::of_transposed({param}, problem);
            return forward ? priority(*forward) : Priority::NotApplicable;
          },
          [](const Param& param, const Problem& problem) {
            return bind(PlanarConvolution::of_transposed({param}, problem).value());
          }};
}

template <class Op, class Param, class... Others>
constexpr auto transposed_algorithms(Kernel (*reference)(const Param&, const Problem&),
                                     Others... others) {
  return forward_algorithms<Op, only_phase<Param>>(
      reference, strided_algorithm<Param, phases_priority, bind_phases>("phases"),
      strided_algorithm<Param, merged_phases_priority, bind_merged_phases>("merged_phases"),
      others...);
}

}  // namespace

std::span<const PlanarAlgorithm* const> planar_convolutions() { return convolutions; }

std::span<const Algorithm<ConvBias::Param>> ConvBias::algorithms() {
  static constexpr auto list = forward_algorithms<ConvBias, PlanarConvolution::of_forward>(
      bind_reference_convolution, onednn_algorithm<ConvBias, onednn::bind_convolution>);
  return list;
}

std::span<const Algorithm<Convolution::Param>> ConvolutionBackwardData::algorithms() {
  static constexpr auto list = transposed_algorithms<ConvolutionBackwardData>(
      bind_reference_backward_data,
      onednn_algorithm<ConvolutionBackwardData, onednn::bind_backward_data>,
      Algorithm<Param>{"depthwise_gather", depthwise_gather_priority, bind_depthwise_gather});
  return list;
}

std::span<const Algorithm<ConvBias::Param>> TransposedConvBias::algorithms() {
  static constexpr auto list = transposed_algorithms<TransposedConvBias>(bind_reference_transposed);
  return list;
}

std::span<const Algorithm<Convolution::Param>> ConvolutionBackwardFilter::algorithms() {
  using Own = Planar<Param, PlanarConvolution::of_backward_filter, filter_gradients>;
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_priority, bind_reference_backward_filter},
      onednn_algorithm<ConvolutionBackwardFilter, onednn::bind_backward_filter>,
      transposing_algorithm<ConvolutionBackwardFilter>,
      Own::algorithm<gemm_filter_gradient>("gemm"),
      Own::algorithm<depthwise_3x3_filter_gradient>("depthwise_3x3"),
      Own::algorithm<depthwise_filter_gradient>("depthwise"),
      Own::algorithm<winograd_filter_gradient>("winograd4"),
  };
  return list;
}

}  // namespace graft::dnn
