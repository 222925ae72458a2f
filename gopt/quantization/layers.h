// The nodes whose weights can be quantized.
#pragma once

#include "graft/gopt/quantization/config.h"
#include "graft/graph/network.h"

namespace graft::gopt {

/// A float32 convolution, matrix product or table lookup with constant weights.
struct Layer {
  enum class Kind : uint8_t { Convolution, Dense, Embedding };

  const OperatorNode* node = nullptr;
  Kind kind = Kind::Convolution;
  /// The axis of the weights that their scales run along: the first or the last.
  int axis = 0;
  int64_t groups = 1;
  /// The axis of `input()` that holds its channels: 1 or -1.
  int input_axis = -1;

  const std::string& name() const { return node->name(); }
  SymbolVar input() const { return node->input(kind == Kind::Embedding ? 1 : 0); }
  SymbolVar weights() const { return node->input(kind == Kind::Embedding ? 0 : 1); }
};

/// Runs the passes with these names, and no others.
void run_only(Network& network, const std::vector<std::string>& passes, int threads);

/// A copy of `network` with its parameters frozen, and with batch normalization, biases and padding
/// folded into its layers, each of which has a name of its own.
Network fold_into_layers(const Network& network, int threads);

/// The layers that `config`'s kind of quantization applies to, skipped or not, in the graph's
/// order. Throws if there is none.
std::vector<Layer> find_layers(const Network& network, const QuantizeConfig& config);

/// Those that `config` does not skip. Throws if it lists a layer that is not there.
std::vector<Layer> without_skipped(const std::vector<Layer>& layers, const QuantizeConfig& config);

}  // namespace graft::gopt
