// Batch normalization in the pieces that a training step is made of, each fused with its
// neighbours so that it passes over the images as seldom as it can. All are float32.
#pragma once

#include <limits>

#include "graft/dnn/batch_norm.h"
#include "graft/dnn/pooling.h"

namespace graft::dnn {

/// (x, running mean, running variance) -> the outputs of `BatchNormTraining` that follow y.
struct BatchStatistics {
  static constexpr std::string_view name = "BatchStatistics";
  using Param = BatchNormTraining::Param;

  static std::span<const Algorithm<Param>> algorithms();
};

/// (x, scale, bias, mean, variance, residual?) -> `BatchNorm` plus the residual, limited to
/// [low, high].
struct BatchNormClip {
  static constexpr std::string_view name = "BatchNormClip";

  struct Param {
    BatchNorm::Param norm;
    float low = -std::numeric_limits<float>::infinity();
    float high = std::numeric_limits<float>::infinity();

    void fields(auto&& field) {
      norm.fields(field);
      field("low", low);
      field("high", high);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// (dy, x, scale, bias, mean, variance) -> (dx, dscale, dbias), for a `BatchNormClip` without a
/// residual. It works out again which elements were clipped, and so needs no y.
struct BatchNormClipBackward {
  static constexpr std::string_view name = "BatchNormClipBackward";

  struct Param {
    BatchNormClip::Param forward;
    /// As in `BatchNormBackward`.
    bool batch_statistics = true;

    void fields(auto&& field) {
      forward.fields(field);
      field("batch_statistics", batch_statistics);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// (x, scale) -> in each window, the x that normalizing would make the first maximum: the largest
/// where the channel's scale is positive and the smallest where it is negative. This lets max
/// pooling come before a normalization, which then has fewer elements.
struct SignedMaxPooling {
  static constexpr std::string_view name = "SignedMaxPooling";
  using Param = Pooling::Param;

  /// The fast algorithms take NHWC windows of up to this many elements.
  static constexpr int64_t most_taps = 64;

  static std::span<const Algorithm<Param>> algorithms();
};

/// (dy, x, scale, mean, variance, dscale, dbias) -> dx, where dy is the gradient for the result of
/// `SignedMaxPooling`. Each dy goes to the element that was chosen, and every element gets what
/// flows through the batch's mean and variance.
struct PooledBatchNormBackward {
  static constexpr std::string_view name = "PooledBatchNormBackward";

  struct Param {
    Pooling::Param pooling;
    float epsilon = 1e-5F;

    void fields(auto&& field) {
      pooling.fields(field);
      field("epsilon", epsilon);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
