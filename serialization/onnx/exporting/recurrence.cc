// Recurrence as RNN, GRU or LSTM, which include the product that comes before it.

#include "graft/opr/recurrence.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/reshape.h"
#include "graft/opr/slice.h"
#include "graft/opr/transpose.h"
#include "graft/serialization/importing/sizes.h"
#include "graft/serialization/onnx/exporting/rules.h"

namespace graft::serialization::exporting {
namespace {

using dnn::Cell;
using opr::Concat;
using Param = opr::Recurrence::Param;

// The projected input as x [T, N, I] times weights [D * G * H, I], plus a bias that may be null.
struct Projection {
  SymbolVar x;
  SymbolVar weights;
  SymbolVar bias;
};

std::optional<Projection> find_product(SymbolVar projected, int64_t width) {
  if (!projected.owner().same_type<opr::Reshape>()) return std::nullopt;
  SymbolVar product = projected.owner().input(0);
  SymbolVar bias;
  if (const auto* sum = product.owner().try_cast_final<opr::Elemwise>();
      sum != nullptr && sum->param().mode == opr::Elemwise::Mode::Add) {
    bias = product.owner().input(1);
    product = product.owner().input(0);
    if (bias.type().shape != Shape{width}) return std::nullopt;
  }
  const auto* op = product.owner().try_cast_final<opr::MatrixMul>();
  if (op == nullptr || op->param().transpose_a) return std::nullopt;
  const SymbolVar x = product.owner().input(0);
  const SymbolVar weights = product.owner().input(1);
  const Shape& shape = projected.type().shape;
  if (!has_rank(x, 3) || !has_rank(weights, 2) ||
      product.type().shape != Shape{shape[0], shape[1], width}) {
    return std::nullopt;
  }
  return Projection{x, op->param().transpose_b ? weights : opr::Transpose::make(weights, {1, 0}),
                    bias};
}

Projection projection_of(SymbolVar projected, int64_t width) {
  if (rank_of(projected) == 4) {
    if (const std::optional<Projection> found = find_product(projected, width)) return *found;
  }
  const SymbolVar places = opr::arange(opr::integers(projected.graph(), {width}));
  return {reshape_to(projected, {sizes_of(projected, 0, 2), width}),
          opr::Cast::make(opr::equal(with_trailing_axes(places, 1), places), projected.dtype())};
}

// Only the functions that have an alpha or a beta add to those lists.
void add_activations(const Param& param, Attributes& attributes) {
  if (param.activations.empty()) return;
  std::vector<double> alphas;
  std::vector<double> betas;
  for (size_t i = 0; const std::string& name : param.activations) {
    const bool has_beta = name == "Affine" || name == "ScaledTanh" || name == "HardSigmoid";
    if (has_beta || name == "LeakyRelu" || name == "ThresholdedRelu" || name == "Elu") {
      alphas.push_back(param.constants.at(2 * i));
    }
    if (has_beta) betas.push_back(param.constants.at(2 * i + 1));
    ++i;
  }
  attributes.push_back({"activations", param.activations});
  if (!alphas.empty()) attributes.push_back({"activation_alpha", alphas});
  if (!betas.empty()) attributes.push_back({"activation_beta", betas});
}

Spelling spelling_of(const Param& param, int64_t directions, int64_t units) {
  const char* type = param.cell == Cell::Simple ? "RNN" : "GRU";
  const char* way = param.reverse ? "reverse" : "forward";
  Spelling spelling{param.is_lstm() ? "LSTM" : type,
                    {{"hidden_size", units},
                     {"direction", std::string(directions == 2 ? "bidirectional" : way)}}};
  if (param.clip > 0) spelling.attributes.push_back({"clip", double{param.clip}});
  if (param.cell == Cell::LstmCoupled) spelling.attributes.push_back({"input_forget", true});
  if (param.cell == Cell::GruLinearBeforeReset) {
    spelling.attributes.push_back({"linear_before_reset", true});
  }
  add_activations(param, spelling.attributes);
  return spelling;
}

// ONNX's first direction runs forward.
SymbolVarArray with_directions_swapped(const OperatorNode& node) {
  Param param = param_of<opr::Recurrence>(node);
  param.reverse = false;
  std::ranges::rotate(param.activations,
                      param.activations.begin() + std::ssize(param.activations) / 2);
  std::ranges::rotate(param.constants, param.constants.begin() + std::ssize(param.constants) / 2);
  const auto swapped = [](SymbolVar x, int64_t axis) {
    return opr::Gather::make(x, opr::integers(x.graph(), {1, 0}), axis);
  };
  const SymbolVarArray& in = node.inputs();
  const SymbolVarArray outputs = opr::Recurrence::make(
      swapped(in[0], 2), swapped(in[1], 0), swapped(in[2], 1), in[3], swapped(in[4], 0), param);
  return {swapped(outputs[0], 1), swapped(outputs[1], 1)};
}

SymbolVarArray recurrence(const OperatorNode& node) {
  const Param& param = param_of<opr::Recurrence>(node);
  const SymbolVarArray& in = node.inputs();
  const Shape& hidden = node.output(0).type().shape;
  if (!hidden[1].is_known() || !hidden[3].is_known()) {
    refuse("ONNX needs the numbers of directions and of units, which are not known");
  }
  const int64_t directions = hidden[1].value();
  const int64_t units = hidden[3].value();
  const int64_t width = param.nr_gates() * units;
  if (directions == 2 && param.reverse) return with_directions_swapped(node);

  const auto [x, weights, bias] = projection_of(in[0], directions * width);
  const auto zeros = [&](int64_t count) {
    return x.make_scalar(0).broadcast(TensorShape{directions, count});
  };
  const SymbolVar hidden_bias =
      param.cell == Cell::GruLinearBeforeReset
          ? Concat::make({zeros(2 * units), opr::Slice::make(in[4], {{.axis = 1, .end = units}})},
                         1)
          : zeros(width);
  SymbolVarArray inputs = {
      x, reshape_to(weights, {directions, width, size_of_axis(weights, 1)}), in[1],
      Concat::make({bias ? reshape_to(bias, {directions, width}) : zeros(width), hidden_bias}, 1),
      opr::Cast::make(in[3], DType::Int32)};
  std::vector<TensorType> types = {node.output(0).type()};
  for (int part = 0; part < (param.is_lstm() ? 2 : 1); ++part) {
    inputs.push_back(opr::Gather::make(in[2], in[3].make_scalar(part)));
    types.push_back({x.dtype(), {directions, hidden[2], units}});
  }
  if (param.is_lstm()) inputs.push_back(in[4]);
  const SymbolVarArray outputs = spell(spelling_of(param, directions, units), inputs, types);
  SymbolVarArray states;
  // ONNX Runtime gives zeros as the last state of an empty sequence.
  const SymbolVar has_steps = with_trailing_axes(in[3] > 0, 1);
  for (size_t i = 1; i < outputs.size(); ++i) {
    const SymbolVar state = opr::where(has_steps, outputs[i], inputs[4 + i]);
    states.push_back(opr::Unsqueeze::make(state, std::vector<int64_t>{0}));
  }
  return {outputs[0], states.size() == 1 ? states[0] : Concat::make(states, 0)};
}

}  // namespace

void add_recurrence(RuleTable& table) { table.add<opr::Recurrence>(recurrence); }

}  // namespace graft::serialization::exporting
