#include "graft/dnn/convolution.h"

#include "graft/dnn/convolution_reference.h"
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

}  // namespace

std::span<const Algorithm<ConvBias::Param>> ConvBias::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_priority, bind_reference_convolution},
      {"onednn", onednn_priority, onednn::bind_convolution},
  };
  return list;
}

std::span<const Algorithm<Convolution::Param>> ConvolutionBackwardData::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_priority, bind_reference_backward_data},
      {"onednn", onednn_priority, onednn::bind_backward_data},
  };
  return list;
}

std::span<const Algorithm<Convolution::Param>> ConvolutionBackwardFilter::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", reference_priority, bind_reference_backward_filter},
      {"onednn", onednn_priority, onednn::bind_backward_filter},
  };
  return list;
}

}  // namespace graft::dnn
