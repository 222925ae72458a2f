// What both directions of differentiation know of a recurrence: its sizes and its gates' functions.
#pragma once

#include "graft/dnn/recurrence.h"

namespace graft::dnn {

/// One of ONNX's activation functions, on an argument that is limited first.
struct GateFunction {
  enum class Kind : uint8_t {
    Sigmoid,
    Tanh,
    Relu,
    Affine,
    LeakyRelu,
    ThresholdedRelu,
    ScaledTanh,
    HardSigmoid,
    Elu,
    Softsign,
    Softplus,
  };
  struct Result {
    double value;
    double slope;
  };

  Result operator()(double x) const;

  Kind kind = Kind::Tanh;
  double alpha = 0;
  double beta = 0;
  /// 0 is no limit.
  double clip = 0;
};

struct RecurrenceGeometry {
  /// Throws on a wrong list of activations.
  RecurrenceGeometry(const Recurrence::Param& param, const Problem& problem);

  void check_lengths(const int64_t* lengths) const;
  int64_t time(int64_t direction, int64_t step, int64_t length) const {
    return reverse != (direction == 1) ? length - 1 - step : step;
  }
  /// Where the vectors of sequence `n` in direction `d` start.
  int64_t projected_at(int64_t t, int64_t d, int64_t n) const {
    return ((t * batch + n) * directions + d) * gates * units;
  }
  /// For the hidden states at time `outer`, or for part `outer` of the state.
  int64_t state_at(int64_t outer, int64_t d, int64_t n) const {
    return ((outer * directions + d) * batch + n) * units;
  }

  Cell cell;
  bool reverse;
  int64_t steps;
  int64_t batch;
  int64_t directions;
  int64_t gates;
  int64_t units;
  /// For each direction, ONNX's f, g and h.
  std::array<std::array<GateFunction, 3>, 2> functions;
};

}  // namespace graft::dnn
