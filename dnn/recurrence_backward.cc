// Backpropagation through time, one sequence after the other.
#include <numeric>
#include <utility>

#include "graft/dnn/adjoints.h"
#include "graft/dnn/claim.h"
#include "graft/dnn/real_kernel.h"
#include "graft/dnn/recurrent_cell.h"
#include "graft/dnn/thread_pool.h"

namespace graft::dnn {
namespace {

// What one unit was at one step.
struct Unit {
  double hidden_before;
  double cell_before;
  // An LSTM's new cell. For a GRU, the factor that the reset gate multiplies.
  double inner;
  std::array<GateFunction::Result, 4> gates;
};

// One sequence in one direction: it runs forward again to fill a tape, and then back.
template <class T>
class Unrolling {
 public:
  // The state, the gradients of the gates and one more vector, and then the tape.
  static size_t scratch_bytes(const RecurrenceGeometry& g) {
    return g.units * (7 * sizeof(double) + g.steps * sizeof(Unit));
  }

  Unrolling(const RecurrenceGeometry& g, const KernelArgs& args, int64_t direction, int64_t row)
      : g_(g),
        args_(args),
        direction_(direction),
        row_(row),
        units_(g.units),
        functions_(g.functions[direction]),
        extra_(args.input<T>(4) + direction * 3 * units_),
        extra_grad_(args.output<T>(3) + direction * 3 * units_),
        state_(reinterpret_cast<double*>(args.workspace + direction * scratch_bytes(g))),
        gate_grads_(state_ + 2 * units_),
        spare_(gate_grads_ + 4 * units_),
        tape_(reinterpret_cast<Unit*>(spare_ + units_)) {}

  void run() {
    const int64_t length = args_.input<int64_t>(3)[row_];
    load_state(args_.input<T>(2));
    for (int64_t step = 0; step < length; ++step) {
      advance(tape_ + step * units_, g_.time(direction_, step, length));
    }
    load_state(args_.input<T>(6));
    for (int64_t step = length - 1; step >= 0; --step) {
      retreat(tape_ + step * units_, g_.time(direction_, step, length));
    }
    for (int64_t part = 0; part < nr_parts(); ++part) {
      std::copy_n(state_ + part * units_, units_,
                  args_.output<T>(2) + g_.state_at(part, direction_, row_));
    }
  }

 private:
  int64_t nr_parts() const { return g_.gates == 4 ? 2 : 1; }
  int64_t line_at(int64_t gate, int64_t k) const {
    return ((direction_ * g_.gates + gate) * units_ + k) * units_;
  }

  void load_state(const T* source) {
    for (int64_t part = 0; part < nr_parts(); ++part) {
      std::copy_n(source + g_.state_at(part, direction_, row_), units_, state_ + part * units_);
    }
  }

  double product(int64_t gate, int64_t k, const double* vector) const {
    return std::transform_reduce(vector, vector + units_, args_.input<T>(1) + line_at(gate, k),
                                 0.0);
  }

  // The adjoint of `product` for every k. It adds to the weights' gradient and to `vector_grad`.
  void unproduct(int64_t gate, const double* grads, const double* vector,
                 double* vector_grad) const {
    for (int64_t k = 0; k < units_; ++k) {
      const T* line = args_.input<T>(1) + line_at(gate, k);
      T* line_grad = args_.output<T>(1) + line_at(gate, k);
      const double grad = grads[k];
      for (int64_t i = 0; i < units_; ++i) vector_grad[i] += grad * line[i];
      for (int64_t i = 0; i < units_; ++i) line_grad[i] += static_cast<T>(grad * vector[i]);
    }
  }

  void advance(Unit* units, int64_t t) {
    const T* projected = args_.input<T>(0) + g_.projected_at(t, direction_, row_);
    double* before = gate_grads_;
    std::copy_n(state_, units_, before);
    const auto sum = [&](int64_t gate, int64_t k) {
      return projected[gate * units_ + k] + product(gate, k, before);
    };
    for (int64_t k = 0; k < units_; ++k) {
      Unit& unit = units[k];
      unit.hidden_before = before[k];
      if (g_.gates == 4) {
        advance_lstm(unit, k, {sum(0, k), sum(1, k), sum(2, k), sum(3, k)});
      } else if (g_.gates == 1) {
        unit.gates[0] = functions_[0](sum(0, k));
        state_[k] = unit.gates[0].value;
      } else {
        unit.gates = {functions_[0](sum(0, k)), functions_[0](sum(1, k))};
        unit.inner = g_.cell == Cell::Gru ? before[k] : product(2, k, before) + extra_[k];
        spare_[k] = unit.gates[1].value * unit.inner;
      }
    }
    for (int64_t k = 0; g_.gates == 3 && k < units_; ++k) {
      auto& [keep, reset, fresh, unused] = units[k].gates;
      fresh = functions_[1](projected[2 * units_ + k] +
                            (g_.cell == Cell::Gru ? product(2, k, spare_) : spare_[k]));
      state_[k] = (1 - keep.value) * fresh.value + keep.value * before[k];
    }
  }

  void advance_lstm(Unit& unit, int64_t k, const std::array<double, 4>& sums) {
    auto& [input, output, forget, fresh] = unit.gates;
    double& cell = state_[units_ + k];
    unit.cell_before = cell;
    input = functions_[0](sums[0] + extra_[k] * cell);
    forget = g_.cell == Cell::LstmCoupled ? GateFunction::Result{1 - input.value, 0}
                                          : functions_[0](sums[2] + extra_[2 * units_ + k] * cell);
    fresh = functions_[1](sums[3]);
    unit.inner = cell = forget.value * cell + input.value * fresh.value;
    output = functions_[0](sums[1] + extra_[units_ + k] * cell);
    state_[k] = output.value * functions_[2](cell).value;
  }

