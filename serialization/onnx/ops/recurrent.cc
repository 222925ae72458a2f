// RNN, GRU and LSTM: one product for all the inputs, and a Recurrence.
#include <algorithm>
#include <cctype>
#include <cmath>

#include "graft/opr/arithmetic.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/pad.h"
#include "graft/opr/recurrence.h"
#include "graft/opr/reshape.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/onnx/ops/families.h"
#include "graft/serialization/onnx/ops/operands.h"
#include "graft/serialization/onnx/ops/sizes.h"

namespace graft::serialization::onnx {
namespace {

using dnn::Cell;
using opr::Transpose;

struct KnownActivation {
  std::string_view name;
  size_t nr_constants = 0;
  std::array<float, 2> defaults{};
};

constexpr KnownActivation known_activations[] = {{"Relu"},
                                                 {"Tanh"},
                                                 {"Sigmoid"},
                                                 {"Softsign"},
                                                 {"Softplus"},
                                                 {"Affine", 2, {1, 0}},
                                                 {"LeakyRelu", 1, {0.01F}},
                                                 {"ThresholdedRelu", 1, {1}},
                                                 {"ScaledTanh", 2, {1, 1}},
                                                 {"HardSigmoid", 2, {0.2F, 0.5F}},
                                                 {"Elu", 1, {1}}};

// Only the functions that have an alpha or a beta take the next one from those lists.
void read_activations(OnnxNode& node, int64_t directions, opr::Recurrence::Param& param) {
  const std::vector<float> given[] = {node.reals("activation_alpha"),
                                      node.reals("activation_beta")};
  std::array<size_t, 2> used{};
  std::vector<std::string> names = node.texts("activations");
  // RNN's default lists two functions even for one direction, and exporters copy it.
  if (param.cell == Cell::Simple && names.size() == 2) names.resize(directions);
  for (const std::string& name : names) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    const auto* known = std::ranges::find_if(known_activations, [&](const KnownActivation& one) {
      return std::ranges::equal(one.name, name, {}, lower, lower);
    });
    if (known == std::end(known_activations) ||
        std::ssize(names) != directions * param.nr_activations()) {
      node.refuse("activations");
      return;
    }
    param.activations.emplace_back(known->name);
    for (size_t i = 0; i < 2; ++i) {
      const bool takes = i < known->nr_constants && used[i] < given[i].size();
      param.constants.push_back(takes ? given[i][used[i]++] : known->defaults[i]);
    }
  }
}

class RecurrentLayer {
 public:
  RecurrentLayer(OnnxNode& node, Cell cell) : node_(node), batch_first_(node.flag("layout")) {
    const int way =
        node.choice<int>("direction", {{"forward", 1}, {"reverse", -1}, {"bidirectional", 2}});
    directions_ = std::abs(way);
    param_ = {.cell = cell, .reverse = way < 0, .clip = node.real("clip", 0)};
    if (param_.clip < 0) node.refuse("clip");
    read_activations(node, directions_, param_);
    node.ignore("output_sequence");
    const Dim units = node.has("hidden_size") ? Dim(node.integer("hidden_size")) : Dim();
    const Shape weights{directions_, units * param_.nr_gates(), units};
    GRAFT_CHECK(!differ(node.input(2).type().shape, weights), "expected an R of shape ", weights,
                ", got ", node.input(2).type().shape);
    expect_rank(node.input(0), 3, "X");
    expect_rank(node.input(1), 3, "W");
    x_ = swapped(node.input(0));
    units_ = size_of_axis(node.input(2), 2);
    width_ = size_of_axis(node.input(2), 1);
  }

  SymbolVarArray convert() {
    const SymbolVar given = node_.optional_input(4);
    const SymbolVar lengths = is_absent(given) ? size_of_axis(x_, 0).broadcast(size_of_axis(x_, 1))
                                               : opr::Cast::make(given, DType::Int64);
    const SymbolVar peepholes = param_.is_lstm() ? node_.optional_input(7) : SymbolVar();
    extra_ = is_absent(peepholes) ? zeros({directions_, units_ * 3}) : peepholes;
    const SymbolVar projected = project();
    const SymbolVar state =
        param_.is_lstm() ? opr::Concat::make({initial(5), initial(6)}, 0) : initial(5);
    const SymbolVarArray results =
        opr::Recurrence::make(projected, node_.input(2), state, lengths, extra_, param_);
    SymbolVarArray outputs = {batch_first_ ? Transpose::make(results[0], {2, 0, 1, 3})
                                           : results[0]};
    for (int part = 0; part < (param_.is_lstm() ? 2 : 1); ++part) {
      outputs.push_back(swapped(opr::Gather::make(results[1], lengths.make_scalar(part))));
    }
    return outputs;
  }

 private:
  SymbolVar swapped(SymbolVar x) const { return batch_first_ ? Transpose::make(x, {1, 0, 2}) : x; }

  SymbolVar zeros(const std::vector<SizePart>& shape) const {
    return x_.make_scalar(0).broadcast(size_list(x_.graph(), shape));
  }

  SymbolVar initial(size_t index) const {
    const SymbolVar given = node_.optional_input(index);
    if (is_absent(given)) return zeros({1, directions_, size_of_axis(x_, 1), units_});
    return opr::Unsqueeze::make(swapped(given), std::vector<int64_t>{0});
  }

  // Both biases go with the inputs, except for a part that the reset gate must multiply.
  SymbolVar project() {
    const SymbolVar weights =
        reshape_to(node_.input(1), {width_ * directions_, size_of_axis(node_.input(1), 2)});
    SymbolVar projected = opr::MatrixMul::make(x_, weights, {.transpose_b = true});
    if (const SymbolVar both = node_.optional_input(3); !is_absent(both)) {
      SymbolVarArray biases =
          opr::Split::make(both, size_list(x_.graph(), {width_, width_}), {.axis = 1, .count = 2});
      if (param_.cell == Cell::GruLinearBeforeReset) {
        const SymbolVarArray gates = opr::Split::make(biases[1], {}, {.axis = 1, .count = 3});
        const SymbolVar none = zeros({directions_, units_});
        biases[1] = opr::Concat::make({gates[0], gates[1], none}, 1);
        extra_ = opr::Concat::make({gates[2], none, none}, 1);
      }
      projected = projected + (biases[0] + biases[1]).flatten();
    }
    return reshape_to(projected, {sizes_of(x_, 0, 2), directions_, width_});
  }

  OnnxNode& node_;
  bool batch_first_;
  int64_t directions_;
  opr::Recurrence::Param param_;
  SymbolVar x_;
  SymbolVar units_;
  SymbolVar width_;
  SymbolVar extra_;
};

}  // namespace

void add_recurrent(ConverterTable& table) {
  table.add("RNN", [](OnnxNode& node) { return RecurrentLayer(node, Cell::Simple).convert(); });
  table.add("GRU", [](OnnxNode& node) {
    const bool linear = node.integer("linear_before_reset", 0) != 0;
    return RecurrentLayer(node, linear ? Cell::GruLinearBeforeReset : Cell::Gru).convert();
  });
  table.add("LSTM", [](OnnxNode& node) {
    return RecurrentLayer(node, node.flag("input_forget") ? Cell::LstmCoupled : Cell::Lstm)
        .convert();
  });
}

}  // namespace graft::serialization::onnx
