// The part of a recurrent layer that must go step by step. The inputs' share of every gate is one
// matrix product, which comes before.
#pragma once

#include "graft/dnn/kernel.h"

namespace graft::dnn {

/// With ONNX's equations and order of gates: z, r, h for a GRU, and i, o, f, c for an LSTM.
enum class Cell : uint8_t {
  Simple,
  Gru,
  /// The reset gate applies after the product, as in PyTorch.
  GruLinearBeforeReset,
  Lstm,
  /// The forget gate is 1 minus the input gate.
  LstmCoupled,
};

constexpr std::array<std::string_view, 5> enum_names(Cell /*unused*/) {
  return {"Simple", "Gru", "GruLinearBeforeReset", "Lstm", "LstmCoupled"};
}

/// For T steps, N sequences, D directions, G gates and H units:
///
///   projected [T, N, D, G * H]   the inputs' share of each gate, with the biases
///   weights   [D, G * H, H]
///   state     [S, D, N, H]       the hidden state and, for an LSTM (S = 2), the cell
///   lengths   [N], int64         from 0 to T
///   extra     [D, 3 * H]         an LSTM's peepholes i, o, f; or in its first H places the bias
///                                that `GruLinearBeforeReset` adds to the product
///
/// It gives the hidden states [T, D, N, H], which are 0 past a sequence's end, and the last state.
struct Recurrence {
  static constexpr std::string_view name = "Recurrence";

  struct Param {
    Cell cell = Cell::Lstm;
    /// Whether direction 0 starts at the end. Direction 1 goes the other way.
    bool reverse = false;
    /// Limits what enters each gate's function, unless 0.
    float clip = 0;
    /// ONNX's names, for one direction after the other. Empty means the usual ones.
    std::vector<std::string> activations;
    /// Two for each of `activations`: alpha and beta.
    std::vector<float> constants;

    void fields(auto&& field) {
      field("cell", cell);
      field("reverse", reverse);
      field("clip", clip);
      field("activations", activations);
      field("constants", constants);
    }

    /// Internal.
    bool is_lstm() const { return cell >= Cell::Lstm; }
    int64_t nr_gates() const { return is_lstm() ? 4 : (cell == Cell::Simple ? 1 : 3); }
    /// Internal. For each direction.
    int64_t nr_activations() const { return std::max<int64_t>(nr_gates() - 1, 1); }
  };

  static std::span<const Algorithm<Param>> algorithms();
};

}  // namespace graft::dnn
