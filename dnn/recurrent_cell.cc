#include "graft/dnn/recurrent_cell.h"

#include <algorithm>
#include <cmath>

#include "graft/dnn/error.h"

namespace graft::dnn {
namespace {

using Kind = GateFunction::Kind;

Kind kind_named(std::string_view name) {
  constexpr std::string_view names[] = {
      "Sigmoid",    "Tanh",        "Relu", "Affine",   "LeakyRelu", "ThresholdedRelu",
      "ScaledTanh", "HardSigmoid", "Elu",  "Softsign", "Softplus"};
  const auto* found = std::ranges::find(names, name);
  GRAFT_CHECK(found != std::end(names), "expected an activation such as Tanh, got ", quote(name));
  return static_cast<Kind>(found - std::begin(names));
}

GateFunction::Result evaluate(Kind kind, double x, double alpha, double beta) {
  using Result = GateFunction::Result;
  switch (kind) {
    case Kind::Sigmoid: {
      const double y = 1 / (1 + std::exp(-x));
      return {y, y * (1 - y)};
    }
    case Kind::Tanh:
      return evaluate(Kind::ScaledTanh, x, 1, 1);
    case Kind::ScaledTanh: {
      const double y = std::tanh(beta * x);
      return {alpha * y, alpha * beta * (1 - y * y)};
    }
    case Kind::Relu:
      return x <= 0 ? Result{0, 0} : Result{x, 1};
    case Kind::LeakyRelu:
      return x < 0 ? Result{alpha * x, alpha} : Result{x, 1};
    case Kind::ThresholdedRelu:
      return x <= alpha ? Result{0, 0} : Result{x, 1};
    case Kind::HardSigmoid: {
      const double y = alpha * x + beta;
      return {std::clamp(y, 0.0, 1.0), y > 0 && y < 1 ? alpha : 0};
    }
    case Kind::Elu:
      return x < 0 ? Result{alpha * std::expm1(x), alpha * std::exp(x)} : Result{x, 1};
    case Kind::Softsign:
      return {x / (1 + std::abs(x)), std::pow(1 + std::abs(x), -2)};
    case Kind::Softplus:
      return {std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))), 1 / (1 + std::exp(-x))};
    case Kind::Affine:
      break;
  }
  return {alpha * x + beta, alpha};
}

}  // namespace

GateFunction::Result GateFunction::operator()(double x) const {
  if (clip > 0 && std::abs(x) > clip)
    return {evaluate(kind, std::copysign(clip, x), alpha, beta).value, 0};
  return evaluate(kind, x, alpha, beta);
}

RecurrenceGeometry::RecurrenceGeometry(const Recurrence::Param& param, const Problem& problem)
    : cell(param.cell),
      reverse(param.reverse),
      steps(problem.inputs[0][0]),
      batch(problem.inputs[0][1]),
      directions(problem.inputs[0][2]),
      gates(param.nr_gates()),
      units(problem.inputs[1][2]) {
  const int64_t count = param.nr_activations();
  const int64_t given = std::ssize(param.activations);
  GRAFT_CHECK(
      (given == 0 || given == directions * count) && std::ssize(param.constants) == 2 * given,
      "expected ", directions * count, " activations with two constants each, got ", given,
      " with ", param.constants);
  for (int64_t i = 0; i < directions * count; ++i) {
    GateFunction& function = functions[i / count][i % count];
    if (given > 0) {
      function = {kind_named(param.activations[i]), param.constants[2 * i],
                  param.constants[2 * i + 1]};
    } else if (i % count == 0 && cell != Cell::Simple) {
      function.kind = Kind::Sigmoid;
    }
    // An LSTM's last function takes the cell, which is not a gate.
    if (i % count < 2) function.clip = param.clip;
  }
}

void RecurrenceGeometry::check_lengths(const int64_t* lengths) const {
  for (int64_t n = 0; n < batch; ++n) {
    GRAFT_CHECK(lengths[n] >= 0 && lengths[n] <= steps, "expected sequence lengths from 0 to ",
                steps, ", got ", lengths[n]);
  }
}

}  // namespace graft::dnn