  // `state_` holds the gradients of the state after the step, and is left with those before it.
  void retreat(const Unit* units, int64_t t) {
    const T* output_grad = args_.input<T>(5) + g_.state_at(t, direction_, row_);
    for (int64_t k = 0; k < units_; ++k) {
      const Unit& unit = units[k];
      const double grad = std::exchange(state_[k], 0) + output_grad[k];
      if (g_.gates == 4) {
        retreat_lstm(unit, k, grad);
      } else if (g_.gates == 1) {
        gate_grads_[k] = grad * unit.gates[0].slope;
      } else {
        const auto& [keep, reset, fresh, unused] = unit.gates;
        gate_grads_[k] = grad * (unit.hidden_before - fresh.value) * keep.slope;
        gate_grads_[2 * units_ + k] = grad * (1 - keep.value) * fresh.slope;
        state_[k] = grad * keep.value;
      }
    }
    if (g_.gates == 3) retreat_reset(units);
    for (int64_t k = 0; k < units_; ++k) spare_[k] = units[k].hidden_before;
    for (int64_t gate = 0; gate < (g_.gates == 3 ? 2 : g_.gates); ++gate) {
      unproduct(gate, gate_grads_ + gate * units_, spare_, state_);
    }
    if (g_.cell == Cell::GruLinearBeforeReset)
      unproduct(2, gate_grads_ + 3 * units_, spare_, state_);
    std::copy_n(gate_grads_, g_.gates * units_,
                args_.output<T>(0) + g_.projected_at(t, direction_, row_));
  }

  // Leaves the gradient of `Unit::inner` after those of the three gates.
  void retreat_reset(const Unit* units) {
    double* grads = gate_grads_ + 3 * units_;
    if (g_.cell == Cell::Gru) {
      std::fill_n(grads, units_, 0.0);
      for (int64_t k = 0; k < units_; ++k) spare_[k] = units[k].gates[1].value * units[k].inner;
      unproduct(2, gate_grads_ + 2 * units_, spare_, grads);
    } else {
      std::copy_n(gate_grads_ + 2 * units_, units_, grads);
    }
    for (int64_t k = 0; k < units_; ++k) {
      gate_grads_[units_ + k] = grads[k] * units[k].inner * units[k].gates[1].slope;
      grads[k] *= units[k].gates[1].value;
      if (g_.cell == Cell::Gru) {
        state_[k] += grads[k];
      } else {
        extra_grad_[k] += static_cast<T>(grads[k]);
      }
    }
  }

  void retreat_lstm(const Unit& unit, int64_t k, double hidden_grad) {
    const auto& [input, output, forget, fresh] = unit.gates;
    // Records a gate's gradient, and gives the part that reaches the cell through its peephole.
    const auto through = [&](int64_t gate, double grad, double cell) {
      gate_grads_[gate * units_ + k] = grad;
      extra_grad_[gate * units_ + k] += static_cast<T>(grad * cell);
      return grad * extra_[gate * units_ + k];
    };
    const GateFunction::Result squashed = functions_[2](unit.inner);
    const double grad = state_[units_ + k] + hidden_grad * output.value * squashed.slope +
                        through(1, hidden_grad * squashed.value * output.slope, unit.inner);
    const double gain = fresh.value - (g_.cell == Cell::LstmCoupled ? unit.cell_before : 0);
    gate_grads_[3 * units_ + k] = grad * input.value * fresh.slope;
    state_[units_ + k] = grad * forget.value +
                         through(0, grad * gain * input.slope, unit.cell_before) +
                         through(2, grad * unit.cell_before * forget.slope, unit.cell_before);
  }

  const RecurrenceGeometry& g_;
  const KernelArgs& args_;
  const int64_t direction_;
  const int64_t row_;
  const int64_t units_;
  const std::array<GateFunction, 3>& functions_;
  const T* extra_;
  T* extra_grad_;
  double* state_;
  double* gate_grads_;
  double* spare_;
  Unit* tape_;
};

Kernel bind_backward_reference(const Recurrence::Param& param, const Problem& problem) {
  const RecurrenceGeometry g(param, problem);
  return visit_real_type(problem.inputs[0].dtype, [&]<class T>() {
    const auto run = [g, outputs = problem.outputs,
                      threads = problem.threads](const KernelArgs& args) {
      g.check_lengths(args.input<int64_t>(3));
      for (size_t i = 0; i < outputs.size(); ++i) {
        std::fill_n(args.output<T>(i), outputs[i].total_nr_elems(), T{0});
      }
      parallel_ranges(threads, g.directions, [&](int64_t begin, int64_t end, int /*piece*/) {
        for (int64_t i = begin * g.batch; i < end * g.batch; ++i) {
          Unrolling<T>(g, args, i / g.batch, i % g.batch).run();
        }
      });
    };
    return Kernel{.run = run, .workspace_bytes = g.directions * Unrolling<T>::scratch_bytes(g)};
  });
}

}  // namespace

std::span<const Algorithm<Recurrence::Param>> RecurrenceBackward::algorithms() {
  static constexpr Algorithm<Param> list[] = {
      {"reference", claim<Priority::Reference, gives_float32_or_float64>, bind_backward_reference}};
  return list;
}

}  // namespace graft::dnn
