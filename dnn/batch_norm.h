// Batch normalization of a tensor of rank 2 or more. Every operand but x, y and their gradients is
// a vector with one element for each channel.
#pragma once

#include "graft/dnn/image_format.h"
#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// (x, scale, bias, mean, variance) -> (x - mean) / sqrt(variance + epsilon) * scale + bias.
struct BatchNorm {
  static constexpr std::string_view name = "BatchNorm";

  struct Param {
    Format format = Format::NCHW;
    float epsilon = 1e-5F;

    void fields(auto&& field) {
      field("format", format);
      field("epsilon", epsilon);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// (x, scale, bias, running mean, running variance) -> (y, new running mean, new running variance,
/// batch mean, batch variance). Normalizes by the batch's mean and biased variance.
struct BatchNormTraining {
  static constexpr std::string_view name = "BatchNormTraining";

  struct Param {
    Format format = Format::NCHW;
    float epsilon = 1e-5F;
    /// The share of the old running statistics in the new, as in ONNX. PyTorch's is 1 minus this.
    float momentum = 0.9F;
    /// Whether the running variance takes the unbiased estimate (PyTorch) or the biased one (ONNX).
    /// A single sample has variance 0 either way.
    bool unbiased = false;

    void fields(auto&& field) {
      field("format", format);
      field("epsilon", epsilon);
      field("momentum", momentum);
      field("unbiased", unbiased);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

/// (dy, x, scale, mean, variance) -> (dx, dscale, dbias).
struct BatchNormBackward {
  static constexpr std::string_view name = "BatchNormBackward";

  struct Param {
    Format format = Format::NCHW;
    float epsilon = 1e-5F;
    /// Whether the mean and the variance are those of x, so that dx includes the paths through
    /// them.
    bool batch_statistics = true;

    void fields(auto&& field) {
      field("format", format);
      field("epsilon", epsilon);
      field("batch_statistics", batch_statistics);
    }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
