// A recurrence's gradients as those of a `Loop` over its equations, which can be differentiated
// again.

#include <numeric>

#include "graft/opr/adjoints.h"
#include "graft/opr/arithmetic.h"
#include "graft/opr/body_building.h"
#include "graft/opr/broadcast.h"
#include "graft/opr/cast.h"
#include "graft/opr/concat.h"
#include "graft/opr/cumulate.h"
#include "graft/opr/gather.h"
#include "graft/opr/guard.h"
#include "graft/opr/io.h"
#include "graft/opr/matrix_mul.h"
#include "graft/opr/recurrence.h"
#include "graft/opr/reduce.h"
#include "graft/opr/reshape.h"
#include "graft/opr/scatter.h"
#include "graft/opr/transpose.h"

namespace graft::opr {
namespace {

using dnn::Cell;
using Mode = Elemwise::Mode;
using Axes = std::vector<int64_t>;

SymbolVar element(SymbolVar x, int index) {
  return Gather::make(x, scalar(x.graph(), index, DType::Int64));
}

// Bool [D, 1, 1], from a tensor whose first axis runs over the directions.
SymbolVar is_second_direction(SymbolVar x) {
  return Unsqueeze::make(arange(element(x.symshape(), 0)) > 0, Axes{1, 2});
}

SymbolVar activate(std::string_view name, SymbolVar x, float alpha, float beta) {
  if (name == "Affine") return x * alpha + beta;
  if (name == "ThresholdedRelu") return where(x > alpha, x, x.make_scalar(0));
  if (name == "ScaledTanh") return tanh(x * beta) * alpha;
  if (name == "Softsign") return x / (abs(x) + 1);
  for (const Mode mode : {Mode::Sigmoid, Mode::Tanh, Mode::Relu, Mode::Softplus}) {
    if (name == cat(mode)) return Elemwise::make({x}, mode);
  }
  for (const Mode mode : {Mode::LeakyRelu, Mode::HardSigmoid, Mode::Elu}) {
    if (name == cat(mode)) return Elemwise::make({x}, {mode, alpha, beta});
  }
  fail("expected an activation such as Tanh, got ", quote(name));
}

// One step of all directions and sequences, on tensors [D, N, H].
struct Step {
  const Recurrence::Param& param;
  SymbolVarArray inputs;
  SymbolVarArray weights;
  SymbolVarArray extra;

  // ONNX's f, g or h.
  SymbolVar function(size_t index, SymbolVar x) const {
    if (param.clip > 0 && index < 2) x = clip(x, -param.clip, param.clip);
    if (param.activations.empty()) {
      return index == 0 && param.cell != Cell::Simple ? sigmoid(x) : tanh(x);
    }
    const auto listed = [&](size_t i) {
      GRAFT_CHECK(i < param.activations.size() && 2 * i + 1 < param.constants.size(),
                  "expected more activations, with two constants each, got ", param.activations);
      return activate(param.activations[i], x, param.constants[2 * i], param.constants[2 * i + 1]);
    };
    const auto count = static_cast<size_t>(param.nr_activations());
    if (param.activations.size() <= count) return listed(index);
    return where(is_second_direction(x), listed(count + index), listed(index));
  }

  SymbolVar product(size_t gate, SymbolVar hidden) const {
    return MatrixMul::make(hidden, weights[gate], {.transpose_b = true});
  }

