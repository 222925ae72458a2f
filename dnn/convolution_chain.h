// Convolutions, poolings and gates in a row, each of which reads only the one before.
#pragma once

#include <algorithm>
#include <string>
#include <variant>

#include "graft/dnn/convolution.h"
#include "graft/dnn/pooling.h"

namespace graft::dnn {

/// Float32 images of rank 4. The inputs are x, and then layer by layer a gate, or a convolution's
/// filter, bias and residual as far as it has them. Every layer is NHWC, and so is the result.
struct ConvolutionChain {
  static constexpr std::string_view name = "ConvolutionChain";
  static constexpr size_t most_layers = 23;

  /// The image times a gate of shape [batch, 1, 1, channels], as squeeze-and-excite ends.
  struct Gate {
    bool adds_input = false;

    void fields(auto&& field) { field("adds_input", adds_input); }
  };

  using Layer = std::variant<ConvBias::Param, Pooling::Param, Gate>;

  struct Param {
    /// That of x.
    Format format = Format::NHWC;
    std::vector<Layer> layers;

    /// A layer's fields have its index before their names, as in "0.strides".
    void fields(auto&& field) {
      field("format", format);
      std::vector<int64_t> kinds;
      for (const Layer& layer : layers) kinds.push_back(static_cast<int64_t>(layer.index()));
      field("kinds", kinds);
      // One too many is enough for an error.
      layers.resize(std::min(kinds.size(), most_layers + 1));
      for (size_t i = 0; i < layers.size(); ++i) {
        if (kinds[i] == 1 && layers[i].index() != 1) layers[i] = Pooling::Param();
        if (kinds[i] == 2 && layers[i].index() != 2) layers[i] = Gate();
        const std::string prefix = std::to_string(i) + ".";
        const auto prefixed = [&](const char* own, auto& value) { field(prefix + own, value); };
        std::visit([&](auto& layer) { layer.fields(prefixed); }, layers[i]);
      }
    }
  };

  /// The inputs that a layer takes besides its image.
  static size_t nr_operands(const Layer& layer) {
    const auto* convolution = std::get_if<ConvBias::Param>(&layer);
    if (convolution != nullptr) return convolution->epilogue.nr_inputs() - 1;
    return std::holds_alternative<Gate>(layer) ? 1 : 0;
  }

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
