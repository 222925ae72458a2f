// `rnn`: a stack of simple, GRU or LSTM layers, each one product and one Recurrence.

#include "graft/opr/arithmetic.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/recurrence.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/operands.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/paddle/ops/families.h"

namespace graft::serialization::paddle {
namespace {

using dnn::Cell;
using opr::Concat;
using Integers = std::vector<int64_t>;

class Stack {
 public:
  explicit Stack(Node& node)
      : param_{.cell = node.choice<Cell>("mode", {{"LSTM", Cell::Lstm},
                                                  {"GRU", Cell::GruLinearBeforeReset},
                                                  {"RNN_TANH", Cell::Simple},
                                                  {"RNN_RELU", Cell::Simple}})},
        layers_(node.integer("num_layers", 1)),
        directions_(node.flag("is_bidirec") ? 2 : 1),
        units_(node.integer("hidden_size")),
        weights_(node.inputs("WeightList")),
        initial_(node.inputs("PreState")) {
    if (node.text("mode", "") == "RNN_RELU") {
      param_.activations.assign(directions_, "Relu");
      param_.constants.resize(2 * directions_);
    }
    if (!node.flag("is_test", true) && node.real("dropout_prob", 0) != 0) node.refuse("is_test");
    GRAFT_CHECK(units_ >= 1 && units_ <= INT32_MAX, "expected a positive hidden_size, got ",
                units_);
    GRAFT_CHECK(layers_ >= 1 && Dim(layers_) * 4 * directions_ == weights_.size(),
                "expected 4 weights for each direction of ", layers_, " layers, got ",
                weights_.size());
    GRAFT_CHECK(initial_.size() == (param_.is_lstm() ? 2 : 1),
                "expected two states for an LSTM and one otherwise, got ", initial_.size());
  }

  void convert(Node& node) {
    SymbolVar x = node.input("Input");
    expect_rank(x, 3, "the input");
    const SymbolVar lengths = node.has("SequenceLength")
                                  ? node.list("SequenceLength")
                                  : size_of_axis(x, 0).broadcast(size_of_axis(x, 1));
    SymbolVarArray last;
    for (int64_t layer = 0; layer < layers_; ++layer) {
      const SymbolVarArray results = run_layer(layer, x, lengths);
      x = reshape_to(opr::Transpose::make(results[0], {0, 2, 1, 3}),
                     {sizes_of(x, 0, 2), directions_ * units_});
      last.push_back(results[1]);
    }
    SymbolVarArray states;
    for (size_t part = 0; part < initial_.size(); ++part) {
      states.push_back(
          opr::Gather::make(Concat::make(last, 1), lengths.make_scalar(static_cast<double>(part))));
    }
    node.set("Out", {x});
    node.set("State", states);
  }

 private:
  // The list has two matrices for each direction of each layer, and then as many biases.
  enum class Part : uint8_t { InputWeights, HiddenWeights, InputBias, HiddenBias };

  // [directions, gates * units, ...], with Paddle's gates i, f, c, o or r, z, h in graft's order.
  SymbolVar gathered(int64_t layer, Part part) const {
    const Integers order = param_.is_lstm()
                               ? Integers{0, 3, 1, 2}
                               : (param_.cell == Cell::Simple ? Integers{0} : Integers{1, 0, 2});
    const auto index = static_cast<int64_t>(part);
    SymbolVarArray gates;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const SymbolVar whole =
          weights_[2 * ((index / 2 * layers_ + layer) * directions_ + direction) + index % 2];
      const SymbolVarArray stored = opr::Split::make(whole, 0, Integers(order.size(), units_));
      for (const int64_t gate : order) gates.push_back(stored[gate]);
    }
    const SymbolVar all = Concat::make(gates, 0);
    return reshape_to(all, {directions_, param_.nr_gates() * units_, sizes_of(all, 1)});
  }

  SymbolVarArray run_layer(int64_t layer, SymbolVar x, SymbolVar lengths) const {
    SymbolVar hidden_bias = gathered(layer, Part::HiddenBias);
    SymbolVar extra = x.make_scalar(0).broadcast(TensorShape{directions_, 3 * units_});
    // A GRU's reset gate multiplies the last part of that bias.
    if (param_.cell == Cell::GruLinearBeforeReset) {
      const SymbolVarArray parts = opr::Split::make(hidden_bias, 1, {2 * units_, units_});
      hidden_bias = opr::Pad::make(parts[0], {0, 0, 0, units_});
      extra = opr::Pad::make(parts[1], {0, 0, 0, 2 * units_});
    }
    const SymbolVar projected =
        opr::MatrixMul::make(x, as_matrix(gathered(layer, Part::InputWeights), 2),
                             {.transpose_b = true}) +
        (gathered(layer, Part::InputBias) + hidden_bias).flatten();
    SymbolVarArray state;
    for (const SymbolVar part : initial_) {
      const SymbolVar own = opr::Slice::make(
          part, {{.start = layer * directions_, .end = (layer + 1) * directions_}});
      state.push_back(opr::Unsqueeze::make(own, Integers{0}));
    }
    return opr::Recurrence::make(
        reshape_to(projected, {sizes_of(x, 0, 2), directions_, param_.nr_gates() * units_}),
        gathered(layer, Part::HiddenWeights), Concat::make(state, 0), lengths, extra, param_);
  }

  opr::Recurrence::Param param_;
  int64_t layers_;
  int64_t directions_;
  int64_t units_;
  SymbolVarArray weights_;
  SymbolVarArray initial_;
};

}  // namespace

void add_recurrent(ConverterTable& table) {
  table.entries["rnn"] = [](Node& node) { Stack(node).convert(node); };
}

}  // namespace graft::serialization::paddle