  SymbolVarArray next(const SymbolVarArray& state) const {
    const SymbolVar hidden = state[0];
    const auto sum = [&](size_t gate) { return inputs[gate] + product(gate, hidden); };
    if (param.cell == Cell::Simple) return {function(0, sum(0))};
    if (param.is_lstm()) {
      const SymbolVar input = function(0, sum(0) + extra[0] * state[1]);
      const SymbolVar forget =
          param.cell == Cell::LstmCoupled ? 1 - input : function(0, sum(2) + extra[2] * state[1]);
      const SymbolVar cell = forget * state[1] + input * function(1, sum(3));
      return {function(0, sum(1) + extra[1] * cell) * function(2, cell), cell};
    }
    const SymbolVar update = function(0, sum(0));
    const SymbolVar reset = function(0, sum(1));
    const SymbolVar past = param.cell == Cell::Gru ? product(2, reset * hidden)
                                                   : reset * (product(2, hidden) + extra[0]);
    return {(1 - update) * function(1, inputs[2] + past) + update * hidden};
  }
};

// `in` is (iteration, state..., projected [T, D, N, G * H], weights, extra, lengths [N, 1]).
SymbolVarArray loop_body(const Recurrence::Param& param, const SymbolVarArray& in) {
  const SymbolVarArray state(in.begin() + 1, in.end() - 4);
  const auto rest = std::span(in).last(4);
  const SymbolVar is_active = in[0] < rest[3];
  const SymbolVar zero = rest[0].make_scalar(0);
  const SymbolVar projected = where(is_active, Gather::make(rest[0], in[0]), zero);
  const Step step{param, Split::make(projected, {}, {.axis = 2, .count = param.nr_gates()}),
                  Split::make(rest[1], {}, {.axis = 1, .count = param.nr_gates()}),
                  Split::make(Unsqueeze::make(rest[2], Axes{1}), {}, {.axis = 2, .count = 3})};
  const SymbolVarArray next = step.next(state);
  SymbolVarArray outputs = {scalar(zero.graph(), 1, DType::Bool)};
  for (size_t i = 0; i < state.size(); ++i) outputs.push_back(where(is_active, next[i], state[i]));
  outputs.push_back(where(is_active, next[0], zero));
  return outputs;
}

// The outputs of a `Recurrence` on these inputs.
SymbolVarArray as_loop(const Recurrence::Param& param, const SymbolVarArray& in) {
  const SymbolVar projected = Transpose::make(in[0], {0, 2, 1, 3});
  const SymbolVar count = element(projected.symshape(), 0);
  const SymbolVar zero = count.make_scalar(0);
  const SymbolVar shortest = min(reduce_min(in[3]), 0);
  const SymbolVar checked =
      Guard::make(in[3], where(shortest < 0, shortest, max(reduce_max(in[3]), 0)), zero, count,
                  {"each sequence length"});
  const SymbolVar lengths =
      checked.reshape(Concat::make({checked.symshape(), integers(count.graph(), {1})}, 0));

  // The time of each step, [T, D, N, 1], which is also the step of each time.
  const SymbolVar steps = Unsqueeze::make(arange(count), Axes{1, 2, 3});
  const SymbolVar goes_back =
      equal(is_second_direction(in[1]), scalar(count.graph(), param.reverse ? 0 : 1, DType::Bool));
  const SymbolVar times =
      where(Elemwise::make({goes_back, steps < lengths}, Mode::And), lengths - 1 - steps, steps);
  const auto reordered = [&](SymbolVar x) {
    return GatherElements::make(x, broadcast_like(times, x));
  };

  SymbolVarArray state = {element(in[2], 0)};
  if (param.is_lstm()) state.push_back(element(in[2], 1));
  const SymbolVarArray inputs = joined({state, {reordered(projected), in[1], in[4], lengths}});
  const Subgraph body = make_subgraph(types_of(joined({{count}, inputs})),
                                      [&](const auto& own) { return loop_body(param, own); });
  SymbolVarArray outputs =
      Loop::make(count, scalar(count.graph(), 1, DType::Bool), inputs, {body, std::ssize(state)});
  const SymbolVar hidden =
      outputs.back().reshape(Concat::make({count.flatten(), state[0].symshape()}, 0));
  outputs.pop_back();
  for (SymbolVar& last : outputs) last = Unsqueeze::make(last, Axes{0});
  return {reordered(hidden), Concat::make(outputs, 0)};
}

}  // namespace

SymbolVarArray RecurrenceBackward::decompose(const SymbolVarArray& inputs) const {
  SymbolVarArray wide = inputs;
  constexpr int ranks[] = {4, 3, 4, 1, 2, 4, 4};
  for (size_t i = 0; i < wide.size(); ++i) {
    if (is_half(wide[i].dtype())) wide[i] = Cast::make(wide[i], DType::Float32);
    // The loops' bodies know only the ranks that are known here, and this states them.
    Axes order(ranks[i]);
    std::iota(order.begin(), order.end(), 0);
    if (!wide[i].type().shape.has_rank()) wide[i] = Transpose::make(wide[i], order);
  }
  const std::vector<size_t> places = {0, 1, 2, 4};
  SymbolVarArray gradients =
      partial_gradients([&](const SymbolVarArray& in) { return as_loop(param(), in); },
                        {wide.begin(), wide.begin() + 5}, std::span(wide).last(2), places);
  for (size_t i = 0; i < places.size(); ++i) {
    const SymbolVar input = inputs[places[i]];
    gradients[i] = Cast::make(reshape_like(gradients[i], input), input.dtype());
  }
  return gradients;
}

}  // namespace graft::opr
